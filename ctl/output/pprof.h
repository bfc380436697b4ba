/* SPDX-License-Identifier: GPL-2.0-only */
/* pprof for a server, which has its own names for sample types and its own limits. */
#ifndef OUTPUT_PPROF_H
#define OUTPUT_PPROF_H

#include "profile/dimension.h"

#define PPROF_MAX_TYPES 16

struct pprof_type {
	const char *name;
	enum profile_mode mode;
	uint32_t event; /* for PROFILE_MODE_CPU: p->event, or another of p->events */
};

struct pprof_options {
	struct pprof_type types[PPROF_MAX_TYPES]; /* the first is the default, and the period's */
	unsigned int nr_types;
	unsigned int labels; /* PROFILE_USE_*: the dimensions with any of these uses */
	const uint32_t *rows; /* the indexes of the only rows to write; NULL for all */
	size_t nr_rows;
	size_t max_samples; /* in one part; 0 for no limit */
	size_t max_bytes; /* of one part before compression, unless it is one sample; 0 likewise */
	/* Takes each part: a whole profile, in gzip. Any result but 0 ends the encoding. */
	int (*emit)(void *ctx, const void *data, size_t size);
	void *ctx;
};

/*
 * Rows that differ only in what is left out become one sample, and those that weigh nothing in
 * any type become none. There is always at least one part. Returns 0, what emit returned, or -1.
 */
int pprof_encode(const struct profile *p, const struct pprof_options *opts);

#endif /* OUTPUT_PPROF_H */
