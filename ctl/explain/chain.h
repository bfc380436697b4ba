/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a wait from culprit to culprit, and finds what each of them did meanwhile. */
#ifndef EXPLAIN_CHAIN_H
#define EXPLAIN_CHAIN_H

#include "explain/activity.h"

#define CHAIN_MAX_STEPS	     12
#define CHAIN_MAX_ACTIVITIES 3

/* One thread of a chain. The first step is the waiter, whose one activity is the wait. */
struct chain_step {
	uint32_t task;
	uint64_t start, end; /* when the step before waited for it */
	uint64_t ns; /* for how long; less than end - start if that was in several waits */
	struct activity activities[CHAIN_MAX_ACTIVITIES]; /* the chain goes on from the first */
	size_t nr_activities; /* 0 only in a last step */
	bool queued; /* threads that waited for the same thing were passed over to reach it */
};

enum chain_end {
	CHAIN_ROOT, /* the last step's first activity waits for no thread */
	CHAIN_OUTSIDE, /* the last step's thread was not recorded, or is filtered out */
	CHAIN_NO_RECORD, /* it has no sample or wait in that time */
	CHAIN_NO_CULPRIT, /* nothing says who ended its wait */
	CHAIN_CYCLE, /* it waits for a thread that is already in the chain */
	CHAIN_TOO_LONG,
};

struct chain {
	struct chain_step steps[CHAIN_MAX_STEPS];
	size_t nr_steps;
	enum chain_end end;
};

/*
 * Follows one or more single waits, given by index, as one. The cost is bounded however long they
 * are: among very many records it takes an even sample.
 */
void chain_follow(struct explainer *e, const uint32_t *waits, size_t nr_waits, struct chain *chain);

/* The first activity of the last step that has one. */
const struct activity *chain_root(const struct chain *chain);

/* Whether a wait for this reason lasts until some thread acts. */
bool chain_goes_on(const struct profile_reason *reason);

#endif /* EXPLAIN_CHAIN_H */
