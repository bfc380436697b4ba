// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sampling without bias, on and off a CPU.
 *
 * Each case runs until it has a stated number of samples, not for a stated time. Its bounds are
 * then over 4.5 standard deviations wide, so chance fails one less than once in 100,000 runs.
 */
#include "lib/harness.h"

#define THRESH	  (4 * MS)
#define BIG_RINGS A_U32(RING_SIZE, 8 << 20)

enum length {
	BRIEF,
	MEDIUM,
	LONG,
	NR_LENGTHS
};
enum order {
	RISING,
	FALLING,
	SHUFFLED,
	NR_ORDERS
};

struct waiter {
	pid_t tid;
	enum order order;
	int64_t mark; /* its clock of waiting, when last read */
	int64_t waited[NR_LENGTHS];
};

static struct waiter waiters[12];
static struct gate go, done;
static volatile bool stop;

static void timed_wait(struct waiter *w, enum length which, int64_t ns)
{
	int64_t before = w->mark;

	sleep_ns(ns);
	w->mark = off_cpu_ns();
	w->waited[which] += w->mark - before;
}

TRACED(wait_brief)(struct waiter *w, int64_t ns)
{
	timed_wait(w, BRIEF, ns);
}

TRACED(wait_medium)(struct waiter *w, int64_t ns)
{
	timed_wait(w, MEDIUM, ns);
}

TRACED(wait_long)(struct waiter *w, int64_t ns)
{
	timed_wait(w, LONG, ns);
}

static void interleave(void *arg)
{
	struct waiter *w = arg;

	gate_wait(&go);
	w->mark = off_cpu_ns();
	for (unsigned int i = 0; !stop; i++) {
		int step = w->order == SHUFFLED ? random() % 11 : i % 11;

		if (w->order == FALLING)
			step = 10 - step;
		if (step < 8)
			wait_brief(w, 300 * US);
		else if (step < 10)
			wait_medium(w, 2500 * US);
		else
			wait_long(w, 20 * MS);
	}
	gate_post(&done);
}

/* Steers by its clock of waiting, so that each round takes exactly one threshold of it. */
static void keep_step(void *arg)
{
	struct waiter *w = arg;

	gate_wait(&go);
	w->mark = off_cpu_ns();
	while (!stop) {
		wait_brief(w, THRESH / 4);
		wait_medium(w, THRESH - w->mark % THRESH);
	}
	gate_post(&done);
}

/* A long wait's record is not a sample, but it makes a share more certain than one would. */
static struct stream *run_waiters(void (*fn)(void *), size_t count, int64_t ns)
{
	struct stream *s;

	for (size_t i = 0; i < count; i++) {
		waiters[i].order = i % NR_ORDERS;
		waiters[i].tid = thread_start(fn, &waiters[i]);
	}
	s = stream_start(A_U32(PID, getpid()), A_U64(THRESH_NS, THRESH), A_FLAG(NO_EVENTS),
			 BIG_RINGS);
	for (size_t i = 0; i < count; i++)
		gate_post(&go);
	for (size_t i = 0; i < count; i++)
		while (waiters[i].waited[BRIEF] + waiters[i].waited[MEDIUM] +
			       waiters[i].waited[LONG] <
		       ns)
			stream_read_for(s, 100 * MS);
	stop = true;
	for (size_t i = 0; i < count; i++)
		gate_wait(&done);
	stream_finish(s);
	return s;
}

/* Time by length, as the waiters measured it and as kprof did. */
struct shares {
	double want[NR_LENGTHS], got[NR_LENGTHS];
};

static void add_waiter(struct shares *sum, const struct stream *s, const struct waiter *w)
{
	for (int length = 0; length < NR_LENGTHS; length++)
		sum->want[length] += w->waited[length];
	for_each_record(s, WAIT, wait, wait) {
		double weight = wait->blocked_ns + wait->runnable_ns;

		if (wait->trace.tid != w->tid)
			continue;
		sum->got[BRIEF] += trace_in(&wait->trace, wait_brief) * weight;
		sum->got[MEDIUM] += trace_in(&wait->trace, wait_medium) * weight;
		sum->got[LONG] += trace_in(&wait->trace, wait_long) * weight;
	}
}

