// SPDX-License-Identifier: GPL-2.0-only
/* The resolver, fed made-up records: what it gives out, in which order, and what it keeps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "resolve/resolver.h"
#include "symbols/binary.h"
#include "util/file.h"

#define PROGRAM "../names/build/static"
#define BASE	0x10000000

enum {
	CGROUP_ID = 1,
	TASK_ID,
	FIRST_ID
};

/* A letter for each record given out, and the last name. */
static ARRAY(char) letters;
static char last_name[64];
static uint32_t last_frame, last_kind;
static int refusal;

static struct resolver *resolver;
static struct binary binary;
static uint64_t inner; /* its offset */

static int sink(void *ctx, const struct kprof_record *rec)
{
	const struct kprof_frame *frame = (const void *)rec;
	const struct kprof_name *name = (const void *)rec;

	if (rec->type == KPROF_RECORD_FRAME) {
		last_frame = frame->id;
		last_kind = frame->kind;
	}
	if (rec->type == KPROF_RECORD_NAME && name->nr_functions) {
		const struct kprof_function *all = (const void *)name + name->functions_offset;

		snprintf(last_name, sizeof(last_name), "%s",
			 (const char *)name + all[name->nr_functions - 1].name_offset);
	}
	if (rec->type >= KPROF_RECORD_USER)
		array_add(&letters, "iofnshlwrx"[rec->type - KPROF_RECORD_USER]);
	else
		array_add(&letters, "?HPSWKLTCAGMFO"[rec->type]);
	return refusal;
}

static void expect(const char *wanted)
{
	array_add(&letters, 0);
	assert_string_equal(letters.v, wanted);
	letters.n = 0;
}

static int feed(struct kprof_record *rec, uint16_t type, size_t size)
{
	rec->type = type;
	rec->size = size;
	return resolver_feed(resolver, rec);
}

