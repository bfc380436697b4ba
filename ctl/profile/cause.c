// SPDX-License-Identifier: GPL-2.0-only
/* The tables of causes. docs/causes.md says the same in words. */
#include <fnmatch.h>

#include "profile/cause.h"

/* A runtime's lock is only looked for this far above the system call. */
#define MAX_USER_FRAMES 16

#define CAUSE(name) PROFILE_CAUSE_##name
#define CALL(name)  KPROF_CALL_##name

/* cause_rule.flags */
#define OVERRIDES  0x01 /* it can happen within any call, so it says more than the call does */
#define RECLAIM	   0x02
#define NOT_MEMORY 0x04 /* though PSI counts it as a stall on memory */

struct cause_rule {
	const char *functions; /* shell patterns, with blanks between them */
	uint8_t cause, flags, call;
};

/* Of the rules that a stack's kernel frames match, the first counts. */
/* clang-format off */
static const struct cause_rule kernel_rules[] = {
	{ "do_signal_stop ptrace_stop do_freezer_trap __refrigerator", CAUSE(STOPPED), OVERRIDES, 0 },
	{ "try_to_free_pages try_to_free_mem_cgroup_pages try_to_compact_pages balance_pgdat",
	  CAUSE(MEMORY), OVERRIDES | RECLAIM, 0 },
	{ "blkcg_maybe_throttle_*", CAUSE(STORAGE), OVERRIDES | NOT_MEMORY, 0 },
	{ "*mem_cgroup_handle_over_high mem_cgroup_oom* reclaim_throttle do_swap_page "
	  "shmem_swapin* __alloc_pages_slowpath migration_entry_wait*", CAUSE(MEMORY), OVERRIDES, 0 },
	{ "futex_lock_pi", CAUSE(LOCK), 0, CALL(FUTEX) },
	{ "__mutex_lock* rwsem_down_*_slowpath percpu_rwsem_wait __down_common __lock_sock "
	  "rt_mutex_slowlock*", CAUSE(LOCK), OVERRIDES, 0 },
	/* io_uring has the kernel count its sleep as I/O, whatever the requests are. */
	{ "io_cqring_wait* *sys_io_uring_enter read_events", CAUSE(POLL), OVERRIDES, CALL(POLL) },
	{ "io_schedule* folio_wait_* wait_on_page_* filemap_fault balance_dirty_pages* vfs_fsync* "
	  "do_fsync ksys_sync sync_filesystem wb_wait_for_completion submit_bio* blkdev_* jbd2_* "
	  "ext4_* xfs_file_* xfs_buf_* xlog_* btrfs_* nfs_file_* rpc_wait_bit_killable "
	  "request_wait_answer fuse_simple_request p9_client_rpc", CAUSE(STORAGE), OVERRIDES, 0 },
	{ "locks_lock_inode_wait fcntl_setlk* do_lock_file_wait *sys_flock", CAUSE(LOCK), 0,
	  CALL(FILE_LOCK) },
	{ "futex_wait* do_futex", CAUSE(EVENT), 0, CALL(FUTEX) },
	{ "ep_poll do_epoll_wait do_sys_poll do_select core_sys_select", CAUSE(POLL), 0, CALL(POLL) },
	{ "do_accept inet_csk_accept unix_accept", CAUSE(SOCKET), 0, CALL(ACCEPT) },
	{ "__sys_connect*", CAUSE(SOCKET), 0, CALL(CONNECT) },
	{ "sk_wait_data sk_stream_wait_* sock_alloc_send_pskb __skb_wait_for_more_packets "
	  "unix_stream_read_generic unix_wait_for_peer sock_recvmsg *sock_sendmsg sock_read_iter "
	  "sock_write_iter __sys_recv* __sys_send*", CAUSE(SOCKET), 0, 0 },
	{ "pipe_read pipe_write anon_pipe_* fifo_pipe_* pipe_wait* fifo_open n_tty_* tty_read "
	  "tty_wait_until_sent", CAUSE(PIPE), 0, 0 },
	{ "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done *sys_vfork", CAUSE(CHILD), 0,
	  CALL(CHILD) },
	{ "do_nanosleep hrtimer_nanosleep* do_cpu_nanosleep timerfd_read* msleep* usleep_range*",
	  CAUSE(TIMER), 0, CALL(SLEEP) },
	{ "*sigsuspend *sys_pause do_sigtimedwait signalfd_read*", CAUSE(EVENT), 0, CALL(SIGNAL) },
	{ "*do_semtimedop do_msgrcv do_msgsnd do_mq_timed*", CAUSE(EVENT), 0, CALL(IPC) },
	{ "eventfd_read inotify_read fanotify_read", CAUSE(EVENT), 0, 0 },
	/* clone() itself sleeps only as vfork() does, which is how posix_spawn() calls it. */
	{ "kernel_clone", CAUSE(CHILD), 0, CALL(CHILD) },
	{ "", CAUSE(OTHER), 0, 0 },
};