static double percent(const double *ns, enum length which)
{
	return 100 * ns[which] / (ns[BRIEF] + ns[MEDIUM] + ns[LONG]);
}

/* An order has 10 s of waiting, a third of it in some 850 samples: a deviation is 0.6 points. */
CASE(interleaved_waits_get_their_shares)
{
	struct stream *s = run_waiters(interleave, 12, 2500 * MS);

	for (int order = 0; order < NR_ORDERS; order++) {
		struct shares sum = {};

		for (int i = order; i < 12; i += NR_ORDERS)
			add_waiter(&sum, s, &waiters[i]);
		for (int length = 0; length < NR_LENGTHS; length++)
			EXPECT_NEAR(percent(sum.want, length), percent(sum.got, length), 3);
	}
}

/* A thread has 600 samples. Marks at even steps would put all of them in one of its waits. */
CASE(waits_in_step_with_the_threshold)
{
	struct stream *s = run_waiters(keep_step, 8, 600 * THRESH);
	struct shares all = {};

	for (int i = 0; i < 8; i++) {
		struct shares one = {};

		add_waiter(&one, s, &waiters[i]);
		add_waiter(&all, s, &waiters[i]);
		EXPECT_NEAR(percent(one.want, BRIEF), percent(one.got, BRIEF), 10);
	}
	EXPECT_NEAR(percent(all.want, BRIEF), percent(all.got, BRIEF), 3);
}

/* In step with nothing else: a host that holds the guest up does so at its own ticks. */
#define STEP_HZ 937
#define STEP_NS (SEC / STEP_HZ)

TRACED(first_quarter)(void)
{
	while (now_ns() % STEP_NS < STEP_NS / 4)
		spin(300);
}

TRACED(other_quarters)(void)
{
	while (now_ns() % STEP_NS >= STEP_NS / 4)
		spin(300);
}

static void work_in_step(void *cpu)
{
	for (pin(0, (uintptr_t)cpu);;) {
		first_quarter();
		other_quarters();
	}
}

/* Samples are counted, not weighed: one that a held-up CPU delayed is in a random phase too. */
CASE(work_in_step_with_the_sampling)
{
	pid_t pids[] = { spawn(work_in_step, (void *)0), spawn(work_in_step, (void *)1) };
	struct stream *s = stream_start(A_U32(PID, pids[0]), A_U32(PID, pids[1]), A_CLOCK(STEP_HZ),
					BIG_RINGS);

	while (stream_totals(s, pids[0]).samples < 2000 || stream_totals(s, pids[1]).samples < 2000)
		stream_read_for(s, 200 * MS);
	stream_finish(s);

	for (int i = 0; i < 2; i++) {
		double first = 0, other = 0;

		for_each_record(s, SAMPLE, sample, sample) {
			if (sample->trace.tid != pids[i])
				continue;
			first += trace_in(&sample->trace, first_quarter);
			other += trace_in(&sample->trace, other_quarters);
		}
		EXPECT_NEAR(25, 100 * first / (first + other), 5);
	}
}

static void doze(void *unused)
{
	for (;;)
		sleep_ns(12 * MS);
}

static void dozers(void *unused)
{
	pin(0, 1);
	for (int i = 0; i < 31; i++)
		thread_start(doze, NULL);
	doze(NULL);
}

