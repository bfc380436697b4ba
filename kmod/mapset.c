// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapsets. A new set is an older one plus one change, so an mmap or a fork costs the
 * same however many mappings the process has. Every few changes a work item folds the
 * chain into a sorted index, which keeps lookups short:
 *
 *	newest -> change -> change -> index
 *
 * A trace only takes a set's ID. The MAPS record is made afterwards, in process
 * context, and only for sets that were used.
 */
#include <linux/slab.h>

#include "capture.h"

/* A lookup gives up after this many changes. The work item is asked long before. */
#define MAX_CHAIN 48
/* The lowest mappings, which a MAPS has however many there are. */
#define PROGRAM_MAPPINGS 8

struct description {
	struct kprof_entry entry;
	struct kprof_index *index; /* keeps the FILEs */
	struct kprof_maps rec;
	struct kprof_mapping mappings[];
};

static void get_file_of(const struct kprof_range *range)
{
	if (range->file)
		refcount_inc(&range->file->entry.refs);
}

static void put_file_of(struct kprof_capture *cap, const struct kprof_range *range)
{
	if (range->file)
		kprof_entry_put(cap, &range->file->entry);
}

static void put_index(struct kprof_capture *cap, struct kprof_index *index)
{
	unsigned int i;

	if (!index || !refcount_dec_and_test(&index->refs))
		return;
	for (i = 0; i < index->nr; i++)
		put_file_of(cap, &index->ranges[i]);
	kprof_table_uncharge(cap, struct_size(index, ranges, index->nr));
	kvfree_rcu(index, rcu);
}

/* Task context, with interrupts on. Does not sleep. */
void kprof_mapset_put(struct kprof_capture *cap, struct kprof_mapset *set)
{
	while (set && refcount_dec_and_test(&set->refs)) {
		struct kprof_mapset *older = set->index ? NULL : set->older;

		put_index(cap, set->index);
		put_file_of(cap, &set->change);
		kprof_entry_put(cap, set->description);
		kprof_table_uncharge(cap, sizeof(*set));
		kfree_rcu(set, rcu);
		set = older;
	}
}

/* Task context. Does not sleep. Takes over the reference to older, unless it returns NULL. */
struct kprof_mapset *kprof_mapset_change(struct kprof_capture *cap, struct kprof_mapset *older,
					 const struct kprof_range *change)
{
	struct kprof_mapset *set = kprof_table_alloc(cap, sizeof(*set), KPROF_GFP_ATOMIC);

	if (!set)
		return NULL;
	set->older = older;
	set->change = *change;
	get_file_of(change);
	refcount_set(&set->refs, 1);
	return set;
}

