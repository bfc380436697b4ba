// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time on a CPU: the overflow handler. A clock calls it in a hard interrupt, a PMU
 * in NMI, and a software event wherever it happens, with preemption off.
 */
#include <linux/sched/task_stack.h>

#include "clock.h"
#include "page.h"
#include "random.h"
#include "sample.h"
#include "slot.h"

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
		if (kprof_sample_flags(data) & PERF_SAMPLE_ADDR &&
		    (data->addr < TASK_SIZE_MAX || !(flags & KPROF_CAPTURE_NO_KERNEL)))
			sample->addr = data->addr;
		if (kprof_sample_flags(data) & PERF_SAMPLE_DATA_SRC)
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
		kprof_draft_commit(cpu, draft, NULL, gfp);
	} else if (likely(timer || (counter->under_switch && !in_nmi()))) {
		/* A thread that is leaving will be gone by the irq_work: use what it has. */
		kprof_draft_commit(cpu, draft, user_mode(regs) ? regs : task_pt_regs(current), gfp);
	} else {
		kprof_draft_defer(cpu, draft, current);
	}
}

/* A clock lengthens its period. Of other events a random few are kept, and weigh for the rest. */
static bool survives_slowdown(struct kprof_counter *counter, u64 *period)
{
	unsigned int slowdown = READ_ONCE(counter->cpu->cap->cost.slowdown);

	*period <<= slowdown;
	return likely(!slowdown) || !kprof_random_below(&counter->random, 1U << slowdown);
}

static __always_inline void take_sample(struct kprof_counter *counter, struct perf_event *event,
					struct perf_sample_data *data, struct pt_regs *regs)
{
	bool timer = counter->flags & KPROF_EVENT_TIME && !in_nmi();
	struct kprof_cpu *cpu = counter->cpu;
	struct kprof_capture *cap = cpu->cap;
	struct kprof_draft *draft;
	struct kprof_slot *slot;
	u64 period, now = kprof_now();
	bool user;

	counter->stats.overflows++;
	if (likely(timer)) {
		period = kprof_clock_advance(counter, event, now);
	} else {
		period = data->period;
		counter->stats.throttles += event->hw.interrupts == KPROF_THROTTLED;
		if (event->attr.precise_ip)
			regs = kprof_arch_interrupted_regs(regs);
	}

	slot = kprof_slot_find(cap, current);
	if (likely(slot)) {
		counter->misses = 0;
	} else if (!(is_idle_task(current) && interrupted_irq() && READ_ONCE(cap->targets.all))) {
		if (timer)
			kprof_clock_missed_targets(counter, event);
		return;
	}
	user = user_mode(regs);
	if (unlikely(now < READ_ONCE(cap->start) || now > READ_ONCE(cap->end) ||
		     counter->flags & (user ? KPROF_EVENT_NO_USER : KPROF_EVENT_NO_KERNEL)))
		return;
	if (!timer && !survives_slowdown(counter, &period))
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
	if (unlikely(kprof_in_memstall(current)))
		draft->trace.rec.flags = KPROF_SAMPLE_MEMSTALL;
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

void kprof_sample_overflow(struct perf_event *event, struct perf_sample_data *data,
			   struct pt_regs *regs)
{
	struct kprof_counter *counter = event->overflow_handler_context;
	u64 began = kprof_ticks();

	take_sample(counter, event, data, regs);
	kprof_cost_end(&counter->cpu->cost_ticks, began);
}
