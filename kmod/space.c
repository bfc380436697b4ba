// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which address spaces a capture follows: those of its threads, and with wakers all.
 *
 * A space holds no reference to its mm, which is charged to the target, and the mm's
 * address will be used again. But every new mm passes the probe of fork or of exec
 * before it runs user code, and there the old owner's space is started afresh.
 */
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "slot.h"
#include "watch.h"
#include "worker.h"

/* How long a fork may take from copying the mappings to our probe. See inherit(). */
#define FORK_TIME (10 * HZ)

static bool follows_all(const struct kprof_capture *cap)
{
	return cap->set.flags & KPROF_CAPTURE_WAKERS;
}

/* Under RCU. A thread that had the space a moment ago, or NULL. */
static struct task_struct *find_task(const struct kprof_space *space)
{
	pid_t tgid = READ_ONCE(space->tgid);
	struct task_struct *leader, *thread;

	leader = tgid ? pid_task(find_pid_ns(tgid, &init_pid_ns), PIDTYPE_PID) : NULL;
	if (!leader)
		return NULL;
	kprof_for_each_thread(leader, thread) {
		const struct mm_struct *mm = READ_ONCE(thread->mm);

		if (mm)
			return mm == space->mm ? thread : NULL;
	}
	return NULL;
}

/*
 * Under RCU. Returns a thread whose ->mm is the space's, under task_lock(); or NULL. That
 * keeps the mm alive without a reference, which could end up as the last and delay the
 * release of all that the process had mapped.
 */
struct task_struct *kprof_space_lock_task(struct kprof_space *space)
{
	struct task_struct *task = find_task(space);

	if (!task)
		return NULL;
	task_lock(task);
	if (task->mm != space->mm) {
		task_unlock(task);
		return NULL;
	}
	/* sparse cannot follow a lock that is returned, so it is not told of these. */
	__release(&task->alloc_lock);
	return task;
}

void kprof_space_unlock_task(struct task_struct *task)
{
	__acquire(&task->alloc_lock);
	task_unlock(task);
}

/* Under space->lock. Returns the set that it had, for the caller to put. */
static struct kprof_mapset *start_afresh(struct kprof_space *space, pid_t tgid)
{
	struct kprof_mapset *old = space->set;

	WRITE_ONCE(space->set, NULL);
	WRITE_ONCE(space->walker, 0);
	WRITE_ONCE(space->tgid, tgid);
	WRITE_ONCE(space->complete, false);
	kprof_scanner_restart(space);
	WRITE_ONCE(space->epoch, space->scan_epoch);
	space->changes = 0;
	space->prune_at = 0;
	space->changed = jiffies - FORK_TIME;
	WRITE_ONCE(space->first_use, jiffies - KPROF_FILE_HOLD_TIME);
	return old;
}

/*
 * A cgroup move has interrupts off, under a lock that a softirq can come to wait for. That may
 * have interrupted the holder of one of ours, so a move only tries them, and else leaves a scan.
 */
static bool take(struct kprof_capture *cap, spinlock_t *lock)
{
	if (!irqs_disabled()) {
		spin_lock(lock);
	} else if (!spin_trylock(lock)) {
		kprof_worker_scan(cap);
		return false;
	}
	__release(lock);
	return true;
}

static void give(spinlock_t *lock)
{
	__acquire(lock);
	spin_unlock(lock);
}

/* Under RCU. Returns mm's space, locked; or NULL. A new one has no process. */
static struct kprof_space *lock_space(struct kprof_capture *cap, const struct mm_struct *mm,
				      bool create)
{
	struct kprof_space *space = kprof_space_find(&cap->spaces, mm);

	if ((!space && !create) || !take(cap, &cap->spaces.lock))
		return NULL;

	space = kprof_space_find(&cap->spaces, mm);
	if (!space && create) {
		space = kprof_table_alloc(cap, sizeof(*space), KPROF_GFP_ATOMIC);
		if (space) {
			space->mm = mm;
			spin_lock_init(&space->lock);
			start_afresh(space, 0);
			hash_add_rcu(cap->spaces.hash, &space->node, (unsigned long)mm);
		}
	}
	if (space && !take(cap, &space->lock))
		space = NULL;
	give(&cap->spaces.lock);
	return space;
}

/* Under RCU, in task context, for a task that may be followed by now. Its work is bounded. */
void kprof_space_follow(struct kprof_capture *cap, struct task_struct *task)
{
	const struct mm_struct *mm = READ_ONCE(task->mm);
	struct kprof_space *space;

	if (!mm || task->flags & PF_KTHREAD || !(follows_all(cap) || kprof_slot_find(cap, task)))
		return;
	space = lock_space(cap, mm, true);
	if (!space)
		return;

	if (space->tgid != task->tgid && !find_task(space)) {
		/* What it lists is stale if it was not kept up, so a scan must confirm it. */
		WRITE_ONCE(space->tgid, task->tgid);
		WRITE_ONCE(space->complete, false);
		kprof_scanner_restart(space);
		WRITE_ONCE(space->epoch, space->set ? KPROF_UNWATCHED : space->scan_epoch);
		kprof_scanner_queue(cap, space);
	}
	give(&space->lock);
}

