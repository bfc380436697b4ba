// SPDX-License-Identifier: GPL-2.0-only
/*
 * RESOURCE descriptions. One is needed under the run-queue lock, where nothing can be
 * allocated, so each CPU has a spare in which the label is made. If no recent description
 * has that label, the spare becomes the new one. A work item then gives it its name, and
 * holds a file's mount until it has.
 */
#include <linux/fdtable.h>
#include <linux/jhash.h>
#include <linux/mount.h>
#include <linux/slab.h>

#include "capture.h"
#include "label.h"
#include "worker.h"

/* A mount is known by its address, which another may get once it has gone. */
#define PATH_LIFETIME HZ

struct kprof_resource_entry {
	struct kprof_entry entry;
	struct llist_node unnamed;
	unsigned long made; /* jiffies */
	struct kprof_label label;
};

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	kvfree(entry->rec);
}

static const struct kprof_entry_ops ops = { .release = release };

/* Not in NMI or under scheduler locks. */
void kprof_resource_refill(struct kprof_capture *cap, struct kprof_resource_entry **spare,
			   gfp_t gfp)
{
	if (likely(*spare))
		return;
	queue_work(kprof_workqueue, &cap->resources.namer);
	if (kprof_table_has_room(&cap->table))
		*spare = kprof_entry_alloc(cap, sizeof(**spare), &ops, gfp);
}

static struct kprof_entry *find_or_add(struct kprof_capture *cap,
				       struct kprof_resource_entry **spare)
{
	struct kprof_resource_entry *new = *spare, *old;
	struct kprof_label *label = &new->label;
	struct kprof_entry **cell;

	if (cap->set.flags & KPROF_CAPTURE_REDACT)
		kprof_label_redact(label);
	cell = kprof_recent_cell(&cap->resources.recent, jhash(label, label->size, 0));
	old = (void *)READ_ONCE(*cell);
	if (old && !memcmp(&old->label, label, label->size) &&
	    (!label->mount || jiffies - old->made < PATH_LIFETIME))
		return &old->entry;

	*spare = NULL;
	new->made = jiffies;
	mntget(label->mount);
	refcount_inc(&new->entry.refs);
	llist_add(&new->unnamed, &cap->resources.unnamed);
	kprof_recent_set(cap, cell, &new->entry);
	return &new->entry;
}

/*
 * These two run with interrupts off, for a task that cannot run. They return NULL, or a
 * description that lasts until the irq_work. If they use up *spare, the caller refills it.
 * io: the wait is for storage, which on a socket or a pipe is a fault on the call's buffer.
 */
struct kprof_entry *kprof_resource_of_fd(struct kprof_capture *cap,
					 struct kprof_resource_entry **spare,
					 struct task_struct *task, unsigned int fd, bool io)
{
	struct files_struct *files = task->files;
	struct kprof_entry *entry = NULL;

	/* The lock keeps the file open, whoever's it is, until we have its mount. */
	if (!*spare || !files || !spin_trylock(&files->file_lock))
		return NULL;
	if (kprof_label_fd(&(*spare)->label, task, fd) &&
	    (!io || (*spare)->label.kind <= KPROF_RESOURCE_DISK))
		entry = find_or_add(cap, spare);
	spin_unlock(&files->file_lock);
	return entry;
}

struct kprof_entry *kprof_resource_of_disk(struct kprof_capture *cap,
					   struct kprof_resource_entry **spare, const char *disk)
{
	if (!*spare)
		return NULL;
	kprof_label_print(&(*spare)->label, KPROF_RESOURCE_DISK, "/dev/%s", disk);
	return find_or_add(cap, spare);
}

/* Records refer to it already, so this must not fail. */
static void describe(struct kprof_capture *cap, struct kprof_resource_entry *resource)
{
	int len = kprof_label_name(&resource->label, cap->resources.name,
				   sizeof(cap->resources.name));
	struct kprof_resource *rec;
	size_t size = sizeof(*rec) + (len ? ALIGN(len + 1, sizeof(u64)) : 0);

	rec = kprof_table_alloc(cap, size, GFP_KERNEL | __GFP_NOFAIL);
	resource->entry.bytes += size;
	memcpy(rec + 1, cap->resources.name, len);
	rec->rec.flags = resource->label.flags;
	rec->id = resource->entry.id;
	rec->kind = resource->label.kind;
	rec->name_offset = len ? sizeof(*rec) : 0;
	kprof_entry_publish(cap, &resource->entry, rec, KPROF_RECORD_RESOURCE, size);
}

/* In a work item, since d_path() goes by the caller's root, and an exiting reader has none. */
static void name_resources(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, resources.namer);
	struct kprof_resource_entry *resource, *next;

	llist_for_each_entry_safe(resource, next, llist_del_all(&cap->resources.unnamed), unnamed) {
		describe(cap, resource);
		mntput(resource->label.mount);
		kprof_entry_put(cap, &resource->entry);
		cond_resched();
	}
}

/* Process context. Returns once every resource seen so far is in the table's queue. */
void kprof_resources_describe(struct kprof_capture *cap)
{
	if (!llist_empty(&cap->resources.unnamed))
		queue_work(kprof_workqueue, &cap->resources.namer);
	flush_work(&cap->resources.namer);
}

void kprof_resources_init(struct kprof_capture *cap)
{
	INIT_WORK(&cap->resources.namer, name_resources);
}

/* Process context, once no wait can be recorded any more. */
void kprof_resources_destroy(struct kprof_capture *cap)
{
	unsigned int i;

	kprof_resources_describe(cap);
	kprof_recent_clear(cap, &cap->resources.recent);
	kprof_entry_put(cap, (struct kprof_entry *)cap->checkpoint.spare);
	for_each_possible_cpu(i)
		kprof_entry_put(cap, (struct kprof_entry *)per_cpu_ptr(cap->cpus, i)->spare);
}
