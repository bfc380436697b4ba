// SPDX-License-Identifier: GPL-2.0-only
/* What profctl samples, when and where: events, CPUs, the delay, and captures side by side. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/files.h"
#include "lib/harness.h"

#define NR_CAPTURES 8
#define ARENA	    (1 << 20)

struct job {
	struct gate go, done;
	char *arena;
	long faults;
};

static long faults_so_far(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt + usage.ru_majflt;
}

NAMED touch_arena(char *arena)
{
	for (int round = 0; round < 40; round++) {
		for (size_t at = 0; at < ARENA; at += getpagesize())
			((volatile char *)arena)[at] = 1;
		MUST(madvise(arena, ARENA, MADV_DONTNEED));
	}
}

static void fault(void *arg)
{
	struct job *job = arg;
	long before;

	pin(0, 1);
	gate_wait(&job->go);
	before = faults_so_far();
	touch_arena(job->arena);
	job->faults = faults_so_far() - before;
	gate_post(&job->done);
	pause();
}

/* An event counts for all on a CPU, so the faulter has CPU 1 to itself. Returns its PID. */
static const char *faulter_start(struct job **job)
{
	pid_t pid;

	pin(0, 0);
	*job = shared_zalloc(sizeof(**job));
	(*job)->arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
	pid = spawn(fault, *job);
	wait_asleep(pid);
	return format("%d", pid);
}

static void faulter_run(struct job *job)
{
	gate_post(&job->go);
	gate_wait(&job->done);
}

static int64_t count_of(const char *folded, const char *regex)
{
	return folded_ns(folded, regex) / US;
}

CASE(totals_go_by_period)
{
	struct job *job;
	const char *pid = faulter_start(&job), *folded;
	struct command *fixed = record_start("-p", pid, "-e", "page-faults", "-c", "50", "-o", "c");
	/* The ring holds it all, since what is lost has no function to count for. */
	struct command *tuned = record_start("-p", pid, "-e", "cpu-clock", "-e", "page-faults",
					     "-F", "1000", "--buffer-size", "32M", "-o", "F");

	faulter_run(job);
	record_stop(fixed);
	record_stop(tuned);

	EXPECT_NEAR(job->faults, count_of(report_folded("c"), ";touch_arena"), 100);
	folded = report_folded("F", "--event", "page-faults");
	EXPECT_NEAR(job->faults, count_of(folded, ";touch_arena"), job->faults * 0.1);
	/* Each sample names its own event: faults are taken in user code, and time in serving them. */
	EXPECT_EQ(0, count_of(folded, "handle_mm_fault"));
	EXPECT_GT(folded_ns(report_folded("F", "--event", "cpu-clock"), "handle_mm_fault"), 0);
}

CASE(data_addresses_and_page_sizes)
{
	struct job *job;
	const char *pid = faulter_start(&job);
	size_t in_arena = 0;
	struct command *cmd;
	struct stream *s;

	profctl("start", "--name", CAPTURE, "-p", pid, "-e", "page-faults", "-c", "50",
		"--sample-mem-info", "--code-page-size");
	s = stream_attach(CAPTURE, 0);
	faulter_run(job);
	stream_finish(s);
	for_each_record(s, SAMPLE, sample, sample) {
		if (sample->addr - (uintptr_t)job->arena >= ARENA)
			continue;
		in_arena++;
		ASSERT_EQ(0, sample->addr % getpagesize());
		ASSERT_EQ(getpagesize(), sample->code_page_size);
	}
	EXPECT_NEAR(job->faults / 50.0, in_arena, 2);

	cmd = profctl_try("record", "-p", pid, "-d", "1", "-e", "cpu-clock", "--sample-mem-info");
	EXPECT_NE(0, cmd->status);
	EXPECT_CONTAINS(cmd->err, "page-faults");
}

NAMED in_user(void)
{
	spin(100000);
}

NAMED in_kernel(int zero)
{
	static char buffer[1 << 20];

	MUST(read(zero, buffer, sizeof(buffer)));
}

