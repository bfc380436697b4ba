// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time off a CPU. A switch-out only notes the time and the state. The switch-in knows
 * how long the wait was, adds it to the exact totals, and unwinds only if it is due:
 *
 * A wait of at least the threshold is recorded as it is. Shorter ones advance the
 * thread's own clock of waiting, and one that crosses a mark on that clock is recorded
 * with the weight of the mark's stratum. The chance is thus proportional to its length,
 * whatever the pattern of waits, and the weights stay within a stratum of the total.
 *
 * The probes run under scheduler locks, with preemption off.
 */
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>

#include "clock.h"
#include "history.h"
#include "quota.h"
#include "random.h"
#include "sched.h"
#include "scratch.h"
#include "stamp.h"

/* The threshold doubles when a CPU takes this many stacks within a second. */
#define MAX_STACK_RATE 500
/* It halves below this rate, which leaves room for twice as many. */
#define LOW_STACK_RATE 200
/* What a walker keeps counts as further stacks. */
#define WALK_BYTES_PER_STACK 512
#define MAX_WALK_STACKS	     7

static __always_inline u8 blocked_state(struct task_struct *task, unsigned int state)
{
	if (likely(state == TASK_INTERRUPTIBLE && !task->frozen && !task->in_iowait))
		return KPROF_STATE_SLEEP;
	if (unlikely(state & (__TASK_STOPPED | __TASK_TRACED) || kprof_task_frozen(task, state)))
		return KPROF_STATE_STOPPED;
	/* In the cgroup freezer's trap. A parent in vfork() has the flag too. */
	if (unlikely(task->frozen && state & TASK_INTERRUPTIBLE))
		return KPROF_STATE_STOPPED;
	if (unlikely(task->in_iowait) &&
	    !(state & TASK_INTERRUPTIBLE && kprof_blocked_in_uring(task)))
		return KPROF_STATE_IO;
	/* An idle kernel worker is uninterruptible only in name. */
	if ((state & TASK_IDLE) == TASK_UNINTERRUPTIBLE)
		return KPROF_STATE_UNINTERRUPTIBLE;
	return KPROF_STATE_SLEEP;
}

/* Under slot->lock. Takes the time from slot->since to now that lies within the window. */
static __always_inline bool advance(struct kprof_slot *slot, u64 now, u64 *from, u64 *to)
{
	const struct kprof_capture *cap = slot->cap;

	*from = slot->since;
	*to = now;
	if (likely(*from >= READ_ONCE(cap->whole_from) && *from < now &&
		   slot->until == KPROF_NEVER)) {
		slot->since = now;
		return true;
	}

	*from = max(*from, READ_ONCE(cap->start));
	*to = min3(now, slot->until, READ_ONCE(cap->end));
	if (*to <= *from)
		return false;
	slot->since = *to;
	return kprof_capture_covers(cap, slot->cpu);
}

static __always_inline void account_run(struct kprof_slot *slot, u64 now, bool left)
{
	u64 from, to;

	if (advance(slot, now, &from, &to)) {
		slot->ns[KPROF_STATE_RUNNING] += to - from;
		slot->switches += left;
	}
}

static __always_inline bool account_wait(struct kprof_slot *slot, u64 now, struct kprof_span *span)
{
	if (!advance(slot, now, &span->start, &span->end))
		return false;
	span->woken = min(max(READ_ONCE(slot->woken), span->start), span->end);
	slot->ns[slot->state] += span->woken - span->start;
	slot->ns[KPROF_STATE_RUNNABLE] += span->end - span->woken;
	return true;
}

/* Returns how far the new mark lies from the last. */
static u64 next_mark(struct kprof_slot *slot, u64 width)
{
	u64 offset = kprof_random_below(&slot->random, width);
	u64 gap = slot->past_mark + offset;

	slot->stratum = width;
	slot->past_mark = width - offset;
	return gap;
}

/* Before the slot is in the hash. */
void kprof_sched_prepare(struct kprof_slot *slot, u64 now)
{
	const struct kprof_settings *set = &slot->cap->set;

	slot->place = slot->task == current ? KPROF_PLACE_ON : KPROF_PLACE_UNSURE;
	slot->state = KPROF_STATE_SLEEP;
	slot->cpu = task_cpu(slot->task);
	slot->random = hash_64(now ^ (unsigned long)slot, 32);
	slot->since = now;
	slot->began = now;
	slot->reported = now;
	slot->until = KPROF_NEVER;
	slot->woken = KPROF_NEVER;
	slot->to_mark = set->flags & KPROF_CAPTURE_NO_OFF_CPU ? KPROF_NEVER :
								next_mark(slot, set->thresh_ns);
}

