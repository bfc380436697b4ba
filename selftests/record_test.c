// SPDX-License-Identifier: GPL-2.0-only
/* From a workload with known answers, through profctl, to a report. */
#include <signal.h>
#include <sys/prctl.h>

#include "lib/harness.h"

NAMED burn_60(unsigned long loops)
{
	spin(6 * loops);
}

NAMED burn_30(unsigned long loops)
{
	spin(3 * loops);
}

NAMED burn_10(unsigned long loops)
{
	spin(loops);
}

/* The shares are of loops, not of any clock, and the rounds are of no one length. */
NAMED burner(void *unused)
{
	for (;;) {
		unsigned long loops = 10000 + random() % 20000;

		burn_60(loops);
		burn_30(loops);
		burn_10(loops);
	}
}

static double percent(const char *folded, const char *function)
{
	const char *chain = format(";main;.*;spawn_in;burner;%s;spin(;|$)", function);

	return 100.0 * folded_ns(folded, chain) / folded_ns(folded, "");
}

/* With 3,000 samples, 5 points are 5.6 standard deviations. */
CASE(functions_get_their_shares_with_whole_chains)
{
	const char *cgroup = cgroup_new("web"), *folded;

	spawn_in(cgroup, burner, NULL);
	spawn_in(cgroup, burner, NULL);
	profctl("start", "--cgroup", cgroup, "-F", "1000", "--buffer-size", "8M");
	while (capture_get("default")->stats.samples < 3000)
		sleep_ns(100 * MS);
	profctl("stop", "-o", "web.kprof");
	EXPECT_FALSE(capture_exists("default"));

	folded = report_folded("web.kprof");
	EXPECT_NEAR(60, percent(folded, "burn_60"), 5);
	EXPECT_NEAR(30, percent(folded, "burn_30"), 5);
	EXPECT_NEAR(10, percent(folded, "burn_10"), 5);
	EXPECT_CONTAINS(profctl("report", "web.kprof"), "spin");
}

#define NAPPERS 10
#define NAPS	20
#define NAP_NS	(50 * MS)

/* The caller reads the clock, since a preemption in that reading comes before the nap. */
NAMED nap(int64_t *slept, int64_t before)
{
	usleep(NAP_NS / US);
	__sync_fetch_and_add(slept, off_cpu_ns() - before);
}

NAMED napper(void *slept)
{
	for (int i = 0; i < NAPS; i++) {
		nap(slept, off_cpu_ns());
		spin(100000);
	}
}

/* Several, so that one switch during which the host held the CPU up weighs little. */
static void run_nappers(const char *cgroup, int64_t *slept)
{
	pid_t pids[NAPPERS];

	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = spawn_in(cgroup, napper, slept);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		reap(pids[i]);
}

/* The captures run side by side, over the whole lives of processes on CPU 1. */
CASE(a_sleeper_is_the_same_in_each_way_of_unwinding)
{
	static const char *const ways[][2] = {
		{ "--call-graph=auto", "--event=cpu-clock" },
		{ "--call-graph=auto", "--event=cpu-clock:u" },
		{ "--call-graph=fp", "--event=cpu-clock:u" },
		{ "--call-graph=dwarf", "--event=cpu-clock:u" },
		{ "--post-unwind", "--event=cpu-clock:u" },
	};
	struct command *recorders[ARRAY_SIZE(ways)];
	int64_t *slept = shared_zalloc(sizeof(*slept));
	const char *cgroup = cgroup_new("a");
	cpu_set_t cpus;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		recorders[i] = profctl_start("record", "-G", cgroup, ways[i][0], ways[i][1], "-o",
					     format("%zu", i));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		record_await(recorders[i]);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	cgroups_pin(1);
	run_nappers(cgroup, slept);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		kill(recorders[i]->pid, SIGTERM);

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		const char *folded;

		command_output(recorders[i]);
		folded = report_folded(format("%zu", i), "--mode", "offcpu", "--by", "cpu");
		note("%s %s:", ways[i][0], ways[i][1]);
		EXPECT_NEAR(*slept, folded_ns(folded, "^\\[CPU-1\\];.*;napper;nap;"), *slept / 50)
		note("%s", folded);
		/* The rest is time after a preemption, which can come anywhere. */
		EXPECT_LE(NAP_NS * NAPS * NAPPERS * 9 / 10,
			  folded_ns(folded, ";nap;.*;do_nanosleep;"));
		EXPECT_EQ(folded_ns(folded, ";nap;.*;\\[sleep\\]"),
			  folded_ns(folded, ";nap;.*;do_nanosleep;.*\\[sleep\\]"));
		EXPECT_EQ(0, folded_ns(folded, "\\[CPU-0\\]"));
	}
}

static void named_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	load_mixed(NULL);
}

static void two_threads(void *gates)
{
	thread_start(named_thread, "early");
	gate_post(gates);
	gate_wait((struct gate *)gates + 1);
	thread_start(named_thread, "late");
	load_sleep(NULL);
}

