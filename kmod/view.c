// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tells a trace which of its addresses are code. Interrupts are off, and the address
 * space is the one that is loaded. Nothing here waits, allocates or takes mmap_lock.
 *
 * A set that the kprobes keep up is simply believed. Any other must be proved for each
 * address, by the page that is mapped there: a page knows its file and its place in it.
 */
#include <linux/mm.h>

#include "capture.h"
#include "page.h"
#include "watch.h"

/* The caller has set cap, mm and may_wake. */
void kprof_view_open(struct kprof_view *view)
{
	struct kprof_space *space = kprof_space_find(&view->cap->spaces, view->mm);
	struct kprof_mapset *set;
	unsigned int epoch;

	view->space = space;
	view->code_size = 0;
	if (unlikely(!space || !READ_ONCE(space->tgid))) {
		/* There was no memory for one, or it went with a process that shared the mm. */
		WRITE_ONCE(view->cap->needs_scan, true);
		view->space = NULL;
		view->set = NULL;
		view->trusted = true;
		view->complete = false;
		return;
	}

	/* Both pair with the releases in scan_step(). */
	view->complete = smp_load_acquire(&space->complete);
	/* See above. */
	epoch = smp_load_acquire(&space->epoch);
	view->trusted = epoch != KPROF_UNWATCHED && epoch == READ_ONCE(kprof_watch_epoch);
	if (unlikely(!view->trusted) && READ_ONCE(space->exec_vm) != READ_ONCE(view->mm->exec_vm))
		view->complete = false;

	/* Pairs with the release in kprof_mapset_use(). A set that is freed was replaced first. */
	while ((set = READ_ONCE(space->set)) && unlikely(!smp_load_acquire(&set->id))) {
		WRITE_ONCE(space->first_use, jiffies);
		if (kprof_mapset_use(view->cap, set))
			break;
	}
	view->set = set;
}

static noinline bool page_matches(struct mm_struct *mm, const struct kprof_range *range,
				  unsigned long addr)
{
	struct page *page = kprof_page_at(mm, addr);
	struct address_space *owner;
	kprof_page_head *head;

	if (!page)
		return false;
	head = kprof_head_of(page);
	owner = READ_ONCE(head->mapping);
	if (!range->file)
		return !owner || kprof_page_anon(page);
	/* The page was mapped a moment ago, and inodes are freed by RCU. */
	return kprof_file_is(range->file, owner) &&
	       head->index + page_to_pfn(page) - kprof_head_pfn(head) ==
		       (addr - range->origin) >> PAGE_SHIFT;
}

enum kprof_verdict kprof_view_look_up(struct kprof_view *view, unsigned long addr)
{
	struct kprof_range range;

	if (unlikely(!kprof_mapset_find(view->set, addr, &range)))
		return KPROF_UNSURE;
	if (range.kind == KPROF_NOT_CODE)
		return KPROF_NOT_LISTED;

	if (unlikely(!view->trusted)) {
		if (!page_matches(view->mm, &range, addr))
			return KPROF_UNSURE;
		range.start = addr & PAGE_MASK;
		range.end = range.start + PAGE_SIZE;
	}
	view->code_start = range.start;
	view->code_size = range.end - range.start;
	return KPROF_IS_CODE;
}

/* Returns how many frames, from the first, are code. *unsure: the next one may be code too. */
unsigned int kprof_view_count_code(struct kprof_view *view, const u64 *frames, unsigned int nr,
				   bool *unsure)
{
	const u64 *frame = frames, *end = frames + nr;
	enum kprof_verdict verdict;

	*unsure = false;
	while ((verdict = kprof_view_judge(view, *frame)) == KPROF_IS_CODE) {
		unsigned long start = view->code_start, size = view->code_size;

		/* Callers are mostly near by. */
		do {
			if (++frame == end)
				return nr;
		} while (likely(*frame - start < size));
	}

	/* The thread was running at its first address, so there the set must be wrong. */
	*unsure = *frame < TASK_SIZE_MAX &&
		  (verdict == KPROF_UNSURE || !view->complete || frame == frames);
	if (*unsure && view->space && !(view->trusted && verdict == KPROF_UNSURE))
		kprof_scanner_suspect(view->cap, view->space, view->may_wake);
	return frame - frames;
}
