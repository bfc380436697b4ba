// SPDX-License-Identifier: GPL-2.0-only
/*
 * The bounded table of records that bypass the rings.
 *
 * A description whose last reference is gone is freed in two steps. First every
 * writer that may have seen it is waited for, and the heads are noted; so a pointer
 * to one is good for as long as interrupts are off. Then the tails must pass those
 * heads, after which no record names it.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "capture.h"

void kprof_table_init(struct kprof_table *table, long max_bytes)
{
	spin_lock_init(&table->lock);
	INIT_LIST_HEAD(&table->queue);
	INIT_LIST_HEAD(&table->given);
	table->reader = 1;
	table->max_bytes = max_bytes;
}

static void *allocate(struct kprof_table *table, size_t size, gfp_t gfp, bool bounded)
{
	void *memory;

	if (bounded && atomic_long_read(&table->bytes) + (long)size > table->max_bytes)
		return NULL;

	memory = gfpflags_allow_blocking(gfp) ? kvzalloc(size, gfp) : kzalloc(size, gfp);
	if (memory)
		atomic_long_add(size, &table->bytes);
	return memory;
}

/* Not in NMI or under scheduler locks. Zeroed memory within the table's bound, or NULL. */
void *kprof_table_alloc(struct kprof_capture *cap, size_t size, gfp_t gfp)
{
	void *memory = allocate(&cap->table, size, gfp, !(gfp & __GFP_NOFAIL));

	if (!memory)
		atomic64_inc(&cap->names_missed);
	return memory;
}

/* Any context. For whoever frees such memory. */
void kprof_table_uncharge(struct kprof_capture *cap, size_t size)
{
	atomic_long_sub(size, &cap->table.bytes);
}

/* Any context. */
u64 kprof_table_next_id(struct kprof_capture *cap)
{
	return atomic64_inc_return(&cap->table.last_id);
}

static void init_entry(struct kprof_entry *entry, size_t size, const struct kprof_entry_ops *ops)
{
	INIT_LIST_HEAD(&entry->node);
	entry->bytes = size;
	entry->ops = ops;
}

static void destroy(struct kprof_capture *cap, struct kprof_entry *entry)
{
	entry->ops->release(cap, entry);
	kprof_table_uncharge(cap, entry->bytes);
	kvfree(entry);
}

/* Not in NMI or under scheduler locks. A zeroed description with one reference, or NULL. */
void *kprof_entry_alloc(struct kprof_capture *cap, size_t size, const struct kprof_entry_ops *ops,
			gfp_t gfp)
{
	struct kprof_entry *entry = kprof_table_alloc(cap, size, gfp);

	if (!entry)
		return NULL;
	init_entry(entry, size, ops);
	entry->id = kprof_table_next_id(cap);
	refcount_set(&entry->refs, 1);
	return entry;
}

/* Not in NMI or under scheduler locks. */
void kprof_entry_publish(struct kprof_capture *cap, struct kprof_entry *entry, void *rec, u16 type,
			 size_t size)
{
	unsigned long flags;

	entry->rec = rec;
	entry->rec->type = type;
	entry->rec->size = size;

	spin_lock_irqsave(&cap->table.lock, flags);
	list_add_tail(&entry->node, &cap->table.queue);
	spin_unlock_irqrestore(&cap->table.lock, flags);
}

/* Any context. */
void kprof_entry_put(struct kprof_capture *cap, struct kprof_entry *entry)
{
	if (entry && refcount_dec_and_test(&entry->refs))
		llist_add(&entry->dying, &cap->table.dying);
}

/* Any context. */
void kprof_uses_put(struct kprof_capture *cap, const struct kprof_uses *uses)
{
	unsigned int i;

	for (i = 0; i < uses->nr; i++)
		kprof_entry_put(cap, uses->entries[i]);
}

/* Any context. */
void kprof_recent_clear(struct kprof_capture *cap, struct kprof_recent *recent)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(recent->cells); i++)
		kprof_recent_set(cap, &recent->cells[i], NULL);
}

static void release_note(struct kprof_capture *cap, struct kprof_entry *entry)
{
	kprof_uses_put(cap, &container_of(entry, struct kprof_note, entry)->uses);
}

static const struct kprof_entry_ops note_ops = { .release = release_note };

/*
 * Process context. It has room for this many uses. A note that a reader is about to take
 * may pass the table's bound.
 */
struct kprof_note *kprof_note_alloc(struct kprof_capture *cap, size_t size, unsigned int nr_uses,
				    bool awaited)
{
	size_t bytes = sizeof(struct kprof_note) + size + nr_uses * sizeof(struct kprof_entry *);
	struct kprof_note *note = allocate(&cap->table, bytes, KPROF_GFP_SLEEP, !awaited);

	if (!note)
		return NULL;
	init_entry(&note->entry, bytes, &note_ops);
	note->uses.entries = (void *)note->rec + size;
	return note;
}

