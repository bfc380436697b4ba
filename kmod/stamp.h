/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * CLOCK_MONOTONIC for the scheduler's probes, where reading it would be a third of their cost.
 * For 65 microseconds after each reading, a CPU counts on from it by its TSC. That is too
 * short for the two to part by more than the reading itself takes.
 */
#ifndef _KPROF_STAMP_H
#define _KPROF_STAMP_H

#include "capture.h"

#ifdef CONFIG_X86_64
struct kprof_stamp {
	u64 cycles, ns; /* at the last reading */
	u64 reach; /* in cycles; 0 if the TSC is not to be trusted */
	u64 mult; /* nanoseconds a cycle, times 2^32 */
};

DECLARE_PER_CPU(struct kprof_stamp, kprof_stamp);

u64 kprof_stamp_renew(void);

/* With interrupts off, and not in NMI. */
static __always_inline u64 kprof_stamp_now(void)
{
	u64 cycles = rdtsc() - __this_cpu_read(kprof_stamp.cycles);

	if (cycles >= __this_cpu_read(kprof_stamp.reach))
		return kprof_stamp_renew();
	return __this_cpu_read(kprof_stamp.ns) + (cycles * __this_cpu_read(kprof_stamp.mult) >> 32);
}
#else
#define kprof_stamp_now kprof_now
#endif

#endif /* _KPROF_STAMP_H */
