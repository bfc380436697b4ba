/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * /dev/kprof: the records, the ioctls and the rings
 * =================================================
 *
 * A capture is a named set of targets and settings, made over generic netlink
 * (kprof_netlink.h). It has one ring per CPU and at most one reader.
 *
 * Opening the device takes CAP_PERFMON or CAP_SYS_ADMIN in the initial user
 * namespace. An open file is unbound until KPROF_IOC_ATTACH names a capture, or
 * the first read, poll, mmap or capture ioctl takes the one called "default":
 *
 *	ENOENT	there is no such capture
 *	EBUSY	it has a reader
 *	EPERM	it holds kernel addresses, or what a walker read (kprof_walker.h),
 *		which this reader may not see
 *
 * The stream
 * ----------
 * read() yields a kprof_header, then whole records, and fails with EINVAL if
 * the next one does not fit. After a stop it yields what is unread, a final
 * checkpoint, then end of file; the capture is then gone. poll() reports any
 * unread data, but sleepers are woken only when a ring is a quarter full, at a
 * stop, and five times a second.
 *
 * Every record starts with a kprof_record, is a multiple of 8 bytes long and is
 * in the machine's byte order. Skip the types and flags that you do not know.
 * Structures grow only at their ends, and whatever follows one is found through
 * an offset in it. Padding and reserved fields are zero. Strings end in a NUL,
 * come from the profiled programs and may hold any other byte.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC. Records are not in time order.
 * Process IDs and cgroup paths are those of the initial namespaces.
 *
 * Descriptions
 * ------------
 * TASK, PARTY, CGROUP, COMMAND, MAPS, FILE and RESOURCE records describe what samples
 * refer to. They pass through no ring, so a full ring costs no name, and each new
 * reader is given those still in use. Their IDs share one space per capture and
 * are never reused; 0 stands for none. In read(), all that a sample refers to
 * precedes it, though a FILE may follow the MAPS that lists it, and a COMMAND may
 * follow its TASK or never come. FORGET follows the last use.
 *
 * Checkpoints
 * -----------
 * A checkpoint yields a THREAD record for each thread, a WAIT for each wait that
 * is still open, and a closing CHECKPOINT. These are made as they are read, so
 * they need no room. No time is reported twice: add up a thread's records.
 *
 * The rings
 * ---------
 * SAMPLE, WAKER, most WAIT and most LOST records can be consumed in place. Map,
 * with MAP_SHARED:
 *
 *	KPROF_MMAP_RING(cpu)	read-only, one page + 2 * ring_size: the page holds
 *				a kprof_ring_head, and the data follows twice over,
 *				so that no record wraps
 *	KPROF_MMAP_TAIL(cpu)	writable, one page: a kprof_ring_tail
 *
 * A CPU without a ring gives ENXIO. Head and tail count bytes and never wrap;
 * the record at the tail is at (tail & (ring_size - 1)). To consume:
 *
 *	1. load each head, with acquire order
 *	2. read() until EAGAIN, with KPROF_ATTACH_NO_RINGS, for the descriptions
 *	3. use the records from each tail to its head
 *	4. store each tail, with release order
 *
 * After a CHECKPOINT from step 2, go round once more for the ring records that
 * precede it. A tail that is ahead of the head, more than ring_size behind it or
 * not on a record makes read() fail once with EBADMSG; reading then goes on from
 * the last tail that was good.
 */
#ifndef _UAPI_KPROF_H
#define _UAPI_KPROF_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KPROF_DEVICE	   "/dev/kprof"
#define KPROF_DEFAULT_NAME "default"
#define KPROF_MAGIC	   "KPROFILE"
/* Changes only if an old reader would misread the stream. */
#define KPROF_ABI_VERSION 1

#define KPROF_NAME_SIZE	    32
#define KPROF_COMM_SIZE	    16
#define KPROF_BUILD_ID_SIZE 32

