/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_FILE_H
#define _KPROF_FILE_H

#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "table.h"

/* A FILE description. */
struct kprof_file_entry {
	struct kprof_entry entry;

	/* Addresses and inode numbers are reused, and files are rewritten in place. */
	const struct address_space *mapping; /* compared, never followed */
	unsigned long ino;
	u32 generation;
	struct timespec64 ctime;

	struct hlist_node node;
	struct llist_node unnamed;
	struct hlist_node id_node; /* these three while it is held */
	struct file *held;
	unsigned long held_until;
	bool named;
};

struct kprof_files {
	DECLARE_HASHTABLE(by_mapping, 10);
	DECLARE_HASHTABLE(held, 8);
	struct llist_head unnamed;
	struct work_struct namer;
};

void kprof_files_init(struct kprof_capture *cap);
void kprof_files_flush(struct kprof_capture *cap);
void kprof_files_let_go(struct kprof_capture *cap, bool all);
struct kprof_file_entry *kprof_file_get(struct kprof_capture *cap, struct file *file, gfp_t gfp);
int kprof_file_open(struct kprof_capture *cap, u64 id);

/* Any context. mapping must be alive if it is the entry's. */
static inline bool kprof_file_is(const struct kprof_file_entry *file,
				 const struct address_space *mapping)
{
	struct timespec64 ctime;

	if (file->mapping != mapping)
		return false;
	ctime = inode_get_ctime(mapping->host);
	return file->ino == mapping->host->i_ino && timespec64_equal(&file->ctime, &ctime) &&
	       file->generation == mapping->host->i_generation;
}

#endif /* _KPROF_FILE_H */
