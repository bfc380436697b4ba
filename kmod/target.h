/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_TARGET_H
#define _KPROF_TARGET_H

#include <linux/hashtable.h>
#include <linux/sched.h>

struct netlink_ext_ack;
struct nlattr;

struct kprof_target {
	struct hlist_node hash_node;
	u64 key; /* a cgroup's ID, a PID's number, or a hash of the name */
	u16 kind; /* KPROF_A_ALL, _CGROUP_ID, _PID, _TID, _CGROUP_AT or _COMM */
	bool awaits_exec;
	struct pid *pid;
	char *path; /* of a cgroup that is known by its ID */
	char *name; /* of the last two kinds */
	struct list_head node;
	struct rcu_head rcu;
};

/* Changed under kprof_control_mutex, and matched under RCU. */
struct kprof_targets {
	bool all;
	unsigned int nr;
	unsigned int nr_tasks; /* those that are a process or a thread */
	unsigned int nr_paths, nr_comms;
	int deepest_path; /* the level of the deepest that there has been */
	struct list_head list;
	DECLARE_HASHTABLE(hash, 11);
};

bool kprof_target_is_attr(const struct nlattr *attr);
int kprof_targets_add(struct kprof_targets *targets, const struct nlattr *attrs, int len,
		      struct netlink_ext_ack *ack);
int kprof_targets_remove(struct kprof_targets *targets, const struct nlattr *attrs, int len,
			 struct netlink_ext_ack *ack);
void kprof_targets_destroy(struct kprof_targets *targets);
bool kprof_targets_match(struct kprof_targets *targets, struct task_struct *task, u32 *lineage);
bool kprof_targets_have_comm(struct kprof_targets *targets, const char *comm);
bool kprof_targets_exec(struct kprof_targets *targets);

#endif /* _KPROF_TARGET_H */
