// SPDX-License-Identifier: GPL-2.0-only
/*
 * The path is walked backwards from the command's end. It stays on a thread until that was woken,
 * and goes on in the waker; where a thread starts, it goes on in its parent.
 */
#include "explain/chain.h"
#include "explain/critical.h"
#include "explain/suspect.h"

/* Deeper ancestors are not looked for, which also ends a loop in a damaged recording. */
#define MAX_GENERATIONS 64
/* A command with fewer processes is a wrapper, and has no steps. */
#define MIN_STEPS 4

struct path_walker {
	struct explainer *e;
	const struct profile *p;
	uint32_t *main_task; /* of each process, + 1 */
	uint64_t *born; /* of each lane */

	ARRAY(struct thread_span) spans;
};

static uint32_t listed_parent(const struct profile *p, uint32_t process)
{
	uint32_t parent = p->processes[process].parent;

	return parent != PROFILE_NONE && p->processes[parent].listed ? parent : PROFILE_NONE;
}

static uint32_t find_command(const struct profile *p)
{
	uint64_t *scores = xcalloc(p->nr_processes, sizeof(*scores));
	uint32_t best = PROFILE_NONE;

	for (size_t i = 0; i < p->nr_processes; i++) {
		uint32_t at = p->processes[i].listed ? i : PROFILE_NONE;

		if (at != PROFILE_NONE && p->processes[i].end)
			scores[i] += p->nr_processes;
		for (int up = 0; at != PROFILE_NONE && up < MAX_GENERATIONS; up++) {
			scores[at]++;
			at = listed_parent(p, at);
		}
	}
	for (size_t i = 0; i < p->nr_processes; i++)
		if (scores[i] && (best == PROFILE_NONE || scores[i] > scores[best]))
			best = i;
	free(scores);
	return best;
}

static void survey(struct path_walker *w)
{
	const struct profile *p = w->p;

	w->main_task = xcalloc(p->nr_processes, sizeof(*w->main_task));
	w->born = xcalloc(w->e->timeline.nr_lanes, sizeof(*w->born));
	for (size_t i = 0; i < p->nr_tasks; i++) {
		const struct profile_task *task = &p->tasks[i];
		uint64_t *born = &w->born[w->e->timeline.lane_of_task[i]];

		if (task->thread == PROFILE_NONE || task->proc == PROFILE_NONE)
			continue;
		if (!w->main_task[task->proc] || task->tid == task->pid)
			w->main_task[task->proc] = i + 1;
		*born = MIN(*born ?: UINT64_MAX, p->threads[task->thread].start);
	}
}

static bool is_followed(const struct profile *p, uint32_t task)
{
	return task != PROFILE_NONE && p->tasks[task].thread != PROFILE_NONE &&
	       p->tasks[task].proc != PROFILE_NONE;
}

/* The latest wait that another thread ended between two times, or NULL. */
static const struct profile_wait *last_handover(struct path_walker *w, uint32_t task,
						uint64_t start, uint64_t end)
{
	struct timeline_slice waits = timeline_waits(&w->e->timeline, task, start, end);

	while (waits.n--) {
		const struct profile_wait *wait = &w->p->single_waits[waits.v[waits.n]];
		const struct profile_reason *r = &w->p->reasons[wait->reason];

		if (wait->woken < end && wait->woken > start && chain_goes_on(r) &&
		    is_followed(w->p, r->culprit))
			return wait;
	}
	return NULL;
}

static uint32_t creator_of(struct path_walker *w, uint32_t task, uint32_t command)
{
	uint32_t process = w->p->tasks[task].proc;

	if (w->p->tasks[task].tid == w->p->tasks[w->main_task[process] - 1].tid)
		process = listed_parent(w->p, process);
	return w->main_task[process == PROFILE_NONE || !w->main_task[process] ? command : process] -
	       1;
}

static void walk(struct path_walker *w, const struct critical_path *path)
{
	struct thread_span span = { .end = path->end, .task = w->main_task[path->process] - 1 };

	while (span.end > path->start) {
		uint64_t born = w->born[w->e->timeline.lane_of_task[span.task]];
		const struct profile_wait *wait;

		/* Each span takes some time, so the walk ends whatever the recording says. */
		span.start = born < span.end ? MAX(born, path->start) : span.end - 1;
		if (w->p->tasks[span.task].tid == w->p->processes[path->process].pid ||
		    (born >= span.end && w->spans.n > w->p->nr_single_waits + w->p->nr_tasks))
			span.start = path->start;
		wait = last_handover(w, span.task, span.start, span.end);
		if (wait)
			span.start = wait->woken;
		array_add(&w->spans, span);
		span.end = span.start;
		span.task = wait ? w->p->reasons[wait->reason].culprit :
				   creator_of(w, span.task, path->process);
	}
}

