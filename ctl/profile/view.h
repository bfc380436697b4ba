/* SPDX-License-Identifier: GPL-2.0-only */
/* Which part of the recordings a profile holds, and how it is grouped. */
#ifndef PROFILE_VIEW_H
#define PROFILE_VIEW_H

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum profile_mode {
	PROFILE_MODE_ALL, /* no --mode was given */
	PROFILE_MODE_CPU,
	PROFILE_MODE_OFFCPU,
	PROFILE_MODE_WALL,
};

enum profile_by {
	PROFILE_BY_CGROUP,
	PROFILE_BY_PROCESS,
	PROFILE_BY_THREAD,
	PROFILE_BY_PID,
	PROFILE_BY_TID,
	PROFILE_BY_CPU,
	PROFILE_BY_SCHED,
	PROFILE_NR_BY,
};

/* Detail that costs memory, and is dropped while loading unless it is asked for. */
#define PROFILE_KEEP_CPU      0x01 /* rows are split by CPU and scheduling policy */
#define PROFILE_KEEP_ACCESS   0x02 /* and by data address and code page size */
#define PROFILE_KEEP_TIMELINE 0x04 /* there is a moment for each sample and wait */

struct profile_range {
	uint32_t first, last;
};

/* An empty set or list lets everything pass. */
struct profile_set {
	struct profile_range *ranges;
	size_t nr;
};

struct profile_names {
	char **names;
	size_t nr;
};

struct profile_patterns {
	regex_t *patterns;
	size_t nr;
};

/* All zeroes is a valid view: everything, with no root frames. */
struct profile_view {
	enum profile_mode mode;
	enum profile_by by[PROFILE_NR_BY];
	unsigned int nr_by;
	unsigned int keep;
	bool roots_only; /* rows need tell threads apart only by their --by frames */
	bool lines;
	bool no_wakers;
	const char **debug_dirs; /* ends with NULL; may be NULL */

	struct profile_names cgroups; /* subtrees, as "/a/b"; the root is "" */
	struct profile_names comms; /* of a thread or of its process */
	struct profile_set pids, tids, cpus;
	struct profile_patterns include, exclude;
	unsigned int states; /* a bit for each enum kprof_state; 0 for all */
	const char *event;
	uint64_t from, to; /* nanoseconds from the capture's start; to is 0 for no end */
};

#endif /* PROFILE_VIEW_H */
