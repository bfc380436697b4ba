// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a clock event takes its samples. A fixed interval would keep hitting one phase of
 * periodic work, so time is cut into strata of one period, and each has its sample at a
 * random instant.
 *
 * A clock that keeps finding no target is parked, so that a CPU which the targets do not
 * use is left alone. The next target to run there resumes it, in the same strata.
 */
#include "clock.h"
#include "random.h"
#include "slot.h"

/* Two samples never crowd out the thread between them. */
#define MIN_GAP (20 * NSEC_PER_USEC)
/* Samples in a row that found no target. */
#define PARK_AFTER  16
#define PARKED_TIME (3600 * NSEC_PER_SEC)

/* Chooses the instant of the next stratum's sample. */
static __always_inline void draw(struct kprof_counter *counter)
{
	counter->due = counter->stratum_end + kprof_random_below(&counter->random, counter->period);
	counter->stratum_end += counter->period;
}

/* Skips to the stratum that holds now, and returns the time in those that had no sample. */
static u64 skip_to(struct kprof_counter *counter, u64 now)
{
	u64 skipped = div64_u64(now - counter->stratum_end, counter->period) * counter->period;

	counter->stratum_end += skipped;
	return skipped;
}

/*
 * In the timer's interrupt. Sets the next sample, and returns the weight of this one. Strata
 * that passed because interrupts were off, or the host ran something else, go to this one.
 */
u64 kprof_clock_advance(struct kprof_counter *counter, struct perf_event *event, u64 now)
{
	u64 weight = counter->period;

	if (unlikely(!counter->stratum_end || counter->stopped))
		counter->stratum_end = now;
	else if (unlikely(now >= counter->stratum_end + counter->period))
		weight += skip_to(counter, now);
	counter->period = counter->base_period << READ_ONCE(counter->cpu->cap->cost.slowdown);
	draw(counter);
	/* perf moves the timer on by this much when we return. */
	event->hw.sample_period = max(counter->due, now + MIN_GAP) -
				  hrtimer_get_expires(&event->hw.hrtimer);

	/*
	 * perf's throttle counts samples in a tick, for the sake of PMUs. Random intervals, or a
	 * CPU without ticks, trip it at any rate, and ours is bounded already. If perf has stopped
	 * the timer nonetheless, the irq_work starts it again.
	 */
	counter->stopped = event->hw.interrupts == KPROF_THROTTLED;
	if (likely(!counter->stopped)) {
		event->hw.interrupts = 0;
	} else if (cpu_online(counter->cpu->id)) {
		WRITE_ONCE(counter->cpu->resume_clocks, true);
		irq_work_queue(&counter->cpu->work);
	}
	return weight;
}

/* After kprof_clock_advance(), if the current task is no target. */
void kprof_clock_missed_targets(struct kprof_counter *counter, struct perf_event *event)
{
	struct kprof_cpu *cpu = counter->cpu;

	if (++counter->misses < PARK_AFTER || READ_ONCE(cpu->cap->targets.all))
		return;

	/* Pairs with the barrier in insert(): it sees this, or we see the slot that it made. */
	smp_store_mb(cpu->parked, true);
	if (kprof_slot_find(cpu->cap, current))
		return;
	WRITE_ONCE(cpu->resume_clocks, false);
	counter->stopped = true;
	event->hw.sample_period = PARKED_TIME;
}

static void resume(struct kprof_counter *counter, struct perf_event *event, u64 now)
{
	if (now >= counter->stratum_end) {
		skip_to(counter, now);
		draw(counter);
	}
	/* If this stratum's instant has passed, no target was running at it. */
	if (counter->due + MIN_GAP < now)
		draw(counter);

	/* As perf itself changes a period, and lifts a throttle. */
	event->pmu->stop(event, PERF_EF_UPDATE);
	event->hw.interrupts = 0;
	event->hw.sample_period = max(counter->due, now + MIN_GAP) - now;
	local64_set(&event->hw.period_left, 0);
	event->pmu->start(event, PERF_EF_RELOAD);
	counter->stopped = false;
	counter->misses = 0;
}

/* On that CPU, with interrupts off, and outside the timer's handler. */
void kprof_clocks_resume(void *data)
{
	struct kprof_cpu *cpu = data;
	unsigned int i;

	WRITE_ONCE(cpu->parked, false);
	WRITE_ONCE(cpu->resume_clocks, false);
	for (i = 0; i < cpu->cap->set.nr_events; i++) {
		struct kprof_counter *counter = &cpu->counters[i];
		/* Releasing an event interrupts its CPU, so it lasts while interrupts are off. */
		struct perf_event *event = READ_ONCE(counter->event);

		if (event && counter->stopped && event->state == PERF_EVENT_STATE_ACTIVE)
			resume(counter, event, kprof_now());
	}
}

/* Under slots_lock, for a new slot: its thread may be running, and may not switch for long. */
void kprof_clocks_need(struct kprof_slot *slot)
{
	struct kprof_cpu *cpu = per_cpu_ptr(slot->cap->cpus, task_cpu(slot->task));

	if (READ_ONCE(cpu->parked) && READ_ONCE(slot->task->on_cpu))
		smp_call_function_single_async(cpu->id, &cpu->resume_call);
}
