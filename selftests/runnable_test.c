// SPDX-License-Identifier: GPL-2.0-only
/* Why a runnable thread did not run. Only the victim is recorded, never its neighbours. */
#include "lib/files.h"
#include "lib/harness.h"

#define WINDOW (3 * SEC)

struct neighbour {
	const char *name, *cgroup;
	int cpu;
	struct gate ready;
	pid_t pid;
};

static void neighbour_main(void *arg)
{
	struct neighbour *neighbour = arg;

	set_name(neighbour->name);
	pin(0, neighbour->cpu);
	gate_post(&neighbour->ready);
	load_spin(NULL);
}

static struct neighbour *neighbour_start(const char *name, int weight, int cpu)
{
	struct neighbour *neighbour = shared_zalloc(sizeof(*neighbour));

	*neighbour = (struct neighbour){ name, cgroup_new(name), cpu };
	write_file(cgroup_file(neighbour->cgroup, "cpu.weight"), format("%d", weight));
	neighbour->pid = spawn_in(neighbour->cgroup, neighbour_main, neighbour);
	gate_wait(&neighbour->ready);
	return neighbour;
}

static int64_t cpu_stat_ns(const char *cgroup, const char *key)
{
	return file_value(cgroup_file(cgroup, "cpu.stat"), key) * US;
}

static const char *causes(void)
{
	return report_folded("f", "--state", "runnable", "--by", "cause,object,culprit");
}

static int64_t lost_to(const char *folded, const struct neighbour *neighbour)
{
	return folded_ns(folded, format("^\\[cpu];%s;%s;", neighbour->cgroup, neighbour->name));
}

static int64_t ran(const struct neighbour *neighbour)
{
	return cpu_stat_ns(neighbour->cgroup, "usage_usec");
}

/* Records a victim that is always runnable, and so loses all that the two neighbours run. */
static void check_shares(struct __test_metadata *_metadata, const char *cgroup, int64_t window,
			 const struct neighbour *heavy, const struct neighbour *light)
{
	struct command *recorder = record_start("-G", cgroup, "-o", "f");
	double heavy_ran = -ran(heavy), light_ran = -ran(light), elapsed = -now_ns(), both;
	const char *folded;

	sleep_ns(window);
	heavy_ran += ran(heavy);
	light_ran += ran(light);
	elapsed += now_ns();
	record_stop(recorder);

	folded = causes();
	both = lost_to(folded, heavy) + lost_to(folded, light);
	EXPECT_NEAR(75, 100 * heavy_ran / (heavy_ran + light_ran), 5);
	EXPECT_NEAR(100 * heavy_ran / (heavy_ran + light_ran), 100 * lost_to(folded, heavy) / both,
		    5);
	EXPECT_NEAR(100 * (heavy_ran + light_ran) / elapsed,
		    100 * both / json_number(report_json("f"), "duration_ns"), 5);
	EXPECT_NEAR(0, 100.0 * folded_ns(folded, "^\\[cpu];\\[none]") / folded_ns(folded, ""), 2);
}

static const char *victim_cgroup(int weight)
{
	const char *cgroup = cgroup_new("victim");

	if (sysconf(_SC_NPROCESSORS_ONLN) < 2 || !cgroups_enable("cpu"))
		return NULL;
	pin(0, 0);
	write_file(cgroup_file(cgroup, "cpu.weight"), format("%d", weight));
	return cgroup;
}

#define NEEDS "needs two CPUs and the cpu controller"

CASE(long_waits_are_shared_between_neighbours)
{
	const char *cgroup = victim_cgroup(2);

	if (!cgroup)
		SKIP(return, NEEDS);
	spawn_in(cgroup, load_spin, ON_CPU(1));
	/* A share within 5 points takes over a thousand instants, and a wait has at most 128. */
	check_shares(_metadata, cgroup, 5 * WINDOW, neighbour_start("heavy", 300, 1),
		     neighbour_start("light", 100, 1));
}

CASE(short_waits_are_too)
{
	const char *cgroup = victim_cgroup(400);

	if (!cgroup)
		SKIP(return, NEEDS);
	spawn_in(cgroup, load_spin, ON_CPU(1));
	/* These have one instant in 10 ms, and are half of the time. */
	check_shares(_metadata, cgroup, 10 * WINDOW, neighbour_start("heavy", 300, 1),
		     neighbour_start("light", 100, 1));
}

