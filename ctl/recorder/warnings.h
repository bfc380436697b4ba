/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when a running recorder prints the warnings of profile/warnings.h. */
#ifndef RECORDER_WARNINGS_H
#define RECORDER_WARNINGS_H

#include "recorder/recorder.h"
#include "util/map.h"

/* All zeros at first. */
struct printed_warnings {
	struct map ids;
	uint64_t lost_records;
	uint64_t loss_printed_at;
};

/* Call it after each window. Lost records are reported every few minutes, and the rest once. */
void warnings_print(struct printed_warnings *printed, const struct window *window,
		    const struct recorder_totals *totals);
void warnings_free(struct printed_warnings *printed);

#endif /* RECORDER_WARNINGS_H */
