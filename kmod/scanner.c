// SPDX-License-Identifier: GPL-2.0-only
/*
 * The work item that scans address spaces and indexes their sets.
 *
 * A space is scanned when a capture first follows it, and again only if its set is in
 * doubt or has filled up with code that was unmapped, which no probe reports. A scan
 * corrects the set in place, so traces keep their names meanwhile.
 */
#include <linux/delay.h>

#include "capture.h"
#include "watch.h"
#include "worker.h"

#define RETRY_INTERVAL (HZ / 50)
/* A process can make its scan go back for ever, and others must have their turn. */
#define STEPS_PER_VISIT 256
/* A start waits for about this many milliseconds for locks that are busy. */
#define FLUSH_TRIES 100
/* A set is pruned when it has doubled since its last scan, and grown by this much. */
#define PRUNE_SLACK 256

/* Under space->lock. */
void kprof_scanner_restart(struct kprof_space *space)
{
	WRITE_ONCE(space->scan_epoch, READ_ONCE(kprof_watch_epoch));
	WRITE_ONCE(space->cursor, 0);
}

/* Any context, under RCU. Returns whether it was not on the queue. */
static bool enqueue(struct kprof_capture *cap, struct kprof_space *space)
{
	if (test_and_set_bit(KPROF_SPACE_QUEUED, &space->flags))
		return false;
	llist_add(&space->queued, &cap->spaces.queue);
	return true;
}

/* Under RCU; not in NMI or under scheduler locks. Has the scan finished and the set indexed. */
void kprof_scanner_queue(struct kprof_capture *cap, struct kprof_space *space)
{
	enqueue(cap, space);
	mod_delayed_work(kprof_workqueue, &cap->spaces.scanner, 0);
}

/* Under space->lock and RCU, after a change from addr up that the set may lack. */
void kprof_scanner_distrust(struct kprof_capture *cap, struct kprof_space *space,
			    unsigned long addr)
{
	WRITE_ONCE(space->epoch, KPROF_UNWATCHED);
	WRITE_ONCE(space->cursor, min(space->cursor, addr));
	kprof_scanner_queue(cap, space);
}

/* Any context, under RCU. Asks for a new scan; without may_wake, the worker starts it. */
void kprof_scanner_suspect(struct kprof_capture *cap, struct kprof_space *space, bool may_wake)
{
	set_bit(KPROF_SPACE_SUSPECT, &space->flags);
	if (enqueue(cap, space) && may_wake)
		queue_delayed_work(kprof_workqueue, &cap->spaces.scanner, 1);
}

/* Indexes the space's set. Returns its length or -ENOMEM, and in *changes what it covers. */
static int index_set(struct kprof_capture *cap, struct kprof_space *space, unsigned int *changes)
{
	struct kprof_mapset *set;
	int nr = 0;

	spin_lock(&space->lock);
	*changes = space->changes;
	set = space->set;
	if (set)
		refcount_inc(&set->refs);
	spin_unlock(&space->lock);

	if (set)
		nr = kprof_mapset_index(cap, set);
	kprof_mapset_put(cap, set);
	return nr;
}

/* Stops early at a busy lock or a lack of memory. Returns false if the process is gone. */
static bool scan(struct kprof_capture *cap, struct kprof_space *space)
{
	unsigned int left = STEPS_PER_VISIT;
	bool advanced = true;

	while (advanced && left-- && READ_ONCE(space->cursor) != KPROF_SCAN_DONE) {
		struct task_struct *task;
		unsigned int changes;

		/* Traces are using the set, and a step compares with it. */
		if (READ_ONCE(space->complete))
			index_set(cap, space, &changes);

		rcu_read_lock();
		task = kprof_space_lock_task(space);
		if (task) {
			advanced = kprof_vma_scan(cap, space, task->mm);
			kprof_space_unlock_task(task);
		}
		rcu_read_unlock();
		/* If only that thread has gone, the next trace asks again. */
		if (!task)
			return false;
		cond_resched();
	}
	return true;
}

/* Returns false if it has to be visited again. */
static bool visit(struct kprof_capture *cap, struct kprof_space *space)
{
	unsigned int changes;
	bool gone, done;
	int nr;

	spin_lock(&space->lock);
	if (test_and_clear_bit(KPROF_SPACE_SUSPECT, &space->flags) &&
	    (space->cursor == KPROF_SCAN_DONE || space->scan_epoch != READ_ONCE(kprof_watch_epoch)))
		kprof_scanner_restart(space);
	spin_unlock(&space->lock);

	gone = !scan(cap, space);
	nr = index_set(cap, space, &changes);

	spin_lock(&space->lock);
	if (space->cursor == KPROF_SCAN_DONE && nr >= 0) {
		if (!space->prune_at)
			space->prune_at = 2 * nr + PRUNE_SLACK;
		else if (nr >= space->prune_at)
			kprof_scanner_restart(space);
	}
	/* What was asked for while it was marked as queued is seen here. */
	done = nr >= 0 && space->changes == changes && (space->cursor == KPROF_SCAN_DONE || gone) &&
	       !test_bit(KPROF_SPACE_SUSPECT, &space->flags);
	if (done)
		clear_bit(KPROF_SPACE_QUEUED, &space->flags);
	spin_unlock(&space->lock);
	return done;
}

static void scan_queued(struct work_struct *work)
{
	struct kprof_spaces *spaces = container_of(work, struct kprof_spaces, scanner.work);
	struct kprof_capture *cap = container_of(spaces, struct kprof_capture, spaces);
	struct kprof_space *space, *next;

	/* Sleepers that are yet to be reported need their sets as they were at the stop. */
	if (READ_ONCE(cap->stopped))
		return;

	llist_for_each_entry_safe(space, next, llist_del_all(&spaces->queue), queued) {
		if (!visit(cap, space))
			llist_add(&space->queued, &spaces->queue);
	}
	if (!llist_empty(&spaces->queue))
		queue_delayed_work(kprof_workqueue, &spaces->scanner, RETRY_INTERVAL);
}

void kprof_scanner_init(struct kprof_capture *cap)
{
	INIT_DELAYED_WORK(&cap->spaces.scanner, scan_queued);
}

/* Process context. Waits for the scans that are queued, but not for a lock that is stuck. */
void kprof_scanner_flush(struct kprof_capture *cap)
{
	unsigned int i;

	for (i = 0; i < FLUSH_TRIES; i++) {
		flush_delayed_work(&cap->spaces.scanner);
		if (llist_empty(&cap->spaces.queue))
			return;
		usleep_range(500, 1000);
	}
}
