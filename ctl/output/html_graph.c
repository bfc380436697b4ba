// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cuts the graph of waits down to what a picture can hold. Threads of one name share a box, except
 * for those that are deadlocked, or that much of their namesakes' waiting is for.
 */
#include "explain/graph.h"
#include "explain/words.h"
#include "output/html_pack.h"

#define MAX_ARROWS 10
/* An arrow is left out if it is less than this share of all waiting in the middle of work. */
#define LEAST_SHARE 0.02

struct box {
	const char *process, *comm;
	uint64_t tid; /* 0 for all the other threads of that name */

	uint32_t task; /* one of them */
	uint32_t nr_tasks;
	uint64_t blamed_ns; /* how long others waited for its threads */
	uint32_t number; /* in the page, + 1 */
};

struct arrow {
	uint32_t from, to, cause;

	uint32_t row; /* the heaviest */
	bool several_objects, deadlock;
	uint64_t ns;
};

struct standing {
	uint64_t blamed_ns;
	uint32_t box; /* + 1 */
	bool deadlocked;
};

struct box_graph {
	const struct profile *p;
	struct standing *tasks;

	TABLE(struct box) boxes;
	TABLE(struct arrow) arrows;
};

static uint32_t find_box(struct box_graph *g, uint32_t task, uint32_t tid)
{
	struct box box = { g->p->tasks[task].process, g->p->tasks[task].comm, tid, .task = task };

	return table_add_keyed(&g->boxes, box, offsetof(struct box, task));
}

static void weigh_culprits(struct box_graph *g, const struct wait_graph *graph)
{
	for (const struct wait_edge *e = graph->edges; e < graph->edges + graph->nr_edges; e++) {
		uint32_t namesakes = find_box(g, e->to, 0);

		g->boxes.v[namesakes].blamed_ns += e->ns;
		g->tasks[e->to].blamed_ns += e->ns;
		g->tasks[e->to].deadlocked |= e->deadlock;
	}
}

static uint32_t box_of(struct box_graph *g, uint32_t task)
{
	struct standing *own = &g->tasks[task];
	uint32_t box;

	if (own->box)
		return own->box - 1;
	box = find_box(g, task, 0);
	if (own->deadlocked || own->blamed_ns > g->boxes.v[box].blamed_ns / 3)
		box = find_box(g, task, g->p->tasks[task].tid);
	g->boxes.v[box].task = task;
	g->boxes.v[box].nr_tasks++;
	own->box = box + 1;
	return box;
}

static const char *object_of(const struct profile *p, uint32_t row)
{
	return p->reasons[p->rows[row].reason].object;
}

static void add_edge(struct box_graph *g, const struct wait_edge *edge)
{
	uint32_t from = box_of(g, edge->from), to = box_of(g, edge->to);
	struct arrow key = { from, to, edge->cause, .row = edge->row }, *arrow;
	uint32_t at = table_add_keyed(&g->arrows, key, offsetof(struct arrow, row));

	arrow = &g->arrows.v[at];
	arrow->ns += edge->ns;
	arrow->deadlock |= edge->deadlock;
}

/* An arrow names an object only if all of its time was spent on that one. */
static void compare_objects(struct box_graph *g, const struct explainer *e)
{
	const struct profile *p = g->p;

	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_reason *r = &p->reasons[p->rows[i].reason];
		struct arrow key = { .cause = r->cause, .row = i };
		uint32_t at;

		if (e->idle[i] || r->culprit == PROFILE_NONE)
			continue;
		key.from = box_of(g, p->rows[i].task);
		key.to = box_of(g, r->culprit);
		at = table_add_keyed(&g->arrows, key, offsetof(struct arrow, row));
		g->arrows.v[at].several_objects |= r->object != object_of(p, g->arrows.v[at].row);
	}
}

/* Returns its place in the list, to which it is added if it is new. */
static int list_box(struct box_graph *g, json_t *list, struct box *box)
{
	const struct profile_task *task = &g->p->tasks[box->task];
	bool alone = box->nr_tasks == 1;
	char *name;

	if (box->number)
		return box->number - 1;
	name = alone ? words_task(g->p, box->task) :
		       xasprintf("%s × %u", *box->comm ? box->comm : "[unnamed]", box->nr_tasks);
	json_array_append_new(list, json_pack("{s:o, s:s, s:s, s:I, s:b}", "name", page_words(name),
					      "process", box->process, "thread", box->comm, "tid",
					      (json_int_t)(alone ? task->tid : 0), "outside",
					      task->thread == PROFILE_NONE));
	box->number = json_array_size(list);
	return box->number - 1;
}

static json_t *describe_arrow(struct box_graph *g, json_t *boxes, const struct arrow *arrow)
{
	int from = list_box(g, boxes, &g->boxes.v[arrow->from]);
	int to = list_box(g, boxes, &g->boxes.v[arrow->to]);

	return json_pack("{s:i, s:i, s:s, s:s, s:i, s:f, s:b}", "from", from, "to", to, "cause",
			 profile_cause_name(arrow->cause), "object",
			 arrow->several_objects ? "" : object_of(g->p, arrow->row), "state",
			 g->p->rows[arrow->row].state, "ns", (double)arrow->ns, "deadlock",
			 arrow->deadlock);
}

/* Those of deadlocks first, then the heaviest. */
static int compare_arrows(const void *left, const void *right)
{
	const struct arrow *l = left, *r = right;

	if (l->deadlock != r->deadlock)
		return r->deadlock - l->deadlock;
	if (l->ns != r->ns)
		return l->ns < r->ns ? 1 : -1;
	return (l->row > r->row) - (l->row < r->row);
}

static uint64_t working_waits(const struct explainer *e)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < e->p->nr_rows; i++)
		if (!e->idle[i] && e->p->rows[i].state != KPROF_STATE_RUNNING)
			ns += e->p->rows[i].weight;
	return ns;
}

json_t *page_graph(struct explainer *e)
{
	struct box_graph g = { e->p, .tasks = xcalloc(e->p->nr_tasks, sizeof(*g.tasks)) };
	json_t *boxes = json_array(), *arrows = json_array(), *object;
	uint64_t least = LEAST_SHARE * working_waits(e);
	struct wait_graph graph;

	wait_graph_build(e, &graph);
	weigh_culprits(&g, &graph);
	for (size_t i = 0; i < graph.nr_edges; i++)
		add_edge(&g, &graph.edges[i]);
	compare_objects(&g, e);
	table_seal(&g.arrows);
	if (g.arrows.n)
		qsort(g.arrows.v, g.arrows.n, sizeof(*g.arrows.v), compare_arrows);
	for (size_t i = 0; i < g.arrows.n && i < MAX_ARROWS; i++)
		if (g.arrows.v[i].deadlock || g.arrows.v[i].ns >= least)
			json_array_append_new(arrows, describe_arrow(&g, boxes, &g.arrows.v[i]));
	object = json_pack("{s:o, s:o, s:I}", "boxes", boxes, "arrows", arrows, "arrowCount",
			   (json_int_t)g.arrows.n);

	wait_graph_free(&graph);
	table_free(&g.boxes);
	table_free(&g.arrows);
	free(g.tasks);
	return object;
}
