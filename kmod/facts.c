// SPDX-License-Identifier: GPL-2.0-only
/*
 * Why a thread waited. The module gives facts, and only for a wait that gets a record;
 * user space turns them and the stack into a cause. They are noted while the thread
 * cannot run, and described once we may allocate.
 */
#include "facts.h"
#include "slot.h"

/*
 * With interrupts off, once the draft has its weights: in the task's switch-in, or under
 * its slot's lock. May use up *spare.
 */
void kprof_facts_note(struct kprof_draft *draft, struct task_struct *task,
		      struct kprof_resource_entry **spare)
{
	if (draft->wait.blocked_ns)
		kprof_blocked_note(draft, task, spare);
	if (draft->wait.runnable_ns)
		kprof_runnable_note(draft, task);
}

static u64 refer_to(struct kprof_entry *entry, struct kprof_uses *uses)
{
	if (!entry)
		return 0;
	if (uses) {
		if (!kprof_entry_tryget(entry))
			return 0;
		kprof_uses_add(uses, entry);
	}
	return entry->id;
}

/*
 * Before interrupts come on again, or in the irq_work that follows; not under scheduler
 * locks. A record that is not for a ring needs references, which go to uses.
 */
void kprof_facts_describe(struct kprof_capture *cap, struct kprof_draft *draft,
			  struct kprof_uses *uses)
{
	struct kprof_facts *facts = &draft->facts;
	struct kprof_wait *wait = &draft->wait;
	unsigned int i;

	wait->resource = refer_to(facts->resource, uses);
	wait->woken_by = refer_to(kprof_party_describe(cap, &facts->woken_by), uses);
	for (i = 0; i < wait->nr_shares; i++)
		draft->shares[i].task = refer_to(kprof_party_describe(cap, &facts->holders[i]),
						 uses);
}

/* The same for the owner, which may have been sought since. */
void kprof_facts_describe_owner(struct kprof_capture *cap, struct kprof_draft *draft,
				struct kprof_uses *uses)
{
	draft->wait.owner = refer_to(kprof_party_describe(cap, &draft->facts.owner), uses);
	if (!draft->wait.owner && draft->wait.lock_kind == KPROF_LOCK_RWLOCK)
		draft->wait.lock_kind = KPROF_LOCK_FUTEX;
}
