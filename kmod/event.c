// SPDX-License-Identifier: GPL-2.0-only
/*
 * The perf events: one for each CPU and event, whatever the targets. The kernel applies
 * none of perf_event_open()'s policy to them, so the limits are here. Process context.
 */
#include <linux/cpuhotplug.h>
#include <linux/netlink.h>
#include <linux/random.h>

#include "capture.h"
#include "sample.h"
#include "worker.h"

#define MIN_CLOCK_PERIOD (NSEC_PER_SEC / KPROF_MAX_FREQ)
#define MAX_PERIOD	 BIT_ULL(47)

/* How often each CPU has come online. Its events die when it goes down. */
static DEFINE_PER_CPU(unsigned int, hotplug_generation);
static enum cpuhp_state hotplug_state;

static bool is_software(const struct kprof_event *event, u64 config)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

static bool is_page_fault(const struct kprof_event *event)
{
	return is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
	       is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static int check_event(struct kprof_event *event, struct netlink_ext_ack *ack)
{
	u32 neither = KPROF_EVENT_NO_USER | KPROF_EVENT_NO_KERNEL;

	if (event->type != PERF_TYPE_HARDWARE && event->type != PERF_TYPE_HW_CACHE &&
	    event->type != PERF_TYPE_RAW &&
	    (event->type != PERF_TYPE_SOFTWARE || event->config > PERF_COUNT_SW_EMULATION_FAULTS)) {
		NL_SET_ERR_MSG(ack, "the event is no hardware, cache, software or raw one");
		return -EINVAL;
	}
	if (event->flags & ~(neither | KPROF_EVENT_FREQ | KPROF_EVENT_TIME) ||
	    (event->flags & neither) == neither) {
		NL_SET_ERR_MSG(ack,
			       "the event's flags are unknown, or exclude both user and kernel");
		return -EINVAL;
	}

	event->flags &= ~KPROF_EVENT_TIME;
	if (is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
	    is_software(event, PERF_COUNT_SW_TASK_CLOCK))
		event->flags |= KPROF_EVENT_TIME;

	if (event->flags & KPROF_EVENT_FREQ) {
		if (event->rate && event->rate <= KPROF_MAX_FREQ)
			return 0;
		NL_SET_ERR_MSG(ack,
			       "the frequency must be 1 to " __stringify(KPROF_MAX_FREQ) " Hz");
	} else if (event->flags & KPROF_EVENT_TIME && event->rate < MIN_CLOCK_PERIOD) {
		NL_SET_ERR_MSG(ack, "the period of a clock must be at least 100000 ns");
	} else if (!event->rate || event->rate > MAX_PERIOD) {
		NL_SET_ERR_MSG(ack, "the period must be 1 to 2^47");
	} else {
		return 0;
	}
	return -ERANGE;
}

/* Also marks the events that are time. */
int kprof_events_check(struct kprof_settings *set, struct netlink_ext_ack *ack)
{
	bool addresses = false;
	unsigned int i;
	int err;

	for (i = 0; i < set->nr_events; i++) {
		err = check_event(&set->events[i], ack);
		if (err)
			return err;
		addresses |= is_page_fault(&set->events[i]) || set->events[i].type == PERF_TYPE_RAW;
	}

	if (set->flags & KPROF_CAPTURE_MEM_INFO && !addresses) {
		NL_SET_ERR_MSG(ack, "only page faults and precise raw events have memory info");
		return -EOPNOTSUPP;
	}
	return 0;
}

static int open_counter(struct kprof_counter *counter)
{
	const struct kprof_settings *set = &counter->cpu->cap->set;
	const struct kprof_event *spec = &set->events[counter->index];
	struct perf_event_attr attr = {
		.type = spec->type,
		.size = sizeof(attr),
		.config = spec->config,
		.sample_period = spec->rate,
		.freq = !!(spec->flags & KPROF_EVENT_FREQ),
		.exclude_guest = spec->type != PERF_TYPE_SOFTWARE,
		/* Keeps PEBS from batching samples, which would come with another task current. */
		.wakeup_events = 1,
	};
	struct perf_event *event;

	counter->flags = spec->flags;
	counter->under_switch = is_software(spec, PERF_COUNT_SW_CONTEXT_SWITCHES);
	counter->stopped = false;
	counter->stratum_end = 0;
	counter->random = get_random_u64();

	if (spec->flags & KPROF_EVENT_TIME) {
		/* The handler sees every expiry, to set the next, and does the excluding itself. */
		counter->period = attr.freq ? div64_u64(NSEC_PER_SEC, spec->rate) : spec->rate;
		counter->base_period = counter->period;
		attr.sample_period = counter->period;
		attr.freq = 0;
	} else {
		attr.exclude_user = !!(spec->flags & KPROF_EVENT_NO_USER);
		attr.exclude_kernel = !!(spec->flags & KPROF_EVENT_NO_KERNEL);
	}
	if (set->flags & KPROF_CAPTURE_MEM_INFO && spec->type == PERF_TYPE_RAW) {
		attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
		attr.precise_ip = 1;
	}

	event = perf_event_create_kernel_counter(&attr, counter->cpu->id, NULL,
						 kprof_sample_overflow, counter);
	if (IS_ERR(event))
		return PTR_ERR(event);
	WRITE_ONCE(counter->event, event);
	return 0;
}

static void add_reading(struct kprof_event_stats *stats, struct perf_event *event)
{
	u64 enabled, running;

	stats->count += perf_event_read_value(event, &enabled, &running);
	stats->enabled_ns += enabled;
	stats->running_ns += running;
}

/* These two run under events_mutex. */
static void close_counters(struct kprof_cpu *cpu)
{
	struct kprof_counter *counter;

	for (counter = cpu->counters; counter < cpu->counters + KPROF_MAX_EVENTS; counter++) {
		struct perf_event *event = counter->event;

		if (!event)
			continue;
		/* First, for kprof_clocks_resume(). */
		WRITE_ONCE(counter->event, NULL);
		add_reading(&counter->stats, event);
		perf_event_release_kernel(event);
	}
}

static int open_counters(struct kprof_cpu *cpu)
{
	unsigned int i;
	int err;

	/* First, so that a toggle from here on is noticed. */
	cpu->hotplug_generation = READ_ONCE(per_cpu(hotplug_generation, cpu->id));
	if (!cpu_online(cpu->id) || !kprof_capture_covers(cpu->cap, cpu->id))
		return 0;

	for (i = 0; i < cpu->cap->set.nr_events; i++) {
		cpu->counters[i].cpu = cpu;
		cpu->counters[i].index = i;
		err = open_counter(&cpu->counters[i]);
		/* The CPU is on its way down, or not quite up. */
		if (err == -ENODEV && !cpu_active(cpu->id))
			return 0;
		if (err)
			return err;
	}
	return 0;
}

/* Under kprof_control_mutex. After a failure, kprof_events_stop() cleans up. */
int kprof_events_start(struct kprof_capture *cap, struct netlink_ext_ack *ack)
{
	unsigned int i;
	int err = 0;

	mutex_lock(&cap->events_mutex);
	for_each_possible_cpu(i) {
		err = open_counters(per_cpu_ptr(cap->cpus, i));
		if (err)
			break;
	}
	mutex_unlock(&cap->events_mutex);

	if (!err || err == -ENOMEM)
		return err;
	NL_SET_ERR_MSG(ack, "this machine cannot sample that event");
	return -EOPNOTSUPP;
}

void kprof_events_stop(struct kprof_capture *cap)
{
	unsigned int i;

	mutex_lock(&cap->events_mutex);
	for_each_possible_cpu(i)
		close_counters(per_cpu_ptr(cap->cpus, i));
	mutex_unlock(&cap->events_mutex);
}

/* Adds to stats, which has an element for each event. */
void kprof_events_read(struct kprof_capture *cap, struct kprof_event_stats *stats)
{
	unsigned int i, e;

	mutex_lock(&cap->events_mutex);
	for_each_possible_cpu(i) {
		for (e = 0; e < cap->set.nr_events; e++) {
			struct kprof_counter *counter = &per_cpu_ptr(cap->cpus, i)->counters[e];

			stats[e].count += counter->stats.count;
			stats[e].enabled_ns += counter->stats.enabled_ns;
			stats[e].running_ns += counter->stats.running_ns;
			stats[e].overflows += READ_ONCE(counter->stats.overflows);
			stats[e].samples += READ_ONCE(counter->stats.samples);
			stats[e].throttles += READ_ONCE(counter->stats.throttles);
			if (counter->event)
				add_reading(&stats[e], counter->event);
		}
	}
	mutex_unlock(&cap->events_mutex);
}

static void revive(struct kprof_cpu *cpu)
{
	struct kprof_capture *cap = cpu->cap;
	bool failed = !cpu->buffer.base && kprof_buffer_alloc(cpu);

	mutex_lock(&cap->events_mutex);
	close_counters(cpu);
	if (open_counters(cpu) || failed)
		atomic64_inc(&cap->cpus_failed);
	mutex_unlock(&cap->events_mutex);
}

static void revive_cpus(struct work_struct *work)
{
	struct kprof_capture *cap;
	unsigned int i;

	mutex_lock(&kprof_control_mutex);
	list_for_each_entry(cap, &kprof_running, running_node) {
		for_each_online_cpu(i) {
			struct kprof_cpu *cpu = per_cpu_ptr(cap->cpus, i);

			if (cpu->hotplug_generation != READ_ONCE(per_cpu(hotplug_generation, i)))
				revive(cpu);
		}
	}
	mutex_unlock(&kprof_control_mutex);
}

static DECLARE_WORK(reviver, revive_cpus);

/* Software events flip static keys, which takes the hotplug lock that is held here. */
static int on_cpu_online(unsigned int cpu)
{
	per_cpu(hotplug_generation, cpu)++;
	queue_work(kprof_workqueue, &reviver);
	return 0;
}

int kprof_events_init(void)
{
	int state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "kprof:online", on_cpu_online,
					      NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void kprof_events_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	flush_work(&reviver);
}
