/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SPACE_H
#define _KPROF_SPACE_H

#include <linux/hashtable.h>
#include <linux/mm_types.h>
#include <linux/workqueue.h>

#include "mapset.h"

#define KPROF_SCAN_DONE ULONG_MAX

/* What one capture knows of one address space. Found under RCU. */
struct kprof_space {
	struct hlist_node node;
	const struct mm_struct *mm; /* compared, never followed */
	struct kprof_mapset *set; /* a reference */
	unsigned int epoch; /* the set is right while this is kprof_watch_epoch */
	bool complete; /* a scan has seen all of it */
	unsigned int walker; /* its index + 1, or 0 */
	unsigned int walkers_epoch; /* the capture's, when that was chosen */

	spinlock_t lock; /* all changes, but for flags */
	pid_t tgid; /* of a process that has it; 0 once it is gone */
	unsigned long cursor; /* where the scan goes on, or KPROF_SCAN_DONE */
	unsigned int scan_epoch; /* kprof_watch_epoch when that began */
	unsigned int changes;
	unsigned int prune_at; /* the length of index that calls for another scan */
	unsigned long exec_vm; /* the mm's, at the end of the last scan */
	unsigned long changed; /* jiffies */
	unsigned long own_step; /* jiffies when the process last advanced the scan itself */
	unsigned long first_use; /* jiffies when a trace last gave a set its ID */
	unsigned long wanted; /* the address of a file that a reader is asking for, or 0 */

	unsigned long flags;
	struct llist_node queued;
	struct rcu_head rcu;
};

/* kprof_space.flags */
enum {
	KPROF_SPACE_QUEUED, /* for the scanner, or to be freed */
	KPROF_SPACE_SUSPECT, /* to be scanned anew */
};

struct kprof_spaces {
	DECLARE_HASHTABLE(hash, 12);
	spinlock_t lock; /* changes to the hash */
	struct llist_head queue;
	struct delayed_work scanner;
};

/* Any context, under RCU or with interrupts off. */
static inline struct kprof_space *kprof_space_find(struct kprof_spaces *spaces,
						   const struct mm_struct *mm)
{
	struct kprof_space *space;

	hash_for_each_possible_rcu(spaces->hash, space, node, (unsigned long)mm, true) {
		if (space->mm == mm)
			break;
	}
	return space;
}

/* space.c */
void kprof_space_follow(struct kprof_capture *cap, struct task_struct *task);
void kprof_space_fork(struct kprof_capture *cap, struct task_struct *child, bool followed);
void kprof_space_exec(struct kprof_capture *cap, bool followed);
struct task_struct *kprof_space_lock_task(struct kprof_space *space);
void kprof_space_unlock_task(struct task_struct *task);
void kprof_spaces_init(struct kprof_capture *cap);
void kprof_spaces_sweep(struct kprof_capture *cap);
void kprof_spaces_destroy(struct kprof_capture *cap);

/* vma.c */
void kprof_vma_mapped(struct kprof_capture *cap, struct kprof_space *space,
		      struct vm_area_struct *vma);
void kprof_vma_exit(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm);
bool kprof_vma_scan(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm);
int kprof_vma_hold_file(struct kprof_capture *cap, struct kprof_file_entry *file);

/* scanner.c */
void kprof_scanner_init(struct kprof_capture *cap);
void kprof_scanner_queue(struct kprof_capture *cap, struct kprof_space *space);
void kprof_scanner_suspect(struct kprof_capture *cap, struct kprof_space *space, bool may_wake);
void kprof_scanner_restart(struct kprof_space *space);
void kprof_scanner_distrust(struct kprof_capture *cap, struct kprof_space *space,
			    unsigned long addr);
void kprof_scanner_flush(struct kprof_capture *cap);

#endif /* _KPROF_SPACE_H */
