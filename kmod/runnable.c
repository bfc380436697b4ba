// SPDX-License-Identifier: GPL-2.0-only
/*
 * Why a runnable thread did not run. The time is cut into equal parts, and each part goes
 * to whatever was in the way at a random instant in it. The last holder of the CPU alone
 * would be biased, and following every switch would have no bound.
 */
#include "facts.h"
#include "history.h"
#include "probes.h"
#include "quota.h"
#include "random.h"
#include "scratch.h"
#include "slot.h"

/*
 * A wait gets an instant for each 65 microseconds up to 16, so that the usual short one gets just
 * one; and one more for each 2 ms, since a long one may be all that there is to go by.
 */
#define FINE_SHIFT   16
#define MAX_FINE     16
#define COARSE_SHIFT 21
#define NO_CPU	     UINT_MAX

/* The CPU on whose run queue the task was at a time, and since when at the latest. */
static unsigned int cpu_at(const struct kprof_clues *clues, struct task_struct *task, u64 time,
			   u64 *since)
{
	unsigned int cpu = task_cpu(task), move = clues->nr_moves;

	*since = 0;
	while (move && clues->moved_at[(move - 1) % KPROF_NR_MOVES] > time) {
		cpu = clues->moved_from[--move % KPROF_NR_MOVES];
		if (move && clues->nr_moves - move == KPROF_NR_MOVES)
			return NO_CPU;
	}
	if (move)
		*since = clues->moved_at[(move - 1) % KPROF_NR_MOVES];
	return cpu;
}

static void add_share(struct kprof_draft *draft, u64 ns, u32 kind, u32 level,
		      const struct kprof_party *holder)
{
	struct kprof_party *holders = draft->facts.holders;
	struct kprof_wait *wait = &draft->wait;
	struct kprof_share *share = draft->shares;
	unsigned int i;

	for (i = 0; i < wait->nr_shares; i++) {
		if (holders[i].tid == holder->tid && holders[i].cgroup_id == holder->cgroup_id &&
		    share[i].kind == kind && share[i].level == level) {
			share[i].ns += ns;
			return;
		}
	}
	if (i < KPROF_MAX_SHARES) {
		wait->nr_shares++;
		wait->shares_offset = sizeof(*wait);
		wait->share_size = sizeof(*share);
		wait->trace.data_offset += sizeof(*share);
	} else {
		/* It draws lots with another for the time of both, which favours neither. */
		u64 *random = this_cpu_ptr(&kprof_scratch->instants.random);

		i = kprof_random_below(random, KPROF_MAX_SHARES);
		share[i].ns += ns;
		if (kprof_random_below(random, share[i].ns) >= ns)
			return;
		ns = share[i].ns;
	}
	share[i] = (struct kprof_share){ .ns = ns, .kind = kind, .level = level };
	holders[i] = *holder;
}

static void add_instant(struct kprof_draft *draft, u64 ns, struct kprof_history_cursor *cursor,
			u64 time, int level)
{
	static const struct kprof_party nobody;
	struct kprof_party holder;

	if (level >= 0)
		add_share(draft, ns, KPROF_SHARE_QUOTA, level, &nobody);
	else if (level == KPROF_QUOTA_UNKNOWN || !kprof_history_find(cursor, time, &holder))
		return;
	else if (!holder.tid)
		add_share(draft, ns, KPROF_SHARE_WAKEUP, 0, &nobody);
	/* It can be woken while it is still on its way off the CPU. */
	else if (holder.tid != draft->trace.tid)
		add_share(draft, ns, KPROF_SHARE_CPU, 0, &holder);
}

/* Contexts as for kprof_facts_note(). */
void kprof_runnable_note(struct kprof_draft *draft, struct task_struct *task)
{
	const struct kprof_wait *wait = &draft->wait;
	u64 length = wait->trace.time - wait->woken, left = wait->runnable_ns, part, since;
	struct kprof_instants *instants = this_cpu_ptr(&kprof_scratch->instants);
	struct kprof_history_cursor cursor;
	bool throttled = draft->slot->clues.throttled;
	bool blind = throttled && kprof_probes_lacking() & KPROF_LACKS_QUOTA;
	u64 *times = instants->times;
	unsigned int nr, i, cpu;

	nr = min_t(u64, 1 + (length >> FINE_SHIFT), MAX_FINE);
	nr = min_t(u64, nr + (length >> COARSE_SHIFT), KPROF_MAX_INSTANTS);
	part = length / nr;
	instants->random += wait->trace.time;
	for (i = 0; i < nr; i++) {
		times[i] = wait->woken + i * part + kprof_random_below(&instants->random, part);
		instants->levels[i] = blind ? KPROF_QUOTA_UNKNOWN : KPROF_QUOTA_NONE;
	}

	/* Backwards, one run queue at a time. */
	while (nr && (cpu = cpu_at(&draft->slot->clues, task, times[nr - 1], &since)) != NO_CPU) {
		for (i = nr - 1; i && times[i - 1] >= since; i--)
			;
		if (!KPROF_THROTTLES_TASKS || throttled)
			kprof_quota_find(task, cpu, times + i, instants->levels + i, nr - i);
		kprof_history_open(&cursor, cpu);
		while (nr > i) {
			u64 ns = left / nr--;

			left -= ns;
			if (ns)
				add_instant(draft, ns, &cursor, times[nr], instants->levels[nr]);
		}
	}
}
