// SPDX-License-Identifier: GPL-2.0-only
#include "explain/explain.h"
#include "explain/work.h"
#include "profile/dimension.h"

#define MAX_WRAPPERS 3

static void find_idle_functions(struct explainer *e)
{
	struct map seen = { 0 };

	for (size_t i = 0; i < e->p->nr_rows; i++) {
		uint32_t node = e->idle[i] ? code_node_of(&e->code, e->p->rows[i].stack) : 0;

		for (; node && !map_at(&seen, node)->value++; node = e->code.nodes.v[node].parent)
			map_at(&e->idle_functions, (uintptr_t)e->code.nodes.v[node].function);
	}
	map_free(&seen);
}

struct explainer *explainer_new(const struct profile *p)
{
	struct explainer *e = xcalloc(1, sizeof(*e));

	e->p = p;
	e->code.p = p;
	e->idle = work_find_idle(&e->code);
	find_idle_functions(e);
	timeline_build(&e->timeline, p);
	return e;
}

void explainer_free(struct explainer *e)
{
	timeline_free(&e->timeline);
	code_tree_free(&e->code);
	map_free(&e->idle_functions);
	free(e->idle);
	free(e);
}

bool explain_is_partial(const struct profile_view *view)
{
	for (unsigned int i = 0; i < view->nr_filters; i++)
		if (view->filters[i].dimension->scope == PROFILE_SCOPE_ROW)
			return true;
	return view->states || view->causes || view->min_wait || view->include.nr ||
	       view->exclude.nr;
}

uint32_t explain_wait_row(const struct explainer *e, const struct profile_wait *wait, uint64_t *ns)
{
	const struct profile_share *share = wait->nr_shares ? &e->p->shares[wait->shares] : NULL;
	uint64_t blocked = e->idle[wait->row] ? 0 : wait->blocked_ns;

	*ns = blocked + wait->runnable_ns;
	if (share && share->ns > blocked)
		return share->row;
	return blocked ? wait->row : PROFILE_NONE;
}

const char *explain_function(struct explainer *e, uint32_t row)
{
	uint32_t stack = e->p->rows[row].stack, node = code_node_of(&e->code, stack);

	if (e->p->rows[row].state <= KPROF_STATE_RUNNABLE)
		node = 0;
	for (int skipped = 0; node && skipped <= MAX_WRAPPERS; skipped++) {
		const struct code_node *call = &e->code.nodes.v[node];

		if (*call->function != '[' &&
		    !map_find(&e->idle_functions, (uintptr_t)call->function))
			return call->function;
		node = call->parent;
	}
	return code_function(&e->code, stack);
}
