// SPDX-License-Identifier: GPL-2.0-only
/*
 * From VMAs to a space's set. All of it runs in task context, and does not sleep.
 *
 * mmap_lock is never waited for, as it may be the very deadlock being profiled. It is
 * tried, held with preemption off, and given back as soon as a writer spins for it. A
 * process that maps memory is left to scan itself: our probe does that under its own hold.
 */
#include <linux/mm.h>

#include "capture.h"

/* A step passes this many VMAs. One with code counts as several, since it allocates. */
#define STEP_VMAS     64
#define OWN_STEP_VMAS 512
#define CODE_WEIGHT   8
/* After a step of its own, a process has this long to take the next. */
#define OWN_SCAN_TIME (HZ / 50)
/* The scanner is asked for an index after this many changes. */
#define INDEX_EVERY 16
/* At an exit, the files of no more than this many VMAs are held. */
#define EXIT_VMAS 256

static struct file *mapped_file(const struct vm_area_struct *vma)
{
	return vma->vm_file && S_ISREG(file_inode(vma->vm_file)->i_mode) ? vma->vm_file : NULL;
}

static u32 kind_of(struct vm_area_struct *vma)
{
	if (mapped_file(vma))
		return KPROF_MAPPING_FILE;
	if (vma->vm_file || vma_is_anonymous(vma))
		return KPROF_MAPPING_ANON;
	if (vma->vm_start == (unsigned long)vma->vm_mm->context.vdso)
		return KPROF_MAPPING_VDSO;
	return KPROF_MAPPING_SPECIAL;
}

static u64 origin_of(const struct vm_area_struct *vma)
{
	return vma->vm_start - ((u64)vma->vm_pgoff << PAGE_SHIFT);
}

/* Whether the range would give addresses in the VMA other names than they have. */
static bool misnames(const struct kprof_range *range, void *data)
{
	struct vm_area_struct *vma = data;

	if (!vma || range->kind != kind_of(vma))
		return true;
	return range->file && (range->origin != origin_of(vma) ||
			       !kprof_file_is(range->file, vma->vm_file->f_mapping));
}

/* Under space->lock. */
static bool change(struct kprof_capture *cap, struct kprof_space *space,
		   const struct kprof_range *range)
{
	struct kprof_mapset *set = kprof_mapset_change(cap, space->set, range);

	if (!set)
		return false;
	/* Pairs with the dependent loads of the lookups. */
	smp_store_release(&space->set, set);
	/* During a first scan it is queued already. */
	if (!(++space->changes % INDEX_EVERY) && space->complete)
		kprof_scanner_queue(cap, space);
	return true;
}

/* These two run under space->lock, and return false if there was no memory. */
static bool remove_code(struct kprof_capture *cap, struct kprof_space *space, unsigned long start,
			unsigned long end)
{
	struct kprof_range range = { .start = start, .end = end, .kind = KPROF_NOT_CODE };

	return change(cap, space, &range);
}

static bool add_code(struct kprof_capture *cap, struct kprof_space *space,
		     struct vm_area_struct *vma)
{
	struct kprof_range range = {
		.start = vma->vm_start,
		.end = vma->vm_end,
		.origin = origin_of(vma),
		.kind = kind_of(vma),
	};
	bool added;

	if (range.kind != KPROF_MAPPING_FILE)
		return change(cap, space, &range);

	range.file = kprof_file_get(cap, vma->vm_file);
	if (!range.file)
		return false;
	added = change(cap, space, &range);
	kprof_walkers_see_file(cap, space, range.file);
	kprof_entry_put(cap, &range.file->entry);
	return added;
}

/*
 * Under RCU. Code that only loses its permission stays in the set, since its name
 * cannot be wrong. So a JIT that flips its pages between W and X changes nothing.
 */
static bool is_known(const struct kprof_mapset *set, struct vm_area_struct *vma)
{
	struct kprof_range range;

	if (!(vma->vm_flags & VM_EXEC))
		return !kprof_mapset_any(set, vma->vm_start, vma->vm_end, misnames, vma);
	return kprof_mapset_find(set, vma->vm_start, &range) && range.end >= vma->vm_end &&
	       !misnames(&range, vma);
}

