// SPDX-License-Identifier: GPL-2.0-only
/* The captures by name, and who reads each. Process context, and mmap_lock may be held. */
#include <linux/netlink.h>

#include "registry.h"

static DEFINE_MUTEX(registry_mutex);
/* Each holds a reference. Oldest first. */
static LIST_HEAD(captures);

static struct kprof_capture *find(const char *name)
{
	struct kprof_capture *cap;

	list_for_each_entry(cap, &captures, node) {
		if (!strcmp(cap->set.name, name))
			return cap;
	}
	return NULL;
}

/* Under kprof_control_mutex, which keeps the answer true until kprof_registry_add(). */
int kprof_registry_check(const char *name, struct netlink_ext_ack *ack)
{
	struct kprof_capture *cap;
	unsigned int nr = 0;
	int err = 0;

	mutex_lock(&registry_mutex);
	list_for_each_entry(cap, &captures, node)
		nr++;
	cap = find(name);
	if (cap && cap->stopped) {
		NL_SET_ERR_MSG(
			ack,
			"a stopped capture of that name has unread data: drain it, or stop --discard");
		err = -EBUSY;
	} else if (cap) {
		NL_SET_ERR_MSG(ack, "a capture of that name is running");
		err = -EEXIST;
	} else if (nr == KPROF_MAX_CAPTURES) {
		NL_SET_ERR_MSG(ack,
			       "there are " __stringify(KPROF_MAX_CAPTURES) " captures already");
		err = -ENOSPC;
	}
	mutex_unlock(&registry_mutex);
	return err;
}

int kprof_registry_may_read(const struct kprof_capture *cap, const struct kprof_reader *reader,
			    u32 flags)
{
	if (flags & ~(KPROF_ATTACH_UNWINDS | KPROF_ATTACH_NO_RINGS | KPROF_ATTACH_STACK_PARTS))
		return -EINVAL;
	if (READ_ONCE(reader->cap))
		return -EISCONN;
	if (READ_ONCE(cap->walked) && !reader->may_trace)
		return -EPERM;
	return reader->sees_kernel || cap->set.flags & KPROF_CAPTURE_NO_KERNEL ? 0 : -EPERM;
}

/* For a reader with these flags; 0 for none. */
void kprof_registry_choose_copies(struct kprof_capture *cap, u32 flags)
{
	u32 mode = cap->set.call_graph;
	bool wanted = mode == KPROF_CALL_GRAPH_AUTO && flags & KPROF_ATTACH_UNWINDS;

	WRITE_ONCE(cap->copy_stacks, wanted || mode == KPROF_CALL_GRAPH_COPY);
	WRITE_ONCE(cap->stack_parts, flags & KPROF_ATTACH_STACK_PARTS);
}

static void set_reader(struct kprof_capture *cap, struct kprof_reader *reader, u32 flags)
{
	cap->reader = reader;
	WRITE_ONCE(cap->reader_pid, reader ? current->tgid : 0);
	kprof_registry_choose_copies(cap, flags);
	kprof_walkers_use(cap, reader ? &reader->walkers : NULL);
	kprof_table_set_reader(&cap->table, reader);
}

static int bind(struct kprof_capture *cap, struct kprof_reader *reader, u32 flags)
{
	int err = kprof_registry_may_read(cap, reader, flags);

	if (err)
		return err;
	if (cap->reader)
		return -EBUSY;

	set_reader(cap, reader, flags);
	kref_get(&cap->refs);
	reader->flags = flags;
	/* Pairs with the acquire in bound(). */
	smp_store_release(&reader->cap, cap);
	return 0;
}

/* Names the capture, with its first reader if there is one. */
int kprof_registry_add(struct kprof_capture *cap, struct kprof_reader *reader, u32 flags)
{
	int err = 0;

	mutex_lock(&registry_mutex);
	if (reader)
		err = bind(cap, reader, flags);
	if (!err) {
		kref_get(&cap->refs);
		list_add_tail(&cap->node, &captures);
	}
	mutex_unlock(&registry_mutex);
	return err;
}

/* Frees the name. The caller has a reference of its own. */
void kprof_registry_remove(struct kprof_capture *cap)
{
	bool named;

	mutex_lock(&registry_mutex);
	named = !list_empty(&cap->node);
	list_del_init(&cap->node);
	mutex_unlock(&registry_mutex);
	if (named)
		kprof_capture_put(cap);
}

/* These two return a reference, or NULL. */
struct kprof_capture *kprof_registry_get(const char *name)
{
	struct kprof_capture *cap;

	mutex_lock(&registry_mutex);
	cap = find(name);
	if (cap)
		kref_get(&cap->refs);
	mutex_unlock(&registry_mutex);
	return cap;
}

struct kprof_capture *kprof_registry_next(u64 after)
{
	struct kprof_capture *cap, *found = NULL;

	mutex_lock(&registry_mutex);
	list_for_each_entry(cap, &captures, node) {
		if (cap->id > after) {
			kref_get(&cap->refs);
			found = cap;
			break;
		}
	}
	mutex_unlock(&registry_mutex);
	return found;
}

int kprof_registry_attach(struct kprof_reader *reader, const char *name, u32 flags)
{
	struct kprof_capture *cap;
	int err;

	mutex_lock(&registry_mutex);
	cap = find(name);
	if (reader->cap)
		err = -EISCONN;
	else
		err = cap ? bind(cap, reader, flags) : -ENOENT;
	mutex_unlock(&registry_mutex);
	return err;
}

int kprof_registry_add_walker(struct kprof_reader *reader, const struct kprof_walker *walker)
{
	int err;

	mutex_lock(&registry_mutex);
	err = kprof_walkers_add(&reader->walkers, walker);
	if (!err && reader->cap)
		kprof_walkers_use(reader->cap, &reader->walkers);
	mutex_unlock(&registry_mutex);
	return err;
}

/* The reader keeps its reference. */
void kprof_registry_detach(struct kprof_reader *reader)
{
	mutex_lock(&registry_mutex);
	set_reader(reader->cap, NULL, 0);
	mutex_unlock(&registry_mutex);
}
