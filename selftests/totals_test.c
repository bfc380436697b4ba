// SPDX-License-Identifier: GPL-2.0-only
/*
 * Running, runnable and blocked time on two loaded CPUs, against clocks that kprof does not own.
 *
 * The threads are parked when the capture starts and when it stops, so the references need no
 * edges. A host may hold a virtual CPU up at any instruction, so no reference assumes that a step
 * was quick: it is either the scheduler's own count, or a pair of readings around the step.
 */
#include "lib/harness.h"

#define WORK_NS (3 * SEC)

enum kind {
	SPINNER,
	SLEEPER,
	RELAY,
	NR_KINDS
};

static const char *const kind_names[] = { "spinner", "sleeper", "relay" };

struct worker {
	enum kind kind;
	int cpu;
	pid_t tid;
	struct gate go, blocking;
	/* Of a relay: when it last set out to block, and bounds on its time awake. */
	int64_t blocked_after, awake_min, awake_max;
	struct sched_times before, after;
};

struct crew {
	struct worker workers[2 * NR_KINDS];
	struct gate ready, done;
	int64_t end;
};

static struct crew *crew;

static int64_t random_ms(int from, int to)
{
	return from * MS + random() % ((to - from) * MS);
}

/* As a real-time thread it cannot be preempted, by its waker either, before it has blocked. */
static void relay(struct worker *w)
{
	for (;; gate_wait(&w->go)) {
		burn_ns(random_ms(2, 12));
		set_policy(0, SCHED_FIFO);
		w->blocked_after = now_ns();
		gate_post(&w->blocking);
	}
}

/* Wakes a relay, on each CPU in turn. The scheduler's own count is wrong for such a thread. */
static void waker(void *arg)
{
	struct worker *w = arg;
	int64_t before, after;

	set_policy(0, SCHED_FIFO);
	for (int round = 0; now_ns() < crew->end; round++) {
		pin(0, (w->cpu + round / 4) % 2);
		pin(w->tid, (w->cpu + round / 4) % 2);
		set_policy(w->tid, SCHED_BATCH);
		before = now_ns();
		gate_post(&w->go);
		after = now_ns();
		gate_wait(&w->blocking);
		w->awake_max += now_ns() - before;
		w->awake_min += w->blocked_after - after;
		sleep_ns(random_ms(1, 30));
	}
	gate_post(&crew->done);
}

static void work(void *arg)
{
	struct worker *w = arg;

	pin(0, w->cpu);
	set_policy(0, SCHED_BATCH);
	gate_wait(&w->go);
	if (w->kind == RELAY)
		relay(w);
	while (now_ns() < crew->end) {
		burn_ns(random_ms(1, 8));
		if (w->kind == SLEEPER)
			sleep_ns(random_ms(1, 20));
	}
	gate_post(&crew->done);
	load_sleep(NULL);
}

static void crew_main(void *unused)
{
	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++) {
		crew->workers[i].kind = i / 2;
		crew->workers[i].cpu = i % 2;
		crew->workers[i].tid = thread_start(work, &crew->workers[i]);
	}
	gate_post(&crew->ready);
	load_sleep(NULL);
}

/*
 * When a wake-up preempts, the scheduler charges the time until the switch to the woken thread.
 * With the wakers in the cgroup, that moves no time out of its cpu.stat.
 */
static void run_crew(const char *cgroup)
{
	crew->end = now_ns() + WORK_NS;
	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++) {
		struct worker *w = &crew->workers[i];

		if (w->kind == RELAY)
			spawn_in(cgroup, waker, w);
		else
			gate_post(&w->go);
	}
	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++)
		gate_wait(&crew->done);
}

static struct sched_times parked_times(pid_t tid)
{
	wait_asleep(tid);
	return sched_times(tid);
}

/* What kprof says of a thread. */
struct claim {
	int64_t wall, running, runnable, blocked, stacks;
};

static void judge(struct __test_metadata *_metadata, const struct worker *w, struct claim claim)
{
	int64_t running = w->after.running - w->before.running;
	int64_t runnable = w->after.runnable - w->before.runnable;
	/* Of the time at work, which is stricter than of the whole capture. */
	int64_t within = WORK_NS / 100, doubt = 0;

	if (w->kind == RELAY) {
		runnable = (w->awake_min + w->awake_max) / 2 - running;
		doubt = (w->awake_max - w->awake_min) / 2;
	}
	note("%s %d:", kind_names[w->kind], w->cpu);
	EXPECT_LT(WORK_NS / 20, runnable);
	EXPECT_NEAR(running, claim.running, within);
	EXPECT_NEAR(runnable, claim.runnable, within + doubt);
	EXPECT_NEAR(claim.wall - running - runnable, claim.blocked, within + doubt);
	EXPECT_NEAR(claim.wall - running, claim.stacks, (claim.wall - running) / 50);
}