CASE(a_wait_that_moves_is_shared_between_the_cpus)
{
	const char *cgroup = victim_cgroup(1), *folded;
	struct neighbour *neighbours[2];
	struct command *recorder;
	double took[2] = {};
	pid_t victim;

	if (!cgroup)
		SKIP(return, NEEDS);
	victim = spawn_in(cgroup, load_spin, ON_CPU(1));
	neighbours[0] = neighbour_start("near", 50, 0);
	neighbours[1] = neighbour_start("far", 1000, 1);
	MUST(kill(neighbours[0]->pid, SIGSTOP));
	MUST(kill(victim, SIGSTOP));
	recorder = record_start("-G", cgroup, "-o", "f");
	/* What a neighbour runs between a move and a reading would be missing from the answer. */
	set_policy(0, SCHED_FIFO);
	MUST(kill(neighbours[0]->pid, SIGCONT));
	MUST(kill(victim, SIGCONT));

	/* It hardly runs, so most moves come in the middle of a wait. */
	for (int i = 0, cpu = 1; i < 8; i++, cpu = !cpu) {
		pin(victim, cpu);
		took[cpu] -= ran(neighbours[cpu]);
		/* Long beside a move and its readings, which are slow under KASAN. */
		sleep_ns(cpu ? 1200 * MS : 400 * MS);
		took[cpu] += ran(neighbours[cpu]);
	}
	for (int cpu = 0; cpu < 2; cpu++)
		MUST(kill(neighbours[cpu]->pid, SIGKILL));
	record_stop(recorder);

	folded = causes();
	for (int cpu = 0; cpu < 2; cpu++)
		EXPECT_NEAR(took[cpu], lost_to(folded, neighbours[cpu]),
			    (took[0] + took[1]) * 0.05);
}

/* The limit is that of @limited, which may be an ancestor. */
static void check_quota(struct __test_metadata *_metadata, const char *cgroup, const char *limited,
			double within)
{
	struct command *recorder = record_start("-G", cgroup, "-o", "f");
	int64_t throttled;
	pid_t victim;

	write_file(cgroup_file(limited, "cpu.max"), "20000 100000");
	victim = spawn_in(cgroup, load_spin, ON_CPU(1));
	sleep_ns(WINDOW * 2 / 3);
	kill_and_reap(victim);
	write_file(cgroup_file(limited, "cpu.max"), "max");
	record_stop(recorder);

	throttled = cpu_stat_ns(limited, "throttled_usec");
	EXPECT_GT(throttled, WINDOW / 4);
	EXPECT_NEAR(throttled, folded_ns(causes(), format("^\\[quota];%s;\\[none];", limited)),
		    throttled * within);
}

CASE(quota_time_is_that_of_cpu_stat)
{
	const char *cgroup = victim_cgroup(100);

	if (!cgroup)
		SKIP(return, NEEDS);
	check_quota(_metadata, cgroup, cgroup, 0.05);
}

CASE(a_quota_on_an_ancestor_is_told_from_a_neighbour)
{
	const char *limited = victim_cgroup(100), *cgroup;
	struct neighbour *neighbour;

	if (!limited)
		SKIP(return, NEEDS);
	write_file(cgroup_file(limited, "cgroup.subtree_control"), "+cpu");
	cgroup = cgroup_new("victim/container");
	neighbour = neighbour_start("batch", 100, 1);
	check_quota(_metadata, cgroup, limited, 0.1);
	EXPECT_GT(lost_to(causes(), neighbour), WINDOW / 20);
}

static void napper(void *unused)
{
	pin(0, 1);
	for (int i = 0; i < 40; i++)
		sleep_ns(12 * MS);
}

CASE(the_time_that_an_idle_cpu_takes_is_wakeup)
{
	const char *cgroup = victim_cgroup(100);
	int64_t naps = 0, idle = 0, latency = 0;
	struct stream *s;

	if (!cgroup)
		SKIP(return, NEEDS);
	s = stream_start(A_STR(CGROUP_PATH, cgroup));
	reap(spawn_in(cgroup, napper, NULL));
	stream_finish(s);

	for_each_record(s, WAIT, wait, wait) {
		const struct kprof_share *share = (const void *)wait + wait->shares_offset;

		naps += wait->call == KPROF_CALL_SLEEP;
		idle += wait->call == KPROF_CALL_SLEEP && wait->nr_shares == 1 &&
			share->kind == KPROF_SHARE_WAKEUP;
		for (int i = 0; i < wait->nr_shares; i++)
			latency += share[i].kind == KPROF_SHARE_WAKEUP ? share[i].ns : 0;
	}
	EXPECT_EQ(40, naps);
	/* The kernel's own threads use that CPU now and then. */
	EXPECT_GT(idle, naps / 2);
	stream_save(s, "f");
	EXPECT_NEAR(latency, folded_ns(causes(), "^\\[wakeup];\\[none];\\[none];"),
		    latency / 100 + 5 * US);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
