// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a capture costs, and the guard that limits it.
 *
 * The cost has two parts. Taking stacks and reading them follows the rates. The probes of
 * switches, forks and execs do not, and since all captures share them, each counts all of that.
 *
 * The guard is a token bucket. Each second adds the allowed share of the CPUs' time, and takes out
 * what was spent. While the bucket is overdrawn, a second that spends too much halves the rates.
 * They double again when that would fit, or when the bucket is full.
 */
#include <linux/log2.h>

#include "capture.h"

/* This timing stands for many, so a hypervisor's delay in it would too. */
#define MAX_SWITCH_TICKS (KPROF_MAX_TICKS / 32)
/* Far beyond what a reader can spend between two charges. It keeps the sums from overflowing. */
#define MAX_CHARGE_NS (86400 * NSEC_PER_SEC)

/* The bucket's size, for bursts such as reading a binary's symbols; and its largest debt. */
#define SAVED_SECONDS 10
#define OWED_SECONDS  3
#define MAX_HALVINGS  3 /* in one second */

DEFINE_PER_CPU(unsigned int, kprof_switch_countdown) = KPROF_SWITCHES_PER_TIMING;
/* All that kprof_cost_end() has timed, of any capture. */
DEFINE_PER_CPU(u64, kprof_stack_ticks);
static DEFINE_PER_CPU(u64, shared_ticks);

static u64 ticks_to_ns(u64 ticks)
{
#ifdef CONFIG_X86_64
	return tsc_khz ? mul_u64_u32_div(ticks, NSEC_PER_MSEC, tsc_khz) : 0;
#else
	return ticks;
#endif
}

/* These three run with preemption off. This clock stands still for stacks, which are timed apart. */
u64 kprof_cost_begin_shared(void)
{
	return kprof_ticks() - this_cpu_read(kprof_stack_ticks);
}

void kprof_cost_end_shared(u64 began)
{
	s64 ticks = kprof_cost_begin_shared() - began;

	this_cpu_add(shared_ticks, clamp_t(s64, ticks, 0, KPROF_MAX_TICKS));
}

void kprof_cost_end_switch(u64 began)
{
	s64 ticks = kprof_cost_begin_shared() - began;

	this_cpu_add(shared_ticks,
		     clamp_t(s64, ticks, 0, MAX_SWITCH_TICKS) * KPROF_SWITCHES_PER_TIMING);
	__this_cpu_write(kprof_switch_countdown, KPROF_SWITCHES_PER_TIMING);
}

/* Process context, like all below. */
static u64 all_shared_ns(void)
{
	unsigned int i;
	u64 ns = 0;

	for_each_possible_cpu(i)
		ns += ticks_to_ns(READ_ONCE(per_cpu(shared_ticks, i)));
	return ns;
}

static u64 fixed_ns(struct kprof_capture *cap)
{
	u64 before;

	/* Pairs with the release in stop(). */
	if (smp_load_acquire(&cap->stopped))
		return cap->cost.shared_ns;
	before = READ_ONCE(cap->cost.shared_before);
	return max(all_shared_ns(), before) - before;
}

static u64 cpus_ns(struct kprof_capture *cap)
{
	unsigned int i;
	u64 ns = 0;

	for_each_possible_cpu(i)
		ns += ticks_to_ns(local64_read(&per_cpu_ptr(cap->cpus, i)->cost_ticks));
	return ns;
}

/* Before the worker starts. The bucket starts full, for the reader's first look at each binary. */
void kprof_cost_start(struct kprof_capture *cap)
{
	cap->cost.shared_before = all_shared_ns();
	cap->cost.checked_at = kprof_now();
	cap->cost.balance = S64_MAX / 2;
}

/* Before cap->stopped is set. */
void kprof_cost_stop(struct kprof_capture *cap)
{
	cap->cost.shared_ns = fixed_ns(cap);
}

