/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernels. The KPROF_HAVE_* come from scripts/probe-kernel.sh. */
#ifndef _KPROF_COMPAT_H
#define _KPROF_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "kprof_probes.h"

#ifdef CONFIG_PREEMPT_RT
#error "kprof takes spinlocks in hard interrupts, which PREEMPT_RT does not allow"
#endif

#if !defined(CONFIG_PERF_EVENTS) || !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_CGROUPS) || \
	!defined(CONFIG_SMP) || !defined(CONFIG_STACKTRACE)
#error "kprof needs CONFIG_PERF_EVENTS, TRACEPOINTS, CGROUPS, SMP and STACKTRACE"
#endif

#ifndef KPROF_HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef KPROF_HAVE_FILE_USER_PATH
static inline const struct path *file_user_path(const struct file *file)
{
	return &file->f_path;
}
#endif

#ifndef KPROF_HAVE_INODE_GET_CTIME
#define inode_get_ctime(inode) ((inode)->i_ctime)
#endif

#ifndef KPROF_HAVE_INODE_GET_MTIME
#define inode_get_mtime(inode) ((inode)->i_mtime)
#endif

/* Whether a task that is on a run queue is there only until its lag has decayed. */
#ifdef KPROF_HAVE_SCHED_DELAYED
#define kprof_sched_delayed(task) READ_ONCE((task)->se.sched_delayed)
#else
#define kprof_sched_delayed(task) ((void)(task), false)
#endif

#ifdef KPROF_HAVE_U64_CLONE_FLAGS
#define kprof_clone_flags u64
#else
#define kprof_clone_flags unsigned long
#endif

/* Under RCU. for_each_thread() can name tasklist_lock, which is not exported. */
#define kprof_for_each_thread(task, thread) \
	list_for_each_entry_rcu(thread, &(task)->signal->thread_head, thread_node)

/* Whether a writer waits for the lock. It spins for some microseconds before it sleeps. */
static inline bool kprof_mmap_lock_wanted(struct mm_struct *mm)
{
#ifdef CONFIG_RWSEM_SPIN_ON_OWNER
	if (osq_is_locked(&mm->mmap_lock.osq))
		return true;
#endif
	return rwsem_is_contended(&mm->mmap_lock);
}

static inline bool kprof_in_memstall(const struct task_struct *task)
{
#ifdef CONFIG_PSI
	return task->in_memstall;
#else
	return false;
#endif
}

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0
#endif

#endif /* _KPROF_COMPAT_H */
