// SPDX-License-Identifier: GPL-2.0-only
/*
 * Why a runnable thread did not run. The time is cut into equal parts, and each part goes
 * to whatever was in the way at a random instant in it. The last holder of the CPU alone
 * would be biased, and following every switch would have no bound.
 */
#include "facts.h"
#include "history.h"
#include "quota.h"
#include "random.h"
#include "slot.h"

/* A wait gets an instant for each 65 microseconds, so that the usual short one gets just one. */
#define PART_SHIFT 16
#define NO_CPU	   UINT_MAX

/* The CPU on whose run queue the task was. */
static unsigned int cpu_at(const struct kprof_clues *clues, struct task_struct *task, u64 time)
{
	unsigned int cpu = task_cpu(task), move = clues->nr_moves;

	while (move && clues->moved_at[(move - 1) % KPROF_NR_MOVES] > time) {
		cpu = clues->moved_from[--move % KPROF_NR_MOVES];
		if (move && clues->nr_moves - move == KPROF_NR_MOVES)
			return NO_CPU;
	}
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
		if (share[i].kind == kind && share[i].level == level &&
		    holders[i].tid == holder->tid && holders[i].cgroup_id == holder->cgroup_id) {
			share[i].ns += ns;
			return;
		}
	}
	share[i] = (struct kprof_share){ .ns = ns, .kind = kind, .level = level };
	holders[i] = *holder;
	wait->nr_shares++;
	wait->shares_offset = sizeof(*wait);
	wait->share_size = sizeof(*share);
	wait->trace.data_offset += sizeof(*share);
}

static void add_instant(struct kprof_draft *draft, u64 ns, unsigned int cpu, u64 time, int level)
{
	static const struct kprof_party nobody;
	struct kprof_party holder;

	if (level >= 0)
		add_share(draft, ns, KPROF_SHARE_QUOTA, level, &nobody);
	else if (level == KPROF_QUOTA_UNKNOWN || !kprof_history_find(cpu, time, &holder))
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
	u64 length = wait->trace.time - wait->woken, left = wait->runnable_ns;
	unsigned int nr = min_t(u64, 1 + (length >> PART_SHIFT), KPROF_MAX_SHARES);
	u64 part = length / nr, random = wait->trace.time * GOLDEN_RATIO_64;
	unsigned int cpus[KPROF_MAX_SHARES], i, first;
	u64 times[KPROF_MAX_SHARES];
	int levels[KPROF_MAX_SHARES];

	for (i = 0; i < nr; i++) {
		times[i] = wait->woken + i * part + kprof_random_below(&random, part);
		cpus[i] = cpu_at(&draft->slot->clues, task, times[i]);
		levels[i] = cpus[i] == NO_CPU ? KPROF_QUOTA_UNKNOWN : KPROF_QUOTA_NONE;
	}
	for (first = 0; first < nr; first = i) {
		for (i = first + 1; i < nr && cpus[i] == cpus[first]; i++)
			;
		if (cpus[first] != NO_CPU)
			kprof_quota_find(task, cpus[first], times + first, levels + first,
					 i - first);
	}
	for (i = 0; i < nr; i++) {
		u64 ns = left / (nr - i);

		left -= ns;
		if (ns)
			add_instant(draft, ns, cpus[i], times[i], levels[i]);
	}
}
