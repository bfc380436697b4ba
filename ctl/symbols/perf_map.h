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

/* What tells whether a file has changed. */
struct perf_map_stamp {
	uint64_t ino, size, mtime;
};

/* How far a file has been read. */
struct perf_map_cursor {
	struct perf_map_stamp stamp;
	uint64_t offset;
	uint64_t tail; /* the bytes before offset, to notice a file that was written anew */
};

/* All zeros is an empty one. */
struct perf_map {
	void *tree;
	size_t bytes; /* of memory */
	uint64_t version; /* changes with the entries */
	bool too_large;
	size_t bad_lines;

	struct perf_map_cursor cursor;
	bool in_long_line;
};

/* Reads the lines that were finished since the last call. */
void perf_map_update(struct perf_map *map, int fd);
/*
 * The same in two steps, of which only the first touches the file. It gives a sparse memfd with
 * what is new, or -1 if nothing is. The second takes that and its stamp.
 */
int perf_map_copy(const struct perf_map_cursor *cursor, int fd, struct perf_map_stamp *stamp);
void perf_map_read(struct perf_map *map, int copy, const struct perf_map_stamp *stamp);
/* Valid until the next update. */
const struct perf_entry *perf_map_find(const struct perf_map *map, uint64_t addr);
void perf_map_free(struct perf_map *map);

#endif /* SYMBOLS_PERF_MAP_H */
