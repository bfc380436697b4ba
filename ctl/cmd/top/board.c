// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "cmd/top/board.h"
#include "cmd/top/labels.h"
#include "explain/work.h"
#include "output/output.h"
#include "util/intern.h"
#include "util/text.h"

#define SHOWN_CAUSES 4

const char *const board_sort_names[] = { "running", "runnable", "blocked", "io", NULL };

static bool sort_covers(enum board_sort sort, unsigned int state)
{
	switch (sort) {
	case BOARD_RUNNING:
		return state == KPROF_STATE_RUNNING;
	case BOARD_RUNNABLE:
		return state == KPROF_STATE_RUNNABLE;
	case BOARD_BLOCKED:
		return state > KPROF_STATE_RUNNABLE;
	default:
		return state == KPROF_STATE_IO || state == KPROF_STATE_UNINTERRUPTIBLE;
	}
}

double board_percent(const struct board *board, uint64_t ns)
{
	return output_percent(ns, board->profile->duration);
}

unsigned int board_main_cause(const uint64_t ns[PROFILE_NR_CAUSES])
{
	unsigned int main = 0;

	for (unsigned int cause = 0; cause < PROFILE_NR_CAUSES; cause++)
		if (ns[cause] > ns[main])
			main = cause;
	return main;
}

static void add_wait(const struct board *board, struct board_waits *waits, size_t index)
{
	const struct profile_row *row = &board->profile->rows[index];

	if (board->idle[index]) {
		waits->idle_ns += row->weight;
		return;
	}
	waits->ns[board->profile->reasons[row->reason].cause] += row->weight;
	if (row->state != KPROF_STATE_RUNNABLE)
		waits->blocked_ns += row->weight;
}

static void find_waits(struct board *board)
{
	const struct profile *p = board->profile;
	struct code_tree code = { .p = p };

	board->idle = work_find_idle(&code);
	code_tree_free(&code);
	board->thread_waits = xcalloc(p->nr_threads, sizeof(*board->thread_waits));
	board->cgroup_waits = xcalloc(p->nr_cgroups, sizeof(*board->cgroup_waits));
	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_task *task = &p->tasks[p->rows[i].task];

		if (p->rows[i].state == KPROF_STATE_RUNNING || task->thread == PROFILE_NONE)
			continue;
		add_wait(board, &board->thread_waits[task->thread], i);
		add_wait(board, &board->cgroup_waits[task->cgroup], i);
		add_wait(board, &board->all_waits, i);
	}
}

static void clear_stacks(struct board *board)
{
	for (size_t i = 0; i < board->stacks.n; i++)
		free(board->stacks.v[i].text);
	array_free(&board->stacks);
}

void board_load(struct board *board, const struct profile *p)
{
	free(board->idle);
	free(board->thread_waits);
	free(board->cgroup_waits);
	labels_free(board->labels);
	array_free(&board->rows);
	clear_stacks(board);
	*board = (struct board){ board->by,	board->sort,   board->within,
				 board->search, board->kernel, .profile = p };
	if (p)
		find_waits(board);
}

static bool cgroup_matches(const struct board *board, const struct profile_cgroup *cgroup)
{
	/* A path may have the pod's UID with "_" for "-". */
	return !board->search || strcasestr(cgroup->path, board->search) ||
	       strcasestr(cgroup->pod, board->search) || strcasestr(cgroup->title, board->search);
}

static bool thread_matches(const struct board *board, const struct profile_thread *thread)
{
	unsigned long number;
	char *end;

	if (cgroup_matches(board, &board->profile->cgroups[thread->cgroup]))
		return true;
	number = strtoul(board->search, &end, 10);
	return strcasestr(thread->comm, board->search) ||
	       strcasestr(thread->process, board->search) ||
	       (!*end && (number == thread->pid || number == thread->tid));
}

