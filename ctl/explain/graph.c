// SPDX-License-Identifier: GPL-2.0-only
#include "explain/deadlock.h"
#include "explain/graph.h"

struct wait_edges {
	struct wait_edge *v;
	size_t n, cap;
	struct table_index index;
};

static struct wait_edge *edge_of(const struct profile *p, struct wait_edges *edges, uint32_t row)
{
	const struct profile_reason *r = &p->reasons[p->rows[row].reason];
	struct wait_edge edge = { p->rows[row].task, r->culprit, r->cause, .row = row };
	uint32_t at = table_add_keyed(edges, edge, offsetof(struct wait_edge, row));

	return &edges->v[at];
}

static int compare_edges(const void *left, const void *right)
{
	const struct wait_edge *l = left, *r = right;

	if (l->deadlock != r->deadlock)
		return r->deadlock - l->deadlock;
	return l->ns != r->ns ? (l->ns < r->ns ? 1 : -1) : (l->row > r->row) - (l->row < r->row);
}

void wait_graph_build(struct explainer *e, struct wait_graph *graph)
{
	const struct profile *p = e->p;
	struct wait_edges edges = { 0 };
	struct deadlocks deadlocks;

	for (size_t i = 0; i < p->nr_rows; i++) {
		struct wait_edge *edge;

		if (e->idle[i] || p->reasons[p->rows[i].reason].culprit == PROFILE_NONE)
			continue;
		edge = edge_of(p, &edges, i);
		edge->ns += p->rows[i].weight;
		if (p->rows[i].weight > p->rows[edge->row].weight)
			edge->row = i;
	}
	deadlocks_find(p, &deadlocks);
	for (const struct deadlock *d = deadlocks.v; d < deadlocks.v + deadlocks.n; d++)
		for (size_t i = 0; i < d->nr_waits; i++)
			edge_of(p, &edges, p->single_waits[d->waits[i]].row)->deadlock = true;
	deadlocks_free(&deadlocks);

	table_seal(&edges);
	if (edges.n)
		qsort(edges.v, edges.n, sizeof(*edges.v), compare_edges);
	*graph = (struct wait_graph){ edges.v, edges.n };
}

void wait_graph_free(struct wait_graph *graph)
{
	free(graph->edges);
}
