// SPDX-License-Identifier: GPL-2.0-only
/* What the module knows of a process's code, against /proc/self/maps and the code that ran. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "lib/files.h"
#include "lib/harness.h"

#define SELF	 A_U32(PID, getpid())
#define COPIES	 A_U32(READER_FLAGS, KPROF_ATTACH_UNWINDS)
#define KPROBES	 "/sys/kernel/debug/kprobes/enabled"
#define PAGE	 ((size_t)getpagesize())
#define RX	 (PROT_READ | PROT_EXEC)
#define RW	 (PROT_READ | PROT_WRITE)
#define ANON	 (MAP_PRIVATE | MAP_ANONYMOUS)
#define NR_PAGES 48

static void *map(void *addr, size_t pages, int prot, int flags, int fd, size_t first)
{
	return (void *)MUST((long)mmap(addr, pages * PAGE, prot, flags | (addr ? MAP_FIXED : 0), fd,
				       first * PAGE));
}

static int new_file(const char *name, size_t pages)
{
	int fd = MUST(open(name, O_RDWR | O_CREAT, 0755));

	MUST(ftruncate(fd, pages * PAGE));
	return fd;
}

static const struct kprof_file *file_of(const struct stream *s, const struct kprof_mapping *mapping)
{
	return mapping && mapping->file ? stream_find(s, KPROF_RECORD_FILE, mapping->file) : NULL;
}

/* Sleeps, and returns the trace of that. The stream records every wait. */
static const struct kprof_trace *trace_now(struct stream *s)
{
	const struct kprof_trace *found = NULL;
	int64_t start = now_ns();

	while (!found) {
		size_t seen = s->nr_records;

		sleep_ns(100 * US);
		stream_read(s);
		for (; seen < s->nr_records; seen++) {
			const struct kprof_trace *trace = s->records[seen];

			if (trace->rec.type == KPROF_RECORD_WAIT && trace->tid == gettid() &&
			    trace->time > start && trace->maps)
				found = trace;
		}
	}
	return found;
}

/* Whether each page of code in the area has its file and offset, and no page has another's. */
static bool agrees_with_proc(struct stream *s, const char *area)
{
	const struct kprof_trace *trace = trace_now(s);
	unsigned long start, end, offset, ino;
	char *text = read_file("/proc/self/maps"), perms[5];
	bool agrees = true;

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		if (sscanf(line, "%lx-%lx %4s %lx %*s %lu", &start, &end, perms, &offset, &ino) !=
		    5)
			die("cannot parse %s", line);
		for (uintptr_t at = start; at < end && at < (uintptr_t)area + NR_PAGES * PAGE;
		     at += PAGE) {
			const struct kprof_mapping *mapping;
			const struct kprof_file *file;

			if (at < (uintptr_t)area)
				continue;
			mapping = trace_mapping(s, trace, at);
			file = file_of(s, mapping);
			if (file)
				agrees &= file->ino == ino &&
					  mapping->offset - mapping->start == offset - start;
			else
				agrees &= perms[2] != 'x' || (mapping && !ino);
		}
	}
	free(text);
	return agrees;
}

static void change_at_random(char *area, const int *files)
{
	size_t first = rand() % NR_PAGES, pages = 1 + rand() % MIN(6, NR_PAGES - first);
	static const int prots[] = { RX, RX, RW, PROT_NONE };
	int prot = prots[rand() % ARRAY_SIZE(prots)];
	char *addr = area + first * PAGE;

	switch (rand() % 4) {
	case 0:
		map(addr, pages, prot, ANON, -1, 0);
		break;
	case 1:
		MUST(mprotect(addr, pages * PAGE, prot));
		break;
	default:
		map(addr, pages, prot, MAP_PRIVATE, files[rand() % 3], rand() % 8);
	}
}

CASE(each_change_is_known_at_once)
{
	char *area = map(NULL, NR_PAGES, PROT_NONE, ANON, -1, 0);
	int files[] = { new_file("a", 16), new_file("b", 16), new_file("c", 16) };
	struct stream *s;

	/* These the module finds by its scan. */
	for (int i = 0; i < 50; i++)
		change_at_random(area, files);
	s = stream_start(SELF, A_FLAG(NO_EVENTS), A_U64(THRESH_NS, 0));
	for (int i = 0; i < shrunk(300); i++) {
		ASSERT_TRUE(agrees_with_proc(s, area))
		TH_LOG("in round %d", i);
		/* At times more than the work item can keep up with. */
		for (int changes = i % 10 ? 1 + i % 3 : 100; changes; changes--)
			change_at_random(area, files);
	}
}

/* Needs nothing else of the program, so it runs wherever its page is mapped. */
TRACED(count_down)(unsigned long steps)
{
	while (steps--)
		asm volatile("");
}

/* A file whose second page starts with count_down(). */
static int new_library(const char *name)
{
	int fd = new_file(name, 4);

	MUST(pwrite(fd, count_down, __stop_fn_count_down - __start_fn_count_down, PAGE));
	return fd;
}

