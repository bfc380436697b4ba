// SPDX-License-Identifier: GPL-2.0-only
/*
 * Everything at once. The kernel's own checks are the main judge; besides, every record must keep
 * the rules, and every actor must get on. KPROF_SEED seeds it and KPROF_SECONDS sets its length.
 */
#include <signal.h>
#include <sys/prctl.h>

#include "lib/harness.h"
#include "lib/mapped.h"
#include "lib/module.h"

#define NR_NAMES   3
#define NR_CGROUPS 4
#define NR_VICTIMS 8
#define NMI_EVENT  A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1000)
#define NESTED	   "/sys/module/kprof_nmi/parameters/nested"

struct board {
	volatile bool stop;
	pid_t victims[NR_VICTIMS];
	unsigned long steps[16], records;
};

static struct board *shared;
static unsigned int seed;
static int64_t length;
static const char *top;

static unsigned int pick(unsigned int count)
{
	return random() % count;
}

static const char *any_name(void)
{
	return format(CAPTURE "%u", pick(NR_NAMES));
}

static const char *any_cgroup(void)
{
	return format("%s/%u", top, pick(NR_CGROUPS));
}

static struct attr any_target(uint32_t *pid)
{
	static const uint16_t types[] = { KPROF_A_PID, KPROF_A_TID, KPROF_A_EXEC_PID };

	*pid = shared->victims[pick(NR_VICTIMS)] ?: getpid();
	switch (pick(8)) {
	case 0:
		return A_FLAG(ALL);
	case 1 ... 2:
		return A_STR(CGROUP_PATH, top);
	case 3 ... 4:
		return A_STR(CGROUP_PATH, any_cgroup());
	default:
		return (struct attr){ types[pick(3)], sizeof(*pid), pid };
	}
}

/* Losing a race is no fault, but each way to lose has its own error. */
static void tolerate(int err)
{
	if (err && err != -ENOENT && err != -ESRCH && err != -EEXIST && err != -EBUSY &&
	    !strstr(nl_last.message, "has stopped"))
		die("%s: %s", strerror(-err), nl_last.message);
}

static int start_any(const char *name, struct attr extra)
{
	static const int64_t thresholds[] = { 0, MS, 10 * MS };
	uint32_t pid;

	return nl_do(START, A_STR(NAME, name), any_target(&pid), A_CLOCK(20 + pick(100)), NMI_EVENT,
		     A_U32(FLAGS, pick(4) | (pick(4) ? 0 : KPROF_CAPTURE_CODE_PAGE_SIZE)),
		     A_U64(THRESH_NS, thresholds[pick(3)]), A_U32(CALL_GRAPH, pick(3)),
		     A_U32(MAX_DEPTH, 1 + pick(40)),
		     A_U32(RING_SIZE, KPROF_MIN_RING_SIZE << pick(3)),
		     A_U32(MAX_THREADS, pick(4) ? 10000 : 1 + pick(8)),
		     A_U64(DELAY_NS, pick(8) ? 0 : pick(100) * MS), extra);
}

static void control(void)
{
	struct attr name = A_STR(NAME, any_name());
	uint32_t pid;

	switch (pick(12)) {
	case 0 ... 3:
		return tolerate(start_any(any_name(),
					  pick(4) ? (struct attr){} : A_STR(CPUS, "0")));
	case 4:
		return tolerate(nl_do(STOP, name));
	case 5:
		return tolerate(nl_do(STOP, name, A_FLAG(DISCARD)));
	case 6 ... 7:
		return tolerate(nl_do(ADD_TARGETS, name, any_target(&pid)));
	case 8:
		return tolerate(nl_do(DEL_TARGETS, name, any_target(&pid)));
	case 9:
		tolerate(nl_dump(GET_TARGETS, name));
		tolerate(nl_do(GET, name));
		return tolerate(nl_dump(GET, {}));
	default:
		sleep_ns(pick(200) * MS);
	}
}

