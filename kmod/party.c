// SPDX-License-Identifier: GPL-2.0-only
/*
 * PARTY descriptions of wakers, lock owners and holders of a CPU. These need not be targets,
 * and may have gone by the time that the wait is recorded.
 */
#include <linux/pid_namespace.h>

#include "party.h"
#include "slot.h"

static bool describes(const struct kprof_identity *identity, const struct kprof_party *party)
{
	return identity && identity->rec.tid == party->tid && identity->rec.born == party->born &&
	       identity->rec.cgroup_id == party->cgroup_id &&
	       !memcmp(identity->names.comm, party->comm, TASK_COMM_LEN);
}

/* The party's own thread or its leader. One that is younger has only been given its ID. */
static struct task_struct *find_task(const struct kprof_party *party, u32 tid)
{
	struct task_struct *task = pid_task(find_pid_ns(tid, &init_pid_ns), PIDTYPE_PID);

	return task && task->tgid == party->pid && task->start_time <= party->born ? task : NULL;
}

static struct kprof_identity *describe(struct kprof_capture *cap, const struct kprof_party *party)
{
	struct kprof_entry **cell = kprof_recent_cell(&cap->parties, party->tid);
	struct kprof_identity *identity = (void *)READ_ONCE(*cell);
	struct task_struct *task;
	struct kprof_slot *slot;

	if (describes(identity, party))
		return identity;

	task = find_task(party, party->tid);
	slot = task ? kprof_slot_find(cap, task) : NULL;
	identity = slot ? READ_ONCE(slot->subject.identity) : NULL;
	if (describes(identity, party))
		return identity;

	if (!kprof_table_has_room(&cap->table))
		return NULL;
	identity = kprof_identity_of_party(cap, party, task ?: find_task(party, party->pid));
	if (identity)
		kprof_recent_set(cap, cell, &identity->entry);
	return identity;
}

/*
 * With interrupts off, but not in NMI or under scheduler locks. Returns NULL, or a
 * description that lasts while they stay off.
 */
struct kprof_entry *kprof_party_describe(struct kprof_capture *cap, const struct kprof_party *party)
{
	struct kprof_identity *identity;

	if (!party->tid)
		return NULL;
	rcu_read_lock();
	identity = describe(cap, party);
	rcu_read_unlock();
	return identity ? &identity->entry : NULL;
}
