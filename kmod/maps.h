/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_MAPS_H
#define _KPROF_MAPS_H

#include <linux/mm_types.h>

struct kprof_capture;
struct kprof_mapset;

/* A thread's candidate map set, and how much of it was proved at which mm sequence. */
struct kprof_proof {
	struct kprof_mapset *set;
	const struct mm_struct *mm;
	unsigned int sequence;
	bool all;
	u64 mappings; /* a bit for each of the first 64 */
};

enum kprof_mm_lock {
	KPROF_MM_UNTRIED,
	KPROF_MM_HELD,
	KPROF_MM_BUSY,
};

/* One trace's look at an address space. */
struct kprof_view {
	struct kprof_capture *cap;
	struct kprof_proof *proof;
	struct mm_struct *mm;
	gfp_t gfp; /* 0 where nothing may be allocated or locked */
	enum kprof_mm_lock lock;
	bool stale; /* the set fell short, and no better one could be had */
};

void kprof_view_open(struct kprof_view *view);
unsigned int kprof_view_prove(struct kprof_view *view, const u64 *frames, unsigned int nr,
			      bool all);
int kprof_view_judge(struct kprof_view *view, unsigned long addr);
void kprof_view_close(struct kprof_view *view);
void kprof_proof_adopt(struct kprof_capture *cap, struct kprof_proof *proof,
		       struct kprof_mapset *set);

#endif /* _KPROF_MAPS_H */
