// SPDX-License-Identifier: GPL-2.0-only
#include <asm/tsc.h>

#include "stamp.h"

#define REACH_NS 65536ULL

DEFINE_PER_CPU(struct kprof_stamp, kprof_stamp);

u64 kprof_stamp_renew(void)
{
	struct kprof_stamp *stamp = this_cpu_ptr(&kprof_stamp);

	/* The kernel may find at any time that the TSC stops in idle, or changes its rate. */
	if (unlikely(check_tsc_unstable())) {
		stamp->reach = 0;
	} else if (unlikely(!stamp->reach) && tsc_khz) {
		stamp->reach = REACH_NS * tsc_khz / NSEC_PER_MSEC;
		stamp->mult = ((u64)NSEC_PER_MSEC << 32) / tsc_khz;
	}
	/* In this order, a hypervisor that comes between the two uses up the reach. */
	stamp->cycles = rdtsc();
	stamp->ns = kprof_now();
	return stamp->ns;
}