/* Under space->lock. Passes from the cursor to the end of vma, or without one to the very end. */
static bool scan_past(struct kprof_capture *cap, struct kprof_space *space,
		      struct vm_area_struct *vma)
{
	bool code = vma && vma->vm_flags & VM_EXEC;
	unsigned long end = vma ? vma->vm_end : KPROF_SCAN_DONE;
	unsigned long gap_end = code ? vma->vm_start : end;

	/* Until the first scan is through, the set has only what a probe has just seen. */
	if ((space->complete || space->epoch != space->scan_epoch) && space->cursor < gap_end &&
	    kprof_mapset_any(space->set, space->cursor, gap_end, misnames, NULL) &&
	    !remove_code(cap, space, space->cursor, gap_end))
		return false;
	if (code && !is_known(space->set, vma) && !add_code(cap, space, vma))
		return false;
	/* Pairs with the acquire in may_remap_code(): the set has all that is below. */
	smp_store_release(&space->cursor, end);
	return true;
}

/* With mmap_lock held, under RCU. Returns false if there was no memory. */
static bool scan_step(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm,
		      bool own)
{
	int left = own ? OWN_STEP_VMAS : STEP_VMAS;
	struct vm_area_struct *vma;
	struct vma_iterator iter;
	bool ok = true;

	spin_lock(&space->lock);
	if (!space->tgid || space->cursor == KPROF_SCAN_DONE)
		goto out;

	vma_iter_init(&iter, mm, space->cursor);
	do {
		vma = vma_next(&iter);
		left -= vma && vma->vm_flags & VM_EXEC ? CODE_WEIGHT : 1;
		if (!own && kprof_mmap_lock_wanted(mm))
			left = 0;
		/* Data needs no look of its own: the next step, or the next code, covers it. */
		if (!vma || vma->vm_flags & VM_EXEC || left <= 0)
			ok = scan_past(cap, space, vma);
	} while (ok && vma && left > 0);

	if (space->cursor == KPROF_SCAN_DONE) {
		WRITE_ONCE(space->exec_vm, mm->exec_vm);
		space->prune_at = 0;
		/* Pairs with the acquires in kprof_view_open(): the set is as good as these say. */
		smp_store_release(&space->epoch, space->scan_epoch);
		/* Likewise. */
		smp_store_release(&space->complete, true);
	}
out:
	spin_unlock(&space->lock);
	return ok;
}

/* Under RCU, while mm is alive. Takes one step of the space's scan, or returns false. */
bool kprof_vma_scan(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm)
{
	bool advanced = false;

	if (jiffies - READ_ONCE(space->own_step) < OWN_SCAN_TIME)
		return false;
	preempt_disable();
	if (mmap_read_trylock(mm)) {
		advanced = scan_step(cap, space, mm, false);
		mmap_read_unlock(mm);
	}
	preempt_enable();
	return advanced;
}

/* Under RCU, while vma cannot change. Returns the file's entry if it is held now, or NULL. */
static struct kprof_file_entry *hold_file_of(struct kprof_capture *cap, struct kprof_space *space,
					     struct vm_area_struct *vma)
{
	struct kprof_range range;

	if (!vma || !mapped_file(vma) ||
	    !kprof_mapset_find(READ_ONCE(space->set), vma->vm_start, &range) || !range.file)
		return NULL;
	return kprof_file_hold(cap, range.file, vma->vm_file) ? range.file : NULL;
}

/* The probe's, under RCU and mmap_lock: vma is new, or has new permissions. */
void kprof_vma_mapped(struct kprof_capture *cap, struct kprof_space *space,
		      struct vm_area_struct *vma)
{
	unsigned long wanted;

