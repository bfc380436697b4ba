/* SPDX-License-Identifier: GPL-2.0-only */
/* Which part of the recordings a profile holds, and how it is grouped. */
#ifndef PROFILE_VIEW_H
#define PROFILE_VIEW_H

#include <regex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/array.h"

enum profile_mode {
	PROFILE_MODE_ALL, /* no --mode was given */
	PROFILE_MODE_CPU,
	PROFILE_MODE_OFFCPU,
	PROFILE_MODE_WALL,
};

#define PROFILE_MAX_DIMENSIONS 32

/* Detail that costs memory. Rows that differ only in what is not kept are merged while loading. */
#define PROFILE_KEEP_CPU      0x01
#define PROFILE_KEEP_POLICY   0x02
#define PROFILE_KEEP_ACCESS   0x04 /* data addresses and code page sizes */
#define PROFILE_KEEP_TIMELINE 0x08 /* there is a moment for each sample and wait */
#define PROFILE_KEEP_ORDER    0x10 /* and the moments are sorted by time */
#define PROFILE_KEEP_PID      0x20 /* these six are kept unless the view is roots_only */
#define PROFILE_KEEP_TID      0x40
#define PROFILE_KEEP_COMM     0x80
#define PROFILE_KEEP_OBJECT   0x100
#define PROFILE_KEEP_CULPRIT  0x200
#define PROFILE_KEEP_COMMAND  0x400
#define PROFILE_KEEP_WAITS    0x800 /* single waits; it implies the six above */

struct profile_dimension;

struct profile_range {
	uint32_t first, last;
};

/* A value passes if it is any of the names, or is in any of the ranges. */
struct profile_filter {
	const struct profile_dimension *dimension;

	ARRAY(char *) names;
	ARRAY(struct profile_range) ranges;
};

/* An empty list lets everything pass. */
struct profile_patterns {
	regex_t *patterns;
	size_t nr;
};

/* All zeroes is a valid view: everything, with no root frames. */
struct profile_view {
	enum profile_mode mode;
	const struct profile_dimension *by[PROFILE_MAX_DIMENSIONS];
	unsigned int nr_by;
	unsigned int keep; /* PROFILE_KEEP_* */
	unsigned int uses; /* PROFILE_USE_*: also keep what the dimensions with these uses need */
	bool roots_only; /* threads that have the same --by frames may share rows */
	bool sorts_rows; /* by stack, if there are very many and there is no timeline */
	bool lines;
	bool no_wakers;
	bool no_runtimes;
	const char **debug_dirs; /* ends with NULL; may be NULL */

	struct profile_filter filters[PROFILE_MAX_DIMENSIONS]; /* all must hold */
	unsigned int nr_filters;
	struct profile_patterns include, exclude;
	unsigned int states; /* of --state: a bit for each enum kprof_state; 0 for all */
	unsigned int causes; /* of --cause: a bit for each enum profile_cause; 0 for all */
	uint64_t min_wait; /* if not 0: no samples, and only waits of this length or more */
	const char *event;
	uint64_t from, to; /* nanoseconds from the capture's start; to is 0 for no end */
	bool clock; /* from and to are CLOCK_REALTIME instead */
};

/* The words that --by takes, then NULL. */
const char *profile_group_name_at(size_t index);

/* These take an option's argument. A bad one is a usage error. */
void profile_view_group(struct profile_view *view, const char *option, const char *text);
void profile_view_filter(struct profile_view *view, const struct profile_dimension *d,
			 const char *text);
/* Frees the filters and the patterns. */
void profile_view_free(struct profile_view *view);

#endif /* PROFILE_VIEW_H */
