// SPDX-License-Identifier: GPL-2.0-only
/* Parses the CAPTURE options. */
#include <stdio.h>

#include "capture/capture.h"
#include "util/event.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

const char capture_help[] =
	"Capture:\n"
	"  -F, --freq HZ              samples a second on each CPU (99)\n"
	"  -c, --count N              or one sample for each N events\n"
	"  -e, --event NAME[:u|:k]    what to sample (cpu-clock); repeatable. See 'profctl list'\n"
	"                             'auto' is cycles where that works; 'none' is off-CPU only\n"
	"      --off-cpu, --no-off-cpu  record waits with their stacks (on)\n"
	"      --off-cpu-thresh MS    waits this long are exact, shorter ones are sampled\n"
	"                             (10, rising under load); 0 records every wait\n"
	"      --wakers               also the stack that ended each recorded wait\n"
	"      --call-graph MODE      auto, fp or dwarf[,BYTES] (auto)\n"
	"      --max-depth N          frames in a user stack (512)\n"
	"      --max-threads N        threads followed at once (262144)\n"
	"      --buffer-size SIZE     of each CPU's ring, from 64K to 512M\n"
	"  -D, --delay MS             begin to sample this much later\n"
	"      --sample-mem-info      each sample's data address: page-fault and raw events\n"
	"      --code-page-size       the size of the page that each sample's code is in\n";

static void add_event(struct capture *capture, const char *name)
{
	bool automatic = !strncmp(name, "auto", 4) && (!name[4] || name[4] == ':');
	char cycles[EVENT_NAME_SIZE];
	struct kprof_event event;

	if (!strcmp(name, "none")) {
		capture->no_events = true;
		return;
	}
	if (automatic)
		snprintf(cycles, sizeof(cycles), "cycles%s", name + 4);
	if (event_parse(automatic ? cycles : name, &event))
		die_usage(
			"unknown event '%s': take a name from 'profctl list' or a raw code such as r01c2, with :u or :k at most",
			name);

	/* One that is given twice would count its time twice. */
	for (size_t i = 0; i < capture->nr_events; i++)
		if (!memcmp(&capture->events[i], &event, sizeof(event)))
			return;
	if (capture->nr_events == KPROF_MAX_EVENTS)
		die_usage("a capture has at most %d events", KPROF_MAX_EVENTS);
	capture->auto_events |= automatic << capture->nr_events;
	capture->events[capture->nr_events++] = event;
}

static void add_events(struct capture *capture, const char *arg)
{
	char *copy = xstrdup(arg), *rest = copy, *name;

	while ((name = list_next(&rest)))
		add_event(capture, name);
	free(copy);
}

static void set_call_graph(struct kprof_start_options *settings, const char *arg)
{
	char *copy = xstrdup(arg), *bytes = copy;
	const char *mode = list_next(&bytes);

	if (!strcasecmp(mode, "auto"))
		settings->call_graph = KPROF_CALL_GRAPH_AUTO;
	else if (!strcasecmp(mode, "dwarf"))
		settings->call_graph = KPROF_CALL_GRAPH_COPY;
	else if (!strcasecmp(mode, "fp") && !bytes)
		settings->call_graph = KPROF_CALL_GRAPH_FP;
	else
		die_usage("--call-graph takes auto, fp or dwarf[,BYTES], not '%s'", arg);
	settings->stack_copy = bytes ? ALIGN8(option_size("--call-graph dwarf,BYTES", bytes, 1,
							  KPROF_MAX_STACK_COPY)) :
				       0;
	free(copy);
}

static __u32 ring_size(const char *arg)
{
	uint64_t wanted = option_size("--buffer-size", arg, 1, KPROF_MAX_RING_SIZE);
	__u32 size = KPROF_MIN_RING_SIZE;

	while (size < wanted)
		size *= 2;
	if (size != wanted)
		log_info(
			"note: --buffer-size %s is rounded up to %s: a ring is a power of two, from %s",
			arg, TEXT_SIZE(size), TEXT_SIZE(KPROF_MIN_RING_SIZE));
	return size;
}

