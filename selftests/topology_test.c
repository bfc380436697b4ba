// SPDX-License-Identifier: GPL-2.0-only
/* What takes a special machine. "make test" gives it a guest with two nodes and nohz_full=1. */
#include "lib/files.h"
#include "lib/harness.h"

#define NUMA_KNOBS "/sys/kernel/debug/sched/numa_balancing/"
#define NOHZ_FULL  "/sys/devices/system/cpu/nohz_full"

NAMED inner(void)
{
	sleep_ns(700 * MS);
}

NAMED outer(void *unused)
{
	for (;;)
		inner();
}

/* The scan for NUMA hints is the work of a thread that runs. */
static void sleep_beside_a_spinner(void *unused)
{
	for (int i = 0; i < 8; i++)
		thread_start(outer, NULL);
	load_spin(NULL);
}

CASE(sleepers_keep_their_stacks_under_numa_balancing)
{
	const char *cgroup = cgroup_new("a"), *folded;
	struct command *recorder;
	long long before;

	if (count_matching("/sys/devices/system/node/node[0-9]*") < 2)
		SKIP(return, "needs two NUMA nodes");
	set_for_case("/proc/sys/kernel/numa_balancing", "1");
	/* Without these, as before 5.13 or without SCHED_DEBUG, the first scan comes after a second. */
	if (!access(NUMA_KNOBS, F_OK)) {
		set_for_case(NUMA_KNOBS "scan_delay_ms", "100");
		set_for_case(NUMA_KNOBS "scan_period_min_ms", "100");
		set_for_case(NUMA_KNOBS "scan_period_max_ms", "100");
	}
	recorder = record_start("-G", cgroup, "-o", "f");
	before = file_value("/proc/vmstat", "numa_pte_updates");
	spawn_in(cgroup, sleep_beside_a_spinner, NULL);
	WAIT_UNTIL(file_value("/proc/vmstat", "numa_pte_updates") > before + 8);
	sleep_ns(3 * SEC);
	record_stop(recorder);

	folded = report_folded("f", "--mode=offcpu", "--state=sleep");
	EXPECT_NEAR(folded_ns(folded, "do_nanosleep"),
		    folded_ns(folded, FROM_THE_ROOT ".*;outer;inner;.*do_nanosleep"), 1 * MS);
	EXPECT_LT(8 * 2 * SEC, folded_ns(folded, "do_nanosleep"));
}

/* perf counts samples from one tick to the next, and takes 400 for too many. */
CASE(a_cpu_without_ticks_is_sampled_evenly)
{
	struct totals totals;
	struct stream *s;
	pid_t pid;

	if (access(NOHZ_FULL, F_OK) || strcmp(read_file(NOHZ_FULL), "1\n"))
		SKIP(return, "needs nohz_full=1");
	pid = spawn_in(cgroup_new("a"), load_spin, ON_CPU(1));
	s = stream_start(A_U32(PID, pid), A_CLOCK(999));
	sleep_ns(2 * SEC);
	stream_finish(s);

	totals = stream_totals(s, pid);
	EXPECT_NEAR(totals.ns[KPROF_STATE_RUNNING], totals.sample_ns, totals.wall / 50);
	EXPECT_EQ(0, s->checkpoint->stats.events[0].throttles);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
