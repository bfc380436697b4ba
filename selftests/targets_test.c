// SPDX-License-Identifier: GPL-2.0-only
/* Who is followed, from when and until when, and on which CPUs. */
#include <sys/prctl.h>

#include "lib/harness.h"

#define FAST A_CLOCK(1000)

/* Two readings of our clock, which an event in the kernel must lie between. */
struct span {
	int64_t before, after;
};

#define TIMED(span, statement)            \
	do {                              \
		(span).before = now_ns(); \
		statement;                \
		(span).after = now_ns();  \
	} while (0)

static bool within(struct span span, int64_t time)
{
	if (time < span.before || time > span.after)
		note("%ld is not between %ld and %ld", time, span.before, span.after);
	return time >= span.before && time <= span.after;
}

static bool is_seen(struct stream *s, pid_t tid)
{
	struct totals totals;

	stream_read(s);
	totals = stream_totals(s, tid);
	return totals.samples && totals.waits;
}

static bool is_absent(const struct stream *s, pid_t tid)
{
	struct totals totals = stream_totals(s, tid);

	return !totals.samples && !totals.waits && !totals.wall;
}

static bool is_tagged(const struct stream *s, const struct kprof_trace *trace, const char *cgroup)
{
	const struct kprof_task *task = stream_task(s, trace->task);

	return task->tid == trace->tid && task->pid == trace->pid &&
	       task->cgroup_id == trace->cgroup_id && trace->cgroup_id == cgroup_id(cgroup) &&
	       !strcmp(stream_cgroup_path(s, task), cgroup);
}

CASE(a_subtree_with_a_later_child)
{
	const char *web = cgroup_new("web"), *later;
	pid_t inside = spawn_in(web, load_mixed, NULL), child;
	struct stream *s;

	spawn_in(cgroup_new("web2"), load_mixed, NULL);
	s = stream_start(A_STR(CGROUP_PATH, web), FAST);
	cgroup_new("web/a");
	later = cgroup_new("web/a/b");
	child = spawn_in(later, load_mixed, NULL);
	WAIT_UNTIL(is_seen(s, inside) && is_seen(s, child));
	stream_finish(s);

	for_each_record(s, TASK, task, task)
		EXPECT_TRUE(task->tid == inside || task->tid == child);
	for_each_record(s, SAMPLE, sample, sample)
		ASSERT_TRUE(is_tagged(s, &sample->trace, sample->trace.tid == child ? later : web));
	for_each_record(s, WAIT, wait, wait)
		ASSERT_TRUE(is_tagged(s, &wait->trace, wait->trace.tid == child ? later : web));
}

struct family {
	struct gate ready, go;
	pid_t threads[2], children[2];
};

/* Makes a thread and a child, and when told another of each. */
static void family(void *arg)
{
	struct family *f = arg;

	for (int i = 0; i < 2; i++) {
		f->children[i] = spawn(load_mixed, NULL);
		f->threads[i] = thread_start(load_mixed, NULL);
		gate_post(&f->ready);
		if (!i)
			gate_wait(&f->go);
	}
	load_mixed(NULL);
}

CASE(a_process_and_a_thread_side_by_side)
{
	struct family *f = shared_zalloc(sizeof(*f));
	pid_t pid = spawn_in(cgroup_new("a"), family, f);
	struct stream *by_pid, *by_tid, *all;

	gate_wait(&f->ready);
	by_pid = stream_start(A_U32(PID, pid), FAST);
	by_tid = stream_start(A_U32(TID, pid), FAST);
	all = stream_start(A_FLAG(ALL), FAST);
	gate_post(&f->go);
	gate_wait(&f->ready);
	WAIT_UNTIL(is_seen(by_pid, pid) && is_seen(by_pid, f->threads[0]) &&
		   is_seen(by_pid, f->threads[1]) && is_seen(by_pid, f->children[1]));
	WAIT_UNTIL(is_seen(by_tid, pid) && is_seen(all, f->children[0]));
	stream_finish(by_pid);
	stream_finish(by_tid);
	stream_finish(all);

	EXPECT_TRUE(is_absent(by_pid, f->children[0]));
	EXPECT_TRUE(is_absent(by_pid, getpid()));
	for_each_record(by_tid, TASK, task, task)
		EXPECT_EQ(pid, task->tid);
	EXPECT_EQ(all->checkpoint->time - all->header->start, stream_totals(all, 1).wall);
	EXPECT_EQ(0, stream_totals(all, 0).wall + stream_totals(all, 0).waits);
	for_each_record(all, TASK, task, task)
		if (task->tid == 1 || task->tid == 2)
			EXPECT_EQ(task->tid == 2 ? KPROF_TASK_KERNEL : 0, task->rec.flags);
}

