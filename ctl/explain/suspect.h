/* SPDX-License-Identifier: GPL-2.0-only */
/* What has passed the tests of docs/findings.md, before it is ranked and put into words. */
#ifndef EXPLAIN_SUSPECT_H
#define EXPLAIN_SUSPECT_H

#include "explain/explain.h"

enum suspect_kind {
	SUSPECT_QUOTA,
	SUSPECT_NEIGHBOUR,
	SUSPECT_MEMORY,
	SUSPECT_STOPPED, /* up to here, they come from outside the program */
	SUSPECT_SATURATION,
	SUSPECT_WAKEUP, /* up to here, the place in the code is no part of the cause */
	SUSPECT_LOCK,
	SUSPECT_THREAD,
	SUSPECT_PEER,
	SUSPECT_POLL,
	SUSPECT_FULL,
	SUSPECT_STORAGE,
	SUSPECT_SLEEP,
	SUSPECT_CHILD,
	SUSPECT_KERNEL,
	SUSPECT_HOT, /* from here, they are not made of waits */
	SUSPECT_BURST,
	SUSPECT_STEP,
	NR_SUSPECT_KINDS
};

struct suspect {
	enum suspect_kind kind;
	bool stall; /* it stands out by a few long waits, and only those are counted */
	uint32_t row; /* the heaviest */
	uint32_t nr_threads, nr_objects;
	uint64_t ns;
	uint64_t work_ns; /* what its threads spent running, or waiting in the middle of work */
	uint64_t rank;

	ARRAY(uint32_t) waits;
	uint32_t longest; /* of those, or PROFILE_NONE */

	const char *function; /* HOT and BURST */
	uint64_t start, end; /* BURST and STEP */
};

struct suspects {
	struct suspect *v;
	size_t n, cap;
	uint32_t *of_row; /* the index + 1 of the suspect that a row of waits is in, or 0 */
};

/* Running is in part the work itself, so it ranks at a fraction of its time. */
#define RUNNING_DISCOUNT 5
/* Less than this is never a finding, however short the recording. */
#define SUSPECT_MIN_NS (50 * NSEC_PER_MSEC)

/* What recording costs is no fault of the programs that are recorded. */
static inline bool is_profiler(const struct profile_task *task)
{
	return !strncmp(task->process, "profctl", strlen("profctl"));
}

void suspects_find_waits(struct explainer *e, struct suspects *suspects);
void suspects_find_hot(struct explainer *e, struct suspects *suspects);
void suspects_find_step(struct explainer *e, struct suspects *suspects);

#endif /* EXPLAIN_SUSPECT_H */