#define KPROF_MAX_CAPTURES     16
#define KPROF_MAX_EVENTS       8
#define KPROF_MAX_TARGETS      16384
#define KPROF_MAX_FREQ	       10000
#define KPROF_MAX_DEPTH	       4096
#define KPROF_MAX_KERNEL_DEPTH 128
#define KPROF_MAX_STACK_COPY   65536
#define KPROF_MAX_MAPPINGS     2000
#define KPROF_MAX_SHARES       16
#define KPROF_MAX_COMMAND      4096
#define KPROF_MAX_RECORD       131072
#define KPROF_MAX_THREADS      4194304
#define KPROF_MAX_THRESH_NS    3600000000000ULL
#define KPROF_MAX_DELAY_NS     86400000000000ULL
#define KPROF_MAX_OVERHEAD     1000000
#define KPROF_MAX_SLOWDOWN     7
#define KPROF_MIN_RING_SIZE    65536
#define KPROF_MAX_RING_SIZE    536870912

#define KPROF_DEFAULT_FREQ	 99
#define KPROF_DEFAULT_DEPTH	 512
#define KPROF_DEFAULT_STACK_COPY 32768
#define KPROF_DEFAULT_THREADS	 262144
#define KPROF_DEFAULT_THRESH_NS	 10000000

enum kprof_record_type {
	KPROF_RECORD_HEADER = 1,
	KPROF_RECORD_PAD = 2,
	KPROF_RECORD_SAMPLE = 3,
	KPROF_RECORD_WAIT = 4,
	KPROF_RECORD_WAKER = 5,
	KPROF_RECORD_LOST = 6,
	KPROF_RECORD_THREAD = 7,
	KPROF_RECORD_CHECKPOINT = 8,
	KPROF_RECORD_TASK = 9,
	KPROF_RECORD_CGROUP = 10,
	KPROF_RECORD_MAPS = 11,
	KPROF_RECORD_FILE = 12,
	KPROF_RECORD_FORGET = 13,
	KPROF_RECORD_RESOURCE = 14,
	KPROF_RECORD_COMMAND = 15,
	KPROF_RECORD_PARTY = 16,
	/* The module never uses this type or a higher one. */
	KPROF_RECORD_USER = 256,
};

struct kprof_record {
	__u16 type;
	__u16 flags; /* the meaning depends on the type */
	__u32 size; /* of the whole record */
};

/* kprof_event.flags */
#define KPROF_EVENT_FREQ      0x01 /* rate is in Hz, not a period */
#define KPROF_EVENT_NO_USER   0x02
#define KPROF_EVENT_NO_KERNEL 0x04
#define KPROF_EVENT_TIME      0x08 /* set by the module: periods are nanoseconds */

struct kprof_event {
	__u32 type; /* PERF_TYPE_HARDWARE, _SOFTWARE, _HW_CACHE or _RAW */
	__u32 flags;
	__u64 config; /* as in perf_event_attr */
	__u64 rate;
};

/* A capture's flags. The first six can be asked for. */
#define KPROF_CAPTURE_NO_OFF_CPU     0x0001 /* no WAIT records; THREAD records stay */
#define KPROF_CAPTURE_WAKERS	     0x0002
#define KPROF_CAPTURE_MEM_INFO	     0x0004
#define KPROF_CAPTURE_CODE_PAGE_SIZE 0x0008
#define KPROF_CAPTURE_PRIVATE	     0x0010 /* ends when its reader's file is closed */
#define KPROF_CAPTURE_REDACT	     0x0020 /* no COMMAND, and no name in a RESOURCE */
#define KPROF_CAPTURE_FIXED_THRESH   0x0100 /* the threshold does not rise under load */
#define KPROF_CAPTURE_SOME_CPUS	     0x0200 /* only time on, or after leaving, some CPUs counts */
#define KPROF_CAPTURE_NO_KERNEL	     0x0400 /* no CAP_SYSLOG, or kptr_restrict=2: no kernel frames */

