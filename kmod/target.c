// SPDX-License-Identifier: GPL-2.0-only
/*
 * A capture's targets. A cgroup is known by its ID, which is never reused, so none is
 * pinned; or by its path, so that it is followed when it is made again. Matching costs one
 * lookup for each ancestor, however many targets there are.
 */
#include <linux/cgroup.h>
#include <linux/jhash.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <net/netlink.h>

#include "cgroup.h"
#include "compat.h"
#include "kprof_netlink.h"
#include "target.h"

static struct kprof_target *find_named(struct kprof_targets *targets, u16 kind, u64 key,
				       const char *name)
{
	struct kprof_target *target;

	hash_for_each_possible_rcu(targets->hash, target, hash_node, key, true) {
		if (target->key == key && target->kind == kind &&
		    (!name || !strcmp(target->name, name)))
			break;
	}
	return target;
}

static struct kprof_target *find(struct kprof_targets *targets, u16 kind, u64 key)
{
	return find_named(targets, kind, key, NULL);
}

/* A cgroup2 directory cannot be renamed, so this needs no lock. */
static const char *name_of(struct cgroup *cgrp)
{
	return rcu_dereference_raw(cgrp->kn->name);
}

/* A path's key is the sum of these, so that of its parent is one subtraction away. */
static u32 hash_name(const char *name, int level)
{
	return jhash(name, strchrnul(name, '/') - name, level);
}

static bool is_at(struct cgroup *cgrp, const char *path)
{
	size_t left = strlen(path), length;

	for (; cgrp->level; cgrp = cgroup_parent(cgrp)) {
		length = strlen(name_of(cgrp));
		if (left <= length)
			return false;
		left -= length + 1;
		if (path[left] != '/' || memcmp(path + left + 1, name_of(cgrp), length))
			return false;
	}
	return !left;
}

static bool match_path(struct kprof_targets *targets, struct cgroup *leaf)
{
	struct kprof_target *target;
	struct cgroup *cgrp;
	u64 key = 0;

	/* Interrupts may be off, and a user can nest cgroups with long names at will. */
	while (leaf->level > READ_ONCE(targets->deepest_path))
		leaf = cgroup_parent(leaf);
	for (cgrp = leaf; cgrp->level; cgrp = cgroup_parent(cgrp))
		key += hash_name(name_of(cgrp), cgrp->level);
	for (cgrp = leaf; cgrp->level; cgrp = cgroup_parent(cgrp)) {
		hash_for_each_possible_rcu(targets->hash, target, hash_node, key) {
			if (target->key == key && target->kind == KPROF_A_CGROUP_AT &&
			    is_at(cgrp, target->name))
				return true;
		}
		key -= hash_name(name_of(cgrp), cgrp->level);
	}
	return false;
}

/* Under RCU. comm may be longer than a task's, or be changing. */
bool kprof_targets_have_comm(struct kprof_targets *targets, const char *comm)
{
	char name[TASK_COMM_LEN];

	if (!READ_ONCE(targets->nr_comms))
		return false;
	strscpy(name, comm, sizeof(name));
	return find_named(targets, KPROF_A_COMM, hash_name(name, 0), name);
}

static bool match_comm(struct kprof_targets *targets, struct task_struct *task)
{
	if (thread_group_leader(task))
		return kprof_targets_have_comm(targets, task->comm);
	return pid_alive(task) &&
	       kprof_targets_have_comm(targets, READ_ONCE(task->group_leader)->comm);
}

static bool match_task(struct kprof_targets *targets, struct task_struct *task, u32 *lineage)
{
	struct kprof_target *target;

	if (*lineage && !find(targets, KPROF_A_PID, *lineage))
		*lineage = 0;
	target = *lineage ? NULL : find(targets, KPROF_A_PID, task->tgid);
	if (target && target->pid == task_tgid(task) && !READ_ONCE(target->awaits_exec))
		*lineage = target->key;
	if (*lineage)
		return true;

	target = find(targets, KPROF_A_TID, task->pid);
	return target && target->pid == task_pid(task);
}

