/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what an event does on this machine, with a short private capture. */
#ifndef RECORD_TRIAL_H
#define RECORD_TRIAL_H

#include "lib/libkprof.h"

enum trial_result {
	TRIAL_FAILED = -1, /* nothing was learnt: no privilege, or too many captures */
	TRIAL_WORKS,
	TRIAL_REFUSED,
	TRIAL_SILENT,
	TRIAL_MULTIPLEXED,
	TRIAL_THROTTLED,
};

/* Whether all of the events open. err says why not. */
enum trial_result trial_open(struct kprof_control *control, const struct kprof_event *events,
			     size_t nr, struct kprof_error *err);

/* Whether one that any busy loop should fire, such as cycles, gives a steady flow of samples. */
enum trial_result trial_fire(struct kprof_control *control, const struct kprof_event *event,
			     struct kprof_error *err);

/* "never fires", to follow the event's name. */
const char *trial_text(enum trial_result result);

bool event_was_multiplexed(const struct kprof_event_stats *stats);

#endif /* RECORD_TRIAL_H */