	if (unlikely(!is_known(READ_ONCE(space->set), vma))) {
		spin_lock(&space->lock);
		/* With other threads about, one of them may be in the middle of a fork. */
		if (atomic_read(&vma->vm_mm->mm_users) > 1)
			space->changed = jiffies;
		if (space->tgid && !(vma->vm_flags & VM_EXEC ?
					     add_code(cap, space, vma) :
					     remove_code(cap, space, vma->vm_start, vma->vm_end)))
			kprof_scanner_distrust(cap, space, vma->vm_start);
		spin_unlock(&space->lock);
	}

	if (unlikely(READ_ONCE(space->cursor) != KPROF_SCAN_DONE)) {
		WRITE_ONCE(space->own_step, jiffies);
		scan_step(cap, space, vma->vm_mm, true);
	}
	wanted = READ_ONCE(space->wanted);
	if (unlikely(wanted)) {
		WRITE_ONCE(space->wanted, 0);
		hold_file_of(cap, space, vma_lookup(vma->vm_mm, wanted));
	}
}

/*
 * The probe's, under RCU: mm has no user left, and still has its VMAs. A reader opens
 * files when a MAPS tells it to, so if one is on its way, they must last a little longer.
 */
void kprof_vma_exit(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm)
{
	unsigned int left = EXIT_VMAS;
	struct vm_area_struct *vma;
	struct vma_iterator iter;

	if (jiffies - READ_ONCE(space->first_use) < KPROF_FILE_HOLD_TIME) {
		vma_iter_init(&iter, mm, 0);
		while (left-- && (vma = vma_next(&iter))) {
			if (vma->vm_flags & VM_EXEC)
				hold_file_of(cap, space, vma);
		}
	}

	spin_lock(&space->lock);
	WRITE_ONCE(space->tgid, 0);
	WRITE_ONCE(space->first_use, jiffies - KPROF_FILE_HOLD_TIME);
	spin_unlock(&space->lock);
}

struct file_search {
	struct kprof_file_entry *file;
	unsigned long addr;
};

static bool is_of_file(const struct kprof_range *range, void *data)
{
	struct file_search *search = data;

	if (range->file != search->file)
		return false;
	search->addr = range->start;
	return true;
}

/* Under RCU. Returns 0, -ESTALE or -EAGAIN. */
static int hold_from(struct kprof_capture *cap, struct kprof_space *space,
		     struct kprof_file_entry *file)
{
	struct file_search search = { .file = file };
	struct task_struct *task;
	unsigned long from = 0;
	int err = -ESTALE;

	/* The set may also list the file where it is no longer mapped. */
	while (err == -ESTALE &&
	       kprof_mapset_any(READ_ONCE(space->set), from, ULONG_MAX, is_of_file, &search) &&
	       search.addr >= max(from, 1UL) && (task = kprof_space_lock_task(space))) {
		if (!mmap_read_trylock(task->mm)) {
			WRITE_ONCE(space->wanted, search.addr);
			err = -EAGAIN;
		} else {
			if (hold_file_of(cap, space, vma_lookup(task->mm, search.addr)) == file)
				err = 0;
			mmap_read_unlock(task->mm);
		}
		kprof_space_unlock_task(task);
		from = search.addr + PAGE_SIZE;
	}
	return err;
}

/*
 * Process context. Holds the file again, by way of a process that maps it. Returns -ESTALE
 * if none does, and -EAGAIN if its lock is busy; the process may then do it for us.
 */
int kprof_vma_hold_file(struct kprof_capture *cap, struct kprof_file_entry *file)
{
	struct kprof_space *space;
	bool busy = false;
	int err = -ESTALE;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(cap->spaces.hash) && err; i++) {
		if (hlist_empty(&cap->spaces.hash[i]))
			continue;
		rcu_read_lock();
		hlist_for_each_entry_rcu(space, &cap->spaces.hash[i], node) {
			err = hold_from(cap, space, file);
			busy |= err == -EAGAIN;
			if (!err)
				break;
		}
		rcu_read_unlock();
		cond_resched();
	}
	return err && busy ? -EAGAIN : err;
}
