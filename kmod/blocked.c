// SPDX-License-Identifier: GPL-2.0-only
/* What a thread blocked in and on, and who woke it. It is still inside its system call. */
#include <linux/audit.h>
#include <linux/fcntl.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/syscall.h>

#include "facts.h"
#include "slot.h"

/* The call's first argument is the descriptor that it waits on. */
#define ON_FD 0x80

/* splice() and its kin are left out: they may be waiting on either of two descriptors. */
static const u8 calls[] = {
	[__NR_read] = KPROF_CALL_READ | ON_FD,
	[__NR_readv] = KPROF_CALL_READ | ON_FD,
	[__NR_pread64] = KPROF_CALL_READ | ON_FD,
	[__NR_preadv] = KPROF_CALL_READ | ON_FD,
	[__NR_preadv2] = KPROF_CALL_READ | ON_FD,
	[__NR_readahead] = KPROF_CALL_READ | ON_FD,
	[__NR_getdents64] = KPROF_CALL_READ | ON_FD,
	[__NR_recvfrom] = KPROF_CALL_READ | ON_FD,
	[__NR_recvmsg] = KPROF_CALL_READ | ON_FD,
	[__NR_recvmmsg] = KPROF_CALL_READ | ON_FD,
	[__NR_write] = KPROF_CALL_WRITE | ON_FD,
	[__NR_writev] = KPROF_CALL_WRITE | ON_FD,
	[__NR_pwrite64] = KPROF_CALL_WRITE | ON_FD,
	[__NR_pwritev] = KPROF_CALL_WRITE | ON_FD,
	[__NR_pwritev2] = KPROF_CALL_WRITE | ON_FD,
	[__NR_ftruncate] = KPROF_CALL_WRITE | ON_FD,
	[__NR_fallocate] = KPROF_CALL_WRITE | ON_FD,
	[__NR_sendto] = KPROF_CALL_WRITE | ON_FD,
	[__NR_sendmsg] = KPROF_CALL_WRITE | ON_FD,
	[__NR_sendmmsg] = KPROF_CALL_WRITE | ON_FD,
	[__NR_fsync] = KPROF_CALL_SYNC | ON_FD,
	[__NR_fdatasync] = KPROF_CALL_SYNC | ON_FD,
	[__NR_sync_file_range] = KPROF_CALL_SYNC | ON_FD,
	[__NR_syncfs] = KPROF_CALL_SYNC | ON_FD,
	[__NR_sync] = KPROF_CALL_SYNC,
	[__NR_msync] = KPROF_CALL_SYNC,
	[__NR_accept] = KPROF_CALL_ACCEPT | ON_FD,
	[__NR_accept4] = KPROF_CALL_ACCEPT | ON_FD,
	[__NR_connect] = KPROF_CALL_CONNECT | ON_FD,
	[__NR_flock] = KPROF_CALL_FILE_LOCK | ON_FD,
	[__NR_fcntl] = KPROF_CALL_FILE_LOCK | ON_FD,
	[__NR_epoll_pwait] = KPROF_CALL_POLL,
	[__NR_epoll_pwait2] = KPROF_CALL_POLL,
	[__NR_ppoll] = KPROF_CALL_POLL,
	[__NR_pselect6] = KPROF_CALL_POLL,
	[__NR_io_uring_enter] = KPROF_CALL_POLL,
	[__NR_io_getevents] = KPROF_CALL_POLL,
	[__NR_io_pgetevents] = KPROF_CALL_POLL,
	[__NR_futex] = KPROF_CALL_FUTEX,
	[__NR_futex_waitv] = KPROF_CALL_FUTEX,
	[__NR_nanosleep] = KPROF_CALL_SLEEP,
	[__NR_clock_nanosleep] = KPROF_CALL_SLEEP,
	[__NR_wait4] = KPROF_CALL_CHILD,
	[__NR_waitid] = KPROF_CALL_CHILD,
	[__NR_rt_sigsuspend] = KPROF_CALL_SIGNAL,
	[__NR_rt_sigtimedwait] = KPROF_CALL_SIGNAL,
	[__NR_semop] = KPROF_CALL_IPC,
	[__NR_semtimedop] = KPROF_CALL_IPC,
	[__NR_msgrcv] = KPROF_CALL_IPC,
	[__NR_msgsnd] = KPROF_CALL_IPC,
	[__NR_mq_timedreceive] = KPROF_CALL_IPC,
	[__NR_mq_timedsend] = KPROF_CALL_IPC,
#ifdef CONFIG_X86_64
	[__NR_epoll_wait] = KPROF_CALL_POLL,
	[__NR_poll] = KPROF_CALL_POLL,
	[__NR_select] = KPROF_CALL_POLL,
	[__NR_vfork] = KPROF_CALL_CHILD,
	[__NR_pause] = KPROF_CALL_SIGNAL,
#endif
};

static bool is_native(struct task_struct *task)
{
	return syscall_get_arch(task) & __AUDIT_ARCH_64BIT;
}

