/* SPDX-License-Identifier: GPL-2.0-only */
/* What each thread did when: its samples and its single waits, in order of time. */
#ifndef EXPLAIN_TIMELINE_H
#define EXPLAIN_TIMELINE_H

#include "profile/profile.h"

/* A lane is one thread's, under all the names and in all the cgroups that it has had. */
struct timeline {
	const struct profile *p;
	uint32_t *lane_of_task;
	size_t nr_lanes;
	uint32_t *samples, *waits; /* indexes of moments and of single waits, lane after lane */
	uint32_t *first_sample, *first_wait; /* where each lane starts, and the last one ends */
};

/* Some of timeline.samples or timeline.waits. */
struct timeline_slice {
	const uint32_t *v;
	size_t n;
};

void timeline_build(struct timeline *t, const struct profile *p);
void timeline_free(struct timeline *t);

/* The samples of a task's thread from start up to end, and its waits that overlap that time. */
struct timeline_slice timeline_samples(const struct timeline *t, uint32_t task, uint64_t start,
				       uint64_t end);
struct timeline_slice timeline_waits(const struct timeline *t, uint32_t task, uint64_t start,
				     uint64_t end);

#endif /* EXPLAIN_TIMELINE_H */