/* The samples at one address, by the file that they are said to be in. */
struct verdicts {
	int right, wrong, absent;
};

static struct verdicts run_at(struct stream *s, pid_t pid, char *code, int fd, int64_t since)
{
	struct verdicts verdicts = {};
	struct stat st;

	MUST(fstat(fd, &st));
	for (int64_t end = now_ns() + 100 * MS; pid == getpid() && now_ns() < end;)
		((void (*)(unsigned long))code)(200000);
	stream_read(s);
	for_each_record(s, SAMPLE, sample, sample) {
		const struct kprof_trace *trace = &sample->trace;
		const struct kprof_mapping *mapping;
		const struct kprof_file *file;
		uint64_t ip = trace_user(trace)[0];

		if (trace->pid != pid || trace->time < since || !trace->nr_user ||
		    ip - (uintptr_t)code >= PAGE)
			continue;
		mapping = trace->maps ? trace_mapping(s, trace, ip) : NULL;
		file = file_of(s, mapping);
		if (!mapping)
			verdicts.absent++;
		else if (file && file->ino == st.st_ino &&
			 (ip - mapping->start + mapping->offset) / PAGE == 1)
			verdicts.right++;
		else
			verdicts.wrong++;
	}
	return verdicts;
}

/* Runs the code until it has a name, which must be its own and no other. */
static bool gets_its_name(struct stream *s, char *code, int fd)
{
	int64_t since = now_ns();
	struct verdicts verdicts;

	WAIT_UNTIL((verdicts = run_at(s, getpid(), code, fd, since)).right >= 10 || verdicts.wrong);
	note("%d right, %d wrong, %d absent", verdicts.right, verdicts.wrong, verdicts.absent);
	return !verdicts.wrong;
}

CASE(code_that_is_moved_or_grown_over_other_code)
{
	struct stream *s = stream_start(SELF, A_CLOCK(500), COPIES);
	int old = new_library("old"), moved = new_library("moved"), grown = new_library("grown");
	char *area = map(NULL, 2, RX, MAP_PRIVATE, old, 0), *code = area + PAGE;

	EXPECT_TRUE(gets_its_name(s, code, old));

	MUST((long)mremap(map(NULL, 2, RX, MAP_PRIVATE, moved, 0), 2 * PAGE, 2 * PAGE,
			  MREMAP_MAYMOVE | MREMAP_FIXED, area));
	EXPECT_TRUE(gets_its_name(s, code, moved));

	map(area, 1, RX, MAP_PRIVATE, grown, 0);
	MUST(munmap(code, PAGE));
	MUST((long)mremap(area, PAGE, 2 * PAGE, 0));
	EXPECT_TRUE(gets_its_name(s, code, grown));
}

static void run_for_ever(void *code)
{
	for (;;)
		((void (*)(unsigned long))code)(200000);
}

CASE(a_child_keeps_the_code_that_its_parent_replaces)
{
	struct stream *s = stream_start(SELF, A_CLOCK(500), COPIES);
	int first = new_library("first"), second = new_library("second");
	char *code = map(NULL, 1, RX, MAP_PRIVATE, first, 1);
	pid_t child = spawn(run_for_ever, code);
	struct verdicts verdicts;

	map(code, 1, RX, MAP_PRIVATE, second, 1);
	EXPECT_TRUE(gets_its_name(s, code, second));
	WAIT_UNTIL((verdicts = run_at(s, child, code, first, 0)).right >= 10 || verdicts.wrong);
	EXPECT_EQ(0, verdicts.wrong + verdicts.absent);
}

CASE(without_kprobes_a_name_is_late_but_never_wrong)
{
	int files[] = { new_library("a"), new_library("b") };
	char *code = map(NULL, 1, RX, MAP_PRIVATE, files[0], 1);
	struct stream *s;

	if (access(KPROBES, F_OK))
		SKIP(return, "needs " KPROBES);
	s = stream_start(SELF, A_CLOCK(500), COPIES);
	set_for_case(KPROBES, "0");
	/* The module looks five times a second, and as each capture starts. */
	stream_close(stream_start(SELF));
	for (int i = 1; i <= 4; i++) {
		map(code, 1, RX, MAP_PRIVATE, files[i % 2], 1);
		EXPECT_TRUE(gets_its_name(s, code, files[i % 2]));
	}

	EXPECT_NE(NULL, strstr(profctl("doctor"), "kprobes/enabled"));

	/* What changed unseen must not be believed once they are back. */
	map(code, 1, RX, MAP_PRIVATE, files[1], 1);
	write_file(KPROBES, "1");
	stream_close(stream_start(SELF));
	EXPECT_TRUE(gets_its_name(s, code, files[1]));
	EXPECT_EQ(NULL, strstr(profctl("doctor"), "kprobes/enabled"));
}

