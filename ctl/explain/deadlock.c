// SPDX-License-Identifier: GPL-2.0-only
/*
 * A wait has an owner if it was open at a checkpoint, or if a signal ended it. A thread can neither
 * take nor release a lock while it is blocked, so waits that overlap had those owners all at once.
 */
#include "explain/deadlock.h"
#include "util/map.h"

/* A thread that is stuck, with an edge to the one that it waits for. */
struct stuck {
	uint32_t wait;
	uint32_t next; /* another of these + 1, or 0 */
	uint32_t visit; /* the start + 1 from which it was reached */
};

static bool is_stuck(const struct profile *p, const struct profile_wait *wait)
{
	return !(wait->flags & PROFILE_WAIT_TIMED) &&
	       p->reasons[wait->reason].role == PROFILE_ROLE_OWNER;
}

static uint32_t tid_of(const struct profile *p, uint32_t wait)
{
	return p->tasks[p->single_waits[wait].task].tid;
}

static uint32_t find_owner(const struct profile *p, const struct stuck *all,
			   const struct map *by_tid, const struct profile_wait *wait)
{
	uint32_t at = map_get(by_tid, p->tasks[p->reasons[wait->reason].culprit].tid);
	const struct profile_wait *its = at ? &p->single_waits[all[at - 1].wait] : NULL;

	return its && its->start < wait->woken && wait->start < its->woken ? at : 0;
}

static struct deadlock cycle_at(const struct profile *p, const struct stuck *all, uint32_t start)
{
	struct deadlock cycle = { 0 };
	uint32_t at = start, first = start;

	do {
		cycle.nr_waits++;
		first = tid_of(p, all[at].wait) < tid_of(p, all[first].wait) ? at : first;
		at = all[at].next - 1;
	} while (at != start);
	cycle.waits = xcalloc(cycle.nr_waits, sizeof(*cycle.waits));
	for (size_t i = 0; i < cycle.nr_waits; i++, first = all[first].next - 1)
		cycle.waits[i] = all[first].wait;
	return cycle;
}

void deadlocks_find(const struct profile *p, struct deadlocks *found)
{
	ARRAY(struct stuck) all = { 0 };
	struct map by_tid = { 0 };

	*found = (struct deadlocks){ 0 };
	/* Only each thread's last: a signal that is handled starts the same wait again. */
	for (size_t i = p->nr_single_waits; i--;) {
		if (!is_stuck(p, &p->single_waits[i]) || map_find(&by_tid, tid_of(p, i)))
			continue;
		array_add(&all, ((struct stuck){ .wait = i }));
		map_insert(&by_tid, tid_of(p, i))->value = all.n;
	}
	for (size_t i = 0; i < all.n; i++)
		all.v[i].next = find_owner(p, all.v, &by_tid, &p->single_waits[all.v[i].wait]);

	for (uint32_t start = 1; start <= all.n; start++) {
		uint32_t at = start;

		for (; at && !all.v[at - 1].visit; at = all.v[at - 1].next)
			all.v[at - 1].visit = start;
		if (at && all.v[at - 1].visit == start)
			array_add(found, cycle_at(p, all.v, at - 1));
	}
	map_free(&by_tid);
	array_free(&all);
}

void deadlocks_free(struct deadlocks *found)
{
	for (size_t i = 0; i < found->n; i++)
		free(found->v[i].waits);
	array_free(found);
}