enum kprof_call_graph {
	KPROF_CALL_GRAPH_AUTO = 0, /* COPY while the reader has KPROF_ATTACH_UNWINDS */
	KPROF_CALL_GRAPH_FP = 1,
	KPROF_CALL_GRAPH_COPY = 2,
};

struct kprof_header {
	struct kprof_record rec;
	char magic[8]; /* KPROF_MAGIC, without its NUL */
	__u32 version;
	__u32 max_record; /* a buffer of this size holds any record */
	__u64 capture_id; /* unique within a boot */
	__u64 start; /* of the capture; in the future while it is delayed */
	__u64 window_start; /* of this stream: the last checkpoint, or start */
	__s64 realtime_offset; /* add to a time for CLOCK_REALTIME */
	__u64 thresh_ns; /* waits this long are recorded exactly */
	__u64 pointer_auth_mask; /* bits to clear in return addresses from a stack copy */
	__u32 flags; /* KPROF_CAPTURE_* */
	__u32 ring_size;
	__u32 nr_cpus; /* the highest possible CPU number + 1 */
	__u32 max_depth; /* of user stacks */
	__u32 stack_copy; /* the most bytes in a stack copy */
	__u32 max_threads;
	__u16 machine; /* EM_X86_64 or EM_AARCH64 */
	__u16 call_graph;
	__u32 nr_events;
	char name[KPROF_NAME_SIZE];
	char boot_id[40]; /* as in /proc/sys/kernel/random/boot_id; empty if unknown */
	char release[72]; /* as in uname */
	char hostname[72];
	struct kprof_event events[KPROF_MAX_EVENTS];
};

/* kprof_trace.stack_flags */
#define KPROF_STACK_KERNEL_CUT	 0x0001 /* the kernel stack's root is missing */
#define KPROF_STACK_USER_CUT	 0x0002 /* the user chain goes on past max_depth */
#define KPROF_STACK_USER_ROOT	 0x0004 /* the user chain ended in a null frame pointer */
#define KPROF_STACK_USER_MISSING 0x0008 /* it was out of reach. In exec and exit there is none */
#define KPROF_STACK_USER_32	 0x0010 /* 32-bit code: the copy's words are 4 bytes */
#define KPROF_STACK_SCRUBBED	 0x0020 /* in the copy, all but code and stack addresses is 0 */
#define KPROF_STACK_COPY_CUT	 0x0040 /* the stack may go on past the copy */
#define KPROF_STACK_CONTENDED	 0x0080 /* the mappings were in doubt: frames may be missing */
#define KPROF_STACK_IN_KERNEL	 0x0100 /* the thread was in the kernel, with or without frames */
#define KPROF_STACK_IN_IRQ	 0x0200 /* and there in an interrupt or a softirq */
/*
 * The frame pointer held something else, so the chain starts at what looked like a frame
 * record in the copy. Use user[1] and on only where unwinding the copy bears them out.
 */
#define KPROF_STACK_FP_GUESSED 0x0400
/* The chain or the copy ends at a page that is in swap, or on its way to another node. */
#define KPROF_STACK_SWAPPED 0x0800

/* Indices into a trace's registers. */
enum kprof_reg {
	KPROF_REG_SP = 0, /* where the copy starts */
	KPROF_REG_FP = 1, /* where the frame-pointer walk started */
	KPROF_REG_LR = 2, /* 0 on x86 */
	KPROF_REG_DWARF = 3, /* with an unscrubbed copy, DWARF registers 0, 1, ... follow */
};

/*
 * What SAMPLE, WAIT and WAKER records start with. At data_offset follow:
 *
 *	__u64 kernel[nr_kernel]	leaf first. Only a SAMPLE's first is not a return address
 *	__u64 user[nr_user]	the instruction pointer, then the return address in each
 *				frame record, up to the first outside executable memory
 *	__u64 regs[nr_regs]	enum kprof_reg
 *	__u8 copy[copy_size]	the user stack from KPROF_REG_SP up; a multiple of 8
 *	extras_size bytes	kprof_extras, only for a reader that has asked for them
 *
 * Without a full copy there is a short scrubbed one. It tells nothing of the
 * program's data, and is enough to unwind a leaf that keeps no frame pointer.
 */
