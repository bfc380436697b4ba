// SPDX-License-Identifier: GPL-2.0-only
/* The stacks of wakers, under KPROF_CAPTURE_WAKERS. All of it runs in sched_waking. */
#include <linux/stacktrace.h>

#include "slot.h"
#include "waker.h"

/* One CPU can wake the sleepers of all others, so the stacks of wakers have their own bound. */
#define MAX_WAKER_RATE 1000

static bool may_take_waker(struct kprof_cpu *cpu, u64 now)
{
	if (now - cpu->wakers_since >= NSEC_PER_SEC) {
		cpu->wakers_since = now;
		cpu->wakers = 0;
	}
	return ++cpu->wakers <= MAX_WAKER_RATE || cpu->cap->set.flags & KPROF_CAPTURE_FIXED_THRESH;
}

/* Returns the WAKER's ID, or 0. */
static u64 record_waker(struct kprof_cpu *cpu, u64 now, bool by_task)
{
	u64 id = by_task ? kprof_draft_pending_waker(cpu) : 0;
	struct kprof_draft *draft;

	if (id)
		return id;
	if (!may_take_waker(cpu, now)) {
		local_inc(&cpu->wakers_skipped);
		return 0;
	}
	draft = kprof_draft_claim(cpu);
	if (!draft) {
		kprof_trace_lose_sample(cpu, NULL, 0, 0);
		return 0;
	}

	kprof_draft_begin(draft, KPROF_RECORD_WAKER, sizeof(draft->waker), current, now);
	id = ++cpu->last_waker * nr_cpu_ids + cpu->id;
	draft->waker.id = id;
	draft->trace.cpu = cpu->id;
	draft->trace.stack_flags = KPROF_STACK_IN_KERNEL;
	draft->slot = NULL;
	if (!(cpu->cap->set.flags & KPROF_CAPTURE_NO_KERNEL)) {
		draft->kernel.nr = stack_trace_save((unsigned long *)draft->frames,
						    KPROF_MAX_KERNEL_DEPTH, 0);
		draft->kernel.cut = draft->kernel.nr == KPROF_MAX_KERNEL_DEPTH;
	}

	if (by_task) {
		draft->subject = &cpu->waker;
		kprof_draft_defer(cpu, draft, current);
	} else {
		/* The current task is a bystander. */
		draft->subject = NULL;
		draft->trace.pid = 0;
		draft->trace.tid = 0;
		draft->trace.policy = 0;
		draft->trace.stack_flags |= KPROF_STACK_IN_IRQ;
		kprof_draft_commit(cpu, draft, NULL, 0);
	}
	return id;
}

/* Whether the wait so far is enough for a record. Racy, which costs at most a waker. */
static bool waker_is_due(struct kprof_slot *slot, u64 now)
{
	struct kprof_capture *cap = slot->cap;
	u64 from = max(READ_ONCE(slot->since), READ_ONCE(cap->start));
	unsigned int left = READ_ONCE(slot->cpu);

	if (READ_ONCE(slot->place) == KPROF_PLACE_ON || now <= from ||
	    now > min(READ_ONCE(slot->until), READ_ONCE(cap->end)) ||
	    !kprof_capture_covers(cap, left))
		return false;
	return now - from > READ_ONCE(slot->to_mark) ||
	       now - from >= READ_ONCE(per_cpu_ptr(cap->cpus, left)->thresh_ns);
}

/* by_task: the wake-up is the current task's doing, and not an interrupt's. */
void kprof_waker_take(struct kprof_slot *slot, bool by_task)
{
	struct kprof_cpu *cpu = this_cpu_ptr(slot->cap->cpus);
	u64 began, now = kprof_now();

	if (!waker_is_due(slot, now))
		return;
	began = kprof_ticks();
	WRITE_ONCE(slot->waker, record_waker(cpu, now, by_task));
	kprof_cost_end(&cpu->cost_ticks, began);
}
