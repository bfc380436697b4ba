/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_MAPSET_H
#define _KPROF_MAPSET_H

#include <linux/mm_types.h>
#include <linux/workqueue.h>

#include "table.h"

#define KPROF_MAPSET_CACHE_BITS 10
#define KPROF_MAPSET_REQUESTS	16

/* A MAPS description. It never changes. */
struct kprof_mapset {
	struct kprof_entry entry;
	const struct mm_struct *mm; /* a hint, never followed */
	unsigned long exec_vm;
	struct kprof_file_entry **files; /* of each mapping, or NULL */
	struct kprof_maps rec;
	struct kprof_mapping mappings[];
};

struct kprof_mapsets {
	/* The newest set of each address space, for all its threads to share. */
	struct kprof_mapset *cache[1 << KPROF_MAPSET_CACHE_BITS];
	struct mm_struct *requests[KPROF_MAPSET_REQUESTS];
	struct work_struct refresher;
};

void kprof_mapsets_init(struct kprof_capture *cap);
void kprof_mapsets_trim(struct kprof_capture *cap);
void kprof_mapsets_destroy(struct kprof_capture *cap);

struct kprof_mapset *kprof_mapset_take(struct kprof_capture *cap, struct mm_struct *mm, gfp_t gfp);
struct kprof_mapset *kprof_mapset_cached(struct kprof_capture *cap, struct mm_struct *mm);
void kprof_mapset_request(struct kprof_capture *cap, struct mm_struct *mm);
bool kprof_mapset_matches(const struct kprof_mapset *set, unsigned int i, struct mm_struct *mm);
bool kprof_mapset_matches_all(const struct kprof_mapset *set, struct mm_struct *mm);
bool kprof_mapset_lock(struct mm_struct *mm, unsigned int tries);

static inline void kprof_mapset_put(struct kprof_capture *cap, struct kprof_mapset *set)
{
	if (set)
		kprof_entry_put(cap, &set->entry);
}

#endif /* _KPROF_MAPSET_H */