struct kprof_trace {
	struct kprof_record rec;
	__u64 time;
	__u64 cgroup_id;
	__u64 task; /* ID of a TASK */
	__u64 maps; /* ID of the MAPS that names user[] and the copy */
	__u32 pid;
	__u32 tid;
	__u32 cpu;
	__u32 copy_size;
	__u16 data_offset; /* from the start of the record */
	__u16 stack_flags;
	__u16 nr_kernel;
	__u16 nr_user;
	__u8 nr_regs;
	__u8 policy; /* SCHED_* */
	__u8 event; /* SAMPLE: index into the header's events */
	__u8 state; /* WAIT: enum kprof_state, of the blocked part */
	union {
		__u32 extras_size;
		__u32 reserved; /* its name in the first release */
	};
};

/*
 * The parts of a stack are its red zone; from a signal stack, the stack that was interrupted;
 * and past a copy that was cut, the top of the stack and what is above a large frame. On arm64,
 * also the start of a lower stack that the frame pointers lead to.
 */
enum kprof_extra_kind {
	KPROF_EXTRA_STACK = 1, /* a part of the user stack that is outside the copy */
	KPROF_EXTRA_WORDS = 2, /* these two are from a walker: see kprof_walker.h */
	KPROF_EXTRA_BYTES = 3,
};

/* A piece of the thread's memory. Its bytes follow, padded with zeros to a multiple of 8. */
struct kprof_extra {
	__u64 addr;
	__u32 size;
	__u16 kind;
	__u16 tag; /* the meaning depends on the kind */
};

/* A SAMPLE's rec.flags */
#define KPROF_SAMPLE_MEMSTALL 0x01 /* PSI counts the thread as stalled on memory */

/* Idle is never sampled. Interrupt work on an idle CPU is, with pid 0. */
struct kprof_sample {
	struct kprof_trace trace;
	__u64 period; /* what the sample weighs */
	__u64 addr; /* KPROF_CAPTURE_MEM_INFO: the data address */
	__u64 data_src; /* and union perf_mem_data_src, where the hardware gives it */
	__u64 code_page_size; /* KPROF_CAPTURE_CODE_PAGE_SIZE; 0 if the page is absent */
};

enum kprof_state {
	KPROF_STATE_RUNNING = 0,
	KPROF_STATE_RUNNABLE = 1,
	KPROF_STATE_SLEEP = 2,
	KPROF_STATE_IO = 3,
	KPROF_STATE_UNINTERRUPTIBLE = 4,
	KPROF_STATE_STOPPED = 5,
};

#define KPROF_NR_STATES 6

/* A WAIT's rec.flags */
#define KPROF_WAIT_SAMPLED  0x01 /* it stands for other short waits too */
#define KPROF_WAIT_OPEN	    0x02 /* it went on past trace.time */
#define KPROF_WAIT_MEMSTALL 0x04 /* PSI counts the thread as stalled on memory */
#define KPROF_WAIT_BY_IRQ   0x08 /* an interrupt ended the blocked part */
#define KPROF_WAIT_REFAULT  0x10 /* it waited for a page of a file that reclaim had evicted */

