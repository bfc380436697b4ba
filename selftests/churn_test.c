// SPDX-License-Identifier: GPL-2.0-only
/* A recorder left on while distinct programs are run and deleted. KPROF_LONG=1 takes 10 minutes. */
#include <libgen.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "lib/files.h"
#include "lib/harness.h"

#define STEM	  "blip00000000"
#define NR_ROUNDS 3
/* In the short form. One round's programs hold more symbols than the recorder's cache of 12 MiB. */
#define MIN_RUNS     80
#define SYMBOL_BYTES (256 << 10)
/* A program is kept for a while after its exit, so a faster machine would hold more at once. */
#define PACE_NS (25 * MS)

struct program {
	char *bytes, *copy;
	size_t size;
	unsigned int runs;
};

struct usage {
	long long memory, table;
	size_t descriptors;
};

static struct program program_load(const char *name)
{
	int fd = MUST(open(format("%s/workloads/%s", dirname(realpath("/proc/self/exe", NULL)),
				  name),
			   O_RDONLY | O_CLOEXEC));
	struct program program = { .size = MUST(lseek(fd, 0, SEEK_END)) };

	program.bytes = zalloc(program.size);
	program.copy = zalloc(program.size);
	MUST(pread(fd, program.bytes, program.size, 0));
	return program;
}

static void run(void *path)
{
	execl(path, path, NULL);
	die("%s: %m", (char *)path);
}

/* The copy's file, build ID and function all bear one number. */
static void run_a_copy(struct program *program, const char *cgroup)
{
	char path[32], *at = memcpy(program->copy, program->bytes, program->size);
	const char *end = at + program->size;
	int fd;

	snprintf(path, sizeof(path), "disk/blip%08u", ++program->runs);
	while ((at = memmem(at, end - at, STEM, strlen(STEM))))
		memcpy(at, path + strlen("disk/"), strlen(STEM));
	fd = MUST(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755));
	MUST(write(fd, program->copy, program->size));
	close(fd);
	if (reap(spawn_in(cgroup, run, path)))
		die("%s failed", path);
	MUST(unlink(path));
}

static struct usage usage_now(void)
{
	const struct reply *capture = capture_get(CAPTURE);
	pid_t reader = capture->value[KPROF_A_READER_PID];

	return (struct usage){
		.memory = file_value(format("/proc/%d/status", reader), "RssAnon:") << 10,
		.table = capture->stats.table_bytes,
		.descriptors = count_descriptors(reader),
	};
}

/* Runs programs for this long or, with 0, runs MIN_RUNS of them at a steady pace. */
static struct usage peak_of_round(struct program *program, const char *cgroup, int64_t ns)
{
	struct usage peak = { 0 }, now;
	unsigned int runs = program->runs + MIN_RUNS;

	for (int64_t end = now_ns() + ns; now_ns() < end || program->runs < runs;) {
		int64_t next = now_ns() + (ns ? 0 : 10 * PACE_NS);

		for (int i = 0; i < 10; i++)
			run_a_copy(program, cgroup);
		sleep_ns(fmax(next - now_ns(), 0));
		now = usage_now();
		peak.memory = fmax(peak.memory, now.memory);
		peak.table = fmax(peak.table, now.table);
		peak.descriptors = fmax(peak.descriptors, now.descriptors);
	}
	note("after %u programs, at most %lld KiB, %zu descriptors and %lld KiB in the module",
	     program->runs, peak.memory >> 10, peak.descriptors, peak.table >> 10);
	return peak;
}

/* Returns how many stacks have a copy's function, or -1 if one has another copy's. */
static int count_rightly_named(char *folded)
{
	int count = 0;

	for (char *line; (line = strsep(&folded, "\n"));) {
		const char *function = strstr(line, ";in_blip");

		if (function && strncmp(line, function + strlen(";in_"), strlen(STEM)) != 0)
			return -1;
		count += !!function;
	}
	return count;
}

TEST_F_TIMEOUT(kprof, programs_that_come_and_go_leave_nothing_behind, 800)
{
	bool long_run = !strcmp(getenv("KPROF_LONG") ?: "", "1");
	const char *cgroup = cgroup_new("churn");
	struct program program = program_load(long_run ? "blip" : "fat_blip");
	struct usage idle, peaks[NR_ROUNDS];

	private_mounts();
	mount_tmpfs("disk", "64m");
	profctl("start", "--name", CAPTURE, "-G", cgroup, "--off-cpu-thresh=1", "-o", "f");
	idle = usage_now();
	for (int i = 0; i < NR_ROUNDS; i++)
		peaks[i] = peak_of_round(&program, cgroup, long_run ? 200 * SEC : 0);

	/* The first round fills the cache. Without eviction, each later one would add as much again. */
	EXPECT_LE(peaks[2].memory, peaks[1].memory + MIN_RUNS * SYMBOL_BYTES / 2);
	if (long_run) {
		EXPECT_GT(program.runs, 2000);
		EXPECT_LE(peaks[2].memory, peaks[1].memory * 1.1 + (1 << 20));
		EXPECT_LE(peaks[2].table, peaks[1].table * 1.5);
		EXPECT_LE(peaks[2].descriptors, peaks[1].descriptors * 1.5);
	}
	EXPECT_LT(peaks[2].memory, 50 << 20);

	WAIT_UNTIL(!umount("disk"));
	WAIT_UNTIL(usage_now().descriptors <= idle.descriptors);
	WAIT_UNTIL(usage_now().table <= idle.table + peaks[2].table / 10);
	profctl("stop", "--name", CAPTURE);
	EXPECT_GE(count_rightly_named(report_folded("f", "--state=sleep", "--mode=offcpu")),
		  (int)program.runs * 9 / 10);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
