/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Controlling captures: the generic netlink family
 * ================================================
 *
 * Every command takes CAP_PERFMON or CAP_SYS_ADMIN in the initial user
 * namespace, and a caller in the initial PID and cgroup namespaces. Attributes
 * that a command does not list are refused. An error's extended ack says why.
 * KPROF_A_NAME is optional everywhere, and defaults to KPROF_DEFAULT_NAME.
 *
 * "Targets" are any number of ALL, CGROUP_ID, CGROUP_PATH, PID, TID, EXEC_PID,
 * CGROUP_AT and COMM. The capture follows their union. A request with a target
 * that does not exist fails whole, with ENOENT or ESRCH. The last two are names,
 * which nothing need have yet. They stand for whatever has the name at each
 * moment, so a service that restarts is followed from its first instruction.
 *
 * KPROF_CMD_START
 *	NAME, one or more targets, and any of EVENT (repeated), NO_EVENTS, FLAGS,
 *	THRESH_NS, CALL_GRAPH, STACK_COPY, MAX_DEPTH, RING_SIZE, MAX_THREADS,
 *	DELAY_NS, CPUS, MAX_OVERHEAD, READER_FD and READER_FLAGS. Sampling is
 *	live when it returns.
 *	EEXIST if the name is running, EBUSY if it is stopped with unread data.
 *
 * KPROF_CMD_STOP
 *	NAME and DISCARD. Ends sampling at once; stopping twice does no harm.
 *
 * KPROF_CMD_ADD_TARGETS, KPROF_CMD_DEL_TARGETS
 *	NAME and one or more targets. Adding one twice does no harm.
 *
 * KPROF_CMD_GET
 *	NAME; or as a dump, all captures. Each reply has NAME, HEADER, STATS, NOW,
 *	NR_TARGETS and, where they apply, STOPPED_AT, READER_PID and CPUS.
 *
 * KPROF_CMD_GET_TARGETS
 *	A dump, with NAME. Each reply has one target; a cgroup has both CGROUP_ID
 *	and the CGROUP_PATH that it had when it was added. A CGROUP_AT comes
 *	with both of those while there is a cgroup at its path.
 */
#ifndef _UAPI_KPROF_NETLINK_H
#define _UAPI_KPROF_NETLINK_H

#define KPROF_GENL_NAME	   "kprof"
#define KPROF_GENL_VERSION 1

enum kprof_cmd {
	KPROF_CMD_UNSPEC,
	KPROF_CMD_START,
	KPROF_CMD_STOP,
	KPROF_CMD_ADD_TARGETS,
	KPROF_CMD_DEL_TARGETS,
	KPROF_CMD_GET,
	KPROF_CMD_GET_TARGETS,
	__KPROF_CMD_MAX,
};

#define KPROF_CMD_MAX (__KPROF_CMD_MAX - 1)

enum kprof_attr {
	KPROF_A_UNSPEC,
	KPROF_A_PAD,
	KPROF_A_NAME, /* string: 1 to 31 of A-Z a-z 0-9 . _ - */

	KPROF_A_ALL, /* flag: the whole machine */
	KPROF_A_CGROUP_ID, /* u64: a cgroup2 subtree, with later children */
	KPROF_A_CGROUP_PATH, /* string: the same, by its path from the cgroup2 root */
	KPROF_A_PID, /* u32: a process, its threads and each child made from now on */
	KPROF_A_TID, /* u32: one thread */
	KPROF_A_EXEC_PID, /* u32: as PID, from the process's next exec */

	KPROF_A_EVENT, /* struct kprof_event; the default is cpu-clock at 99 Hz */
	KPROF_A_NO_EVENTS, /* flag: off-CPU time only */
	KPROF_A_FLAGS, /* u32: KPROF_CAPTURE_*; PRIVATE needs READER_FD */
	KPROF_A_THRESH_NS, /* u64: fixes the threshold; 0 records every wait */
	KPROF_A_CALL_GRAPH, /* u32: enum kprof_call_graph */
	KPROF_A_STACK_COPY, /* u32: bytes; cut to a quarter of a ring */
	KPROF_A_MAX_DEPTH, /* u32 */
	KPROF_A_RING_SIZE, /* u32: bytes per CPU, a power of two */
	KPROF_A_MAX_THREADS, /* u32 */
	KPROF_A_DELAY_NS, /* u64 */
	KPROF_A_CPUS, /* string: a list such as "0-3,8" */
	KPROF_A_READER_FD, /* u32: an unbound /dev/kprof, attached before the first sample */
	KPROF_A_READER_FLAGS, /* u32: KPROF_ATTACH_* */

	KPROF_A_DISCARD, /* flag: drop what is unread; a reader gets end of file */

	KPROF_A_HEADER, /* struct kprof_header */
	KPROF_A_STATS, /* struct kprof_stats */
	KPROF_A_NOW, /* u64: the module's clock */
	KPROF_A_NR_TARGETS, /* u32 */
	KPROF_A_STOPPED_AT, /* u64 */
	KPROF_A_READER_PID, /* u32: the process that attached the reader, or last read */

	/*
	 * u32: the most that the module and the reader may cost, in millionths of all CPUs' time;
	 * 0 for no limit. Past it, periods and the threshold, unless that is fixed, are doubled.
	 */
	KPROF_A_MAX_OVERHEAD,

	KPROF_A_CGROUP_AT, /* string: whichever subtree is at a path, spelt as "/a/b" */
	KPROF_A_COMM, /* string: each process while its main thread has this name; 1 to 15 bytes */
	__KPROF_A_MAX,
};

#define KPROF_A_MAX (__KPROF_A_MAX - 1)

#endif /* _UAPI_KPROF_NETLINK_H */
