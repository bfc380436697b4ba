// SPDX-License-Identifier: GPL-2.0-only
/*
 * FILE descriptions. A file is seen when it is mapped, and named by a work item. It is
 * held for a moment only, since that keeps its mount busy and its space if it is deleted.
 * That is long enough for a prompt reader to open the file of a short-lived program; for
 * a late one, the file is found again through a process that maps it.
 */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "build_id.h"
#include "capture.h"
#include "worker.h"

#define DELETED " (deleted)"
/* How long a reader waits for a process whose mmap_lock is busy. */
#define OPEN_PATIENCE (HZ / 50)

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_file_entry *file = container_of(entry, struct kprof_file_entry, entry);

	spin_lock(&cap->files.lock);
	hash_del(&file->node);
	hash_del(&file->id_node);
	spin_unlock(&cap->files.lock);
	kfree(entry->rec);
}

static const struct kprof_entry_ops ops = { .release = release };

/* From the page cache alone: a read could wait for ever on FUSE or NFS. */
static size_t read_build_id(struct inode *inode, void *scratch, u8 *id)
{
	struct page *page = find_get_page(inode->i_mapping, 0);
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
	const struct path *where = &file->hold.user_path;
	struct inode *inode = file->hold.inode;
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
	rec->build_id_size = read_build_id(inode, scratch, rec->build_id);

	file->entry.bytes += size;
	atomic_long_add(size, &cap->table.bytes);
	kprof_entry_publish(cap, &file->entry, rec, KPROF_RECORD_FILE, size);
	return 0;
}

/* Under the lock. */
static void start_clock(struct kprof_files *files, struct kprof_file_entry *entry)
{
	entry->held_until = jiffies + KPROF_FILE_HOLD_TIME;
	list_move_tail(&entry->queued, &files->held);
	queue_delayed_work(kprof_workqueue, &files->releaser, KPROF_FILE_HOLD_TIME);
}

static void name_files(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, files.namer);
	char *scratch = kmalloc(PATH_MAX, KPROF_GFP_SLEEP);
	struct kprof_files *files = &cap->files;
	struct kprof_file_entry *file;
	int err;

	spin_lock(&files->lock);
	while ((file = list_first_entry_or_null(&files->unnamed, typeof(*file), queued))) {
		spin_unlock(&files->lock);
		err = scratch ? describe(cap, file, scratch) : -ENOMEM;
		cond_resched();

		spin_lock(&files->lock);
		file->named = true;
		start_clock(files, file);
		if (err) {
			/* The next process to map it tries again. */
			hash_del(&file->node);
			atomic64_inc(&cap->names_missed);
		}
	}
	spin_unlock(&files->lock);
	kfree(scratch);

	/* The reader has little time to ask, and a MAPS tells it what to ask for. */
	kprof_mapsets_describe(cap);
	if (!kprof_table_empty(&cap->table))
		wake_up_interruptible(&cap->wait);
}

/* Process context. Drops the files whose time is up, or all. */
static void let_go(struct kprof_capture *cap, bool all)
{
	struct kprof_files *files = &cap->files;
	struct kprof_file_entry *entry;
	struct kprof_file_hold hold;

	spin_lock(&files->lock);
	while ((entry = list_first_entry_or_null(&files->held, typeof(*entry), queued))) {
		long left = entry->held_until - jiffies;

		if (!all && left > 0) {
			mod_delayed_work(kprof_workqueue, &files->releaser, left);
			break;
		}
		list_del_init(&entry->queued);
		hold = entry->hold;
		entry->hold.inode = NULL;
		spin_unlock(&files->lock);

		iput(hold.inode);
		path_put(&hold.path);
		path_put(&hold.user_path);
		kprof_entry_put(cap, &entry->entry);
		cond_resched();
		spin_lock(&files->lock);
	}
	spin_unlock(&files->lock);
}

static void release_expired(struct work_struct *work)
{
	let_go(container_of(work, struct kprof_capture, files.releaser.work), false);
}

void kprof_files_init(struct kprof_capture *cap)
{
	struct kprof_files *files = &cap->files;

	spin_lock_init(&files->lock);
	INIT_LIST_HEAD(&files->unnamed);
	INIT_LIST_HEAD(&files->held);
	INIT_WORK(&files->namer, name_files);
	INIT_DELAYED_WORK(&files->releaser, release_expired);
}

/* Process context. Returns once every file seen so far is in the table's queue. */
void kprof_files_flush(struct kprof_capture *cap)
{
	flush_work(&cap->files.namer);
}

/* Process context, once no file can be seen any more. */
void kprof_files_destroy(struct kprof_capture *cap)
{
	kprof_files_flush(cap);
	cancel_delayed_work_sync(&cap->files.releaser);
	let_go(cap, true);
}

