// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns slots into THREAD records, and the waits that are still open into WAIT records
 * with their stacks. The reader does so a few slots at a time, as it has room; the
 * worker does so for slots that have ended. Process context.
 */
#include <linux/sched/mm.h>
#include <linux/sched/task_stack.h>

#include "sched.h"
#include "stats.h"
#include "ustack.h"

#define SLOTS_PER_STEP 16
#define LOCK_TRIES     10

/* A sleeper as it was found. */
struct sleeper {
	struct pt_regs regs;
	unsigned long switches;
	bool has_regs;
};

/* Under slot->lock, which keeps the thread from running, and so its stack from being freed. */
static void look_at(struct kprof_slot *slot, struct kprof_draft *draft, struct sleeper *sleeper)
{
	struct task_struct *task = slot->task;

	/* Pairs with the release in finish_task(): its registers are saved. */
	if (smp_load_acquire(&task->on_cpu) || READ_ONCE(task->__state) == TASK_DEAD)
		return;

	if (!(slot->cap->set.flags & KPROF_CAPTURE_NO_KERNEL))
		kprof_arch_walk_sleeper(&draft->kernel, task, NULL);
	sleeper->has_regs = kprof_user_stack_readable(task);
	sleeper->regs = *task_pt_regs(task);
	sleeper->switches = kprof_switches(task);
}

static bool lock_mm(struct kprof_checkpoint_state *state, struct mm_struct *mm)
{
	/* A process of many threads must not cost the wait for each. */
	if (kprof_mapset_lock(mm, mm == state->stuck_mm ? 1 : LOCK_TRIES))
		return true;
	state->stuck_mm = mm;
	return false;
}

/* Returns the end of the user stack, or NULL if it was out of reach. */
static u64 *write_user_stack(struct kprof_slot *slot, struct sleeper *sleeper,
			     struct kprof_trace *trace, struct kprof_proof *proof, u64 *out)
{
	struct kprof_capture *cap = slot->cap;
	struct task_struct *task = slot->task;
	struct kprof_ustack user = {
		.view = { cap, proof, .gfp = KPROF_GFP_SLEEP, .lock = KPROF_MM_HELD },
		.task = task,
		.regs = &sleeper->regs,
		.full = READ_ONCE(cap->copy_stacks),
	};
	struct kprof_trace with_user = *trace;
	u64 *end = NULL;

	user.view.mm = sleeper->has_regs ? get_task_mm(task) : NULL;
	if (!user.view.mm)
		return NULL;
	if (lock_mm(&cap->checkpoint, user.view.mm)) {
		kprof_ustack_plan(&user);
		end = kprof_ustack_write(&user, &with_user, out);
	}
	mmput_async(user.view.mm);

	/* The stack was read before these, which the scheduler sets before the thread runs. */
	smp_rmb();
	if (!end || READ_ONCE(task->on_cpu))
		return NULL;
	/* And a switch-out counts itself before it clears on_cpu. */
	smp_rmb();
	if (kprof_switches(task) != sleeper->switches)
		return NULL;
	*trace = with_user;
	return end;
}

static void report_wait(struct kprof_slot *slot, struct kprof_identity *identity,
			struct sleeper *sleeper, bool awaited)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_checkpoint_state *state = &cap->checkpoint;
	struct kprof_subject subject = { .identity = identity };
	struct kprof_draft *draft = &state->draft;
	struct kprof_trace *trace = state->scratch;
	struct kprof_note *note;
	u64 *end, *user_end;
	size_t size;

	draft->subject = &subject;
	draft->trace.rec.flags = KPROF_WAIT_OPEN;
	end = kprof_draft_write(draft, trace);
	user_end = write_user_stack(slot, sleeper, trace, &subject.proof, end);
	if (!user_end && !(identity->rec.rec.flags & KPROF_TASK_KERNEL)) {
		trace->stack_flags |= KPROF_STACK_USER_MISSING;
		WRITE_ONCE(state->stacks_missed, state->stacks_missed + 1);
	}
	size = (void *)(user_end ?: end) - (void *)trace;
	trace->rec.size = size;
	draft->subject = NULL;

	note = kprof_note_alloc(cap, size, awaited);
	if (!note) {
		kprof_trace_lose_wait(per_cpu_ptr(cap->cpus, draft->trace.cpu), slot, &draft->wait);
		kprof_mapset_put(cap, subject.proof.set);
		return;
	}
	memcpy(note->rec, trace, size);
	refcount_inc(&identity->entry.refs);
	note->uses[0] = &identity->entry;
	note->uses[1] = subject.proof.set ? &subject.proof.set->entry : NULL;
	kprof_files_flush(cap);
	kprof_note_publish(cap, note, KPROF_RECORD_WAIT, size);
	WRITE_ONCE(state->waits, state->waits + 1);
}

