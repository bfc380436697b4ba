// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/capture.h"
#include "capture/top_cgroups.h"
#include "capture/event_probe.h"
#include "util/event.h"
#include "util/file.h"
#include "util/log.h"

const char *capture_namespace_fault(void)
{
	/* The initial namespaces have fixed inode numbers: PROC_*_INIT_INO. */
	static const struct {
		const char *path;
		ino_t initial;
		const char *fault;
	} namespaces[] = {
		{ "/proc/self/ns/user", 0xeffffffd,
		  "permission denied: root in a user namespace has no privilege over kprof; run profctl on the host" },
		{ "/proc/self/ns/pid", 0xeffffffc,
		  "profctl is in a PID namespace, where process IDs are not the host's: run it on the host, or in a container with --pid=host" },
		{ "/proc/self/ns/cgroup", 0xeffffffb,
		  "profctl is in a cgroup namespace, where cgroup paths are not the host's: run it on the host, or in a container with --cgroupns=host" },
	};
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++)
		if (!stat(namespaces[i].path, &st) && st.st_ino != namespaces[i].initial)
			return namespaces[i].fault;
	return NULL;
}

int capture_connect(struct capture *capture)
{
	struct kprof_error err;
	const char *fault;

	if (capture->control)
		return 0;
	fault = capture_namespace_fault();
	if (fault)
		return log_error("%s", fault);
	capture->control = kprof_control_open(&err);
	return capture->control ? 0 : log_error("%s", err.text);
}

static int choose_top_cgroups(struct capture *capture)
{
	struct targets *targets = &capture->targets;
	const char *mount = cgroup_mount_required();
	const uint64_t *ids;
	size_t nr;

	capture->top = mount ? top_cgroups_new(mount, targets->top_cgroups) : NULL;
	if (!capture->top)
		return -1;
	for (size_t i = 0; i < targets->list.n; i++)
		if (targets->list.v[i].kind == KPROF_TARGET_CGROUP)
			top_cgroups_keep(capture->top, targets->list.v[i].id);
	nr = top_cgroups_chosen(capture->top, &ids);
	for (size_t i = 0; i < nr; i++)
		targets_add(targets, KPROF_TARGET_CGROUP, ids[i]);
	return 0;
}

static int resolve_targets(struct capture *capture)
{
	struct cgroup_tree tree = { 0 };
	int ret = targets_resolve(&capture->targets, &tree);

	cgroup_tree_free(&tree);
	if (ret || targets_check_tasks(&capture->targets))
		return -1;
	return capture->targets.top_cgroups ? choose_top_cgroups(capture) : 0;
}

/* Puts cpu-clock in the place of the event at index, unless cycles passes a probe. */
static int settle_auto(struct capture *capture, size_t index)
{
	struct kprof_event *event = &capture->events[index];
	struct kprof_error err;
	enum probe_result result = probe_fire(capture->control, event, &err);

	if (result == PROBE_FAILED)
		return log_error("%s", err.text);
	if (result == PROBE_WORKS)
		return 0;
	log_info("note: -e auto uses cpu-clock, since cycles %s here", probe_text(result));
	event->type = PERF_TYPE_SOFTWARE;
	event->config = PERF_COUNT_SW_CPU_CLOCK;

	for (size_t i = 0; i < capture->nr_events; i++) {
		if (i != index && !memcmp(&capture->events[i], event, sizeof(*event))) {
			capture->nr_events--;
			memmove(event, event + 1, (capture->nr_events - index) * sizeof(*event));
			break;
		}
	}
	return 0;
}

static int settle_events(struct capture *capture)
{
	if (!capture->nr_events && !capture->no_events)
		event_parse("cpu-clock", &capture->events[capture->nr_events++]);
	for (size_t i = capture->nr_events; i--;)
		if (capture->auto_events >> i & 1 && settle_auto(capture, i))
			return -1;
	for (size_t i = 0; i < capture->nr_events; i++) {
		capture->events[i].rate = capture->count ?: capture->freq ?: KPROF_DEFAULT_FREQ;
		if (!capture->count)
			capture->events[i].flags |= KPROF_EVENT_FREQ;
	}
	return 0;
}

static bool lacks_cpus(const char *list, char *possible, size_t size)
{
	bool there[PARSE_MAX_CPUS] = { 0 }, wanted[PARSE_MAX_CPUS] = { 0 };

	if (!list || file_read(possible, size, "/sys/devices/system/cpu/possible"))
		return false;
	parse_cpus(possible, there);
	parse_cpus(possible, wanted);
	parse_cpus(list, wanted);
	return memcmp(there, wanted, sizeof(there)) != 0;
}

