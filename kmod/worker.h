/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_WORKER_H
#define _KPROF_WORKER_H

#include "capture.h"

extern struct workqueue_struct *kprof_workqueue;

void kprof_worker_init(struct kprof_capture *cap);
void kprof_worker_start(struct kprof_capture *cap);
void kprof_worker_scan(struct kprof_capture *cap);

#endif /* _KPROF_WORKER_H */
