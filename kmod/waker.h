/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_WAKER_H
#define _KPROF_WAKER_H

#include <linux/types.h>

struct kprof_slot;

void kprof_waker_take(struct kprof_slot *slot, bool by_task);

#endif /* _KPROF_WAKER_H */