/*
 * Under RCU. *lineage is the PID target that the task's ancestors came from, or 0;
 * it is cleared if that is a target no more, and set if the task's own process is one.
 */
bool kprof_targets_match(struct kprof_targets *targets, struct task_struct *task, u32 *lineage)
{
	struct cgroup *cgrp = task_dfl_cgroup(task);
	int level;

	if (((*lineage || READ_ONCE(targets->nr_tasks)) && match_task(targets, task, lineage)) ||
	    READ_ONCE(targets->all))
		return true;

	for (level = cgrp->level; level >= 0; level--) {
		if (find(targets, KPROF_A_CGROUP_ID, kprof_cgroup_ancestor_id(cgrp, level)))
			return true;
	}
	return (READ_ONCE(targets->nr_paths) && match_path(targets, cgrp)) ||
	       match_comm(targets, task);
}

/* Under RCU, when the current task has run exec. Returns whether it is a PID target's. */
bool kprof_targets_exec(struct kprof_targets *targets)
{
	struct kprof_target *target = find(targets, KPROF_A_PID, current->tgid);

	if (!target || target->pid != task_tgid(current))
		return false;
	WRITE_ONCE(target->awaits_exec, false);
	return true;
}

bool kprof_target_is_attr(const struct nlattr *attr)
{
	return (nla_type(attr) >= KPROF_A_ALL && nla_type(attr) <= KPROF_A_EXEC_PID) ||
	       nla_type(attr) == KPROF_A_CGROUP_AT || nla_type(attr) == KPROF_A_COMM;
}

static void free_target(struct kprof_target *target)
{
	put_pid(target->pid);
	kfree(target->path);
	kfree(target->name);
	kfree(target);
}

static void free_target_rcu(struct rcu_head *rcu)
{
	free_target(container_of(rcu, struct kprof_target, rcu));
}

static void free_list(struct list_head *list)
{
	struct kprof_target *target, *next;

	list_for_each_entry_safe(target, next, list, node)
		free_target(target);
}

/* The rest runs under kprof_control_mutex, or before the capture starts. */
static void count(struct kprof_targets *targets, const struct kprof_target *target, int change)
{
	targets->nr += change;
	if (target->kind == KPROF_A_ALL)
		WRITE_ONCE(targets->all, change > 0);
	else if (target->kind == KPROF_A_CGROUP_AT)
		WRITE_ONCE(targets->nr_paths, targets->nr_paths + change);
	else if (target->kind == KPROF_A_COMM)
		WRITE_ONCE(targets->nr_comms, targets->nr_comms + change);
	else if (target->pid)
		WRITE_ONCE(targets->nr_tasks, targets->nr_tasks + change);
}

static struct kprof_target *find_same(struct kprof_targets *targets,
				      const struct kprof_target *target)
{
	return find_named(targets, target->kind, target->key, target->name);
}

static void unlink(struct kprof_targets *targets, struct kprof_target *target)
{
	hash_del_rcu(&target->hash_node);
	list_del(&target->node);
	count(targets, target, -1);
	call_rcu(&target->rcu, free_target_rcu);
}

static int level_of(const char *path)
{
	int level = 0;

	while (*path)
		level += *path++ == '/';
	return level;
}

static void link(struct kprof_targets *targets, struct kprof_target *target)
{
	struct kprof_target *old = find_same(targets, target);

	if (old && old->pid == target->pid) {
		free_target(target);
		return;
	}
	/* Its process is gone, and another has the number. */
	if (old)
		unlink(targets, old);

	if (target->kind == KPROF_A_CGROUP_AT && level_of(target->name) > targets->deepest_path)
		WRITE_ONCE(targets->deepest_path, level_of(target->name));
	hash_add_rcu(targets->hash, &target->hash_node, target->key);
	list_add_tail(&target->node, &targets->list);
	count(targets, target, 1);
}