static const struct {
	const char *functions;
	uint8_t primitive;
} user_rules[] = {
	{ "*pthread_mutex_timedlock* *pthread_mutex_clocklock*", PRIMITIVE_TIMED_MUTEX },
	{ "*pthread_mutex_lock* *pthread_mutex_cond_lock*", PRIMITIVE_MUTEX },
	{ "*pthread_rwlock_timed* *pthread_rwlock_clock*", PRIMITIVE_TIMED_RWLOCK },
	{ "*pthread_rwlock_??lock", PRIMITIVE_RWLOCK },
	{ "*pthread_cond_*wait*", PRIMITIVE_CONDITION },
	{ "*lll_lock_wait_private "
	  "take_gil PyEval_RestoreThread PyEval_AcquireThread _PyMutex_LockTimed "
	  "ObjectMonitor::[eE]nter* ObjectMonitor::[rR]eenter* ObjectSynchronizer::enter* "
	  "runtime.lock2 "
	  "std::sys::*::lock_contended std::sys::*::read_contended std::sys::*::write_contended "
	  "parking_lot::raw_*::lock_*slow absl::*Mutex::LockSlow* g_mutex_lock* "
	  "LWLockAcquire* ProcSleep ngx_shmtx_lock", PRIMITIVE_LOCK },
	/* The JVM's stubs have these names even if its library is stripped. */
	{ "monitorenter monitorenter_*Runtime1* C1?Runtime?monitorenter* *complete_monitor_locking* "
	  "java.util.concurrent.locks.Reentrant*Lock.lock* "
	  "java.util.concurrent.locks.Reentrant*Lock.tryLock "
	  "java.util.concurrent.locks.StampedLock.acquire*", PRIMITIVE_LOCK },
	{ "", PRIMITIVE_NONE },
};

/* PROFILE_CAUSE_RUNNING stands for "it does not say". */
static const uint8_t call_causes[] = {
	[CALL(SYNC)] = CAUSE(STORAGE),	[CALL(ACCEPT)] = CAUSE(SOCKET),
	[CALL(CONNECT)] = CAUSE(SOCKET), [CALL(FILE_LOCK)] = CAUSE(LOCK),
	[CALL(POLL)] = CAUSE(POLL),	[CALL(FUTEX)] = CAUSE(EVENT),
	[CALL(SLEEP)] = CAUSE(TIMER),	[CALL(CHILD)] = CAUSE(CHILD),
	[CALL(SIGNAL)] = CAUSE(EVENT),	[CALL(IPC)] = CAUSE(EVENT),
};
/* clang-format on */

static bool matches(const char *patterns, const char *function)
{
	while (*patterns) {
		size_t length = strcspn(patterns, " ");
		char pattern[64] = "";

		memcpy(pattern, patterns, MIN(length, sizeof(pattern) - 1));
		if (!fnmatch(pattern, function, 0))
			return true;
		patterns += length + !!patterns[length];
	}
	return false;
}

