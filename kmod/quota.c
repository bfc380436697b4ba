// SPDX-License-Identifier: GPL-2.0-only
/*
 * When cpu.max held which cgroup back on each CPU. No tracepoint tells either end.
 *
 * A throttle is seen to begin at the switch or wake-up that finds a group off its run
 * queue. A kprobe gives the end; looking again at the next switch would be late by a
 * neighbour's whole slice. The groups above a throttled one are off their queues too,
 * and may or may not be throttled themselves, so each gets a throttle that counts only
 * if the kprobe ends it. A throttle whose end was missed leaves its time unexplained.
 *
 * Since Linux 6.18 groups stay on their queues, and each task takes itself off as it returns to
 * user space. Then a throttle begins at that switch, for every one of its groups and in the same
 * way, and applies only to waits that began so.
 */
#include <linux/cgroup.h>
#include <linux/hashtable.h>
#include <linux/sched/rt.h>
#include <linux/slab.h>

#include "capture.h"
#include "quota.h"

#define NR_THROTTLES 256

struct throttle {
	struct hlist_node node; /* while it is open */
	const struct cfs_rq *queue; /* compared, never followed */
	struct throttles *log;
	u64 cgroup_id;
	u64 from, to; /* to is KPROF_NEVER while it is open */
	u16 level;
	bool seen; /* it was the lowest, so it is certain to have begun */
	bool lost; /* it ended at some time up to "to" */
};

/* One CPU's. */
struct throttles {
	raw_spinlock_t lock;
	unsigned int next;
	unsigned int nr_seen; /* that are open */
	u64 latest; /* of the ends */
	u64 forgotten; /* up to when throttles have been overwritten */
	struct throttle ring[NR_THROTTLES];
};

static DEFINE_PER_CPU(struct throttles *, throttles);
/* The open throttles, by queue. The lock comes before that of any CPU's. */
static DEFINE_HASHTABLE(open_throttles, 10);
static DEFINE_RAW_SPINLOCK(open_lock);

/* These four run under open_lock, and all but the first under the CPU's lock too. */
static struct throttle *find_open(const struct cfs_rq *queue)
{
	struct throttle *throttle;

	hash_for_each_possible(open_throttles, throttle, node, (unsigned long)queue) {
		if (throttle->queue == queue)
			break;
	}
	return throttle;
}

static void end(struct throttle *throttle, u64 now, bool lost)
{
	struct throttles *log = throttle->log;

	hash_del(&throttle->node);
	WRITE_ONCE(log->nr_seen, log->nr_seen - throttle->seen);
	throttle->lost = lost;
	throttle->to = lost && !throttle->seen ? throttle->from : now;
	WRITE_ONCE(log->latest, max(log->latest, throttle->to));
}

static struct throttle *begin(struct throttles *log, const struct cfs_rq *queue,
			      struct cgroup *cgrp, int level, u64 now)
{
	struct throttle *throttle = &log->ring[log->next++ % NR_THROTTLES];

	if (throttle->to == KPROF_NEVER)
		end(throttle, now, true);
	if (throttle->to != throttle->from)
		log->forgotten = max(log->forgotten, throttle->to);

	*throttle = (struct throttle){
		.queue = queue,
		.log = log,
		.cgroup_id = kprof_cgroup_ancestor_id(cgrp, level),
		.from = now,
		.to = KPROF_NEVER,
		.level = level,
	};
	hash_add(open_throttles, &throttle->node, (unsigned long)queue);
	return throttle;
}

static void mark_seen(struct throttle *throttle)
{
	WRITE_ONCE(throttle->log->nr_seen, throttle->log->nr_seen + !throttle->seen);
	throttle->seen = true;
}

static void end_open(struct throttle *throttle, u64 now, bool lost)
{
	raw_spin_lock(&throttle->log->lock);
	end(throttle, now, lost);
	raw_spin_unlock(&throttle->log->lock);
}

/* Under RCU. The task's cgroup in the hierarchy that has the cpu controller. */
static struct cgroup *cpu_cgroup(struct task_struct *task)
{
	return rcu_dereference_raw(task->cgroups)->subsys[cpu_cgrp_id]->cgroup;
}

/* A real-time task has an entity too, but runs whatever the state of its groups. */
static bool has_quota(const struct task_struct *task)
{
	return !rt_prio(READ_ONCE(task->prio));
}

/* With interrupts off. A task runs in a throttled group only where tasks are throttled. */
void kprof_quota_open(struct task_struct *task, bool was_running)
{
	struct sched_entity *lowest = kprof_throttled_group(task), *group;
	bool earlier_over = was_running && !KPROF_THROTTLES_TASKS;
	struct throttles *log = per_cpu(throttles, task_cpu(task));
	struct cgroup *cgrp = cpu_cgroup(task);
	u64 now = kprof_now();

	if (!has_quota(task))
		return;
	raw_spin_lock(&open_lock);
	/* An autogroup has no cgroup, and no limit. */
	for (group = lowest; group && group->depth < cgrp->level; group = group->parent) {
		struct throttle *throttle = find_open(group->my_q);
		int level = group->depth + 1;

		if (throttle && (earlier_over || throttle->log != log ||
				 throttle->cgroup_id != kprof_cgroup_ancestor_id(cgrp, level))) {
			end_open(throttle, now, true);
			throttle = NULL;
		}
		if (!KPROF_THROTTLES_TASKS && READ_ONCE(group->on_rq))
			continue;

		raw_spin_lock(&log->lock);
		throttle = throttle ?: begin(log, group->my_q, cgrp, level, now);
		if (!KPROF_THROTTLES_TASKS && group == lowest)
			mark_seen(throttle);
		raw_spin_unlock(&log->lock);
	}
	raw_spin_unlock(&open_lock);
}

