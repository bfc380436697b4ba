// SPDX-License-Identifier: GPL-2.0-only
/* A slow disk is told from memory pressure, though both are the same reads of the same disk. */
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "lib/files.h"
#include "lib/harness.h"
#include "lib/module.h"

#define DISK	  "/dev/nullb0"
#define CONFIG	  "config/nullb/nullb0"
#define PAGE	  4096
#define FILE_SIZE (16 << 20)
#define ROUNDS	  24

struct scene {
	const char *name, *line; /* a regular expression for its cause and object */
	void (*work)(int fd, int round);
	struct gate start, done;
	pid_t pid;
	int64_t waited;
};

static char *mapping;

static void run(const char *const *argv)
{
	command_output(command_start(argv, NULL));
}

static bool load_null_blk(const char *parameter)
{
	module_unload("null_blk");
	return module_probe("null_blk", parameter, "gb=1", "irqmode=2", "completion_nsec=30000000");
}

static bool add_disk(void)
{
	if (!load_null_blk("memory_backed=1"))
		return false;
	if (!access("/sys/module/null_blk/parameters/memory_backed", F_OK))
		return true;

	/* Linux 5.10 has that setting only in configfs. */
	load_null_blk("nr_devices=0");
	MUST(mkdir("config", 0755));
	MUST(mount("none", "config", "configfs", 0, NULL));
	MUST(mkdir(CONFIG, 0755));
	write_file(CONFIG "/memory_backed", "1");
	write_file(CONFIG "/power", "1");
	return true;
}

/* Returns a file on it, none of which is in memory. */
static int use_slow_disk(void)
{
	int fd;

	private_mounts();
	if (!add_disk())
		return -1;
	run(ARGS("mkfs.ext4", "-q", "-b", "4096", "-N", "64", "-O", "^resize_inode", "-E",
		 "lazy_journal_init,nodiscard", DISK, "40M"));
	MUST(mkdir("mnt", 0755));
	MUST(mount(DISK, "mnt", "ext4", 0, "noinit_itable"));
	fd = MUST(open("mnt/wal", O_CREAT | O_RDWR, 0600));
	MUST(write(fd, zalloc(FILE_SIZE), FILE_SIZE));
	MUST(fsync(fd));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	mapping = mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	MUST(madvise(mapping, FILE_SIZE, MADV_RANDOM));
	return fd;
}

static void give_up_disk(int fd)
{
	cgroups_remove();
	MUST(munmap(mapping, FILE_SIZE));
	close(fd);
	MUST(umount("mnt"));
	if (!rmdir(CONFIG))
		MUST(umount("config"));
	module_unload("null_blk");
}

static void read_page(int fd, int round)
{
	char page[PAGE];

	MUST(pread(fd, page, PAGE, (1 << 20) + round * 16 * PAGE));
}

static void commit(int fd, int round)
{
	MUST(pwrite(fd, zalloc(PAGE), PAGE, 0));
	MUST(round % 3 ? fdatasync(fd) : fsync(fd));
}

static void fault(int fd, int round)
{
	(void)*(volatile char *)&mapping[(8 << 20) + round * 16 * PAGE];
}

NAMED all_rounds(struct scene *scene, int fd)
{
	for (int round = 0; round < ROUNDS; round++)
		scene->work(fd, round);
}

static void actor(void *arg)
{
	struct scene *scene = arg;
	int fd = open("mnt/wal", O_RDWR);

	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	set_name(scene->name);
	set_policy(0, SCHED_FIFO);
	gate_post(&scene->done);
	gate_wait(&scene->start);
	scene->waited -= off_cpu_ns();
	all_rounds(scene, fd);
	scene->waited += off_cpu_ns();
	gate_post(&scene->done);
	gate_wait(&scene->start);
}

static void cast(const char *cgroup, struct scene *scenes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		scenes[i].pid = spawn_in(cgroup, actor, &scenes[i]);
		gate_wait(&scenes[i].done);
		wait_asleep(scenes[i].pid);
	}
}

/* Returns the folded stacks. */
static const char *play(const char *cgroup, struct scene *scenes, size_t count)
{
	struct command *recorder = record_start("-G", cgroup, "-o", "f");

	/* It reads the cgroups' counters only once sampling is live. */
	sleep_ns(300 * MS);
	for (size_t i = 0; i < count; i++)
		gate_post(&scenes[i].start);
	for (size_t i = 0; i < count; i++) {
		gate_wait(&scenes[i].done);
		wait_asleep(scenes[i].pid);
	}
	record_stop(recorder);
	return report_folded("f", "--mode", "offcpu", "--by", "thread,cause,object");
}

/* Its own clock also runs while it waits for a CPU: for some of its runnable time, or all. */
static bool is_explained(const char *folded, const struct scene *scene)
{
	char *line = format("^%s;%s", scene->name, scene->line);
	int64_t runnable = json_thread_sum(report_json("f"), scene->pid, "runnable_ns");
	int64_t least = scene->waited - runnable, got = folded_ns(folded, line);

	note("%s is %ld, for %ld to %ld", line, got, least, scene->waited);
	if (got >= least * 0.95 && got <= scene->waited * 1.05 && least > ROUNDS * 5 * MS)
		return true;
	note("%s", folded);
	return false;
}

