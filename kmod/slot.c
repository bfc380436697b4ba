// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which threads have slots. Targets are tested only here, when a thread is born, runs
 * exec or changes cgroup, and when the targets change; a switch or a sample just looks
 * the thread up. A slot that has ended stays in the hash until the worker reports it.
 */
#include <linux/cgroup.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "sched.h"
#include "slot.h"

/* The threads of a larger process change cgroup when the worker next runs. */
#define MAX_ATOMIC_MOVES 1024
/* A switch visits a thread's ended slots too, and it can make those at will by exec or moves. */
#define MAX_SLOTS_OF_THREAD 64

/* Keyed by the task's address alone, since exec can change its IDs. */
struct hlist_head kprof_slot_hash[1 << KPROF_SLOT_HASH_BITS];
static DEFINE_SPINLOCK(hash_lock);

static void free_slot(struct kprof_slot *slot)
{
	kprof_subject_release(slot->cap, &slot->subject);
	put_task_struct(slot->task);
	kfree(slot);
}

static bool has_room(struct kprof_capture *cap, const struct task_struct *task)
{
	struct kprof_slot *slot;
	unsigned int nr = 0;
	bool followed;

	rcu_read_lock();
	for (slot = kprof_slot_first(task); slot; slot = kprof_slot_next(slot))
		nr += slot->cap == cap;
	followed = kprof_slot_find(cap, task);
	rcu_read_unlock();

	if (nr >= MAX_SLOTS_OF_THREAD) {
		WRITE_ONCE(cap->needs_scan, true);
		return false;
	}
	return followed || atomic_read(&cap->nr_threads) < cap->set.max_threads;
}

static struct kprof_slot *alloc_slot(struct kprof_capture *cap, struct task_struct *task, gfp_t gfp)
{
	struct kprof_slot *slot;

	if (!has_room(cap, task))
		return NULL;
	slot = kzalloc(sizeof(*slot), gfp);
	if (!slot)
		return NULL;

	slot->subject.identity = kprof_identity_new(cap, task, gfp);
	if (!slot->subject.identity) {
		kfree(slot);
		return NULL;
	}
	raw_spin_lock_init(&slot->lock);
	slot->task = get_task_struct(task);
	slot->cap = cap;
	slot->random = get_random_u64();
	return slot;
}

/* Under slot->lock. */
void kprof_slot_end(struct kprof_slot *slot, u64 now)
{
	if (slot->until != KPROF_NEVER)
		return;
	WRITE_ONCE(slot->until, now);
	atomic_dec(&slot->cap->nr_threads);
	llist_add(&slot->ended, &slot->cap->ended);
}

/* These run under slots_lock. */
static void end_slot(struct kprof_slot *slot, u64 now)
{
	raw_spin_lock(&slot->lock);
	kprof_slot_end(slot, now);
	raw_spin_unlock(&slot->lock);
}

static void insert(struct kprof_slot *slot, u32 lineage, u64 now)
{
	struct kprof_capture *cap = slot->cap;

	slot->lineage = lineage;
	kprof_sched_prepare(slot, now);
	atomic_inc(&cap->nr_threads);
	list_add(&slot->node, &cap->slots);

	spin_lock(&hash_lock);
	hlist_add_head_rcu(&slot->hash_node, kprof_slot_bucket(slot->task));
	spin_unlock(&hash_lock);

	/* Pairs with the barrier in __schedule(): its probe finds the slot, or we see the state. */
	smp_mb();
	kprof_sched_adopt(slot);
}

static bool in_its_cgroup(const struct kprof_slot *slot)
{
	return slot->subject.identity->rec.cgroup_id == cgroup_id(task_dfl_cgroup(slot->task));
}

/* Returns whether the task needs a new slot, and *spare would not do. */
static bool settle(struct kprof_capture *cap, struct task_struct *task, u32 *lineage, bool exec,
		   struct kprof_slot **spare)
{
	struct kprof_slot *slot = kprof_slot_find(cap, task);
	bool wanted;
	u64 now;

