/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_CLOCK_H
#define _KPROF_CLOCK_H

#include <linux/perf_event.h>

struct kprof_counter;
struct kprof_cpu;
struct kprof_slot;

u64 kprof_clock_advance(struct kprof_counter *counter, struct perf_event *event, u64 now);
void kprof_clock_missed_targets(struct kprof_counter *counter, struct perf_event *event);
void kprof_clocks_resume(void *cpu);
void kprof_clocks_need(struct kprof_slot *slot);

#endif /* _KPROF_CLOCK_H */
