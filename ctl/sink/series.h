/* SPDX-License-Identifier: GPL-2.0-only */
/* The files named PATH.YYYYMMDDHHMMSScc, as perf names them, and --switch-max-files. */
#ifndef SINK_SERIES_H
#define SINK_SERIES_H

#include "util/array.h"

/* The dot, 16 digits and a NUL. */
#define SERIES_SUFFIX_SIZE 18

/* The caller sets the first two members, and the rest start as zero. */
struct series {
	const char *path;
	uint64_t max_files; /* 0 keeps all */

	ARRAY(char *) files; /* oldest first */
	bool listed;
	uint64_t last_stamp;
};

/* An unused name for a file that ended at this CLOCK_REALTIME. The caller frees it. */
char *series_next_name(struct series *series, uint64_t time);

/* Removes the oldest files past the limit. Those that earlier runs left count too. */
void series_prune(struct series *series);
/* Adds a file that has just been given its name, and prunes. Takes over name. */
void series_add(struct series *series, char *name);

#endif /* SINK_SERIES_H */
