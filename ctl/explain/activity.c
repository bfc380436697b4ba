// SPDX-License-Identifier: GPL-2.0-only
#include "explain/activity.h"

/* Running is one activity wherever it is, or it would lose to any wait. */
struct activity_key {
	const char *object, *function;
	uint64_t cause;
};

struct activity_sum {
	struct activity_key key;
	struct activity activity;
	uint64_t row_ns;
};

/* What one row adds to its activity. */
struct row_time {
	uint32_t row, wait;
	uint64_t ns;
};

struct row_times {
	struct row_time *v;
	size_t n, cap;
	struct table_index index;
};

static struct activity_key key_of(struct explainer *e, uint32_t row)
{
	const struct profile_reason *r = &e->p->reasons[e->p->rows[row].reason];
	bool blocked = e->p->rows[row].state > KPROF_STATE_RUNNABLE;

	return (struct activity_key){ r->object, blocked ? explain_function(e, row) : NULL,
				      r->cause };
}

bool activity_is_same(struct explainer *e, uint32_t row, uint32_t other)
{
	struct activity_key a, b;

	if (e->p->reasons[e->p->rows[row].reason].cause !=
	    e->p->reasons[e->p->rows[other].reason].cause)
		return false;
	a = key_of(e, row);
	b = key_of(e, other);
	return a.object == b.object && a.function == b.function;
}

static uint32_t longer_wait(const struct profile *p, uint32_t a, uint32_t b)
{
	if (a == PROFILE_NONE || b == PROFILE_NONE)
		return MIN(a, b);
	return wait_length(&p->single_waits[b]) > wait_length(&p->single_waits[a]) ? b : a;
}

static void add_time(const struct profile *p, struct row_times *times, uint32_t row, uint32_t wait,
		     double ns)
{
	uint32_t at;

	if (ns < 1)
		return;
	at = table_add_keyed(times, ((struct row_time){ row, wait, 0 }), sizeof(row));
	times->v[at].ns += (uint64_t)ns;
	times->v[at].wait = longer_wait(p, times->v[at].wait, wait);
}

static void add_wait(const struct profile *p, struct row_times *times,
		     const struct thread_span *span, uint32_t index, double scale)
{
	const struct profile_wait *wait = &p->single_waits[index];
	double runnable = (double)overlap(wait->woken, wait->end, span);

	if (wait->flags & PROFILE_WAIT_SAMPLED && wait_length(wait))
		scale *= (double)(wait->blocked_ns + wait->runnable_ns) / (double)wait_length(wait);
	add_time(p, times, wait->row, index,
		 scale * (double)overlap(wait->start, wait->woken, span));
	for (uint32_t i = wait->shares; i < wait->shares + wait->nr_shares; i++)
		add_time(p, times, p->shares[i].row, index,
			 scale * runnable * (double)p->shares[i].ns /
				 (double)(wait->runnable_ns ?: 1));
}

static void add_span(struct explainer *e, struct row_times *times, const struct thread_span *span)
{
	struct timeline_slice waits, samples;
	size_t stride;

	waits = timeline_waits(&e->timeline, span->task, span->start, span->end);
	stride = sample_stride(waits.n);
	for (size_t i = 0; i < waits.n; i += stride)
		add_wait(e->p, times, span, waits.v[i], (double)stride);

	samples = timeline_samples(&e->timeline, span->task, span->start, span->end);
	stride = sample_stride(samples.n);
	for (size_t i = 0; i < samples.n; i += stride) {
		const struct profile_moment *sample = &e->p->moments[samples.v[i]];

		add_time(e->p, times, sample->row, PROFILE_NONE, (double)(sample->weight * stride));
	}
}

/* Running is shown by its heaviest function, whose samples are spread over many rows. */
static void add_up_functions(struct explainer *e, const struct row_times *times, struct map *sums)
{
	for (const struct row_time *t = times->v; t < times->v + times->n; t++)
		if (t->wait == PROFILE_NONE)
			map_at(sums, (uintptr_t)explain_function(e, t->row))->value += t->ns;
}

static int compare_sums(const void *left, const void *right)
{
	const struct activity_sum *l = left, *r = right;

	if (l->activity.ns != r->activity.ns)
		return l->activity.ns < r->activity.ns ? 1 : -1;
	return l->activity.row < r->activity.row ? -1 : 1;
}

size_t activities_find(struct explainer *e, const struct thread_span *spans, size_t nr_spans,
		       struct activity *activities, size_t max)
{
	TABLE(struct activity_sum) sums = { 0 };
	struct row_times times = { 0 };
	struct map functions = { 0 };
	uint64_t length = 0, found = 0;

	for (size_t i = 0; i < nr_spans; i++) {
		add_span(e, &times, &spans[i]);
		length += spans[i].end - spans[i].start;
	}
	add_up_functions(e, &times, &functions);
	for (const struct row_time *t = times.v; t < times.v + times.n; t++) {
		struct activity_sum new = { key_of(e, t->row), { 0, t->row, t->wait }, 0 };
		uint32_t at = table_add_keyed(&sums, new, sizeof(new.key));
		struct activity_sum *sum = &sums.v[at];
		uint64_t ns = t->ns;

		found += ns;
		sum->activity.ns += ns;
		sum->activity.wait = longer_wait(e->p, sum->activity.wait, t->wait);
		if (t->wait == PROFILE_NONE)
			ns += map_get(&functions, (uintptr_t)explain_function(e, t->row));
		if (ns > sum->row_ns) {
			sum->row_ns = ns;
			sum->activity.row = t->row;
		}
	}

	if (sums.n)
		qsort(sums.v, sums.n, sizeof(*sums.v), compare_sums);
	max = MIN(max, sums.n);
	for (size_t i = 0; i < max; i++) {
		activities[i] = sums.v[i].activity;
		if (found > length)
			activities[i].ns = (__uint128_t)activities[i].ns * length / found;
	}
	table_free(&sums);
	table_free(&times);
	map_free(&functions);
	return max;
}
