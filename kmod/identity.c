// SPDX-License-Identifier: GPL-2.0-only
/*
 * TASK descriptions. A thread outlives its leader and its PIDs by a little, and
 * then keeps what its last description said of them.
 */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>

#include "capture.h"
#include "identity.h"

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	struct kprof_identity *identity = container_of(entry, struct kprof_identity, entry);

	kprof_entry_put(cap, identity->cgroup);
	kprof_entry_put(cap, identity->command);
}

static const struct kprof_entry_ops ops = { .release = release };

/* Under RCU, or with interrupts off. Leaves the process's name if the leader is out of reach. */
static void read_names(struct kprof_names *names, struct task_struct *task)
{
	memcpy(names->comm, task->comm, TASK_COMM_LEN);
	names->uid = __kuid_val(rcu_dereference_raw(task->real_cred)->euid);
	if (thread_group_leader(task))
		memcpy(names->process, names->comm, TASK_COMM_LEN);
	else if (pid_alive(task))
		memcpy(names->process, READ_ONCE(task->group_leader)->comm, TASK_COMM_LEN);
}

/* Under RCU. */
static void describe_process(struct kprof_task *rec, struct task_struct *task)
{
	struct pid *pid;

	if (!pid_alive(task))
		return;

	rec->started = READ_ONCE(task->group_leader)->start_time;
	rec->image = rec->started + task->self_exec_id;
	rec->ppid = rcu_dereference(task->real_parent)->tgid;
	pid = task_tgid(task);
	if (pid)
		rec->ns_pid = pid->numbers[pid->level].nr;
}

static void publish(struct kprof_capture *cap, struct kprof_identity *identity, u16 type)
{
	struct kprof_task *rec = &identity->rec;

	strscpy_pad(rec->comm, identity->names.comm, sizeof(rec->comm));
	strscpy_pad(rec->process, identity->names.process, sizeof(rec->process));
	rec->uid = identity->names.uid;
	rec->id = identity->entry.id;
	kprof_entry_publish(cap, &identity->entry, rec, type, sizeof(*rec));
}

/* Not in NMI or under scheduler locks. Takes over any command. Returns a reference, or NULL. */
struct kprof_identity *kprof_identity_new(struct kprof_capture *cap, struct task_struct *task,
					  struct kprof_entry *command, gfp_t gfp)
{
	struct kprof_identity *identity = kprof_entry_alloc(cap, sizeof(*identity), &ops, gfp);
	struct kprof_cgroup_entry *cgroup;

	if (!identity) {
		kprof_entry_put(cap, command);
		return NULL;
	}
	identity->command = command;
	identity->rec.command = command ? command->id : 0;

	rcu_read_lock();
	cgroup = kprof_cgroup_get(cap, task_dfl_cgroup(task));
	describe_process(&identity->rec, task);
	read_names(&identity->names, task);
	rcu_read_unlock();
	if (!cgroup) {
		kprof_entry_put(cap, &identity->entry);
		return NULL;
	}

	identity->cgroup = &cgroup->entry;
	identity->rec.cgroup = cgroup->entry.id;
	identity->rec.cgroup_id = cgroup->rec.cgroup_id;
	identity->rec.pid = task->tgid;
	identity->rec.tid = task->pid;
	identity->rec.born = task->start_time;
	identity->rec.rec.flags = kprof_task_is_kernel(task) ? KPROF_TASK_KERNEL : 0;
	identity->exec_id = READ_ONCE(task->self_exec_id);
	publish(cap, identity, KPROF_RECORD_TASK);
	return identity;
}

/*
 * Under RCU; contexts as above. The thread may be gone, and then relative is another of its
 * process, or NULL. What is not in the party comes from there.
 */
struct kprof_identity *kprof_identity_of_party(struct kprof_capture *cap,
					       const struct kprof_party *party,
					       struct task_struct *relative)
{
	struct kprof_identity *identity;
	struct kprof_cgroup_entry *cgroup;
	struct cgroup *cgrp;

	identity = kprof_entry_alloc(cap, sizeof(*identity), &ops, KPROF_GFP_ATOMIC);
	if (!identity)
		return NULL;

	identity->names.uid = -1;
	if (relative) {
		describe_process(&identity->rec, relative);
		read_names(&identity->names, relative);
		identity->rec.rec.flags = relative->flags & PF_KTHREAD ? KPROF_TASK_KERNEL : 0;
	}
	memcpy(identity->names.comm, party->comm, TASK_COMM_LEN);
	if (party->tid == party->pid)
		memcpy(identity->names.process, party->comm, TASK_COMM_LEN);

	cgrp = task_dfl_cgroup(relative ?: current);
	cgroup = cgroup_id(cgrp) == party->cgroup_id ? kprof_cgroup_get(cap, cgrp) :
						       kprof_cgroup_find(cap, party->cgroup_id);
	if (cgroup) {
		identity->cgroup = &cgroup->entry;
		identity->rec.cgroup = cgroup->entry.id;
	}
	identity->rec.cgroup_id = party->cgroup_id;
	identity->rec.pid = party->pid;
	identity->rec.tid = party->tid;
	identity->rec.born = party->born;
	publish(cap, identity, KPROF_RECORD_PARTY);
	return identity;
}

/* The same thread in the same cgroup, by other names. Contexts as above. */
struct kprof_identity *kprof_identity_renew(struct kprof_capture *cap, struct kprof_identity *old,
					    const struct kprof_names *names, gfp_t gfp)
{
	struct kprof_identity *identity = kprof_entry_alloc(cap, sizeof(*identity), &ops, gfp);

	if (!identity)
		return NULL;

	refcount_inc(&old->cgroup->refs);
	identity->cgroup = old->cgroup;
	if (old->command)
		refcount_inc(&old->command->refs);
	identity->command = old->command;
	identity->rec = old->rec;
	identity->exec_id = old->exec_id;
	identity->names = *names;
	publish(cap, identity, KPROF_RECORD_TASK);
	return identity;
}

static __always_inline bool differ(const char *a, const char *b)
{
	u64 x[2], y[2];

	BUILD_BUG_ON(sizeof(x) != TASK_COMM_LEN);
	memcpy(x, a, sizeof(x));
	memcpy(y, b, sizeof(y));
	return x[0] != y[0] || x[1] != y[1];
}

static __always_inline bool changed(const struct kprof_identity *identity, struct task_struct *task)
{
	if (differ(identity->names.comm, task->comm) ||
	    identity->names.uid != __kuid_val(rcu_dereference_raw(task->real_cred)->euid))
		return true;
	return !thread_group_leader(task) && pid_alive(task) &&
	       differ(identity->names.process, READ_ONCE(task->group_leader)->comm);
}

/* Under RCU, in any context. What an exec changes belongs to the next slot. */
bool kprof_identity_renamed(const struct kprof_identity *identity, struct task_struct *task)
{
	return changed(identity, task) && !task->in_execve &&
	       identity->exec_id == READ_ONCE(task->self_exec_id);
}

/* Under RCU, in any context. The thread's present names, for kprof_identity_renew(). */
void kprof_identity_names(const struct kprof_identity *identity, struct task_struct *task,
			  struct kprof_names *names)
{
	*names = identity->names;
	if (kprof_identity_renamed(identity, task))
		read_names(names, task);
}
