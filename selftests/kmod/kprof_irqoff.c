// SPDX-License-Identifier: GPL-2.0-only
/* Times the calls of kprof's functions that are made with interrupts off, and keeps the longest. */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/version.h>

#if KERNEL_VERSION(5, 11, 0) > LINUX_VERSION_CODE
#define get_kretprobe(instance) ((instance)->rp)
#endif

#define MAX_FUNCTIONS 16

static char *functions[MAX_FUNCTIONS];
static int nr_functions;
module_param_array(functions, charp, &nr_functions, 0444);
MODULE_PARM_DESC(functions, "Their names");

static unsigned long longest_ns[MAX_FUNCTIONS];
module_param_array(longest_ns, ulong, &nr_functions, 0444);
MODULE_PARM_DESC(longest_ns, "For each of them");

static struct kretprobe probes[MAX_FUNCTIONS];

static int on_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	*(u64 *)instance->data = ktime_get_mono_fast_ns();
	return regs->flags & X86_EFLAGS_IF;
}

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	unsigned long *longest = &longest_ns[get_kretprobe(instance) - probes];

	*longest = max_t(u64, *longest, ktime_get_mono_fast_ns() - *(u64 *)instance->data);
	return 0;
}

static void unregister_first(int nr)
{
	while (nr--)
		unregister_kretprobe(&probes[nr]);
}

static int __init kprof_irqoff_init(void)
{
	int i, err;

	for (i = 0; i < nr_functions; i++) {
		probes[i].kp.symbol_name = functions[i];
		probes[i].entry_handler = on_entry;
		probes[i].handler = on_return;
		probes[i].data_size = sizeof(u64);
		err = register_kretprobe(&probes[i]);
		if (err) {
			unregister_first(i);
			return err;
		}
	}
	return 0;
}

static void __exit kprof_irqoff_exit(void)
{
	unregister_first(nr_functions);
}

module_init(kprof_irqoff_init);
module_exit(kprof_irqoff_exit);
MODULE_DESCRIPTION("Measures kprof's time with interrupts off, for its benchmarks");
MODULE_LICENSE("GPL");
