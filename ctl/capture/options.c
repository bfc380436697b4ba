// SPDX-License-Identifier: GPL-2.0-only
/* Parses the CAPTURE options. */
#include <math.h>
#include <stdio.h>

#include "capture/capture.h"
#include "util/event.h"
#include "util/log.h"
#include "util/text.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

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

	/* Ignore a repeated event, whose time would otherwise count twice. */
	for (size_t i = 0; i < capture->nr_events; i++)
		if (!memcmp(&capture->events[i], &event, sizeof(event)))
			return;
	if (capture->nr_events == KPROF_MAX_EVENTS)
		die_usage("a capture has at most %d events", KPROF_MAX_EVENTS);
	capture->auto_events |= automatic << capture->nr_events;
	capture->events[capture->nr_events++] = event;
}

static void add_events(void *capture, const struct option_row *row, const char *text)
{
	char *copy = xstrdup(text), *rest = copy, *name;

	while ((name = list_next(&rest)))
		add_event(capture, name);
	free(copy);
}

static const char *event_word_at(size_t index)
{
	static const char *const special[] = { "auto", "none" };

	return index < ARRAY_SIZE(special) ? special[index] :
					     event_name_at(index - ARRAY_SIZE(special));
}

static void set_freq(void *freq, const struct option_row *row, const char *text)
{
	*(uint64_t *)freq = strcmp(text, "max") ?
				    option_number(row->name, text, 1, KPROF_MAX_FREQ) :
				    KPROF_MAX_FREQ;
}

static void set_threshold(void *to, const struct option_row *row, const char *text)
{
	struct kprof_start_options *settings = to;

	settings->flags |= KPROF_CAPTURE_FIXED_THRESH;
	settings->thresh_ns = option_time(row->name, text, NSEC_PER_MSEC, 0, KPROF_MAX_THRESH_NS);
}

static void set_call_graph(void *to, const struct option_row *row, const char *text)
{
	struct kprof_start_options *settings = to;
	char *copy = xstrdup(text), *bytes = copy;
	const char *mode = list_next(&bytes);

	if (!strcasecmp(mode, "auto"))
		settings->call_graph = KPROF_CALL_GRAPH_AUTO;
	else if (!strcasecmp(mode, "dwarf"))
		settings->call_graph = KPROF_CALL_GRAPH_COPY;
	else if (!strcasecmp(mode, "fp") && !bytes)
		settings->call_graph = KPROF_CALL_GRAPH_FP;
	else
		die_usage("%s takes auto, fp or dwarf[,BYTES], not '%s'", row->name, text);
	settings->stack_copy = bytes ? ALIGN8(option_size("--call-graph dwarf,BYTES", bytes, 1,
							  KPROF_MAX_STACK_COPY)) :
				       0;
	free(copy);
}

static void set_ring_size(void *ring_size, const struct option_row *row, const char *text)
{
	uint64_t wanted = option_size(row->name, text, 1, KPROF_MAX_RING_SIZE);
	__u32 size = KPROF_MIN_RING_SIZE;

	while (size < wanted)
		size *= 2;
	if (size != wanted)
		log_info("note: %s %s is rounded up to %s: a ring is a power of two, from %s",
			 row->name, text, TEXT_SIZE(size), TEXT_SIZE(KPROF_MIN_RING_SIZE));
	*(__u32 *)ring_size = size;
}

static void set_overhead(void *millionths, const struct option_row *row, const char *text)
{
	char *end;
	double percent = strtod(text, &end);
	bool given = end != text;

	end += strspn(end, " ");
	end += *end == '%';
	if (!given || end[strspn(end, " ")] || !(!percent || (percent >= 0.01 && percent <= 100)))
		die_usage(
			"%s takes a percentage from 0.01 to 100, such as 2 or 0.5, or 0 for no limit; not '%s'",
			row->name, text);
	*(__u32 *)millionths = lround(percent / 100 * KPROF_MAX_OVERHEAD);
}

