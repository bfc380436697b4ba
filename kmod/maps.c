// SPDX-License-Identifier: GPL-2.0-only
/*
 * Proves that a map set names a trace's addresses rightly, by the cheapest of:
 *
 *	the mm's sequence number, if it has not moved since the last proof
 *	the VMAs, if mmap_lock is free
 *	the pages, each of which knows its file and its place in it
 *
 * Either interrupts are off and the mm is the current one, or the caller holds its
 * lock. A hard interrupt may take and drop the lock: what it interrupted had
 * interrupts on, and so holds none of the locks that waking a writer needs.
 */
#include <linux/mm.h>

#include "capture.h"
#include "maps.h"
#include "page.h"

/* Takes over a reference to set, which may be NULL. */
void kprof_proof_adopt(struct kprof_capture *cap, struct kprof_proof *proof,
		       struct kprof_mapset *set)
{
	struct kprof_mapset *old = proof->set;

	proof->all = false;
	proof->mappings = 0;
	WRITE_ONCE(proof->set, set);
	kprof_mapset_put(cap, old);
}

static __always_inline bool locked(struct kprof_view *view)
{
	if (view->lock == KPROF_MM_UNTRIED)
		view->lock = view->gfp && mmap_read_trylock(view->mm) ? KPROF_MM_HELD :
									KPROF_MM_BUSY;
	return view->lock == KPROF_MM_HELD;
}

static __always_inline int find(const struct kprof_mapset *set, unsigned long addr)
{
	unsigned int low = 0, high = set->rec.nr_mappings;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (addr < set->mappings[middle].start)
			high = middle;
		else if (addr >= set->mappings[middle].end)
			low = middle + 1;
		else
			return middle;
	}
	return -1;
}

static noinline bool page_matches(const struct kprof_mapset *set, unsigned int i,
				  unsigned long addr)
{
	const struct kprof_mapping *mapping = &set->mappings[i];
	struct page *page = kprof_page_at(addr);
	struct address_space *owner;
	struct folio *folio;

	if (!page)
		return false;
	folio = page_folio(page);
	owner = READ_ONCE(folio->mapping);
	if (!set->files[i])
		return !owner || folio_test_anon(folio);
	/* The page was mapped a moment ago, and inodes are freed by RCU. */
	return kprof_file_is(set->files[i], owner) &&
	       folio->index + folio_page_idx(folio, page) ==
		       (mapping->offset + addr - mapping->start) >> PAGE_SHIFT;
}

enum extent {
	UNPROVED,
	PAGE_PROVED,
	MAPPING_PROVED,
};

static noinline enum extent prove_anew(struct kprof_view *view, unsigned int i, unsigned long addr)
{
	struct kprof_proof *proof = view->proof;

	if (!locked(view))
		return page_matches(proof->set, i, addr) ? PAGE_PROVED : UNPROVED;
	if (!kprof_mapset_matches(proof->set, i, view->mm))
		return UNPROVED;
	proof->mappings |= i < 64 ? BIT_ULL(i) : 0;
	return MAPPING_PROVED;
}

/* addr is in the set's mapping number i. */
static __always_inline enum extent prove(struct kprof_view *view, unsigned int i,
					 unsigned long addr)
{
	struct kprof_proof *proof = view->proof;

	if (proof->all || (i < 64 && proof->mappings >> i & 1))
		return MAPPING_PROVED;
	return prove_anew(view, i, addr);
}

/* addr is not in the set. Returns whether it is code that the set had no room for. */
static noinline bool beyond_set(struct kprof_view *view, unsigned long addr)
{
	struct vm_area_struct *vma;

	if (addr >= TASK_SIZE_MAX || addr < PAGE_SIZE)
		return false;
	if (!locked(view)) {
		view->stale = true;
		return false;
	}
	vma = vma_lookup(view->mm, addr);
	if (!vma || !(vma->vm_flags & VM_EXEC))
		return false;
	if (view->proof->set->rec.rec.flags & KPROF_MAPS_CUT)
		return true;
	view->stale = true;
	return false;
}

static noinline void prove_all(struct kprof_view *view)
{
	struct kprof_proof *proof = view->proof;

	proof->all = locked(view) && kprof_mapset_matches_all(proof->set, view->mm);
	view->stale = !proof->all;
}

static __always_inline unsigned int prove_frames(struct kprof_view *view, const u64 *frames,
						 unsigned int nr, bool all)
{
	const struct kprof_mapset *set = view->proof->set;
	const u64 *frame = frames, *end = frames + nr;

	view->leaf_size = 0;
	view->stale = !set;
	if (unlikely(!set))
		return 0;
	if (all && !view->proof->all)
		prove_all(view);

	do {
		int i = find(set, *frame);
		unsigned long start, size;
		enum extent extent;

		if (unlikely(i < 0)) {
			if (!beyond_set(view, *frame))
				break;
			frame++;
			continue;
		}
		extent = prove(view, i, *frame);
		if (unlikely(extent == UNPROVED)) {
			view->stale = true;
			break;
		}

		start = extent == PAGE_PROVED ? *frame & PAGE_MASK : set->mappings[i].start;
		size = extent == PAGE_PROVED ? PAGE_SIZE : set->mappings[i].end - start;
		if (frame <= frames + 1) {
			view->leaf_start = start;
			view->leaf_size = size;
		}
		/* Callers are mostly near by. */
		while (++frame != end && likely(*frame - start < size))
			;
	} while (frame != end);
	return frame - frames;
}

static noinline unsigned int prove_again(struct kprof_view *view, const u64 *frames,
					 unsigned int nr, bool all)
{
	return prove_frames(view, frames, nr, all);
}

static noinline unsigned int find_better_set(struct kprof_view *view, const u64 *frames,
					     unsigned int nr, bool all, unsigned int good)
{
	struct kprof_mapset *set = kprof_mapset_cached(view->cap, view->mm);
	struct kprof_proof *proof = view->proof;

	if (set && (!proof->set || set->entry.id > proof->set->entry.id)) {
		kprof_proof_adopt(view->cap, proof, set);
		good = prove_again(view, frames, nr, all);
		if (!view->stale)
			return good;
	} else {
		kprof_mapset_put(view->cap, set);
	}

	set = locked(view) ? kprof_mapset_take(view->cap, view->mm, view->gfp) : NULL;
	if (!set) {
		kprof_mapset_request(view->cap, view->mm);
		return good;
	}
	kprof_proof_adopt(view->cap, proof, set);
	proof->all = true;
	return prove_again(view, frames, nr, all);
}

/*
 * Returns how many frames, from the first, are code that the proof's set names rightly.
 * With all, tries to prove every mapping of the set, and proof->all tells if it did.
 */
unsigned int kprof_view_prove(struct kprof_view *view, const u64 *frames, unsigned int nr, bool all)
{
	unsigned int good = prove_frames(view, frames, nr, all);

	if (unlikely(view->stale) && view->gfp)
		good = find_better_set(view, frames, nr, all, good);
	return good;
}

/* After a frame was proved. 1: addr is code that the set names rightly. 0: not in it. -1: unsure. */
int kprof_view_judge(struct kprof_view *view, unsigned long addr)
{
	int i = find(view->proof->set, addr);

	if (i < 0)
		return 0;
	return prove(view, i, addr) == UNPROVED ? -1 : 1;
}
