// SPDX-License-Identifier: GPL-2.0-only
/* What a capture says that it costs, and the guard that limits it. */
#include <sys/mman.h>

#include "lib/files.h"
#include "lib/harness.h"

#define PAGES 64

static void fault(void *count)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	for (pin(0, 1);; madvise(memory, PAGES * page, MADV_DONTNEED)) {
		for (int i = 0; i < PAGES; i++) {
			memory[i * page] = 1;
			++*(volatile int64_t *)count;
			spin(5000);
		}
	}
}

static struct kprof_stats stats_now(void)
{
	return capture_get(CAPTURE)->stats;
}

/* Returns false if that takes over a minute. */
static bool read_until_slowed(struct stream *s, bool slowed)
{
	for (int i = 0; i < 300 && !!stats_now().slowdown != slowed; i++)
		stream_read_for(s, 200 * MS);
	return !!stats_now().slowdown == slowed;
}

/* The limit is all of the machine, so only the made-up charge can pass it. */
CASE(the_rates_fall_and_recover_and_the_weights_keep_the_totals)
{
	volatile int64_t *count = shared_zalloc(sizeof(*count));
	pid_t faulter = spawn(fault, (void *)count), dozer = spawn(load_mixed, ON_CPU(0));
	struct stream *s =
		stream_start(A_STR(NAME, CAPTURE), A_U32(PID, faulter), A_U32(PID, dozer),
			     A_CLOCK(500),
			     A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_PAGE_FAULTS, 10),
			     A_U32(MAX_OVERHEAD, KPROF_MAX_OVERHEAD), A_U32(RING_SIZE, 8 << 20));
	int64_t faults = -*count, weights[2] = {}, slowed[2] = {}, sampled_waits = 0;
	uint64_t charge = 3600 * SEC;
	struct kprof_stats stats;
	struct totals totals;

	EXPECT_ERRNO(ERANGE, ioctl(s->fd, KPROF_IOC_CHARGE, &(uint64_t){ -1 }));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_CHARGE, NULL));
	MUST(ioctl(s->fd, KPROF_IOC_CHARGE, &charge));
	ASSERT_TRUE(read_until_slowed(s, true));
	ASSERT_TRUE(read_until_slowed(s, false));
	faults += *count;
	stream_finish(s);

	stats = s->checkpoint->stats;
	EXPECT_EQ(charge, stats.reader_ns);
	EXPECT_EQ(3, stats.slowdown_max);
	EXPECT_EQ(80 * MS, stats.thresh_max_ns);
	EXPECT_EQ(0, stats.overrun_ns);
	/* Three seconds to pay the debt, and one for each of the doublings that follow. */
	EXPECT_GT(stats.slowed_ns, 4 * SEC);
	EXPECT_LT(stats.slowed_ns, s->checkpoint->time - s->header->start);
	for_each_record(s, SAMPLE, sample, sample) {
		int event = sample->trace.event;

		if (sample->trace.tid != faulter)
			continue;
		weights[event] += sample->period;
		slowed[event] += sample->period == 8 * (event ? 10 : 2 * MS);
	}
	for_each_record(s, WAIT, wait, wait)
		sampled_waits += wait->trace.tid == dozer &&
				 wait->blocked_ns + wait->runnable_ns == 80 * MS;
	EXPECT_GT(slowed[0], 50);
	EXPECT_GT(slowed[1], 50);
	EXPECT_GT(sampled_waits, 10);

	totals = stream_totals(s, faulter);
	EXPECT_NEAR(totals.ns[KPROF_STATE_RUNNING], weights[0], totals.wall / 10);
	/* Each kept sample is one of 8, at random: this is 5 standard deviations. */
	EXPECT_NEAR(faults, weights[1], 5 * sqrt(70.0 * faults) + faults / 50);
	totals = stream_totals(s, dozer);
	EXPECT_NEAR(totals.wall - totals.ns[KPROF_STATE_RUNNING],
		    totals.wait_blocked + totals.wait_runnable, 2 * 80 * MS);
}

CASE(switches_are_counted_but_cost_no_samples)
{
	pid_t sleeper = spawn(load_sleep, NULL);
	struct kprof_stats stats;
	int64_t began = now_ns();

	spawn(load_storm, ON_CPU(1));
	NL(START, A_STR(NAME, CAPTURE), A_U32(PID, sleeper), A_U32(MAX_OVERHEAD, 1000),
	   A_FLAG(NO_EVENTS), A_U64(THRESH_NS, KPROF_MAX_THRESH_NS));
	WAIT_UNTIL(stats_now().overrun_ns);
	EXPECT_CONTAINS(profctl("status"), "lower rates would not have helped");
	NL(STOP, A_STR(NAME, CAPTURE));
	stats = stats_now();
	note("switches cost %.1f%% of a CPU", 100.0 * stats.module_ns / (now_ns() - began));
	EXPECT_LT(stats.module_ns, now_ns() - began);
	EXPECT_EQ(0, stats.slowdown_max);
	EXPECT_EQ(sysconf(_SC_NPROCESSORS_ONLN), stats.online_cpus);
	sleep_ns(100 * MS);
	EXPECT_EQ(stats.module_ns, stats_now().module_ns);
}

