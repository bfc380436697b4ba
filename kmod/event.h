/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_EVENT_H
#define _KPROF_EVENT_H

#include <linux/types.h>

#include "kprof.h"

struct kprof_capture;
struct kprof_cpu;
struct kprof_settings;
struct netlink_ext_ack;

/* perf's private MAX_INTERRUPTS: in hw.interrupts, it marks the last sample before a throttle. */
#define KPROF_THROTTLED (~0ULL)

/* One event on one CPU. */
struct kprof_counter {
	struct kprof_cpu *cpu;
	u8 index;
	u8 flags; /* KPROF_EVENT_* */
	bool under_switch; /* it fires under the run-queue lock, as the thread leaves */

	/* Of a clock: see clock.c. */
	bool stopped; /* parked or throttled */
	unsigned int misses; /* samples since the last in a target */
	u64 base_period, period; /* as asked for, and of this stratum */
	u64 due; /* when the next sample is */
	u64 stratum_end; /* of that sample; 0 before the first */
	u64 random;

	struct perf_event *event;
	struct kprof_event_stats stats; /* the kernel's three figures are of events now gone */
};

int kprof_events_check(struct kprof_settings *set, struct netlink_ext_ack *ack);
int kprof_events_start(struct kprof_capture *cap, struct netlink_ext_ack *ack);
void kprof_events_stop(struct kprof_capture *cap);
void kprof_events_read(struct kprof_capture *cap, struct kprof_event_stats *stats);
int kprof_events_init(void);
void kprof_events_exit(void);

#endif /* _KPROF_EVENT_H */