/*
 * Once it is, with interrupts off. Whether the thread is on a CPU cannot be told yet,
 * as a switch may be past its probe. Its first switch tells, or else kprof_sched_freeze().
 */
void kprof_sched_adopt(struct kprof_slot *slot)
{
	struct task_struct *task = slot->task;
	unsigned int state;

	raw_spin_lock(&slot->lock);
	state = kprof_task_state(task);
	if (slot->place != KPROF_PLACE_UNSURE)
		goto out;

	if (state == TASK_DEAD) {
		kprof_slot_end(slot, slot->since);
		kprof_slot_detach(slot);
	} else if (state == TASK_RUNNING || state == TASK_NEW ||
		   (READ_ONCE(task->on_rq) && !kprof_sched_delayed(task))) {
		WRITE_ONCE(slot->woken, 0);
		slot->clues.throttled = kprof_task_throttled(task);
		kprof_quota_check(task, false);
	} else {
		slot->state = blocked_state(task, state);
	}
out:
	raw_spin_unlock(&slot->lock);
}

/* Under slot->lock, when no switch will tell the thread's place any more. */
void kprof_sched_settle(struct kprof_slot *slot)
{
	if (slot->place == KPROF_PLACE_UNSURE)
		slot->place = READ_ONCE(slot->task->on_cpu) ? KPROF_PLACE_ON : KPROF_PLACE_OFF;
}

/*
 * Under slot->lock, an RCU grace period or more after the slot was made. Brings the
 * totals up to time, and returns whether that took in part of a wait.
 */
bool kprof_sched_freeze(struct kprof_slot *slot, u64 time, struct kprof_span *span)
{
	kprof_sched_settle(slot);
	if (slot->place == KPROF_PLACE_OFF)
		return account_wait(slot, time, span);
	account_run(slot, time, false);
	return false;
}

/* Under slot->lock, or in the thread's switch-in. task is the slot's, or NULL if that is gone. */
void kprof_sched_begin_wait(struct kprof_draft *draft, struct kprof_slot *slot,
			    struct task_struct *task, const struct kprof_span *span)
{
	struct kprof_wait *wait = &draft->wait;

	kprof_draft_begin(draft, KPROF_RECORD_WAIT, sizeof(*wait), task, span->end);
	if (unlikely(!task)) {
		wait->trace.pid = slot->subject.identity->rec.pid;
		wait->trace.tid = slot->subject.identity->rec.tid;
	}
	draft->slot = slot;
	draft->subject = &slot->subject;
	wait->trace.cpu = slot->cpu;
	wait->trace.state = span->woken > span->start ? slot->state : KPROF_STATE_RUNNABLE;
	wait->trace.stack_flags = KPROF_STACK_IN_KERNEL;
	wait->start = span->start;
	wait->woken = span->woken;
	wait->blocked_ns = span->woken - span->start;
	wait->runnable_ns = span->end - span->woken;
	wait->waker = READ_ONCE(slot->waker);
	memset((void *)wait + offsetofend(struct kprof_wait, waker), 0,
	       sizeof(*wait) - offsetofend(struct kprof_wait, waker));
	wait->began = min(max(slot->began, READ_ONCE(slot->cap->start)), span->start);

	draft->facts.woken_by.tid = 0;
	draft->facts.owner.tid = 0;
	draft->facts.resource = NULL;
	draft->facts.seek_owner = false;
}

static void raise_threshold(struct kprof_cpu *cpu, u64 now)
{
	u64 thresh;

	WRITE_ONCE(cpu->stacks, cpu->stacks + 1);
	if (now - cpu->rate_since >= NSEC_PER_SEC) {
		cpu->rate_since = now;
		cpu->rate_stacks = 0;
	}
	if (++cpu->rate_stacks <= MAX_STACK_RATE)
		return;

	thresh = min_t(u64, READ_ONCE(cpu->thresh_ns) * 2, KPROF_MAX_THRESH_NS);
	WRITE_ONCE(cpu->thresh_ns, thresh);
	WRITE_ONCE(cpu->thresh_max_ns, max(cpu->thresh_max_ns, thresh));
	cpu->rate_since = now;
	cpu->rate_stacks = 0;
}

/* On that CPU, with interrupts off. A wait that a walker has kept this much for costs several. */
void kprof_sched_count_walk(struct kprof_cpu *cpu, size_t bytes)
{
	unsigned int more = min_t(size_t, bytes / WALK_BYTES_PER_STACK, MAX_WALK_STACKS);

	WRITE_ONCE(cpu->stacks, cpu->stacks + more);
	cpu->rate_stacks += more;
}

