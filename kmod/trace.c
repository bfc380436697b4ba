// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a sample, wait or wake-up to a record in the ring.
 *
 * Each starts as a draft with a kernel stack. The user stack needs the right address
 * space and the freedom to lock and allocate, so in NMI and under scheduler locks the
 * draft is deferred to a hard irq_work, which runs as soon as interrupts are on.
 * Every function here runs on the CPU that it is given, with preemption off.
 */
#include <linux/cgroup.h>
#include <linux/sched/task_stack.h>

#include "capture.h"
#include "clock.h"
#include "sched.h"
#include "slot.h"

enum {
	DRAFT_FREE,
	DRAFT_CLAIMED,
	DRAFT_DEFERRED
};

size_t kprof_trace_max_size(const struct kprof_settings *set)
{
	size_t size = KPROF_MAX_HEAD + KPROF_MAX_KERNEL_DEPTH * sizeof(u64) +
		      kprof_ustack_max_size(set);

	return size + kprof_walker_room(size);
}

void kprof_subject_release(struct kprof_capture *cap, struct kprof_subject *subject)
{
	if (subject->identity)
		kprof_entry_put(cap, &subject->identity->entry);
	subject->identity = NULL;
}

static void add_loss(struct kprof_loss *loss, u64 cpu_ns, u64 wait_ns)
{
	atomic64_add(cpu_ns, &loss->cpu_ns);
	atomic64_add(wait_ns, &loss->wait_ns);
	/* Ordered after the above, for kprof_trace_take_loss(), which takes it first. */
	atomic64_inc_return(&loss->records);
}

static void lose(struct kprof_cpu *cpu, u64 cpu_ns, u64 wait_ns)
{
	add_loss(&cpu->lost, cpu_ns, wait_ns);
	add_loss(&cpu->untold, cpu_ns, wait_ns);
}

/* These three may be called in any context, from any CPU. */
void kprof_trace_lose_sample(struct kprof_cpu *cpu, struct kprof_slot *slot, unsigned int event,
			     u64 period)
{
	u64 ns = event == cpu->cap->clock_event ? period : 0;

	if (slot)
		atomic64_add(ns, &slot->lost_ns[KPROF_STATE_RUNNING]);
	lose(cpu, ns, 0);
}

void kprof_trace_lose_wait(struct kprof_cpu *cpu, struct kprof_slot *slot,
			   const struct kprof_wait *wait)
{
	atomic64_add(wait->blocked_ns, &slot->lost_ns[wait->trace.state]);
	atomic64_add(wait->runnable_ns, &slot->lost_ns[KPROF_STATE_RUNNABLE]);
	lose(cpu, 0, wait->blocked_ns + wait->runnable_ns);
}

void kprof_trace_take_loss(struct kprof_cpu *cpu, struct kprof_lost *rec)
{
	*rec = (struct kprof_lost){
		.rec = { .type = KPROF_RECORD_LOST, .size = sizeof(*rec) },
		.time = min(kprof_now(), READ_ONCE(cpu->cap->end)),
		.cpu = cpu->id,
	};
	rec->records = atomic64_xchg(&cpu->untold.records, 0);
	rec->cpu_ns = atomic64_xchg(&cpu->untold.cpu_ns, 0);
	rec->wait_ns = atomic64_xchg(&cpu->untold.wait_ns, 0);
}

/* Any context. Returns NULL if all are in use. */
struct kprof_draft *kprof_draft_claim(struct kprof_cpu *cpu)
{
	struct kprof_draft *draft;

	for (draft = cpu->drafts; draft < cpu->drafts + KPROF_NR_DRAFTS; draft++) {
		if (cmpxchg_local(&draft->stage, DRAFT_FREE, DRAFT_CLAIMED) == DRAFT_FREE)
			return draft;
	}
	return NULL;
}

/* Any context. Sets all of draft->trace; the caller sets the rest of a record of this size. */
void kprof_draft_begin(struct kprof_draft *draft, u16 type, u16 size, struct task_struct *task,
		       u64 time)
{
	unsigned int i;

#pragma GCC unroll 9
	for (i = 0; i < sizeof(draft->trace) / sizeof(u64); i++)
		draft->words[i] = 0;
	draft->trace.rec.type = type;
	draft->trace.data_offset = size;
	draft->trace.time = time;
	if (likely(task)) {
		draft->trace.pid = task->tgid;
		draft->trace.tid = task->pid;
		draft->trace.policy = task->policy;
	}
	draft->kernel = (struct kprof_kernel_stack){ .frames = draft->frames };
}

