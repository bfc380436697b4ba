/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_FACTS_H
#define _KPROF_FACTS_H

#include <asm/unistd.h>

#include "party.h"
#include "resource.h"

#define KPROF_NR_MOVES 8
/* The most descriptions that the facts of one wait refer to. */
#define KPROF_FACTS_USES (KPROF_MAX_SHARES + 3)

/* In a kprof_party's pid, with no tid. */
#define KPROF_INTERRUPT U32_MAX

struct kprof_draft;
struct kprof_slot;

/* What the probes note in a slot, in case its wait gets a record. */
struct kprof_clues {
	struct kprof_party waker; /* the latest */
	/* Since it last slept for anything but I/O: */
	bool refault; /* the last page that it asked for had been evicted */
	char disk[KPROF_DISK_NAME_SIZE]; /* that it sent a request to */
	void *lock; /* a kernel lock that it is waiting for */
	unsigned int lock_flags;
	struct kprof_party holder; /* of the last mutex that it waited for, as the wait began */
	u32 holder_nr; /* its TID in the mutex, or 0 */
	u32 polled; /* the descriptor of its last poll() of just one, plus 1 */

	bool throttled; /* itself, by cpu.max, as this wait began */

	/* Its latest moves between run queues, under the slot's lock. */
	unsigned int nr_moves;
	u32 moved_from[KPROF_NR_MOVES];
	u64 moved_at[KPROF_NR_MOVES];
};

/* The facts of a wait that need a description, which cannot be made under scheduler locks. */
struct kprof_facts {
	struct kprof_party woken_by, owner;
	struct kprof_party holders[KPROF_MAX_SHARES]; /* one for each share */
	struct kprof_entry *resource;
	bool seek_owner; /* of a futex */
	u32 futex_value; /* that it expected */
};

/* facts.c */
void kprof_facts_note(struct kprof_draft *draft, struct task_struct *task,
		      struct kprof_resource_entry **spare);
void kprof_facts_describe(struct kprof_capture *cap, struct kprof_draft *draft,
			  struct kprof_uses *uses);
void kprof_facts_describe_owner(struct kprof_capture *cap, struct kprof_draft *draft,
				struct kprof_uses *uses);

/* blocked.c */
void kprof_blocked_note(struct kprof_draft *draft, struct task_struct *task,
			struct kprof_resource_entry **spare);
bool kprof_blocked_in_uring(struct task_struct *task);
void kprof_blocked_note_poll(struct kprof_clues *clues);

static __always_inline bool kprof_is_poll(int nr)
{
#ifdef __NR_poll
	if (nr == __NR_poll)
		return true;
#endif
	return nr == __NR_ppoll;
}

/* locks.c */
void kprof_locks_note_futex(struct kprof_draft *draft, const unsigned long *args);
void kprof_locks_note_holder(struct kprof_clues *clues);
void kprof_locks_note_kernel(struct kprof_draft *draft);
void kprof_locks_note_runtime(struct kprof_draft *draft, struct task_struct *task, u32 tid);
void kprof_locks_seek_owner(struct kprof_draft *draft, struct task_struct *task,
			    struct mm_struct *mm);

/* runnable.c */
void kprof_runnable_note(struct kprof_draft *draft, struct task_struct *task);

#endif /* _KPROF_FACTS_H */
