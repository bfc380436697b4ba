// SPDX-License-Identifier: GPL-2.0-only
/*
 * Divides each thread's exact time in each state among causes and objects. Waits that were
 * recorded exactly keep their time. The rest was spent in short waits, and is divided as the
 * sampled ones are: the thread's own, or else those of the threads with its name in its cgroup.
 */
#include "profile/builder.h"

/* What the rows of one thread, or of a pool, say of one state, cause and object. */
struct tally {
	const char *object;
	uint32_t owner; /* a thread, or the number of threads + a pool */
	uint16_t state, cause;

	uint64_t exact, sampled;
	uint32_t next; /* the owner's next for this state + 1 */
};

struct pool {
	const char *comm;
	uint64_t cgroup;
};

struct divider {
	struct builder *b;
	TABLE(struct tally) tallies;
	uint32_t *pools; /* for each thread, its pool as an owner */
	uint32_t (*first)[KPROF_NR_STATES]; /* for each owner, its first tally + 1 */
};

#define for_each_tally(t, d, owner, state)                                                     \
	for (uint32_t at_ = (d)->first[owner][state]; at_ && ((t) = &(d)->tallies.v[at_ - 1]); \
	     at_ = (t)->next)

static void find_pools(struct divider *d)
{
	const struct builder *b = d->b;
	TABLE(struct pool) pools = { 0 };

	d->pools = xcalloc(b->threads.n, sizeof(*d->pools));
	for (size_t i = 0; i < b->threads.n; i++) {
		struct pool pool = { b->threads.v[i].comm, b->threads.v[i].cgroup };

		d->pools[i] = b->threads.n + table_add(&pools, pool);
	}
	d->first = xcalloc(b->threads.n + pools.n, sizeof(*d->first));
	table_free(&pools);
}

static void add_row(struct divider *d, uint32_t owner, const struct profile_row *row)
{
	const struct profile_reason *reason = &d->b->reasons.v[row->reason];
	struct tally key = { reason->object, owner, row->state, .cause = reason->cause }, *tally;
	size_t known = d->tallies.n;
	uint32_t index = table_add_keyed(&d->tallies, key, offsetof(struct tally, exact));

	tally = &d->tallies.v[index];
	tally->exact += row->weight - row->sampled;
	tally->sampled += row->sampled;
	if (index == known) {
		tally->next = d->first[owner][row->state];
		d->first[owner][row->state] = index + 1;
	}
}

static void give(struct builder *b, struct profile_thread *thread, unsigned int cause,
		 const char *object, uint64_t ns)
{
	struct profile_cause_total key = { object, thread->cgroup, .cause = cause };
	uint32_t index;

	if (!ns)
		return;
	thread->cause_ns[cause] += ns;
	b->cgroups.v[thread->cgroup].cause_ns[cause] += ns;
	b->profile.cause_ns[cause] += ns;
	if (cause == PROFILE_CAUSE_RUNNING)
		return;
	index = table_add_keyed(&b->cause_totals, key, offsetof(struct profile_cause_total, ns));
	b->cause_totals.v[index].ns += ns;
}

static uint64_t sum_of(const struct divider *d, uint32_t owner, int state, bool sampled)
{
	const struct tally *t;
	uint64_t sum = 0;

	for_each_tally(t, d, owner, state)
		sum += sampled ? t->sampled : t->exact;
	return sum;
}

/* Gives out ns in proportion to an owner's tallies. Returns false if they are all zero. */
static bool spread(struct divider *d, uint32_t thread, uint32_t owner, int state, bool sampled,
		   uint64_t ns)
{
	uint64_t whole = sum_of(d, owner, state, sampled), part = 0, given = 0;
	const struct tally *t;

	if (!whole)
		return false;
	for_each_tally(t, d, owner, state) {
		part += sampled ? t->sampled : t->exact;
		give(d->b, &d->b->threads.v[thread], t->cause, t->object,
		     share_of(ns, part, whole) - given);
		given = share_of(ns, part, whole);
	}
	return true;
}

static void divide(struct divider *d, uint32_t index, int state)
{
	struct profile_thread *thread = &d->b->threads.v[index];
	uint64_t exact = MIN(sum_of(d, index, state, false), thread->ns[state]);
	uint64_t rest = thread->ns[state] - exact;

	spread(d, index, index, state, false, exact);
	if (!rest || spread(d, index, index, state, true, rest))
		return;
	/* Totals that are estimates are the rows' own weights, scaled. */
	if (thread->estimated && spread(d, index, index, state, false, rest))
		return;
	if (!spread(d, index, d->pools[index], state, true, rest))
		give(d->b, thread, cause_of_state(state), d->b->reasons.v[0].object, rest);
}

static int compare_totals(const void *left, const void *right)
{
	const struct profile_cause_total *l = left, *r = right;

	if (l->ns != r->ns)
		return l->ns < r->ns ? 1 : -1;
	if (l->cgroup != r->cgroup)
		return l->cgroup < r->cgroup ? -1 : 1;
	return l->cause != r->cause ? (int)l->cause - (int)r->cause : strcmp(l->object, r->object);
}

void cause_totals_make(struct builder *b, uint32_t clock)
{
	uint64_t *running = xcalloc(b->threads.n, sizeof(*running));
	struct divider d = { .b = b };

	find_pools(&d);
	for (const struct profile_row *row = b->rows.v; row < b->rows.v + b->rows.n; row++) {
		uint32_t thread = b->tasks.v[row->task].thread;

		if (thread == PROFILE_NONE || row->state >= KPROF_NR_STATES)
			continue;
		if (row->state != KPROF_STATE_RUNNING) {
			add_row(&d, thread, row);
			if (row->sampled)
				add_row(&d, d.pools[thread], row);
		} else if (row->event == clock) {
			running[thread] += row->weight;
			if (row->flags & PROFILE_ROW_RECLAIM)
				b->threads.v[thread].reclaim_ns += row->weight;
		}
	}

	for (size_t i = 0; i < b->threads.n; i++) {
		struct profile_thread *thread = &b->threads.v[i];

		for (int state = 0; state < KPROF_NR_STATES; state++)
			divide(&d, i, state);
		if (thread->reclaim_ns)
			thread->reclaim_ns = share_of(thread->ns[KPROF_STATE_RUNNING],
						      thread->reclaim_ns, running[i] ?: 1);
		b->cgroups.v[thread->cgroup].reclaim_ns += thread->reclaim_ns;
		b->profile.reclaim_ns += thread->reclaim_ns;
	}
	table_seal(&b->cause_totals);
	if (b->cause_totals.n)
		qsort(b->cause_totals.v, b->cause_totals.n, sizeof(*b->cause_totals.v),
		      compare_totals);

	table_free(&d.tallies);
	free(d.pools);
	free(d.first);
	free(running);
}
