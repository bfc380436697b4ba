/* SPDX-License-Identifier: GPL-2.0-only */
/* Who waited for whom in the middle of work. */
#ifndef EXPLAIN_GRAPH_H
#define EXPLAIN_GRAPH_H

#include "explain/explain.h"

/* The time that one task waited because of another, for one cause. */
struct wait_edge {
	uint32_t from, to; /* tasks; to need not be in the view */
	uint32_t cause;

	uint32_t row; /* the heaviest of its rows */
	uint64_t ns;
	bool deadlock;
};

struct wait_graph {
	struct wait_edge *edges; /* those of deadlocks first, then the heaviest */
	size_t nr_edges;
};

void wait_graph_build(struct explainer *e, struct wait_graph *graph);
void wait_graph_free(struct wait_graph *graph);

#endif /* EXPLAIN_GRAPH_H */
