/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_BUFFER_H
#define _KPROF_BUFFER_H

#include <linux/mm_types.h>

struct kprof_capture;
struct kprof_cpu;

/* The memory behind one ring. */
struct kprof_buffer {
	struct page **pages; /* the tail, the head, the data, the data again */
	unsigned long nr_data;
	void *base;
};

u32 kprof_buffer_default_size(void);
int kprof_buffer_check(u32 ring_size);
int kprof_buffer_alloc(struct kprof_cpu *cpu);
void kprof_buffer_free(struct kprof_cpu *cpu);
int kprof_buffer_mmap(struct kprof_capture *cap, struct vm_area_struct *vma);

#endif /* _KPROF_BUFFER_H */