static __always_inline u64 *write_draft(const struct kprof_draft *draft, struct kprof_trace *trace)
{
	const struct kprof_subject *subject = draft->subject;
	const struct kprof_identity *identity = subject ? READ_ONCE(subject->identity) : NULL;
	unsigned long i, nr = draft->kernel.nr;
	u64 *out = (u64 *)trace;

	/* A sample's head at least, since a fixed size is cheaper. The data overwrites any excess. */
#pragma GCC unroll 13
	for (i = 0; i < sizeof(draft->sample) / sizeof(u64); i++)
		out[i] = draft->words[i];
	for (; i < draft->trace.data_offset / sizeof(u64); i++)
		out[i] = READ_ONCE(draft->words[i]);
	if (likely(identity)) {
		trace->task = identity->entry.id;
		trace->cgroup_id = identity->rec.cgroup_id;
	}

	out = (void *)trace + draft->trace.data_offset;
	for (i = 0; i < nr; i++)
		out[i] = READ_ONCE(draft->frames[i]);
	trace->nr_kernel = nr;
	if (unlikely(draft->kernel.cut))
		trace->stack_flags |= KPROF_STACK_KERNEL_CUT;
	return out + nr;
}

/* Any context. Writes all but the record's size and user stack, and returns where that goes. */
u64 *kprof_draft_write(const struct kprof_draft *draft, struct kprof_trace *trace)
{
	return write_draft(draft, trace);
}

static __always_inline void publish(struct kprof_cpu *cpu, const struct kprof_ring_claim *claim,
				    size_t size)
{
	unsigned long watermark = cpu->ring.size / 4;

	kprof_ring_commit(&cpu->ring, claim, size);
	/* On the crossing alone: a reader sleeps only when it has found every ring empty. */
	if (unlikely(claim->used < watermark && claim->used + size >= watermark) &&
	    cpu_online(cpu->id)) {
		WRITE_ONCE(cpu->wake_reader, true);
		irq_work_queue(&cpu->work);
	}
}

/* Only with room for the trace behind it, or a full ring would fill up with these. */
static noinline void tell_loss(struct kprof_cpu *cpu, size_t room)
{
	struct kprof_ring_claim claim;
	struct kprof_lost *rec = kprof_ring_reserve(&cpu->ring, &claim, sizeof(*rec) + room);

	if (!rec)
		return;
	kprof_trace_take_loss(cpu, rec);
	publish(cpu, &claim, sizeof(*rec));
}

static noinline void lose_draft(struct kprof_cpu *cpu, const struct kprof_draft *draft)
{
	if (draft->trace.rec.type == KPROF_RECORD_SAMPLE)
		kprof_trace_lose_sample(cpu, draft->slot, draft->trace.event, draft->sample.period);
	else if (draft->trace.rec.type == KPROF_RECORD_WAIT)
		kprof_trace_lose_wait(cpu, draft->slot, &draft->wait);
	else
		lose(cpu, 0, 0);
}

static void count(struct kprof_cpu *cpu, const struct kprof_trace *trace)
{
	if (trace->rec.type == KPROF_RECORD_SAMPLE)
		local_inc(&cpu->samples);
	else if (trace->rec.type == KPROF_RECORD_WAIT)
		local_inc(&cpu->waits);
	if (unlikely(trace->stack_flags & KPROF_STACK_USER_MISSING))
		local_inc(&cpu->stacks_missed);
	if (unlikely(trace->stack_flags & KPROF_STACK_CONTENDED))
		local_inc(&cpu->stacks_contended);
}

/* A nearly full ring keeps its room for time, and gives up the large copies. */
static bool room_for_copy(struct kprof_cpu *cpu)
{
	if (likely(kprof_ring_unread(&cpu->ring) < cpu->ring.size / 4 * 3))
		return true;
	local_inc(&cpu->copies_skipped);
	return false;
}

/* At most half of what the ring has to spare, so that a walker never costs a record. */
static size_t room_for_walker(struct kprof_cpu *cpu, size_t size)
{
	long spare = cpu->ring.size - kprof_ring_unread(&cpu->ring) - size;

	return clamp_t(long, round_down(spare / 2, sizeof(u64)), 0, kprof_walker_room(size));
}

static noinline u64 *run_walker(struct kprof_cpu *cpu, struct kprof_draft *draft,
				struct kprof_trace *trace, u64 *out, size_t room)
{
	u64 *end = kprof_walker_write(draft, &draft->user, trace, out, room);
	struct kprof_wait *wait = (struct kprof_wait *)trace;

