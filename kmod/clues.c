// SPDX-License-Identifier: GPL-2.0-only
/*
 * The probes that note in a slot what cannot be found out when its wait ends: who woke it,
 * where it was queued, and which kernel lock, page or disk it waits for. Most run under
 * scheduler locks. The others turn preemption off, which newer kernels do not do for them.
 */
#include <linux/blkdev.h>
#include <trace/events/lock.h>

#include "clues.h"
#include "packet.h"
#include "slot.h"
#include "waker.h"

#define for_each_slot_of(task, slot) \
	for ((slot) = kprof_slot_first(task); (slot); (slot) = kprof_slot_next(slot))

static noinline void note_wakers(struct kprof_slot *slot)
{
	const struct kprof_party *sender = kprof_packet_sender();
	/* The idle task only ever wakes on behalf of an interrupt. */
	bool by_task = sender ? sender->tid == current->pid : in_task() && current->pid;

	for (; slot; slot = kprof_slot_next(slot)) {
		if (sender) {
			slot->clues.waker = *sender;
		} else if (by_task) {
			kprof_party_note(&slot->clues.waker, current);
		} else {
			slot->clues.waker.tid = 0;
			slot->clues.waker.pid = KPROF_INTERRUPT;
		}
		if (slot->cap->set.flags & KPROF_CAPTURE_WAKERS && slot->task != current)
			kprof_waker_take(slot, by_task);
	}
}

/* In the waker, under the sleeper's pi_lock unless it wakes itself. */
void kprof_clues_waking(void *data, struct task_struct *task)
{
	struct kprof_slot *slot = kprof_slot_first(task);

	if (!slot)
		return;
	/* The usual case, kept free of calls so that it saves no registers. */
	if (likely(in_task() && current->pid && !kprof_slot_next(slot) &&
		   !(slot->cap->set.flags & KPROF_CAPTURE_WAKERS)))
		kprof_party_note(&slot->clues.waker, current);
	else
		note_wakers(slot);
}

/* Before the task's CPU changes. A sleeper that is placed as it wakes has not waited anywhere. */
void kprof_clues_migrate(void *data, struct task_struct *task, int to_cpu)
{
	struct kprof_slot *slot;
	unsigned int move;

	for_each_slot_of(task, slot) {
		if (READ_ONCE(slot->woken) == KPROF_NEVER || task_cpu(task) == to_cpu)
			continue;
		raw_spin_lock(&slot->lock);
		move = slot->clues.nr_moves++ % KPROF_NR_MOVES;
		slot->clues.moved_from[move] = task_cpu(task);
		slot->clues.moved_at[move] = kprof_now();
		raw_spin_unlock(&slot->lock);
	}
}

/* These two are also called for spinlocks, in any context, so they take none. */
void kprof_clues_contend(void *data, void *lock, unsigned int flags)
{
	struct kprof_slot *slot;

	if (flags & LCB_F_SPIN || !in_task())
		return;
	preempt_disable_notrace();
	for_each_slot_of(current, slot) {
		slot->clues.lock_flags = flags;
		WRITE_ONCE(slot->clues.lock, lock);
	}
	preempt_enable_notrace();
}

void kprof_clues_contended(void *data, void *lock, int result)
{
	struct kprof_slot *slot;

	preempt_disable_notrace();
	for_each_slot_of(current, slot) {
		if (slot->clues.lock == lock)
			WRITE_ONCE(slot->clues.lock, NULL);
	}
	preempt_enable_notrace();
}

static void note_refault(bool refault)
{
	struct kprof_slot *slot;

	preempt_disable_notrace();
	for_each_slot_of(current, slot)
		slot->clues.refault = refault;
	preempt_enable_notrace();
}

/* As a page is added to the page cache. workingset_refault() follows, if it had been evicted. */
void kprof_clues_page(void *data, kprof_cached_page *page)
{
	note_refault(false);
}

/* PSI counts only pages that were active, and in a cgroup that thrashes few get that far. */
int kprof_clues_refault(struct kprobe *probe, struct pt_regs *regs)
{
	note_refault(true);
	return 0;
}

#ifdef CONFIG_BLOCK
/* A stacked device passes the request on from the same task, so the lowest disk stands. */
void kprof_clues_bio(void *data, KPROF_BIO_ARGS(bio))
{
	struct kprof_slot *slot;

	if (!in_task())
		return;
	preempt_disable_notrace();
	for_each_slot_of(current, slot) {
		char *disk = slot->clues.disk;

		if (strscpy(disk, kprof_bio_disk(bio)->disk_name, KPROF_DISK_NAME_SIZE) < 0)
			*disk = '\0';
		/* Such as direct I/O, which adds no page. */
		if (slot->clues.refault &&
		    (bio_op(bio) != REQ_OP_READ || !bio_has_data(bio) || PageAnon(bio_page(bio))))
			slot->clues.refault = false;
	}
	preempt_enable_notrace();
}
#endif
