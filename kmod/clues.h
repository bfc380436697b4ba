/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_CLUES_H
#define _KPROF_CLUES_H

struct bio;
struct folio;
struct sk_buff;
struct task_struct;

void kprof_clues_init(void);
void kprof_clues_exit(void);
void kprof_clues_start(void);
void kprof_clues_stop(void);

void kprof_clues_waking(void *data, struct task_struct *task);
void kprof_clues_softirq_raise(void *data, unsigned int vector);
void kprof_clues_softirq_entry(void *data, unsigned int vector);
void kprof_clues_packet(void *data, struct sk_buff *skb);
void kprof_clues_migrate(void *data, struct task_struct *task, int to_cpu);
void kprof_clues_contend(void *data, void *lock, unsigned int flags);
void kprof_clues_contended(void *data, void *lock, int result);
void kprof_clues_page(void *data, struct folio *folio);
void kprof_clues_bio(void *data, struct bio *bio);

#endif /* _KPROF_CLUES_H */
