// SPDX-License-Identifier: GPL-2.0-only
/* Functions that take most of a busy program's CPU time, or of one long run of a server's thread. */
#include "explain/suspect.h"

/* A function's time may lie in what it calls, this many levels down. */
#define CALLEE_LEVELS 2

#define BURST_MIN_NS (200 * NSEC_PER_MSEC)
/* A long run is this many times as long as most of the thread's runs, of which there are as many. */
#define BURST_RATIO 10

struct function_time {
	const char *process, *name;
	uint64_t self_ns; /* with libc and the kernel */
	uint64_t user_ns; /* without the kernel */
	uint64_t near_ns; /* likewise, but with its callees */
	uint64_t row_ns;
	uint32_t row;
};

struct cpu_times {
	TABLE(struct function_time) functions;
	struct map of_process;
};

static struct function_time *function_at(struct explainer *e, struct cpu_times *times,
					 const char *name, uint32_t row, uint64_t ns)
{
	struct function_time new = { e->p->tasks[e->p->rows[row].task].process, .name = name };
	uint32_t at = table_add_keyed(&times->functions, new, 2 * sizeof(name));
	struct function_time *f = &times->functions.v[at];

	if (ns > f->row_ns) {
		f->row_ns = ns;
		f->row = row;
	}
	return f;
}

static void add_samples(struct explainer *e, struct cpu_times *times, uint32_t index, uint64_t ns)
{
	const struct profile *p = e->p;
	const struct profile_row *row = &p->rows[index];
	uint32_t node = code_node_of(&e->code, row->stack);
	const char *name = e->code.nodes.v[node].function ?: code_function(&e->code, row->stack);
	struct function_time *f;

	map_at(&times->of_process, (uintptr_t)p->tasks[row->task].process)->value += ns;
	if (!*name || row->flags & (PROFILE_ROW_LOST | PROFILE_ROW_RECLAIM) ||
	    !p->tasks[row->task].tid || is_profiler(&p->tasks[row->task]))
		return;
	f = function_at(e, times, name, index, ns);
	f->self_ns += ns;
	if (p->locations[p->stacks[row->stack].location].kind != PROFILE_FRAME_USER)
		return;
	f->user_ns += ns;
	f->near_ns += ns;
	for (int level = 0; level < CALLEE_LEVELS; level++) {
		node = e->code.nodes.v[node].parent;
		if (node && e->code.nodes.v[node].function != name)
			function_at(e, times, e->code.nodes.v[node].function, index, ns)->near_ns +=
				ns;
	}
}

static uint64_t process_ns(const struct cpu_times *times, const struct function_time *f)
{
	return map_get(&times->of_process, (uintptr_t)f->process);
}

/* A server that is merely busy spends much of its time in the kernel, so that takes more. */
static bool is_hot_itself(const struct cpu_times *times, const struct function_time *f)
{
	return f->user_ns > process_ns(times, f) / 3 || f->self_ns > process_ns(times, f) / 4 * 3;
}

/* Of those that are hot with their callees, the one with the least time is the deepest. */
static bool is_hotter(const struct cpu_times *times, const struct function_time *f,
		      const struct function_time *best)
{
	if (is_hot_itself(times, f))
		return !best || !is_hot_itself(times, best) || f->self_ns > best->self_ns;
	if (f->near_ns <= process_ns(times, f) / 2)
		return false;
	return !best || (!is_hot_itself(times, best) && f->near_ns < best->near_ns);
}

/* Adds each process's hot function, if it has one and ran for min_ns. Frees the times. */
static void add_hot(struct suspects *suspects, struct cpu_times *times, uint64_t min_ns,
		    struct suspect s)
{
	const struct function_time *all = times->functions.v, *f;
	struct map hottest = { 0 };

	for (f = all; f < all + times->functions.n; f++)
		if (process_ns(times, f) >= min_ns &&
		    is_hotter(times, f, map_get_ptr(&hottest, (uintptr_t)f->process)))
			map_at(&hottest, (uintptr_t)f->process)->ptr = (void *)f;
	for (f = all; f < all + times->functions.n; f++) {
		if (f != map_get_ptr(&hottest, (uintptr_t)f->process))
			continue;
		s.row = f->row;
		s.function = f->name;
		s.work_ns = process_ns(times, f);
		s.ns = is_hot_itself(times, f) ? f->self_ns : MIN(f->near_ns, s.work_ns);
		s.rank = s.kind == SUSPECT_HOT ? s.ns / RUNNING_DISCOUNT : s.ns;
		s.longest = PROFILE_NONE;
		array_add(suspects, s);
	}
	map_free(&hottest);
	map_free(&times->of_process);
	table_free(&times->functions);
}