bool capture_option(struct capture *capture, int option, const char *arg)
{
	struct kprof_start_options *settings = &capture->settings;

	switch (option) {
	case 'F':
		capture->freq = strcmp(arg, "max") ?
					option_number("--freq", arg, 1, KPROF_MAX_FREQ) :
					KPROF_MAX_FREQ;
		break;
	case 'c':
		capture->count = option_number("--count", arg, 1, INT64_MAX);
		break;
	case 'e':
		add_events(capture, arg);
		break;
	case 'D':
		settings->delay_ns = option_time("--delay", arg, NSEC_PER_MSEC, 0,
						 KPROF_MAX_DELAY_NS);
		break;
	case OPT_OFF_CPU:
		settings->flags &= ~KPROF_CAPTURE_NO_OFF_CPU;
		break;
	case OPT_NO_OFF_CPU:
		settings->flags |= KPROF_CAPTURE_NO_OFF_CPU;
		break;
	case OPT_OFF_CPU_THRESH:
		settings->flags |= KPROF_CAPTURE_FIXED_THRESH;
		settings->thresh_ns = option_time("--off-cpu-thresh", arg, NSEC_PER_MSEC, 0,
						  KPROF_MAX_THRESH_NS);
		break;
	case OPT_WAKERS:
		settings->flags |= KPROF_CAPTURE_WAKERS;
		break;
	case OPT_CALL_GRAPH:
		set_call_graph(settings, arg);
		break;
	case OPT_MAX_DEPTH:
		settings->max_depth = option_number("--max-depth", arg, 1, KPROF_MAX_DEPTH);
		break;
	case OPT_MAX_THREADS:
		settings->max_threads = option_number("--max-threads", arg, 1, KPROF_MAX_THREADS);
		break;
	case OPT_BUFFER_SIZE:
		settings->ring_size = ring_size(arg);
		break;
	case OPT_SAMPLE_MEM_INFO:
		settings->flags |= KPROF_CAPTURE_MEM_INFO;
		break;
	case OPT_CODE_PAGE_SIZE:
		settings->flags |= KPROF_CAPTURE_CODE_PAGE_SIZE;
		break;
	default:
		return targets_option(&capture->targets, option, arg);
	}
	return true;
}

void capture_set_name(struct capture *capture, const char *name)
{
	name = name ?: KPROF_DEFAULT_NAME;
	if (!*name || strlen(name) >= KPROF_NAME_SIZE || name[strspn(name, NAME_CHARACTERS)])
		die_usage("--name takes 1 to %d letters, digits and . _ -, not '%s'",
			  KPROF_NAME_SIZE - 1, name);
	strcpy(capture->name, name);
}

const char *capture_name_flag(const struct capture *capture)
{
	static char flag[KPROF_NAME_SIZE + 8];

	snprintf(flag, sizeof(flag), " --name %s", capture->name);
	return strcmp(capture->name, KPROF_DEFAULT_NAME) ? flag : "";
}

void capture_check(struct capture *capture)
{
	__u32 flags = capture->settings.flags;

	if (targets_empty(&capture->targets) && capture->targets.cpus)
		targets_add(&capture->targets, KPROF_TARGET_ALL, 0);
	if (targets_empty(&capture->targets))
		die_usage("no target: give one, such as --all, --cgroup PATH or --pid PID");
	if (capture->freq && capture->count)
		die_usage("--freq and --count both set the rate: give one of them");
	if (capture->no_events && capture->nr_events)
		die_usage("-e none cannot go with another event");
	if (flags & KPROF_CAPTURE_NO_OFF_CPU && capture->no_events)
		die_usage("-e none with --no-off-cpu would record nothing: leave one out");
	if (flags & KPROF_CAPTURE_NO_OFF_CPU && flags & KPROF_CAPTURE_WAKERS)
		die_usage("--wakers needs the waits that --no-off-cpu turns off: leave one out");
}
