// SPDX-License-Identifier: GPL-2.0-only
#include "explain/chain.h"

/* How many spans are looked at on the way through a queue of waiters. */
#define MAX_QUEUE_SPANS 32768
#define MAX_TRIES	256

struct spans {
	struct thread_span *v;
	size_t n, cap;
};

bool chain_goes_on(const struct profile_reason *reason)
{
	switch (reason->cause) {
	case PROFILE_CAUSE_LOCK:
	case PROFILE_CAUSE_EVENT:
	case PROFILE_CAUSE_POLL:
	case PROFILE_CAUSE_SOCKET:
	case PROFILE_CAUSE_PIPE:
	case PROFILE_CAUSE_CHILD:
	case PROFILE_CAUSE_OTHER:
		return true;
	default:
		return false;
	}
}

const struct activity *chain_root(const struct chain *chain)
{
	const struct chain_step *last = &chain->steps[chain->nr_steps - 1];

	return last->nr_activities ? last->activities : last[-1].activities;
}

static uint32_t lane_of(const struct explainer *e, uint32_t task)
{
	return e->timeline.lane_of_task[task];
}

/* A wait with a time limit may be taken up again at once. Its culprit is that of the last try. */
static uint32_t culprit_of(struct explainer *e, const struct profile_wait *wait)
{
	const struct profile *p = e->p;
	struct timeline_slice later;

	if (p->reasons[wait->reason].culprit != PROFILE_NONE)
		return p->reasons[wait->reason].culprit;
	later = timeline_waits(&e->timeline, wait->task, wait->end, UINT64_MAX);
	for (size_t i = 0; i < MIN(later.n, MAX_TRIES); i++) {
		const struct profile_wait *next = &p->single_waits[later.v[i]];

		if (next->woken == next->start)
			continue;
		if (p->rows[next->row].stack != p->rows[wait->row].stack ||
		    next->start - wait->end > wait_length(wait) / 4 || e->idle[next->row])
			break;
		wait = next;
		if (p->reasons[wait->reason].culprit != PROFILE_NONE)
			break;
	}
	return p->reasons[wait->reason].culprit;
}

/* Adds the culprit's span for the blocked part of a wait, as far as it lies within another. */
static void add_culprit(struct explainer *e, struct spans *spans, const struct profile_wait *wait,
			struct thread_span within)
{
	struct thread_span span = { MAX(wait->start, within.start), MIN(wait->woken, within.end),
				    culprit_of(e, wait) };

	if (span.task != PROFILE_NONE && span.end > span.start)
		array_add(spans, span);
}

static bool is_same_queue(struct explainer *e, uint32_t row, const struct profile_wait *wait)
{
	const struct profile_reason *a = &e->p->reasons[e->p->rows[row].reason];
	const struct profile_reason *b = &e->p->reasons[wait->reason];

	if (a->cause != b->cause || a->object != b->object || culprit_of(e, wait) == PROFILE_NONE)
		return false;
	/* The ends of a connection or a pipe may have one name, and are no queue. */
	if (a->resource != PROFILE_NO_RESOURCE && a->cause != PROFILE_CAUSE_LOCK)
		return false;
	return *a->object || (!e->idle[wait->row] && activity_is_same(e, row, wait->row));
}

/*
 * A lock passes from waiter to waiter, each of which wakes the next. The time in which a culprit
 * waited for the same thing is therefore laid to its own culprit. Returns whether there was any.
 */
static bool pass_over_queue(struct explainer *e, uint32_t row, struct spans *spans)
{
	struct spans kept = { 0 };
	size_t given = spans->n;
	bool queued;

	for (size_t i = 0; i < spans->n; i++) {
		struct thread_span span = spans->v[i];
		struct timeline_slice waits;

		waits = timeline_waits(&e->timeline, span.task, span.start, span.end);
		if (sample_stride(waits.n) > 1)
			waits.n = 0;
		for (size_t j = 0; j < waits.n && spans->n < MAX_QUEUE_SPANS; j++) {
			struct profile_wait wait = e->p->single_waits[waits.v[j]];

			if (wait.woken <= span.start || !is_same_queue(e, row, &wait))
				continue;
			/* If it only joined the queue late, the holder had the lock before, too. */
			if (overlap(wait.start, wait.woken, &span) > (span.end - span.start) / 2)
				wait.start = span.start;
			add_culprit(e, spans, &wait, span);
			if (wait.start > span.start)
				array_add(&kept, ((struct thread_span){ span.start, wait.start,
									span.task }));
			span.start = wait.woken;
		}
		if (span.end > span.start)
			array_add(&kept, span);
	}
	queued = spans->n > given;
	array_free(spans);
	*spans = kept;
	return queued;
}

static int compare_spans(const void *left, const void *right, void *e)
{
	const struct thread_span *l = left, *r = right;

	if (lane_of(e, l->task) != lane_of(e, r->task))
		return lane_of(e, l->task) < lane_of(e, r->task) ? -1 : 1;
	return (l->start > r->start) - (l->start < r->start);
}

/* Several threads may have waited for one culprit at the same time. */
static void merge_spans(struct explainer *e, struct spans *spans)
{
	size_t last = 0;

	qsort_r(spans->v, spans->n, sizeof(*spans->v), compare_spans, e);
	for (size_t i = 1; i < spans->n; i++) {
		struct thread_span *open = &spans->v[last], *next = &spans->v[i];

		if (lane_of(e, open->task) == lane_of(e, next->task) && next->start <= open->end)
			open->end = MAX(open->end, next->end);
		else
			spans->v[++last] = *next;
	}
	spans->n = last + 1;
}