static void alternate(void *unused)
{
	int zero = MUST(open("/dev/zero", O_RDONLY));

	for (;;) {
		in_user();
		in_kernel(zero);
	}
}

/* These samples are taken under the run-queue lock, where no mapping can be looked up. */
CASE(context_switches_alone_get_names)
{
	pid_t pid = spawn(load_mixed, NULL);
	const char *folded;

	profctl("record", "-p", format("%d", pid), "-e", "context-switches", "-c", "1",
		"--no-off-cpu", "-d", "500ms", "-o", "f");
	kill_and_reap(pid);
	folded = report_folded("f");
	/* But for the first, which asks for them. */
	EXPECT_LE(count_of(folded, ".") - 1, count_of(folded, ";load_mixed"));
	EXPECT_LT(5, count_of(folded, ";load_mixed"));
}

CASE(user_and_kernel_apart)
{
	const char *pid = format("%d", spawn(alternate, NULL)), *user, *kernel;

	profctl("record", "-p", pid, "-e", "cpu-clock:u", "-e", "cpu-clock:k", "-F", "499", "-d",
		"0.5");
	user = report_folded("--event", "cpu-clock:u");
	kernel = report_folded("--event", "cpu-clock:k");
	EXPECT_GT(folded_ns(user, ";in_user;spin$"), 0);
	EXPECT_EQ(0, folded_ns(user, ";read_zero"));
	EXPECT_GT(folded_ns(kernel, ";in_kernel;.*;read_zero"), 0);
	EXPECT_EQ(0, folded_ns(kernel, ";in_user;spin$"));
}

static bool has_cycle_counter(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .sample_period = 10000000 };
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	return fd >= 0 && !close(fd);
}

static bool is_listed(const char *list, const char *event)
{
	return strstr(format("\n%s", list), format("\n%s ", event));
}

CASE(without_counters_cycles_is_refused_and_auto_is_the_clock)
{
	const char *pid, *list;
	struct command *cmd;

	if (has_cycle_counter())
		SKIP(return, "this machine counts cycles");
	pid = format("%d", spawn(load_spin, NULL));
	cmd = profctl_try("record", "-p", pid, "-d", "1", "-e", "cycles");
	EXPECT_EQ(1, cmd->status);
	EXPECT_CONTAINS(cmd->err, "cycles");
	EXPECT_CONTAINS(cmd->err, "-e auto");

	profctl("record", "-p", pid, "-d", "0.2", "-e", "auto");
	EXPECT_GT(folded_ns(report_folded("--event", "cpu-clock"), ";spin"), 0);

	list = profctl("list");
	EXPECT_TRUE(is_listed(list, "cpu-clock"));
	EXPECT_TRUE(is_listed(list, "page-faults"));
	EXPECT_FALSE(is_listed(list, "cycles"));
}

CASE(with_counters_cycles_is_sampled)
{
	const char *pid, *folded;

	if (!has_cycle_counter())
		SKIP(return, "this machine counts no cycles");
	pid = format("%d", spawn(load_spin, NULL));
	profctl("record", "-p", pid, "-d", "1", "-e", "auto");
	folded = report_folded("--event", "cycles");
	/* No machine, real or emulated, is under 10 MHz. */
	EXPECT_GT(count_of(folded, ";load_spin;spin"), 10000000);
	EXPECT_GT(count_of(folded, ";load_spin;spin"), count_of(folded, "") * 0.8);
	EXPECT_TRUE(is_listed(profctl("list"), "cycles"));
}

CASE(an_event_that_never_fires_is_told)
{
	struct command *cmd = profctl_try("record", "-p", format("%d", spawn(load_spin, NULL)),
					  "-d", "0.2", "-e", "cpu-clock", "-e", "emulation-faults");

	EXPECT_EQ(0, cmd->status);
	EXPECT_CONTAINS(cmd->err, "emulation-faults never fired");
}

