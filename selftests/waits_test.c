// SPDX-License-Identifier: GPL-2.0-only
/* The stacks of waits: those open at either end, very many of them, and who ended them. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/harness.h"

struct story {
	struct gate ready, wake_a, wake_b;
	pid_t tids[4];
	int64_t a_woke, b_slept; /* by off_cpu_ns() */
	pthread_mutex_t locks[2];
	pthread_barrier_t both;
};

static struct story *story;

NAMED sleeps_first(void)
{
	gate_wait(&story->wake_a);
	story->a_woke = off_cpu_ns();
}

NAMED sleeps_later(void)
{
	story->b_slept = off_cpu_ns();
	load_sleep(NULL);
}

static void thread_a(void *unused)
{
	sleeps_first();
	load_sleep(NULL);
}

static void thread_b(void *unused)
{
	gate_wait(&story->wake_b);
	sleeps_later();
}

NAMED deadlocks(void *first)
{
	pthread_mutex_lock(&story->locks[!!first]);
	pthread_barrier_wait(&story->both);
	pthread_mutex_lock(&story->locks[!first]);
	die("there was no deadlock");
}

static void story_main(void *unused)
{
	pthread_barrier_init(&story->both, NULL, 2);
	story->tids[0] = thread_start(thread_a, NULL);
	story->tids[1] = thread_start(thread_b, NULL);
	story->tids[2] = thread_start(deadlocks, NULL);
	story->tids[3] = thread_start(deadlocks, story);
	gate_post(&story->ready);
	load_sleep(NULL);
}

static void sleep_until(int64_t time)
{
	if (time > now_ns())
		sleep_ns(time - now_ns());
}

CASE(waits_that_are_open_at_the_start_or_the_stop)
{
	const char *cgroup = cgroup_new("a"), *folded;
	int64_t start, duration, a_ran, b_ran;

	story = shared_zalloc(sizeof(*story));
	spawn_in(cgroup, story_main, NULL);
	gate_wait(&story->ready);
	for (int i = 0; i < 4; i++)
		wait_asleep(story->tids[i]);
	a_ran = sched_times(story->tids[0]).running;

	profctl("start", "--cgroup", cgroup, "-o", "f");
	start = capture_get("default")->header.start;
	sleep_until(start + 2 * SEC);
	gate_post(&story->wake_a);
	gate_post(&story->wake_b);
	sleep_until(start + 4500 * MS);
	profctl("stop");
	b_ran = sched_times(story->tids[1]).running;

	duration = json_number(report_json("f"), "duration_ns");
	folded = report_folded("f", "--mode", "offcpu");
	EXPECT_LE(4500 * MS, duration);
	EXPECT_NEAR(story->a_woke + a_ran - start,
		    folded_ns(folded, ";thread_a;sleeps_first;.*futex"), duration / 100);
	EXPECT_NEAR(start + duration - b_ran - story->b_slept,
		    folded_ns(folded, ";thread_b;sleeps_later;.*nanosleep"), duration / 100);
	EXPECT_NEAR(2 * duration, folded_ns(folded, ";deadlocks;.*futex.*;\\[sleep\\]$"), 10 * US);
}

/*
 * Four families of call paths pass a token round. On one CPU and at one real-time priority, a
 * thread that has passed it on is sure to block before it comes back.
 */
#define PATHS_EACH shrunk(12500)
#define PATH_BITS  14

enum family {
	PIPE,
	SOCKET,
	SIGNAL,
	FUTEX,
	NR_FAMILIES
};

static int pipe_fds[2], socket_fds[2];
static struct gate futex;
static pid_t signal_tid;

static void pass_to(enum family family)
{
	if (family == PIPE || family == SOCKET)
		MUST(write(family == PIPE ? pipe_fds[1] : socket_fds[1], "", 1));
	else if (family == SIGNAL)
		MUST(syscall(SYS_tkill, signal_tid, SIGUSR1));
	else
		gate_post(&futex);
}

NAMED on_pipe(void)
{
	syscall(SYS_read, pipe_fds[0], &(char){ 0 }, 1);
}

NAMED on_socket(void)
{
	syscall(SYS_recvfrom, socket_fds[0], &(char){ 0 }, 1, 0, NULL, NULL);
}

NAMED on_signal(void)
{
	syscall(SYS_rt_sigtimedwait, &(uint64_t){ 1 << (SIGUSR1 - 1) }, NULL, NULL, 8);
}

NAMED on_futex(void)
{
	gate_wait(&futex);
}

static const struct {
	void (*wait)(void);
	const char *user, *kernel;
} families[] = {
	[PIPE] = { on_pipe, ";on_pipe;", "pipe_read;" },
	[SOCKET] = { on_socket, ";on_socket;", "sys_recvfrom;" },
	[SIGNAL] = { on_signal, ";on_signal;", "sigtimedwait" },
	[FUTEX] = { on_futex, ";on_futex;", "futex_wait" },
};

static void L(enum family family, unsigned int path);
static void R(enum family family, unsigned int path);

