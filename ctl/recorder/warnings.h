/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells what a capture missed, and the cure. */
#ifndef RECORDER_WARNINGS_H
#define RECORDER_WARNINGS_H

#include "recorder/recorder.h"

/* All zeros at first. */
struct warnings {
	uint32_t reported; /* a bit for each kind */
	uint64_t lost_records;
	uint64_t loss_reported_at;
};

/* After each window, with the totals so far. Of most kinds it tells only once. */
void warnings_report(struct warnings *warnings, const struct window *window,
		     const struct recorder_totals *totals);

#endif /* RECORDER_WARNINGS_H */
