/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_COST_H
#define _KPROF_COST_H

#include <linux/atomic.h>
#include <linux/minmax.h>
#include <linux/percpu.h>
#include <linux/sched/clock.h>
#include <linux/timex.h>
#include <asm/local64.h>

#include "kprof.h"

struct kprof_capture;

/* One switch in this many is timed. A prime, so that it is in step with no ring of threads. */
#define KPROF_SWITCHES_PER_TIMING 251
/* About a millisecond. More is a hypervisor's doing, and must not pass for overload. */
#define KPROF_MAX_TICKS (1ULL << 21)

struct kprof_cost {
	atomic64_t reader_ns;
	u64 shared_before; /* what the shared probes had cost at the start */
	u64 shared_ns; /* since then; set at the stop */

	/* The guard's. Only the worker writes them. */
	u64 checked_at, rated_ns, fixed_ns; /* the time and the costs at its last look */
	s64 balance;
	u64 slowed_ns, overrun_ns;
	u8 slowdown, slowdown_max;
};

DECLARE_PER_CPU(unsigned int, kprof_switch_countdown);
DECLARE_PER_CPU(u64, kprof_stack_ticks);

/* Any context. The cheapest clock there is; a timing stays on one CPU, with preemption off. */
static __always_inline u64 kprof_ticks(void)
{
#ifdef CONFIG_X86_64
	return rdtsc();
#else
	return sched_clock();
#endif
}

/* After a sample, a recorded wait or a waker, or the irq_work that finishes them. */
static __always_inline void kprof_cost_end(local64_t *sum, u64 began)
{
	u64 ticks = kprof_ticks() - began;

	this_cpu_add(kprof_stack_ticks, ticks);
	local64_add(min(ticks, KPROF_MAX_TICKS), sum);
}

u64 kprof_cost_begin_shared(void);
void kprof_cost_end_shared(u64 began);
void kprof_cost_end_switch(u64 began);

void kprof_cost_start(struct kprof_capture *cap);
void kprof_cost_stop(struct kprof_capture *cap);
int kprof_cost_charge(struct kprof_capture *cap, u64 ns);
void kprof_cost_guard(struct kprof_capture *cap);
void kprof_cost_read(struct kprof_capture *cap, struct kprof_stats *stats);

#endif /* _KPROF_COST_H */
