/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_PARTY_H
#define _KPROF_PARTY_H

#include <linux/cgroup.h>
#include <linux/sched.h>

#include "table.h"

/* A thread that had a part in another's wait, as it was then. It holds no reference. */
struct kprof_party {
	u32 tid, pid; /* tid is 0 for none, or for an idle CPU */
	u64 born;
	u64 cgroup_id;
	char comm[TASK_COMM_LEN];
};

/* Any context, under RCU or with interrupts off. */
static __always_inline void kprof_party_note(struct kprof_party *party,
					     const struct task_struct *task)
{
	party->tid = task->pid;
	party->pid = task->tgid;
	party->born = task->start_time;
	party->cgroup_id = cgroup_id(rcu_dereference_raw(task->cgroups)->dfl_cgrp);
	memcpy(party->comm, task->comm, TASK_COMM_LEN);
}

struct kprof_entry *kprof_party_describe(struct kprof_capture *cap,
					 const struct kprof_party *party);

#endif /* _KPROF_PARTY_H */