/* Returns the place of the first range that ends above addr. */
static __always_inline unsigned int search(const struct kprof_range *ranges, unsigned int nr,
					   unsigned long addr)
{
	unsigned int low = 0, high = nr;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (ranges[middle].end <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Any context, under RCU. Finds what is at addr, and how far that reaches to either side.
 * Returns false if the chain is too long to tell.
 */
bool kprof_mapset_find(const struct kprof_mapset *set, unsigned long addr,
		       struct kprof_range *found)
{
	static const struct kprof_range gap = { .end = ULONG_MAX, .kind = KPROF_NOT_CODE };
	const struct kprof_range *range = &gap;
	unsigned long start = 0, end = ULONG_MAX;
	unsigned int i, left = MAX_CHAIN;

	for (; set; set = set->older) {
		const struct kprof_index *index = READ_ONCE(set->index);

		if (likely(index)) {
			i = search(index->ranges, index->nr, addr);
			if (likely(i < index->nr && index->ranges[i].start <= addr)) {
				range = &index->ranges[i];
				break;
			}
			start = max(start, i ? index->ranges[i - 1].end : 0);
			end = min(end, i < index->nr ? index->ranges[i].start : ULONG_MAX);
			break;
		}
		if (!left--)
			return false;
		if (set->change.end <= addr) {
			start = max(start, set->change.end);
		} else if (set->change.start > addr) {
			end = min(end, set->change.start);
		} else {
			range = &set->change;
			break;
		}
	}
	*found = *range;
	found->start = max(start, range->start);
	found->end = min(end, range->end);
	return true;
}

/*
 * Under RCU. Whether any code from start to end passes the test. It errs towards yes: it may
 * try a range that a later change has replaced, and says yes if the chain is too long to tell.
 */
bool kprof_mapset_any(const struct kprof_mapset *set, unsigned long start, unsigned long end,
		      bool (*test)(const struct kprof_range *range, void *data), void *data)
{
	const struct kprof_index *index = NULL;
	unsigned int i, left = MAX_CHAIN;

	for (; set && !(index = READ_ONCE(set->index)); set = set->older) {
		const struct kprof_range *range = &set->change;

		if (!left--)
			return true;
		if (range->end <= start || range->start >= end)
			continue;
		if (range->kind != KPROF_NOT_CODE && test(range, data))
			return true;
		if (range->start <= start && range->end >= end)
			return false;
	}
	if (!index)
		return false;

	for (i = search(index->ranges, index->nr, start);
	     i < index->nr && index->ranges[i].start < end; i++) {
		if (test(&index->ranges[i], data))
			return true;
	}
	return false;
}

/* Lays change over nr sorted ranges, which have room for two more. Returns their new number. */
static unsigned int overlay(struct kprof_range *ranges, unsigned int nr,
			    const struct kprof_range *change)
{
	unsigned int first = search(ranges, nr, change->start), past = first, n = 0;
	struct kprof_range pieces[3];

	while (past < nr && ranges[past].start < change->end)
		past++;

	if (first < past && ranges[first].start < change->start) {
		pieces[n] = ranges[first];
		pieces[n++].end = change->start;
	}
	if (change->kind != KPROF_NOT_CODE)
		pieces[n++] = *change;
	if (first < past && ranges[past - 1].end > change->end) {
		pieces[n] = ranges[past - 1];
		pieces[n++].start = change->end;
	}

	memmove(ranges + first + n, ranges + past, (nr - past) * sizeof(*ranges));
	memcpy(ranges + first, pieces, n * sizeof(*ranges));
	return nr - (past - first) + n;
}

/* A JIT makes its pages executable one by one. Returns the new number of ranges. */
static unsigned int merge_anonymous(struct kprof_range *ranges, unsigned int nr)
{
	unsigned int i, kept = 0;

	for (i = 0; i < nr; i++) {
		if (kept && ranges[kept - 1].end == ranges[i].start &&
		    ranges[kept - 1].kind == KPROF_MAPPING_ANON &&
		    ranges[i].kind == KPROF_MAPPING_ANON)
			ranges[kept - 1].end = ranges[i].end;
		else
			ranges[kept++] = ranges[i];
	}
	return kept;
}

/* Under the mutex. Returns NULL if there is no memory. */
static struct kprof_index *fold(struct kprof_capture *cap, const struct kprof_mapset *set)
{
	const struct kprof_mapset *base;
	unsigned int i, nr, nr_changes = 0;
	struct kprof_range *ranges, *changes;
	struct kprof_index *index;

	for (base = set; base && !base->index; base = base->older)
		nr_changes++;
	nr = base ? base->index->nr : 0;

	ranges = kvmalloc_array(nr + 3 * nr_changes, sizeof(*ranges), KPROF_GFP_SLEEP);
	if (!ranges)
		return NULL;
	if (base)
		memcpy(ranges, base->index->ranges, nr * sizeof(*ranges));
	changes = ranges + nr + 2 * nr_changes;
	for (i = nr_changes; i--; set = set->older)
		changes[i] = set->change;

	for (i = 0; i < nr_changes; i++) {
		nr = overlay(ranges, nr, &changes[i]);
		cond_resched();
	}
	nr = merge_anonymous(ranges, nr);

	index = kprof_table_alloc(cap, struct_size(index, ranges, nr), KPROF_GFP_SLEEP);
	if (index) {
		refcount_set(&index->refs, 1);
		index->nr = nr;
		memcpy(index->ranges, ranges, nr * sizeof(*ranges));
		for (i = 0; i < nr; i++)
			get_file_of(&ranges[i]);
	}
	kvfree(ranges);
	return index;
}

/* Under the mutex. */
static struct kprof_index *index_of(struct kprof_capture *cap, struct kprof_mapset *set)
{
	struct kprof_index *index = set->index;

	if (index)
		return index;
	index = fold(cap, set);
	if (!index)
		return NULL;
	/* Pairs with the dependent loads of the lookups. One that is on the chain stays on it. */
	smp_store_release(&set->index, index);
	kprof_mapset_put(cap, set->older);
	return index;
}

/* Process context, with a reference. Gives the set an index; returns its length, or -ENOMEM. */
int kprof_mapset_index(struct kprof_capture *cap, struct kprof_mapset *set)
{
	struct kprof_index *index;

	mutex_lock(&cap->mapsets.mutex);
	index = index_of(cap, set);
	mutex_unlock(&cap->mapsets.mutex);
	return index ? index->nr : -ENOMEM;
}

/*
 * With interrupts off, but not in NMI. Gives the set an ID, whose MAPS a reader will have
 * before any record that is written from now on. Returns false if the set is being freed.
 */
bool kprof_mapset_use(struct kprof_capture *cap, struct kprof_mapset *set)
{
	raw_spin_lock(&cap->mapsets.lock);
	if (!set->id && refcount_inc_not_zero(&set->refs)) {
		llist_add(&set->undescribed, &cap->mapsets.undescribed);
		/* Pairs with the acquire in kprof_view_open(): who has the ID, has it queued. */
		smp_store_release(&set->id, kprof_table_next_id(cap));
	}
	raw_spin_unlock(&cap->mapsets.lock);
	return READ_ONCE(set->id);
}

static void release_description(struct kprof_capture *cap, struct kprof_entry *entry)
{
	put_index(cap, container_of(entry, struct description, entry)->index);
}

static const struct kprof_entry_ops description_ops = { .release = release_description };

/*
 * If the record has no room for all, those without a file are left out first. Then go those
 * that were mapped last: they lie above the program, and below the libraries that it began with.
 */
static void list_mappings(struct description *maps, const struct kprof_index *index,
			  unsigned int room)
{
	const struct kprof_range *range, *end = index->ranges + index->nr;
	unsigned int excess = index->nr - room, anon_excess = 0;

	for (range = index->ranges; range < end && anon_excess < excess; range++)
		anon_excess += range->kind == KPROF_MAPPING_ANON;
	excess -= anon_excess;

	for (range = index->ranges; range < end; range++) {
		if (range->kind == KPROF_MAPPING_ANON && anon_excess) {
			anon_excess--;
			continue;
		}
		if (excess && maps->rec.nr_mappings == PROGRAM_MAPPINGS) {
			excess--;
			continue;
		}
		maps->mappings[maps->rec.nr_mappings++] = (struct kprof_mapping){
			.start = range->start,
			.end = range->end,
			.offset = range->file ? range->start - range->origin : 0,
			.file = range->file ? range->file->entry.id : 0,
			.kind = range->kind,
		};
	}
}

/* Under the mutex. Traces have the ID already, so without memory the MAPS is an empty one. */
static void describe(struct kprof_capture *cap, struct kprof_mapset *set)
{
	struct kprof_index *index = index_of(cap, set);
	unsigned int nr = index ? min_t(unsigned int, index->nr, KPROF_MAX_MAPPINGS) : 0;
	struct description *maps = NULL;

	if (index)
		maps = kprof_entry_alloc(cap, struct_size(maps, mappings, nr), &description_ops,
					 KPROF_GFP_SLEEP);
	if (maps) {
		refcount_inc(&index->refs);
		maps->index = index;
		list_mappings(maps, index, nr);
	} else {
		maps = kprof_entry_alloc(cap, sizeof(*maps), &description_ops,
					 GFP_KERNEL | __GFP_NOFAIL);
	}

	maps->entry.id = set->id;
	maps->rec.id = set->id;
	maps->rec.rec.flags = maps->index && nr == index->nr ? 0 : KPROF_MAPS_CUT;
	maps->rec.mappings_offset = sizeof(maps->rec);
	maps->rec.mapping_size = sizeof(maps->mappings[0]);
	set->description = &maps->entry;
	kprof_entry_publish(cap, &maps->entry, &maps->rec, KPROF_RECORD_MAPS,
			    sizeof(maps->rec) + maps->rec.nr_mappings * sizeof(maps->mappings[0]));
}

/* Process context. Returns once each set that has an ID has its MAPS in the table's queue. */
void kprof_mapsets_describe(struct kprof_capture *cap)
{
	struct kprof_mapset *set, *next;
	struct llist_node *sets;

	mutex_lock(&cap->mapsets.mutex);
	/* Under the lock, so that all of them have their IDs. */
	raw_spin_lock_irq(&cap->mapsets.lock);
	sets = llist_del_all(&cap->mapsets.undescribed);
	raw_spin_unlock_irq(&cap->mapsets.lock);

	/* The oldest first, so that each index starts from the last. */
	llist_for_each_entry_safe(set, next, llist_reverse_order(sets), undescribed) {
		describe(cap, set);
		kprof_mapset_put(cap, set);
		cond_resched();
	}
	mutex_unlock(&cap->mapsets.mutex);
}

void kprof_mapsets_init(struct kprof_capture *cap)
{
	mutex_init(&cap->mapsets.mutex);
	raw_spin_lock_init(&cap->mapsets.lock);
}
