// SPDX-License-Identifier: GPL-2.0-only
/*
 * COMMAND descriptions. The arguments are read at an exec, and shared with the threads and
 * children that follow. For a program that is running already, a work item loads its
 * address space and reads them there, which takes no mmap_lock.
 */
#include <linux/kthread.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "page.h"
#include "slot.h"
#include "worker.h"

struct command {
	struct kprof_entry entry;
	/* While it is unread: a thread that runs the program. */
	struct llist_node unread;
	pid_t tid;
	u64 born, exec_id;
};

static void release(struct kprof_capture *cap, struct kprof_entry *entry)
{
	kfree(entry->rec);
}

static const struct kprof_entry_ops ops = { .release = release };

/* With mm loaded. Does not sleep. The bounds are the target's to set, so they may be anything. */
static void describe(struct kprof_capture *cap, struct command *command, struct mm_struct *mm)
{
	unsigned long start = READ_ONCE(mm->arg_start), end = READ_ONCE(mm->arg_end), flags;
	size_t len = min_t(unsigned long, end - start, KPROF_MAX_COMMAND), size;
	struct kprof_command *rec;
	char *args;
	int err;

	size = sizeof(*rec) + ALIGN(len, sizeof(u64));
	rec = end > start ? kprof_table_alloc(cap, size, KPROF_GFP_ATOMIC) : NULL;
	if (!rec)
		return;
	args = (char *)(rec + 1);
	local_irq_save(flags);
	err = kprof_page_copy(mm, args, start, len);
	local_irq_restore(flags);
	if (err) {
		kprof_table_uncharge(cap, size);
		kfree(rec);
		return;
	}

	args[len - 1] = '\0';
	rec->rec.flags = len < end - start ? KPROF_COMMAND_CUT : 0;
	rec->id = command->entry.id;
	rec->args_offset = sizeof(*rec);
	rec->args_size = len;
	command->entry.bytes += size;
	kprof_entry_publish(cap, &command->entry, rec, KPROF_RECORD_COMMAND, size);
}

/* Returns a reference to the address space, if the thread still runs that program. */
static struct mm_struct *get_program(const struct command *command)
{
	struct mm_struct *mm = NULL;
	struct task_struct *task;

	rcu_read_lock();
	task = pid_task(find_pid_ns(command->tid, &init_pid_ns), PIDTYPE_PID);
	if (task && task->start_time == command->born)
		mm = get_task_mm(task);
	if (mm && (task->in_execve || READ_ONCE(task->self_exec_id) != command->exec_id)) {
		mmput_async(mm);
		mm = NULL;
	}
	rcu_read_unlock();
	return mm;
}

static void read_commands(struct work_struct *work)
{
	struct kprof_capture *cap = container_of(work, struct kprof_capture, commands.reader);
	struct command *command, *next;
	struct mm_struct *mm;

	llist_for_each_entry_safe(command, next, llist_del_all(&cap->commands.unread), unread) {
		mm = get_program(command);
		if (mm) {
			kthread_use_mm(mm);
			describe(cap, command, mm);
			kthread_unuse_mm(mm);
			mmput_async(mm);
		}
		kprof_entry_put(cap, &command->entry);
		cond_resched();
	}
}

/* Under RCU. A reference to that of a followed thread, if it runs the same program as task. */
static struct kprof_entry *share(struct kprof_capture *cap, const struct task_struct *thread,
				 const struct task_struct *task)
{
	struct kprof_slot *slot = kprof_slot_find(cap, thread);
	struct kprof_identity *identity = slot ? READ_ONCE(slot->subject.identity) : NULL;

	if (!identity || !identity->command || identity->exec_id != READ_ONCE(task->self_exec_id))
		return NULL;
	return kprof_entry_tryget(identity->command) ? identity->command : NULL;
}

/*
 * Not in NMI or under scheduler locks. fresh: the current task has just made this one, or is
 * this one and has run exec. Returns a reference, or NULL.
 */
struct kprof_entry *kprof_command_get(struct kprof_capture *cap, struct task_struct *task,
				      bool fresh)
{
	struct command *command;
	struct kprof_entry *shared;

	if (cap->set.flags & KPROF_CAPTURE_REDACT || !READ_ONCE(task->mm) ||
	    task->flags & PF_KTHREAD)
		return NULL;

	rcu_read_lock();
	shared = share(cap, fresh ? current : task, task);
	if (!shared && !fresh && pid_alive(task))
		shared = share(cap, READ_ONCE(task->group_leader), task);
	rcu_read_unlock();
	if (shared)
		return shared;

	command = kprof_entry_alloc(cap, sizeof(*command), &ops, KPROF_GFP_ATOMIC);
	if (!command)
		return NULL;
	if (fresh && current->mm) {
		describe(cap, command, current->mm);
	} else {
		command->tid = task->pid;
		command->born = task->start_time;
		command->exec_id = READ_ONCE(task->self_exec_id);
		refcount_inc(&command->entry.refs);
		llist_add(&command->unread, &cap->commands.unread);
		queue_work(kprof_workqueue, &cap->commands.reader);
	}
	return &command->entry;
}

void kprof_commands_init(struct kprof_capture *cap)
{
	INIT_WORK(&cap->commands.reader, read_commands);
}

/* Process context. Returns once the arguments of every program seen so far have been read. */
void kprof_commands_flush(struct kprof_capture *cap)
{
	flush_work(&cap->commands.reader);
}
