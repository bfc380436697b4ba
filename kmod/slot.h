/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SLOT_H
#define _KPROF_SLOT_H

#include <linux/hash.h>
#include <linux/rculist.h>

#include "capture.h"

/* A bucket for each thread, at the default limit. */
#define KPROF_SLOT_HASH_BITS 18

enum kprof_place {
	KPROF_PLACE_OFF,
	KPROF_PLACE_ON,
	KPROF_PLACE_UNSURE, /* no switch was seen yet */
};

/*
 * One thread's time in one capture, for as long as it stays in one cgroup and program.
 *
 * It holds no reference to the task, whose memory is charged to the target. A slot leaves
 * the hash at the thread's last switch at the latest, so while it is there the task exists.
 */
struct kprof_slot {
	/* Lookups of other threads read these, so no switch may write their cache line. */
	struct hlist_node hash_node;
	struct task_struct *task;
	struct kprof_capture *cap;
	u32 lineage; /* the PID target that it descends from, or 0 */
	struct kprof_subject subject;
	struct list_head node;

	/*
	 * Guards down to lost_ns, but for woken and waker. Both switch probes take it,
	 * so its holder also keeps a thread that is off all CPUs from running.
	 */
	raw_spinlock_t lock ____cacheline_aligned;
	u8 place;
	u8 state; /* of the blocked part of this wait */
	bool exited;
	u32 cpu; /* that it left */
	u64 since; /* all before is accounted for */
	u64 began; /* this wait */
	u64 until; /* KPROF_NEVER while it is live */
	u64 woken; /* KPROF_NEVER while blocked; 0 if preempted */
	u64 waker;
	u64 switches;
	u64 ns[KPROF_NR_STATES];

	/* The clock of short waits is cut into strata, with a mark at random in each. */
	u64 to_mark;
	u64 stratum; /* the width of the next mark's */
	u64 past_mark; /* how much of it lies beyond the mark */
	u64 random;

	struct kprof_clues clues;

	u64 reported; /* where its next THREAD record starts */
	atomic64_t lost_ns[KPROF_NR_STATES];

	struct kprof_names last_names; /* once it has ended */
	struct llist_node ended;
};

extern struct hlist_head kprof_slot_hash[1 << KPROF_SLOT_HASH_BITS];

static inline struct hlist_head *kprof_slot_bucket(const struct task_struct *task)
{
	return &kprof_slot_hash[hash_ptr(task, KPROF_SLOT_HASH_BITS)];
}

/* These run under RCU, or with interrupts off. */
static __always_inline struct kprof_slot *kprof_slot_at(struct hlist_node __rcu **link)
{
	return hlist_entry_safe(rcu_dereference_raw(*link), struct kprof_slot, hash_node);
}

static __always_inline struct kprof_slot *kprof_slot_first(const struct task_struct *task)
{
	struct kprof_slot *slot = kprof_slot_at(&hlist_first_rcu(kprof_slot_bucket(task)));

	while (slot && unlikely(slot->task != task))
		slot = kprof_slot_at(&hlist_next_rcu(&slot->hash_node));
	return slot;
}

/* A thread's slots are next to each other, the newest first. */
static __always_inline struct kprof_slot *kprof_slot_next(struct kprof_slot *slot)
{
	struct kprof_slot *next = kprof_slot_at(&hlist_next_rcu(&slot->hash_node));

	return unlikely(next) && next->task == slot->task ? next : NULL;
}

/* Under slot->lock: whether slot->task may be followed. */
static inline bool kprof_slot_has_task(const struct kprof_slot *slot)
{
	return !hlist_unhashed_lockless(&slot->hash_node);
}

/* The thread's live slot in this capture, or NULL. */
static inline struct kprof_slot *kprof_slot_find(const struct kprof_capture *cap,
						 const struct task_struct *task)
{
	struct kprof_slot *slot = kprof_slot_first(task);

	while (slot && (slot->cap != cap || READ_ONCE(slot->until) != KPROF_NEVER))
		slot = kprof_slot_next(slot);
	return slot;
}

void kprof_slot_move(struct kprof_capture *cap, struct task_struct *task, bool whole_process);
void kprof_slot_fork(struct kprof_capture *cap, struct task_struct *child, u64 now);
void kprof_slot_exec(struct kprof_capture *cap);
void kprof_slot_end(struct kprof_slot *slot, u64 now);
void kprof_slot_detach(struct kprof_slot *slot);
int kprof_slots_init(void);
void kprof_slots_exit(void);
void kprof_slots_scan(struct kprof_capture *cap);
void kprof_slots_note_zombies(struct kprof_capture *cap);
void kprof_slots_reap(struct kprof_capture *cap);
void kprof_slots_destroy(struct kprof_capture *cap);

#endif /* _KPROF_SLOT_H */
