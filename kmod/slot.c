// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which threads have slots. Targets are tested only here, when a thread is born, runs
 * exec or changes cgroup or name, and when the targets change; a switch or a sample just
 * looks the thread up. A slot that ends during a wait stays in the hash until the thread
 * runs again or the worker reports it, so that the wait gets its stack.
 */
#include <linux/cgroup.h>
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "clock.h"
#include "sched.h"
#include "slot.h"
#include "worker.h"

/* A move has interrupts off, so the worker moves the other threads of a larger process. */
#define MAX_ATOMIC_MOVES 8
/* A switch visits a thread's ended slots too, and a sleeper can be moved any number of times. */
#define MAX_ENDED_SLOTS 3

/* Keyed by the task's address alone, since exec can change its IDs. */
struct hlist_head kprof_slot_hash[1 << KPROF_SLOT_HASH_BITS];
static DEFINE_RAW_SPINLOCK(hash_lock);
static struct kmem_cache *slot_cache;

static void free_slot(struct kprof_slot *slot)
{
	kprof_subject_release(slot->cap, &slot->subject);
	kmem_cache_free(slot_cache, slot);
}

static bool has_room(struct kprof_capture *cap, const struct task_struct *task)
{
	bool followed;

	if (atomic_read(&cap->nr_threads) < cap->set.max_threads)
		return true;
	rcu_read_lock();
	followed = kprof_slot_find(cap, task);
	rcu_read_unlock();
	return followed;
}

static struct kprof_slot *alloc_slot(struct kprof_capture *cap, struct task_struct *task,
				     bool fresh, gfp_t gfp)
{
	struct kprof_slot *slot;

	if (!has_room(cap, task))
		return NULL;
	slot = kmem_cache_zalloc(slot_cache, gfp);
	if (!slot)
		return NULL;

	slot->subject.identity = kprof_identity_new(cap, task, kprof_command_get(cap, task, fresh),
						    gfp);
	if (!slot->subject.identity) {
		kmem_cache_free(slot_cache, slot);
		return NULL;
	}
	raw_spin_lock_init(&slot->lock);
	slot->task = task;
	slot->cap = cap;
	return slot;
}

/* These two run under slot->lock, while the slot has its task. */
void kprof_slot_end(struct kprof_slot *slot, u64 now)
{
	if (slot->until != KPROF_NEVER)
		return;
	kprof_identity_names(READ_ONCE(slot->subject.identity), slot->task, &slot->last_names);
	WRITE_ONCE(slot->until, now);
	atomic_dec(&slot->cap->nr_threads);
	llist_add(&slot->ended, &slot->cap->ended);
}

void kprof_slot_detach(struct kprof_slot *slot)
{
	kprof_sched_settle(slot);
	raw_spin_lock(&hash_lock);
	hlist_del_init_rcu(&slot->hash_node);
	raw_spin_unlock(&hash_lock);
}

static void detach_unless_done(struct kprof_slot *slot)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&slot->lock, flags);
	if (kprof_slot_has_task(slot))
		kprof_slot_detach(slot);
	raw_spin_unlock_irqrestore(&slot->lock, flags);
}

/* These run under slots_lock. */
static void end_slot(struct kprof_slot *slot, u64 now)
{
	struct kprof_slot *older = slot;
	unsigned int nr = 1;

	raw_spin_lock(&slot->lock);
	kprof_slot_end(slot, now);
	if (slot->place == KPROF_PLACE_ON && kprof_slot_has_task(slot))
		kprof_slot_detach(slot);
	raw_spin_unlock(&slot->lock);

	/* Such a slot keeps its time, and loses only the stack of its last wait. */
	while ((older = kprof_slot_next(older))) {
		if (older->cap == slot->cap && ++nr > MAX_ENDED_SLOTS)
			detach_unless_done(older);
	}
}