void kprof_note_publish(struct kprof_capture *cap, struct kprof_note *note, u16 type, size_t size)
{
	kprof_entry_publish(cap, &note->entry, note->rec, type, size);
}

/* For one that was not published. */
void kprof_note_free(struct kprof_capture *cap, struct kprof_note *note)
{
	destroy(cap, &note->entry);
}

/* A reader that leaves takes its descriptions along, so the next needs them again. */
void kprof_table_set_reader(struct kprof_table *table, bool present)
{
	spin_lock_irq(&table->lock);
	table->has_reader = present;
	table->reader++;
	list_splice_init(&table->given, &table->queue);
	spin_unlock_irq(&table->lock);
}

bool kprof_table_empty(struct kprof_table *table)
{
	return list_empty(&table->queue);
}

static struct kprof_entry *pin_next(struct kprof_table *table)
{
	struct kprof_entry *entry;

	spin_lock_irq(&table->lock);
	entry = list_first_entry_or_null(&table->queue, struct kprof_entry, node);
	table->pinned = entry;
	spin_unlock_irq(&table->lock);
	return entry;
}

static void unpin(struct kprof_capture *cap, struct kprof_entry *entry, bool read)
{
	struct kprof_table *table = &cap->table;
	bool spent = read && !entry->id;

	spin_lock_irq(&table->lock);
	table->pinned = NULL;
	if (spent) {
		list_del(&entry->node);
	} else if (read) {
		entry->given_to = table->reader;
		list_move_tail(&entry->node, &table->given);
	}
	spin_unlock_irq(&table->lock);

	if (spent)
		destroy(cap, entry);
}

/* The reader's, one thread at a time. Returns the bytes copied, or -EFAULT if none could be. */
ssize_t kprof_table_read(struct kprof_capture *cap, char __user *buf, size_t room, bool *emptied)
{
	struct kprof_entry *entry;
	size_t done = 0;

	*emptied = false;
	while ((entry = pin_next(&cap->table))) {
		size_t size = entry->rec->size;
		bool fits = size <= room - done;
		bool read = fits && !copy_to_user(buf + done, entry->rec, size);

		unpin(cap, entry, read);
		if (!read)
			return fits && !done ? -EFAULT : done;
		done += size;
	}
	*emptied = true;
	return done;
}

static void forget(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_table *table = &cap->table;
	struct kprof_note *note;
	bool keep, given;

	spin_lock_irq(&table->lock);
	/* A reader that maps the rings may have passed a use before it reads the description. */
	given = entry->given_to == table->reader;
	keep = table->pinned == entry || (table->has_reader && entry->rec && !given);
	if (!keep)
		list_del(&entry->node);
	spin_unlock_irq(&table->lock);

	if (keep) {
		llist_add(&entry->dying, &table->dying);
		return;
	}

	note = given ? kprof_note_alloc(cap, sizeof(struct kprof_forget), 0, true) : NULL;
	if (note) {
		((struct kprof_forget *)note->rec)->id = entry->id;
		kprof_note_publish(cap, note, KPROF_RECORD_FORGET, sizeof(struct kprof_forget));
	}
	destroy(cap, entry);
}

static bool tails_passed(struct kprof_capture *cap)
{
	unsigned int i;

	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		if ((long)(kprof_ring_tail(&cpu->ring) - cpu->collect_head) < 0)
			return false;
	}
	return true;
}

/* The worker's. Frees the descriptions that nothing can name any more. */
void kprof_table_collect(struct kprof_capture *cap)
{
	struct kprof_table *table = &cap->table;
	struct kprof_entry *entry, *next;
	unsigned int i;

	if (table->waiting && !tails_passed(cap))
		return;
	llist_for_each_entry_safe(entry, next, table->waiting, dying) {
		forget(cap, entry);
		cond_resched();
	}

	table->waiting = llist_del_all(&table->dying);
	if (!table->waiting)
		return;
	kprof_capture_quiesce(cap);
	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		cpu->collect_head = kprof_ring_head(&cpu->ring);
	}
}

/* Process context, when only entries still refer to entries. */
void kprof_table_destroy(struct kprof_capture *cap)
{
	struct kprof_table *table = &cap->table;
	struct kprof_entry *entry, *next;
	struct llist_node *dead;

	list_for_each_entry_safe(entry, next, &table->queue, node) {
		if (!entry->id) {
			list_del(&entry->node);
			destroy(cap, entry);
		}
		cond_resched();
	}

	dead = table->waiting;
	do {
		llist_for_each_entry_safe(entry, next, dead, dying) {
			list_del(&entry->node);
			destroy(cap, entry);
			cond_resched();
		}
		dead = llist_del_all(&table->dying);
	} while (dead);

	WARN_ON_ONCE(atomic_long_read(&table->bytes));
}
