// SPDX-License-Identifier: GPL-2.0-only
/* The facts of a wait in /dev/kprof are right or absent, whatever the target does meanwhile. */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/files.h"
#include "lib/harness.h"
#include "lib/module.h"

#define LONG (50 * MS)

struct story {
	struct gate ready, go;
	pid_t waiter, other;
	int fd, port;
	pthread_mutex_t locks[2];
	pthread_barrier_t both;
	pid_t cycle[2];
};

static struct story *story;

static struct stream *start(uint32_t flags)
{
	story = shared_zalloc(sizeof(*story));
	return stream_start(A_U32(PID, getpid()), A_U32(FLAGS, flags));
}

/* Returns once it has been asleep for long enough to get a record. */
static pid_t waiter_start(void (*fn)(void *), void *arg)
{
	pid_t tid = thread_start(fn, arg);

	wait_asleep(tid);
	sleep_ns(LONG);
	return tid;
}

static const struct kprof_wait *longest_wait(const struct stream *s, pid_t tid)
{
	const struct kprof_wait *longest = NULL;

	for_each_record(s, WAIT, wait, wait) {
		if (wait->trace.tid == tid && (!longest || wait->blocked_ns > longest->blocked_ns))
			longest = wait;
	}
	if (!longest)
		die("thread %d has no wait", tid);
	return longest;
}

static pid_t tid_of(const struct stream *s, uint64_t task)
{
	return task ? stream_task(s, task)->tid : 0;
}

static const char *name_of(const struct stream *s, uint64_t id)
{
	const struct kprof_resource *resource = id ? stream_find(s, KPROF_RECORD_RESOURCE, id) :
						     NULL;

	return resource && resource->name_offset ? (char *)resource + resource->name_offset : "";
}

static void await_exit(pid_t tid)
{
	WAIT_UNTIL(access(format("/proc/self/task/%d", tid), F_OK));
}

static void read_byte(void *fd)
{
	char byte;

	MUST(read(*(int *)fd, &byte, 1));
}

static int fifo(const char *path)
{
	MUST(mkfifo(path, 0600));
	return MUST(open(path, O_RDWR));
}

CASE(a_descriptor_that_is_reused_never_names_its_new_file)
{
	struct stream *s = start(0);
	int kept = fifo("kept"), first = fifo("first"), second = fifo("second");
	int closed = MUST(dup(first)), reused = MUST(dup(first));
	pid_t tids[] = {
		waiter_start(read_byte, &kept),
		waiter_start(read_byte, &closed),
		waiter_start(read_byte, &reused),
	};

	MUST(dup2(second, reused));
	close(closed);
	stream_checkpoint(s);
	sleep_ns(LONG);
	MUST(write(kept, "a", 1));
	MUST(write(first, "bc", 2));
	for (int i = 0; i < 3; i++)
		await_exit(tids[i]);
	stream_finish(s);

	for_each_record(s, WAIT, wait, wait) {
		const char *name = name_of(s, wait->resource);

		if (wait->trace.tid == tids[0] && wait->blocked_ns >= LONG)
			EXPECT_STREQ(format("%s/kept", getcwd(NULL, 0)), name);
		if ((wait->trace.tid == tids[1] || wait->trace.tid == tids[2]) && *name)
			EXPECT_CONTAINS(name, "/first");
	}
	EXPECT_EQ(KPROF_CALL_READ, longest_wait(s, tids[2])->call);
	EXPECT_EQ(SYS_read, longest_wait(s, tids[2])->syscall);
}

static void take_lock(void *lock)
{
	pthread_mutex_lock(lock);
}

static void hold_until_told(void *lock)
{
	pthread_mutex_lock(lock);
	gate_wait(&story->go);
}

static pthread_mutex_t *page_with_a_mutex(void)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