static void exec_sleep(void *unused)
{
	execlp("sleep", "sleep", "0.05", NULL);
	die("sleep: %m");
}

static void burn_then_exec(void *gate)
{
	gate_wait(gate);
	burn_ns(30 * MS);
	exec_sleep(NULL);
}

CASE(a_command_counts_from_its_exec)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	pid_t pid = spawn(burn_then_exec, gate);
	struct stream *s = stream_start(A_U32(EXEC_PID, pid), FAST);
	int64_t released = now_ns();
	struct totals totals;

	gate_post(gate);
	EXPECT_EQ(0, reap(pid));
	stream_finish(s);
	totals = stream_totals(s, pid);
	EXPECT_LE(released + 30 * MS, totals.start);
	EXPECT_LE(50 * MS, totals.wall);
	for_each_record(s, TASK, task, task)
		EXPECT_STREQ("sleep", task->comm);
}

static void exec_from_thread(void *gate)
{
	thread_start(burn_then_exec, gate);
	load_sleep(NULL);
}

/* The kernel gives the thread its leader's ID. */
CASE(exec_by_a_thread_that_is_not_the_leader)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	pid_t pid = spawn(exec_from_thread, gate);
	struct stream *s = stream_start(A_U32(PID, pid), FAST);
	uint64_t old_image = 0, new_image = 0;

	gate_post(gate);
	EXPECT_EQ(0, reap(pid));
	WAIT_UNTIL(!capture_get(s->header->name)->stats.threads);
	stream_finish(s);
	for_each_record(s, TASK, task, task) {
		if (strcmp(task->comm, "sleep")) {
			old_image = task->image;
			continue;
		}
		new_image = task->image;
		EXPECT_EQ(pid, task->tid);
		EXPECT_STREQ("sleep", task->process);
	}
	EXPECT_NE(old_image, new_image);
	EXPECT_LE(50 * MS, stream_totals(s, pid).wall);
}

static void live_briefly(void *unused)
{
	burn_ns(10 * MS);
	sleep_ns(40 * MS);
}

CASE(birth_and_exit)
{
	const char *cgroup = cgroup_new("a");
	struct stream *s = stream_start(A_STR(CGROUP_PATH, cgroup));
	struct span birth, death;
	struct totals totals;
	pid_t pid;

	sleep_ns(30 * MS);
	TIMED(birth, pid = spawn_in(cgroup, live_briefly, NULL));
	reap(pid);
	WAIT_UNTIL(!capture_get(s->header->name)->stats.threads);
	death = (struct span){ birth.before + 50 * MS, now_ns() };
	sleep_ns(30 * MS);
	stream_finish(s);

	totals = stream_totals(s, pid);
	EXPECT_TRUE(totals.exited);
	EXPECT_TRUE(within(birth, totals.start));
	EXPECT_TRUE(within(death, totals.end));
	EXPECT_EQ(totals.end - totals.start, totals.wall);
}

/* On a preemptible kernel, the parent takes the CPU before the child's last switch. */
CASE(a_child_that_was_reaped_before_the_stop_has_exited)
{
	const char *cgroup = cgroup_new("a");
	struct stream *s = stream_start(A_STR(CGROUP_PATH, cgroup));
	pid_t reaped, later;

	pin(0, 0);
	later = spawn_in(cgroup, load_sleep, NULL);
	reaped = spawn_in(cgroup, live_briefly, NULL);
	set_policy(0, SCHED_FIFO);
	reap(reaped);
	NL(STOP, A_STR(NAME, s->header->name));
	set_policy(0, SCHED_OTHER);
	kill_and_reap(later);
	stream_read_to_end(s);

	EXPECT_TRUE(stream_totals(s, reaped).exited);
	EXPECT_FALSE(stream_totals(s, later).exited);
}