/* Returns a reference. Only the thread's own CPU may change the slot's. */
static struct kprof_identity *present_identity(struct kprof_slot *slot)
{
	struct kprof_identity *identity, *renewed;
	bool renamed;

	rcu_read_lock();
	do {
		/* Pairs with the release in rename_subject(). */
		identity = smp_load_acquire(&slot->subject.identity);
	} while (!kprof_entry_tryget(&identity->entry));
	renamed = kprof_identity_renamed(identity, slot->task);
	rcu_read_unlock();

	renewed = renamed ? kprof_identity_renew(slot->cap, identity, slot->task, KPROF_GFP_SLEEP) :
			    NULL;
	if (!renewed)
		return identity;
	kprof_entry_put(slot->cap, &identity->entry);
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
	slot->exited = false;
	memset(slot->ns, 0, sizeof(slot->ns));
}

/* Under report_mutex. Returns false, with the slot unchanged, if there was no room. */
static bool report(struct kprof_slot *slot, u64 time, bool awaited)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_note *note = kprof_note_alloc(cap, sizeof(struct kprof_thread), awaited);
	struct sleeper sleeper = { .has_regs = false };
	struct kprof_identity *identity;
	struct kprof_thread *rec;
	struct kprof_span span;
	unsigned int i;
	bool waiting;
	u64 any = 0;

	if (!note)
		return false;
	rec = (struct kprof_thread *)note->rec;
	identity = present_identity(slot);
	note->uses[0] = &identity->entry;
	rec->task = identity->entry.id;

	raw_spin_lock_irq(&slot->lock);
	waiting = kprof_sched_freeze(slot, time, &span) &&
		  !(cap->set.flags & KPROF_CAPTURE_NO_OFF_CPU);
	if (waiting) {
		kprof_sched_begin_wait(&cap->checkpoint.draft, slot, &span);
		look_at(slot, &cap->checkpoint.draft, &sleeper);
	}
	take_totals(slot, rec);
	raw_spin_unlock_irq(&slot->lock);

	if (waiting)
		report_wait(slot, identity, &sleeper, awaited);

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

	/* New slots go in ahead of the cursor, and wait for the next checkpoint. */
	mutex_lock(&cap->report_mutex);
	spin_lock_irq(&cap->slots_lock);
	state->cursor = cap->slots.next;
	spin_unlock_irq(&cap->slots_lock);
	state->stuck_mm = NULL;
	mutex_unlock(&cap->report_mutex);

	/* For kprof_sched_freeze(). */
	synchronize_rcu();
	state->time = min(kprof_now(), READ_ONCE(cap->end));
	WRITE_ONCE(state->phase, KPROF_CHECKPOINT_VISITING);
	wake_up_interruptible(&cap->wait);
}

void kprof_checkpoint_step(struct kprof_capture *cap)
{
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
		note = kprof_note_alloc(cap, sizeof(struct kprof_lost), true);
		if (!note)
			return -ENOMEM;
		kprof_trace_take_loss(cpu, (struct kprof_lost *)note->rec);
		kprof_note_publish(cap, note, KPROF_RECORD_LOST, sizeof(struct kprof_lost));
	}

	note = kprof_note_alloc(cap, sizeof(*rec), true);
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
