/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernels. The KPROF_HAVE_* come from scripts/probe-kernel.sh. */
#ifndef _KPROF_COMPAT_H
#define _KPROF_COMPAT_H

#include <linux/blkdev.h>
#include <linux/cgroup.h>
#include <linux/fdtable.h>
#include <linux/fs.h>
#include <linux/irq_work.h>
#include <linux/mm.h>
#include <linux/perf_event.h>
#include <linux/pid_namespace.h>
#include <linux/sched.h>
#include <linux/sched/mm.h>
#include <linux/version.h>
#include <asm/unistd.h>
#include <uapi/linux/futex.h>

#include "kprof_probes.h"

#if KERNEL_VERSION(5, 10, 0) > LINUX_VERSION_CODE
#error "kprof needs Linux 5.10 or later"
#endif

#ifdef CONFIG_PREEMPT_RT
#error "kprof takes spinlocks in hard interrupts, which PREEMPT_RT does not allow"
#endif

#if !defined(CONFIG_PERF_EVENTS) || !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_CGROUPS) || \
	!defined(CONFIG_SMP) || !defined(CONFIG_STACKTRACE)
#error "kprof needs CONFIG_PERF_EVENTS, TRACEPOINTS, CGROUPS, SMP and STACKTRACE"
#endif

/* Tasks and the scheduler */

#ifdef KPROF_HAVE_TASK_STATE
#define kprof_task_state(task) READ_ONCE((task)->__state)
#else
#define kprof_task_state(task) ((unsigned int)READ_ONCE((task)->state))
#endif

/* By cgroup v1's freezer, or for a suspend. */
#ifdef TASK_FROZEN
#define kprof_task_frozen(task, state) ((void)(task), (state)&TASK_FROZEN)
#else
#define kprof_task_frozen(task, state) ((void)(state), (task)->flags & PF_FROZEN)
#endif

/* Whether a task that is on a run queue is there only until its lag has decayed. */
#ifdef KPROF_HAVE_SCHED_DELAYED
#define kprof_sched_delayed(task) READ_ONCE((task)->se.sched_delayed)
#else
#define kprof_sched_delayed(task) ((void)(task), false)
#endif

/* Whether cpu.max takes each task off the run queue, and not their group. */
#ifdef KPROF_HAVE_TASK_THROTTLED
#define KPROF_THROTTLES_TASKS	   true
#define kprof_task_throttled(task) READ_ONCE((task)->throttled)
#else
#define KPROF_THROTTLES_TASKS	   false
#define kprof_task_throttled(task) ((void)(task), false)
#endif

static inline bool kprof_in_memstall(const struct task_struct *task)
{
#ifdef CONFIG_PSI
	return task->in_memstall;
#else
	return false;
#endif
}

/* Under RCU. for_each_thread() can name tasklist_lock, which is not exported. */
#define kprof_for_each_thread(task, thread) \
	list_for_each_entry_rcu(thread, &(task)->signal->thread_head, thread_node)

#ifndef KPROF_HAVE_FIND_GE_PID
#define find_ge_pid(nr, ns) ((struct pid *)idr_get_next(&(ns)->idr, &(int){ nr }))
#endif

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0
#endif

/* The arguments of tracepoints */

#ifdef KPROF_HAVE_SWITCH_STATE
#define KPROF_SWITCH_ARGS(prev, next) \
	struct task_struct *prev, struct task_struct *next, unsigned int prev_state
#else
#define KPROF_SWITCH_ARGS(prev, next) struct task_struct *prev, struct task_struct *next
#endif

#ifdef KPROF_HAVE_BIO_QUEUE_ALONE
#define KPROF_BIO_ARGS(name) struct bio *name
#else
#define KPROF_BIO_ARGS(name) struct request_queue *queue, struct bio *name
#endif

#ifdef KPROF_HAVE_FILEMAP_FOLIO
#define kprof_cached_page struct folio
#else
#define kprof_cached_page struct page
#endif

#ifdef KPROF_HAVE_U64_CLONE_FLAGS
#define kprof_clone_flags u64
#else
#define kprof_clone_flags unsigned long
#endif