/* Spells @path in calls, from its lowest bit up to a leading 1. Inlined, it would be a frame. */
#define descend(family, path) \
	((path) == 1 ? families[family].wait() : ((path) % 2 ? R : L)(family, (path) / 2))

NAMED L(enum family family, unsigned int path)
{
	descend(family, path);
}

NAMED R(enum family family, unsigned int path)
{
	descend(family, path);
}

static void walk_paths(void *arg)
{
	enum family family = (uintptr_t)arg;

	for (unsigned int path = 0; path < PATHS_EACH; path++) {
		descend(family, 1 << PATH_BITS | path);
		pass_to((family + 1) % NR_FAMILIES);
	}
	if (family == NR_FAMILIES - 1)
		_exit(0);
	load_sleep(NULL);
}

static void paths_main(void *unused)
{
	pid_t tids[NR_FAMILIES];
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	MUST(pipe(pipe_fds));
	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, socket_fds));
	pin(0, 1);
	set_policy(0, SCHED_FIFO);
	for (uintptr_t family = 0; family < NR_FAMILIES; family++)
		tids[family] = thread_start(walk_paths, (void *)family);
	for (int family = 0; family < NR_FAMILIES; family++)
		wait_asleep(tids[family]);
	signal_tid = tids[SIGNAL];
	pass_to(0);
	load_sleep(NULL);
}

/* Returns PATHS_EACH for a stack that spells no whole path. */
static unsigned int path_of(const char *stack)
{
	const char *at = strstr(stack, ";walk_paths;");
	unsigned int path = 0;

	if (!at)
		return PATHS_EACH;
	at += strlen(";walk_paths;");
	for (int bit = 0; bit < PATH_BITS; bit++, at += 2) {
		if (strncmp(at, "L;", 2) && strncmp(at, "R;", 2))
			return PATHS_EACH;
		path |= (*at == 'R') << bit;
	}
	return path;
}

CASE(fifty_thousand_paths_each_under_its_own_system_call)
{
	static bool seen[NR_FAMILIES][1 << PATH_BITS];
	const char *cgroup = cgroup_new("a");
	size_t found = 0, misplaced = 0, others = 0;
	struct command *recorder;
	char *folded, *line;

	recorder = record_start("--cgroup", cgroup, "-e", "none", "--off-cpu-thresh", "0",
				"--call-graph", "fp", "--buffer-size", "64M", "-o", "f");
	ASSERT_EQ(0, reap(spawn_in(cgroup, paths_main, NULL)));
	record_stop(recorder);

	folded = report_folded("f", "--mode", "offcpu", "--state", "sleep");
	while ((line = strsep(&folded, "\n"))) {
		unsigned int path = path_of(line);

		if (path >= PATHS_EACH && *line && others++ < 5)
			note("no path: %s", line);
		for (int family = 0; family < NR_FAMILIES && path < PATHS_EACH; family++) {
			if (!strstr(line, families[family].user))
				continue;
			if (!strstr(line, families[family].kernel) && !misplaced++)
				note("%s", line);
			found += !seen[family][path];
			seen[family][path] = true;
		}
	}
	EXPECT_EQ(0, misplaced);
	EXPECT_EQ(NR_FAMILIES * PATHS_EACH, found);
}

#define CROWD	    shrunk(10000)
#define CROWD_STACK 1024

static int parked;

/* These threads have no thread-local storage, so they keep out of most of the C library. */
static __attribute__((noipa)) int crowd_member(void *unused)
{
	static struct gate never;

	__sync_fetch_and_add(&parked, 1);
	gate_wait(&never);
	return 0;
}

static void crowd_main(void *ready)
{
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
	char *stacks = zalloc((CROWD + 1) * CROWD_STACK);

	/* Each new thread runs only once this one sleeps, and then until it blocks. */
	pin(0, 1);
	set_policy(0, SCHED_FIFO);
	for (int i = 1; i <= CROWD; i++) {
		char *top = stacks + i * CROWD_STACK;

		/* As in the C library's threads, the thread pointer marks the stack's end. */
		MUST(clone(crowd_member, top, flags | CLONE_SETTLS, NULL, NULL, top));
	}
	while (__atomic_load_n(&parked, __ATOMIC_RELAXED) < CROWD)
		sleep_ns(10 * MS);
	gate_post(ready);
	load_sleep(NULL);
}

CASE(ten_thousand_sleepers_with_the_smallest_rings_and_past_the_limit)
{
	struct gate *ready = shared_zalloc(sizeof(*ready));
	pid_t pid = spawn_in(cgroup_new("a"), crowd_main, ready);
	struct stream *s;
	int64_t duration;
	json_t *json;

	gate_wait(ready);
	wait_asleep(pid);
	profctl("record", "-p", format("%d", pid), "--buffer-size", "64K", "-d", "200ms", "-o",
		"f");
	json = report_json("f");
	duration = json_number(json, "duration_ns");
	EXPECT_EQ(CROWD + 1, json_array_size(json_object_get(json, "threads")));
	EXPECT_EQ((CROWD + 1) * duration, json_thread_sum(json, -1, "blocked_ns"));
	EXPECT_EQ(0, json_number(json, "lost_ns"));
	/* One stack less would be a whole duration. */
	EXPECT_NEAR(CROWD * duration,
		    folded_ns(report_folded("f", "--mode", "offcpu"),
			      ";crowd_member;gate_wait;.*futex.*;\\[sleep\\]$"),
		    duration / 2);

	s = stream_start(A_U32(PID, pid), A_U32(MAX_THREADS, 100));
	stream_finish(s);
	EXPECT_EQ(100, stream_count(s, KPROF_RECORD_THREAD));
	EXPECT_EQ(CROWD + 1 - 100, s->checkpoint->stats.threads_missed);
	stream_save(s, "g");
	EXPECT_CONTAINS(profctl("report", "g"), format("missed %d threads", CROWD + 1 - 100));
}

