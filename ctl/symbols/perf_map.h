/* SPDX-License-Identifier: GPL-2.0-only */
/* A JIT's /tmp/perf-PID.map: lines of "START SIZE NAME", of which a later one wins. */
#ifndef SYMBOLS_PERF_MAP_H
#define SYMBOLS_PERF_MAP_H

#include "symbols/jit_file.h"

/* All zeros is an empty one. */
struct perf_map {
	struct jit_file file;
	bool is_appended; /* its runtime is known never to write it anew */
	bool in_long_line;
	uint64_t unseen_until; /* it was written until this time before it was first looked at */
};

/*
 * Reads the lines that were finished since the last call, from what jit_file_copy() gave. Looks
 * that were taken in between, oldest first, narrow down when each was written.
 */
void perf_map_read(struct perf_map *map, int copy, const struct jit_change *change,
		   const struct jit_look *earlier, size_t count);
/* The same from the file itself. */
void perf_map_update(struct perf_map *map, int fd);

#endif /* SYMBOLS_PERF_MAP_H */