/* For a thread that sleeps throughout, and for one that runs throughout. */
CASE(entering_and_leaving_a_cgroup)
{
	const char *in = cgroup_new("in"), *sub = cgroup_new("in/sub"), *out = cgroup_new("out");
	pid_t pids[] = { spawn_in(out, load_sleep, NULL), spawn_in(out, load_spin, NULL) };
	struct stream *s = stream_start(A_STR(CGROUP_PATH, in));
	const char *const route[] = { in, sub, out };
	struct span moves[2][3];

	wait_asleep(pids[0]);
	for (int step = 0; step < 3; step++) {
		for (int i = 0; i < 2; i++)
			TIMED(moves[i][step], cgroup_enter(route[step], pids[i]));
		sleep_ns(60 * MS);
	}
	stream_finish(s);

	EXPECT_EQ(4, stream_count(s, KPROF_RECORD_THREAD));
	for_each_record(s, THREAD, thread, thread) {
		const struct kprof_task *task = stream_task(s, thread->task);
		int i = task->tid == pids[1], step = task->cgroup_id == cgroup_id(sub);

		EXPECT_TRUE(within(moves[i][step], thread->start));
		EXPECT_TRUE(within(moves[i][step + 1], thread->end));
		EXPECT_EQ(i ? 0 : thread->end - thread->start, thread->ns[KPROF_STATE_SLEEP]);
		EXPECT_EQ(0, thread->rec.flags);
	}
	EXPECT_EQ(stream_totals(s, pids[0]).wall, stream_totals(s, pids[0]).wait_blocked);
	for_each_record(s, SAMPLE, sample, sample)
		ASSERT_NE(cgroup_id(out), sample->trace.cgroup_id);
}

CASE(an_exec_at_the_limit_of_threads_is_followed)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	pid_t pid = spawn(burn_then_exec, gate);
	struct stream *s = stream_start(A_U32(PID, pid), A_U32(MAX_THREADS, 1));

	gate_post(gate);
	EXPECT_EQ(0, reap(pid));
	stream_finish(s);
	EXPECT_EQ(0, s->checkpoint->stats.threads_missed);
	EXPECT_TRUE(stream_totals(s, pid).exited);
}

/* Each move leaves a slot that awaits the sleeper's next switch, and only a few can. */
CASE(a_thread_that_keeps_moving_is_followed_throughout)
{
	const char *const both[] = { cgroup_new("a"), cgroup_new("b") };
	const char *last = cgroup_new("last");
	pid_t pid = spawn_in(both[0], load_sleep, NULL);
	struct stream *s = stream_start(A_U32(PID, pid));
	const int moves = 300;
	int64_t rested = 0;

	for (int i = 1; i <= moves; i++)
		cgroup_enter(both[i % 2], pid);
	cgroup_enter(last, pid);
	sleep_ns(50 * MS);
	stream_finish(s);

	EXPECT_EQ(0, s->checkpoint->stats.threads_missed);
	EXPECT_EQ(moves + 2, stream_count(s, KPROF_RECORD_THREAD));
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, pid).wall);
	for_each_record(s, THREAD, thread, thread)
		if (stream_task(s, thread->task)->cgroup_id == cgroup_id(last))
			rested += thread->ns[KPROF_STATE_SLEEP];
	EXPECT_LE(50 * MS, rested);
}

static void sleep_in_many_threads(void *started)
{
	for (int i = 1; i < 40; i++)
		thread_start(load_sleep, NULL);
	gate_post(started);
	load_sleep(NULL);
}

/* The move has interrupts off, so it leaves most of the threads to a work item. */
CASE(all_threads_of_a_large_process_follow_its_move)
{
	struct gate *started = shared_zalloc(sizeof(*started));
	pid_t pid = spawn_in(cgroup_new("from"), sleep_in_many_threads, started);
	const char *to = cgroup_new("to");
	struct stream *s = stream_start(A_STR(CGROUP_PATH, to));
	size_t with_stack = 0;

	gate_wait(started);
	cgroup_enter(to, pid);
	WAIT_UNTIL(capture_get(s->header->name)->stats.threads == 40);
	sleep_ns(100 * MS);
	stream_finish(s);
	for_each_record(s, WAIT, wait, wait)
		with_stack += wait->trace.rec.flags & KPROF_WAIT_OPEN && wait->trace.nr_user > 2;
	EXPECT_EQ(40, with_stack);
}

CASE(a_child_that_keeps_running_exec_is_followed_with_its_own_children)
{
	json_t *report;

	copy_workload("unkind");
	profctl("record", "-o", "f", "--", "./unkind", "reexec", "200");
	report = report_json("f");
	EXPECT_EQ(NULL, strstr(profctl("report", "f"), "missed"));
	EXPECT_LE(300 * MS, json_thread_sum(report, -1, "running_ns"));
	EXPECT_LE(200 * MS, folded_ns(report_folded("f"), ";after_the_execs"));
}

