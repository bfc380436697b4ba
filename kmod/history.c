// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who had each CPU, for as long back as a thread may have waited.
 *
 * Level 0 has the latest runs. A busy CPU goes through those in a millisecond, so the
 * other levels are samples: time is cut into strata of 1, 17 and 268 ms, and each stratum
 * goes to the run that contains a random instant in it, its mark. An instant is looked up
 * in the finest level that still reaches back to it, which is at least a minute in all.
 */
#include <linux/hash.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "history.h"

/* Other CPUs keep clear of the oldest runs, which may be overwritten as they look. */
#define MARGIN 16

DEFINE_PER_CPU(struct kprof_history *, kprof_history);

static unsigned int stratum_shift(unsigned int level)
{
	return 16 + 4 * level;
}

static u64 mark_of(u64 stratum, unsigned int shift)
{
	/* One multiplication would give evenly spaced marks, which a period could match. */
	u64 mixed = stratum * GOLDEN_RATIO_64;

	return stratum << shift | hash_64(mixed ^ mixed >> 32, shift);
}

/* In sched_switch. */
void kprof_history_pass_marks(struct kprof_history *history, const struct kprof_run *run)
{
	unsigned int level;

	history->next_mark = U64_MAX;
	for (level = 1; level < KPROF_HISTORY_LEVELS; level++) {
		unsigned int shift = stratum_shift(level);
		unsigned long head = history->heads[level];
		struct kprof_run *copy = &history->runs[level][head % KPROF_HISTORY_RUNS];
		u64 next = run->end >> shift;

		if (run->end > history->marks[level]) {
			next += mark_of(next, shift) < run->end;
			history->marks[level] = mark_of(next, shift);
			copy->end = next << shift;
			copy->party = run->party;
			/* Pairs with the acquire in enter_level(). */
			smp_store_release(&history->heads[level], head + 1);
		}
		history->next_mark = min(history->next_mark, history->marks[level]);
	}
}

static void enter_level(struct kprof_history_cursor *cursor, unsigned int level)
{
	cursor->level = level;
	/* Pairs with the releases by which runs are added. */
	cursor->head = smp_load_acquire(&cursor->history->heads[level]);
	cursor->at = cursor->head;
}

/* These two run in any context, with interrupts off for as long as the cursor is used. */
void kprof_history_open(struct kprof_history_cursor *cursor, unsigned int cpu)
{
	cursor->history = per_cpu(kprof_history, cpu);
	/* Before the runs, so it cannot have come after a run that the cursor misses. */
	cursor->running = smp_load_acquire(&cursor->history->running);
	enter_level(cursor, 0);
}

/* Finds who had the CPU at a time since the start. The times for one cursor must descend. */
bool kprof_history_find(struct kprof_history_cursor *cursor, u64 time, struct kprof_party *party)
{
	const struct kprof_run *runs;
	unsigned long low, at;

	for (;;) {
		runs = cursor->history->runs[cursor->level];
		low = cursor->head -
		      min_t(unsigned long, cursor->head, KPROF_HISTORY_RUNS - MARGIN);
		at = cursor->at;
		while (at > low && READ_ONCE(runs[(at - 1) % KPROF_HISTORY_RUNS].end) > time)
			at--;
		cursor->at = at;
		if (at > low || !low)
			break;
		if (cursor->level == KPROF_HISTORY_LEVELS - 1)
			return false;
		enter_level(cursor, cursor->level + 1);
	}

	if (at == cursor->head) {
		/* A task is freed by RCU, after its last switch. */
		if (cursor->running)
			kprof_party_note(party, cursor->running);
		return cursor->running;
	}
	*party = runs[at % KPROF_HISTORY_RUNS].party;
	/* The runs were read before the head tells whether they have been overwritten. */
	smp_rmb();
	return READ_ONCE(cursor->history->heads[cursor->level]) - at < KPROF_HISTORY_RUNS - 1;
}

static void note_running(void *unused)
{
	WRITE_ONCE(__this_cpu_read(kprof_history)->running, current);
}

/* Process context, when the probe has just been attached: a CPU may never switch. */
void kprof_history_start(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		WRITE_ONCE(per_cpu(kprof_history, cpu)->running, NULL);
	on_each_cpu(note_running, NULL, true);
}

int kprof_history_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		per_cpu(kprof_history, cpu) = kvzalloc_node(sizeof(struct kprof_history),
							    GFP_KERNEL, cpu_to_node(cpu));
		if (!per_cpu(kprof_history, cpu)) {
			kprof_history_exit();
			return -ENOMEM;
		}
	}
	return 0;
}

void kprof_history_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kvfree(per_cpu(kprof_history, cpu));
}
