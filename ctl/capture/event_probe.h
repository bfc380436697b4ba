/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what an event does on this machine, with a short private capture. */
#ifndef CAPTURE_EVENT_PROBE_H
#define CAPTURE_EVENT_PROBE_H

#include <stdint.h>

#include "lib/libkprof.h"

enum probe_result {
	PROBE_FAILED = -1, /* nothing was learnt: no privilege, or too many captures */
	PROBE_WORKS,
	PROBE_REFUSED,
	PROBE_SILENT,
	PROBE_MULTIPLEXED,
	PROBE_THROTTLED,
};

/* Whether all of the events open. err says why not. */
enum probe_result probe_open(struct kprof_control *control, const struct kprof_event *events,
			     size_t nr, struct kprof_error *err);

/* Spins briefly, and checks that an event such as cycles keeps giving samples. */
enum probe_result probe_fire(struct kprof_control *control, const struct kprof_event *event,
			     struct kprof_error *err);

/* Sets *lacks to the KPROF_LACKS_* of this kernel. Returns 0, or -1 with err set. */
int probe_lacks(struct kprof_control *control, uint64_t *lacks, struct kprof_error *err);

/* "never fires", to follow the event's name. */
const char *probe_text(enum probe_result result);

#endif /* CAPTURE_EVENT_PROBE_H */