CASE(an_owner_is_named_only_while_it_lives_and_its_mutex_exists)
{
	pthread_mutex_t *held = page_with_a_mutex(), *orphan = page_with_a_mutex();
	pthread_mutex_t *freed = page_with_a_mutex(), *reused = page_with_a_mutex();
	struct stream *s = start(0);
	pid_t owner, tids[4];

	owner = waiter_start(hold_until_told, orphan);
	pthread_mutex_lock(held);
	pthread_mutex_lock(freed);
	pthread_mutex_lock(reused);
	tids[0] = waiter_start(take_lock, held);
	tids[1] = waiter_start(take_lock, orphan);
	tids[2] = waiter_start(take_lock, freed);
	tids[3] = waiter_start(take_lock, reused);
	gate_post(&story->go);
	await_exit(owner);
	MUST(munmap(freed, 4096));
	for (int i = 0; i < 10; i++)
		((pid_t *)reused)[i] = tids[0];
	stream_finish(s);

	EXPECT_EQ(getpid(), tid_of(s, longest_wait(s, tids[0])->owner));
	EXPECT_EQ(KPROF_LOCK_MUTEX, longest_wait(s, tids[0])->lock_kind);
	EXPECT_EQ((uintptr_t)held, longest_wait(s, tids[0])->lock);
	for (int i = 1; i < 4; i++)
		EXPECT_EQ(0, longest_wait(s, tids[i])->owner);
}

/* A count, and then what looks like an owner and a user. */
NAMED await_count(void *words)
{
	syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
}

CASE(a_futex_that_only_looks_like_a_mutex_has_no_culprit)
{
	uint32_t words[10] __attribute__((aligned(8))) = { 2, 0, getpid(), 1 };
	struct stream *s = start(0);
	pid_t tid = waiter_start(await_count, words);
	const char *folded;

	stream_finish(s);
	stream_save(s, "f");
	folded = report_folded("f", "--mode", "offcpu", "-t", format("%d", tid), "--by",
			       "cause,culprit");
	EXPECT_GE(folded_ns(folded, "^\\[event];\\[none];"), LONG - MS);
	EXPECT_EQ(0, folded_ns(folded, "^\\[lock];.*await_count"));
}

static void deadlock(void *second)
{
	story->cycle[!!second] = gettid();
	pthread_mutex_lock(&story->locks[!!second]);
	pthread_barrier_wait(&story->both);
	pthread_mutex_lock(&story->locks[!second]);
}

static void deadlocked_process(void *unused)
{
	pthread_barrier_init(&story->both, NULL, 2);
	thread_start(deadlock, NULL);
	thread_start(deadlock, story);
	sleep_ns(LONG);
	/* It waits for the cycle, and is no part of it. */
	thread_start(take_lock, &story->locks[0]);
	gate_post(&story->ready);
	load_sleep(NULL);
}

static pid_t start_deadlock(const char *cgroup)
{
	pid_t pid;

	story = shared_zalloc(sizeof(*story));
	pid = spawn_in(cgroup, deadlocked_process, NULL);
	gate_wait(&story->ready);
	wait_asleep(story->cycle[0]);
	wait_asleep(story->cycle[1]);
	return pid;
}

static void check_deadlock(struct __test_metadata *_metadata)
{
	json_t *cycles = json_object_get(report_json("f"), "deadlocks"), *cycle;
	pid_t a, b;

	ASSERT_EQ(1, json_array_size(cycles));
	cycle = json_array_get(cycles, 0);
	ASSERT_EQ(2, json_array_size(cycle));
	a = json_integer_value(json_array_get(cycle, 0));
	b = json_integer_value(json_array_get(cycle, 1));
	EXPECT_EQ(story->cycle[a != story->cycle[0]], a);
	EXPECT_EQ(story->cycle[a == story->cycle[0]], b);
}

CASE(a_deadlock_from_before_the_capture_is_stated)
{
	const char *cgroup = cgroup_new("a");

	start_deadlock(cgroup);
	profctl("record", "-G", cgroup, "-d", "200ms", "-o", "f");
	check_deadlock(_metadata);
}

CASE(so_is_one_that_is_killed_during_it)
{
	const char *cgroup = cgroup_new("a");
	struct command *recorder = record_start("-G", cgroup, "-o", "f");
	pid_t pid;

	/* One thread then exits before the other runs. */
	pin(0, 0);
	pid = start_deadlock(cgroup);
	sleep_ns(LONG);
	MUST(kill(pid, SIGTERM));
	reap(pid);
	record_stop(recorder);
	check_deadlock(_metadata);
}

