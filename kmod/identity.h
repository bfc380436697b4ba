/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_IDENTITY_H
#define _KPROF_IDENTITY_H

#include <linux/sched.h>

#include "compat.h"
#include "party.h"

/* What a thread can change of its description, as it was found. */
struct kprof_names {
	char comm[TASK_COMM_LEN], process[TASK_COMM_LEN];
	u32 uid;
};

/* A TASK description. It never changes. */
struct kprof_identity {
	struct kprof_entry entry;
	struct kprof_entry *cgroup, *command; /* either may be NULL outside the targets */
	struct kprof_names names;
	u64 exec_id;
	struct kprof_task rec;
};

struct kprof_identity *kprof_identity_new(struct kprof_capture *cap, struct task_struct *task,
					  struct kprof_entry *command, gfp_t gfp);
struct kprof_identity *kprof_identity_of_party(struct kprof_capture *cap,
					       const struct kprof_party *party,
					       struct task_struct *relative);
struct kprof_identity *kprof_identity_renew(struct kprof_capture *cap, struct kprof_identity *old,
					    const struct kprof_names *names, gfp_t gfp);
bool kprof_identity_renamed(const struct kprof_identity *identity, struct task_struct *task);
void kprof_identity_names(const struct kprof_identity *identity, struct task_struct *task,
			  struct kprof_names *names);

static inline bool kprof_task_is_kernel(const struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER);
}

#endif /* _KPROF_IDENTITY_H */