/* Under the lock, with a reference to the entry. Holding takes another. */
static void hold(struct kprof_files *files, struct kprof_file_entry *entry, struct file *file)
{
	struct kprof_file_hold *hold = &entry->hold;

	if (!hold->inode) {
		hold->path = file->f_path;
		hold->user_path = *file_user_path(file);
		hold->inode = file->f_mapping->host;
		path_get(&hold->path);
		path_get(&hold->user_path);
		ihold(hold->inode);
		refcount_inc(&entry->entry.refs);
		if (!entry->named)
			list_add_tail(&entry->queued, &files->unnamed);
		/* Queued under the lock, so that a flush covers what anyone can find. */
		queue_work(kprof_workqueue, &files->namer);
	} else if (!path_equal(&hold->user_path, file_user_path(file))) {
		/* Or a file that containers share would keep the mount of one that has gone. */
		return;
	}
	if (entry->named)
		start_clock(files, entry);
}

/* Task context, under RCU; a mapping pins file. Returns false if it is not the entry's. */
bool kprof_file_hold(struct kprof_capture *cap, struct kprof_file_entry *entry, struct file *file)
{
	if (!kprof_file_same_inode(entry, file->f_mapping) || !kprof_entry_tryget(&entry->entry))
		return false;
	spin_lock(&cap->files.lock);
	hold(&cap->files, entry, file);
	spin_unlock(&cap->files.lock);
	kprof_entry_put(cap, &entry->entry);
	return true;
}

/* Under the lock. */
static struct kprof_file_entry *add(struct kprof_capture *cap, struct file *file)
{
	struct dentry *dentry = file_user_path(file)->dentry;
	struct address_space *mapping = file->f_mapping;
	struct kprof_file_entry *entry;

	entry = kprof_entry_alloc(cap, sizeof(*entry), &ops, KPROF_GFP_ATOMIC);
	if (!entry)
		return NULL;
	entry->mapping = mapping;
	entry->ino = mapping->host->i_ino;
	entry->generation = mapping->host->i_generation;
	entry->ctime = inode_get_ctime(mapping->host);
	spin_lock(&dentry->d_lock);
	strscpy(entry->name, dentry->d_name.name, sizeof(entry->name));
	spin_unlock(&dentry->d_lock);
	INIT_LIST_HEAD(&entry->queued);
	hash_add(cap->files.by_mapping, &entry->node, (unsigned long)mapping);
	hash_add(cap->files.by_id, &entry->id_node, entry->entry.id);
	return entry;
}

/* Task context; a mapping pins file. Does not sleep. Returns a reference, or NULL. */
struct kprof_file_entry *kprof_file_get(struct kprof_capture *cap, struct file *file)
{
	struct address_space *mapping = file->f_mapping;
	struct kprof_files *files = &cap->files;
	struct kprof_file_entry *entry;

	spin_lock(&files->lock);
	hash_for_each_possible(files->by_mapping, entry, node, (unsigned long)mapping) {
		if (kprof_file_is(entry, mapping) && kprof_entry_tryget(&entry->entry))
			break;
	}
	entry = entry ?: add(cap, file);
	if (entry)
		hold(files, entry, file);
	spin_unlock(&files->lock);
	return entry;
}

/* Returns a reference, or NULL. */
static struct kprof_file_entry *find_by_id(struct kprof_files *files, u64 id)
{
	struct kprof_file_entry *entry;

	spin_lock(&files->lock);
	hash_for_each_possible(files->by_id, entry, id_node, id) {
		if (entry->entry.id == id && kprof_entry_tryget(&entry->entry))
			break;
	}
	spin_unlock(&files->lock);
	return entry;
}

static bool get_held_path(struct kprof_files *files, struct kprof_file_entry *entry,
			  struct path *path)
{
	bool held;

	spin_lock(&files->lock);
	held = entry->hold.inode;
	if (held) {
		*path = entry->hold.path;
		path_get(path);
	}
	spin_unlock(&files->lock);
	return held;
}

static int get_path(struct kprof_capture *cap, u64 id, struct path *path)
{
	struct kprof_file_entry *entry = find_by_id(&cap->files, id);
	unsigned long deadline = jiffies + OPEN_PATIENCE;
	int err = -ESTALE;

	if (!entry)
		return err;
	while (!get_held_path(&cap->files, entry, path)) {
		err = kprof_vma_hold_file(cap, entry);
		if (err == -EAGAIN && time_before(jiffies, deadline))
			usleep_range(200, 400);
		else if (err)
			goto out;
	}
	err = 0;
out:
	kprof_entry_put(cap, &entry->entry);
	return err;
}

/* Process context. O_PATH asks nothing of the file system, and leaves permissions to the reopen. */
int kprof_file_open(struct kprof_capture *cap, u64 id)
{
	struct file *opened;
	struct path path;
	int fd = get_path(cap, id, &path);

	if (fd)
		return fd;
	opened = dentry_open(&path, O_PATH, current_cred());
	path_put(&path);
	if (IS_ERR(opened))
		return PTR_ERR(opened);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(opened);
	else
		fd_install(fd, opened);
	return fd;
}