static void insert(struct kprof_slot *slot, u32 lineage, u64 now)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_slot *first;

	slot->lineage = lineage;
	kprof_sched_prepare(slot, now);
	atomic_inc(&cap->nr_threads);
	list_add(&slot->node, &cap->slots);

	raw_spin_lock(&hash_lock);
	first = kprof_slot_first(slot->task);
	if (first)
		hlist_add_before_rcu(&slot->hash_node, &first->hash_node);
	else
		hlist_add_head_rcu(&slot->hash_node, kprof_slot_bucket(slot->task));
	raw_spin_unlock(&hash_lock);

	/*
	 * Pairs with the barrier in __schedule(): its probe finds the slot, or we see the state.
	 * Likewise with the one in kprof_clock_missed_targets().
	 */
	smp_mb();
	kprof_sched_adopt(slot);
	kprof_clocks_need(slot);
}

static bool in_its_cgroup(const struct kprof_slot *slot)
{
	return slot->subject.identity->rec.cgroup_id == cgroup_id(task_dfl_cgroup(slot->task));
}

/* Returns whether the task needs a new slot, and *spare would not do. */
static bool settle(struct kprof_capture *cap, struct task_struct *task, u32 *lineage, bool fresh,
		   u64 born, struct kprof_slot **spare)
{
	struct kprof_slot *slot = kprof_slot_find(cap, task);
	bool wanted;
	u64 now;

	if (cap->end != KPROF_NEVER || kprof_task_state(task) == TASK_DEAD)
		return false;

	if (slot && slot->lineage)
		*lineage = slot->lineage;
	wanted = kprof_targets_match(&cap->targets, task, lineage);
	if (slot && wanted && !fresh && in_its_cgroup(slot)) {
		slot->lineage = *lineage;
		return false;
	}
	if (wanted && !(*spare && in_its_cgroup(*spare)))
		return true;

	/*
	 * One moment for both, so that no time falls between them. A checkpoint that began during
	 * the fork does not have the child, which is then born after it.
	 */
	now = born && !slot ? max(born, cap->checkpoint.time) : kprof_now();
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
 * last sees the latest state. fresh: it was just born or ran exec, so no older slot will do.
 * born: the time of its birth, so that all captures agree on that; or 0.
 */
static bool sync(struct kprof_capture *cap, struct task_struct *task, u32 lineage, bool fresh,
		 u64 born, gfp_t gfp)
{
	struct kprof_slot *slot, *spare = fresh ? alloc_slot(cap, task, true, gfp) : NULL;
	bool needed, failed = false;
	unsigned long flags;

	do {
		rcu_read_lock();
		spin_lock_irqsave(&cap->slots_lock, flags);
		needed = settle(cap, task, &lineage, fresh, born, &spare);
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
		spare = needed ? alloc_slot(cap, task, fresh, gfp) : NULL;
		failed = !spare;
	} while (needed);
	return true;
}

static void move_one(struct kprof_capture *cap, struct task_struct *task)
{
	if (!sync(cap, task, 0, false, 0, KPROF_GFP_ATOMIC))
		atomic64_inc(&cap->threads_missed);
	kprof_space_follow(cap, task);
}

/* Under RCU, with interrupts off. A process cannot gain threads while it is moved. */
void kprof_slot_move(struct kprof_capture *cap, struct task_struct *task, bool whole_process)
{
	unsigned int left = MAX_ATOMIC_MOVES;
	struct task_struct *thread;

	if (!whole_process) {
		move_one(cap, task);
		return;
	}
	kprof_for_each_thread(task, thread) {
		if (!left--) {
			kprof_worker_scan(cap);
			return;
		}
		move_one(cap, thread);
	}
}

/* Under RCU, in the parent, before the child first runs. */
void kprof_slot_fork(struct kprof_capture *cap, struct task_struct *child, u64 now)
{
	struct kprof_slot *parent = kprof_slot_find(cap, current);
	u32 lineage = parent ? READ_ONCE(parent->lineage) : 0;
	bool wanted;

	/* The scan may not have reached the parent yet. */
	if (!lineage && READ_ONCE(cap->targets.nr_tasks))
		kprof_targets_match(&cap->targets, current, &lineage);
	/* Most forks are nobody's target, and take no lock. */
	wanted = kprof_targets_match(&cap->targets, child, &lineage);
	if (wanted && !sync(cap, child, lineage, true, now, KPROF_GFP_ATOMIC))
		atomic64_inc(&cap->threads_missed);
	kprof_space_fork(cap, child, wanted);
}

/* Under RCU, at the end of the current task's exec. */
void kprof_slot_exec(struct kprof_capture *cap)
{
	u32 lineage = 0;
	bool due, wanted;

	/* One that has no slot was counted as missed, or its new ID hid it from the scan. */
	due = kprof_targets_exec(&cap->targets) || kprof_slot_find(cap, current);
	wanted = due || kprof_targets_match(&cap->targets, current, &lineage);
	if (wanted && !sync(cap, current, lineage, true, 0, KPROF_GFP_ATOMIC) && due)
		atomic64_inc(&cap->threads_missed);
	kprof_space_exec(cap, wanted);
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
				  kprof_identity_new(cap, &init_task, NULL, KPROF_GFP_SLEEP));

	for (;;) {
		rcu_read_lock();
		pid = find_ge_pid(nr, &init_pid_ns);
		nr = pid_nr(pid) + 1;
		task = get_pid_task(pid, PIDTYPE_PID);
		rcu_read_unlock();
		if (!pid)
			break;

		if (task) {
			missed += !sync(cap, task, 0, false, 0, KPROF_GFP_SLEEP);
			rcu_read_lock();
			kprof_space_follow(cap, task);
			rcu_read_unlock();
			put_task_struct(task);
		}
		cond_resched();
	}

	/* Those that were missed before have just been missed again. */
	atomic64_add(max(missed - atomic64_read(&cap->threads_missed), 0LL), &cap->threads_missed);
}