static int resolve_cgroup(struct kprof_target *target, const struct nlattr *attr,
			  struct netlink_ext_ack *ack)
{
	bool by_id = nla_type(attr) == KPROF_A_CGROUP_ID;
	struct cgroup *cgrp;

	/* The kernel would take an empty path for the root: never a wider capture. */
	if (!by_id && !*(char *)nla_data(attr))
		cgrp = NULL;
	else
		cgrp = by_id ? kprof_cgroup_from_id(nla_get_u64(attr)) :
			       cgroup_get_from_path(nla_data(attr));
	if (IS_ERR_OR_NULL(cgrp)) {
		NL_SET_ERR_MSG_ATTR(ack, attr, "no such cgroup in the cgroup2 hierarchy");
		return -ENOENT;
	}

	target->kind = KPROF_A_CGROUP_ID;
	target->key = cgroup_id(cgrp);
	target->path = kprof_cgroup_path(cgrp, KPROF_GFP_SLEEP);
	cgroup_put(cgrp);
	return target->path ? 0 : -ENOMEM;
}

static void name_pid(struct kprof_target *target, const struct nlattr *attr)
{
	target->kind = nla_type(attr) == KPROF_A_TID ? KPROF_A_TID : KPROF_A_PID;
	target->key = nla_get_u32(attr);
	target->awaits_exec = nla_type(attr) == KPROF_A_EXEC_PID;
}

static int resolve_pid(struct kprof_target *target, const struct nlattr *attr,
		       struct netlink_ext_ack *ack)
{
	name_pid(target, attr);
	target->pid = target->key <= INT_MAX ? find_get_pid(target->key) : NULL;
	if (!target->pid || !pid_has_task(target->pid, PIDTYPE_PID)) {
		NL_SET_ERR_MSG_ATTR(ack, attr, "no such process or thread");
		return -ESRCH;
	}
	if (target->kind == KPROF_A_PID && !pid_has_task(target->pid, PIDTYPE_TGID)) {
		NL_SET_ERR_MSG_ATTR(ack, attr, "that ID is a thread's, not a process's");
		return -ESRCH;
	}
	return 0;
}

static u64 key_of_name(const struct nlattr *attr)
{
	const char *name = nla_data(attr);
	int level = 0;
	u64 key = 0;

	if (nla_type(attr) == KPROF_A_COMM)
		return hash_name(name, 0);
	while ((name = strchr(name, '/')))
		key += hash_name(++name, ++level);
	return key;
}

static int resolve_name(struct kprof_target *target, const struct nlattr *attr,
			struct netlink_ext_ack *ack)
{
	const char *name = nla_data(attr);

	if (!*name) {
		NL_SET_ERR_MSG_ATTR(ack, attr, "the name is empty");
		return -EINVAL;
	}
	if (nla_type(attr) == KPROF_A_CGROUP_AT &&
	    (*name != '/' || strstr(name, "//") || name[strlen(name) - 1] == '/')) {
		NL_SET_ERR_MSG_ATTR(ack, attr, "the path is not spelt as /a/b");
		return -EINVAL;
	}
	target->kind = nla_type(attr);
	target->key = key_of_name(attr);
	target->name = kstrdup(name, KPROF_GFP_SLEEP);
	return target->name ? 0 : -ENOMEM;
}

static int resolve(struct kprof_target *target, const struct nlattr *attr,
		   struct netlink_ext_ack *ack)
{
	switch (nla_type(attr)) {
	case KPROF_A_ALL:
		target->kind = KPROF_A_ALL;
		return 0;
	case KPROF_A_CGROUP_ID:
	case KPROF_A_CGROUP_PATH:
		return resolve_cgroup(target, attr, ack);
	case KPROF_A_CGROUP_AT:
	case KPROF_A_COMM:
		return resolve_name(target, attr, ack);
	default:
		return resolve_pid(target, attr, ack);
	}
}