	if (cap->end != KPROF_NEVER || READ_ONCE(task->__state) == TASK_DEAD)
		return false;

	if (slot && slot->lineage)
		*lineage = slot->lineage;
	wanted = kprof_targets_match(&cap->targets, task, lineage);
	if (slot && wanted && !exec && in_its_cgroup(slot)) {
		slot->lineage = *lineage;
		return false;
	}
	if (wanted && !(*spare && in_its_cgroup(*spare)))
		return true;

	/* One moment for both, so that no time falls between them. */
	now = kprof_now();
	if (slot)
		end_slot(slot, now);
	if (wanted) {
		insert(*spare, *lineage, now);
		*spare = NULL;
	}
	return false;
}

/*
 * Gives task the slot that the targets call for, or none; returns false if it could not.
 * Not in NMI or under scheduler locks, and the caller keeps task alive. Whoever calls
 * last sees the latest state.
 */
static bool sync(struct kprof_capture *cap, struct task_struct *task, u32 lineage, bool exec,
		 gfp_t gfp)
{
	struct kprof_slot *slot, *spare = NULL;
	bool needed, failed = false;
	unsigned long flags;

	do {
		rcu_read_lock();
		spin_lock_irqsave(&cap->slots_lock, flags);
		needed = settle(cap, task, &lineage, exec, &spare);
		slot = needed && failed ? kprof_slot_find(cap, task) : NULL;
		/* Better absent than under the wrong cgroup or program. */
		if (slot)
			end_slot(slot, kprof_now());
		spin_unlock_irqrestore(&cap->slots_lock, flags);
		rcu_read_unlock();

		if (spare)
			free_slot(spare);
		if (needed && failed)
			return false;
		spare = needed ? alloc_slot(cap, task, gfp) : NULL;
		failed = !spare;
	} while (needed);
	return true;
}

static void sync_or_count(struct kprof_capture *cap, struct task_struct *task, u32 lineage)
{
	if (!sync(cap, task, lineage, false, KPROF_GFP_ATOMIC))
		atomic64_inc(&cap->threads_missed);
}

/* Under RCU, with interrupts off. A process cannot gain threads while it is moved. */
void kprof_slot_move(struct kprof_capture *cap, struct task_struct *task, bool whole_process)
{
	unsigned int left = MAX_ATOMIC_MOVES;
	struct task_struct *thread;

	if (!whole_process) {
		sync_or_count(cap, task, 0);
		return;
	}
	/* for_each_thread() can name tasklist_lock, which is not exported. */
	list_for_each_entry_rcu(thread, &task->signal->thread_head, thread_node) {
		if (!left--) {
			WRITE_ONCE(cap->needs_scan, true);
			return;
		}
		sync_or_count(cap, thread, 0);
	}
}

/* Under RCU, in the parent, before the child first runs. */
void kprof_slot_fork(struct kprof_capture *cap, struct task_struct *child)
{
	struct kprof_slot *parent = kprof_slot_find(cap, current), *slot;
	u32 lineage = parent ? READ_ONCE(parent->lineage) : 0;
	struct kprof_mapset *set;

	/* The scan may not have reached the parent yet. */
	if (!lineage)
		kprof_targets_match(&cap->targets, current, &lineage);
	/* Most forks are nobody's target, and take no lock. */
	if (!kprof_targets_match(&cap->targets, child, &lineage))
		return;
	sync_or_count(cap, child, lineage);

	slot = kprof_slot_find(cap, child);
	set = parent ? READ_ONCE(parent->subject.proof.set) : NULL;
	if (slot && set && kprof_entry_tryget(&set->entry))
		kprof_proof_adopt(cap, &slot->subject.proof, set);
}

