/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SCHED_H
#define _KPROF_SCHED_H

#include "slot.h"

/* The part of a wait that was just accounted for. */
struct kprof_span {
	u64 start, woken, end;
};

void kprof_sched_prepare(struct kprof_slot *slot, u64 now);
void kprof_sched_adopt(struct kprof_slot *slot);
void kprof_sched_settle(struct kprof_slot *slot);
bool kprof_sched_freeze(struct kprof_slot *slot, u64 time, struct kprof_span *span);
void kprof_sched_begin_wait(struct kprof_draft *draft, struct kprof_slot *slot,
			    struct task_struct *task, const struct kprof_span *span);
void kprof_sched_count_walk(struct kprof_cpu *cpu, size_t bytes);
u64 kprof_sched_least_threshold(const struct kprof_capture *cap, unsigned int slowdown);
void kprof_sched_adjust_thresholds(struct kprof_capture *cap);

void kprof_sched_switch(void *data, bool preempt, KPROF_SWITCH_ARGS(prev, next));
void kprof_sched_wakeup(void *data, struct task_struct *task);

#endif /* _KPROF_SCHED_H */
