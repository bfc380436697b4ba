/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_VIEW_H
#define _KPROF_VIEW_H

#include <linux/mm_types.h>

struct kprof_capture;
struct kprof_mapset;
struct kprof_space;

enum kprof_verdict {
	KPROF_IS_CODE, /* and the set names it rightly */
	KPROF_NOT_LISTED,
	KPROF_UNSURE,
};

/* One trace's look at the mapset of the address space that is loaded. */
struct kprof_view {
	struct kprof_capture *cap;
	struct mm_struct *mm;
	bool may_wake; /* a work item */

	struct kprof_space *space;
	struct kprof_mapset *set; /* has an ID; NULL if nothing is known */
	bool trusted; /* what it lists needs no proof */
	bool complete; /* what it does not list is not code */
	unsigned long code_start, code_size; /* the last code that was found */
};

void kprof_view_open(struct kprof_view *view);
enum kprof_verdict kprof_view_look_up(struct kprof_view *view, unsigned long addr);
unsigned int kprof_view_count_code(struct kprof_view *view, const u64 *frames, unsigned int nr,
				   bool *unsure);

static __always_inline enum kprof_verdict kprof_view_judge(struct kprof_view *view,
							   unsigned long addr)
{
	if (likely(addr - view->code_start < view->code_size))
		return KPROF_IS_CODE;
	return kprof_view_look_up(view, addr);
}

#endif /* _KPROF_VIEW_H */
