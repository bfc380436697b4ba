// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which lock a thread waits for, and who holds it. A futex has no owner that the kernel
 * knows of, so we read the words around it as glibc lays them out. They are the target's
 * and may hold anything; all that comes of them is a thread that exists in its process.
 */
#include <linux/mutex.h>
#include <linux/pid_namespace.h>
#include <linux/rwsem.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/syscall.h>
#include <trace/events/lock.h>
#include <uapi/linux/futex.h>

#include "facts.h"
#include "page.h"
#include "slot.h"

/* The kernel keeps flags in the low bits of an owner. In an rwsem's, the lowest means a reader. */
#define OWNER_FLAGS  7UL
#define READER_OWNED 1UL

struct glibc_mutex {
	u32 futex, count, owner, users, kind;
};

#define MUTEX_CONTENDED 2
#define MUTEX_KINDS	0x3f3 /* the type, robust, protocol, shared and elision bits */

struct glibc_rwlock {
	u32 readers, writers, phase_futex, writers_futex;
	u64 padding;
	u32 writer;
};

#define RWLOCK_WRITE_LOCKED 3

/* These two run in the contexts of kprof_facts_note(). */
void kprof_locks_note_futex(struct kprof_draft *draft, const unsigned long *args)
{
	u32 value = args[2];

	switch ((int)args[1] & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
		if (value == MUTEX_CONTENDED || value & FUTEX_WAITERS)
			draft->wait.lock_kind = KPROF_LOCK_MUTEX;
		else
			draft->wait.lock_kind = KPROF_LOCK_FUTEX;
		break;
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		draft->wait.lock_kind = KPROF_LOCK_PI;
		break;
	default:
		return;
	}
	draft->wait.lock = untagged_addr(args[0]);
	draft->facts.futex_value = value;
}

static struct task_struct *kernel_owner(void *lock, unsigned int flags)
{
	unsigned long owner = 0;

	if (flags & LCB_F_MUTEX) {
		owner = atomic_long_read(&((struct mutex *)lock)->owner);
	} else if (flags == LCB_F_READ || flags == LCB_F_WRITE) {
		owner = atomic_long_read(&((struct rw_semaphore *)lock)->owner);
		owner = owner & READER_OWNED ? 0 : owner;
	}
	return (struct task_struct *)(owner & ~OWNER_FLAGS);
}

void kprof_locks_note_kernel(struct kprof_draft *draft)
{
	const struct kprof_slot *slot = draft->slot;
	void *lock = READ_ONCE(slot->clues.lock);
	struct task_struct *owner;

	/* A PI futex is an rt_mutex within the kernel. */
	if (!lock || draft->wait.lock_kind == KPROF_LOCK_PI)
		return;
	draft->wait.lock_kind = KPROF_LOCK_KERNEL;
	draft->wait.lock = slot->cap->set.flags & KPROF_CAPTURE_NO_KERNEL ? 0 : (unsigned long)lock;

	/* Its waiter keeps the lock from being freed, and RCU its owner, as for a spinner. */
	owner = draft->facts.seek_owner ? kernel_owner(lock, slot->clues.lock_flags) : NULL;
	if (owner && owner != slot->task)
		kprof_party_note(&draft->facts.owner, owner);
}

/* Each of these returns the owner's TID in the target's PID namespace, or 0. */
static u32 mutex_owner(struct mm_struct *mm, unsigned long addr, u32 expected)
{
	struct glibc_mutex mutex;

	if (addr % sizeof(long) || kprof_page_copy(mm, &mutex, addr, sizeof(mutex)) ||
	    mutex.futex != expected || !mutex.users || mutex.kind & ~MUTEX_KINDS)
		return 0;
	/* A robust mutex has its owner in the futex too. */
	if (mutex.futex != MUTEX_CONTENDED && mutex.futex != (mutex.owner | FUTEX_WAITERS))
		return 0;
	return mutex.owner;
}

