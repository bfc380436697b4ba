// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time on a CPU: the overflow handler. A clock calls it in a hard interrupt, a PMU
 * in NMI, and a software event wherever it happens, with preemption off.
 */
#include <linux/sched/task_stack.h>

#include "page.h"
#include "random.h"
#include "sample.h"
#include "slot.h"

/* The kernel's private MAX_INTERRUPTS: this is the last sample before a throttle. */
#define THROTTLED (~0ULL)
/* Two samples never crowd out the thread between them. */
#define MIN_GAP (20 * NSEC_PER_USEC)

/*
 * Sets a clock's next sample, and returns the weight of this one. A fixed interval would
 * keep hitting one phase of periodic work. Strata that passed without a sample, because
 * interrupts were off or the host ran something else, go to what was running.
 */
static u64 rearm(struct kprof_counter *counter, struct perf_event *event, u64 now)
{
	u64 period = counter->period, weight = period;
	u64 start = counter->stratum_end, next;

	if (unlikely(!start)) {
		start = now;
	} else if (unlikely(now >= start + period)) {
		u64 missed = div64_u64(now - start, period) * period;

		start += missed;
		weight += missed;
	}
	counter->stratum_end = start + period;

	next = max(start + kprof_random_below(&counter->random, period), now + MIN_GAP);
	/* perf moves the timer on by this much when we return. */
	event->hw.sample_period = next - hrtimer_get_expires(&event->hw.hrtimer);
	return weight;
}

/* Whether what was interrupted was itself interrupt work. */
static bool interrupted_irq(void)
{
	return in_serving_softirq() || hardirq_count() > HARDIRQ_OFFSET;
}

static noinline void add_extras(struct kprof_sample *sample, u32 flags,
				const struct perf_sample_data *data, struct pt_regs *regs)
{
	unsigned long irq_flags;

	if (flags & KPROF_CAPTURE_MEM_INFO) {
		if (data->sample_flags & PERF_SAMPLE_ADDR &&
		    (data->addr < TASK_SIZE_MAX || !(flags & KPROF_CAPTURE_NO_KERNEL)))
			sample->addr = data->addr;
		if (data->sample_flags & PERF_SAMPLE_DATA_SRC)
			sample->data_src = data->data_src.val;
	}
	if (flags & KPROF_CAPTURE_CODE_PAGE_SIZE) {
		local_irq_save(irq_flags);
		sample->code_page_size = kprof_page_size_at(instruction_pointer(regs));
		local_irq_restore(irq_flags);
	}
}

static void complete_sample(struct kprof_counter *counter, struct kprof_draft *draft,
			    struct pt_regs *regs, bool timer)
{
	struct kprof_cpu *cpu = counter->cpu;
	gfp_t gfp = timer ? KPROF_GFP_ATOMIC : 0;

	if (unlikely(!kprof_user_stack_readable(current))) {
		if (!kprof_task_is_kernel(current))
			draft->trace.stack_flags |= KPROF_STACK_USER_MISSING;
		kprof_draft_commit(cpu, draft, NULL, gfp);
	} else if (likely(timer || (counter->under_switch && !in_nmi()))) {
		/* A thread that is leaving will be gone by the irq_work: use what it has. */
		kprof_draft_commit(cpu, draft, user_mode(regs) ? regs : task_pt_regs(current), gfp);
	} else {
		draft->ip = instruction_pointer(regs);
		draft->sp = user_stack_pointer(regs);
		kprof_draft_defer(cpu, draft, current);
	}
}

void kprof_sample_overflow(struct perf_event *event, struct perf_sample_data *data,
			   struct pt_regs *regs)
{
	struct kprof_counter *counter = event->overflow_handler_context;
	bool timer = counter->flags & KPROF_EVENT_TIME && !in_nmi();
	struct kprof_cpu *cpu = counter->cpu;
	struct kprof_capture *cap = cpu->cap;
	bool user = user_mode(regs);
	struct kprof_draft *draft;
	struct kprof_slot *slot;
	u64 now = kprof_now();
	u64 period = timer ? rearm(counter, event, now) : data->period;

	counter->stats.overflows++;
	if (unlikely(event->hw.interrupts == THROTTLED)) {
		counter->stats.throttles++;
		counter->stratum_end = 0;
	} else if (timer && is_idle_task(current)) {
		/* Only a tick resets this, so a CPU that idles without one would be throttled. */
		event->hw.interrupts = 0;
	}

	if (unlikely(now < READ_ONCE(cap->start) || now > READ_ONCE(cap->end) ||
		     counter->flags & (user ? KPROF_EVENT_NO_USER : KPROF_EVENT_NO_KERNEL)))
		return;
	slot = kprof_slot_find(cap, current);
	if (!slot && !(is_idle_task(current) && interrupted_irq() && READ_ONCE(cap->targets.all)))
		return;

	counter->stats.samples++;
	draft = kprof_draft_claim(cpu);
	if (unlikely(!draft)) {
		kprof_trace_lose_sample(cpu, slot, counter->index, period);
		return;
	}

	kprof_draft_begin(draft, KPROF_RECORD_SAMPLE, sizeof(draft->sample), current, now);
	draft->slot = slot;
	draft->subject = slot ? &slot->subject : &cap->idle;
	draft->trace.cpu = cpu->id;
	draft->trace.event = counter->index;
	draft->sample.period = period;
	draft->sample.addr = 0;
	draft->sample.data_src = 0;
	draft->sample.code_page_size = 0;
	if (unlikely(cap->set.flags & (KPROF_CAPTURE_MEM_INFO | KPROF_CAPTURE_CODE_PAGE_SIZE)))
		add_extras(&draft->sample, cap->set.flags, data, regs);

	if (!user) {
		draft->trace.stack_flags = KPROF_STACK_IN_KERNEL;
		if (unlikely(interrupted_irq()))
			draft->trace.stack_flags |= KPROF_STACK_IN_IRQ;
		if (likely(!(cap->set.flags & KPROF_CAPTURE_NO_KERNEL)))
			kprof_arch_walk_regs(&draft->kernel, regs,
					     timer ? READ_ONCE(cpu->stack_cache) : NULL);
	}
	complete_sample(counter, draft, regs, timer);
}
