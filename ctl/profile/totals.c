// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each thread's and cgroup's time by state. THREAD records give it exactly. It is estimated from
 * samples where a file ends before those, and where a filter takes only part of a thread's time.
 */
#include "profile/builder.h"

static struct thread_sums *sums_of(struct builder *b, uint32_t task)
{
	uint32_t index = b->tasks.v[task].thread;

	return index == PROFILE_NONE ? NULL : &b->sums.v[index];
}

static void extend_lifetime(struct builder *b, struct thread_sums *t, uint32_t task,
			    struct span span)
{
	uint64_t end = span.end + b->stream.to_realtime;

	t->thread.start = MIN(t->thread.start, span.start + b->stream.to_realtime);
	if (end >= t->thread.end) {
		t->thread.end = end;
		t->thread.comm = b->tasks.v[task].comm;
		t->thread.process = b->tasks.v[task].process;
	}
}

void totals_add_sample(struct builder *b, uint32_t task, struct span span, unsigned int state,
		       uint64_t ns)
{
	struct thread_sums *t = sums_of(b, task);
	struct stream *s = &b->stream;

	if (!t)
		return;
	extend_lifetime(b, t, task, span);
	if (span.end <= s->checkpoint)
		return;
	if (t->pending_round != b->round) {
		t->pending_round = b->round;
		t->pending_from = span.end;
		array_add(&s->pending_threads, t - b->sums.v);
	}
	t->pending_from = MIN(t->pending_from, span.end);
	t->pending[state] += ns;
}

void totals_add_thread(struct builder *b, const struct kprof_thread *rec)
{
	const struct stream_task *task = tasks_find(b, rec->task, PROFILE_NONE);
	struct span whole = { rec->start, MAX(rec->start, rec->end) }, part = whole;
	struct stream *s = &b->stream;
	bool inside = stream_clip(s, &part, 1);
	struct thread_sums *t = sums_of(b, task->task);

	for (int state = 0; state < KPROF_NR_STATES; state++) {
		struct thread_loss loss = {
			.span = whole,
			.ns = rec->lost_ns[state],
			.task = task->shown ? task->task : PROFILE_NONE,
			.state = state,
		};

		loss.ns_in_view = stream_clip(s, &loss.span, loss.ns);
		if (loss.ns)
			array_add(&s->thread_losses, loss);
	}
	processes_add_thread(b, task, rec);
	if (!t)
		return;
	t->totals_round = b->round;
	if (!inside && part.start == part.end)
		return;

	extend_lifetime(b, t, task->task, part);
	t->present = true;
	t->thread.exited |= rec->rec.flags & KPROF_THREAD_EXITED && part.end == whole.end;
	t->thread.switches += share_of(rec->switches, part.end - part.start,
				       whole.end - whole.start);
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		if (inside)
			t->thread.ns[state] += rec->ns[state];
		else
			t->split[state] += share_of(rec->ns[state], part.end - part.start,
						    whole.end - whole.start);
	}
}

/* Whether a THREAD record, here or in the next file, accounts for what has been sampled. */
static bool accounted_for(const struct builder *b, const struct thread_sums *t, bool checkpoint)
{
	const struct stream *s = &b->stream;

	if (!checkpoint)
		return t->totals_round == b->round;
	return t->totals_round >= s->first_round || t->pending_from > s->checkpoint;
}

void totals_end_round(struct builder *b, bool checkpoint)
{
	struct stream *s = &b->stream;

	for (size_t i = 0; i < s->pending_threads.n; i++) {
		struct thread_sums *t = &b->sums.v[s->pending_threads.v[i]];

		if (!accounted_for(b, t, checkpoint)) {
			t->present = true;
			t->thread.estimated = true;
			for (int state = 0; state < KPROF_NR_STATES; state++)
				t->thread.ns[state] += t->pending[state];
		}
		memset(t->pending, 0, sizeof(t->pending));
	}
	s->pending_threads.n = 0;
	b->round++;
}

/* Adds up each thread's rows in pending[], which is no longer needed. Returns the event used. */
static uint32_t sum_rows(struct builder *b)
{
	struct profile *p = &b->profile;
	uint32_t clock = p->event;

	if (clock != PROFILE_NONE && !b->events.v[clock].time)
		clock = builder_clock(b);

	for (size_t i = 0; i < b->rows.n; i++) {
		const struct profile_row *row = &b->rows.v[i];
		struct thread_sums *t = sums_of(b, row->task);

		if (t)
			t->sampled = true;
		if (row->state == KPROF_STATE_RUNNING && row->event != clock)
			continue;
		if (!t) {
			if (!b->tasks.v[row->task].tid && row->stack != STACK_LOST)
				p->interrupt_ns += row->weight;
			continue;
		}
		t->pending[row->state] += row->weight;
		t->causes |= 1U << b->reasons.v[row->reason].cause;
		if (row->flags & PROFILE_ROW_LOST)
			t->thread.lost_ns += row->weight;
	}
	return clock;
}

