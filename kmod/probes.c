// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints and optional kprobes, which are attached only while there is a capture. */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/kprobes.h>
#include <linux/tracepoint.h>
#include <trace/events/block.h>
#include <trace/events/cgroup.h>
#include <trace/events/filemap.h>
#include <trace/events/irq.h>
#include <trace/events/lock.h>
#include <trace/events/napi.h>
#include <trace/events/net.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "clues.h"
#include "history.h"
#include "packet.h"
#include "probes.h"
#include "quota.h"
#include "sched.h"
#include "watch.h"

/* Newer kernels leave preemption on for these two. */
static void on_fork(void *data, struct task_struct *task, kprof_clone_flags flags)
{
	struct kprof_capture *cap;
	u64 began, now;

	preempt_disable();
	began = kprof_cost_begin_shared();
	now = kprof_now();
	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node)
		kprof_slot_fork(cap, task, now);
	rcu_read_unlock();
	kprof_cost_end_shared(began);
	preempt_enable();
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	struct kprof_capture *cap;
	u64 began;

	preempt_disable();
	began = kprof_cost_begin_shared();
	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node)
		kprof_slot_exec(cap);
	rcu_read_unlock();
	kprof_cost_end_shared(began);
	preempt_enable();
}

static void on_attach(void *data, struct cgroup *cgrp, const char *path, struct task_struct *task,
		      bool threadgroup)
{
	struct kprof_capture *cap;

	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node)
		kprof_slot_move(cap, task, threadgroup);
	rcu_read_unlock();
}

/*
 * Before the name changes, and perhaps under task_lock(). Any process can do this in a loop, so
 * the worker sets the pace of the scans. on_exec() sees an exec's new name.
 */
static void on_rename(void *data, struct task_struct *task, const char *comm)
{
	struct kprof_capture *cap;

	if (!thread_group_leader(task) || task->in_execve)
		return;
	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node) {
		if (kprof_targets_have_comm(&cap->targets, task->comm) !=
		    kprof_targets_have_comm(&cap->targets, comm))
			WRITE_ONCE(cap->renamed, true);
	}
	rcu_read_unlock();
}

struct probe {
	const char *name;
	void *func;
	struct tracepoint *tracepoint; /* not exported, so found by name */
};

static struct probe probes[] = {
#ifdef KPROF_HAVE_CONTENTION
	{ "contention_begin", kprof_clues_contend },
	{ "contention_end", kprof_clues_contended },
#endif
	{ "softirq_entry", kprof_packet_softirq },
	{ "napi_poll", kprof_packet_polled },
	{ "netif_rx", kprof_packet_queued },
	{ "netif_receive_skb", kprof_packet_received },
	{ "sched_waking", kprof_clues_waking },
	{ "sched_migrate_task", kprof_clues_migrate },
	{ "mm_filemap_add_to_page_cache", kprof_clues_page },
#ifdef CONFIG_BLOCK
	{ "block_bio_queue", kprof_clues_bio },
#endif
	{ "sched_switch", kprof_sched_switch },
	{ "sched_wakeup", kprof_sched_wakeup },
	{ "task_newtask", on_fork },
	{ "sched_process_exec", on_exec },
	{ "task_rename", on_rename },
	{ "cgroup_attach_task", on_attach },
};

/* Without one of these, some waits have no cause. */
struct optional {
	struct kprobe kprobe;
	u64 lack; /* KPROF_LACKS_* */
};

#define OPTIONAL(name, handler, what)                                                           \
	{                                                                                       \
		{ .symbol_name = name, .pre_handler = handler, .flags = KPROBE_FLAG_DISABLED }, \
			what                                                                    \
	}

static struct optional optionals[] = {
	OPTIONAL("workingset_refault", kprof_clues_refault, KPROF_LACKS_REFAULTS),
#ifdef CONFIG_CFS_BANDWIDTH
	OPTIONAL("unthrottle_cfs_rq", kprof_quota_unthrottle, KPROF_LACKS_QUOTA),
#endif
};

static u64 lacking __read_mostly;
static unsigned int users;

/* Any context. KPROF_LACKS_* */
u64 kprof_probes_lacking(void)
{
	u64 all = KPROF_LACKS_MAPPINGS | KPROF_LACKS_QUOTA | KPROF_LACKS_REFAULTS;

	if (kprof_watch_disarmed())
		return lacking | all;
	return lacking | (kprof_watch_registered() ? 0 : KPROF_LACKS_MAPPINGS);
}

static void arm_optionals(bool on)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(optionals); i++) {
		if (lacking & optionals[i].lack)
			continue;
		if (on)
			enable_kprobe(&optionals[i].kprobe);
		else
			disable_kprobe(&optionals[i].kprobe);
	}
}

static void match(struct tracepoint *tracepoint, void *data)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		if (!strcmp(tracepoint->name, probes[i].name))
			probes[i].tracepoint = tracepoint;
	}
}

int kprof_probes_init(void)
{
	unsigned int i;

	/* Registering takes a void pointer; these make a changed signature a build error. */
	check_trace_callback_type_sched_switch(kprof_sched_switch);
	check_trace_callback_type_sched_wakeup(kprof_sched_wakeup);
	check_trace_callback_type_task_newtask(on_fork);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_task_rename(on_rename);
	check_trace_callback_type_cgroup_attach_task(on_attach);
	check_trace_callback_type_sched_waking(kprof_clues_waking);
	check_trace_callback_type_sched_migrate_task(kprof_clues_migrate);
	check_trace_callback_type_softirq_entry(kprof_packet_softirq);
	check_trace_callback_type_napi_poll(kprof_packet_polled);
	check_trace_callback_type_netif_rx(kprof_packet_queued);
	check_trace_callback_type_netif_receive_skb(kprof_packet_received);
#ifdef KPROF_HAVE_CONTENTION
	check_trace_callback_type_contention_begin(kprof_clues_contend);
	check_trace_callback_type_contention_end(kprof_clues_contended);
#else
	lacking = KPROF_LACKS_KERNEL_LOCKS;
#endif
	check_trace_callback_type_mm_filemap_add_to_page_cache(kprof_clues_page);
	check_trace_callback_type_block_bio_queue(kprof_clues_bio);

	for_each_kernel_tracepoint(match, NULL);
	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		if (!probes[i].tracepoint) {
			pr_err("kprof: this kernel has no tracepoint %s\n", probes[i].name);
			return -ENOENT;
		}
	}

	for (i = 0; i < ARRAY_SIZE(optionals); i++) {
		if (register_kprobe(&optionals[i].kprobe))
			lacking |= optionals[i].lack;
	}
	return 0;
}

void kprof_probes_exit(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(optionals); i++) {
		if (!(lacking & optionals[i].lack))
			unregister_kprobe(&optionals[i].kprobe);
	}
}

static void detach(unsigned int nr)
{
	while (nr--)
		tracepoint_probe_unregister(probes[nr].tracepoint, probes[nr].func, NULL);
	arm_optionals(false);
}

static int attach(void)
{
	unsigned int i;
	int err;

	kprof_quota_start();
	arm_optionals(true);
	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		err = tracepoint_probe_register(probes[i].tracepoint, probes[i].func, NULL);
		if (err) {
			detach(i);
			return err;
		}
	}
	kprof_history_start();
	return 0;
}

/* These two run under kprof_control_mutex. */
int kprof_probes_get(void)
{
	int err = users ? 0 : attach();

	users += !err;
	return err;
}

/* A probe may still be running; unloading waits for that. */
void kprof_probes_put(void)
{
	if (!--users)
		detach(ARRAY_SIZE(probes));
}
