/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_FILE_H
#define _KPROF_FILE_H

#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "kprof_walker.h"
#include "table.h"

#define KPROF_FILE_HOLD_TIME (HZ / 4)

/* Keeps a file's name and contents, but not its locks or its access for writing. */
struct kprof_file_hold {
	struct path path; /* to open */
	struct path user_path; /* to name; it differs under overlayfs */
	struct inode *inode; /* whose pages are mapped; NULL while nothing is held */
};

/* A FILE description. */
struct kprof_file_entry {
	struct kprof_entry entry;

	/* Addresses and inode numbers are reused, and files are rewritten in place. */
	const struct address_space *mapping; /* compared, never followed */
	unsigned long ino;
	u32 generation;
	struct timespec64 ctime;
	char name[KPROF_WALKER_FILE_SIZE]; /* without its directory, for walkers to match */

	struct hlist_node node, id_node;
	struct list_head queued; /* while it is held: on unnamed, then on held */
	struct kprof_file_hold hold;
	unsigned long held_until;
	bool named;
};

struct kprof_files {
	spinlock_t lock; /* all of this, and of each entry what follows name */
	DECLARE_HASHTABLE(by_mapping, 10);
	DECLARE_HASHTABLE(by_id, 10);
	struct list_head unnamed;
	struct list_head held; /* the first to expire first */
	struct work_struct namer;
	struct delayed_work releaser;
};

void kprof_files_init(struct kprof_capture *cap);
void kprof_files_flush(struct kprof_capture *cap);
void kprof_files_destroy(struct kprof_capture *cap);
struct kprof_file_entry *kprof_file_get(struct kprof_capture *cap, struct file *file);
bool kprof_file_hold(struct kprof_capture *cap, struct kprof_file_entry *entry, struct file *file);
int kprof_file_open(struct kprof_capture *cap, u64 id);

/* These two run in any context. mapping must be alive if it is the entry's. */
static inline bool kprof_file_same_inode(const struct kprof_file_entry *file,
					 const struct address_space *mapping)
{
	return file->mapping == mapping && file->ino == mapping->host->i_ino &&
	       file->generation == mapping->host->i_generation;
}

/* The same inode, and nothing has changed it. */
static inline bool kprof_file_is(const struct kprof_file_entry *file,
				 const struct address_space *mapping)
{
	struct timespec64 ctime;

	if (!kprof_file_same_inode(file, mapping))
		return false;
	ctime = inode_get_ctime(mapping->host);
	return timespec64_equal(&file->ctime, &ctime);
}

#endif /* _KPROF_FILE_H */
