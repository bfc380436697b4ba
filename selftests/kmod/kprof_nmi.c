// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for a PMU that a guest lacks: real NMIs that call kprof's overflow handler.
 *
 * A clock on each CPU sends an NMI to the others. The clock's perf context also holds kprof's
 * events, so kprof needs no hook. Only events for alignment faults are driven: x86 never fires
 * those, so that, as with hardware, an event's handler never interrupts itself.
 */
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/rculist.h>
#include <asm/apic.h>
#include <asm/nmi.h>

static unsigned int hz = 500;
module_param(hz, uint, 0444);
MODULE_PARM_DESC(hz, "NMIs a second from each CPU");

static bool skid;
module_param(skid, bool, 0444);
MODULE_PARM_DESC(skid, "Pass registers as PEBS does: a copy, with an address from before");

/* CPUs race to add to it, and may undercount. */
static unsigned long nested;
module_param(nested, ulong, 0444);
MODULE_PARM_DESC(nested, "Calls of the handler that interrupted kprof's own code");

static struct module *kprof;
static DEFINE_PER_CPU(struct perf_event *, clocks);
static DEFINE_PER_CPU(struct perf_event_context *, contexts);
static DEFINE_PER_CPU(atomic_t, pending);

static bool is_driven(const struct perf_event *event)
{
	return event->state == PERF_EVENT_STATE_ACTIVE && event->attr.type == PERF_TYPE_SOFTWARE &&
	       event->attr.config == PERF_COUNT_SW_ALIGNMENT_FAULTS &&
	       within_module((unsigned long)event->overflow_handler, kprof);
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	struct perf_event_context *ctx = this_cpu_read(contexts);
	struct perf_sample_data data;
	struct pt_regs made_up = *regs;
	struct perf_event *event;

	if (!atomic_read(this_cpu_ptr(&pending)))
		return NMI_DONE;
	/* In the kernel, a function whose frame is not the size of that on the stack. */
	made_up.ip = user_mode(regs) ? regs->ip - 32 : (unsigned long)on_nmi + 64;
	made_up.flags |= PERF_EFLAGS_EXACT;

	/* Events leave this list on their own CPU, so none is freed under us. */
	rcu_read_lock();
	list_for_each_entry_rcu(event, &ctx->event_list, event_entry) {
		if (!is_driven(event))
			continue;
		if (!user_mode(regs) && within_module(regs->ip, kprof))
			nested++;
		perf_sample_data_init(&data, 0, 1);
		event->attr.precise_ip = skid;
		event->overflow_handler(event, &data, skid ? &made_up : regs);
	}
	rcu_read_unlock();
	atomic_set(this_cpu_ptr(&pending), 0);
	return NMI_HANDLED;
}

/* With interrupts off, so that no CPU finishes going offline meanwhile. */
static void on_clock(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	unsigned int cpu;

	for_each_online_cpu(cpu)
		if (cpu != smp_processor_id() && READ_ONCE(per_cpu(contexts, cpu)) &&
		    !atomic_xchg(per_cpu_ptr(&pending, cpu), 1))
			apic->send_IPI_mask(cpumask_of(cpu), NMI_VECTOR);
}

static struct module *get_kprof(void)
{
	struct module *mod, *found = NULL;

	/* The newest module comes first, so those after this one were loaded before it. */
	rcu_read_lock();
	list_for_each_entry_rcu(mod, &THIS_MODULE->list, list) {
		if (!strcmp(mod->name, "kprof")) {
			found = try_module_get(mod) ? mod : NULL;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

static void stop(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(clocks, cpu))
			perf_event_release_kernel(per_cpu(clocks, cpu));
	/* Each CPU takes an NMI that is on its way before it takes this interrupt. */
	kick_all_cpus_sync();
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	module_put(kprof);
}

static int __init kprof_nmi_init(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NSEC_PER_SEC / clamp(hz, 1U, 10000U),
	};
	struct perf_event *event;
	unsigned int cpu;
	int err;

	kprof = get_kprof();
	if (!kprof)
		return -ENODEV;
	err = register_nmi_handler(NMI_LOCAL, on_nmi, 0, KBUILD_MODNAME);
	if (err) {
		module_put(kprof);
		return err;
	}
	for_each_online_cpu(cpu) {
		event = perf_event_create_kernel_counter(&attr, cpu, NULL, on_clock, NULL);
		if (IS_ERR(event)) {
			stop();
			return PTR_ERR(event);
		}
		per_cpu(clocks, cpu) = event;
		/* A CPU's context is never freed. */
		WRITE_ONCE(per_cpu(contexts, cpu), event->ctx);
	}
	return 0;
}

static void __exit kprof_nmi_exit(void)
{
	stop();
}

module_init(kprof_nmi_init);
module_exit(kprof_nmi_exit);
MODULE_DESCRIPTION("Raises NMIs over kprof, for its tests");
MODULE_LICENSE("GPL");
