// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns slots into THREAD records, and the waits that are still open into WAIT records
 * with their stacks: a few slots at a time as the reader has room, and those that have
 * ended. Always in a work item, which can load a sleeper's address space and read its stack
 * as the thread itself would, without mmap_lock.
 */
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/task_stack.h>

#include "sched.h"
#include "stats.h"
#include "ustack.h"
#include "worker.h"

#define SLOTS_PER_STEP 32

/* A sleeper as it was found. */
struct sleeper {
	struct task_struct *task; /* a reference; NULL if its user stack is out of reach */
	bool has_no_user_stack;
	struct pt_regs regs;
	unsigned long switches;
	struct kprof_uses uses; /* of its facts */
	struct kprof_entry *used[KPROF_FACTS_USES];
};

/* Under slot->lock, which keeps the thread from running, and so its stack from being freed. */
static void look_at(struct kprof_slot *slot, struct kprof_draft *draft, struct sleeper *sleeper)
{
	struct task_struct *task = slot->task;

	/* Pairs with the release in finish_task(): its registers are saved. */
	if (smp_load_acquire(&task->on_cpu))
		return;

	if (!(slot->cap->set.flags & KPROF_CAPTURE_NO_KERNEL))
		kprof_arch_walk_sleeper(&draft->kernel, task, NULL);
	kprof_facts_note(draft, task, &slot->cap->checkpoint.spare);
	sleeper->has_no_user_stack = !kprof_user_stack_readable(task);
	if (sleeper->has_no_user_stack)
		return;
	sleeper->task = get_task_struct(task);
	sleeper->regs = *task_pt_regs(task);
	sleeper->switches = kprof_switches(task);
}

static bool has_run(const struct sleeper *sleeper)
{
	/* The stack was read before these, which the scheduler sets before the thread runs. */
	smp_rmb();
	if (READ_ONCE(sleeper->task->on_cpu))
		return true;
	/* And a switch-out counts itself before it clears on_cpu. */
	smp_rmb();
	return kprof_switches(sleeper->task) != sleeper->switches;
}

/* Returns the end of the user stack and a reference to its set; or NULL if it was out of reach. */
static u64 *write_user_stack(struct kprof_capture *cap, struct sleeper *sleeper,
			     struct kprof_trace *trace, u64 *out, struct kprof_mapset **set)
{
	struct kprof_ustack user = {
		.view = { .cap = cap, .may_wake = true },
		.task = sleeper->task,
		.regs = &sleeper->regs,
		.full = READ_ONCE(cap->copy_stacks),
	};
	struct kprof_draft *draft = &cap->checkpoint.draft;
	struct kprof_trace with_user = *trace;

	user.view.mm = sleeper->task ? get_task_mm(sleeper->task) : NULL;
	if (!user.view.mm)
		return NULL;

	kthread_use_mm(user.view.mm);
	local_irq_disable();
	kprof_ustack_plan(&user);
	out = kprof_ustack_write(&user, &with_user, out);
	if (kprof_walker_wanted(&user))
		out = kprof_walker_write(draft, &user, &with_user, out,
					 kprof_walker_room((void *)out - (void *)trace));
	if (with_user.maps && refcount_inc_not_zero(&user.view.set->refs))
		*set = user.view.set;
	kprof_locks_seek_owner(draft, sleeper->task, user.view.mm);
	local_irq_enable();
	kthread_unuse_mm(user.view.mm);
	mmput_async(user.view.mm);

	if (has_run(sleeper)) {
		draft->facts.owner.tid = 0;
		return NULL;
	}
	if (with_user.maps && !*set)
		return NULL;
	*trace = with_user;
	return out;
}

static struct kprof_entry *get_entry(struct kprof_entry *entry)
{
	refcount_inc(&entry->refs);
	return entry;
}