static void read_a_while(void)
{
	struct stream *s = stream_open();
	int err = device_attach(s->fd, any_name(), pick(2) ? KPROF_ATTACH_UNWINDS : 0);

	tolerate(err);
	for (int i = pick(12); !err && i && !s->ended; i--) {
		if (!pick(3))
			ioctl(s->fd, KPROF_IOC_CHECKPOINT);
		stream_read_for(s, (1 + pick(30)) * MS);
	}
	for_each_record(s, FILE, file, file)
		close(ioctl(s->fd, KPROF_IOC_OPEN_FILE, &(struct kprof_open_file){ file->id }));
	__sync_fetch_and_add(&shared->records, s->nr_records);
	stream_close(s);
	sleep_ns(pick(20) * MS);
}

/* A false tail may spoil the data, so this reader has a capture of its own and judges no record. */
static void scribble(void)
{
	static uint64_t buf[KPROF_MAX_RECORD / 8];
	struct stream *s = stream_open();
	int err = start_any(CAPTURE "-scribbled", A_U32(READER_FD, s->fd));
	struct kprof_header header;
	struct mapped ring;

	tolerate(err);
	s->header = &header;
	if (!err && !ioctl(s->fd, KPROF_IOC_HEADER, &header) &&
	    !mapped_open(&ring, s, pick(header.nr_cpus))) {
		for (int i = 0; i < 30; i++) {
			uint64_t near = mapped_head(&ring) + ring.size - pick(3 * ring.size);

			ring.tail->tail = pick(4) ? near & ~7ULL : (uint64_t)random() << pick(34);
			sleep_ns(pick(5) * MS);
			if (read(s->fd, buf, sizeof(buf)) < 0 && errno != EAGAIN &&
			    errno != EBADMSG)
				die("reading with a false tail: %m");
		}
		captures_discard(CAPTURE "-scribbled");
		ring.tail->tail = mapped_head(&ring);
		mapped_close(&ring);
	}
	captures_discard(CAPTURE "-scribbled");
	stream_close(s);
}

static void remap(void *unused)
{
	int fd = MUST(open("/proc/self/exe", O_RDONLY));

	for (int i = 0; i < 10; i++) {
		void *code = mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

		prctl(PR_SET_NAME, i % 2 ? "odd" : "even");
		spin(20000);
		munmap(code, 8192);
		sleep_ns(pick(2) * MS);
	}
}

static void exec_true(void *unused)
{
	execlp("true", "true", NULL);
	die("true: %m");
}

static void victim(void *unused)
{
	thread_start(remap, NULL);
	thread_start(pick(2) ? exec_true : load_mixed, NULL);
	if (!pick(4))
		spawn(remap, NULL);
	if (!pick(4))
		pthread_exit(NULL);
	load_storm(NULL);
}

static void churn(void)
{
	pid_t pid = spawn(victim, NULL);

	shared->victims[pick(NR_VICTIMS)] = pid;
	sleep_ns(pick(100) * MS);
	if (!pick(4)) {
		kill(pid, SIGSTOP);
		sleep_ns(pick(30) * MS);
	}
	kill_and_reap(pid);
}

static void shuffle_cgroups(void)
{
	pid_t pid = shared->victims[pick(NR_VICTIMS)];

	mkdir(cgroup_file(any_cgroup(), ""), 0755);
	/* Only a process that is still ours: the number may have passed to another. */
	if (pid && getsid(pid) == getsid(0))
		try_write_file(cgroup_file(any_cgroup(), "cgroup.procs"), format("%d", pid));
	rmdir(cgroup_file(any_cgroup(), ""));
	sleep_ns(pick(20) * MS);
}

static void hotplug(void)
{
	int cpu = 1 + pick(sysconf(_SC_NPROCESSORS_ONLN) - 1);

	if (cpu_set_online(cpu, false)) {
		sleep_ns(pick(100) * MS);
		if (!cpu_set_online(cpu, true))
			die("CPU %d did not come back", cpu);
	}
	sleep_ns(pick(1000) * MS);
}

static void (*const actors[])(void) = { control, control, read_a_while,	   read_a_while, scribble,
					churn,	 churn,	  shuffle_cgroups, hotplug };

static void act(void *arg)
{
	size_t index = (uintptr_t)arg;

	srandom(seed * ARRAY_SIZE(actors) + index);
	if (actors[index] == churn)
		cgroup_enter(top, 0);
	do {
		actors[index]();
		shared->steps[index]++;
	} while (!shared->stop);
}

/* Each CPU sends @hz to every other, and under emulation one can take a millisecond. */
static bool load_nmi_module(int hz)
{
	return module_load("kprof_nmi", format("hz=%d", hz));
}

