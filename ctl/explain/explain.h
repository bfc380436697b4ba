/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What findings, chains and the graph of waits share. All are functions of a finished profile:
 *
 *	struct explainer *e = explainer_new(p);
 *	... findings_find(e, ...), chain_follow(e, ...), wait_graph_build(e, ...) ...
 *	explainer_free(e);
 */
#ifndef EXPLAIN_EXPLAIN_H
#define EXPLAIN_EXPLAIN_H

#include "explain/code.h"
#include "explain/timeline.h"
#include "util/map.h"

/* What the profile's view must keep. */
#define EXPLAIN_KEEP (PROFILE_KEEP_WAITS | PROFILE_KEEP_TIMELINE)

struct explainer {
	const struct profile *p;
	struct code_tree code;
	struct timeline timeline;
	bool *idle; /* for each row, whether the thread was waiting for work */
	struct map idle_functions; /* the program's own, on the stacks of those rows */
};

struct explainer *explainer_new(const struct profile *p);
void explainer_free(struct explainer *e);

static inline uint64_t wait_length(const struct profile_wait *wait)
{
	return wait->end - wait->start;
}

/* Whether a row is of samples that measure time on a CPU. */
static inline bool explain_is_cpu_time(const struct profile *p, const struct profile_row *row)
{
	return row->state == KPROF_STATE_RUNNING && row->event == p->event &&
	       p->events[p->event].time;
}

/* Whether the view has only some of a thread's stacks, so that its habits cannot be seen. */
bool explain_is_partial(const struct profile_view *view);

/* The row that has most of a wait's time in the middle of work, and that time; or PROFILE_NONE. */
uint32_t explain_wait_row(const struct explainer *e, const struct profile_wait *wait, uint64_t *ns);

/*
 * The function that says best what a row is about, or "". That is the innermost of the program's
 * own, past any wrappers through which it also waits for work.
 */
const char *explain_function(struct explainer *e, uint32_t row);

#endif /* EXPLAIN_EXPLAIN_H */
