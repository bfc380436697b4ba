/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_MAPSET_H
#define _KPROF_MAPSET_H

#include <linux/mutex.h>

#include "table.h"

/* The kind of a range that holds no code. */
#define KPROF_NOT_CODE U32_MAX

struct kprof_file_entry;

/* What is mapped from start to end. */
struct kprof_range {
	unsigned long start, end;
	u64 origin; /* the address of the file's first byte */
	struct kprof_file_entry *file; /* a reference, if it is in a set */
	u32 kind; /* enum kprof_mapping_kind, or KPROF_NOT_CODE */
};

/* All the code of a set, in address order. */
struct kprof_index {
	refcount_t refs;
	unsigned int nr;
	struct rcu_head rcu;
	struct kprof_range ranges[];
};

/* The executable mappings of an address space at one moment. Read under RCU; NULL is empty. */
struct kprof_mapset {
	struct kprof_index *index; /* once it has one, the next two are not used */
	struct kprof_mapset *older; /* a reference, until then */
	struct kprof_range change;

	u64 id; /* of its MAPS; 0 until a trace uses it */
	struct kprof_entry *description;
	struct llist_node undescribed;
	refcount_t refs;
	struct rcu_head rcu;
};

struct kprof_mapsets {
	struct mutex mutex; /* making indexes and descriptions */
	raw_spinlock_t lock; /* giving a set its ID */
	struct llist_head undescribed;
};

void kprof_mapsets_init(struct kprof_capture *cap);
void kprof_mapsets_describe(struct kprof_capture *cap);

struct kprof_mapset *kprof_mapset_change(struct kprof_capture *cap, struct kprof_mapset *older,
					 const struct kprof_range *change);
void kprof_mapset_put(struct kprof_capture *cap, struct kprof_mapset *set);
int kprof_mapset_index(struct kprof_capture *cap, struct kprof_mapset *set);
bool kprof_mapset_use(struct kprof_capture *cap, struct kprof_mapset *set);

bool kprof_mapset_find(const struct kprof_mapset *set, unsigned long addr,
		       struct kprof_range *found);
bool kprof_mapset_any(const struct kprof_mapset *set, unsigned long start, unsigned long end,
		      bool (*test)(const struct kprof_range *range, void *data), void *data);

#endif /* _KPROF_MAPSET_H */