static u32 rwlock_owner(struct mm_struct *mm, unsigned long addr)
{
	unsigned long start = round_down(addr, 8) - offsetof(struct glibc_rwlock, phase_futex);
	struct glibc_rwlock rwlock;

	if (kprof_page_copy(mm, &rwlock, start, sizeof(rwlock)) || rwlock.padding ||
	    (rwlock.readers & RWLOCK_WRITE_LOCKED) != RWLOCK_WRITE_LOCKED)
		return 0;
	return rwlock.writer;
}

static u32 pi_owner(struct mm_struct *mm, unsigned long addr)
{
	u32 futex;

	return kprof_page_copy(mm, &futex, addr, sizeof(futex)) ? 0 : futex & FUTEX_TID_MASK;
}

static struct task_struct *find_thread(struct task_struct *task, u32 tid)
{
	struct pid_namespace *ns = task_active_pid_ns(task);

	return tid && ns ? pid_task(find_pid_ns(tid, ns), PIDTYPE_PID) : NULL;
}

/*
 * In the switch-out of a thread that waits on a futex. If its process is killed, as a deadlocked
 * one will be, the owner may be gone before this thread runs again.
 */
void kprof_locks_note_holder(struct kprof_clues *clues)
{
	struct glibc_mutex __user *mutex;
	struct task_struct *holder;
	unsigned long args[6];
	u32 tid;

	syscall_get_arguments(current, task_pt_regs(current), args);
	mutex = (void __user *)args[0];
	clues->holder_nr = 0;
	if ((u32)args[2] != MUTEX_CONTENDED ||
	    copy_from_user_nofault(&tid, &mutex->owner, sizeof(tid)))
		return;
	rcu_read_lock();
	holder = find_thread(current, tid);
	if (holder && same_thread_group(holder, current) && !(holder->flags & PF_EXITING)) {
		kprof_party_note(&clues->holder, holder);
		clues->holder_nr = tid;
	}
	rcu_read_unlock();
}

/* Under RCU. A thread that is younger than the wait may have been given a dead owner's TID. */
static bool note_owner(struct kprof_draft *draft, struct task_struct *task, u32 tid, u8 kind)
{
	const struct kprof_clues *clues = &draft->slot->clues;
	struct task_struct *owner = find_thread(task, tid);

	if (kind == KPROF_LOCK_MUTEX && tid && tid == clues->holder_nr && task == current &&
	    fatal_signal_pending(task)) {
		draft->facts.owner = clues->holder;
		return true;
	}
	if (!owner || owner->flags & PF_EXITING || owner->start_time > draft->wait.began)
		return false;
	/* The kernel vouches for a PI futex's owner, and makes the waiter that before it runs. */
	if (kind == KPROF_LOCK_PI ? owner == task : !same_thread_group(owner, task))
		return false;
	kprof_party_note(&draft->facts.owner, owner);
	draft->wait.lock_kind = kind;
	return true;
}

/* In the context of the next. A walker has recognised the futex, so any other guess was wrong. */
void kprof_locks_note_runtime(struct kprof_draft *draft, struct task_struct *task, u32 tid)
{
	draft->wait.lock_kind = KPROF_LOCK_RUNTIME;
	draft->facts.owner.tid = 0;
	rcu_read_lock();
	if (draft->facts.seek_owner && find_thread(task, tid) != task)
		note_owner(draft, task, tid, KPROF_LOCK_RUNTIME);
	rcu_read_unlock();
}

/* With interrupts off and the task's mm loaded; not in NMI or under scheduler locks. */
void kprof_locks_seek_owner(struct kprof_draft *draft, struct task_struct *task,
			    struct mm_struct *mm)
{
	unsigned long addr = draft->wait.lock;
	u8 kind = draft->wait.lock_kind;

	if (!draft->facts.seek_owner)
		return;
	rcu_read_lock();
	if (kind == KPROF_LOCK_PI)
		note_owner(draft, task, pi_owner(mm, addr), KPROF_LOCK_PI);
	else if ((kind == KPROF_LOCK_FUTEX || kind == KPROF_LOCK_MUTEX) &&
		 !note_owner(draft, task, mutex_owner(mm, addr, draft->facts.futex_value),
			     KPROF_LOCK_MUTEX))
		note_owner(draft, task, rwlock_owner(mm, addr), KPROF_LOCK_RWLOCK);
	rcu_read_unlock();
}