/* unthrottle_cfs_rq(queue) is called under that queue's run-queue lock, on any CPU. */
int kprof_quota_unthrottle(struct kprobe *probe, struct pt_regs *regs)
{
	struct throttle *throttle;
	unsigned long flags;

	raw_spin_lock_irqsave(&open_lock, flags);
	throttle = find_open((void *)regs_get_kernel_argument(regs, 0));
	if (throttle)
		end_open(throttle, kprof_now(), false);
	raw_spin_unlock_irqrestore(&open_lock, flags);
	return 0;
}

/* The throttle's level; 0 under cgroup v1, where it is not one of the cgroup that we report. */
static int level_of(const struct throttle *throttle, struct task_struct *task,
		    const struct cgroup *cgrp)
{
	if (throttle->lost)
		return KPROF_QUOTA_UNKNOWN;
	/* The task is not held back now, so we missed the end. */
	if (throttle->to == KPROF_NEVER && !kprof_throttled_group(task))
		return KPROF_QUOTA_UNKNOWN;
	return cgrp->root == rcu_dereference_raw(task->cgroups)->dfl_cgrp->root ? throttle->level :
										  0;
}

static bool is_of(const struct throttle *throttle, struct cgroup *cgrp)
{
	return throttle->level <= cgrp->level &&
	       throttle->cgroup_id == kprof_cgroup_ancestor_id(cgrp, throttle->level);
}

/*
 * Under the CPU's lock, for a task that is still throttled, and so has been for all of its wait.
 * Only the end will tell by which limit: take the one that held it last, or the only one.
 */
static int level_so_far(const struct throttles *log, struct task_struct *task, struct cgroup *cgrp)
{
	const struct throttle *throttle;
	unsigned int age;

	for (age = 1; age <= NR_THROTTLES; age++) {
		throttle = &log->ring[(log->next - age) % NR_THROTTLES];
		if (throttle->level && is_of(throttle, cgrp) && !throttle->lost &&
		    (throttle->to != KPROF_NEVER || cgrp->level == 1))
			return level_of(throttle, task, cgrp);
	}
	return KPROF_QUOTA_UNKNOWN;
}

/*
 * With interrupts off, for a task that cannot start to run. It waited for cpu at each of the
 * times, which ascend. Where a limit held it back, raises the level to that of the lowest.
 */
void kprof_quota_find(struct task_struct *task, unsigned int cpu, const u64 *times, int *levels,
		      unsigned int nr)
{
	struct throttles *log = per_cpu(throttles, cpu);
	struct cgroup *cgrp = cpu_cgroup(task);
	const struct throttle *throttle;
	unsigned int i, age, first = 0;
	int level;

	if (!cgrp->level || !has_quota(task))
		return;
	if (unlikely(kprof_task_throttled(task))) {
		raw_spin_lock(&log->lock);
		level = level_so_far(log, task, cgrp);
		raw_spin_unlock(&log->lock);
		for (i = 0; i < nr; i++)
			levels[i] = level;
		return;
	}
	if (likely(READ_ONCE(log->latest) <= times[0] && !READ_ONCE(log->nr_seen)))
		return;

	raw_spin_lock(&log->lock);
	for (i = 0; i < nr && times[i] < log->forgotten; i++)
		levels[i] = KPROF_QUOTA_UNKNOWN;
	/* In the order that they began. */
	for (age = 0; age < NR_THROTTLES; age++) {
		throttle = &log->ring[(log->next + age) % NR_THROTTLES];
		if (throttle->to <= times[0] || !is_of(throttle, cgrp) ||
		    (throttle->to == KPROF_NEVER && !throttle->seen))
			continue;
		level = level_of(throttle, task, cgrp);
		while (first < nr && times[first] < throttle->from)
			first++;
		for (i = first; i < nr && times[i] < throttle->to; i++) {
			if (level > levels[i] || levels[i] == KPROF_QUOTA_NONE)
				levels[i] = level;
		}
	}
	raw_spin_unlock(&log->lock);
}

/* May sleep. Comes before the probes are attached. */
void kprof_quota_start(void)
{
	struct hlist_node *next;
	struct throttle *stale;
	unsigned int i;

	for (i = 0; i < HASH_SIZE(open_throttles); i++) {
		raw_spin_lock_irq(&open_lock);
		hlist_for_each_entry_safe(stale, next, &open_throttles[i], node)
			end_open(stale, stale->from, true);
		raw_spin_unlock_irq(&open_lock);
	}
}

int kprof_quota_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct throttles *log = kvzalloc_node(sizeof(*log), GFP_KERNEL, cpu_to_node(cpu));

		if (!log) {
			kprof_quota_exit();
			return -ENOMEM;
		}
		raw_spin_lock_init(&log->lock);
		per_cpu(throttles, cpu) = log;
	}
	return 0;
}

void kprof_quota_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kvfree(per_cpu(throttles, cpu));
}