/* Process context, before the stop. A parent can reap a thread that has yet to switch out. */
void kprof_slots_note_zombies(struct kprof_capture *cap)
{
	struct list_head *pos;

	/* New slots go in at the head, and the mutex keeps the others on the list. */
	mutex_lock(&cap->report_mutex);
	spin_lock_irq(&cap->slots_lock);
	pos = cap->end == KPROF_NEVER ? cap->slots.next : &cap->slots;
	spin_unlock_irq(&cap->slots_lock);

	for (; pos != &cap->slots; pos = pos->next) {
		struct kprof_slot *slot = list_entry(pos, struct kprof_slot, node);

		raw_spin_lock_irq(&slot->lock);
		if (slot->until == KPROF_NEVER && kprof_slot_has_task(slot) &&
		    READ_ONCE(slot->task->exit_state))
			slot->exited = true;
		raw_spin_unlock_irq(&slot->lock);
		cond_resched();
	}
	mutex_unlock(&cap->report_mutex);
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
		detach_unless_done(slot);
		cond_resched();
	}

	kprof_capture_quiesce(cap);
	llist_for_each_entry_safe(slot, next, ended, ended) {
		free_slot(slot);
		cond_resched();
	}
}

/* Process context, once the capture has stopped and its worker is gone, but not its probes. */
void kprof_slots_destroy(struct kprof_capture *cap)
{
	struct kprof_slot *slot, *next;

	list_for_each_entry(slot, &cap->slots, node) {
		detach_unless_done(slot);
		cond_resched();
	}
	kprof_capture_quiesce(cap);
	list_for_each_entry_safe(slot, next, &cap->slots, node) {
		free_slot(slot);
		cond_resched();
	}
}

int kprof_slots_init(void)
{
	slot_cache = KMEM_CACHE(kprof_slot, 0);
	return slot_cache ? 0 : -ENOMEM;
}

void kprof_slots_exit(void)
{
	kmem_cache_destroy(slot_cache);
}