static int compare_by_process(const void *left, const void *right, void *tasks)
{
	const struct thread_span *l = left, *r = right;
	uint32_t a = ((struct profile_task *)tasks)[l->task].proc;
	uint32_t b = ((struct profile_task *)tasks)[r->task].proc;

	return a != b ? (a > b) - (a < b) : (l->start > r->start) - (l->start < r->start);
}

static int compare_by_start(const void *left, const void *right)
{
	const struct critical_step *l = left, *r = right;

	return (l->start > r->start) - (l->start < r->start);
}

static void make_steps(struct path_walker *w, struct critical_path *path)
{
	const struct thread_span *span = w->spans.v, *end = span + w->spans.n;

	qsort_r(w->spans.v, w->spans.n, sizeof(*span), compare_by_process, w->p->tasks);
	path->steps = xcalloc(w->p->nr_processes, sizeof(*path->steps));
	while (span < end) {
		struct critical_step *step = &path->steps[path->nr_steps++];
		const struct thread_span *first = span;

		step->process = w->p->tasks[span->task].proc;
		step->start = span->start;
		for (; span < end && w->p->tasks[span->task].proc == step->process; span++) {
			step->ns += span->end - span->start;
			step->end = span->end;
		}
		activities_find(w->e, first, span - first, &step->activity, 1);
	}
	qsort(path->steps, path->nr_steps, sizeof(*path->steps), compare_by_start);
}

bool critical_path_find(struct explainer *e, struct critical_path *path)
{
	const struct profile *p = e->p;
	struct path_walker w = { .e = e, .p = p };

	*path = (struct critical_path){ .process = find_command(p) };
	if (path->process == PROFILE_NONE)
		return false;
	path->start = MAX(p->processes[path->process].start, p->start);
	path->end = MIN(p->processes[path->process].end ?: p->end, p->end);
	survey(&w);
	if (w.main_task[path->process])
		walk(&w, path);
	if (w.spans.n)
		make_steps(&w, path);
	array_free(&w.spans);
	free(w.main_task);
	free(w.born);
	return path->nr_steps;
}

static bool descends_from(const struct profile *p, uint32_t process, uint32_t ancestor)
{
	for (int up = 0; process != PROFILE_NONE && up < MAX_GENERATIONS; up++) {
		if (process == ancestor)
			return true;
		process = listed_parent(p, process);
	}
	return false;
}

/*
 * A script that starts a server and then sleeps is not held up by the sleep. A step ends when it
 * wakes the next: its process may wait for a CPU after that, to finish its exit.
 */
static bool is_alone(const struct profile *p, const struct critical_step *step)
{
	size_t count = 0;

	for (size_t i = 0; i < p->nr_processes; i++) {
		const struct profile_process *other = &p->processes[i];

		count += other->listed;
		if (other->listed && (!other->end || other->end > step->end) &&
		    other->start < step->end && !descends_from(p, step->process, i))
			return false;
	}
	return count >= MIN_STEPS;
}

void suspects_find_step(struct explainer *e, struct suspects *suspects)
{
	uint32_t command = find_command(e->p);
	struct critical_path path;

	if (command == PROFILE_NONE || !e->p->processes[command].end ||
	    !critical_path_find(e, &path))
		return;
	for (const struct critical_step *step = path.steps; step < path.steps + path.nr_steps;
	     step++) {
		struct suspect s = { SUSPECT_STEP, .row = step->activity.row, .ns = step->ns };

		if (step->process == command ||
		    step->ns < MAX(e->p->duration / 2, SUSPECT_MIN_NS) || !step->activity.ns ||
		    !is_alone(e->p, step))
			continue;
		s.rank = e->p->rows[s.row].state == KPROF_STATE_RUNNING ? s.ns / RUNNING_DISCOUNT :
									  s.ns;
		s.work_ns = path.end - path.start;
		s.start = step->start;
		s.end = step->end;
		s.longest = PROFILE_NONE;
		array_add(suspects, s);
	}
	free(path.steps);
}
