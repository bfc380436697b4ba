// SPDX-License-Identifier: GPL-2.0-only
/*
 * MAPS descriptions: snapshots of the executable mappings of an address space.
 * Nothing tells a module when those change, so a set is only ever a candidate,
 * which maps.c proves for each trace.
 */
#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/sched/mm.h>

#include "capture.h"
#include "worker.h"

/* A longer walk is left to the work item, to keep interrupts short. */
#define MAX_ATOMIC_VMAS 4096
#define REFRESH_TRIES	20

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_mapset *set = container_of(entry, struct kprof_mapset, entry);
	unsigned int i;

	for (i = 0; i < set->rec.nr_mappings; i++) {
		if (set->files[i])
			kprof_entry_put(cap, &set->files[i]->entry);
	}
}

static const struct kprof_entry_ops ops = { .release = release };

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

static struct kprof_mapset **cache_slot(struct kprof_capture *cap, const struct mm_struct *mm)
{
	return &cap->mapsets.cache[hash_ptr(mm, KPROF_MAPSET_CACHE_BITS)];
}

static int add_mapping(struct kprof_capture *cap, struct kprof_mapset *set,
		       struct vm_area_struct *vma, gfp_t gfp)
{
	unsigned int i = set->rec.nr_mappings;
	struct kprof_mapping *mapping = &set->mappings[i];

	mapping->start = vma->vm_start;
	mapping->end = vma->vm_end;
	mapping->kind = kind_of(vma);
	if (mapping->kind == KPROF_MAPPING_FILE) {
		set->files[i] = kprof_file_get(cap, vma->vm_file, gfp);
		if (!set->files[i])
			return -ENOMEM;
		mapping->file = set->files[i]->entry.id;
		mapping->offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	}
	set->rec.nr_mappings++;
	return 0;
}

/* With mmap_lock held; not in NMI or under scheduler locks. Returns a reference, or NULL. */
struct kprof_mapset *kprof_mapset_take(struct kprof_capture *cap, struct mm_struct *mm, gfp_t gfp)
{
	unsigned int all = 0, anon = 0, nr, anon_room;
	struct kprof_mapset *set, *old;
	struct vm_area_struct *vma;
	struct vma_iterator iter;
	unsigned long flags;
	size_t size;

	if (!gfpflags_allow_blocking(gfp) && mm->map_count > MAX_ATOMIC_VMAS)
		return NULL;

	vma_iter_init(&iter, mm, 0);
	for_each_vma(iter, vma) {
		if (vma->vm_flags & VM_EXEC) {
			all++;
			anon += kind_of(vma) == KPROF_MAPPING_ANON;
		}
	}
	/* If some must go, those without a file go first. */
	nr = min_t(unsigned int, all, KPROF_MAX_MAPPINGS);
	anon_room = nr - min(nr, all - anon);

	size = nr * sizeof(set->mappings[0]);
	set = kprof_entry_alloc(cap, sizeof(*set) + size + nr * sizeof(*set->files), &ops, gfp);
	if (!set)
		return NULL;
	set->files = (void *)set->mappings + size;

	vma_iter_init(&iter, mm, 0);
	for_each_vma(iter, vma) {
		if (!(vma->vm_flags & VM_EXEC) || set->rec.nr_mappings == nr)
			continue;
		if (kind_of(vma) == KPROF_MAPPING_ANON) {
			if (!anon_room)
				continue;
			anon_room--;
		}
		if (add_mapping(cap, set, vma, gfp)) {
			kprof_mapset_put(cap, set);
			return NULL;
		}
	}

	set->mm = mm;
	set->exec_vm = mm->exec_vm;
	set->rec.rec.flags = nr < all ? KPROF_MAPS_CUT : 0;
	set->rec.id = set->entry.id;
	set->rec.mappings_offset = sizeof(set->rec);
	set->rec.mapping_size = sizeof(set->mappings[0]);
	kprof_entry_publish(cap, &set->entry, &set->rec, KPROF_RECORD_MAPS,
			    sizeof(set->rec) + size);

	refcount_inc(&set->entry.refs);
	spin_lock_irqsave(&cap->table.lock, flags);
	old = *cache_slot(cap, mm);
	*cache_slot(cap, mm) = set;
	spin_unlock_irqrestore(&cap->table.lock, flags);
	kprof_mapset_put(cap, old);
	return set;
}

/* Not in NMI or under scheduler locks. Returns a reference, or NULL. */
struct kprof_mapset *kprof_mapset_cached(struct kprof_capture *cap, struct mm_struct *mm)
{
	struct kprof_mapset *set;
	unsigned long flags;