const struct option_row capture_options[] = {
	{ "--freq", 'F', "HZ", "samples per second on each CPU (99)",
	  OPTION_FIELD(struct capture, freq, set_freq) },
	{ "--count", 'c', "N", "or one sample for each N events",
	  OPTION_NUMBER(struct capture, count, 1, INT64_MAX) },
	{ "--event", 'e', "NAME[:u|:k]",
	  "what to sample (cpu-clock); repeatable. See 'profctl list'. 'auto' is cycles where "
	  "that works; 'none' records only waits",
	  .set = add_events, .word_at = event_word_at, .list = true },
	{ "--off-cpu", 0, NULL, "record waits with their stacks (the default)",
	  OPTION_CLEAR_BIT(struct capture, settings.flags, KPROF_CAPTURE_NO_OFF_CPU) },
	{ "--no-off-cpu", 0, NULL, "do not; each thread's totals are still kept",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_NO_OFF_CPU) },
	{ "--off-cpu-thresh", 0, "MS",
	  "waits this long are recorded exactly, and shorter ones sampled (10, rising under "
	  "load); 0 records every wait",
	  OPTION_FIELD(struct capture, settings, set_threshold) },
	{ "--wakers", 0, NULL, "also the stack that ended each recorded wait",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_WAKERS) },
	{ "--redact", 0, NULL, "leave out command lines, and the files and peers of waits",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_REDACT) },
	{ "--call-graph", 0, "MODE", "how to unwind: auto, fp or dwarf[,BYTES] (auto)",
	  OPTION_FIELD(struct capture, settings, set_call_graph),
	  OPTION_WORDS("auto", "fp", "dwarf") },
	{ "--max-depth", 0, "N", "frames in a user stack (512)",
	  OPTION_NUMBER(struct capture, settings.max_depth, 1, KPROF_MAX_DEPTH) },
	{ "--max-threads", 0, "N", "threads profiled at once (262144)",
	  OPTION_NUMBER(struct capture, settings.max_threads, 1, KPROF_MAX_THREADS) },
	{ "--max-overhead", 0, "PERCENT",
	  "lower the rates while profiling takes more than this share of all CPUs (no limit)",
	  OPTION_FIELD(struct capture, settings.max_overhead, set_overhead) },
	{ "--buffer-size", 0, "SIZE", "of each CPU's ring buffer, from 64K to 512M",
	  OPTION_FIELD(struct capture, settings.ring_size, set_ring_size) },
	{ "--delay", 'D', "MS", "begin to sample this much later",
	  OPTION_TIME(struct capture, settings.delay_ns, NSEC_PER_MSEC, 0, KPROF_MAX_DELAY_NS) },
	{ "--sample-mem-info", 0, NULL, "each sample's data address, for page-fault and raw events",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_MEM_INFO) },
	{ "--code-page-size", 0, NULL, "the size of the page that each sample's code is in",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_CODE_PAGE_SIZE) },
	{ 0 },
};

void capture_set_name(void *capture, const struct option_row *row, const char *name)
{
	if (!*name || strlen(name) >= KPROF_NAME_SIZE || name[strspn(name, NAME_CHARACTERS)])
		die_usage("%s takes 1 to %d letters, digits and . _ -, not '%s'", row->name,
			  KPROF_NAME_SIZE - 1, name);
	strcpy(((struct capture *)capture)->name, name);
}

/* Scripts may use them, and --no-runtimes made them ambiguous. */
const struct option_row capture_abbreviations[] = {
	{ "--no", 0, NULL, "",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_NO_OFF_CPU) },
	{ "--no-", 0, NULL, "",
	  OPTION_SET_BIT(struct capture, settings.flags, KPROF_CAPTURE_NO_OFF_CPU) },
	{ 0 },
};

const struct option_row capture_name_options[] = {
	{ "--name", 0, "NAME", "the capture's name (" KPROF_DEFAULT_NAME ")",
	  .set = capture_set_name, .complete = "capture" },
	{ 0 },
};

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
