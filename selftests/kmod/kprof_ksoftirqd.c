// SPDX-License-Identifier: GPL-2.0-only
/* Wakes ksoftirqd on the CPU of whoever writes to its parameter. */
#include <linux/interrupt.h>
#include <linux/module.h>

static void do_nothing(struct tasklet_struct *unused)
{
}

static DECLARE_TASKLET(tasklet, do_nothing);

static int wake(const char *value, const struct kernel_param *param)
{
	tasklet_schedule(&tasklet);
	/* A pending tasklet would have all softirqs run at once, so run it now. */
	local_bh_disable();
	local_bh_enable();
	return 0;
}

module_param_call(wake, wake, NULL, NULL, 0200);

static void __exit kprof_ksoftirqd_exit(void)
{
	tasklet_kill(&tasklet);
}

module_exit(kprof_ksoftirqd_exit);
MODULE_DESCRIPTION("Wakes ksoftirqd, for kprof's tests");
MODULE_LICENSE("GPL");
