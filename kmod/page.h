/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_PAGE_H
#define _KPROF_PAGE_H

#include <linux/mm_types.h>

struct page *kprof_page_at(struct mm_struct *mm, unsigned long addr);
int kprof_page_copy(struct mm_struct *mm, void *to, unsigned long addr, size_t len);
int kprof_page_read(struct mm_struct *mm, void *to, unsigned long addr, size_t len);
unsigned long kprof_page_size_at(unsigned long addr);

#endif /* _KPROF_PAGE_H */