static void add_row(struct board *board, const struct profile_cgroup *cgroup,
		    const struct profile_thread *thread)
{
	struct board_row row = { .cgroup = cgroup, .thread = thread };
	const uint64_t *ns = thread ? thread->ns : cgroup->ns;

	row.waits = thread ? &board->thread_waits[thread - board->profile->threads] :
			     &board->cgroup_waits[cgroup - board->profile->cgroups];
	for (enum board_sort sort = 0; sort < BOARD_NR_SORTS; sort++)
		for (unsigned int state = 0; state < KPROF_NR_STATES; state++)
			row.ns[sort] += sort_covers(sort, state) ? ns[state] : 0;
	array_add(&board->rows, row);
}

/* Most threads are blocked all the time, for want of work. Of those, programs come first. */
static int compare_blocked(const struct board_row *l, const struct board_row *r)
{
	if (l->waits->blocked_ns != r->waits->blocked_ns)
		return l->waits->blocked_ns < r->waits->blocked_ns ? 1 : -1;
	return l->thread ? l->thread->kernel - r->thread->kernel : 0;
}

/* Break ties the same way each time, so that idle rows keep their places between intervals. */
static int compare_rows(const void *left, const void *right, void *ctx)
{
	const struct board_row *l = left, *r = right;
	enum board_sort sort = ((const struct board *)ctx)->sort;

	if (sort == BOARD_BLOCKED && compare_blocked(l, r))
		return compare_blocked(l, r);
	if (l->ns[sort] != r->ns[sort])
		return l->ns[sort] < r->ns[sort] ? 1 : -1;
	if (compare_blocked(l, r))
		return compare_blocked(l, r);
	if (l->thread && l->thread->tid != r->thread->tid)
		return l->thread->tid < r->thread->tid ? -1 : 1;
	return strcmp(l->cgroup->path, r->cgroup->path);
}

void board_find_rows(struct board *board)
{
	const struct profile *p = board->profile;
	bool *found = xcalloc(p->nr_cgroups, sizeof(*found));

	board->rows.n = 0;
	for (const struct profile_thread *t = p->threads; t < p->threads + p->nr_threads; t++) {
		const struct profile_cgroup *cgroup = &p->cgroups[t->cgroup];

		if (!thread_matches(board, t))
			continue;
		found[t->cgroup] = true;
		if (board->by == BOARD_THREADS &&
		    (!board->within || !strcmp(board->within, cgroup->path)))
			add_row(board, cgroup, t);
	}
	for (size_t i = 0; board->by == BOARD_CGROUPS && i < p->nr_cgroups; i++)
		if (p->cgroups[i].listed && (found[i] || cgroup_matches(board, &p->cgroups[i])))
			add_row(board, &p->cgroups[i], NULL);
	free(found);
	if (board->rows.n)
		qsort_r(board->rows.v, board->rows.n, sizeof(*board->rows.v), compare_rows, board);
}

static bool row_holds(const struct board *board, const struct board_row *row,
		      const struct profile_task *task)
{
	const struct profile *p = board->profile;

	if (task->thread == PROFILE_NONE ? board->search && *board->search :
					   !thread_matches(board, &p->threads[task->thread]))
		return false;
	if (!row)
		return true;
	if (row->thread)
		return task->thread == (size_t)(row->thread - p->threads);
	return &p->cgroups[task->cgroup] == row->cgroup;
}

/*
 * A stack on one line, the leaf first. If it has user frames, only the innermost kernel frame is
 * kept: otherwise the user frames would not fit on the screen. The caller frees the result.
 */
static char *stack_text(const struct board *board, const struct profile_row *row)
{
	ARRAY(char) text = { 0 };
	const struct profile *p = board->profile;
	bool waits = row->state != KPROF_STATE_RUNNING, seen_kernel = false;

	for (uint32_t path = row->path; path; path = p->paths[path].parent) {
		const struct profile_frame *frame = &p->frames[p->paths[path].frame];

		if (frame->kind == PROFILE_FRAME_STATE)
			continue;
		if (frame->kind == PROFILE_FRAME_KERNEL && !board->kernel) {
			if (seen_kernel ? row->flags & PROFILE_ROW_USER :
					  waits && frame_is_plumbing(frame))
				continue;
			seen_kernel = true;
		}
		if (text.n)
			array_append(&text, " < ", strlen(" < "));
		array_append(&text, frame->name, strlen(frame->name));
	}
	array_add(&text, '\0');
	return text.v;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct board_stack *l = left, *r = right;

	if (l->idle != r->idle)
		return l->idle ? 1 : -1;
	if (l->sorted_by != r->sorted_by)
		return l->sorted_by ? -1 : 1;
	if (l->weight != r->weight)
		return l->weight < r->weight ? 1 : -1;
	return strcmp(l->text, r->text);
}