CASE(a_slow_disk_is_storage_with_the_file_or_else_the_disk)
{
	struct scene *scenes = shared_zalloc(3 * sizeof(*scenes));
	char *file = format("\\[storage];%s/mnt/wal;", getcwd(NULL, 0));
	int fd = use_slow_disk();
	const char *cgroup = cgroup_new("a"), *folded;

	if (fd < 0)
		SKIP(return, "needs null_blk");
	scenes[0] = (struct scene){ "reader", file, read_page };
	scenes[1] = (struct scene){ "committer", file, commit };
	scenes[2] = (struct scene){ "faulter", "\\[storage];" DISK ";", fault };
	cast(cgroup, scenes, 3);
	folded = play(cgroup, scenes, 3);
	give_up_disk(fd);

	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(is_explained(folded, &scenes[i]));
}

static int64_t memory_stall_ns(const char *cgroup)
{
	return atoll(strstr(read_file(cgroup_file(cgroup, "memory.pressure")), "total=") + 6) * US;
}

/* Each round takes a large step through a part of the file that is twice its memory.max. */
#define HOT_SIZE  (6 << 20)
#define HOT_STEP  (128 << 10)
#define HOT_STEPS (HOT_SIZE / HOT_STEP)

static void thrash_mapped(int fd, int round)
{
	static char *hot;

	hot = hot ?: mmap(NULL, HOT_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	for (int step = 2 * round; step < 2 * round + 2; step++) {
		for (int at = 0; at < HOT_STEP; at += PAGE)
			(void)*(volatile char *)&hot[step % HOT_STEPS * HOT_STEP + at];
	}
}

static void thrash_read(int fd, int round)
{
	static char block[HOT_STEP];

	for (int step = 2 * round; step < 2 * round + 2; step++)
		MUST(pread(fd, block, HOT_STEP, step % HOT_STEPS * HOT_STEP));
}

/* The first reading of a page is no refault. */
static void warm_up(void *scene)
{
	all_rounds(scene, MUST(open("mnt/wal", O_RDONLY)));
}

static json_t *cgroup_entry(json_t *report, const char *cgroup)
{
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(report, "cgroups"), i, entry) {
		if (!strcmp(cgroup, json_string_value(json_object_get(entry, "cgroup"))))
			return entry;
	}
	die("%s is not in the report", cgroup);
}

static void check_thrash(struct __test_metadata *_metadata, void (*work)(int fd, int round))
{
	struct scene *scene = shared_zalloc(sizeof(*scene));
	const char *cgroup = cgroup_new("a"), *stat = cgroup_file(cgroup, "memory.stat"), *folded;
	int64_t stalled, refaults;
	json_t *entry;
	int fd;

	if (!cgroups_enable("memory") || access(cgroup_file(cgroup, "memory.pressure"), F_OK))
		SKIP(return, "needs the memory controller and PSI");
	fd = use_slow_disk();
	if (fd < 0)
		SKIP(return, "needs null_blk");
	write_file(cgroup_file(cgroup, "memory.max"), format("%d", HOT_SIZE / 2));
	*scene = (struct scene){ "victim", "\\[memory];", work };
	ASSERT_EQ(0, reap(spawn_in(cgroup, warm_up, scene)));
	/* Until this flushes its counters, the cgroup looks empty and may lose shadow entries. */
	read_file(stat);
	ASSERT_EQ(0, reap(spawn_in(cgroup, warm_up, scene)));
	cast(cgroup, scene, 1);
	stalled = -memory_stall_ns(cgroup);
	refaults = -file_value(stat, "workingset_refault_file");
	folded = play(cgroup, scene, 1);
	stalled += memory_stall_ns(cgroup);
	refaults += file_value(stat, "workingset_refault_file");
	entry = cgroup_entry(report_json("f"), cgroup);
	give_up_disk(fd);

	EXPECT_TRUE(is_explained(folded, scene));
	EXPECT_NEAR(stalled, json_number(entry, "memory_some_ns"), stalled * 0.05);
	/* The kernel brings this counter up to date in batches. */
	EXPECT_NEAR(refaults, json_number(entry, "refaults"), 256);
	EXPECT_GT(refaults, HOT_SIZE / PAGE / 2);
}

CASE(thrashing_a_mapped_file_is_memory)
{
	check_thrash(_metadata, thrash_mapped);
}

CASE(so_is_thrashing_by_read)
{
	check_thrash(_metadata, thrash_read);
}

static const char *limited;

/* The kernel's penalty grows fast with the excess, so this stops once it has been felt. */
static void allocate(int fd, int round)
{
	const char *high = cgroup_file(limited, "memory.high");
	int64_t until = off_cpu_ns() + 600 * MS;

	if (round)
		return;
	/* Or khugepaged may take its mmap_lock, which is a wait of another kind. */
	MUST(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	write_file(high, "8M");
	while (off_cpu_ns() < until)
		memset(zalloc(64 << 10), 1, 64 << 10);
	write_file(high, "max");
}

CASE(memory_high_is_memory)
{
	struct scene *scene = shared_zalloc(sizeof(*scene));
	const char *cgroup = cgroup_new("a"), *folded;

	if (!cgroups_enable("memory"))
		SKIP(return, "needs the memory controller");
	write_file(cgroup_file(cgroup, "memory.swap.max"), "0");
	limited = cgroup;
	*scene = (struct scene){ "victim", "\\[memory];", allocate };
	cast(cgroup, scene, 1);
	folded = play(cgroup, scene, 1);

	EXPECT_TRUE(is_explained(folded, scene));
	EXPECT_EQ(file_value(cgroup_file(cgroup, "memory.events"), "high"),
		  json_number(cgroup_entry(report_json("f"), cgroup), "memory_high"));
}

CASES_MAIN_WITHOUT_DEBUG_FILES
