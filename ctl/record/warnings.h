/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells what a capture missed, and the cure. */
#ifndef RECORD_WARNINGS_H
#define RECORD_WARNINGS_H

#include "record/recorder.h"

/* All zeros at first. */
struct warnings {
	uint32_t told; /* a bit for each kind */
	uint64_t lost_records;
	uint64_t loss_told_at;
};

/* After each window, with the totals so far. Of most kinds it tells only once. */
void warnings_tell(struct warnings *warnings, const struct window *window,
		   const struct recorder_totals *totals);

#endif /* RECORD_WARNINGS_H */