/* Without contention_begin, no lock is ever noted with these. */
#ifndef KPROF_HAVE_CONTENTION
#define LCB_F_SPIN  BIT(0)
#define LCB_F_READ  BIT(1)
#define LCB_F_WRITE BIT(2)
#define LCB_F_MUTEX BIT(5)
#endif

/* Cgroups */

static inline u64 kprof_cgroup_ancestor_id(struct cgroup *cgrp, int level)
{
#ifdef KPROF_HAVE_CGROUP_ANCESTORS
	return cgroup_id(cgrp->ancestors[level]);
#else
	return cgrp->ancestor_ids[level];
#endif
}

/* Process context. Returns a reference; or NULL or an error pointer. */
static inline struct cgroup *kprof_cgroup_from_id(u64 id)
{
#ifdef KPROF_HAVE_CGROUP_GET_FROM_ID
	return cgroup_get_from_id(id);
#else
	struct cgroup_subsys_state *css;

	rcu_read_lock();
	css_for_each_descendant_pre(css, &cgrp_dfl_root.cgrp.self) {
		if (cgroup_id(css->cgroup) == id && css_tryget_online(css))
			break;
	}
	rcu_read_unlock();
	return css ? css->cgroup : NULL;
#endif
}

/* Address spaces and pages */

#ifndef KPROF_HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, unsigned long set, unsigned long clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef KPROF_HAVE_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long addr)
{
	return find_vma_intersection(mm, addr, addr + 1);
}
#endif

#ifndef KPROF_HAVE_VMA_ITERATOR
struct vma_iterator {
	struct vm_area_struct *next;
};

static inline void vma_iter_init(struct vma_iterator *iter, struct mm_struct *mm,
				 unsigned long addr)
{
	iter->next = find_vma(mm, addr);
}

static inline struct vm_area_struct *vma_next(struct vma_iterator *iter)
{
	struct vm_area_struct *vma = iter->next;

	iter->next = vma ? vma->vm_next : NULL;
	return vma;
}
#endif

/* Whether a writer waits for the lock. It spins for some microseconds before it sleeps. */
static inline bool kprof_mmap_lock_wanted(struct mm_struct *mm)
{
#ifdef CONFIG_RWSEM_SPIN_ON_OWNER
	if (osq_is_locked(&mm->mmap_lock.osq))
		return true;
#endif
	return rwsem_is_contended(&mm->mmap_lock);
}

#ifndef KPROF_HAVE_MMPUT_ASYNC
extern struct workqueue_struct *kprof_workqueue;

static inline void kprof_mmput_work(struct work_struct *work)
{
	mmput(container_of(work, struct mm_struct, async_put_work));
}

/* The kernel uses the work item only once the last reference has gone. */
static inline void kprof_mmput_async(struct mm_struct *mm)
{
	if (atomic_add_unless(&mm->mm_users, -1, 1))
		return;
	INIT_WORK(&mm->async_put_work, kprof_mmput_work);
	queue_work(kprof_workqueue, &mm->async_put_work);
}

#define mmput_async kprof_mmput_async
#endif

/* The head of a compound page stands for all of it. */
#ifdef KPROF_HAVE_FOLIOS
#define kprof_page_head		    struct folio
#define kprof_head_of(page)	    page_folio(page)
#define kprof_page_swapbacked(page) folio_test_swapbacked(page_folio(page))
#define kprof_page_anon(page)	    folio_test_anon(page_folio(page))
#define kprof_head_pfn(head)	    folio_pfn(head)
#else
#define kprof_page_head		    struct page
#define kprof_head_of(page)	    compound_head(page)
#define kprof_page_swapbacked(page) PageSwapBacked(compound_head(page))
#define kprof_page_anon(page)	    PageAnon(page)
#define kprof_head_pfn(head)	    page_to_pfn(head)
#endif

#ifndef KPROF_HAVE_KMAP_LOCAL_PAGE
#define kmap_local_page(page) page_address(page)
#define kunmap_local(addr)    ((void)(addr))
#endif

