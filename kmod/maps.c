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

static void forget_if_changed(struct kprof_view *view)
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

void kprof_view_open(struct kprof_view *view)
{
	view->stale = false;
	forget_if_changed(view);
}

void kprof_view_close(struct kprof_view *view)
{
	if (view->lock == KPROF_MM_HELD)
		mmap_read_unlock(view->mm);
}

static bool locked(struct kprof_view *view)
{
	if (view->lock == KPROF_MM_UNTRIED)
		view->lock = view->gfp && mmap_read_trylock(view->mm) ? KPROF_MM_HELD :
									KPROF_MM_BUSY;
	return view->lock == KPROF_MM_HELD;
}

static int find(const struct kprof_mapset *set, unsigned long addr)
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

static bool page_matches(const struct kprof_mapset *set, unsigned int i, unsigned long addr)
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

/* Returns how many bytes from *start are proved along with addr, which is in mapping i. */
static unsigned long prove(struct kprof_view *view, unsigned int i, unsigned long addr,
			   unsigned long *start)
{
	struct kprof_proof *proof = view->proof;
	const struct kprof_mapping *mapping = &proof->set->mappings[i];
	u64 bit = i < 64 ? BIT_ULL(i) : 0;

	if (!proof->all && !(proof->mappings & bit)) {
		if (!locked(view)) {
			*start = addr & PAGE_MASK;
			return page_matches(proof->set, i, addr) ? PAGE_SIZE : 0;
		}
		if (!kprof_mapset_matches(proof->set, i, view->mm))
			return 0;
		proof->mappings |= bit;
	}
	*start = mapping->start;
	return mapping->end - mapping->start;
}

/* addr is not in the set. Returns whether it is code that the set had no room for. */
static bool beyond_set(struct kprof_view *view, unsigned long addr)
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

static unsigned int prove_frames(struct kprof_view *view, const u64 *frames, unsigned int nr,
				 bool all)
{
	struct kprof_proof *proof = view->proof;
	const u64 *frame = frames, *end = frames + nr;

	view->stale = !proof->set;
	if (view->stale)
		return 0;

	if (all && !proof->all) {
		proof->all = locked(view) && kprof_mapset_matches_all(proof->set, view->mm);
		view->stale = !proof->all;
	}

	while (frame < end) {
		int i = find(proof->set, *frame);
		unsigned long start, size;

		if (unlikely(i < 0)) {
			if (!beyond_set(view, *frame))
				break;
			frame++;
			continue;
		}
		size = prove(view, i, *frame, &start);
		if (unlikely(!size)) {
			view->stale = true;
			break;
		}
		/* Callers are mostly in the same mapping. */
		do
			frame++;
		while (frame < end && *frame - start < size);
	}
	return frame - frames;
}

static noinline unsigned int find_better_set(struct kprof_view *view, const u64 *frames,
					     unsigned int nr, bool all, unsigned int good)
{
	struct kprof_mapset *set = kprof_mapset_cached(view->cap, view->mm);
	struct kprof_proof *proof = view->proof;

	if (set && (!proof->set || set->entry.id > proof->set->entry.id)) {
		kprof_proof_adopt(view->cap, proof, set);
		good = prove_frames(view, frames, nr, all);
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
	return prove_frames(view, frames, nr, all);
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
	unsigned long start;

	if (i < 0)
		return 0;
	return prove(view, i, addr, &start) ? 1 : -1;
}