/* The kind of system call that a thread blocked in, the same on every machine. */
enum kprof_call {
	KPROF_CALL_UNKNOWN = 0, /* not recorded, or a 32-bit call */
	KPROF_CALL_NONE = 1, /* a fault, a stop, or a kernel thread */
	KPROF_CALL_OTHER = 2,
	KPROF_CALL_READ = 3, /* these six have a descriptor: read, recvmsg, getdents, ... */
	KPROF_CALL_WRITE = 4, /* write, sendmsg, ftruncate, ... */
	KPROF_CALL_SYNC = 5, /* fsync, ...; also sync and msync, which have none */
	KPROF_CALL_ACCEPT = 6,
	KPROF_CALL_CONNECT = 7,
	KPROF_CALL_FILE_LOCK = 8, /* flock, F_SETLKW, F_OFD_SETLKW */
	KPROF_CALL_POLL = 9, /* epoll, poll, select, io_uring_enter, io_getevents */
	KPROF_CALL_FUTEX = 10,
	KPROF_CALL_SLEEP = 11, /* also a poll or select of no descriptors, with a time limit */
	KPROF_CALL_CHILD = 12, /* wait4, waitid, vfork */
	KPROF_CALL_SIGNAL = 13, /* pause, sigsuspend, sigtimedwait */
	KPROF_CALL_IPC = 14, /* System V semaphores, message queues */
};

/*
 * What kprof_wait.lock is the address of. A futex's kind is told by the call and by the
 * words around it, so take MUTEX and RWLOCK, and their owners, only if the stack agrees.
 */
enum kprof_lock_kind {
	KPROF_LOCK_NONE = 0,
	KPROF_LOCK_FUTEX = 1, /* any other futex */
	KPROF_LOCK_MUTEX = 2, /* the call expects what a locked glibc mutex holds */
	KPROF_LOCK_RWLOCK = 3, /* a futex of a write-locked rwlock; only with its owner */
	KPROF_LOCK_PI = 4, /* a futex with priority inheritance */
	KPROF_LOCK_KERNEL = 5, /* a mutex, rwsem or semaphore. NO_KERNEL withholds its address */
	KPROF_LOCK_RUNTIME = 6, /* a futex that a walker knows as its runtime's lock */
};

enum kprof_share_kind {
	KPROF_SHARE_CPU = 1, /* another task had the CPU */
	KPROF_SHARE_QUOTA = 2, /* cpu.max held the thread back */
	KPROF_SHARE_WAKEUP = 3, /* the CPU was idle, and had yet to pick the thread up */
};

/*
 * A part of a wait's runnable_ns. The parts are estimated from random instants,
 * without bias. What they leave of runnable_ns has no known reason.
 */
struct kprof_share {
	__u64 ns;
	__u64 task; /* CPU: ID of a TASK or a PARTY */
	__u32 kind;
	__u32 level; /* QUOTA: the limit is that of this many components of the thread's cgroup */
};

/*
 * A thread left trace.cpu at start, was woken at woken and ran again at
 * trace.time; all three are clipped to the window. A preempted thread is woken
 * at start. Add up the weights, not the times: they differ in a sampled wait.
 *
 * The members from woken_by to lock_kind are facts about the blocked part. Each
 * is right or 0. A thread in them is given by a TASK or a PARTY.
 */
struct kprof_wait {
	struct kprof_trace trace;
	__u64 start;
	__u64 woken;
	__u64 blocked_ns;
	__u64 runnable_ns;
	__u64 waker; /* ID of a WAKER, which may come earlier, later or, if lost, never */
	__u64 began; /* start, before a checkpoint clipped it: the same in all parts of a wait */
	__u64 woken_by; /* ID of the thread that ended it; over loopback, the sender */
	__u64 owner; /* ID of the thread that held the lock at trace.time */
	__u64 resource; /* ID of a RESOURCE */
	__u64 lock;
	__u32 syscall; /* its number on the header's machine; 0 unless call is OTHER or higher */
	__u8 call; /* enum kprof_call */
	__u8 lock_kind;
	__u16 nr_shares;
	__u16 shares_offset; /* from the start of the record; they precede the trace's data */
	__u16 share_size;
	__u32 reserved;
};

/* With KPROF_STACK_IN_IRQ an interrupt did the waking, and there is no task. */
struct kprof_waker {
	struct kprof_trace trace;
	__u64 id; /* in a space of its own; several waits may share one */
};

