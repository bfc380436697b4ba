// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "cmd/top/board.h"
#include "output/output.h"
#include "util/intern.h"
#include "util/text.h"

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

/* 100% is one thread, all the time. */
static double percent(const struct profile *p, uint64_t ns)
{
	return p->duration ? 100.0 * ns / p->duration : 0;
}

static void add_row(struct board *board, const struct profile_cgroup *cgroup,
		    const struct profile_thread *thread)
{
	struct board_row row = { .cgroup = cgroup, .thread = thread };
	const uint64_t *ns = thread ? thread->ns : cgroup->ns;

	for (enum board_sort sort = 0; sort < BOARD_NR_SORTS; sort++)
		for (unsigned int state = 0; state < KPROF_NR_STATES; state++)
			row.ns[sort] += sort_covers(sort, state) ? ns[state] : 0;
	array_add(&board->rows, row);
}

/* Break ties the same way each time, so that idle rows keep their places between intervals. */
static int compare_rows(const void *left, const void *right, void *ctx)
{
	const struct board_row *l = left, *r = right;
	enum board_sort sort = ((const struct board *)ctx)->sort;

	if (l->ns[sort] != r->ns[sort])
		return l->ns[sort] < r->ns[sort] ? 1 : -1;
	if (l->thread && l->thread->tid != r->thread->tid)
		return l->thread->tid < r->thread->tid ? -1 : 1;
	return strcmp(l->cgroup->path, r->cgroup->path);
}

void board_find_rows(struct board *board)
{
	const struct profile *p = board->profile;

	board->rows.n = 0;
	for (size_t i = 0; board->by == BOARD_CGROUPS && i < p->nr_cgroups; i++)
		if (p->cgroups[i].listed)
			add_row(board, &p->cgroups[i], NULL);
	for (size_t i = 0; board->by == BOARD_THREADS && i < p->nr_threads; i++) {
		const struct profile_cgroup *cgroup = &p->cgroups[p->threads[i].cgroup];

		if (!board->within || !strcmp(board->within, cgroup->path))
			add_row(board, cgroup, &p->threads[i]);
	}
	if (board->rows.n)
		qsort_r(board->rows.v, board->rows.n, sizeof(*board->rows.v), compare_rows, board);
}

static bool row_holds(const struct profile *p, const struct board_row *row,
		      const struct profile_task *task)
{
	if (!row)
		return true;
	if (row->thread)
		return task->thread == (size_t)(row->thread - p->threads);
	return &p->cgroups[task->cgroup] == row->cgroup;
}

/* Every wait's innermost frames are the scheduler's, so they say nothing about its cause. */
static bool is_scheduler(const char *name)
{
	name += strspn(name, "_");
	return !strncmp(name, "schedule", strlen("schedule")) ||
	       !strncmp(name, "io_schedule", strlen("io_schedule")) || !strcmp(name, "switch_to");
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
					  waits && is_scheduler(frame->name))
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

	if (l->sorted_by != r->sorted_by)
		return l->sorted_by ? -1 : 1;
	if (l->weight != r->weight)
		return l->weight < r->weight ? 1 : -1;
	return strcmp(l->text, r->text);
}

static void put_weight_first(const struct profile *p, struct board_stack *stack)
{
	char *text = stack->text;

	if (stack->state != KPROF_STATE_RUNNING || profile_is_time(p, PROFILE_MODE_CPU))
		stack->text = xasprintf("%8.1f%% %s", percent(p, stack->weight), text);
	else
		stack->text = xasprintf("%9s %s", output_amount(stack->weight, false).text, text);
	free(text);
}

static void clear_stacks(struct board *board)
{
	for (size_t i = 0; i < board->stacks.n; i++)
		free(board->stacks.v[i].text);
	array_free(&board->stacks);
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
		struct board_stack stack = { .state = row->state };
		char *frames;
		uint32_t id;

		if (!weight || !row_holds(p, of, &p->tasks[row->task]))
			continue;
		frames = stack_text(board, row);
		stack.text = xasprintf("%-8s %-15s %s", profile_state_name(row->state),
				       p->tasks[row->task].process, frames);
		stack.sorted_by = sort_covers(board->sort, row->state);
		free(frames);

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
		put_weight_first(p, &board->stacks.v[i]);
}

void board_clear(struct board *board)
{
	array_free(&board->rows);
	clear_stacks(board);
}

char *board_summary(const struct profile *p)
{
	time_t end = p->end / NSEC_PER_SEC;
	char clock[16];
	struct tm tm;

	strftime(clock, sizeof(clock), "%T", localtime_r(&end, &tm));
	return xasprintf("%s  %s  %zu thread%s: %.1f%% running, %.1f%% runnable  %" PRIu64 " lost",
			 clock, TEXT_TIME(p->duration), p->nr_threads, text_plural(p->nr_threads),
			 percent(p, p->ns[KPROF_STATE_RUNNING]),
			 percent(p, p->ns[KPROF_STATE_RUNNABLE]), p->lost_records);
}

const char *board_heading(const struct board *board)
{
	if (board->by == BOARD_CGROUPS)
		return "  RUNNING RUNNABLE  BLOCKED       IO THROTTLED THREADS CGROUP";
	return "  RUNNING RUNNABLE  BLOCKED       IO     PID     TID THREAD          PROCESS         CGROUP";
}

char *board_row_text(const struct board *board, const struct board_row *row)
{
	const struct profile_thread *thread = row->thread;
	const struct profile *p = board->profile;
	char times[BOARD_NR_SORTS * 32], *end = times;

	for (enum board_sort sort = 0; sort < BOARD_NR_SORTS; sort++) {
		double share = percent(p, row->ns[sort]);

		end += sprintf(end, " %*.*f%%", BOARD_COLUMN - 2, share < 99999, share);
	}
	if (thread)
		return xasprintf("%s %7u %7u %-15s %-15s %s", times, thread->pid, thread->tid,
				 thread->comm, thread->process, row->cgroup->path);
	return xasprintf("%s %8.1f%% %7u %s", times, percent(p, row->cgroup->throttled_ns),
			 row->cgroup->nr_threads, row->cgroup->path);
}