static void report_wait(struct kprof_slot *slot, struct kprof_identity *identity,
			struct sleeper *sleeper, bool awaited)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_checkpoint_state *state = &cap->checkpoint;
	struct kprof_subject subject = { .identity = identity };
	struct kprof_draft *draft = &state->draft;
	struct kprof_wait *wait = state->scratch;
	struct kprof_trace *trace = &wait->trace;
	struct kprof_mapset *set = NULL;
	struct kprof_note *note;
	u64 *end, *user_end;
	unsigned int i;
	size_t size;

	draft->subject = &subject;
	draft->trace.rec.flags |= KPROF_WAIT_OPEN;
	end = kprof_draft_write(draft, trace);
	user_end = write_user_stack(cap, sleeper, trace, end, &set);
	if (!user_end && !sleeper->has_no_user_stack &&
	    !(identity->rec.rec.flags & KPROF_TASK_KERNEL)) {
		trace->stack_flags |= KPROF_STACK_USER_MISSING;
		WRITE_ONCE(state->stacks_missed, state->stacks_missed + 1);
	}
	if (trace->stack_flags & KPROF_STACK_CONTENDED)
		WRITE_ONCE(state->stacks_contended, state->stacks_contended + 1);

	local_irq_disable();
	kprof_facts_describe_owner(cap, draft, &sleeper->uses);
	local_irq_enable();
	wait->owner = draft->wait.owner;
	wait->lock_kind = draft->wait.lock_kind;
	size = (void *)(user_end ?: end) - (void *)trace;
	trace->rec.size = size;
	draft->subject = NULL;

	note = kprof_note_alloc(cap, size, sleeper->uses.nr + 2, awaited);
	if (note) {
		memcpy(note->rec, trace, size);
		kprof_mapsets_describe(cap);
		kprof_files_flush(cap);
		kprof_resources_describe(cap);
		kprof_uses_add(&note->uses, get_entry(&identity->entry));
		if (set)
			kprof_uses_add(&note->uses, get_entry(set->description));
		for (i = 0; i < sleeper->uses.nr; i++)
			kprof_uses_add(&note->uses, get_entry(sleeper->used[i]));
		kprof_note_publish(cap, note, KPROF_RECORD_WAIT, size);
		WRITE_ONCE(state->waits, state->waits + 1);
	} else {
		kprof_trace_lose_wait(per_cpu_ptr(cap->cpus, draft->trace.cpu), slot, &draft->wait);
	}
	kprof_mapset_put(cap, set);
	kprof_uses_put(cap, &sleeper->uses);
}

/* Under slot->lock. Returns a reference, and the names that the thread has now. */
static struct kprof_identity *get_identity(struct kprof_slot *slot, struct kprof_names *names)
{
	struct kprof_identity *identity;

	do {
		/* Pairs with the release in rename_subject(). */
		identity = smp_load_acquire(&slot->subject.identity);
	} while (!kprof_entry_tryget(&identity->entry));

	if (slot->until == KPROF_NEVER)
		kprof_identity_names(identity, slot->task, names);
	else
		*names = slot->last_names;
	return identity;
}

/* Trades one reference for another. Only the thread's own CPU may change the slot's identity. */
static struct kprof_identity *with_names(struct kprof_capture *cap, struct kprof_identity *identity,
					 const struct kprof_names *names)
{
	struct kprof_identity *renewed = NULL;

	if (memcmp(names, &identity->names, sizeof(*names)))
		renewed = kprof_identity_renew(cap, identity, names, KPROF_GFP_SLEEP);
	if (!renewed)
		return identity;
	kprof_entry_put(cap, &identity->entry);
	return renewed;
}

/* Under slot->lock. */
static void take_totals(struct kprof_slot *slot, struct kprof_thread *rec)
{
	rec->start = max(slot->reported, READ_ONCE(slot->cap->start));
	rec->end = max(slot->since, rec->start);
	rec->switches = slot->switches;
	rec->rec.flags = slot->exited ? KPROF_THREAD_EXITED : 0;
	memcpy(rec->ns, slot->ns, sizeof(rec->ns));

	slot->reported = slot->since;
	slot->switches = 0;
	memset(slot->ns, 0, sizeof(slot->ns));
}

/* Under report_mutex. Returns false, with the slot unchanged, if there was no room. */
static bool report(struct kprof_slot *slot, u64 time, bool awaited)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_note *note = kprof_note_alloc(cap, sizeof(struct kprof_thread), 1, awaited);
	struct kprof_draft *draft = &cap->checkpoint.draft;
	struct kprof_identity *identity;
	struct kprof_names names;
	struct kprof_thread *rec;
	struct sleeper sleeper;
	struct kprof_span span;
	unsigned int i;
	bool waiting;
	u64 any = 0;

	if (!note)
		return false;
	rec = (struct kprof_thread *)note->rec;
	sleeper.task = NULL;
	sleeper.has_no_user_stack = false;
	sleeper.uses = (struct kprof_uses){ .entries = sleeper.used };

	local_irq_disable();
	raw_spin_lock(&slot->lock);
	identity = get_identity(slot, &names);
	waiting = kprof_sched_freeze(slot, time, &span) &&
		  !(cap->set.flags & KPROF_CAPTURE_NO_OFF_CPU);
	if (waiting && kprof_slot_has_task(slot)) {
		kprof_sched_begin_wait(draft, slot, slot->task, &span);
		look_at(slot, draft, &sleeper);
	} else if (waiting) {
		kprof_sched_begin_wait(draft, slot, NULL, &span);
	}
	take_totals(slot, rec);
	raw_spin_unlock(&slot->lock);
	if (waiting)
		kprof_facts_describe(cap, draft, &sleeper.uses);
	local_irq_enable();

	kprof_resource_refill(cap, &cap->checkpoint.spare, KPROF_GFP_SLEEP);
	identity = with_names(cap, identity, &names);
	kprof_uses_add(&note->uses, &identity->entry);
	rec->task = identity->entry.id;
	if (waiting)
		report_wait(slot, identity, &sleeper, awaited);
	if (sleeper.task)
		put_task_struct(sleeper.task);

	for (i = 0; i < KPROF_NR_STATES; i++) {
		rec->lost_ns[i] = atomic64_xchg(&slot->lost_ns[i], 0);
		any |= rec->ns[i] | rec->lost_ns[i];
	}
	if (any)
		kprof_note_publish(cap, note, KPROF_RECORD_THREAD, sizeof(*rec));
	else
		kprof_note_free(cap, note);
	return true;
}