/* The targets end by SIGKILL, and one's cgroup is removed, before the recorder stops. */
CASE(a_subtree_with_all_its_threads_on_their_cpu)
{
	const char *web = cgroup_new("web"), *child, *folded;
	struct gate *gates = shared_zalloc(2 * sizeof(*gates));
	struct command *recorder;
	pid_t pids[2];

	spawn_in(cgroup_new("web2"), named_thread, "outsider");
	pids[0] = spawn_in(web, two_threads, gates);
	gate_wait(&gates[0]);
	recorder = record_start("-G", web, "-F", "500", "-o", "f");
	cgroups_pin(1);
	child = cgroup_new("web/child");
	pids[1] = spawn_in(child, named_thread, "newcomer");
	gate_post(&gates[1]);
	WAIT_UNTIL(sched_times(pids[1]).running > 150 * MS);
	kill_and_reap(pids[0]);
	kill_and_reap(pids[1]);
	WAIT_UNTIL(!rmdir(cgroup_file(child, "")));
	record_stop(recorder);

	for (int off = 0; off < 2; off++) {
		folded = report_folded("f", "--mode", off ? "offcpu" : "cpu", "--by",
				       "cgroup,thread,cpu");
		EXPECT_LT(0, folded_ns(folded, format("^%s;early;.*;load_mixed;", web)));
		EXPECT_LT(0, folded_ns(folded, format("^%s;late;.*;load_mixed;", web)));
		EXPECT_LT(0, folded_ns(folded, format("^%s;newcomer;\\[CPU-1\\];", child)));
		EXPECT_EQ(0, folded_ns(folded, format("^%s;[^;]*;\\[CPU-0\\];", child)));
		EXPECT_EQ(folded_ns(folded, ""), folded_ns(folded, format("^%s(/child)?;", web)));
	}
}

CASE(cat_makes_a_recording)
{
	pid_t pid = spawn_in(cgroup_new("a"), load_mixed, NULL);
	struct command *cat;
	const char *folded;

	NL(START, A_U32(PID, pid), A_CLOCK(500));
	cat = command_start(ARGS("sh", "-c", "exec cat /dev/kprof >f"), NULL);
	WAIT_UNTIL(capture_get("default")->value[KPROF_A_READER_PID] &&
		   capture_get("default")->stats.samples > 50);
	NL(STOP, {});
	command_output(cat);

	folded = report_folded("f", "--mode", "wall");
	EXPECT_LT(0, folded_ns(folded, "^record_test;.*;load_mixed;burn_ns;spin$"));
	EXPECT_LT(0, folded_ns(folded, ";load_mixed;sleep_ns;.*;do_nanosleep;.*\\[sleep\\]$"));
}

NAMED after_the_gap(void *unused)
{
	prctl(PR_SET_NAME, "latecomer");
	burn_ns(200 * MS);
}

CASE(a_stopped_reader_loses_nothing_in_silence)
{
	const char *cgroup = cgroup_new("a"), *cpu_stat = cgroup_file(cgroup, "cpu.stat"), *folded;
	int64_t usage, wall, lost;
	struct command *recorder;
	json_t *json;
	pid_t storm;

	recorder = record_start("-G", cgroup, "-F", "1000", "--buffer-size", "64K",
				"--off-cpu-thresh", "0", "-o", "f");
	kill(recorder->pid, SIGSTOP);
	storm = spawn_in(cgroup, load_storm, ON_CPU(1));
	sleep_ns(3 * SEC);
	kill_and_reap(storm);
	kill(recorder->pid, SIGCONT);
	WAIT_UNTIL(captures_count() && !nl_last.replies[nl_last.nr_replies - 1].stats.unread_bytes);
	reap(spawn_in(cgroup, after_the_gap, NULL));
	record_stop(recorder);
	usage = file_value(cpu_stat, "usage_usec") * US;

	json = report_json("f");
	wall = json_thread_sum(json, -1, "wall_ns");
	lost = json_number(json, "lost_ns");
	folded = report_folded("f", "--mode", "wall");
	EXPECT_LT(6 * SEC, wall);
	EXPECT_LT(3 * SEC, lost);
	EXPECT_LT(0, json_number(json, "lost_samples"));
	EXPECT_NEAR(lost, folded_ns(folded, "\\[lost\\]"), lost / 100);
	EXPECT_NEAR(wall, folded_ns(folded, ""), wall / 50);
	EXPECT_NEAR(usage, folded_ns(report_folded("f", "--mode", "cpu"), ""), usage / 20);
	EXPECT_LT(0, folded_ns(folded, "^latecomer;.*;after_the_gap;burn_ns;spin$"));
	EXPECT_CONTAINS(recorder->err, "lost");
}

static bool reports_a_sample(const char *path)
{
	struct command *report = profctl_try("report", "--format", "folded", path);

	return !report->status && folded_ns(report->out, ";load_spin;spin$");
}

CASE(sigkill_ends_the_capture_and_leaves_a_file_that_opens)
{
	pid_t pid = spawn_in(cgroup_new("a"), load_spin, NULL);
	size_t before = captures_count();
	struct command *recorder = record_start("-p", format("%d", pid), "-o", "f");

	EXPECT_EQ(before + 1, captures_count());
	sleep_ns(SEC);
	WAIT_UNTIL(reports_a_sample("f"));
	kill_and_reap(recorder->pid);
	WAIT_UNTIL(captures_count() == before);
	EXPECT_TRUE(reports_a_sample("f"));
}

CASE(a_bad_path_or_rate_is_an_error_and_starts_nothing)
{
	struct command *path = profctl_start("start", "--cgroup", "/no/such/cgroup");
	struct command *rate = profctl_start("start", "-a", "-F", "10001");

	EXPECT_EQ(1, command_wait(path)->status);
	EXPECT_CONTAINS(path->err, "/no/such/cgroup");
	EXPECT_NE(0, command_wait(rate)->status);
	EXPECT_CONTAINS(rate->err, "10000");
	EXPECT_FALSE(capture_exists("default"));
}

CASES_MAIN