/* What one ring dropped since its last LOST. */
struct kprof_lost {
	struct kprof_record rec;
	__u64 time;
	__u64 records;
	__u64 cpu_ns; /* the weight of dropped samples of the first event that is time */
	__u64 wait_ns; /* the weight of dropped waits */
	__u32 cpu;
	__u32 reserved;
};

/* A THREAD's rec.flags */
#define KPROF_THREAD_EXITED 0x01 /* it was dead, or a zombie, by the end of the capture */

/* A thread's exact times from start to end, which it spent in one cgroup. */
struct kprof_thread {
	struct kprof_record rec;
	__u64 task; /* ID of its TASK at the end */
	__u64 start;
	__u64 end;
	__u64 switches; /* times that it left a CPU */
	__u64 ns[KPROF_NR_STATES];
	__u64 lost_ns[KPROF_NR_STATES]; /* its share of what LOST records tell */
};

struct kprof_event_stats {
	__u64 count; /* on all of the capture's CPUs, targets or not */
	__u64 enabled_ns;
	__u64 running_ns; /* below enabled_ns if the event was multiplexed */
	__u64 overflows; /* targets or not; 0 means that it never fired */
	__u64 samples; /* in targets, kept or lost */
	__u64 throttles;
};

/* What the kernel does not let the module see. The time is counted all the same. */
#define KPROF_LACKS_KERNEL_LOCKS 0x01 /* which kernel lock a thread waits for, and who holds it */
#define KPROF_LACKS_QUOTA	 0x02 /* when cpu.max held a thread back */
#define KPROF_LACKS_REFAULTS	 0x04 /* that a page being read had been evicted */
#define KPROF_LACKS_MAPPINGS	 0x08 /* new code, as it is mapped */

/* Counted from the start of the capture. */
struct kprof_stats {
	__u64 samples; /* SAMPLE records kept */
	__u64 waits; /* WAIT records kept */
	__u64 lost_records;
	__u64 lost_cpu_ns;
	__u64 lost_wait_ns;
	__u64 threads; /* followed now */
	__u64 threads_missed; /* not followed: past max_threads, or no memory */
	__u64 totals_missed; /* THREAD records dropped: table full, or no memory */
	__u64 names_missed; /* descriptions dropped, for the same reasons */
	__u64 stacks_missed; /* traces with KPROF_STACK_USER_MISSING */
	__u64 stacks_contended; /* traces with KPROF_STACK_CONTENDED */
	__u64 copies_skipped; /* stack copies left out of a nearly full ring */
	__u64 thresh_max_ns; /* the highest that the threshold has been */
	__u64 cpus_failed; /* times that a CPU came online and got no event or ring */
	__u64 unread_bytes; /* in the rings now */
	__u64 table_bytes; /* in descriptions now */
	__u64 wakers_skipped; /* not recorded, past 1,000 a second on one CPU */
	__u64 lacks; /* KPROF_LACKS_*, now */
	__u64 module_ns; /* CPU time in taking stacks, and in the probes of switch, fork and exec */
	__u64 reader_ns; /* CPU time that readers told with KPROF_IOC_CHARGE */
	__u64 slowed_ns; /* for how long slowdown was not 0 */
	__u32 max_overhead; /* as KPROF_A_MAX_OVERHEAD */
	__u16 online_cpus; /* now */
	__u8 slowdown; /* how many times the rates are halved now, to keep to max_overhead */
	__u8 slowdown_max;
	__u64 overrun_ns; /* for how long the cost passed max_overhead, and no lower rate would help */
	__u64 reserved[1];
	struct kprof_event_stats events[KPROF_MAX_EVENTS];
};

/* A CHECKPOINT's rec.flags */
#define KPROF_CHECKPOINT_FINAL 0x01 /* time is that of the stop */

struct kprof_checkpoint {
	struct kprof_record rec;
	__u64 time;
	struct kprof_stats stats;
};

