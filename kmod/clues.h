/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_CLUES_H
#define _KPROF_CLUES_H

#include "compat.h"

struct kprobe;

void kprof_clues_waking(void *data, struct task_struct *task);
void kprof_clues_migrate(void *data, struct task_struct *task, int to_cpu);
void kprof_clues_contend(void *data, void *lock, unsigned int flags);
void kprof_clues_contended(void *data, void *lock, int result);
void kprof_clues_page(void *data, kprof_cached_page *page);
int kprof_clues_refault(struct kprobe *probe, struct pt_regs *regs);
void kprof_clues_bio(void *data, KPROF_BIO_ARGS(bio));

#endif /* _KPROF_CLUES_H */