static uint8_t kernel_rule_of(struct map *known, const char *function)
{
	struct map_entry *entry = map_at(known, (uintptr_t)function);

	if (!entry->value) {
		/* The compiler's copies of a function have suffixes, as in ep_poll.isra.0. */
		char *name = xstrndup(function, strcspn(function, "."));

		while (++entry->value < ARRAY_SIZE(kernel_rules) &&
		       !matches(kernel_rules[entry->value - 1].functions, name))
			;
		free(name);
	}
	return entry->value - 1;
}

void cause_finder_init(struct cause_finder *finder, const struct profile *p)
{
	struct map known = { 0 };

	*finder = (struct cause_finder){ .p = p,
					 .rules = xmalloc(p->nr_stacks),
					 .primitives = xcalloc(p->nr_stacks, 1) };
	finder->rules[0] = ARRAY_SIZE(kernel_rules) - 1;
	for (size_t i = 1; i < p->nr_stacks; i++) {
		const struct profile_location *at = &p->locations[p->stacks[i].location];
		uint8_t rule = finder->rules[p->stacks[i].caller];

		for (uint32_t n = 0; n < at->nr_lines && at->kind == PROFILE_FRAME_KERNEL; n++) {
			uint8_t own = kernel_rule_of(&known, p->lines[at->lines + n].function);

			rule = MIN(rule, own);
		}
		finder->rules[i] = rule;
	}
	map_free(&known);
}

void cause_finder_free(struct cause_finder *finder)
{
	free(finder->rules);
	free(finder->primitives);
	map_free(&finder->user_rules);
}

static enum primitive primitive_of_function(struct cause_finder *finder, const char *function)
{
	struct map_entry *entry = map_at(&finder->user_rules, (uintptr_t)function);

	if (!entry->value)
		while (++entry->value < ARRAY_SIZE(user_rules) &&
		       !matches(user_rules[entry->value - 1].functions, function))
			;
	return user_rules[entry->value - 1].primitive;
}

static bool is_in(const struct profile *p, const struct profile_location *at, const char *files)
{
	return at->object != PROFILE_NONE && matches(files, basename(p->objects[at->object].path));
}

/* The innermost primitive counts, except that a runtime may make its lock of a condition. */
static enum primitive primitive_of_stack(struct cause_finder *finder, uint32_t stack)
{
	const struct profile *p = finder->p;
	enum primitive found = PRIMITIVE_NONE;
	bool in_libc = true;

	for (int depth = 0; stack && depth < MAX_USER_FRAMES; stack = p->stacks[stack].caller) {
		const struct profile_location *at = &p->locations[p->stacks[stack].location];
		/* Not an inlined one: pthread_rwlock_rdlock() has the timed lock's code inlined. */
		const char *function = p->lines[at->lines + at->nr_lines - 1].function;
		enum primitive own;

		if (at->kind == PROFILE_FRAME_KERNEL)
			continue;
		depth++;
		if (in_libc && !is_in(p, at, "libc.so* libc-* libpthread*")) {
			in_libc = false;
			/* CPython has one condition, the GIL's, and its functions may lack names. */
			if (found == PRIMITIVE_CONDITION && is_in(p, at, "python[23]* libpython*"))
				return PRIMITIVE_CONDITION_LOCK;
		}
		own = primitive_of_function(finder, function);
		for (uint32_t n = 0; !own && at->runtime == KPROF_RUNTIME_JAVA && n < at->nr_lines;
		     n++)
			own = primitive_of_function(finder, p->lines[at->lines + n].function);
		if (own == PRIMITIVE_CONDITION)
			found = own;
		else if (own && found == PRIMITIVE_CONDITION)
			return own == PRIMITIVE_LOCK ? PRIMITIVE_CONDITION_LOCK : found;
		else if (own)
			return own;
		else if (in_libc && depth == 1 && *function == '[')
			found = PRIMITIVE_UNNAMED;
		else if (in_libc && found == PRIMITIVE_UNNAMED && *function != '[')
			found = PRIMITIVE_NONE;
	}
	return found;
}

