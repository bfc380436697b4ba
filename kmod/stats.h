/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_STATS_H
#define _KPROF_STATS_H

#include "capture.h"

void kprof_stats_init(void);
void kprof_stats_read(struct kprof_capture *cap, struct kprof_stats *stats);
void kprof_stats_header(struct kprof_capture *cap, struct kprof_header *header);

#endif /* _KPROF_STATS_H */