CASE(each_state_is_right_within_1_percent)
{
	const char *cgroup = cgroup_new("crew"), *cpu_stat = cgroup_file(cgroup, "cpu.stat");
	int64_t usage, outer, inner, duration;
	struct command *recorder;
	const char *folded;
	json_t *json;
	pid_t pid;

	crew = shared_zalloc(sizeof(*crew));
	pid = spawn_in(cgroup, crew_main, NULL);
	gate_wait(&crew->ready);
	wait_asleep(pid);
	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++)
		crew->workers[i].before = parked_times(crew->workers[i].tid);
	usage = file_value(cpu_stat, "usage_usec");

	outer = now_ns();
	recorder = record_start("--cgroup", cgroup, "-o", "f");
	inner = now_ns();
	run_crew(cgroup);
	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++)
		crew->workers[i].after = parked_times(crew->workers[i].tid);
	inner = now_ns() - inner;
	record_stop(recorder);
	outer = now_ns() - outer;
	usage = (file_value(cpu_stat, "usage_usec") - usage) * US;

	json = report_json("f");
	folded = report_folded("f", "--mode", "offcpu", "--by", "tid");
	duration = json_number(json, "duration_ns");
	EXPECT_LE(inner, duration);
	EXPECT_GE(outer, duration);
	EXPECT_NEAR(usage, json_thread_sum(json, -1, "running_ns"), usage / 100);

	for (size_t i = 0; i < ARRAY_SIZE(crew->workers); i++) {
		pid_t tid = crew->workers[i].tid;
		struct claim claim = {
			.wall = json_thread_sum(json, tid, "wall_ns"),
			.running = json_thread_sum(json, tid, "running_ns"),
			.runnable = json_thread_sum(json, tid, "runnable_ns"),
			.blocked = json_thread_sum(json, tid, "blocked_ns"),
			.stacks = folded_ns(folded, format("^\\[TID-%d\\];.*;work;", tid)),
		};

		EXPECT_EQ(duration, claim.wall);
		judge(_metadata, &crew->workers[i], claim);
	}
}

/* With every wait recorded the stacks must equal the totals, wherever the checkpoints fall. */
CASE(checkpoints_neither_lose_nor_repeat_time)
{
	const char *cgroup = cgroup_new("a");
	pid_t pids[] = { spawn_in(cgroup, load_sleep, NULL), spawn_in(cgroup, load_mixed, NULL),
			 spawn_in(cgroup, load_spin, ON_CPU(1)),
			 spawn_in(cgroup, load_spin, ON_CPU(1)) };
	struct stream *s = stream_start(A_STR(CGROUP_PATH, cgroup), A_U64(THRESH_NS, 0));

	for (int i = 0; i < 50; i++) {
		sleep_ns(random_ms(0, 10));
		stream_checkpoint(s);
	}
	stream_finish(s);

	EXPECT_EQ(51, stream_count(s, KPROF_RECORD_CHECKPOINT));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		struct totals totals = stream_totals(s, pids[i]);

		EXPECT_EQ(s->checkpoint->time - s->header->start, totals.wall);
		EXPECT_EQ(totals.blocked, totals.wait_blocked);
		EXPECT_EQ(totals.ns[KPROF_STATE_RUNNABLE], totals.wait_runnable);
	}
}

static void live_briefly(void *done)
{
	burn_ns(500 * US);
	gate_post(done);
}

static void make_threads(void *unused)
{
	struct gate done = {};

	for (pin(0, 1);;) {
		thread_start(live_briefly, &done);
		gate_wait(&done);
	}
}

/* Or a file that ends there would count the thread by its samples, and the next one again. */
CASE(a_checkpoint_has_every_thread_that_was_born_before_it)
{
	pid_t pid = spawn_in(cgroup_new("a"), make_threads, NULL);
	struct stream *s = stream_start(A_U32(PID, pid), A_FLAG(NO_EVENTS));
	uint64_t last_checkpoint = 0;
	size_t late = 0;

	/* From the other CPU, so that some fall in the middle of a fork. */
	pin(0, 0);
	for (int i = 0; i < 100 || stream_count(s, KPROF_RECORD_THREAD) < 200; i++)
		stream_checkpoint(s);
	stream_finish(s);

	for (size_t i = 0; i < s->nr_records; i++) {
		const struct kprof_record *rec = s->records[i];

		if (rec->type == KPROF_RECORD_CHECKPOINT)
			last_checkpoint = ((const struct kprof_checkpoint *)rec)->time;
		if (rec->type == KPROF_RECORD_THREAD)
			late += ((const struct kprof_thread *)rec)->start < last_checkpoint;
	}
	EXPECT_EQ(0, late);
}

CASES_MAIN