static bool is_for_request(const struct explainer *e, const struct profile_wait *wait)
{
	enum profile_cause cause = e->p->reasons[wait->reason].cause;

	return e->idle[wait->row] && (cause == PROFILE_CAUSE_POLL || cause == PROFILE_CAUSE_SOCKET);
}

/* The longest time for which a thread that serves requests took none, if that is unlike it. */
static bool find_long_run(struct explainer *e, size_t lane, struct suspect *s)
{
	const struct timeline *t = &e->timeline;
	const struct profile_wait *wait, *last = NULL;
	size_t runs = 0, long_runs = 0;

	for (int pass = 0; pass < 2; pass++, last = NULL) {
		for (uint32_t i = t->first_wait[lane]; i < t->first_wait[lane + 1]; i++) {
			wait = &e->p->single_waits[t->waits[i]];
			if (!is_for_request(e, wait))
				continue;
			if (last && wait->start > last->end) {
				uint64_t ns = wait->start - last->end;

				runs += pass;
				long_runs += pass && ns > (s->end - s->start) / BURST_RATIO;
				if (ns > s->end - s->start) {
					s->start = last->end;
					s->end = wait->start;
					s->row = wait->row;
				}
			}
			last = wait;
		}
	}
	return s->end - s->start >= BURST_MIN_NS && runs >= BURST_RATIO && long_runs < runs / 2;
}

static void find_burst(struct explainer *e, size_t lane, struct suspects *suspects)
{
	struct suspect s = { .kind = SUSPECT_BURST };
	struct cpu_times times = { 0 };
	struct timeline_slice samples;

	if (!find_long_run(e, lane, &s))
		return;
	samples = timeline_samples(&e->timeline, e->p->rows[s.row].task, s.start, s.end);
	for (size_t i = 0; i < samples.n; i++)
		add_samples(e, &times, e->p->moments[samples.v[i]].row,
			    e->p->moments[samples.v[i]].weight);
	add_hot(suspects, &times, MAX(BURST_MIN_NS, (s.end - s.start) / 2), s);
}

static bool is_busy(const struct profile_thread *t)
{
	uint64_t running = t->ns[KPROF_STATE_RUNNING], wall = profile_wall(t->ns);

	return running > wall / 2 || running + t->ns[KPROF_STATE_RUNNABLE] > wall / 4 * 3;
}

/* A program whose threads have time to spare is not held back by its hot function. */
static void demote_if_not_busy(const struct profile *p, struct suspects *suspects, size_t first)
{
	struct map busy = { 0 };
	size_t kept = first;

	for (const struct profile_thread *t = p->threads; t < p->threads + p->nr_threads; t++)
		if (is_busy(t))
			map_at(&busy, (uintptr_t)t->process)->value += t->ns[KPROF_STATE_RUNNING];
	for (size_t i = first; i < suspects->n; i++) {
		struct suspect *s = &suspects->v[i];

		if (map_get(&busy, (uintptr_t)p->tasks[p->rows[s->row].task].process) < s->ns / 2)
			s->rank = 0;
		if (s->rank || s->ns >= p->duration)
			suspects->v[kept++] = *s;
	}
	suspects->n = kept;
	map_free(&busy);
}

void suspects_find_hot(struct explainer *e, struct suspects *suspects)
{
	struct cpu_times times = { 0 };
	size_t first = suspects->n;

	for (size_t i = 0; i < e->p->nr_rows; i++)
		if (explain_is_cpu_time(e->p, &e->p->rows[i]))
			add_samples(e, &times, i, e->p->rows[i].weight);
	add_hot(suspects, &times, MAX(e->p->duration / 2, BURST_MIN_NS),
		(struct suspect){ .kind = SUSPECT_HOT });
	demote_if_not_busy(e->p, suspects, first);
	for (size_t lane = 0; lane < e->timeline.nr_lanes; lane++)
		find_burst(e, lane, suspects);
}