/* Rewords the module's error in terms of event names and options, which it does not know. */
static int explain_refusal(struct capture *capture, const struct kprof_error *err)
{
	const char *name = capture_name_flag(capture);
	char possible[256];
	struct capture_status status;
	struct kprof_error ignored;

	if ((err->code == EEXIST || err->code == EBUSY) &&
	    !capture_status(capture, &status, &ignored)) {
		if (!status.stopped_at)
			return log_error(
				"capture '%s' is running already: end it with 'profctl stop%s', or choose another --name",
				capture->name, name);
		return log_error(
			"capture '%s' is stopped with unread data: keep that with 'profctl drain%s', or drop it with 'profctl stop --discard%s'",
			capture->name, name, name);
	}

	for (size_t i = 0; err->code == EOPNOTSUPP && i < capture->nr_events; i++) {
		const struct kprof_event *event = &capture->events[i];

		if (event->type != PERF_TYPE_SOFTWARE &&
		    probe_open(capture->control, event, 1, &ignored) == PROBE_REFUSED)
			return log_error(
				"event %s is not supported here: the CPU or hypervisor offers no such counter; use -e auto, or one from 'profctl list'",
				EVENT_NAME(event));
	}
	if (err->code == EOPNOTSUPP && capture->settings.flags & KPROF_CAPTURE_MEM_INFO)
		return log_error(
			"--sample-mem-info is not supported with these events: %s; add -e page-faults, or leave it out",
			err->text);
	if (err->code == EINVAL && lacks_cpus(capture->targets.cpus, possible, sizeof(possible)))
		return log_error("--cpu %s names a CPU that is not there: choose from %s",
				 capture->targets.cpus, possible);
	if (err->code == ENOSPC)
		return log_error("%s: stop one; see 'profctl status'", err->text);
	return log_error("%s", err->text);
}

int capture_start(struct capture *capture, struct kprof_reader *reader)
{
	struct kprof_start_options opts = capture->settings;
	struct kprof_error err;

	if (capture_connect(capture) || resolve_targets(capture) || settle_events(capture))
		return -1;
	if (!*capture->name) {
		snprintf(capture->name, sizeof(capture->name), "profctl-%d", getpid());
		opts.flags |= KPROF_CAPTURE_PRIVATE;
	}
	opts.size = sizeof(opts);
	opts.name = capture->name;
	opts.targets = capture->targets.list.v;
	opts.nr_targets = capture->targets.list.n;
	opts.events = capture->events;
	opts.nr_events = capture->nr_events;
	opts.cpus = capture->targets.cpus;
	opts.reader = reader;
	return kprof_start(capture->control, &opts, &err) ? explain_refusal(capture, &err) : 0;
}

int capture_follow(struct capture *capture, restart_listener listener, void *ctx)
{
	if (capture->top && top_cgroups_follow(capture->top, capture->name))
		return -1;
	return restarts_watch(&capture->restarts, &capture->targets, capture->name, listener, ctx);
}

void capture_unfollow(struct capture *capture)
{
	top_cgroups_free(capture->top);
	capture->top = NULL;
	restarts_free(capture->restarts);
	capture->restarts = NULL;
}

int capture_stop(struct capture *capture, bool discard)
{
	struct kprof_error err;

	capture_unfollow(capture);
	if (capture_connect(capture))
		return -1;
	if (kprof_stop(capture->control, capture->name, discard, &err) && err.code != ENOENT)
		return log_error("%s", err.text);
	return 0;
}

void capture_copy_status(void *copy, const struct kprof_status *status)
{
	*(struct capture_status *)copy = (struct capture_status){
		.header = *status->header,
		.stats = *status->stats,
		.now = status->now,
		.stopped_at = status->stopped_at,
		.nr_targets = status->nr_targets,
		.reader_pid = status->reader_pid,
	};
}

int capture_status(struct capture *capture, struct capture_status *status, struct kprof_error *err)
{
	return kprof_get(capture->control, capture->name, capture_copy_status, status, err);
}

char *capture_describe_event(const struct kprof_event *event)
{
	if (event->flags & KPROF_EVENT_FREQ)
		return xasprintf("%s at %llu Hz", EVENT_NAME(event), event->rate);
	return xasprintf("%s every %llu", EVENT_NAME(event), event->rate);
}

char *capture_describe_events(const struct kprof_header *header)
{
	char *text = xstrdup(header->flags & KPROF_CAPTURE_NO_OFF_CPU ? "" : "off-CPU");

	for (size_t i = header->nr_events; i--;) {
		char *event = capture_describe_event(&header->events[i]), *rest = text;

		text = xasprintf("%s%s%s", event, *rest ? ", " : "", rest);
		free(event);
		free(rest);
	}
	return text;
}

void capture_free(struct capture *capture)
{
	capture_unfollow(capture);
	kprof_control_close(capture->control);
	targets_free(&capture->targets);
	*capture = (struct capture){ 0 };
}
