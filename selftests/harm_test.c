// SPDX-License-Identifier: GPL-2.0-only
/* The profiled program must not notice: it fares the same with a capture as without one. */
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "lib/files.h"
#include "lib/harness.h"

/* The kernel frees tasks by RCU and charges in batches, so a peak varies by this much. */
#define PEAK_NOISE (768 << 10)
/* A fault shows every time. A host that stalls a CPU, and with it RCU, does not. */
#define TRIES 3

enum watcher {
	NOBODY,
	RECORDER,
	HUNG_RECORDER,
	NR_WATCHERS
};

static const char *const watcher_names[] = { "nobody", "a recorder", "a hung recorder" };

struct outcome_of_run {
	int status;
	long long peak;
	unsigned long free_blocks;
	bool unmounted;
};

static const char *script;

/* The bound is half a second, which a kernel that is several times as slow cannot keep. */
static int64_t release_time(void)
{
	return shrunk(1000) == 1000 ? SEC / 2 : 2 * SEC;
}

static void run_script(void *unused)
{
	MUST(dup2(MUST(open("/dev/null", O_WRONLY)), 1));
	execl("/bin/sh", "sh", "-ec", script, NULL);
	die("running sh: %m");
}

static unsigned long free_blocks(void)
{
	struct statvfs fs;

	MUST(statvfs("small", &fs));
	return fs.f_bfree;
}

static struct outcome_of_run run(enum watcher watcher)
{
	static int serial;
	const char *cgroup = cgroup_new(format("try%d", serial++));
	struct command *recorder = NULL;
	struct outcome_of_run outcome;
	unsigned long empty;
	int64_t deadline;

	write_file(cgroup_file(cgroup, "memory.max"), "8M");
	mount_tmpfs("small", "256k");
	empty = free_blocks();
	if (watcher != NOBODY)
		recorder = record_start("-G", cgroup, "-o", "f");
	if (watcher == HUNG_RECORDER)
		MUST(kill(recorder->pid, SIGSTOP));

	outcome.status = reap(spawn_in(cgroup, run_script, NULL));
	if (access(cgroup_file(cgroup, "memory.peak"), F_OK)) {
		note("this kernel keeps no peak of memory: only memory.max is checked");
		outcome.peak = 0;
	} else {
		outcome.peak = file_value(cgroup_file(cgroup, "memory.peak"), "");
	}
	for (deadline = now_ns() + release_time();; sleep_ns(10 * MS)) {
		bool last = now_ns() > deadline;

		outcome.free_blocks = free_blocks();
		outcome.unmounted = outcome.free_blocks == empty && !umount("small");
		if (outcome.unmounted || last)
			break;
	}
	if (!outcome.unmounted)
		MUST(umount2("small", MNT_DETACH));

	if (recorder) {
		MUST(kill(recorder->pid, SIGCONT));
		record_stop(recorder);
	}
	note("with %s: status %d, a peak of %lld KiB, %lu blocks free, %s", watcher_names[watcher],
	     outcome.status, outcome.peak >> 10, outcome.free_blocks,
	     outcome.unmounted ? "unmounted" : "busy");
	return outcome;
}

static bool fares_the_same(enum watcher watcher, const struct outcome_of_run *alone)
{
	for (int i = 0; i < TRIES; i++) {
		struct outcome_of_run watched = run(watcher);

		if (watched.status == alone->status && watched.peak <= alone->peak + PEAK_NOISE &&
		    watched.free_blocks == alone->free_blocks && watched.unmounted)
			return true;
	}
	return false;
}

static void compare(struct __test_metadata *_metadata, const char *commands)
{
	struct outcome_of_run alone = { .status = -1 };

	if (!cgroups_enable("memory"))
		SKIP(return, "needs the memory controller");
	copy_workload("unkind");
	script = commands;
	for (int i = 0; i < TRIES && alone.status; i++)
		alone = run(NOBODY);
	ASSERT_EQ(0, alone.status);
	ASSERT_TRUE(alone.unmounted);
	EXPECT_TRUE(fares_the_same(RECORDER, &alone));
	EXPECT_TRUE(fares_the_same(HUNG_RECORDER, &alone));
}

CASE(threads_and_processes_that_come_and_go_under_a_tight_limit)
{
	compare(_metadata,
		format("./unkind threads %d; ./unkind forks %d", shrunk(2000), shrunk(100)));
}

/*
 * Neither a lock nor access for writing may outlive its process, even for a moment. The file
 * system has room for one padded copy of the program, which gets half a second to be freed.
 */
CASE(locked_and_deleted_files_thousands_of_mappings_and_pages_that_flip)
{
	compare(_metadata,
		format("cd small; for i in 1 2 3; do cp ../unkind $i; fallocate -l 200k $i;"
		       "../unkind lock $i; ../unkind lock $i; ./$i compute 0 10000000; rm $i;"
		       "sleep %g; done; ../unkind vmas %d 100; ../unkind serve %d 4 flip; rm *",
		       (double)release_time() / SEC, shrunk(4000), shrunk(1000)));
}

#define MANY_VMAS 60000

static void map_for_ever(void *sleeps)
{
	long page = getpagesize(), vmas = shrunk(MANY_VMAS);
	char *area = mmap(NULL, vmas * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rusage usage;

	pin(0, 1);
	for (long i = 0; i < vmas; i += 2)
		MUST(mprotect(area + i * page, page, PROT_READ));
	for (int i = 0;; i++) {
		/* Code, so that the set keeps changing. */
		void *code = mmap(NULL, (1 + i % 7) * page, i % 2 ? PROT_EXEC : PROT_READ,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);

		spin(100000);
		MUST(munmap(code, (1 + i % 7) * page));
		getrusage(RUSAGE_THREAD, &usage);
		*(volatile long *)sleeps = usage.ru_nvcsw + 1;
	}
}

/* It has one thread and never blocks by itself, so each sleep would be a wait for the module. */
CASE(a_large_process_never_sleeps_for_its_own_mmap_lock)
{
	volatile long *sleeps = shared_zalloc(sizeof(*sleeps));
	pid_t pid = spawn_in(cgroup_new("a"), map_for_ever, (void *)sleeps);
	struct stream *s;
	long before;

	WAIT_UNTIL(*sleeps);
	s = stream_start(A_U32(PID, pid), A_CLOCK(500), A_U32(READER_FLAGS, KPROF_ATTACH_UNWINDS));
	before = *sleeps;
	stream_read_for(s, SEC / 2);
	stream_checkpoint(s);
	stream_read_for(s, SEC / 2);
	EXPECT_EQ(before, *sleeps);
	EXPECT_LT(50, stream_count(s, KPROF_RECORD_SAMPLE));
}

CASES_MAIN_WITHOUT_DEBUG_FILES
