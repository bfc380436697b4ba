/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_HISTORY_H
#define _KPROF_HISTORY_H

#include <linux/percpu.h>

#include "party.h"

#define KPROF_HISTORY_LEVELS 4
#define KPROF_HISTORY_RUNS   256

/* Who had a CPU from the end of the run before. */
struct kprof_run {
	u64 end;
	struct kprof_party party;
};

/* Only its own CPU writes it, in sched_switch. */
struct kprof_history {
	unsigned long heads[KPROF_HISTORY_LEVELS];
	const struct task_struct *running; /* or NULL */
	u64 next_mark; /* the earliest of the marks */
	u64 marks[KPROF_HISTORY_LEVELS];
	struct kprof_run runs[KPROF_HISTORY_LEVELS][KPROF_HISTORY_RUNS];
};

/* Goes back through one CPU's history, so that many instants cost one pass. */
struct kprof_history_cursor {
	struct kprof_history *history;
	const struct task_struct *running;
	unsigned long head, at;
	unsigned int level;
};

DECLARE_PER_CPU(struct kprof_history *, kprof_history);

int kprof_history_init(void);
void kprof_history_exit(void);
void kprof_history_start(void);
void kprof_history_pass_marks(struct kprof_history *history, const struct kprof_run *run);
void kprof_history_open(struct kprof_history_cursor *cursor, unsigned int cpu);
bool kprof_history_find(struct kprof_history_cursor *cursor, u64 time, struct kprof_party *party);

/* In sched_switch. */
static __always_inline void kprof_history_add(const struct task_struct *prev,
					      const struct task_struct *next, u64 now)
{
	struct kprof_history *history = __this_cpu_read(kprof_history);
	unsigned long head = history->heads[0];
	struct kprof_run *run = &history->runs[0][head % KPROF_HISTORY_RUNS];

	run->end = now;
	kprof_party_note(&run->party, prev);
	/* These two pair with the acquires of a cursor. */
	smp_store_release(&history->heads[0], head + 1);
	/* Likewise. */
	smp_store_release(&history->running, next);
	if (unlikely(now > history->next_mark))
		kprof_history_pass_marks(history, run);
}

#endif /* _KPROF_HISTORY_H */
