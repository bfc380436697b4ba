// SPDX-License-Identifier: GPL-2.0-only
/* CGROUP descriptions, made while a thread is in the cgroup: a removed one has no path. */
#include <linux/cgroup.h>
#include <linux/slab.h>

#include "capture.h"

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_cgroup_entry *cgroup = container_of(entry, struct kprof_cgroup_entry, entry);

	spin_lock_irq(&cap->table.lock);
	hash_del(&cgroup->node);
	spin_unlock_irq(&cap->table.lock);
}

static const struct kprof_entry_ops ops = { .release = release };

/* Not in NMI or under scheduler locks. To be freed with kfree(); cut at PATH_MAX. */
char *kprof_cgroup_path(struct cgroup *cgrp, gfp_t gfp)
{
	char *path, *buf = kzalloc(PATH_MAX, gfp);

	if (!buf)
		return NULL;
	cgroup_path(cgrp, buf, PATH_MAX - 1);
	path = kstrdup(buf, gfp);
	kfree(buf);
	return path;
}

/* Not in NMI or under scheduler locks. Returns a reference, or NULL if it has no description. */
struct kprof_cgroup_entry *kprof_cgroup_find(struct kprof_capture *cap, u64 id)
{
	struct kprof_cgroup_entry *cgroup;
	unsigned long flags;

	spin_lock_irqsave(&cap->table.lock, flags);
	hash_for_each_possible(cap->cgroups.hash, cgroup, node, id) {
		if (cgroup->rec.cgroup_id == id && kprof_entry_tryget(&cgroup->entry))
			break;
	}
	spin_unlock_irqrestore(&cap->table.lock, flags);
	return cgroup;
}

/* Under RCU; not in NMI or under scheduler locks. Returns a reference, or NULL. */
struct kprof_cgroup_entry *kprof_cgroup_get(struct kprof_capture *cap, struct cgroup *cgrp)
{
	struct kprof_cgroup_entry *cgroup = kprof_cgroup_find(cap, cgroup_id(cgrp));
	unsigned long flags;
	size_t size;
	char *path;

	if (cgroup)
		return cgroup;

	path = kprof_cgroup_path(cgrp, KPROF_GFP_ATOMIC);
	if (!path) {
		atomic64_inc(&cap->names_missed);
		return NULL;
	}
	size = ALIGN(strlen(path) + 1, sizeof(u64));
	cgroup = kprof_entry_alloc(cap, sizeof(*cgroup) + size, &ops, KPROF_GFP_ATOMIC);
	if (!cgroup)
		goto out;

	strscpy(cgroup->path, path, size);
	cgroup->rec.id = cgroup->entry.id;
	cgroup->rec.cgroup_id = cgroup_id(cgrp);
	cgroup->rec.path_offset = sizeof(cgroup->rec);
	kprof_entry_publish(cap, &cgroup->entry, &cgroup->rec, KPROF_RECORD_CGROUP,
			    sizeof(cgroup->rec) + size);

	/* Two CPUs may both get here, and two descriptions of one cgroup do no harm. */
	spin_lock_irqsave(&cap->table.lock, flags);
	hash_add(cap->cgroups.hash, &cgroup->node, cgroup->rec.cgroup_id);
	spin_unlock_irqrestore(&cap->table.lock, flags);
out:
	kfree(path);
	return cgroup;
}
