/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_TABLE_H
#define _KPROF_TABLE_H

#include <linux/hash.h>
#include <linux/list.h>
#include <linux/llist.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>

#include "kprof.h"

/* For every context that may allocate but not sleep. Failures are counted, not logged. */
#define KPROF_GFP_ATOMIC (GFP_ATOMIC | __GFP_NOWARN)
#define KPROF_GFP_SLEEP	 (GFP_KERNEL | __GFP_NOWARN)

struct kprof_capture;
struct kprof_entry;

struct kprof_entry_ops {
	/* Process context. Lets go of what the entry holds; the table frees it. */
	void (*release)(struct kprof_capture *cap, struct kprof_entry *entry);
};

/*
 * A record that bypasses the rings, at the start of whatever structure owns it: a
 * description, which lives until its last use is read, or a note, which is read once.
 */
struct kprof_entry {
	struct list_head node;
	struct llist_node dying;
	const struct kprof_entry_ops *ops;
	struct kprof_record *rec;
	u64 id; /* 0 in a note */
	refcount_t refs;
	u32 bytes;
	u64 given_to; /* the table's reader when it was last read */
};

/* References to the descriptions that a record names. */
struct kprof_uses {
	unsigned int nr;
	struct kprof_entry **entries;
};

struct kprof_note {
	struct kprof_entry entry;
	struct kprof_uses uses; /* the entries follow the record */
	u64 rec[];
};

#define KPROF_RECENT_BITS 12

/* A direct-mapped cache, for descriptions that nothing else keeps. Each cell is a reference. */
struct kprof_recent {
	struct kprof_entry *cells[1 << KPROF_RECENT_BITS];
};

struct kprof_table {
	spinlock_t lock; /* the lists and pinned; also the hash of cgroups */
	struct list_head queue; /* yet to be read */
	struct list_head given; /* descriptions that the reader has */
	struct kprof_entry *pinned; /* being copied to the reader */
	u64 reader; /* counts their comings and goings */
	bool has_reader;
	struct llist_head dying;
	struct llist_node *waiting; /* the worker's: dead, but perhaps named in a ring */
	atomic64_t last_id;
	atomic_long_t bytes;
	long max_bytes;
};

void kprof_table_init(struct kprof_table *table, long max_bytes);
void kprof_table_destroy(struct kprof_capture *cap);
void kprof_table_set_reader(struct kprof_table *table, bool present);
bool kprof_table_empty(struct kprof_table *table);
ssize_t kprof_table_read(struct kprof_capture *cap, char __user *buf, size_t room, bool *emptied);
void kprof_table_collect(struct kprof_capture *cap);

void *kprof_table_alloc(struct kprof_capture *cap, size_t size, gfp_t gfp);
void kprof_table_uncharge(struct kprof_capture *cap, size_t size);
u64 kprof_table_next_id(struct kprof_capture *cap);

void *kprof_entry_alloc(struct kprof_capture *cap, size_t size, const struct kprof_entry_ops *ops,
			gfp_t gfp);
void kprof_entry_publish(struct kprof_capture *cap, struct kprof_entry *entry, void *rec, u16 type,
			 size_t size);
void kprof_entry_put(struct kprof_capture *cap, struct kprof_entry *entry);

struct kprof_note *kprof_note_alloc(struct kprof_capture *cap, size_t size, unsigned int nr_uses,
				    bool awaited);
void kprof_note_publish(struct kprof_capture *cap, struct kprof_note *note, u16 type, size_t size);
void kprof_note_free(struct kprof_capture *cap, struct kprof_note *note);

void kprof_uses_put(struct kprof_capture *cap, const struct kprof_uses *uses);
void kprof_recent_clear(struct kprof_capture *cap, struct kprof_recent *recent);

/* Takes over a reference. */
static inline void kprof_uses_add(struct kprof_uses *uses, struct kprof_entry *entry)
{
	uses->entries[uses->nr++] = entry;
}

/* These three run in any context. What is in a cell lasts while interrupts are off. */
static inline struct kprof_entry **kprof_recent_cell(struct kprof_recent *recent, u32 key)
{
	return &recent->cells[hash_32(key, KPROF_RECENT_BITS)];
}

/* Takes over a reference. */
static inline void kprof_recent_set(struct kprof_capture *cap, struct kprof_entry **cell,
				    struct kprof_entry *entry)
{
	kprof_entry_put(cap, xchg(cell, entry));
}

/* The facts of waits get half of the table, so that they never cost a thread its slot. */
static inline bool kprof_table_has_room(const struct kprof_table *table)
{
	return atomic_long_read(&table->bytes) < table->max_bytes / 2;
}

/* For an entry that was found under the table's lock, or under RCU. */
static inline bool kprof_entry_tryget(struct kprof_entry *entry)
{
	return refcount_inc_not_zero(&entry->refs);
}

#endif /* _KPROF_TABLE_H */