/* At 10 ms these threads would cost one CPU 2,600 stacks a second. */
CASE(the_threshold_rises_under_load_unless_it_is_fixed)
{
	pid_t pid = spawn_in(cgroup_new("a"), dozers, NULL);
	struct stream *rising = stream_start(A_U32(PID, pid), BIG_RINGS);
	struct stream *fixed = stream_start(A_U32(PID, pid), A_U64(THRESH_NS, 10 * MS), BIG_RINGS);
	int64_t risen, late[2] = {};
	struct totals totals;

	WAIT_UNTIL(capture_get(rising->header->name)->stats.thresh_max_ns > 10 * MS);
	sleep_ns(SEC);
	risen = now_ns();
	sleep_ns(SEC);
	NL(STOP, A_STR(NAME, fixed->header->name));
	stream_finish(rising);
	stream_finish(fixed);

	EXPECT_GE(SEC, rising->checkpoint->stats.thresh_max_ns);
	EXPECT_EQ(10 * MS, fixed->checkpoint->stats.thresh_max_ns);
	for_each_record(rising, WAIT, wait, wait)
		late[0] += wait->trace.time > risen && wait->trace.time < risen + SEC;
	for_each_record(fixed, WAIT, wait, wait)
		late[1] += wait->trace.time > risen && wait->trace.time < risen + SEC;
	note("%ld stacks in the last second, against %ld", late[0], late[1]);
	EXPECT_GT(750, late[0]);
	totals = stream_totals(rising, -1);
	EXPECT_NEAR(totals.blocked + totals.ns[KPROF_STATE_RUNNABLE],
		    totals.wait_blocked + totals.wait_runnable, totals.wall / 50);

	stream_save(rising, "f");
	EXPECT_CONTAINS(profctl("report", "f"), "threshold rose");
}

static void doze_long(void *unused)
{
	for (;;)
		sleep_ns(1100 * MS);
}

static void long_dozers(void *started)
{
	pin(0, 1);
	for (int i = 0; i < 1000; i++)
		thread_start(doze_long, NULL);
	gate_post(started);
	load_sleep(NULL);
}

/* Each of these waits is over a second, and together they are 900 a second. */
CASE(the_threshold_rises_as_far_as_it_must)
{
	struct gate *started = shared_zalloc(sizeof(*started));
	struct stream *s;
	pid_t pid;

	if (shrunk(1000) < 1000)
		SKIP(return, "this kernel is too slow to wake 900 threads a second");
	pid = spawn_in(cgroup_new("a"), long_dozers, started);
	gate_wait(started);
	s = stream_start(A_U32(PID, pid), BIG_RINGS);
	WAIT_UNTIL(capture_get(s->header->name)->stats.thresh_max_ns > 1100 * MS);
}

/* perf then throttles an event at its first sample in each tick. */
CASE(a_low_limit_on_perf_sample_rate_leaves_the_totals_right)
{
	pid_t pid = spawn_in(cgroup_new("a"), load_spin, ON_CPU(1));
	struct totals totals;
	struct stream *s;

	set_for_case("/proc/sys/kernel/perf_event_max_sample_rate", "250");
	s = stream_start(A_U32(PID, pid));
	sleep_ns(1500 * MS);
	stream_finish(s);
	totals = stream_totals(s, pid);
	EXPECT_NEAR(totals.ns[KPROF_STATE_RUNNING], totals.sample_ns, totals.wall / 25);
	EXPECT_EQ(0, s->checkpoint->stats.events[0].throttles);
}

static void work_in_bursts(void *unused)
{
	for (pin(0, 1);;) {
		burn_ns(20 * MS);
		sleep_ns(40 * MS);
	}
}

CASE(a_cpu_that_no_target_uses_has_no_timer_until_one_does)
{
	const char *cgroup = cgroup_new("a");
	struct stream *s = stream_start(A_STR(CGROUP_PATH, cgroup), A_CLOCK(1000));
	pid_t spinner = spawn(load_spin, ON_CPU(1)), bursts;
	struct totals totals;

	pin(0, 0);
	sleep_ns(SEC / 2);
	EXPECT_GE(20 * sysconf(_SC_NPROCESSORS_ONLN),
		  capture_get(s->header->name)->stats.events[0].overflows);

	/* One becomes a target while it runs, and the other comes and goes. */
	cgroup_enter(cgroup, spinner);
	sleep_ns(SEC / 2);
	kill_and_reap(spinner);
	bursts = spawn_in(cgroup, work_in_bursts, NULL);
	sleep_ns(SEC);
	stream_finish(s);

	totals = stream_totals(s, spinner);
	EXPECT_NEAR(totals.ns[KPROF_STATE_RUNNING], totals.sample_ns, 25 * MS);
	totals = stream_totals(s, bursts);
	EXPECT_NEAR(totals.ns[KPROF_STATE_RUNNING], totals.sample_ns, 35 * MS);
}

CASES_MAIN