u64 kprof_sched_least_threshold(const struct kprof_capture *cap, unsigned int slowdown)
{
	bool stays = cap->set.flags & (KPROF_CAPTURE_FIXED_THRESH | KPROF_CAPTURE_NO_OFF_CPU);

	return min_t(u64, cap->set.thresh_ns << (stays ? 0 : slowdown), KPROF_MAX_THRESH_NS);
}

/* The worker's, once a second: under a high threshold, a CPU may never take another stack. */
void kprof_sched_adjust_thresholds(struct kprof_capture *cap)
{
	u64 base = kprof_sched_least_threshold(cap, cap->cost.slowdown);
	unsigned int i;

	if (cap->set.flags & KPROF_CAPTURE_NO_OFF_CPU)
		return;
	for_each_possible_cpu(i) {
		struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);
		unsigned int stacks = READ_ONCE(cpu->stacks), rate = stacks - cpu->stacks_before;
		u64 old = READ_ONCE(cpu->thresh_ns), thresh = max(old, base);

		cpu->stacks_before = stacks;
		for (rate = max(rate, 1U); rate < LOW_STACK_RATE && thresh > base; rate *= 2)
			thresh = max(thresh / 2, base);
		/* If the CPU has raised it meanwhile, that stands. */
		if (thresh != old)
			cmpxchg64(&cpu->thresh_ns, old, thresh);
	}
}

/* Each mark that the wait crosses gives its weight to the part that it falls in. */
static void weigh_by_marks(struct kprof_slot *slot, struct kprof_wait *wait, u64 thresh)
{
	u64 blocked = wait->blocked_ns, length = blocked + wait->runnable_ns;
	u64 mark;

	wait->trace.rec.flags = KPROF_WAIT_SAMPLED;
	wait->blocked_ns = 0;
	wait->runnable_ns = 0;
	for (mark = slot->to_mark; mark < length; mark += next_mark(slot, thresh)) {
		if (mark < blocked)
			wait->blocked_ns += slot->stratum;
		else
			wait->runnable_ns += slot->stratum;
	}
	slot->to_mark = mark - length;
}

static noinline void record_wait(struct kprof_slot *slot, u64 start, u64 woken, u64 end)
{
	struct kprof_capture *cap = slot->cap;
	struct kprof_cpu *cpu = this_cpu_ptr(cap->cpus);
	struct kprof_draft *claimed = kprof_draft_claim(cpu);
	struct kprof_draft *draft = claimed ?: this_cpu_ptr(&kprof_scratch->draft);
	u64 thresh = READ_ONCE(cpu->thresh_ns), began = kprof_ticks();

	kprof_sched_begin_wait(draft, slot, slot->task, &(struct kprof_span){ start, woken, end });
	if (end - start < thresh)
		weigh_by_marks(slot, &draft->wait, thresh);
	if (!(cap->set.flags & KPROF_CAPTURE_FIXED_THRESH))
		raise_threshold(cpu, end);
	if (unlikely(!claimed)) {
		kprof_trace_lose_wait(cpu, slot, &draft->wait);
		return;
	}

	if (unlikely(end == slot->until || end == READ_ONCE(cap->end)))
		draft->trace.rec.flags |= KPROF_WAIT_OPEN;
	/* Its stack is as it left it, and it is not yet marked as on a CPU. */
	if (likely(!(cap->set.flags & KPROF_CAPTURE_NO_KERNEL)))
		kprof_arch_walk_sleeper(&draft->kernel, slot->task, READ_ONCE(cpu->stack_cache));
	kprof_facts_note(draft, slot->task, &cpu->spare);
	kprof_draft_defer(cpu, draft, slot->task);
	kprof_cost_end(&cpu->cost_ticks, began);
}

/* Preemption is off already, and the calls would be a tenth of the cost of a switch. */
#ifdef CONFIG_DEBUG_SPINLOCK
#define lock_in_switch	 raw_spin_lock
#define unlock_in_switch raw_spin_unlock
#else
#define lock_in_switch	 do_raw_spin_lock
#define unlock_in_switch do_raw_spin_unlock
#endif

static __always_inline void switch_in(struct kprof_slot *slot, u64 now)
{
	struct kprof_span span;
	bool counted;
	u64 length;

	lock_in_switch(&slot->lock);
	counted = account_wait(slot, now, &span);
	slot->place = KPROF_PLACE_ON;
	unlock_in_switch(&slot->lock);

	if (likely(counted)) {
		length = span.end - span.start;
		if (likely(length <= slot->to_mark &&
			   length < this_cpu_read(slot->cap->cpus->thresh_ns)))
			slot->to_mark -= length;
		else
			record_wait(slot, span.start, span.woken, span.end);
	}
	WRITE_ONCE(slot->cpu, smp_processor_id());
	if (unlikely(this_cpu_read(slot->cap->cpus->parked)))
		kprof_clocks_resume(this_cpu_ptr(slot->cap->cpus));
}