/* Under space->lock, in the parent. */
static void inherit(struct kprof_space *space, struct kprof_space *parent)
{
	bool exact;

	spin_lock_nested(&parent->lock, SINGLE_DEPTH_NESTING);
	if (parent->set)
		refcount_inc(&parent->set->refs);
	/* Pairs with the dependent loads of the lookups. */
	smp_store_release(&space->set, parent->set);
	WRITE_ONCE(space->walker, parent->walker);
	WRITE_ONCE(space->walkers_epoch, parent->walkers_epoch);
	space->changes = parent->changes;
	space->prune_at = parent->prune_at;
	space->exec_vm = parent->exec_vm;

	/* The mappings were copied a while ago, and another thread may have changed them since. */
	exact = jiffies - parent->changed >= FORK_TIME;
	WRITE_ONCE(space->epoch, exact ? parent->epoch : KPROF_UNWATCHED);
	WRITE_ONCE(space->complete, parent->complete);
	if (exact && parent->cursor == KPROF_SCAN_DONE)
		WRITE_ONCE(space->cursor, KPROF_SCAN_DONE);
	spin_unlock(&parent->lock);
}

/* Under RCU, for a task whose mm is new. Returns its space if it is to be followed. */
static struct kprof_space *renew(struct kprof_capture *cap, struct task_struct *task, bool followed,
				 struct kprof_space *parent)
{
	struct kprof_space *space = lock_space(cap, task->mm, followed);
	struct kprof_mapset *old;

	if (!space)
		return NULL;
	old = start_afresh(space, followed ? task->tgid : 0);
	if (followed && parent)
		inherit(space, parent);
	give(&space->lock);
	kprof_mapset_put(cap, old);
	return followed ? space : NULL;
}

/*
 * Under RCU, before a task runs in its new mm, whose lock nobody is waiting for yet.
 * One step scans a program that has just been loaded, and the scanner does any more.
 */
static void begin_scan(struct kprof_capture *cap, struct kprof_space *space, struct mm_struct *mm)
{
	if (space && READ_ONCE(space->cursor) != KPROF_SCAN_DONE)
		kprof_vma_scan(cap, space, mm);
	if (space && READ_ONCE(space->cursor) != KPROF_SCAN_DONE)
		kprof_scanner_queue(cap, space);
}

/* Under RCU, in the parent, before the child first runs. followed: the child has a slot. */
void kprof_space_fork(struct kprof_capture *cap, struct task_struct *child, bool followed)
{
	struct kprof_space *parent;

	if (!child->mm)
		return;
	parent = kprof_space_find(&cap->spaces, current->mm);
	if (parent && !READ_ONCE(parent->tgid))
		parent = NULL;

	if (child->mm != current->mm)
		begin_scan(cap, renew(cap, child, followed || follows_all(cap), parent), child->mm);
	else if (!parent)
		kprof_space_follow(cap, child);
}

/* Under RCU, at the end of the current task's exec. */
void kprof_space_exec(struct kprof_capture *cap, bool followed)
{
	begin_scan(cap, renew(cap, current, followed || follows_all(cap), NULL), current->mm);
}

/* Under RCU. */
static bool is_needed(struct kprof_capture *cap, const struct kprof_space *space)
{
	struct task_struct *task = find_task(space), *thread;

	if (!task || follows_all(cap))
		return task;
	kprof_for_each_thread(task, thread) {
		if (kprof_slot_find(cap, thread))
			return true;
	}
	return false;
}

static void free_space(struct kprof_capture *cap, struct kprof_space *space)
{
	kprof_mapset_put(cap, space->set);
	kprof_table_uncharge(cap, sizeof(*space));
	kfree_rcu(space, rcu);
}

/* Under RCU. */
static void drop_unless_needed(struct kprof_capture *cap, struct kprof_space *space)
{
	struct kprof_mapset *old = NULL;
	bool dropped;

	spin_lock(&cap->spaces.lock);
	spin_lock(&space->lock);
	/* The bit keeps it off the scanner's queue for good. */
	dropped = !is_needed(cap, space) && !test_and_set_bit(KPROF_SPACE_QUEUED, &space->flags);
	if (dropped) {
		hash_del_rcu(&space->node);
		old = start_afresh(space, 0);
	}
	spin_unlock(&space->lock);
	spin_unlock(&cap->spaces.lock);

	kprof_mapset_put(cap, old);
	if (dropped)
		free_space(cap, space);
}

/* The worker's. Drops the spaces that no followed thread has, and renews those in doubt. */
void kprof_spaces_sweep(struct kprof_capture *cap)
{
	struct kprof_spaces *spaces = &cap->spaces;
	struct kprof_space *space;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(spaces->hash); i++) {
		if (hlist_empty(&spaces->hash[i]))
			continue;
		rcu_read_lock();
		hlist_for_each_entry_rcu(space, &spaces->hash[i], node) {
			unsigned int epoch = READ_ONCE(kprof_watch_epoch);

			kprof_walkers_match(cap, space);
			if (!is_needed(cap, space))
				drop_unless_needed(cap, space);
			else if (epoch != KPROF_UNWATCHED && epoch != READ_ONCE(space->scan_epoch))
				kprof_scanner_suspect(cap, space, true);
		}
		rcu_read_unlock();
		cond_resched();
	}
}

void kprof_spaces_init(struct kprof_capture *cap)
{
	spin_lock_init(&cap->spaces.lock);
	kprof_scanner_init(cap);
}

/* Process context, once no probe or trace can reach the capture. */
void kprof_spaces_destroy(struct kprof_capture *cap)
{
	struct kprof_space *space;
	struct hlist_node *next;
	unsigned int i;

	cancel_delayed_work_sync(&cap->spaces.scanner);
	hash_for_each_safe(cap->spaces.hash, i, next, space, node) {
		free_space(cap, space);
		cond_resched();
	}
}
