// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/event_probe.h"
#include "util/event.h"

/* Some hundred overflows a second on real hardware, well below the kernel's rate limit. */
#define PERIOD	  4000000
#define STEP_NS	  (10 * NSEC_PER_MSEC)
#define MAX_STEPS 10

struct probe {
	char name[KPROF_NAME_SIZE];
	struct kprof_reader *reader; /* closing it ends the capture */
};

static enum probe_result begin(struct probe *probe, struct kprof_control *control,
			       const struct kprof_event *events, size_t nr, struct kprof_error *err)
{
	static unsigned int serial;
	const struct kprof_reader_options reading = { .size = sizeof(reading) };
	const struct kprof_target self = { .kind = KPROF_TARGET_TID, .id = gettid() };
	struct kprof_event timed[KPROF_MAX_EVENTS];
	struct kprof_start_options opts = {
		.size = sizeof(opts),
		.name = probe->name,
		.targets = &self,
		.nr_targets = 1,
		.events = timed,
		.nr_events = nr,
		.flags = KPROF_CAPTURE_PRIVATE | KPROF_CAPTURE_NO_OFF_CPU,
		.call_graph = KPROF_CALL_GRAPH_FP,
		.ring_size = KPROF_MIN_RING_SIZE,
	};

	for (size_t i = 0; i < nr; i++) {
		timed[i] = events[i];
		timed[i].flags &= ~KPROF_EVENT_FREQ;
		timed[i].rate = PERIOD;
	}
	snprintf(probe->name, sizeof(probe->name), "probe-%d-%u", getpid(), serial++);
	probe->reader = kprof_reader_open(&reading, err);
	if (!probe->reader)
		return PROBE_FAILED;
	opts.reader = probe->reader;
	if (!kprof_start(control, &opts, err))
		return PROBE_WORKS;

	switch (err->code) {
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
	case EBUSY:
		return PROBE_REFUSED;
	default:
		return PROBE_FAILED;
	}
}

enum probe_result probe_open(struct kprof_control *control, const struct kprof_event *events,
			     size_t nr, struct kprof_error *err)
{
	struct probe probe;
	enum probe_result result = begin(&probe, control, events, nr, err);

	kprof_reader_close(probe.reader);
	return result;
}

static void keep_stats(void *ctx, const struct kprof_status *status)
{
	*(struct kprof_event_stats *)ctx = status->stats->events[0];
}

enum probe_result probe_fire(struct kprof_control *control, const struct kprof_event *event,
			     struct kprof_error *err)
{
	struct kprof_event_stats stats = { 0 };
	struct probe probe;
	enum probe_result result = begin(&probe, control, event, 1, err);

	/* Some virtual counters overflow once, and never again. */
	for (int step = 0; !result && step < MAX_STEPS && stats.overflows < 3; step++) {
		for (uint64_t end = now_ns() + STEP_NS; now_ns() < end;)
			;
		if (kprof_get(control, probe.name, keep_stats, &stats, err))
			result = PROBE_FAILED;
	}
	kprof_reader_close(probe.reader);

	if (result)
		return result;
	if (stats.overflows < 3)
		return PROBE_SILENT;
	if (stats.throttles)
		return PROBE_THROTTLED;
	return event_was_multiplexed(&stats) ? PROBE_MULTIPLEXED : PROBE_WORKS;
}

static void keep_lacks(void *lacks, const struct kprof_status *status)
{
	*(uint64_t *)lacks = status->stats->lacks;
}

int probe_lacks(struct kprof_control *control, uint64_t *lacks, struct kprof_error *err)
{
	struct kprof_event event;
	struct probe probe;
	bool failed;

	event_parse("cpu-clock", &event);
	failed = begin(&probe, control, &event, 1, err) ||
		 kprof_get(control, probe.name, keep_lacks, lacks, err);
	kprof_reader_close(probe.reader);
	return -failed;
}

const char *probe_text(enum probe_result result)
{
	switch (result) {
	case PROBE_WORKS:
		return "works";
	case PROBE_SILENT:
		return "opens but never fires";
	case PROBE_MULTIPLEXED:
		return "has to share its counter";
	case PROBE_THROTTLED:
		return "is throttled by the kernel";
	default:
		return "is not available";
	}
}
