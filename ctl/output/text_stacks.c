// SPDX-License-Identifier: GPL-2.0-only
/* The text report's lists of functions and stacks. */
#include "explain/spread.h"
#include "output/text.h"
#include "profile/order.h"
#include "util/text.h"

enum stack_list {
	LIST_ON_CPU,
	LIST_AT_WORK,
	LIST_IDLE,
	LIST_IDLE_KERNEL,
	NR_LISTS
};

/* The rows that are shown as one. */
struct shown_stack {
	uint32_t root, path; /* the path is a folded one */
	uint32_t leaf; /* on CPU, a last frame that folding would hide, + 1 */
	uint32_t list;
	const char *object;
	uint64_t cause;

	uint64_t weight;
	bool runnable;
};

struct stack_lists {
	struct explainer *e;
	const struct profile *p;
	bool all_frames;

	TABLE(struct profile_path) paths;
	uint32_t *folded; /* for each of the profile's paths */

	TABLE(struct shown_stack) stacks;
	uint32_t *of_row; /* the index + 1, or 0 */
	uint64_t totals[NR_LISTS];

	ARRAY(uint32_t) waits, owners; /* each part of a single wait, and the stack that it is in */
	uint32_t *by_owner, *first_of_owner;
};

static void fold_paths(struct stack_lists *l)
{
	const struct profile *p = l->p;
	bool *hidden = xcalloc(p->nr_frames, sizeof(*hidden));

	for (size_t i = 0; i < p->nr_frames && !l->all_frames; i++)
		hidden[i] = frame_is_plumbing(&p->frames[i]);
	l->folded = xcalloc(p->nr_paths, sizeof(*l->folded));
	table_add(&l->paths, p->paths[0]);
	for (size_t i = 1; i < p->nr_paths; i++) {
		struct profile_path path = { l->folded[p->paths[i].parent], p->paths[i].frame };

		l->folded[i] = hidden[path.frame] ? path.parent : table_add(&l->paths, path);
	}
	table_seal(&l->paths);
	free(hidden);
}

static enum stack_list list_of(const struct stack_lists *l, uint32_t row)
{
	if (l->p->rows[row].state == KPROF_STATE_RUNNING)
		return LIST_ON_CPU;
	if (!l->e->idle[row] || l->p->rows[row].flags & PROFILE_ROW_LOST ||
	    explain_is_partial(l->p->view))
		return LIST_AT_WORK;
	return l->p->tasks[l->p->rows[row].task].kernel ? LIST_IDLE_KERNEL : LIST_IDLE;
}

static void add_row(struct stack_lists *l, uint32_t index)
{
	const struct profile *p = l->p;
	const struct profile_row *row = &p->rows[index];
	const struct profile_reason *reason = &p->reasons[row->reason];
	struct shown_stack stack = { row->root,
				     l->folded[row->path],
				     .list = list_of(l, index),
				     .object = reason->object,
				     .cause = reason->cause,
				     .runnable = row->state == KPROF_STATE_RUNNABLE };
	bool on_cpu = stack.list == LIST_ON_CPU;
	uint64_t weight = profile_weight(p, row, on_cpu ? PROFILE_MODE_CPU : PROFILE_MODE_OFFCPU);

	if (!weight)
		return;
	if (on_cpu && row->path && stack.path == l->folded[p->paths[row->path].parent] &&
	    !p->frames[p->paths[row->path].frame].interpreter)
		stack.leaf = p->paths[row->path].frame + 1;
	/* Every idle client has a socket of its own, and a CPU is taken by many in turn. */
	if ((reason->inbound && stack.list == LIST_IDLE) || reason->cause == PROFILE_CAUSE_CPU)
		stack.object = p->reasons[0].object;
	l->of_row[index] =
		table_add_keyed(&l->stacks, stack, offsetof(struct shown_stack, weight)) + 1;
	l->stacks.v[l->of_row[index] - 1].weight += weight;
	l->totals[stack.list] += weight;
}