static void map_when_told(void *unused)
{
	gate_post(&story->ready);
	gate_wait(&story->go);
	page_with_a_mutex();
}

#define EVENTS "/sys/kernel/tracing/events/"

CASE(a_kernel_lock_has_its_owner)
{
	const char *cgroup = cgroup_new("a"), *folded;
	const struct kprof_wait *stuck = NULL;
	struct stream *s;
	pid_t pid;

	story = shared_zalloc(sizeof(*story));
	pid = spawn_in(cgroup, map_when_told, NULL);
	gate_wait(&story->ready);
	s = stream_start(A_STR(CGROUP_PATH, cgroup));
	if (!module_load("kprof_stall", format("pid=%d", pid)))
		SKIP(return, "needs the module kprof_stall");
	gate_post(&story->go);
	WAIT_UNTIL(task_state(pid) == 'D');
	sleep_ns(LONG);
	stream_finish(s);
	module_unload("kprof_stall");

	for_each_record(s, WAIT, wait, wait) {
		if (wait->trace.rec.flags & KPROF_WAIT_OPEN)
			stuck = wait;
	}
	ASSERT_NE(NULL, stuck);
	stream_save(s, "f");
	folded = report_folded("f", "--mode", "offcpu", "--by", "cause,object,culprit");
	if (!access(EVENTS "sched", F_OK) && access(EVENTS "lock/contention_begin", F_OK)) {
		note("this kernel does not trace its locks, so the owner is not checked");
		EXPECT_NEAR(stuck->blocked_ns, folded_ns(folded, "^\\[lock];"), MS);
		EXPECT_NE(NULL, strstr(profctl("report", "f"), "kernel locks"));
		EXPECT_NE(NULL, strstr(profctl("doctor"), "kernel locks"));
		return;
	}
	EXPECT_EQ(0, s->checkpoint->stats.lacks);
	EXPECT_EQ(KPROF_LOCK_KERNEL, stuck->lock_kind);
	EXPECT_NEAR(stuck->blocked_ns, folded_ns(folded, "^\\[lock];0x[0-9a-f]*;kprof_stall;"), MS);
}

static void client(void *unused)
{
	struct sockaddr_in in = { AF_INET, htons(story->port), { htonl(INADDR_LOOPBACK) } };
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(connect(fd, (void *)&in, sizeof(in)));
	for (;;)
		read_byte(&fd);
}

TRACED(replies)(int fd)
{
	MUST(syscall(SYS_write, fd, "a", 1));
}

#define REPLIES 60

static struct stream *reply_over_loopback(const char *knob)
{
	struct sockaddr_in in = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), fd;
	const char *cgroup = cgroup_new("a");
	socklen_t size = sizeof(in);
	struct stream *s;
	pid_t pid;

	MUST(bind(listener, (void *)&in, size));
	MUST(listen(listener, 1));
	MUST(getsockname(listener, (void *)&in, &size));
	story = shared_zalloc(sizeof(*story));
	story->port = ntohs(in.sin_port);
	pid = spawn_in(cgroup, client, NULL);
	fd = MUST(accept(listener, NULL, NULL));
	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_U32(FLAGS, KPROF_CAPTURE_WAKERS));
	/* So that ksoftirqd, if it is awake, runs only after each write; or else before it. */
	pin(0, 0);
	MUST(sched_setscheduler(0, knob ? SCHED_FIFO : SCHED_IDLE,
				&(struct sched_param){ !!knob }));
	for (int i = 0; i < REPLIES; i++) {
		wait_asleep(pid);
		sleep_ns(15 * MS);
		if (knob)
			write_file(knob, "1");
		replies(fd);
	}
	MUST(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
	sleep_ns(LONG);
	stream_finish(s);
	return s;
}

static int reads_ended_by_us(const struct stream *s)
{
	int count = 0;

	for_each_record(s, WAIT, wait, wait)
		count += wait->call == KPROF_CALL_READ && tid_of(s, wait->woken_by) == getpid();
	return count;
}

static int stacks_of_our_sends(const struct stream *s)
{
	int count = 0;

	for_each_record(s, WAKER, waker, waker)
		count += waker->trace.tid == getpid() &&
			 trace_in_kernel(s, &waker->trace, "tcp_sendmsg");
	return count;
}

