// SPDX-License-Identifier: GPL-2.0-only
/* Holds a process's mmap_lock for writing until it is unloaded, as a deadlock would. */
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/mm.h>

static int pid;
module_param(pid, int, 0444);
MODULE_PARM_DESC(pid, "The process");

static struct mm_struct *mm;
static struct task_struct *holder;
static DECLARE_COMPLETION(locked);
static DECLARE_COMPLETION(unloading);

static int hold(void *unused)
{
	mmap_write_lock(mm);
	complete(&locked);
	wait_for_completion_interruptible(&unloading);
	mmap_write_unlock(mm);
	return 0;
}

static int __init kprof_stall_init(void)
{
	struct pid *found = find_get_pid(pid);
	struct task_struct *task = get_pid_task(found, PIDTYPE_PID);

	put_pid(found);
	if (!task)
		return -ESRCH;
	mm = get_task_mm(task);
	put_task_struct(task);
	if (!mm)
		return -ESRCH;

	holder = kthread_create(hold, NULL, KBUILD_MODNAME);
	if (IS_ERR(holder)) {
		mmput(mm);
		return PTR_ERR(holder);
	}
	wake_up_process(get_task_struct(holder));
	wait_for_completion(&locked);
	return 0;
}

static void __exit kprof_stall_exit(void)
{
	complete(&unloading);
	kthread_stop(holder);
	put_task_struct(holder);
	mmput(mm);
}

module_init(kprof_stall_init);
module_exit(kprof_stall_exit);
MODULE_DESCRIPTION("Holds an mmap_lock, for kprof's tests");
MODULE_LICENSE("GPL");