/* Under report_mutex: the last report of a slot that is about to leave the list. */
void kprof_checkpoint_retire(struct kprof_slot *slot)
{
	struct kprof_capture *cap = slot->cap;

	if (!report(slot, KPROF_NEVER, false))
		atomic64_inc(&cap->totals_missed);
	if (cap->checkpoint.cursor == &slot->node)
		cap->checkpoint.cursor = slot->node.next;
}

/* The rest runs under stream.mutex. */
void kprof_checkpoint_begin(struct kprof_capture *cap)
{
	struct kprof_checkpoint_state *state = &cap->checkpoint;

	if (state->phase != KPROF_CHECKPOINT_IDLE)
		return;
	/* Pairs with the release in kprof_capture_stop(). */
	state->final = smp_load_acquire(&cap->stopped);

	/* New slots go in ahead of the cursor, and all their time is the next checkpoint's. */
	mutex_lock(&cap->report_mutex);
	spin_lock_irq(&cap->slots_lock);
	state->cursor = cap->slots.next;
	state->time = min(kprof_now(), READ_ONCE(cap->end));
	spin_unlock_irq(&cap->slots_lock);
	mutex_unlock(&cap->report_mutex);

	/* For kprof_sched_freeze(). */
	synchronize_rcu();
	WRITE_ONCE(state->phase, KPROF_CHECKPOINT_VISITING);
	wake_up_interruptible(&cap->wait);
}

/* The reader waits for this. */
static void take_step(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, checkpoint.stepper);
	struct kprof_checkpoint_state *state = &cap->checkpoint;
	unsigned int i;
	bool done;

	mutex_lock(&cap->report_mutex);
	for (i = 0; i < SLOTS_PER_STEP && state->cursor != &cap->slots; i++) {
		/* Without memory its time waits for the next checkpoint, if there is one. */
		if (!report(list_entry(state->cursor, struct kprof_slot, node), state->time,
			    true) &&
		    state->final)
			atomic64_inc(&cap->totals_missed);
		state->cursor = state->cursor->next;
		cond_resched();
	}
	done = state->cursor == &cap->slots;
	if (done)
		state->cursor = NULL;
	mutex_unlock(&cap->report_mutex);

	if (done) {
		/* A wait that its switch-in accounted for may not be in the ring yet. */
		kprof_capture_quiesce(cap);
		WRITE_ONCE(state->phase, KPROF_CHECKPOINT_CLOSING);
	}
}

void kprof_checkpoint_step(struct kprof_capture *cap)
{
	queue_work(kprof_workqueue, &cap->checkpoint.stepper);
	flush_work(&cap->checkpoint.stepper);
}

/* Once the rings were read. May be tried again after -ENOMEM. */
int kprof_checkpoint_close(struct kprof_capture *cap)
{
	struct kprof_checkpoint_state *state = &cap->checkpoint;
	struct kprof_checkpoint *rec;
	struct kprof_note *note;
	unsigned int i;

	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

		if (!atomic64_read(&cpu->untold.records))
			continue;
		note = kprof_note_alloc(cap, sizeof(struct kprof_lost), 0, true);
		if (!note)
			return -ENOMEM;
		kprof_trace_take_loss(cpu, (struct kprof_lost *)note->rec);
		kprof_note_publish(cap, note, KPROF_RECORD_LOST, sizeof(struct kprof_lost));
	}

	note = kprof_note_alloc(cap, sizeof(*rec), 0, true);
	if (!note)
		return -ENOMEM;
	rec = (struct kprof_checkpoint *)note->rec;
	rec->rec.flags = state->final ? KPROF_CHECKPOINT_FINAL : 0;
	rec->time = state->time;
	kprof_stats_read(cap, &rec->stats);
	kprof_note_publish(cap, note, KPROF_RECORD_CHECKPOINT, sizeof(*rec));

	WRITE_ONCE(state->last_time, state->time);
	WRITE_ONCE(state->phase, state->final ? KPROF_CHECKPOINT_OVER : KPROF_CHECKPOINT_IDLE);
	return 0;
}

void kprof_checkpoint_init(struct kprof_capture *cap)
{
	INIT_WORK(&cap->checkpoint.stepper, take_step);
}