static void put_weight_first(const struct board *board, struct board_stack *stack)
{
	char *text = stack->text;

	if (stack->state != KPROF_STATE_RUNNING ||
	    profile_is_time(board->profile, PROFILE_MODE_CPU))
		stack->text = xasprintf("%8.1f%% %s", board_percent(board, stack->weight), text);
	else
		stack->text = xasprintf("%9s %s", output_amount(stack->weight, false).text, text);
	free(text);
}

/* An idle thread's object is left out: a server would have a line for each client. */
static char *stack_line(const struct board *board, const struct profile_row *row, bool idle)
{
	const struct profile_reason *reason = &board->profile->reasons[row->reason];
	const char *cause = profile_cause_name(reason->cause);
	const char *object = idle ? cause : reason->object;
	char *frames = stack_text(board, row);
	char *line = xasprintf("%-8s %-15s %s%s%s%s", idle ? "idle" : cause,
			       board->profile->tasks[row->task].process, *object ? "[" : "", object,
			       *object ? "] " : "", frames);

	free(frames);
	return line;
}

void board_find_stacks(struct board *board, const struct board_row *of)
{
	const struct profile *p = board->profile;
	struct interner lines = { 0 };

	clear_stacks(board);
	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];
		uint64_t weight = profile_weight(p, row, PROFILE_MODE_CPU) +
				  profile_weight(p, row, PROFILE_MODE_OFFCPU);
		struct board_stack stack = { .state = row->state, .idle = board->idle[i] };
		uint32_t id;

		if (!weight || !row_holds(board, of, &p->tasks[row->task]))
			continue;
		stack.text = stack_line(board, row, stack.idle);
		stack.sorted_by = sort_covers(board->sort, row->state);

		id = intern(&lines, stack.text);
		if (id > board->stacks.n)
			array_add(&board->stacks, stack);
		else
			free(stack.text);
		board->stacks.v[id - 1].weight += weight;
	}
	intern_free(&lines);

	if (board->stacks.n)
		qsort(board->stacks.v, board->stacks.n, sizeof(*board->stacks.v), compare_stacks);
	for (size_t i = 0; i < board->stacks.n; i++)
		put_weight_first(board, &board->stacks.v[i]);
}

char *board_summary(const struct board *board)
{
	const struct profile *p = board->profile;
	time_t end = p->end / NSEC_PER_SEC;
	char clock[16];
	struct tm tm;

	strftime(clock, sizeof(clock), "%T", localtime_r(&end, &tm));
	return xasprintf("%s  %s  %zu thread%s: %.1f%% running, %.1f%% runnable  %" PRIu64 " lost",
			 clock, TEXT_TIME(p->duration), p->nr_threads, text_plural(p->nr_threads),
			 board_percent(board, p->ns[KPROF_STATE_RUNNING]),
			 board_percent(board, p->ns[KPROF_STATE_RUNNABLE]), p->lost_records);
}

char *board_causes(const struct board *board)
{
	struct board_waits left = board->all_waits;
	char *line = xstrdup("In the middle of work:");
	int shown;

	for (shown = 0; shown < SHOWN_CAUSES; shown++) {
		unsigned int cause = board_main_cause(left.ns);

		if (board_percent(board, left.ns[cause]) < 0.1)
			break;
		text_append(&line, "%s %s %.1f%%", shown ? "," : "", profile_cause_name(cause),
			    board_percent(board, left.ns[cause]));
		left.ns[cause] = 0;
	}
	if (!shown)
		text_append(&line, " no waits");
	return line;
}