/* The time that was taken from a thread, by its own clock. A long gap is the host's doing. */
struct gaps {
	int64_t all, brief;
};

static void watch_clock(void *to)
{
	volatile struct gaps *gaps = to;
	int64_t last, now, turn = SEC;

	for (pin(0, 1), last = now_ns();; last = now) {
		now = now_ns();
		if (now > last && now - last < turn)
			turn = now - last;
		if (now - last > 8 * turn) {
			gaps->all += now - last;
			gaps->brief += now - last < MS ? now - last : 0;
		}
	}
}

static const char *recorders;

static void join_recorders(void)
{
	pin(0, 0);
	cgroup_enter(recorders, 0);
}

static json_t *status_now(void)
{
	return json_array_get(json_object_get(parse_json(profctl("status", "--json")), "captures"),
			      0);
}

static int64_t recorders_ns(void)
{
	return file_value(cgroup_file(recorders, "cpu.stat"), "usage_usec") * US;
}

/* Of all CPUs, by the recorders in the time to come. */
static double percent_used(int64_t ns)
{
	int64_t used = recorders_ns(), began = now_ns();

	sleep_ns(ns);
	return 100.0 * (recorders_ns() - used) / (now_ns() - began) / sysconf(_SC_NPROCESSORS_ONLN);
}

/* Once the recorders have read the binaries, which takes a slow kernel many seconds. */
static double settled_percent_used(void)
{
	double before, now = percent_used(2 * SEC);

	do {
		before = now;
		now = percent_used(2 * SEC);
	} while (now < 0.8 * before);
	return now;
}

CASE(the_recorder_is_counted_and_held_to_the_limit)
{
	struct gaps *gaps = shared_zalloc(sizeof(*gaps));
	pid_t pid = spawn(watch_clock, gaps);
	const char *target = format("%d", pid);
	struct command *recorder;
	int64_t module, used, used_before_exit;
	json_t *report;
	double unheld, limit, held = 100;

	recorders = cgroup_new("recorders");
	recorder = record_await(command_start(ARGS("profctl", "record", "-p", target, "-F", "2000",
						   "-o", "free"),
					      join_recorders));
	unheld = settled_percent_used();
	limit = fmax(unheld / 2, 0.01);
	used_before_exit = recorders_ns();
	record_stop(recorder);
	used = recorders_ns();
	report = report_json("free");
	module = json_number(report, "module_cpu_ns");
	note("the module counted %.0f ms, and the target lost %.0f ms", module / 1e6,
	     gaps->brief / 1e6);
	EXPECT_LT(module, gaps->all);
	/* Emulated, an interrupt takes some ten times as long as our handler in it. */
	EXPECT_GT(module, gaps->brief / 50);
	note("the recorder counted %.0f ms, and had used %.0f ms before its exit",
	     json_number(report, "recorder_cpu_ns") / 1e6, used_before_exit / 1e6);
	EXPECT_TRUE(json_number(report, "recorder_cpu_ns") >= used_before_exit * 0.8);
	EXPECT_TRUE(json_number(report, "recorder_cpu_ns") <= used * 1.01);
	EXPECT_FALSE(strstr(recorder->err, "--max-overhead"));

	recorder = record_await(command_start(ARGS("profctl", "record", "-p", target, "-F", "2000",
						   "--max-overhead", format("%.4f", limit), "-o",
						   "held"),
					      join_recorders));
	WAIT_UNTIL(capture_get(format("profctl-%d", recorder->pid))->stats.slowdown);
	EXPECT_GT(json_number(status_now(), "rate_divisor"), 1);
	EXPECT_CONTAINS(profctl("status"), "the rates are now 1/");
	/* By the scheduler's count, the recorder alone keeps to it once the rates have settled. */
	for (int i = 0; i < 6 && held > limit; i++)
		held = percent_used(2 * SEC);
	note("the recorder took %.2f%% when free, and %.2f%% under a limit of %.2f%%", unheld, held,
	     limit);
	EXPECT_TRUE(held <= limit);
	record_stop(recorder);
	EXPECT_CONTAINS(recorder->err, "the capture lowered its rates");
	report = report_json("held");
	EXPECT_NEAR(json_number(report, "running_ns"),
		    folded_ns(report_folded("held", "--mode=cpu"), ""),
		    json_number(report, "duration_ns") / 10);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