/* Before Linux 6.4, a softirq is left to that thread whenever it is awake. */
CASE(a_packet_that_ksoftirqd_delivers_keeps_its_sender)
{
	struct stream *s;

	if (!module_load("kprof_ksoftirqd", ""))
		SKIP(return, "needs the module kprof_ksoftirqd");
	s = reply_over_loopback("/sys/module/kprof_ksoftirqd/parameters/wake");
	module_unload("kprof_ksoftirqd");
	note("the sender itself delivered %d packets", stacks_of_our_sends(s));
	EXPECT_NEAR(REPLIES, reads_ended_by_us(s), 3);
}

CASE(over_loopback_the_sender_is_the_waker)
{
	struct stream *s = reply_over_loopback(NULL);

	EXPECT_NEAR(REPLIES, reads_ended_by_us(s), 3);
	EXPECT_NEAR(REPLIES, stacks_of_our_sends(s), 3);
	stream_save(s, "f");
	EXPECT_CONTAINS(report_folded("f", "--mode", "offcpu", "--wakers"), "tcp_sendmsg");
}

/* Returns the arguments, with a space after each. */
static const char *command_of(const struct stream *s, const struct kprof_task *task)
{
	const struct kprof_command *command = stream_find(s, KPROF_RECORD_COMMAND, task->command);
	char *text = zalloc(command->args_size + 1);

	for (uint32_t i = 0; i < command->args_size; i++)
		text[i] = ((const char *)command)[command->args_offset + i] ?: ' ';
	return text;
}

static void nap_with_a_secret(void *length)
{
	execlp("sleep", "hunter2", (char *)length, NULL);
	die("sleep: %m");
}

static const struct kprof_task *last_task(const struct stream *s, pid_t tid)
{
	const struct kprof_task *last = NULL;

	for_each_record(s, TASK, task, task) {
		if (task->tid == tid && (!last || task->id > last->id))
			last = task;
	}
	return last;
}

CASE(a_process_has_its_parent_its_start_and_its_arguments)
{
	const char *cgroup = cgroup_new("a");
	int64_t before = now_ns(), between;
	struct stream *s;
	pid_t old, new;

	old = spawn_in(cgroup, nap_with_a_secret, "100");
	WAIT_UNTIL(!strcmp(read_file(format("/proc/%d/comm", old)), "sleep\n"));
	wait_asleep(old);
	between = now_ns();
	s = stream_start(A_STR(CGROUP_PATH, cgroup));
	new = spawn_in(cgroup, nap_with_a_secret, "0.01");
	reap(new);
	stream_finish(s);

	EXPECT_STREQ("hunter2 100 ", command_of(s, last_task(s, old)));
	EXPECT_STREQ("hunter2 0.01 ", command_of(s, last_task(s, new)));
	EXPECT_EQ(getpid(), last_task(s, old)->ppid);
	EXPECT_EQ(getpid(), last_task(s, new)->ppid);
	EXPECT_GT(last_task(s, old)->started, before);
	EXPECT_LT(last_task(s, old)->started, between);
	EXPECT_GT(last_task(s, new)->started, between);
}

static void read_a_secret_path(void *unused)
{
	read_byte(&(int){ fifo("hunter2") });
}

CASE(redaction_leaves_out_arguments_and_paths)
{
	const char *cgroup = cgroup_new("a"), *folded;
	struct stream *s;

	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_U32(FLAGS, KPROF_CAPTURE_REDACT));
	wait_asleep(spawn_in(cgroup, read_a_secret_path, NULL));
	reap(spawn_in(cgroup, nap_with_a_secret, "0.1"));
	stream_finish(s);

	for (size_t i = 0; i < s->nr_records; i++) {
		const struct kprof_record *rec = s->records[i];

		EXPECT_EQ(NULL, memmem(rec, rec->size, "hunter2", 7));
	}
	stream_save(s, "f");
	folded = report_folded("f", "--mode", "offcpu", "--by", "cause,object");
	EXPECT_GT(folded_ns(folded, "^\\[pipe];\\[none];"), 100 * MS);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
