// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "device.h"
#include "history.h"
#include "netlink.h"
#include "probes.h"
#include "quota.h"
#include "scratch.h"
#include "slot.h"
#include "stats.h"
#include "symbol.h"
#include "watch.h"
#include "worker.h"

struct kprof_scratch __percpu *kprof_scratch __read_mostly;

static int __init kprof_init(void)
{
	int err;

	kprof_scratch = alloc_percpu(struct kprof_scratch);
	if (!kprof_scratch)
		return -ENOMEM;
	err = kprof_probes_init();
	if (err)
		goto err_scratch;
	kprof_stats_init();

	kprof_workqueue = alloc_workqueue("kprof", WQ_UNBOUND, 0);
	err = kprof_workqueue ? 0 : -ENOMEM;
	if (err)
		goto err_probes;
	err = kprof_slots_init();
	if (err)
		goto err_workqueue;
	err = kprof_history_init();
	if (err)
		goto err_slots;
	err = kprof_quota_init();
	if (err)
		goto err_history;
	kprof_watch_init();
	err = kprof_symbol_init();
	if (err)
		goto err_watch;
	err = kprof_events_init();
	if (err)
		goto err_symbol;
	err = kprof_device_init();
	if (err)
		goto err_events;
	err = kprof_netlink_init();
	if (err)
		goto err_device;
	return 0;

err_device:
	kprof_device_exit();
err_events:
	kprof_events_exit();
err_symbol:
	kprof_symbol_exit();
err_watch:
	kprof_watch_exit();
	kprof_quota_exit();
err_history:
	kprof_history_exit();
err_slots:
	kprof_slots_exit();
err_workqueue:
	destroy_workqueue(kprof_workqueue);
err_probes:
	kprof_probes_exit();
err_scratch:
	free_percpu(kprof_scratch);
	return err;
}

/* Each capture and each open file holds the module, so there are none. */
static void __exit kprof_exit(void)
{
	kprof_netlink_exit();
	kprof_device_exit();
	kprof_events_exit();
	kprof_symbol_exit();
	kprof_watch_exit();
	kprof_probes_exit();
	destroy_workqueue(kprof_workqueue);
	/* For probes that were still running, and the callbacks that free targets. */
	tracepoint_synchronize_unregister();
	rcu_barrier();
	kprof_quota_exit();
	kprof_history_exit();
	kprof_slots_exit();
	free_percpu(kprof_scratch);
}

module_init(kprof_init);
module_exit(kprof_exit);

MODULE_DESCRIPTION("On- and off-CPU profiler");
MODULE_LICENSE("GPL");