TRACED(woken_by_a_process)(struct gate *gate)
{
	gate_wait(gate);
}

TRACED(woken_by_a_timer)(void)
{
	sleep_ns(30 * MS);
}

TRACED(wakes)(struct gate *gate)
{
	gate_post(gate);
}

static void wakee(void *gate)
{
	woken_by_a_process(gate);
	woken_by_a_timer();
}

/* The waker of the long wait in a TRACED function. */
#define waker_under(s, name) waker_in_range(s, __start_fn_##name, __stop_fn_##name)

static const struct kprof_trace *waker_in_range(struct stream *s, const void *from, const void *to)
{
	for_each_record(s, WAIT, wait, wait) {
		if (wait->blocked_ns < 20 * MS || !trace_in_range(&wait->trace, from, to))
			continue;
		for_each_record(s, WAKER, waker, waker)
			if (waker->id == wait->waker)
				return &waker->trace;
	}
	return NULL;
}

/* The waker is not a target. The timer interrupts a spinner, which must not get the credit. */
CASE(wakers)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	const char *cgroup = cgroup_new("a"), *folded;
	const struct kprof_trace *waker;
	struct stream *s;
	pid_t pid;

	pin(0, 1);
	spawn(load_spin, NULL);
	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_U32(FLAGS, KPROF_CAPTURE_WAKERS));
	pid = spawn_in(cgroup, wakee, gate);
	wait_asleep(pid);
	sleep_ns(30 * MS);
	wakes(gate);
	reap(pid);
	stream_finish(s);

	waker = waker_under(s, woken_by_a_process);
	ASSERT_NE(NULL, waker);
	EXPECT_EQ(getpid(), waker->tid);
	EXPECT_STREQ("waits_test", stream_task(s, waker->task)->comm);
	EXPECT_FALSE(waker->stack_flags & KPROF_STACK_IN_IRQ);
	EXPECT_TRUE(trace_in(waker, wakes));
	EXPECT_TRUE(trace_in_kernel(s, waker, "futex"));

	waker = waker_under(s, woken_by_a_timer);
	ASSERT_NE(NULL, waker);
	EXPECT_TRUE(waker->stack_flags & KPROF_STACK_IN_IRQ);
	EXPECT_EQ(0, waker->task);
	EXPECT_EQ(0, waker->nr_user);
	EXPECT_TRUE(trace_in_kernel(s, waker, "hrtimer_wakeup"));

	stream_save(s, "f");
	EXPECT_CONTAINS(profctl("report", "f"), "woken by waits_test");
	folded = report_folded("f", "--mode", "offcpu");
	EXPECT_LE(20 * MS,
		  folded_ns(folded, ";woken_by_a_process;.*;\\[woken by\\];waits_test;.*;wakes;"))
	note("%s", folded);
}

static void wait_for_ever(void *gate)
{
	for (pin(0, 1);;)
		gate_wait(gate);
}

/* The threshold answers to the CPU where waits end, which need not be the one that ends them. */
CASE(one_cpu_takes_a_bounded_number_of_wakers)
{
	struct gate gates[1200] = {};
	int64_t start, seconds, taken = 0;
	struct stream *s;
	pid_t tid = 0;

	if (shrunk(1000) < 1000)
		SKIP(return, "this kernel is too slow to wake 1,000 threads a second");
	for (size_t i = 0; i < ARRAY_SIZE(gates); i++)
		tid = thread_start(wait_for_ever, &gates[i]);
	wait_asleep(tid);
	pin(0, 0);
	s = stream_start(A_U32(PID, getpid()), A_U32(FLAGS, KPROF_CAPTURE_WAKERS));
	start = now_ns();
	WAIT_UNTIL(({
		sleep_ns(100 * MS);
		for (size_t i = 0; i < ARRAY_SIZE(gates); i++)
			gate_post(&gates[i]);
		stream_read(s);
		capture_get(s->header->name)->stats.wakers_skipped;
	}));
	seconds = (now_ns() - start) / SEC + 1;
	stream_finish(s);

	for_each_record(s, WAKER, waker, waker)
		taken += waker->trace.cpu == 0;
	EXPECT_GE(1000 * (seconds + 1), taken);
	stream_save(s, "f");
	EXPECT_CONTAINS(profctl("report", "f"), "have no waker");
}

CASES_MAIN