/* A TASK's rec.flags */
#define KPROF_TASK_KERNEL 0x01 /* it never runs user code */

/*
 * A thread gets a new TASK when any of this changes. A PARTY has the same structure. It is of
 * a thread that had a part in another's wait, as it was then, and which need not be a target.
 */
struct kprof_task {
	struct kprof_record rec;
	__u64 id;
	__u64 cgroup; /* ID of a CGROUP */
	__u64 cgroup_id;
	__u64 born; /* tells apart threads that had one tid */
	__u64 image; /* with pid, differs for each program that a process runs */
	__u32 pid;
	__u32 tid;
	__u32 ns_pid; /* what getpid() gives the process */
	__u32 uid; /* effective */
	char comm[KPROF_COMM_SIZE];
	char process[KPROF_COMM_SIZE]; /* the comm of its leader */
	__u64 command; /* ID of a COMMAND; 0 outside the targets */
	__u64 started; /* when its process was forked */
	__u32 ppid; /* of its process */
	__u32 reserved;
};

/* A COMMAND's rec.flags */
#define KPROF_COMMAND_CUT 0x01 /* they go on past KPROF_MAX_COMMAND bytes */

/* A program's arguments at its exec; or as they were when it was first followed. */
struct kprof_command {
	struct kprof_record rec;
	__u64 id;
	__u32 args_offset; /* from the start of the record: strings, one after the other */
	__u32 args_size; /* with the last one's NUL */
};

enum kprof_resource_kind {
	KPROF_RESOURCE_FILE = 0, /* a regular file or a directory: "/var/lib/db/wal" */
	KPROF_RESOURCE_DISK = 1, /* a block device: "/dev/vda" */
	KPROF_RESOURCE_SOCKET = 2, /* "tcp 10.0.0.7:5432", "udp [::1]:53", "unix /run/db.sock" */
	KPROF_RESOURCE_PIPE = 3, /* "pipe:[4711]", or the path of a FIFO */
	KPROF_RESOURCE_TERMINAL = 4, /* "/dev/pts/3" */
	KPROF_RESOURCE_DEVICE = 5, /* any other character device */
	KPROF_RESOURCE_ANON = 6, /* "anon_inode:[eventfd]" */
};

/* A RESOURCE's rec.flags */
#define KPROF_RESOURCE_INBOUND 0x01 /* a socket that listens, or was accepted */

/*
 * What a thread waited on: the descriptor of its call, also of a poll() of just one; or,
 * failing that, the disk that it sent a request to. A socket is named by its peer, or by
 * its own address if it has none. A path is as seen in the thread's mount namespace.
 */
struct kprof_resource {
	struct kprof_record rec;
	__u64 id;
	__u32 kind;
	__u32 name_offset; /* from the start of the record; 0 if it has none */
};

struct kprof_cgroup {
	struct kprof_record rec;
	__u64 id;
	__u64 cgroup_id; /* the kernel's: the inode number of its cgroup2 directory */
	__u32 path_offset; /* from the start of the record */
	__u32 reserved;
};

enum kprof_mapping_kind {
	KPROF_MAPPING_FILE = 0,
	KPROF_MAPPING_ANON = 1,
	KPROF_MAPPING_VDSO = 2,
	KPROF_MAPPING_SPECIAL = 3, /* other code from the kernel, such as uprobe trampolines */
};

struct kprof_mapping {
	__u64 start;
	__u64 end;
	__u64 offset; /* in the file */
	__u64 file; /* ID of a FILE; 0 if there is none, or it could not be described */
	__u32 kind;
	__u32 reserved;
};

/* A MAPS's rec.flags */
#define KPROF_MAPS_CUT 0x01 /* some are left out: over KPROF_MAX_MAPPINGS, or no memory */

