/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_MAPS_H
#define _KPROF_MAPS_H

#include <linux/mm.h>

#include "compat.h"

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
	unsigned long leaf_start, leaf_size; /* proved along with a frame near the leaf */
	bool stale; /* the set fell short, and no better one could be had */
};

unsigned int kprof_view_prove(struct kprof_view *view, const u64 *frames, unsigned int nr,
			      bool all);
int kprof_view_judge(struct kprof_view *view, unsigned long addr);
void kprof_proof_adopt(struct kprof_capture *cap, struct kprof_proof *proof,
		       struct kprof_mapset *set);

static inline void kprof_view_open(struct kprof_view *view)
{
	unsigned int sequence = kprof_mm_sequence(view->mm);
	struct kprof_proof *proof = view->proof;

	if (!(sequence & 1) && sequence == proof->sequence && view->mm == proof->mm)
		return;
	proof->mm = view->mm;
	proof->sequence = sequence;
	proof->all = false;
	proof->mappings = 0;
}

static inline void kprof_view_close(struct kprof_view *view)
{
	if (view->lock == KPROF_MM_HELD)
		mmap_read_unlock(view->mm);
}

#endif /* _KPROF_MAPS_H */