CASE(adding_and_removing_a_target)
{
	const char *cgroup = cgroup_new("a");
	pid_t sleeper = spawn_in(cgroup, load_sleep, NULL),
	      kept = spawn_in(cgroup, load_mixed, NULL);
	struct stream *s = stream_start(A_U32(PID, kept));
	struct attr name = A_STR(NAME, s->header->name);
	struct span added, removed;
	struct totals totals;

	wait_asleep(sleeper);
	TIMED(added, NL(ADD_TARGETS, name, A_STR(CGROUP_PATH, cgroup)));
	sleep_ns(60 * MS);
	TIMED(removed, NL(DEL_TARGETS, name, A_STR(CGROUP_PATH, cgroup)));
	sleep_ns(60 * MS);
	stream_finish(s);

	totals = stream_totals(s, sleeper);
	EXPECT_TRUE(within(added, totals.start));
	EXPECT_TRUE(within(removed, totals.end));
	EXPECT_EQ(totals.end - totals.start, totals.ns[KPROF_STATE_SLEEP]);
	EXPECT_EQ(totals.wall, totals.wait_blocked);
	/* In two targets for a while, and counted once. */
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, kept).wall);
}

static void rename_when_told(void *gate)
{
	gate_wait(gate);
	prctl(PR_SET_NAME, "b");
	set_policy(0, SCHED_BATCH);
	MUST(setuid(65534));
	load_mixed(NULL);
}

static bool has_renamed_sample(struct stream *s)
{
	stream_read(s);
	for_each_record(s, SAMPLE, sample, sample) {
		const struct kprof_task *task = stream_task(s, sample->trace.task);

		if (!strcmp(task->comm, "b") && task->uid == 65534 &&
		    sample->trace.policy == SCHED_BATCH)
			return true;
	}
	return false;
}

CASE(a_new_name_user_and_policy_show)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	pid_t pid = spawn_in(cgroup_new("a"), rename_when_told, gate);
	struct stream *s = stream_start(A_U32(PID, pid), FAST);

	gate_post(gate);
	WAIT_UNTIL(has_renamed_sample(s));
	stream_finish(s);
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, pid).wall);
}

CASE(a_list_of_cpus_narrows_the_targets)
{
	const char *cgroup = cgroup_new("a");
	pid_t on[2], sleepers[2];
	struct stream *s;

	for (int cpu = 0; cpu < 2; cpu++) {
		on[cpu] = spawn_in(cgroup, load_mixed, NULL);
		pin(on[cpu], cpu);
		sleepers[cpu] = spawn_in(cgroup, load_sleep, ON_CPU(cpu));
		wait_asleep(sleepers[cpu]);
	}
	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_STR(CPUS, "1"), FAST);
	WAIT_UNTIL(is_seen(s, on[1]));
	stream_finish(s);

	for_each_record(s, SAMPLE, sample, sample)
		ASSERT_EQ(1, sample->trace.cpu);
	for_each_record(s, WAIT, wait, wait)
		ASSERT_EQ(1, wait->trace.cpu);
	EXPECT_EQ(0, stream_totals(s, on[0]).ns[KPROF_STATE_RUNNING]);
	EXPECT_EQ(0, stream_totals(s, sleepers[0]).blocked);
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, sleepers[1]).blocked);
}

static bool sampled_on_1_since(struct stream *s, int64_t time)
{
	stream_read(s);
	for_each_record(s, SAMPLE, sample, sample)
		if (sample->trace.cpu == 1 && sample->trace.time > time)
			return true;
	return false;
}

static void toggle(void *unused)
{
	pid_t pid = spawn(load_spin, NULL);
	struct stream *s = stream_start(A_U32(PID, pid), FAST);
	cpu_set_t cpu_1 = {};

	CPU_SET(1, &cpu_1);
	for (int i = 0; i < 3; i++) {
		int64_t online;

		if (!cpu_set_online(1, false) || !cpu_set_online(1, true))
			die("CPU 1 did not go and come back");
		online = now_ns();
		/* A cpuset gets its CPU back a moment later. */
		WAIT_UNTIL(!sched_setaffinity(pid, sizeof(cpu_1), &cpu_1));
		WAIT_UNTIL(sampled_on_1_since(s, online));
	}
	stream_finish(s);
	if (s->checkpoint->stats.cpus_failed)
		die("a CPU got no event");
	if (stream_totals(s, pid).wall != s->checkpoint->time - s->header->start)
		die("time was lost");
}

CASE(a_cpu_that_is_offline_at_the_start_and_then_toggled)
{
	if (!cpu_set_online(1, false))
		SKIP(return, "CPU 1 cannot go offline");
	/* In a child, so that the CPU comes back whatever happens. */
	EXPECT_EQ(0, reap(spawn(toggle, NULL)));
	EXPECT_TRUE(cpu_set_online(1, true));
}

CASES_MAIN