#ifndef pte_leaf_size
#define pud_leaf_size(pud) ((void)(pud), PUD_SIZE)
#define pmd_leaf_size(pmd) ((void)(pmd), PMD_SIZE)
#define pte_leaf_size(pte) ((void)(pte), PAGE_SIZE)
#endif

/*
 * Where a page that is charged to a cgroup says so in its map count, it can only be mapped by its
 * frame number. That takes no reference, so the pages must outlast the VMA.
 */
static inline int kprof_map_charged_pages(struct vm_area_struct *vma, struct page **pages,
					  unsigned long nr)
{
#ifdef PG_kmemcg
	unsigned long i;
	int err = 0;

	for (i = 0; i < nr && !err; i++)
		err = remap_pfn_range(vma, vma->vm_start + i * PAGE_SIZE, page_to_pfn(pages[i]),
				      PAGE_SIZE, vma->vm_page_prot);
	return err;
#else
	return vm_insert_pages(vma, vma->vm_start, pages, &nr);
#endif
}

/* Files, sockets and disks */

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

#ifndef KPROF_HAVE_FILES_LOOKUP_FD_RAW
#define files_lookup_fd_raw __fcheck_files
#endif

#ifdef KPROF_HAVE_SOCK_FROM_FILE_ALONE
#define kprof_sock_from_file(file) sock_from_file(file)
#else
#define kprof_sock_from_file(file) sock_from_file(file, &(int){ 0 })
#endif

/*
 * Whether a connected Unix socket that has an address was bound to it. An accepted one has its
 * listener's, but is not hashed by it; or, before there was such a hash, shares it.
 */
#ifdef KPROF_HAVE_UNIX_BIND_HASH
/* The kernel's UNIX_HASH_MOD, which has become private. Abstract names are hashed above it. */
#define KPROF_UNIX_UNBOUND_MAX 255
#define kprof_unix_bound_itself(sk, peer_addr)                                         \
	((void)sizeof(peer_addr), READ_ONCE((sk)->sk_hash) > KPROF_UNIX_UNBOUND_MAX || \
					  !hlist_unhashed_lockless(&(sk)->sk_bind_node))
#else
#define kprof_unix_bound_itself(sk, peer_addr) \
	((sk)->sk_type == SOCK_DGRAM ||        \
	 ((peer_addr) && refcount_read(&unix_sk(sk)->addr->refcnt) == 1))
#endif

#ifdef KPROF_HAVE_BIO_BDEV
#define kprof_bio_disk(bio) ((bio)->bi_bdev->bd_disk)
#else
#define kprof_bio_disk(bio) ((bio)->bi_disk)
#endif

/* Interrupts and perf */

#ifndef in_hardirq
#define in_hardirq() in_irq()
#endif

#ifdef IRQ_WORK_INIT_HARD
#define kprof_init_hard_irq_work(work, func) (*(work) = IRQ_WORK_INIT_HARD(func))
#else
/* Without PREEMPT_RT, each is a hard one. */
#define kprof_init_hard_irq_work init_irq_work
#endif

#ifndef INIT_CSD
#define INIT_CSD(csd, function, data) \
	(*(csd) = (call_single_data_t){ .func = function, .info = data })
#endif

#ifndef KPROF_HAVE_IRQ_WORK_IS_PENDING
#define irq_work_is_pending(work) (atomic_read(&(work)->flags) & IRQ_WORK_PENDING)
#endif

/* The PERF_SAMPLE_* of the optional members that the PMU has set. */
static inline u64 kprof_sample_flags(const struct perf_sample_data *data)
{
#ifdef KPROF_HAVE_SAMPLE_FLAGS
	return data->sample_flags;
#else
	return PERF_SAMPLE_ADDR | (data->data_src.val == PERF_MEM_NA ? 0 : PERF_SAMPLE_DATA_SRC);
#endif
}

/* Numbers that are the same on both architectures */

#ifndef __NR_epoll_pwait2
#define __NR_epoll_pwait2 441
#endif

#ifndef __NR_futex_waitv
#define __NR_futex_waitv 449
#endif

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

#endif /* _KPROF_COMPAT_H */