#define FEED(type, record) \
	feed((struct kprof_record *)&(record), KPROF_RECORD_##type, sizeof(record))

/* As FILE id and MAPS id + 1. */
static void map_file(uint64_t id, struct kprof_file identity, const char *path)
{
	struct {
		struct kprof_file file;
		char path[64];
	} file = { .file = identity };
	struct {
		struct kprof_maps maps;
		struct kprof_mapping mapping;
	} maps = { { { 0 }, id + 1, 1, sizeof(maps.maps), sizeof(maps.mapping) },
		   { .start = BASE, .end = 2 * BASE, .file = id } };

	file.file.id = id;
	file.file.path_offset = sizeof(file.file);
	snprintf(file.path, sizeof(file.path), "%s", path);
	FEED(MAPS, maps);
	FEED(FILE, file);
}

/* Each ID is another inode. */
static void map_program(uint64_t id)
{
	struct kprof_file file = { .ino = id, .build_id_size = binary.build_id.size };

	memcpy(file.build_id, binary.build_id.bytes, binary.build_id.size);
	map_file(id, file, PROGRAM);
}

static int sample(uint64_t maps, uint16_t flags)
{
	struct {
		struct kprof_sample sample;
		uint64_t ip;
	} rec = { .ip = BASE + inner };

	rec.sample.trace = (struct kprof_trace){
		.task = TASK_ID,
		.maps = maps,
		.data_offset = sizeof(rec.sample),
		.stack_flags = flags,
		.nr_user = !!maps,
	};
	return FEED(SAMPLE, rec);
}

static void forget(uint64_t id)
{
	struct kprof_forget rec = { .id = id };

	FEED(FORGET, rec);
}

static int start(void **state)
{
	struct kprof_task task = { .id = TASK_ID, .cgroup = CGROUP_ID };
	struct kprof_cgroup cgroup = { .id = CGROUP_ID };
	int fd = open(PROGRAM, O_RDONLY);
	struct kprof_header header = { 0 };
	struct elf_file elf;
	int64_t bias;

	assert_true(elf_file_open(&elf, fd));
	binary_load(&binary, &elf, false);
	elf_file_close(&elf);
	close(fd);
	assert_true(binary_bias(&binary, &bias));
	inner = symtab_named(&binary.symtab, "inner")->start - bias;

	resolver = resolver_new(&(struct resolver_options){ .device = -1, .sink = sink });
	refusal = 0;
	FEED(HEADER, header);
	FEED(TASK, task);
	FEED(CGROUP, cgroup);
	expect("H");
	return 0;
}

static int finish(void **state)
{
	resolver_free(resolver);
	binary_free(&binary);
	array_free(&letters);
	return 0;
}

static void each_output_is_whole_by_itself(void **state)
{
	map_program(FIRST_ID);
	expect("");
	sample(FIRST_ID + 1, 0);
	expect("fsofnsGAh");
	assert_string_equal(last_name, "inner");
	sample(FIRST_ID + 1, 0);
	expect("h");
	resolver_flush(resolver, true);
	expect("n");

	resolver_restart(resolver);
	sample(FIRST_ID + 1, 0);
	resolver_flush(resolver, true);
	expect("fsofnsGAh");
	assert_int_equal(last_frame, 2);
}

static void what_is_missing_is_marked(void **state)
{
	sample(0, KPROF_STACK_IN_KERNEL);
	expect("fsGAh");
	assert_int_equal(last_kind, KPROF_FRAME_KERNEL);
	sample(0, KPROF_STACK_USER_MISSING);
	expect("fsh");
	assert_int_equal(last_kind, KPROF_FRAME_BROKEN);
	sample(0, 0);
	expect("h");
}

static void a_forgotten_mapping_names_nothing(void **state)
{
	map_program(FIRST_ID);
	forget(FIRST_ID + 1);
	sample(FIRST_ID + 1, 0);
	expect("fsfsGAh");
}

static void sample_kernel(uint64_t addr)
{
	struct {
		struct kprof_sample sample;
		uint64_t ip;
	} rec = { .sample.trace = { .data_offset = sizeof(rec.sample), .nr_kernel = 1 },
		  .ip = addr };

	FEED(SAMPLE, rec);
}

/* An address just within the function, or 0. */
static uint64_t kernel_address(const char *function)
{
	char *command = xasprintf("grep -i ' t %s$' /proc/kallsyms", function);
	FILE *kallsyms = popen(command, "r");
	unsigned long long addr = 0;
	bool readable = fscanf(kallsyms, "%llx", &addr) == 1 && addr;

	pclose(kallsyms);
	free(command);
	return readable ? addr + 1 : 0;
}

static void begin_this_boot(bool readable)
{
	struct kprof_header header = { 0 };

	if (!readable) {
		print_message("/proc/kallsyms gives this user no addresses\n");
		skip();
	}
	file_read(header.boot_id, sizeof(header.boot_id), "/proc/sys/kernel/random/boot_id");
	FEED(HEADER, header);
}

static void kernel_names_need_the_same_boot(void **state)
{
	uint64_t addr = kernel_address("schedule");

	sample_kernel(addr ?: 1);
	expect("ofxsh");
	begin_this_boot(addr);
	sample_kernel(addr);
	expect("Hofnsh");
	assert_string_equal(last_name, "schedule");
}

static void an_interrupt_is_one_frame_whatever_it_interrupted(void **state)
{
	struct {
		struct kprof_waker waker;
		uint64_t frames[4];
	} rec = {
		.waker.trace = { .data_offset = sizeof(rec.waker),
				 .stack_flags = KPROF_STACK_IN_IRQ,
				 .nr_kernel = 4 },
		.frames = { kernel_address("try_to_wake_up"), kernel_address("hrtimer_wakeup"),
			    kernel_address("__hrtimer_run_queues"), kernel_address("schedule") },
	};

	begin_this_boot(rec.frames[0] && rec.frames[1] && rec.frames[2]);
	FEED(WAKER, rec);
	expect("Hofnsw");
	assert_string_equal(last_name, "hrtimer_wakeup");
	rec.frames[3] = kernel_address("vfs_read");
	FEED(WAKER, rec);
	expect("w");
}

/* With no build ID to tell, the names of the new contents would pass for the old. */
static void a_file_that_is_written_over_gives_no_more_names(void **state)
{
	char path[] = "/tmp/kprof-program-XXXXXX", command[96];
	struct kprof_header header = { 0 };
	struct kprof_file file = { 0 };
	struct timespec epoch[2] = { 0 };
	int fd = mkstemp(path);
	struct stat st;

	snprintf(command, sizeof(command), "cat " PROGRAM " >%s", path);
	assert_false(system(command) || futimens(fd, epoch) || fstat(fd, &st));
	file.ino = st.st_ino;
	file.size = st.st_size;
	file.ctime_ns = st.st_ctim.tv_sec * NSEC_PER_SEC + st.st_ctim.tv_nsec;
	file_read(header.boot_id, sizeof(header.boot_id), "/proc/sys/kernel/random/boot_id");
	FEED(HEADER, header);
	map_file(FIRST_ID, file, path);
	sample(FIRST_ID + 1, 0);
	expect("Hfsofnsh");

	assert_false(system(command));
	resolver_flush(resolver, true);
	expect("");
	unlink(path);
	close(fd);
}

static void the_sinks_error_comes_back(void **state)
{
	refusal = -ENOSPC;
	assert_int_equal(sample(0, 0), -ENOSPC);
}

static size_t descriptors(mode_t type)
{
	size_t count = 0;
	struct stat st;
	glob_t found;

	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += !stat(found.gl_pathv[i], &st) && (st.st_mode & S_IFMT) == type;
	globfree(&found);
	return count;
}

/* Kept, these would take some 100 MB. */
static void many_binaries_leave_little_behind(void **state)
{
	size_t files = descriptors(S_IFREG), sockets = descriptors(S_IFSOCK);

	for (uint64_t id = FIRST_ID; id < FIRST_ID + 2 * 600; id += 2) {
		map_program(id);
		*last_name = 0;
		sample(id + 1, 0);
		assert_string_equal(last_name, "inner");
		forget(id);
		forget(id + 1);
	}
	resolver_flush(resolver, true);
	resolver_flush(resolver, true);
	assert_in_range(mallinfo2().uordblks + mallinfo2().hblkhd, 0, 24 << 20);
	sleep(3);
	resolver_flush(resolver, false);
	assert_int_equal(descriptors(S_IFREG), files);
	/* 16 helpers that keep a parsed file, a free one, and the process that forks them. */
	for (int i = 0; i < 300 && descriptors(S_IFSOCK) > sockets + 18; i++)
		usleep(100000);
	assert_in_range(descriptors(S_IFSOCK), sockets, sockets + 18);
}

static size_t heap_bytes(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* Kept, each kind would take over 2 MB. */
static void forgotten_descriptions_are_freed(void **state)
{
	size_t before = heap_bytes();

	for (uint64_t id = FIRST_ID; id < FIRST_ID + 4 * 50000; id += 4) {
		struct kprof_cgroup cgroup = { .id = id + 2 };
		struct kprof_task task = { .id = id + 3, .cgroup = cgroup.id };

		map_file(id, (struct kprof_file){ 0 }, PROGRAM);
		FEED(CGROUP, cgroup);
		FEED(TASK, task);
		for (uint64_t i = 0; i < 4; i++)
			forget(id + i);
	}
	assert_in_range(heap_bytes(), 0, before + (256 << 10));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_output_is_whole_by_itself),
		TEST(what_is_missing_is_marked),
		TEST(kernel_names_need_the_same_boot),
		TEST(an_interrupt_is_one_frame_whatever_it_interrupted),
		TEST(a_file_that_is_written_over_gives_no_more_names),
		TEST(a_forgotten_mapping_names_nothing),
		TEST(the_sinks_error_comes_back),
		TEST(forgotten_descriptions_are_freed),
		TEST(many_binaries_leave_little_behind),
	};

	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
