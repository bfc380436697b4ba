/* SPDX-License-Identifier: GPL-2.0-only */
/* What threads did in some spans of time, by their samples and their single waits. */
#ifndef EXPLAIN_ACTIVITY_H
#define EXPLAIN_ACTIVITY_H

#include "explain/explain.h"

/* Running, or waiting for one thing in one place of the code. */
struct activity {
	uint64_t ns;
	uint32_t row; /* the heaviest of its rows: the task, the reason and the stack */
	uint32_t wait; /* the longest of its single waits; PROFILE_NONE if it is running */
};

struct thread_span {
	uint64_t start, end;
	uint32_t task;
};

/*
 * Finds the heaviest activities, at most max, and returns how many. They add up to no more than the
 * spans. Among very many records it takes an even sample.
 */
size_t activities_find(struct explainer *e, const struct thread_span *spans, size_t nr_spans,
		       struct activity *activities, size_t max);

/* Whether two rows are of one activity. */
bool activity_is_same(struct explainer *e, uint32_t row, uint32_t other);

/* The step that keeps a walk of count records within a bound. */
static inline size_t sample_stride(size_t count)
{
	return count / 2048 + 1;
}

/* How long two spans of time overlap. */
static inline uint64_t overlap(uint64_t start, uint64_t end, const struct thread_span *span)
{
	start = MAX(start, span->start);
	end = MIN(end, span->end);
	return end > start ? end - start : 0;
}

#endif /* EXPLAIN_ACTIVITY_H */
