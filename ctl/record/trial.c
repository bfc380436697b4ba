// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "record/trial.h"
#include "util/util.h"

/* Some hundred overflows a second on real hardware: too few to be throttled for their rate. */
#define PERIOD	  4000000
#define STEP_NS	  (10 * NSEC_PER_MSEC)
#define MAX_STEPS 10

struct trial {
	char name[KPROF_NAME_SIZE];
	struct kprof_reader *reader; /* closing it ends the capture */
};

static enum trial_result begin(struct trial *trial, struct kprof_control *control,
			       const struct kprof_event *events, size_t nr, struct kprof_error *err)
{
	static unsigned int serial;
	const struct kprof_reader_options reading = { .size = sizeof(reading) };
	const struct kprof_target self = { .kind = KPROF_TARGET_TID, .id = gettid() };
	struct kprof_event timed[KPROF_MAX_EVENTS];
	struct kprof_start_options opts = {
		.size = sizeof(opts),
		.name = trial->name,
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
	snprintf(trial->name, sizeof(trial->name), "trial-%d-%u", getpid(), serial++);
	trial->reader = kprof_reader_open(&reading, err);
	if (!trial->reader)
		return TRIAL_FAILED;
	opts.reader = trial->reader;
	if (!kprof_start(control, &opts, err))
		return TRIAL_WORKS;

	switch (err->code) {
	case ENOENT:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
	case EBUSY:
		return TRIAL_REFUSED;
	default:
		return TRIAL_FAILED;
	}
}

enum trial_result trial_open(struct kprof_control *control, const struct kprof_event *events,
			     size_t nr, struct kprof_error *err)
{
	struct trial trial;
	enum trial_result result = begin(&trial, control, events, nr, err);

	kprof_reader_close(trial.reader);
	return result;
}

bool event_was_multiplexed(const struct kprof_event_stats *stats)
{
	return stats->running_ns < stats->enabled_ns - stats->enabled_ns / 100;
}

static void keep_stats(void *ctx, const struct kprof_status *status)
{
	*(struct kprof_event_stats *)ctx = status->stats->events[0];
}

enum trial_result trial_fire(struct kprof_control *control, const struct kprof_event *event,
			     struct kprof_error *err)
{
	struct kprof_event_stats stats = { 0 };
	struct trial trial;
	enum trial_result result = begin(&trial, control, event, 1, err);

	/* Some virtual counters overflow once, and never again. */
	for (int step = 0; !result && step < MAX_STEPS && stats.overflows < 3; step++) {
		for (uint64_t end = now_ns() + STEP_NS; now_ns() < end;)
			;
		if (kprof_get(control, trial.name, keep_stats, &stats, err))
			result = TRIAL_FAILED;
	}
	kprof_reader_close(trial.reader);

	if (result)
		return result;
	if (stats.overflows < 3)
		return TRIAL_SILENT;
	if (stats.throttles)
		return TRIAL_THROTTLED;
	return event_was_multiplexed(&stats) ? TRIAL_MULTIPLEXED : TRIAL_WORKS;
}

const char *trial_text(enum trial_result result)
{
	switch (result) {
	case TRIAL_WORKS:
		return "works";
	case TRIAL_SILENT:
		return "opens but never fires";
	case TRIAL_MULTIPLEXED:
		return "has to share its counter";
	case TRIAL_THROTTLED:
		return "is throttled by the kernel";
	default:
		return "is not available";
	}
}