CASE(a_process_that_maps_no_new_code_keeps_its_set)
{
	int libraries = shrunk(1900), code = MUST(memfd_create("code", 0));
	char *jit = map(NULL, 40, RW, ANON, -1, 0);
	struct stream *s;
	size_t before = 0;

	MUST(ftruncate(code, 2 * libraries * PAGE));
	for (int i = 0; i < libraries; i++)
		map(NULL, 1, RX, MAP_SHARED, code, 2 * i);
	s = stream_start(SELF, A_CLOCK(500), A_U64(THRESH_NS, 0), COPIES);

	/* In the first 40 rounds each page becomes code for the first time. */
	for (int i = 0; i < 200; i++) {
		char *written = map(NULL, 1, RW, MAP_SHARED, code, 0);

		*written = i;
		MUST(munmap(written, PAGE));
		MUST(munmap(map(NULL, 256, RW, ANON, -1, 0), 256 * PAGE));
		MUST(mprotect(jit + i % 20 * 2 * PAGE, PAGE, i / 20 % 2 ? RW : RX));
		trace_now(s);
		if (i == 40)
			before = stream_count(s, KPROF_RECORD_MAPS);
	}
	EXPECT_EQ(before, stream_count(s, KPROF_RECORD_MAPS));
	EXPECT_LT(libraries,
		  ((const struct kprof_maps *)stream_find(s, KPROF_RECORD_MAPS, trace_now(s)->maps))
			  ->nr_mappings);
}

CASE(code_that_is_unmapped_does_not_fill_the_set)
{
	struct stream *s = stream_start(SELF, A_FLAG(NO_EVENTS), A_U64(THRESH_NS, 0));
	int fd = new_file("a", 1), count = KPROF_MAX_MAPPINGS + 500;
	char *area = map(NULL, 2 * count, PROT_NONE, ANON, -1, 0);
	const struct kprof_maps *maps;

	for (int i = 0; i < count; i++)
		MUST(munmap(map(area + 2 * i * PAGE, 1, RX, MAP_PRIVATE, fd, 0), PAGE));
	WAIT_UNTIL(!(maps = stream_find(s, KPROF_RECORD_MAPS, trace_now(s)->maps))->rec.flags);
	note("%u mappings are listed", maps->nr_mappings);
}

CASE(past_the_limit_the_program_and_its_first_libraries_stay)
{
	struct stream *s = stream_start(SELF, A_FLAG(NO_EVENTS), A_U64(THRESH_NS, 0));
	const struct kprof_trace *trace;
	const struct kprof_maps *maps;
	int fd = new_file("a", 1);

	for (int i = 0; i < KPROF_MAX_MAPPINGS + 100; i++)
		map(NULL, 1, RX, MAP_PRIVATE, fd, 0);
	trace = trace_now(s);
	maps = stream_find(s, KPROF_RECORD_MAPS, trace->maps);
	EXPECT_EQ(KPROF_MAPS_CUT, maps->rec.flags);
	EXPECT_EQ(KPROF_MAX_MAPPINGS, maps->nr_mappings);
	EXPECT_NE(NULL, trace_mapping(s, trace, (uintptr_t)trace_now));
	EXPECT_NE(NULL, trace_mapping(s, trace, (uintptr_t)dlsym(RTLD_NEXT, "nanosleep")));
}

static void map_and_unmap(void *unused)
{
	for (;;)
		MUST(munmap(map(NULL, 64, RW, ANON | MAP_POPULATE, -1, 0), 64 * PAGE));
}

static int open_file(struct stream *s, uint64_t id)
{
	return ioctl(s->fd, KPROF_IOC_OPEN_FILE, &(struct kprof_open_file){ id });
}

CASE(a_late_reader_gets_a_deleted_file_for_as_long_as_it_is_mapped)
{
	struct stream *s = stream_start(SELF, A_FLAG(NO_EVENTS), A_U64(THRESH_NS, 0));
	int fd = new_file("a", 3);
	char *code = map(NULL, 1, RX, MAP_PRIVATE, fd, 0);
	uint64_t id = trace_mapping(s, trace_now(s), (uintptr_t)code)->file;
	struct stat st;

	MUST(close(fd));
	MUST(unlink("a"));
	/* So that mmap_lock is hardly ever free. */
	thread_start(map_and_unmap, NULL);
	thread_start(map_and_unmap, NULL);
	sleep_ns(SEC);
	WAIT_UNTIL((fd = open_file(s, id)) >= 0 || errno != EAGAIN);
	ASSERT_LE(0, fd);
	MUST(fstat(fd, &st));
	EXPECT_EQ(3 * PAGE, st.st_size);
	EXPECT_EQ(0, st.st_nlink);

	MUST(munmap(code, PAGE));
	WAIT_UNTIL((fd = open_file(s, id)) < 0 ? errno == ESTALE : close(fd));
}

CASES_MAIN