	if (trace->rec.type != KPROF_RECORD_WAIT)
		return end;
	kprof_sched_count_walk(cpu, (end - out) * sizeof(u64));
	if (draft->wait.lock_kind == KPROF_LOCK_RUNTIME) {
		kprof_facts_describe_owner(cpu->cap, draft, NULL);
		wait->owner = draft->wait.owner;
		wait->lock_kind = KPROF_LOCK_RUNTIME;
	}
	return end;
}

static noinline void rename_subject(struct kprof_capture *cap, struct kprof_subject *subject)
{
	struct kprof_identity *old = subject->identity, *new;
	struct kprof_names names;

	kprof_identity_names(old, current, &names);
	new = kprof_identity_renew(cap, old, &names, KPROF_GFP_ATOMIC);
	if (!new)
		return;
	/* Pairs with the acquire in a checkpoint. */
	smp_store_release(&subject->identity, new);
	kprof_entry_put(cap, &old->entry);
}

/*
 * Writes a claimed draft to the ring and frees it. regs are the current task's user
 * registers, with interrupts off; or NULL, in any context, for no user stack. A gfp
 * other than 0 says that this is a hard interrupt of the draft's own task.
 */
void kprof_draft_commit(struct kprof_cpu *cpu, struct kprof_draft *draft, struct pt_regs *regs,
			gfp_t gfp)
{
	size_t size = max_t(size_t, draft->trace.data_offset, sizeof(draft->sample)) +
		      draft->kernel.nr * sizeof(u64);
	struct kprof_subject *subject = draft->subject;
	struct kprof_ustack *user = &draft->user;
	struct kprof_capture *cap = cpu->cap;
	struct kprof_trace *trace;
	size_t walker_room = 0;
	u64 *end;

	if (gfp && draft->slot && unlikely(kprof_identity_renamed(subject->identity, current)))
		rename_subject(cap, subject);

	if (regs) {
		user->view.cap = cap;
		user->view.mm = current->mm;
		user->view.may_wake = gfp;
		user->task = current;
		user->regs = regs;
		user->full = READ_ONCE(cap->copy_stacks) && room_for_copy(cpu);
		size += kprof_ustack_plan(user);
		if (rcu_access_pointer(cap->walkers))
			walker_room = room_for_walker(cpu, size);
		size += walker_room;
	}

	if (unlikely(atomic64_read(&cpu->untold.records)))
		tell_loss(cpu, size);
	trace = kprof_ring_reserve(&cpu->ring, &draft->claim, size);
	if (likely(trace)) {
		end = write_draft(draft, trace);
		if (regs)
			end = kprof_ustack_write(user, trace, end);
		if (walker_room && kprof_walker_wanted(user))
			end = run_walker(cpu, draft, trace, end, walker_room);
		size = (void *)end - (void *)trace;
		trace->rec.size = size;
		count(cpu, trace);
		publish(cpu, &draft->claim, size);
	} else {
		lose_draft(cpu, draft);
	}

	barrier();
	WRITE_ONCE(draft->stage, DRAFT_FREE);
}

static void commit_without_user(struct kprof_cpu *cpu, struct kprof_draft *draft, bool missing)
{
	if (missing)
		draft->trace.stack_flags |= KPROF_STACK_USER_MISSING;
	/* The waker's subject still describes an earlier one. */
	if (draft->subject == &cpu->waker)
		draft->subject = NULL;
	kprof_draft_commit(cpu, draft, NULL, 0);
}

/* Any context. task is current, or about to be. */
void kprof_draft_defer(struct kprof_cpu *cpu, struct kprof_draft *draft, struct task_struct *task)
{
	struct pt_regs *regs = task_pt_regs(task);

	/* A CPU on its way down would never run the irq_work. */
	if (unlikely(!cpu_online(cpu->id))) {
		commit_without_user(cpu, draft, kprof_user_stack_readable(task));
		return;
	}

	draft->task = task;
	draft->has_user = kprof_user_stack_readable(task);
	draft->switches = kprof_switches(task);
	draft->ip = instruction_pointer(regs);
	draft->sp = user_stack_pointer(regs);
	barrier();
	WRITE_ONCE(draft->stage, DRAFT_DEFERRED);
	irq_work_queue(&cpu->work);
}

/* Interrupts off. One call may wake many threads, which then share its WAKER; else 0. */
u64 kprof_draft_pending_waker(struct kprof_cpu *cpu)
{
	struct kprof_draft *draft;

	for (draft = cpu->drafts; draft < cpu->drafts + KPROF_NR_DRAFTS; draft++) {
		if (READ_ONCE(draft->stage) == DRAFT_DEFERRED && draft->task == current &&
		    draft->trace.rec.type == KPROF_RECORD_WAKER)
			return draft->waker.id;
	}
	return 0;
}