CASE(commands_race_with_readers_processes_cgroups_and_hotplug)
{
	bool nmis = load_nmi_module(20);
	pid_t pids[ARRAY_SIZE(actors)];

	shared = shared_zalloc(sizeof(*shared));
	top = cgroup_new("race");
	note("seed %u", seed);
	for (uintptr_t i = 0; i < ARRAY_SIZE(actors); i++)
		pids[i] = spawn(act, (void *)i);
	sleep_ns(length * 2 / 3);
	WAIT_UNTIL(shared->records);
	shared->stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(actors); i++)
		EXPECT_EQ(0, reap(pids[i]));
	note("%lu commands, %lu records, %lu processes, %lu hotplugs",
	     shared->steps[0] + shared->steps[1], shared->records,
	     shared->steps[5] + shared->steps[6], shared->steps[8]);
	if (nmis)
		module_unload("kprof_nmi");
}

CASE(nmis_nest_over_ring_writers)
{
	const char *cgroup = cgroup_new("a");
	int64_t end = now_ns() + length / 6;
	uint64_t from_nmi = 0, over_kernel = 0;
	struct totals totals;
	struct stream *s;

	if (!load_nmi_module(600 / sysconf(_SC_NPROCESSORS_ONLN)))
		SKIP(return, "needs kprof_nmi.ko beside $KPROF_KO, which is for x86-64");
	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_CLOCK(500), NMI_EVENT, A_U64(THRESH_NS, 0),
			 A_U32(FLAGS, KPROF_CAPTURE_WAKERS), A_U32(RING_SIZE, 1 << 20));
	for (int cpu = 0; cpu < 2; cpu++)
		spawn_in(cgroup, load_storm, ON_CPU(cpu));
	WAIT_UNTIL((stream_read(s), file_value(NESTED, "") >= 20));
	/* The records are kept, so a long round would take all memory. */
	while (now_ns() < end && s->nr_records < 500000)
		stream_read_for(s, 20 * MS);
	stream_finish(s);
	note("%lld NMIs interrupted kprof", file_value(NESTED, ""));
	module_unload("kprof_nmi");

	for_each_record(s, SAMPLE, sample, sample) {
		from_nmi += sample->trace.event == 1;
		over_kernel += sample->trace.event == 1 && sample->trace.nr_kernel > 2;
	}
	note("%lu samples from NMIs, %lu with kernel stacks", from_nmi, over_kernel);
	EXPECT_LT(0, over_kernel);
	totals = stream_totals(s, -1);
	EXPECT_EQ(s->checkpoint->stats.samples, totals.samples);
	EXPECT_NEAR(totals.blocked + totals.ns[KPROF_STATE_RUNNABLE],
		    totals.wait_blocked + totals.wait_runnable + s->checkpoint->stats.lost_wait_ns,
		    totals.wall / 1000);
}

static void do_nothing(void *unused)
{
}

static void make_threads(void *count)
{
	for (;; ++*(volatile unsigned long *)count)
		thread_start(do_nothing, NULL);
}

CASE(the_top_rate_does_not_stall_thread_creation)
{
	volatile unsigned long *count = shared_zalloc(sizeof(*count));
	pid_t pid = spawn_in(cgroup_new("a"), make_threads, (void *)count);
	struct stream *s = stream_start(A_U32(PID, pid), A_CLOCK(KPROF_MAX_FREQ),
					A_U32(READER_FLAGS, KPROF_ATTACH_UNWINDS));
	unsigned long before = *count;

	for (int64_t end = now_ns() + length / 6; now_ns() < end && s->nr_records < 100000;)
		stream_read_for(s, 50 * MS);
	WAIT_UNTIL(*count > before + 10);
	stream_finish(s);
	note("%lu threads, %llu samples", *count - before, s->checkpoint->stats.samples);
	EXPECT_LT(0, s->checkpoint->stats.samples);
	EXPECT_EQ(0, s->checkpoint->stats.threads_missed);
}

int main(int argc, char **argv)
{
	seed = atoi(getenv("KPROF_SEED") ?: "1");
	length = atoi(getenv("KPROF_SECONDS") ?: "9") * SEC;
	suite_begin();
	return test_harness_run(argc, argv);
}
