// SPDX-License-Identifier: GPL-2.0-only
/*
 * FILE descriptions. A file is seen in an interrupt, named by a work item, and held
 * just long enough for the reader to ask for it, since holding it blocks umount.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "build_id.h"
#include "capture.h"
#include "worker.h"

#define HOLD_TIME (3 * HZ)
#define DELETED	  " (deleted)"

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_file_entry *file = container_of(entry, struct kprof_file_entry, entry);

	spin_lock_irq(&cap->table.lock);
	hash_del(&file->node);
	spin_unlock_irq(&cap->table.lock);
	kfree(entry->rec);
}

static const struct kprof_entry_ops ops = { .release = release };

/* From the page cache alone: a read could wait for ever on FUSE or NFS. */
static size_t read_build_id(struct file *file, void *scratch, u8 *id)
{
	struct page *page = find_get_page(file->f_mapping, 0);
	size_t size = 0;
	void *start;

	if (!page)
		return 0;
	if (PageUptodate(page)) {
		start = kmap_local_page(page);
		if (!copy_from_kernel_nofault(scratch, start, PATH_MAX))
			size = kprof_build_id_parse(scratch, PATH_MAX, id);
		kunmap_local(start);
	}
	put_page(page);
	return size;
}

static int describe(struct kprof_capture *cap, struct kprof_file_entry *file, char *scratch)
{
	const struct path *where = file_user_path(file->held);
	struct inode *inode = file->held->f_mapping->host;
	struct timespec64 mtime = inode_get_mtime(inode);
	const char *path = d_path(where, scratch, PATH_MAX);
	size_t len, size, suffix = strlen(DELETED);
	struct kprof_file *rec;
	bool deleted;

	if (IS_ERR(path))
		path = "";
	len = strlen(path);
	deleted = d_unhashed(where->dentry) && len > suffix &&
		  !strcmp(path + len - suffix, DELETED);
	if (deleted)
		len -= suffix;

	size = sizeof(*rec) + ALIGN(len + 1, sizeof(u64));
	rec = kzalloc(size, KPROF_GFP_SLEEP);
	if (!rec)
		return -ENOMEM;
	memcpy(rec + 1, path, len);
	rec->rec.flags = deleted ? KPROF_FILE_DELETED : 0;
	rec->id = file->entry.id;
	rec->ino = file->ino;
	rec->size = i_size_read(inode);
	rec->mtime_ns = timespec64_to_ns(&mtime);
	rec->ctime_ns = timespec64_to_ns(&file->ctime);
	rec->dev_major = MAJOR(inode->i_sb->s_dev);
	rec->dev_minor = MINOR(inode->i_sb->s_dev);
	rec->generation = file->generation;
	rec->path_offset = sizeof(*rec);
	rec->build_id_size = read_build_id(file->held, scratch, rec->build_id);

	file->entry.bytes += size;
	atomic_long_add(size, &cap->table.bytes);
	kprof_entry_publish(cap, &file->entry, rec, KPROF_RECORD_FILE, size);
	return 0;
}

static void name_files(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, files.namer);
	char *scratch = kmalloc(PATH_MAX, KPROF_GFP_SLEEP);
	struct kprof_file_entry *file, *next;

	llist_for_each_entry_safe(file, next, llist_del_all(&cap->files.unnamed), unnamed) {
		int err = scratch ? describe(cap, file, scratch) : -ENOMEM;

		spin_lock_irq(&cap->table.lock);
		file->named = true;
		if (err) {
			/* The next map set tries again. */
			hash_del(&file->node);
			atomic64_inc(&cap->names_missed);
		}
		spin_unlock_irq(&cap->table.lock);
		cond_resched();
	}
	kfree(scratch);
}

void kprof_files_init(struct kprof_capture *cap)
{
	INIT_WORK(&cap->files.namer, name_files);
}

/* Process context. Returns once every file seen so far is in the table's queue. */
void kprof_files_flush(struct kprof_capture *cap)
{
	flush_work(&cap->files.namer);
}

/* Under the table's lock. Holding takes a reference on the entry too. */
static void hold(struct kprof_capture *cap, struct kprof_file_entry *entry, struct file *file)
{
	entry->held_until = jiffies + HOLD_TIME;
	if (entry->held)
		return;
	entry->held = get_file(file);
	refcount_inc(&entry->entry.refs);
	hash_add(cap->files.held, &entry->id_node, entry->entry.id);
}

/* Not in NMI or under scheduler locks; the mapping pins file. Returns a reference, or NULL. */
struct kprof_file_entry *kprof_file_get(struct kprof_capture *cap, struct file *file, gfp_t gfp)
{
	struct address_space *mapping = file->f_mapping;
	struct kprof_files *files = &cap->files;
	struct kprof_file_entry *entry;
	unsigned long flags;

	spin_lock_irqsave(&cap->table.lock, flags);
	hash_for_each_possible(files->by_mapping, entry, node, (unsigned long)mapping) {
		if (kprof_file_is(entry, mapping) && kprof_entry_tryget(&entry->entry)) {
			hold(cap, entry, file);
			break;
		}
	}
	spin_unlock_irqrestore(&cap->table.lock, flags);
	if (entry)
		return entry;

	entry = kprof_entry_alloc(cap, sizeof(*entry), &ops, gfp);
	if (!entry)
		return NULL;
	entry->mapping = mapping;
	entry->ino = mapping->host->i_ino;
	entry->generation = mapping->host->i_generation;
	entry->ctime = inode_get_ctime(mapping->host);

	/* Queued under the lock, so that a flush covers it as soon as anyone can find it. */
	spin_lock_irqsave(&cap->table.lock, flags);
	hash_add(files->by_mapping, &entry->node, (unsigned long)mapping);
	hold(cap, entry, file);
	llist_add(&entry->unnamed, &files->unnamed);
	queue_work(kprof_workqueue, &files->namer);
	spin_unlock_irqrestore(&cap->table.lock, flags);
	return entry;
}

/* Process context. Drops the files whose time is up, or all that are named. */
void kprof_files_let_go(struct kprof_capture *cap, bool all)
{
	struct kprof_file_entry *entry;
	struct hlist_node *next;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(cap->files.held); i++) {
		if (hlist_empty(&cap->files.held[i]))
			continue;

		spin_lock_irq(&cap->table.lock);
		hlist_for_each_entry_safe(entry, next, &cap->files.held[i], id_node) {
			if (!entry->named || (!all && time_before(jiffies, entry->held_until)))
				continue;
			hash_del(&entry->id_node);
			/* The last fput() is always deferred, so the lock is no obstacle. */
			fput(entry->held);
			entry->held = NULL;
			kprof_entry_put(cap, &entry->entry);
		}
		spin_unlock_irq(&cap->table.lock);
	}
}

/* Process context. O_PATH asks nothing of the file system, and leaves permissions to the reopen. */
int kprof_file_open(struct kprof_capture *cap, u64 id)
{
	struct file *held = NULL, *opened;
	struct kprof_file_entry *entry;
	int fd;

	spin_lock_irq(&cap->table.lock);
	hash_for_each_possible(cap->files.held, entry, id_node, id) {
		if (entry->entry.id == id) {
			held = get_file(entry->held);
			break;
		}
	}
	spin_unlock_irq(&cap->table.lock);
	if (!held)
		return -ESTALE;

	opened = dentry_open(&held->f_path, O_PATH, current_cred());
	fput(held);
	if (IS_ERR(opened))
		return PTR_ERR(opened);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(opened);
	else
		fd_install(fd, opened);
	return fd;
}