static int check_count(const struct nlattr *attrs, int len, struct netlink_ext_ack *ack)
{
	const struct nlattr *attr;
	unsigned int nr = 0;
	int left;

	nla_for_each_attr(attr, attrs, len, left)
		nr += kprof_target_is_attr(attr);
	if (!nr) {
		NL_SET_ERR_MSG(ack, "no target was given");
		return -EINVAL;
	}
	return nr > KPROF_MAX_TARGETS ? -E2BIG : 0;
}

/* Adds all of the targets among attrs, or none. */
int kprof_targets_add(struct kprof_targets *targets, const struct nlattr *attrs, int len,
		      struct netlink_ext_ack *ack)
{
	struct kprof_target *target, *next;
	unsigned int nr = targets->nr;
	const struct nlattr *attr;
	LIST_HEAD(added);
	int left, err;

	err = check_count(attrs, len, ack);
	if (err)
		goto err;

	nla_for_each_attr(attr, attrs, len, left) {
		if (!kprof_target_is_attr(attr))
			continue;
		target = kzalloc(sizeof(*target), KPROF_GFP_SLEEP);
		if (!target) {
			err = -ENOMEM;
			goto err;
		}
		list_add_tail(&target->node, &added);
		err = resolve(target, attr, ack);
		if (!err && !find_same(targets, target) && ++nr > KPROF_MAX_TARGETS)
			err = -E2BIG;
		if (err)
			goto err;
		cond_resched();
	}

	list_for_each_entry_safe(target, next, &added, node)
		link(targets, target);
	return 0;

err:
	if (err == -E2BIG)
		NL_SET_ERR_MSG(ack,
			       "a capture has at most " __stringify(KPROF_MAX_TARGETS) " targets");
	free_list(&added);
	return err;
}

/* A cgroup or a process that is gone can still be named as it was added. */
static struct kprof_target *find_by_attr(struct kprof_targets *targets, const struct nlattr *attr)
{
	struct kprof_target *target, named = { .kind = nla_type(attr) };

	switch (nla_type(attr)) {
	case KPROF_A_ALL:
		break;
	case KPROF_A_CGROUP_ID:
		named.key = nla_get_u64(attr);
		break;
	case KPROF_A_CGROUP_PATH:
		list_for_each_entry(target, &targets->list, node) {
			if (target->path && !strcmp(target->path, nla_data(attr)))
				return target;
		}
		if (!resolve_cgroup(&named, attr, NULL))
			kfree(named.path);
		break;
	case KPROF_A_CGROUP_AT:
	case KPROF_A_COMM:
		return find_named(targets, nla_type(attr), key_of_name(attr), nla_data(attr));
	default:
		name_pid(&named, attr);
	}
	return find(targets, named.kind, named.key);
}

/* Removes all of the targets among attrs, or none. */
int kprof_targets_remove(struct kprof_targets *targets, const struct nlattr *attrs, int len,
			 struct netlink_ext_ack *ack)
{
	struct kprof_target *target;
	const struct nlattr *attr;
	int pass, left, err;

	err = check_count(attrs, len, ack);
	if (err)
		return err;

	for (pass = 0; pass < 2; pass++) {
		nla_for_each_attr(attr, attrs, len, left) {
			if (!kprof_target_is_attr(attr))
				continue;
			target = find_by_attr(targets, attr);
			if (!pass && !target) {
				NL_SET_ERR_MSG_ATTR(ack, attr,
						    "that is not a target of the capture");
				return -ENOENT;
			}
			if (pass && target)
				unlink(targets, target);
			cond_resched();
		}
	}
	return 0;
}

/* Once nothing matches against them. */
void kprof_targets_destroy(struct kprof_targets *targets)
{
	free_list(&targets->list);
}