	spin_lock_irqsave(&cap->table.lock, flags);
	set = *cache_slot(cap, mm);
	if (set && set->mm == mm)
		refcount_inc(&set->entry.refs);
	else
		set = NULL;
	spin_unlock_irqrestore(&cap->table.lock, flags);
	return set;
}

/* With mmap_lock held. Whether mm still has the set's mapping number i. */
bool kprof_mapset_matches(const struct kprof_mapset *set, unsigned int i, struct mm_struct *mm)
{
	const struct kprof_mapping *mapping = &set->mappings[i];
	struct vm_area_struct *vma = vma_lookup(mm, mapping->start);

	if (!vma || vma->vm_start != mapping->start || vma->vm_end != mapping->end ||
	    !(vma->vm_flags & VM_EXEC))
		return false;
	if (!set->files[i])
		return kind_of(vma) == mapping->kind;
	return vma->vm_file && vma->vm_pgoff == mapping->offset >> PAGE_SHIFT &&
	       kprof_file_is(set->files[i], vma->vm_file->f_mapping);
}

/* With mmap_lock held. exec_vm gives away a mapping that is new. */
bool kprof_mapset_matches_all(const struct kprof_mapset *set, struct mm_struct *mm)
{
	unsigned int i;

	if (set->exec_vm != mm->exec_vm)
		return false;
	for (i = 0; i < set->rec.nr_mappings; i++) {
		if (!kprof_mapset_matches(set, i, mm))
			return false;
	}
	return true;
}

/* Process context. Never queues for the lock: it may be the very deadlock being profiled. */
bool kprof_mapset_lock(struct mm_struct *mm, unsigned int tries)
{
	while (!mmap_read_trylock(mm)) {
		if (!--tries)
			return false;
		usleep_range(200, 400);
	}
	return true;
}

static void refresh_one(struct kprof_capture *cap, struct mm_struct *mm)
{
	struct kprof_mapset *set;

	if (!kprof_mapset_lock(mm, REFRESH_TRIES))
		return;

	set = kprof_mapset_cached(cap, mm);
	/* A writable mapping is not in exec_vm, and only a large process has it found here. */
	if (!set || mm->map_count > MAX_ATOMIC_VMAS || !kprof_mapset_matches_all(set, mm))
		kprof_mapset_put(cap, kprof_mapset_take(cap, mm, KPROF_GFP_SLEEP));
	mmap_read_unlock(mm);
	kprof_mapset_put(cap, set);
}

static void refresh(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, mapsets.refresher);
	unsigned int i;

	for (i = 0; i < KPROF_MAPSET_REQUESTS; i++) {
		struct mm_struct *mm = READ_ONCE(cap->mapsets.requests[i]);

		if (!mm)
			continue;
		if (mmget_not_zero(mm)) {
			refresh_one(cap, mm);
			mmput_async(mm);
		}
		WRITE_ONCE(cap->mapsets.requests[i], NULL);
		mmdrop(mm);
	}
}

/* Not in NMI or under scheduler locks; the caller uses mm. Asks for a new set in the cache. */
void kprof_mapset_request(struct kprof_capture *cap, struct mm_struct *mm)
{
	struct mm_struct **request =
		&cap->mapsets.requests[hash_ptr(mm, 16) % KPROF_MAPSET_REQUESTS];

	/* If the place is taken, the next trace asks again. */
	if (READ_ONCE(*request))
		return;
	mmgrab(mm);
	if (cmpxchg(request, NULL, mm))
		mmdrop(mm);
	else
		queue_work(kprof_workqueue, &cap->mapsets.refresher);
}

void kprof_mapsets_init(struct kprof_capture *cap)
{
	INIT_WORK(&cap->mapsets.refresher, refresh);
}

/* The worker's. Drops the cached sets that no thread has. */
void kprof_mapsets_trim(struct kprof_capture *cap)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cap->mapsets.cache); i++) {
		struct kprof_mapset *set = READ_ONCE(cap->mapsets.cache[i]);

		/* Only the worker frees a set, so it is still there. */
		if (!set || refcount_read(&set->entry.refs) > 1)
			continue;
		spin_lock_irq(&cap->table.lock);
		set = cap->mapsets.cache[i];
		cap->mapsets.cache[i] = NULL;
		spin_unlock_irq(&cap->table.lock);
		kprof_mapset_put(cap, set);
	}
}

/* Process context, once nothing can make a request. */
void kprof_mapsets_destroy(struct kprof_capture *cap)
{
	unsigned int i;

	flush_work(&cap->mapsets.refresher);
	for (i = 0; i < ARRAY_SIZE(cap->mapsets.cache); i++)
		kprof_mapset_put(cap, cap->mapsets.cache[i]);
}