int kprof_cost_charge(struct kprof_capture *cap, u64 ns)
{
	if (ns > MAX_CHARGE_NS)
		return -ERANGE;
	atomic64_add(ns, &cap->cost.reader_ns);
	return 0;
}

/* rated and fixed: the two parts of what was spent in the time that has passed. */
static unsigned int choose_slowdown(struct kprof_cost *cost, s64 per_second, u64 passed, u64 rated,
				    u64 fixed)
{
	s64 allowed = div_u64(per_second, MSEC_PER_SEC) * div_u64(passed, NSEC_PER_MSEC);
	s64 spent = min_t(u64, rated + fixed, S64_MAX / 4), full = SAVED_SECONDS * per_second;
	unsigned int halvings;

	cost->balance = min(cost->balance, full) + allowed - spent;
	cost->balance = clamp(cost->balance, -OWED_SECONDS * per_second, full);
	if (cost->balance == full || (cost->balance >= 0 && spent + rated <= allowed))
		return cost->slowdown - !!cost->slowdown;
	if (cost->balance >= 0 || spent <= allowed)
		return cost->slowdown;

	/* In a storm of switches, fewer stacks would save next to nothing. */
	if (rated < allowed / 4 || cost->slowdown == KPROF_MAX_SLOWDOWN) {
		WRITE_ONCE(cost->overrun_ns, cost->overrun_ns + passed);
		return cost->slowdown;
	}
	halvings = min_t(unsigned int, ilog2(div64_u64(spent, allowed ?: 1)) + 1, MAX_HALVINGS);
	return min_t(unsigned int, cost->slowdown + halvings, KPROF_MAX_SLOWDOWN);
}

/* The worker's, about once a second. It also leaves a delay out of the cost. */
void kprof_cost_guard(struct kprof_capture *cap)
{
	/* A millionth of a second is a microsecond. */
	u64 per_second = (u64)cap->set.max_overhead * NSEC_PER_USEC * num_online_cpus();
	struct kprof_cost *cost = &cap->cost;
	u64 now = kprof_now(), passed, rated, fixed;
	unsigned int slowdown;

	if (now < READ_ONCE(cap->start)) {
		WRITE_ONCE(cost->shared_before, all_shared_ns());
		WRITE_ONCE(cost->checked_at, now);
		return;
	}
	if (!per_second)
		return;
	passed = now - cost->checked_at;
	rated = cpus_ns(cap) + atomic64_read(&cost->reader_ns);
	fixed = fixed_ns(cap);

	if (cost->slowdown)
		WRITE_ONCE(cost->slowed_ns, cost->slowed_ns + passed);
	slowdown = choose_slowdown(cost, per_second, passed, rated - cost->rated_ns,
				   fixed - cost->fixed_ns);
	WRITE_ONCE(cost->slowdown, slowdown);
	WRITE_ONCE(cost->slowdown_max, max_t(u8, cost->slowdown_max, slowdown));
	WRITE_ONCE(cost->checked_at, now);
	cost->rated_ns = rated;
	cost->fixed_ns = fixed;
}

void kprof_cost_read(struct kprof_capture *cap, struct kprof_stats *stats)
{
	struct kprof_cost *cost = &cap->cost;
	u64 checked_at = READ_ONCE(cost->checked_at), until = min(kprof_now(), READ_ONCE(cap->end));

	stats->module_ns = cpus_ns(cap) + fixed_ns(cap);
	stats->reader_ns = atomic64_read(&cost->reader_ns);
	stats->max_overhead = cap->set.max_overhead;
	stats->online_cpus = num_online_cpus();
	stats->slowdown = READ_ONCE(cost->slowdown);
	stats->slowdown_max = READ_ONCE(cost->slowdown_max);
	stats->slowed_ns = READ_ONCE(cost->slowed_ns);
	stats->overrun_ns = READ_ONCE(cost->overrun_ns);
	if (stats->slowdown && until > checked_at)
		stats->slowed_ns += until - checked_at;
}