CASE(cpus_policies_and_the_delay)
{
	const char *web = cgroup_new("web"), *folded;
	pid_t batch = spawn_in(web, load_mixed, ON_CPU(1));
	pid_t normal = spawn_in(web, load_mixed, ON_CPU(1));
	pid_t elsewhere = spawn_in(web, load_mixed, ON_CPU(0));
	int64_t start = now_ns(), took;
	json_t *report;

	set_policy(batch, SCHED_BATCH);
	profctl("record", "-G", web, "-C", "1", "--delay", "400", "-F", "499", "--", "sleep", "1");
	took = now_ns() - start;

	folded = report_folded("--mode", "wall", "--by", "sched,pid,cpu");
	report = report_json("kprof.data");
	EXPECT_LE(json_number(report, "duration_ns"), took - 400 * MS);
	EXPECT_GE(json_number(report, "duration_ns"), 600 * MS);
	EXPECT_EQ(json_number(report, "duration_ns"), json_thread_sum(report, batch, "wall_ns"));
	EXPECT_EQ(0, json_thread_sum(report, elsewhere, "wall_ns"));
	EXPECT_GT(folded_ns(folded, format("^.SCHED_BATCH.;.PID-%d.;.CPU-1.;", batch)), 300 * MS);
	EXPECT_GT(folded_ns(folded, format("^.SCHED_OTHER.;.PID-%d.;.CPU-1.;", normal)), 300 * MS);
	EXPECT_EQ(0, folded_ns(folded, format("OTHER.;.PID-%d]|BATCH.;.PID-%d]", batch, normal)));
	EXPECT_EQ(0, folded_ns(folded, format("CPU-0|PID-%d]", elsewhere)));
}

static void burn_on_cue(void *arg)
{
	struct job *job = arg;

	gate_wait(&job->go);
	burn_ns(150 * MS);
	gate_post(&job->done);
	pause();
}

/* Each has a rate and a process of its own, and all share one more. Half end before it runs. */
CASE(eight_captures_at_once)
{
	struct job *job = shared_zalloc(sizeof(*job));
	struct command *recorders[NR_CAPTURES], *reports[NR_CAPTURES];
	pid_t shared = spawn(burn_on_cue, job), own[NR_CAPTURES];
	double first[2];
	int64_t ran;

	wait_asleep(shared);
	for (int i = 0; i < NR_CAPTURES; i++) {
		own[i] = spawn(load_sleep, NULL);
		recorders[i] = profctl_start("record", "-p", format("%d,%d", shared, own[i]), "-F",
					     format("%d", 100 + 20 * i), "-o", format("%d", i));
	}
	for (int i = 0; i < NR_CAPTURES; i++)
		record_await(recorders[i]);
	ran = -sched_times(shared).running;
	for (int half = 0; half < 2; half++) {
		if (half)
			gate_post(&job->go);
		for (int i = half; i < NR_CAPTURES; i += 2) {
			if (i == 1) {
				gate_wait(&job->done);
				wait_asleep(shared);
			}
			record_stop(recorders[i]);
		}
	}
	ran += sched_times(shared).running;

	for (int i = 0; i < NR_CAPTURES; i++)
		reports[i] = profctl_start("report", "--format", "json", format("%d", i));
	for (int i = 0; i < NR_CAPTURES; i++) {
		json_t *report = parse_json(command_output(reports[i]));
		double want = i % 2 ? ran : 0, samples = want * (100 + 20 * i) / SEC;
		double running = json_thread_sum(report, shared, "running_ns");

		EXPECT_EQ(2, json_array_size(json_object_get(report, "threads")));
		EXPECT_EQ(json_number(report, "duration_ns"),
			  json_thread_sum(report, own[i], "wall_ns"));
		/* The scheduler reads its clock earlier in a switch, so only the captures agree fully. */
		EXPECT_NEAR(want, running, i % 2 ? json_number(report, "duration_ns") / 100 : 0);
		if (i < 2)
			first[i] = running;
		EXPECT_EQ(first[i % 2], running);
		EXPECT_EQ(samples > 0, json_number(report, "cpu_samples") > 0);
		EXPECT_LE(json_number(report, "cpu_samples"), samples * 1.3 + 3);
	}
}

CASES_MAIN_WITHOUT_DEBUG_FILES