static void add_part(struct stack_lists *l, uint32_t wait, uint32_t row)
{
	for (size_t i = l->waits.n; i-- && l->waits.v[i] == wait;)
		if (l->owners.v[i] == l->of_row[row])
			return;
	array_add(&l->waits, wait);
	array_add(&l->owners, l->of_row[row]);
	l->first_of_owner[l->of_row[row] + 1]++;
}

static void sort_waits(struct stack_lists *l)
{
	const struct profile *p = l->p;

	l->first_of_owner = xcalloc(l->stacks.n + 2, sizeof(*l->first_of_owner));
	for (size_t i = 0; i < p->nr_single_waits; i++) {
		const struct profile_wait *wait = &p->single_waits[i];

		add_part(l, i, wait->row);
		for (uint32_t j = wait->shares; j < wait->shares + wait->nr_shares; j++)
			add_part(l, i, p->shares[j].row);
	}
	for (size_t i = 0; i <= l->stacks.n; i++)
		l->first_of_owner[i + 1] += l->first_of_owner[i];
	l->by_owner = order_by_key(l->owners.v, l->owners.n, l->stacks.n + 1);
	for (size_t i = 0; i < l->owners.n; i++)
		l->by_owner[i] = l->waits.v[l->by_owner[i]];
}

static char *remark_on(const struct stack_lists *l, size_t index)
{
	const struct shown_stack *stack = &l->stacks.v[index];
	const uint32_t *first = &l->first_of_owner[index + 1];
	struct spread s = spread_of(l->p, l->by_owner + *first, first[1] - *first, stack->runnable);
	char *remark = xstrdup("");

	if (stack->list == LIST_ON_CPU || !s.count)
		return remark;
	text_append(&remark, "  %s%s%s", profile_cause_name(stack->cause),
		    *stack->object ? " " : "", stack->object);
	if (s.count < 1.5)
		text_append(&remark, ", once");
	else
		text_append(&remark, "\n%21s%s%.0f waits: median %s, p99 %s, max %s", "",
			    s.estimated ? "about " : "", s.count, TEXT_TIME(s.median),
			    TEXT_TIME(s.p99), TEXT_TIME(s.max));
	return remark;
}

static void put_stack(FILE *out, const struct stack_lists *l, size_t index)
{
	const struct shown_stack *stack = &l->stacks.v[index];
	const struct profile *p = l->p;
	char *remark = remark_on(l, index);

	ARRAY(const struct profile_frame *) frames = { 0 };

	if (stack->leaf)
		array_add(&frames, &p->frames[stack->leaf - 1]);
	for (uint32_t path = stack->path; path; path = l->paths.v[path].parent)
		array_add(&frames, &p->frames[l->paths.v[path].frame]);
	for (uint32_t path = stack->root; path; path = p->paths[path].parent)
		array_add(&frames, &p->frames[p->paths[path].frame]);
	terminal_frames(out, frames.v, frames.n, remark);
	array_free(&frames);
	free(remark);
}

static void write_list(FILE *out, const struct stack_lists *l, enum stack_list list,
		       const char *title, size_t limit)
{
	bool time = list != LIST_ON_CPU || profile_is_time(l->p, PROFILE_MODE_CPU);
	uint64_t all = l->totals[list], rest = all;
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 0; i < l->stacks.n; i++)
		if (l->stacks.v[i].list == list)
			top_list_add(&ranking, l->stacks.v[i].weight, i);
	shown = top_list_sort(&ranking, limit);

	if (shown)
		fprintf(out, "\n%s: %s\n", title, output_amount(all, time).text);
	for (size_t i = 0; i < shown; i++) {
		fprintf(out, "%7.1f%% %10s", output_percent(ranking.v[i].weight, all),
			output_amount(ranking.v[i].weight, time).text);
		put_stack(out, l, ranking.v[i].index);
		rest -= ranking.v[i].weight;
	}
	if (ranking.n > shown)
		fprintf(out, "%7.1f%% %10s  in %zu more stack%s\n", output_percent(rest, all),
			output_amount(rest, time).text, ranking.n - shown,
			text_plural(ranking.n - shown));
	array_free(&ranking);
}

