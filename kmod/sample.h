/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SAMPLE_H
#define _KPROF_SAMPLE_H

#include <linux/perf_event.h>

void kprof_sample_overflow(struct perf_event *event, struct perf_sample_data *data,
			   struct pt_regs *regs);

#endif /* _KPROF_SAMPLE_H */