/* For a task that cannot run. io_uring counts a wait for any request, even a socket's, as I/O. */
bool kprof_blocked_in_uring(struct task_struct *task)
{
	return !kprof_task_is_kernel(task) &&
	       syscall_get_nr(task, task_pt_regs(task)) == __NR_io_uring_enter;
}

/*
 * In the switch-out of a thread that polls, since its memory is out of reach at the switch-in.
 * A poll of one descriptor is how most clients wait for a reply with a time limit.
 */
void kprof_blocked_note_poll(struct kprof_clues *clues)
{
	unsigned long args[6];
	int fd = -1;

	syscall_get_arguments(current, task_pt_regs(current), args);
	if ((u32)args[1] == 1 && copy_from_user_nofault(&fd, (void __user *)args[0], sizeof(fd)))
		fd = -1;
	clues->polled = fd + 1U;
}

/* Some calls are of another kind for some arguments. */
static u8 kind_of(unsigned int nr, const unsigned long *args)
{
	switch (nr) {
	case __NR_fcntl:
		if ((u32)args[1] != F_SETLKW && (u32)args[1] != F_OFD_SETLKW)
			return KPROF_CALL_OTHER;
		break;
#ifdef CONFIG_X86_64
	case __NR_poll:
		if (!(u32)args[1])
			return (int)args[2] < 0 ? KPROF_CALL_SIGNAL : KPROF_CALL_SLEEP;
		break;
	case __NR_select:
#endif
	case __NR_pselect6:
		if (!(u32)args[0])
			return args[4] ? KPROF_CALL_SLEEP : KPROF_CALL_SIGNAL;
		break;
	case __NR_ppoll:
		if (!(u32)args[1])
			return args[2] ? KPROF_CALL_SLEEP : KPROF_CALL_SIGNAL;
		break;
	}
	if (nr >= ARRAY_SIZE(calls))
		return KPROF_CALL_OTHER;
	return calls[array_index_nospec(nr, ARRAY_SIZE(calls))] ?: KPROF_CALL_OTHER;
}

/* Returns the descriptor that the call waits on, or a negative number. */
static int note_call(struct kprof_draft *draft, struct task_struct *task)
{
	struct pt_regs *regs = task_pt_regs(task);
	struct kprof_wait *wait = &draft->wait;
	unsigned long args[6];
	int nr = -1;
	u8 kind;

	/* A thread stops, and exits, on its way out of whatever call it made last. */
	if (!kprof_task_is_kernel(task) && wait->trace.state != KPROF_STATE_STOPPED &&
	    !(task->flags & PF_EXITING))
		nr = syscall_get_nr(task, regs);
	if (nr < 0)
		wait->call = KPROF_CALL_NONE;
	if (nr < 0 || !is_native(task))
		return -1;

	syscall_get_arguments(task, regs, args);
	kind = kind_of(nr, args);
	wait->syscall = nr;
	wait->call = kind & ~ON_FD;
	if (nr == __NR_futex && wait->trace.state == KPROF_STATE_SLEEP)
		kprof_locks_note_futex(draft, args);
	if (kprof_is_poll(nr) && (u32)args[1] == 1)
		return draft->slot->clues.polled - 1;
	return kind & ON_FD ? (int)args[0] : -1;
}

static void note_waker(struct kprof_draft *draft, struct task_struct *task)
{
	const struct kprof_slot *slot = draft->slot;
	struct kprof_facts *facts = &draft->facts;

	/* Each wake-up overwrites the note, so an old one is only there until the next. */
	if (READ_ONCE(slot->woken) != KPROF_NEVER) {
		facts->woken_by = slot->clues.waker;
		if (facts->woken_by.pid == KPROF_INTERRUPT)
			draft->trace.rec.flags |= KPROF_WAIT_BY_IRQ;
	}
	/* Whoever unlocks does the waking, and the lock may have a new owner by now. */
	facts->seek_owner = !facts->woken_by.tid || task_sigpending(task);
}

/* Contexts as for kprof_facts_note(). */
void kprof_blocked_note(struct kprof_draft *draft, struct task_struct *task,
			struct kprof_resource_entry **spare)
{
	struct kprof_capture *cap = draft->slot->cap;
	const char *disk = draft->slot->clues.disk;
	bool io = draft->trace.state == KPROF_STATE_IO;
	int fd;

	if (kprof_in_memstall(task))
		draft->trace.rec.flags |= KPROF_WAIT_MEMSTALL;
	note_waker(draft, task);
	fd = note_call(draft, task);
	kprof_locks_note_kernel(draft);
	if (io && draft->slot->clues.refault && draft->wait.call != KPROF_CALL_WRITE &&
	    draft->wait.call != KPROF_CALL_SYNC)
		draft->trace.rec.flags |= KPROF_WAIT_REFAULT;

	if (fd >= 0)
		draft->facts.resource = kprof_resource_of_fd(cap, spare, task, fd, io);
	if (!draft->facts.resource && io && *disk)
		draft->facts.resource = kprof_resource_of_disk(cap, spare, disk);
}
