// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <jansson.h>
#include <stdio.h>

#include "cmd/cmd.h"
#include "capture/capture.h"
#include "profile/cost.h"
#include "profile/warnings.h"
#include "util/event.h"
#include "util/log.h"
#include "util/options.h"
#include "util/text.h"

#define TARGETS_SHOWN 20

static const struct usage usage = {
	"Usage: profctl status [--json] [--name NAME]\n\n"
	"Shows each capture: its targets, its rates, its cost, and what it has lost.\n",

	"  profctl status\n"
	"  profctl status --json | jq '.captures[].lost_samples'\n",
};

struct status_settings {
	struct capture capture;
	bool json;
};

static const struct option_row status_options[] = {
	{ "--json", 0, NULL, "for scripts, with every target",
	  OPTION_TRUE(struct status_settings, json) },
	{ "--name", 0, "NAME", "only this capture",
	  OPTION_FIELD(struct status_settings, capture, capture_set_name), .complete = "capture" },
	{ 0 },
};

struct entry {
	struct capture_status status;
	struct targets targets;
};

struct entries {
	ARRAY(struct entry) all;
};

static void add_entry(void *ctx, const struct kprof_status *status)
{
	struct entries *entries = ctx;
	struct entry *entry = array_push(&entries->all);

	capture_copy_status(&entry->status, status);
	entry->targets.cpus = status->cpus ? xstrdup(status->cpus) : NULL;
}

static void add_target(void *ctx, const struct kprof_target *target)
{
	struct targets *targets = ctx;

	targets_add(targets, target->kind, target->id);
	if (target->path)
		targets->list.v[targets->list.n - 1].path = text_safe_dup(target->path);
}

static void gather(struct capture *capture, struct entries *entries)
{
	struct kprof_error err;

	if (*capture->name ? kprof_get(capture->control, capture->name, add_entry, entries, &err) :
			     kprof_get_all(capture->control, add_entry, entries, &err))
		die("%s", err.text);
	for (size_t i = 0; i < entries->all.n; i++) {
		struct entry *entry = &entries->all.v[i];

		/* The capture may have ended since it was listed. */
		if (kprof_get_targets(capture->control, entry->status.header.name, add_target,
				      &entry->targets, &err) &&
		    err.code != ENOENT)
			die("%s", err.text);
	}
}

static const char *state_of(const struct capture_status *status)
{
	if (status->stopped_at)
		return "stopped";
	return status->now < status->header.start ? "delayed" : "running";
}

static uint64_t duration_of(const struct capture_status *status)
{
	return MAX(status->stopped_at ?: status->now, status->header.start) - status->header.start;
}

static double rate_of(const struct capture_status *status, uint64_t count)
{
	return duration_of(status) ? count * 1e9 / duration_of(status) : 0;
}

static struct profile_cost cost_of(const struct capture_status *status)
{
	struct profile_cost cost = { 0 };

	profile_cost_add(&cost, &status->stats, duration_of(status));
	return cost;
}

static void print_cost(const struct capture_status *status)
{
	struct profile_cost cost = cost_of(status);
	char *text = profile_cost_text(&cost);

	printf("  cost      %s\n", text);
	free(text);
	if (status->stats.slowdown)
		printf("  limit     %g%%: the rates are now 1/%u of those asked for\n",
		       profile_cost_limit(&status->stats), 1U << status->stats.slowdown);
	else if (status->stats.max_overhead)
		printf("  limit     %g%%: the rates are those asked for\n",
		       profile_cost_limit(&status->stats));
}

static void print_targets(const struct targets *targets)
{
	for (size_t i = 0; i < MIN(targets->list.n, TARGETS_SHOWN); i++) {
		char *text = target_describe(&targets->list.v[i]);

		printf("  %-9s %s\n", i ? "" : "targets", text);
		free(text);
	}
	if (targets->list.n > TARGETS_SHOWN)
		printf("            and %zu more; --json lists all\n",
		       targets->list.n - TARGETS_SHOWN);
	if (!targets->list.n)
		puts("  targets   none");
	if (targets->cpus)
		printf("  CPUs      %s\n", targets->cpus);
}

static void print_events(const struct capture_status *status)
{
	for (size_t i = 0; i < status->header.nr_events; i++) {
		const struct kprof_event_stats *stats = &status->stats.events[i];
		char *text = capture_describe_event(&status->header.events[i]);

		printf("  %-9s %s: %llu samples, %.0f/s%s\n", i ? "" : "events", text,
		       stats->samples, rate_of(status, stats->samples),
		       stats->overflows ? "" : ", has not fired");
		free(text);
	}
}

static void print_warning(void *ctx, const struct warning *warning)
{
	printf("  %-9s %s\n", warning->level == WARNING_LOSS ? "warning" : "note", warning->text);
}

static void print_entry(const struct entry *entry)
{
	const struct capture_status *status = &entry->status;
	const struct kprof_header *header = &status->header;
	const struct kprof_stats *stats = &status->stats;

	printf("%s: %s, %s%s\n", header->name, state_of(status), TEXT_TIME(duration_of(status)),
	       header->flags & KPROF_CAPTURE_PRIVATE ? ", private" : "");
	print_targets(&entry->targets);
	print_events(status);
	if (header->flags & KPROF_CAPTURE_NO_OFF_CPU)
		puts("  off-CPU   off");
	else
		printf("  off-CPU   threshold %s (highest %s): %llu waits, %.0f/s\n",
		       TEXT_TIME(header->thresh_ns),
		       TEXT_TIME(MAX(stats->thresh_max_ns, header->thresh_ns)), stats->waits,
		       rate_of(status, stats->waits));
	printf("  threads   %llu followed, %llu missed\n", stats->threads, stats->threads_missed);
	printf("  lost      %llu records: %s on a CPU, %s waiting\n", stats->lost_records,
	       TEXT_TIME(stats->lost_cpu_ns), TEXT_TIME(stats->lost_wait_ns));
	printf("  rings     %s for each CPU, %s unread in all\n", TEXT_SIZE(header->ring_size),
	       TEXT_SIZE(stats->unread_bytes));
	print_cost(status);
	if (status->reader_pid)
		printf("  reader    process %u\n", status->reader_pid);
	else
		puts("  reader    none");
	warnings_of_capture(header, stats, status->stopped_at, print_warning, NULL);
}