static __always_inline void begin_sleep(struct kprof_slot *slot)
{
	int nr = syscall_get_nr(current, task_pt_regs(current));

	slot->clues.disk[0] = '\0';
	slot->clues.refault = false;
	if (likely(nr != __NR_futex && !kprof_is_poll(nr)) || kprof_task_is_kernel(current))
		return;
	if (nr == __NR_futex)
		kprof_locks_note_holder(&slot->clues);
	else
		kprof_blocked_note_poll(&slot->clues);
}

static __always_inline void switch_out(struct kprof_slot *slot, u64 now, unsigned int state)
{
	lock_in_switch(&slot->lock);
	slot->cpu = smp_processor_id();
	account_run(slot, now, true);
	slot->place = KPROF_PLACE_OFF;
	slot->began = now;
	if (KPROF_THROTTLES_TASKS)
		slot->clues.throttled = kprof_task_throttled(slot->task);
	WRITE_ONCE(slot->waker, 0);
	WRITE_ONCE(slot->woken, state == TASK_RUNNING ? 0 : KPROF_NEVER);
	if (unlikely(state == TASK_DEAD)) {
		if (slot->until == KPROF_NEVER && now <= READ_ONCE(slot->cap->end))
			slot->exited = true;
		kprof_slot_end(slot, now);
		if (kprof_slot_has_task(slot))
			kprof_slot_detach(slot);
	} else {
		slot->state = blocked_state(slot->task, state);
		if (slot->state != KPROF_STATE_IO && state != TASK_RUNNING)
			begin_sleep(slot);
	}
	unlock_in_switch(&slot->lock);
	if (unlikely(irq_work_is_pending(&this_cpu_ptr(slot->cap->cpus)->work)))
		kprof_drafts_leave(this_cpu_ptr(slot->cap->cpus));
}

static noinline void switch_slots(struct kprof_slot *out, bool preempt, struct kprof_slot *in,
				  u64 now)
{
	/* Not the probe's prev_state, which can miss a signal or a wake-up that ended the sleep. */
	for (; out; out = kprof_slot_next(out))
		switch_out(out, now, preempt ? TASK_RUNNING : kprof_task_state(out->task));
	for (; in; in = kprof_slot_next(in))
		switch_in(in, now);
}

/* Timed or not, a switch runs this one copy, which is in the cache. data saves moving the rest. */
static noinline void switch_tasks(void *data, bool preempt, struct task_struct *prev,
				  struct task_struct *next)
{
	struct kprof_slot *out, *in;
	u64 now = kprof_stamp_now();

	kprof_history_add(prev, next, now);
	kprof_quota_check(prev, true);
	out = kprof_slot_first(prev);
	in = kprof_slot_first(next);
	if (out || in)
		switch_slots(out, preempt, in, now);
}

static noinline void time_switch(void *data, bool preempt, struct task_struct *prev,
				 struct task_struct *next)
{
	u64 began = kprof_cost_begin_shared();

	switch_tasks(data, preempt, prev, next);
	kprof_cost_end_switch(began);
}

void kprof_sched_switch(void *data, bool preempt, KPROF_SWITCH_ARGS(prev, next))
{
	if (likely(__this_cpu_dec_return(kprof_switch_countdown)))
		switch_tasks(data, preempt, prev, next);
	else
		time_switch(data, preempt, prev, next);
}

/* The scheduler orders this with the thread's switches, so it takes no lock. */
static __always_inline void wake_slots(struct kprof_slot *slot, u64 now)
{
	do {
		if (READ_ONCE(slot->woken) == KPROF_NEVER)
			WRITE_ONCE(slot->woken, now);
	} while ((slot = kprof_slot_next(slot)));
}

static noinline void wake_other(struct kprof_slot *slot)
{
	kprof_quota_check(slot->task, false);
	wake_slots(slot, kprof_stamp_now());
}

/* A thread that is woken before it has left its CPU may have interrupts on. */
static noinline void wake_current(struct kprof_slot *slot)
{
	wake_slots(slot, kprof_now());
}

void kprof_sched_wakeup(void *data, struct task_struct *task)
{
	struct kprof_slot *slot = kprof_slot_first(task);

	if (!slot)
		return;
	if (likely(task != current))
		wake_other(slot);
	else
		wake_current(slot);
}