/*
 * Executable mappings in address order. Processes may share one. It may list code
 * that was unmapped or is not executable now, until something else is mapped there,
 * so it is only known to be right for the frames and the copy of a trace that refers to it.
 */
struct kprof_maps {
	struct kprof_record rec;
	__u64 id;
	__u32 nr_mappings;
	__u16 mappings_offset; /* from the start of the record */
	__u16 mapping_size;
};

/* A FILE's rec.flags */
#define KPROF_FILE_DELETED 0x01

/* Of the inode whose pages are mapped: under overlayfs, the one in the layer. */
struct kprof_file {
	struct kprof_record rec;
	__u64 id;
	__u64 ino;
	__u64 size;
	__s64 mtime_ns;
	__s64 ctime_ns;
	__u32 dev_major;
	__u32 dev_minor;
	__u32 generation;
	__u16 path_offset; /* the path may name another file here, or none */
	__u16 build_id_size; /* 0 if it has none, or its note was not in memory */
	__u8 build_id[KPROF_BUILD_ID_SIZE];
};

struct kprof_forget {
	struct kprof_record rec;
	__u64 id;
};

#define KPROF_MMAP_RING(cpu) ((__u64)(cpu) << 32)
#define KPROF_MMAP_TAIL(cpu) (KPROF_MMAP_RING(cpu) | 0x80000000ULL)

struct kprof_ring_head {
	__u64 head;
};

struct kprof_ring_tail {
	__u64 tail;
};

/* kprof_attach.flags */
#define KPROF_ATTACH_UNWINDS	 0x01 /* the reader wants stack copies */
#define KPROF_ATTACH_NO_RINGS	 0x02 /* read() leaves the rings to mmap */
#define KPROF_ATTACH_STACK_PARTS 0x04 /* with a full copy, it wants KPROF_EXTRA_STACK too */

struct kprof_attach {
	char name[KPROF_NAME_SIZE];
	__u32 flags;
	__u32 reserved;
};

struct kprof_open_file {
	__u64 id; /* of a FILE */
};

struct kprof_symbol {
	__u64 addr; /* in: a kernel address */
	__u64 start;
	__u64 size;
	__u64 loaded; /* a module's name is only right for samples after this time */
	char module[64]; /* empty for the kernel itself and for BPF programs */
	char name[512];
};

#define KPROF_IOC_MAGIC 0xb9

/* EISCONN if the file is bound already. */
#define KPROF_IOC_ATTACH _IOW(KPROF_IOC_MAGIC, 0x40, struct kprof_attach)
/* The header that read() starts with. */
#define KPROF_IOC_HEADER _IOR(KPROF_IOC_MAGIC, 0x41, struct kprof_header)
/* Starts a checkpoint, unless one is under way. */
#define KPROF_IOC_CHECKPOINT _IO(KPROF_IOC_MAGIC, 0x42)
/*
 * Returns an O_PATH descriptor of a mapped file, to reopen through /proc/self/fd.
 * It works for as long as a followed process maps the file. It also works for 0.25 s
 * after the file is mapped, and after the exit of a process whose MAPS is new: so ask
 * on reading a FILE, and a MAPS that lists it. Later it gives ESTALE; and EAGAIN if the
 * process's mmap_lock stays taken for 20 ms. Takes what /proc/PID/map_files takes:
 * CAP_SYS_PTRACE, and CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
 */
#define KPROF_IOC_OPEN_FILE _IOW(KPROF_IOC_MAGIC, 0x43, struct kprof_open_file)
/* Names a kernel address, or gives ENOENT. Needs no capture, but CAP_SYSLOG. */
#define KPROF_IOC_SYMBOL _IOWR(KPROF_IOC_MAGIC, 0x44, struct kprof_symbol)
/* Adds the reader's own CPU time, in nanoseconds, to the capture's cost. ERANGE over a day. */
#define KPROF_IOC_CHARGE _IOW(KPROF_IOC_MAGIC, 0x46, __u64)

#endif /* _UAPI_KPROF_H */