static void set_number(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static json_t *json_targets(const struct targets *targets)
{
	static const char *const kinds[] = {
		[KPROF_TARGET_ALL] = "all",	 [KPROF_TARGET_CGROUP] = "cgroup",
		[KPROF_TARGET_PID] = "pid",	 [KPROF_TARGET_TID] = "tid",
		[KPROF_TARGET_EXEC_PID] = "pid", [KPROF_TARGET_CGROUP_AT] = "cgroup",
		[KPROF_TARGET_COMM] = "comm",
	};
	json_t *list = json_array();

	for (size_t i = 0; i < targets->list.n; i++) {
		const struct kprof_target *target = &targets->list.v[i];
		json_t *object = json_pack("{s:s, s:s*}", "kind", kinds[target->kind],
					   target->kind == KPROF_TARGET_COMM ? "name" : "path",
					   target->path);

		if (target->id)
			set_number(object, "id", target->id);
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *json_events(const struct capture_status *status)
{
	json_t *list = json_array();

	for (size_t i = 0; i < status->header.nr_events; i++) {
		const struct kprof_event_stats *stats = &status->stats.events[i];
		const struct kprof_event *event = &status->header.events[i];
		json_t *object = json_pack("{s:s, s:b}", "name", EVENT_NAME(event), "multiplexed",
					   event_was_multiplexed(stats));

		set_number(object, event->flags & KPROF_EVENT_FREQ ? "freq" : "period",
			   event->rate);
		set_number(object, "samples", stats->samples);
		set_number(object, "overflows", stats->overflows);
		set_number(object, "throttles", stats->throttles);
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *json_entry(const struct entry *entry)
{
	const struct capture_status *status = &entry->status;
	const struct kprof_header *header = &status->header;
	const struct kprof_stats *stats = &status->stats;
	struct profile_cost cost = cost_of(status);
	json_t *object = json_pack("{s:s, s:s, s:b, s:b, s:o, s:s?, s:o, s:o}", "name",
				   header->name, "state", state_of(status), "private",
				   !!(header->flags & KPROF_CAPTURE_PRIVATE), "off_cpu",
				   !(header->flags & KPROF_CAPTURE_NO_OFF_CPU), "targets",
				   json_targets(&entry->targets), "cpus", entry->targets.cpus,
				   "events", json_events(status), "reader_pid",
				   status->reader_pid ? json_integer(status->reader_pid) :
							json_null());

	set_number(object, "duration_ns", duration_of(status));
	set_number(object, "samples", stats->samples);
	set_number(object, "waits", stats->waits);
	set_number(object, "lost_samples", stats->lost_records);
	set_number(object, "lost_ns", stats->lost_cpu_ns + stats->lost_wait_ns);
	set_number(object, "threads", stats->threads);
	set_number(object, "threads_missed", stats->threads_missed);
	set_number(object, "thresh_ns", header->thresh_ns);
	set_number(object, "thresh_max_ns", MAX(stats->thresh_max_ns, header->thresh_ns));
	set_number(object, "ring_size", header->ring_size);
	set_number(object, "unread_bytes", stats->unread_bytes);
	set_number(object, "module_cpu_ns", cost.module_ns);
	set_number(object, "recorder_cpu_ns", cost.recorder_ns);
	json_object_set_new(object, "overhead_percent", json_real(profile_cost_percent(&cost)));
	json_object_set_new(object, "max_overhead_percent",
			    stats->max_overhead ? json_real(profile_cost_limit(stats)) :
						  json_null());
	set_number(object, "rate_divisor", 1U << stats->slowdown);
	return object;
}

static void print_json(const struct entries *entries)
{
	json_t *list = json_array(), *root = json_pack("{s:o}", "captures", list);

	for (size_t i = 0; i < entries->all.n; i++)
		json_array_append_new(list, json_entry(&entries->all.v[i]));
	json_dumpf(root, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(root);
}

static void print_text(const struct entries *entries)
{
	if (!entries->all.n)
		puts("no captures");
	for (size_t i = 0; i < entries->all.n; i++) {
		if (i)
			putchar('\n');
		print_entry(&entries->all.v[i]);
	}
}

int cmd_status(int argc, char **argv)
{
	struct status_settings settings = { 0 };
	const struct option_group groups[] = { { status_options, .to = &settings }, { 0 } };
	int first = options_parse(argc, argv, &usage, groups);
	struct entries entries = { 0 };

	if (first < argc)
		die_usage("unexpected '%s': a capture goes after --name", argv[first]);
	if (capture_connect(&settings.capture))
		return EXIT_FAILURE;

	gather(&settings.capture, &entries);
	(settings.json ? print_json : print_text)(&entries);

	for (size_t i = 0; i < entries.all.n; i++)
		targets_free(&entries.all.v[i].targets);
	array_free(&entries.all);
	capture_free(&settings.capture);
	return EXIT_SUCCESS;
}