/* Under RCU, at the end of the current task's exec. */
void kprof_slot_exec(struct kprof_capture *cap)
{
	struct mm_struct *mm = current->mm;
	struct kprof_mapset *set;
	struct kprof_slot *slot;
	unsigned long flags;
	u32 lineage = 0;
	bool due;

	/* One that has no slot was counted as missed, or its new ID hid it from the scan. */
	due = kprof_targets_exec(&cap->targets) || kprof_slot_find(cap, current);
	if (!due && !kprof_targets_match(&cap->targets, current, &lineage))
		return;
	if (!sync(cap, current, lineage, true, KPROF_GFP_ATOMIC) && due)
		atomic64_inc(&cap->threads_missed);

	/* Now, because the loader is about to spend its time holding mmap_lock. */
	slot = kprof_slot_find(cap, current);
	if (!slot || !mmap_read_trylock(mm))
		return;
	set = kprof_mapset_take(cap, mm, KPROF_GFP_ATOMIC);
	mmap_read_unlock(mm);

	local_irq_save(flags);
	kprof_proof_adopt(cap, &slot->subject.proof, set);
	local_irq_restore(flags);
}

/* Under kprof_control_mutex. Syncs every thread; those born meanwhile are seen by the probes. */
void kprof_slots_scan(struct kprof_capture *cap)
{
	struct task_struct *task;
	struct pid *pid;
	s64 missed = 0;
	int nr = 1;

	/* The idle tasks share one description, and need no slot. */
	if (cap->targets.all && !cap->idle.identity)
		/* Pairs with the dependent loads of a sample. */
		smp_store_release(&cap->idle.identity,
				  kprof_identity_new(cap, &init_task, KPROF_GFP_SLEEP));

	for (;;) {
		rcu_read_lock();
		pid = find_ge_pid(nr, &init_pid_ns);
		nr = pid_nr(pid) + 1;
		task = get_pid_task(pid, PIDTYPE_PID);
		rcu_read_unlock();
		if (!pid)
			break;

		if (task) {
			missed += !sync(cap, task, 0, false, KPROF_GFP_SLEEP);
			put_task_struct(task);
		}
		cond_resched();
	}

	/* Those that were missed before have just been missed again. */
	atomic64_add(max(missed - atomic64_read(&cap->threads_missed), 0LL), &cap->threads_missed);
}

static void unhash(struct kprof_slot *slot)
{
	spin_lock_irq(&hash_lock);
	hlist_del_rcu(&slot->hash_node);
	spin_unlock_irq(&hash_lock);
}

/* Process context. Reports and frees the slots that have ended. */
void kprof_slots_reap(struct kprof_capture *cap)
{
	struct llist_node *ended = llist_del_all(&cap->ended);
	struct kprof_slot *slot, *next;

	if (!ended)
		return;
	/* In the order that they ended, so that a thread's last name comes last. */
	ended = llist_reverse_order(ended);
	/* For kprof_sched_freeze(). */
	synchronize_rcu();

	llist_for_each_entry(slot, ended, ended) {
		mutex_lock(&cap->report_mutex);
		kprof_checkpoint_retire(slot);
		spin_lock_irq(&cap->slots_lock);
		list_del(&slot->node);
		spin_unlock_irq(&cap->slots_lock);
		mutex_unlock(&cap->report_mutex);
		unhash(slot);
		cond_resched();
	}

	kprof_capture_quiesce(cap);
	llist_for_each_entry_safe(slot, next, ended, ended) {
		free_slot(slot);
		cond_resched();
	}
}

/* Process context, once the capture has stopped and its worker is gone. */
void kprof_slots_destroy(struct kprof_capture *cap)
{
	struct kprof_slot *slot, *next;

	list_for_each_entry(slot, &cap->slots, node) {
		unhash(slot);
		cond_resched();
	}
	kprof_capture_quiesce(cap);
	list_for_each_entry_safe(slot, next, &cap->slots, node) {
		free_slot(slot);
		cond_resched();
	}
}