/* An interpreter's time is that of the Python or Java function that it was running. */
static void charge_interpreted(struct profile_tree *tree)
{
	for (size_t i = 1; i < tree->nr_nodes; i++) {
		struct profile_node *node = &tree->nodes[i], *to = node;

		while (node->self && tree->frames[to->frame].interpreter)
			to = &tree->nodes[to->parent];
		if (to != node && tree->frames[to->frame].runtime) {
			to->self += node->self;
			node->self = 0;
		}
	}
}

static void write_functions(FILE *out, const struct profile_tree *tree, bool time, size_t limit)
{
	struct profile_function *functions = profile_tree_functions(tree);
	uint64_t all = tree->nodes[0].total;
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 0; i < tree->nr_frames; i++)
		top_list_add(&ranking, functions[i].self, i);
	shown = top_list_sort(&ranking, limit);

	fprintf(out, "\nTop functions on CPU\n%19s %19s\n", "self", "with callees");
	for (size_t i = 0; i < shown; i++) {
		const struct profile_function *f = &functions[ranking.v[i].index];

		fprintf(out, "%7.1f%% %10s %7.1f%% %10s", output_percent(f->self, all),
			output_amount(f->self, time).text, output_percent(f->total, all),
			output_amount(f->total, time).text);
		terminal_function(out, f->frame);
	}
	array_free(&ranking);
	free(functions);
}

static void write_on_cpu(FILE *out, const struct stack_lists *l, size_t limit)
{
	const struct profile *p = l->p;
	struct profile_tree tree;
	char *title;

	if (!l->totals[LIST_ON_CPU] || p->view->mode == PROFILE_MODE_OFFCPU)
		return;
	profile_tree_build(&tree, p, PROFILE_MODE_CPU, NULL, NULL);
	if (!l->all_frames)
		charge_interpreted(&tree);
	write_functions(out, &tree, profile_is_time(p, PROFILE_MODE_CPU), limit);
	profile_tree_free(&tree);
	title = xasprintf("Top stacks on CPU, by %s", p->events[p->event].name);
	write_list(out, l, LIST_ON_CPU, title, limit);
	free(title);
}

static void write_lists(FILE *out, const struct stack_lists *l, size_t limit)
{
	bool waits = l->p->view->mode != PROFILE_MODE_CPU;
	bool cpu_first = l->p->ns[KPROF_STATE_RUNNING] > l->totals[LIST_AT_WORK];
	size_t half = limit - limit / 2;

	if (cpu_first)
		write_on_cpu(out, l, limit);
	if (waits)
		write_list(out, l, LIST_AT_WORK,
			   explain_is_partial(l->p->view) ?
				   "Top stacks off CPU" :
				   "Top stacks off CPU, in the middle of work",
			   limit);
	if (!cpu_first)
		write_on_cpu(out, l, limit);
	if (!waits)
		return;
	write_list(out, l, LIST_IDLE, "Top stacks off CPU, waiting for work", half);
	write_list(out, l, LIST_IDLE_KERNEL, "Top stacks off CPU, of idle kernel threads",
		   half / 2 + 1);
}

void text_stacks(FILE *out, struct explainer *e, const struct output_options *opts)
{
	struct stack_lists l = { e, e->p, .of_row = xcalloc(e->p->nr_rows, sizeof(*l.of_row)) };

	l.all_frames = opts->all_frames;
	fold_paths(&l);
	for (size_t i = 0; i < e->p->nr_rows; i++)
		add_row(&l, i);
	sort_waits(&l);
	write_lists(out, &l, opts->limit);

	table_free(&l.paths);
	table_free(&l.stacks);
	array_free(&l.waits);
	array_free(&l.owners);
	free(l.folded);
	free(l.of_row);
	free(l.by_owner);
	free(l.first_of_owner);
}