/* A waker need not be a target, so each CPU keeps a subject for its latest. */
static noinline void describe_waker(struct kprof_cpu *cpu)
{
	struct kprof_subject *subject = &cpu->waker;
	const struct kprof_identity *last = subject->identity;
	bool same;

	rcu_read_lock();
	same = last && last->rec.tid == current->pid && last->rec.born == current->start_time &&
	       last->rec.cgroup_id == cgroup_id(task_dfl_cgroup(current)) &&
	       last->exec_id == current->self_exec_id && !kprof_identity_renamed(last, current);
	rcu_read_unlock();

	if (same)
		return;
	kprof_subject_release(cpu->cap, subject);
	subject->identity = kprof_identity_new(cpu->cap, current, NULL, KPROF_GFP_ATOMIC);
}

/*
 * Whether the thread has left the system call or fault in which its kernel stack was taken.
 * After an NMI in user code it may run on until the irq_work, but that is only more skid.
 */
static bool has_returned(const struct kprof_draft *draft, struct pt_regs *regs)
{
	return (draft->ip != instruction_pointer(regs) || draft->sp != user_stack_pointer(regs)) &&
	       draft->trace.stack_flags & KPROF_STACK_IN_KERNEL;
}

static void finish_facts(struct kprof_cpu *cpu, struct kprof_draft *draft, bool is_current)
{
	if (is_current && current->mm)
		kprof_locks_seek_owner(draft, current, current->mm);
	kprof_facts_describe(cpu->cap, draft, NULL);
	kprof_facts_describe_owner(cpu->cap, draft, NULL);
	kprof_resource_refill(cpu->cap, &cpu->spare, KPROF_GFP_ATOMIC);
}

static void finish(struct kprof_cpu *cpu, struct kprof_draft *draft)
{
	bool is_current = draft->task == current && draft->switches == kprof_switches(current);
	struct pt_regs *regs = task_pt_regs(current);

	if (draft->trace.rec.type == KPROF_RECORD_WAIT)
		finish_facts(cpu, draft, is_current);
	if (unlikely(!is_current)) {
		commit_without_user(cpu, draft, draft->has_user);
		return;
	}

	if (unlikely(draft->subject == &cpu->waker))
		describe_waker(cpu);
	if (unlikely(!kprof_user_stack_readable(current) || has_returned(draft, regs))) {
		if (draft->has_user && kprof_user_stack_readable(current))
			draft->trace.stack_flags |= KPROF_STACK_USER_MISSING;
		regs = NULL;
	}
	kprof_draft_commit(cpu, draft, regs, KPROF_GFP_ATOMIC);
}

/* In sched_switch. A thread that was sampled on its way here will be gone by the irq_work. */
void kprof_drafts_leave(struct kprof_cpu *cpu)
{
	struct pt_regs *regs = task_pt_regs(current);
	struct kprof_draft *draft;

	for (draft = cpu->drafts; draft < cpu->drafts + KPROF_NR_DRAFTS; draft++) {
		if (READ_ONCE(draft->stage) == DRAFT_DEFERRED && draft->task == current &&
		    draft->trace.rec.type == KPROF_RECORD_SAMPLE &&
		    kprof_user_stack_readable(current) && !has_returned(draft, regs))
			kprof_draft_commit(cpu, draft, regs, 0);
	}
}

static void run_deferred(struct irq_work *work)
{
	struct kprof_cpu *cpu = container_of(work, struct kprof_cpu, work);
	u64 began = kprof_ticks();
	unsigned int i;

#pragma GCC unroll 6
	for (i = 0; i < KPROF_NR_DRAFTS; i++) {
		if (READ_ONCE(cpu->drafts[i].stage) == DRAFT_DEFERRED)
			finish(cpu, &cpu->drafts[i]);
	}

	if (unlikely(READ_ONCE(cpu->resume_clocks)))
		kprof_clocks_resume(cpu);
	if (unlikely(READ_ONCE(cpu->wake_reader))) {
		WRITE_ONCE(cpu->wake_reader, false);
		wake_up_interruptible(&cpu->cap->wait);
	}
	kprof_cost_end(&cpu->cost_ticks, began);
}

/* Process context, from any CPU. */
void kprof_trace_init_cpu(struct kprof_cpu *cpu)
{
	kprof_init_hard_irq_work(&cpu->work, run_deferred);
	INIT_CSD(&cpu->resume_call, kprof_clocks_resume, cpu);
}
