// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints, which are attached only while there is a capture. */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/tracepoint.h>
#include <trace/events/cgroup.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "probes.h"
#include "sched.h"

static void on_fork(void *data, struct task_struct *task, kprof_clone_flags flags)
{
	struct kprof_capture *cap;

	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node)
		kprof_slot_fork(cap, task);
	rcu_read_unlock();
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	struct kprof_capture *cap;

	rcu_read_lock();
	list_for_each_entry_rcu(cap, &kprof_running, running_node)
		kprof_slot_exec(cap);
	rcu_read_unlock();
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

struct probe {
	const char *name;
	void *func;
	bool for_wakers;
	struct tracepoint *tracepoint; /* not exported, so found by name */
	unsigned int users;
};

static struct probe probes[] = {
	{ "sched_switch", kprof_sched_switch },
	{ "sched_wakeup", kprof_sched_wakeup },
	{ "task_newtask", on_fork },
	{ "sched_process_exec", on_exec },
	{ "cgroup_attach_task", on_attach },
	{ "sched_waking", kprof_sched_waking, true },
};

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
	check_trace_callback_type_cgroup_attach_task(on_attach);
	check_trace_callback_type_sched_waking(kprof_sched_waking);

	for_each_kernel_tracepoint(match, NULL);
	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		if (!probes[i].tracepoint) {
			pr_err("kprof: this kernel has no tracepoint %s\n", probes[i].name);
			return -ENOENT;
		}
	}
	return 0;
}

static void put_first(unsigned int nr, bool wakers)
{
	struct probe *probe;

	for (probe = probes; probe < probes + nr; probe++) {
		if ((wakers || !probe->for_wakers) && !--probe->users)
			tracepoint_probe_unregister(probe->tracepoint, probe->func, NULL);
	}
}

/* These two run under kprof_control_mutex. */
int kprof_probes_get(bool wakers)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		struct probe *probe = &probes[i];

		if (probe->for_wakers && !wakers)
			continue;
		if (!probe->users) {
			err = tracepoint_probe_register(probe->tracepoint, probe->func, NULL);
			if (err) {
				put_first(i, wakers);
				return err;
			}
		}
		probe->users++;
	}
	return 0;
}

/* A probe may still be running; unloading waits for that. */
void kprof_probes_put(bool wakers)
{
	put_first(ARRAY_SIZE(probes), wakers);
}