/* The wall time within --time is exact. Samples, where there are any, divide it among states. */
static void divide_split(struct builder *b, struct thread_sums *t, bool has_clock)
{
	uint64_t wall = profile_wall(t->thread.ns) + profile_wall(t->split);
	uint64_t sampled = profile_wall(t->pending), sum, *ns = t->thread.ns;
	uint64_t rest = wall - MIN(wall, sampled), waits = 0;
	int largest = 0;

	for (int state = 0; state < KPROF_NR_STATES; state++) {
		ns[state] += t->split[state];
		waits += state == KPROF_STATE_RUNNING ? 0 : ns[state];
	}
	if (has_clock || b->off_cpu) {
		for (int state = KPROF_STATE_RUNNABLE; state < KPROF_NR_STATES; state++)
			ns[state] = b->off_cpu ? t->pending[state] :
				    waits      ? share_of(rest, ns[state], waits) :
						 0;
		ns[KPROF_STATE_RUNNING] = has_clock ? t->pending[KPROF_STATE_RUNNING] : rest;
	}

	/* A part that is too short to have a sample gets the thread's average. */
	if (!profile_wall(ns))
		memcpy(ns, t->split, sizeof(t->split));
	sum = profile_wall(ns) ?: 1;
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		ns[state] = share_of(ns[state], wall, sum);
		largest = ns[state] > ns[largest] ? state : largest;
	}
	ns[largest] += wall - profile_wall(ns);
}

static bool in_states(const struct profile_thread *thread, unsigned int states)
{
	for (int state = 0; state < KPROF_NR_STATES; state++)
		if (states & 1U << state && thread->ns[state])
			return true;
	return !states;
}

static bool finish_thread(struct builder *b, struct thread_sums *t, bool has_clock)
{
	const struct profile_view *view = b->profile.view;

	if (filter_picks_samples(view)) {
		t->present = t->sampled;
		t->thread.estimated = true;
		memcpy(t->thread.ns, t->pending, sizeof(t->pending));
	} else if (profile_wall(t->split)) {
		t->thread.estimated = true;
		divide_split(b, t, has_clock);
	}
	return t->present && t->thread.comm && in_states(&t->thread, view->states) &&
	       (!view->causes || view->causes & t->causes);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_sums *l = *(struct thread_sums *const *)left,
				 *r = *(struct thread_sums *const *)right;

	for (int state = KPROF_STATE_RUNNING; state <= KPROF_STATE_RUNNABLE; state++)
		if (l->thread.ns[state] != r->thread.ns[state])
			return l->thread.ns[state] < r->thread.ns[state] ? 1 : -1;
	if (l->tid != r->tid)
		return l->tid < r->tid ? -1 : 1;
	return (l > r) - (l < r);
}

static void list_threads(struct builder *b, bool has_clock)
{
	struct thread_sums **order = xcalloc(b->sums.n, sizeof(*order));
	size_t count = 0;

	for (size_t i = 0; i < b->sums.n; i++) {
		b->sums.v[i].listed_at = PROFILE_NONE;
		if (finish_thread(b, &b->sums.v[i], has_clock))
			order[count++] = &b->sums.v[i];
	}
	qsort(order, count, sizeof(*order), compare_threads);
	for (size_t i = 0; i < count; i++) {
		order[i]->listed_at = i;
		array_add(&b->threads, order[i]->thread);
	}
	free(order);

	for (size_t i = 0; i < b->tasks.n; i++)
		if (sums_of(b, i))
			b->tasks.v[i].thread = sums_of(b, i)->listed_at;
	table_free(&b->sums);
}

static bool hit_a_limit(const struct profile_cgroup *cgroup)
{
	return cgroup->throttled_ns || cgroup->counters[KPROF_COUNTER_MEMORY_HIGH] ||
	       cgroup->counters[KPROF_COUNTER_MEMORY_MAX] || cgroup->counters[KPROF_COUNTER_OOM];
}

/*
 * A limit holds back a whole subtree, so list each shown thread's ancestors that hit one. The
 * recorder also follows the cgroups of culprits, which are not listed.
 */
static void list_limited_ancestors(struct builder *b)
{
	struct map ancestors = { 0 };

	for (size_t i = 0; i < b->cgroups.n; i++) {
		char *path = xstrdup(b->cgroups.v[i].path), *slash;

		while (b->cgroups.v[i].nr_threads && (slash = strrchr(path, '/'))) {
			*slash = '\0';
			map_at(&ancestors, (uintptr_t)builder_string(b, path));
		}
		free(path);
	}
	for (struct profile_cgroup *c = b->cgroups.v; c < b->cgroups.v + b->cgroups.n; c++)
		if (hit_a_limit(c) && (map_find(&ancestors, (uintptr_t)c->path) ||
				       (!filter_picks_tasks(b->profile.view) && !b->has_facts)))
			c->listed = true;
	map_free(&ancestors);
}

void totals_finish(struct builder *b)
{
	uint32_t clock = sum_rows(b);

	list_threads(b, clock != PROFILE_NONE);
	if (b->profile.keep & PROFILE_KEEP_TID)
		cause_totals_make(b, clock);

	for (size_t i = 0; i < b->threads.n; i++) {
		const struct profile_thread *thread = &b->threads.v[i];
		struct profile_cgroup *cgroup = &b->cgroups.v[thread->cgroup];

		cgroup->nr_threads++;
		cgroup->listed = true;
		if (thread->proc != PROFILE_NONE)
			b->processes.v[thread->proc].listed = true;
		for (int state = 0; state < KPROF_NR_STATES; state++) {
			cgroup->ns[state] += thread->ns[state];
			b->profile.ns[state] += thread->ns[state];
		}
	}
	list_limited_ancestors(b);
}
