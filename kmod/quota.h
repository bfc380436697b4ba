/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_QUOTA_H
#define _KPROF_QUOTA_H

#include "compat.h"

struct kprobe;

/* What kprof_quota_find() gives, besides the level of a cgroup. */
#define KPROF_QUOTA_NONE    (-1)
#define KPROF_QUOTA_UNKNOWN (-2)

#ifdef CONFIG_CFS_BANDWIDTH
int kprof_quota_init(void);
void kprof_quota_exit(void);
void kprof_quota_start(void);
int kprof_quota_unthrottle(struct kprobe *probe, struct pt_regs *regs);
void kprof_quota_open(struct task_struct *task, bool was_running);
void kprof_quota_find(struct task_struct *task, unsigned int cpu, const u64 *times, int *levels,
		      unsigned int nr);

/*
 * The lowest of a task's groups that is throttled on its CPU, or NULL. Such a group is off
 * its run queue although it has threads queued, which may be others than this one.
 * Where tasks are throttled instead, it is the lowest that may be.
 */
static __always_inline struct sched_entity *kprof_throttled_group(struct task_struct *task)
{
	struct sched_entity *se = &task->se, *group;

	if (KPROF_THROTTLES_TASKS)
		return unlikely(kprof_task_throttled(task)) ? READ_ONCE(se->parent) : NULL;
	for (; (group = READ_ONCE(se->parent)); se = group) {
		if (unlikely(!READ_ONCE(group->on_rq)) &&
		    (READ_ONCE(se->on_rq) || READ_ONCE(group->runnable_weight)))
			break;
	}
	return group;
}

/* Under the task's run-queue lock, or RCU: when it has left its CPU, or has been queued. */
static __always_inline void kprof_quota_check(struct task_struct *task, bool was_running)
{
	if (unlikely(kprof_throttled_group(task)))
		kprof_quota_open(task, was_running);
}
#else
static inline int kprof_quota_init(void)
{
	return 0;
}

static inline void kprof_quota_exit(void)
{
}

static inline void kprof_quota_start(void)
{
}

static inline void kprof_quota_check(struct task_struct *task, bool was_running)
{
}

static inline void kprof_quota_find(struct task_struct *task, unsigned int cpu, const u64 *times,
				    int *levels, unsigned int nr)
{
}
#endif

#endif /* _KPROF_QUOTA_H */
