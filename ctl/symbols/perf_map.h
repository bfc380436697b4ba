/* SPDX-License-Identifier: GPL-2.0-only */
/* A JIT's /tmp/perf-PID.map: lines of "START SIZE NAME", of which a later one wins. */
#ifndef SYMBOLS_PERF_MAP_H
#define SYMBOLS_PERF_MAP_H

#include "util/util.h"

/* Past either limit a map gives no names, since what was not read may redefine any of them. */
#define PERF_MAP_MAX_UNREAD (256 << 20)
#define PERF_MAP_MAX_BYTES  (64 << 20)

struct perf_entry {
	uint64_t first, last; /* what later lines have left of its range */
	uint64_t start;
	char name[];
};

/* All zeros is an empty one. */
struct perf_map {
	void *tree;
	size_t bytes; /* of memory */
	uint64_t version; /* changes with the entries */
	bool too_large;
	size_t bad_lines;

	uint64_t ino, size, mtime; /* of the file when last read */
	uint64_t offset;
	uint64_t tail; /* the bytes before offset, to notice a file that was written anew */
	bool in_long_line;
};

/* Reads the lines that were finished since the last call. */
void perf_map_update(struct perf_map *map, int fd);
/* Valid until the next update. */
const struct perf_entry *perf_map_find(const struct perf_map *map, uint64_t addr);
void perf_map_free(struct perf_map *map);

#endif /* SYMBOLS_PERF_MAP_H */