/* The thread of the heaviest activity, unless one of which nothing is known outweighs that. */
static uint32_t choose_culprit(struct explainer *e, const struct spans *spans)
{
	uint32_t task = spans->v[0].task;
	struct activity heaviest = { 0 };
	uint64_t ns = 0, most = 0;

	for (size_t i = 0; i < spans->n; i++) {
		if (i && lane_of(e, spans->v[i].task) != lane_of(e, spans->v[i - 1].task))
			ns = 0;
		ns += spans->v[i].end - spans->v[i].start;
		if (ns > most) {
			most = ns;
			task = spans->v[i].task;
		}
	}
	activities_find(e, spans->v, spans->n, &heaviest, 1);
	return heaviest.ns > most / 2 ? e->p->rows[heaviest.row].task : task;
}

/* Leaves only the chosen thread's spans. */
static void fill_step(struct explainer *e, struct chain_step *step, struct spans *spans)
{
	size_t kept = 0;

	merge_spans(e, spans);
	step->task = choose_culprit(e, spans);
	for (size_t i = 0; i < spans->n; i++) {
		if (lane_of(e, spans->v[i].task) != lane_of(e, step->task))
			continue;
		step->ns += spans->v[i].end - spans->v[i].start;
		spans->v[kept++] = spans->v[i];
	}
	spans->n = kept;
	step->start = spans->v[0].start;
	step->end = spans->v[kept - 1].end;
	step->nr_activities = activities_find(e, spans->v, kept, step->activities,
					      CHAIN_MAX_ACTIVITIES);
}

/* Replaces a thread's spans by those of the culprits of one of its activities. */
static void find_culprits(struct explainer *e, uint32_t row, struct spans *spans)
{
	struct spans culprits = { 0 };

	for (const struct thread_span *span = spans->v; span < spans->v + spans->n; span++) {
		struct timeline_slice waits;

		waits = timeline_waits(&e->timeline, span->task, span->start, span->end);
		for (size_t i = 0; i < waits.n; i += sample_stride(waits.n))
			if (activity_is_same(e, row, e->p->single_waits[waits.v[i]].row))
				add_culprit(e, &culprits, &e->p->single_waits[waits.v[i]], *span);
	}
	array_free(spans);
	*spans = culprits;
}

static void fill_first_step(struct explainer *e, struct chain_step *step, const uint32_t *waits,
			    size_t nr_waits, struct spans *culprits)
{
	const struct profile_wait *all = e->p->single_waits, *longest = &all[waits[0]];
	uint32_t row;
	uint64_t ns;

	step->start = UINT64_MAX;
	for (size_t i = 0; i < nr_waits; i++) {
		const struct profile_wait *wait = &all[waits[i]];

		step->start = MIN(step->start, wait->start);
		step->end = MAX(step->end, wait->end);
		step->ns += wait_length(wait);
		if (wait_length(wait) > wait_length(longest))
			longest = wait;
		if (i % sample_stride(nr_waits) == 0)
			add_culprit(e, culprits, wait, (struct thread_span){ .end = UINT64_MAX });
	}
	step->task = longest->task;
	step->activities[step->nr_activities++] = (struct activity){ step->ns, longest->row,
								     longest - all };

	/* What matters in a wait may be its end, in which the thread was ready to run. */
	row = explain_wait_row(e, longest, &ns);
	if (nr_waits == 1 && row != PROFILE_NONE && row != longest->row && ns > step->ns / 10) {
		step->activities[0].row = row;
		step->activities[0].ns = longest->end - longest->woken;
	}
}

/* Among several waits, the waiters of one may be the culprits of another. */
static bool closes_cycle(struct explainer *e, const struct chain *chain, size_t nr_waits)
{
	uint32_t lane = lane_of(e, chain->steps[chain->nr_steps - 1].task);

	for (size_t i = nr_waits > 1; i + 1 < chain->nr_steps; i++)
		if (lane_of(e, chain->steps[i].task) == lane)
			return true;
	return false;
}

static enum chain_end follow(struct explainer *e, struct chain *chain, struct spans *spans,
			     size_t nr_waits)
{
	for (struct chain_step *step = chain->steps;;) {
		uint32_t row = step->activities[0].row;
		bool queued;

		if (!chain_goes_on(&e->p->reasons[e->p->rows[row].reason]))
			return CHAIN_ROOT;
		if (step > chain->steps)
			find_culprits(e, row, spans);
		queued = pass_over_queue(e, row, spans);
		if (!spans->n)
			return CHAIN_NO_CULPRIT;
		if (chain->nr_steps == CHAIN_MAX_STEPS)
			return CHAIN_TOO_LONG;

		step = &chain->steps[chain->nr_steps++];
		step->queued = queued;
		fill_step(e, step, spans);
		if (closes_cycle(e, chain, nr_waits)) {
			step->nr_activities = 0;
			return CHAIN_CYCLE;
		}
		if (!step->nr_activities)
			return e->p->tasks[step->task].thread == PROFILE_NONE ? CHAIN_OUTSIDE :
										CHAIN_NO_RECORD;
	}
}

void chain_follow(struct explainer *e, const uint32_t *waits, size_t nr_waits, struct chain *chain)
{
	struct spans spans = { 0 };

	*chain = (struct chain){ .nr_steps = 1 };
	fill_first_step(e, chain->steps, waits, nr_waits, &spans);
	chain->end = follow(e, chain, &spans, nr_waits);
	array_free(&spans);
}