static enum profile_cause cause_of_resource(const struct clue *clue, unsigned int state)
{
	switch (clue->resource - 1) {
	case KPROF_RESOURCE_SOCKET:
		return CAUSE(SOCKET);
	case KPROF_RESOURCE_PIPE:
	case KPROF_RESOURCE_TERMINAL:
		return CAUSE(PIPE);
	case KPROF_RESOURCE_FILE:
	case KPROF_RESOURCE_DISK:
		/* A reader of /proc/kmsg or trace_pipe sleeps, and no disk is involved. */
		return state == KPROF_STATE_SLEEP ? 0 : CAUSE(STORAGE);
	}
	return 0;
}

static enum profile_cause cause_in_kernel(const struct cause_rule *rule, const struct clue *clue,
					  unsigned int state)
{
	if (state == KPROF_STATE_STOPPED)
		return CAUSE(STOPPED);
	if ((clue->memstall && !(rule->flags & NOT_MEMORY)) || rule->cause == CAUSE(MEMORY))
		return CAUSE(MEMORY);
	if (clue->lock_kind == KPROF_LOCK_KERNEL || clue->lock_kind == KPROF_LOCK_PI)
		return CAUSE(LOCK);
	if (rule->flags & OVERRIDES)
		return rule->cause;
	if (state == KPROF_STATE_IO)
		return CAUSE(STORAGE);
	if (clue->call < ARRAY_SIZE(call_causes) && call_causes[clue->call])
		return call_causes[clue->call];
	return cause_of_resource(clue, state) ?: rule->cause;
}

/* The module goes by the words around a futex, which any data may resemble. */
static bool stack_agrees(enum primitive primitive, enum kprof_lock_kind kind)
{
	if (primitive == PRIMITIVE_RWLOCK || primitive == PRIMITIVE_TIMED_RWLOCK)
		return kind == KPROF_LOCK_RWLOCK;
	/* Robust and timed mutexes are locked in a tail call, which leaves no name behind. */
	return kind == KPROF_LOCK_MUTEX &&
	       (primitive == PRIMITIVE_MUTEX || primitive == PRIMITIVE_TIMED_MUTEX ||
		primitive == PRIMITIVE_UNNAMED);
}

struct cause_verdict cause_find(struct cause_finder *finder, const struct clue *clue,
				uint32_t stack, unsigned int state)
{
	const struct cause_rule *rule = &kernel_rules[finder->rules[stack]];
	struct cause_verdict v = { .cause = cause_in_kernel(rule, clue, state),
				   .call = clue->call ?: rule->call };

	v.owned = clue->lock_kind == KPROF_LOCK_KERNEL || clue->lock_kind == KPROF_LOCK_PI ||
		  clue->lock_kind == KPROF_LOCK_RUNTIME;
	if (v.cause != CAUSE(EVENT) && v.cause != CAUSE(POLL) && v.cause != CAUSE(OTHER) &&
	    clue->lock_kind != KPROF_LOCK_PI)
		return v;

	if (!finder->primitives[stack])
		finder->primitives[stack] = primitive_of_stack(finder, stack) + 1;
	v.primitive = finder->primitives[stack] - 1;
	v.owned |= stack_agrees(v.primitive, clue->lock_kind);
	if (v.owned || (v.primitive && v.primitive <= PRIMITIVE_CONDITION_LOCK))
		v.cause = CAUSE(LOCK);
	else if (v.primitive == PRIMITIVE_CONDITION)
		v.cause = CAUSE(EVENT);
	return v;
}

enum profile_cause cause_of_state(unsigned int state)
{
	switch (state) {
	case KPROF_STATE_RUNNING:
		return CAUSE(RUNNING);
	case KPROF_STATE_RUNNABLE:
		return CAUSE(CPU);
	case KPROF_STATE_IO:
		return CAUSE(STORAGE);
	case KPROF_STATE_STOPPED:
		return CAUSE(STOPPED);
	}
	return CAUSE(OTHER);
}

bool cause_is_reclaim(const struct cause_finder *finder, uint32_t stack)
{
	return kernel_rules[finder->rules[stack]].flags & RECLAIM;
}
