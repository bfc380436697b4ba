// SPDX-License-Identifier: GPL-2.0-only
/* A stack does not depend on luck; and where one cannot be read, the report says why. */
#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/swap.h>
#include <sys/syscall.h>

#include "lib/files.h"
#include "lib/harness.h"
#include "lib/module.h"

#define PAGE	  ((size_t)getpagesize())
#define ANON	  (MAP_PRIVATE | MAP_ANONYMOUS)
#define SWAP_DISK "/dev/ram0"
#define WHOLE	  FROM_THE_ROOT ".*;outer;middle;inner;"

/* A thread that waits below three frames, of which each has a page of the stack to itself. */
struct parked {
	struct gate ready, go;
	char *outer_page;
	pid_t tid;
};

static struct parked *parked;

NAMED inner(void)
{
	volatile char room[8192];

	room[0] = 0;
	gate_post(&parked->ready);
	gate_wait(&parked->go);
	gate_post(&parked->ready);
	load_sleep(NULL);
	room[1] = room[0];
}

NAMED middle(void)
{
	parked->outer_page = (char *)((uintptr_t)__builtin_frame_address(0) & -PAGE);
	inner();
}

NAMED outer(void *unused)
{
	middle();
}

static pid_t park(void)
{
	pid_t tid;

	parked = parked ?: shared_zalloc(sizeof(*parked));
	tid = thread_start(outer, NULL);
	gate_wait(&parked->ready);
	wait_asleep(tid);
	return tid;
}

/* The share of the thread's sleep, in percent, whose stack matches. */
static double share_asleep(const char *file, pid_t tid, const char *regex)
{
	const char *folded = report_folded(file, "--mode=offcpu", "--tid", format("%d", tid));
	double share = 100.0 * folded_ns(folded, regex) / folded_ns(folded, ".");

	if (share != 100)
		note("%.2000s", folded);
	return share;
}

/* NUMA balancing makes a page fault in just the way that PROT_NONE does. */
static void check_protected(struct __test_metadata *_metadata, const char *mode)
{
	pid_t tid = park();
	struct command *recorder;

	MUST(mprotect(parked->outer_page, PAGE, PROT_NONE));
	recorder = record_start("-t", format("%d", tid), "--call-graph", mode, "-o", "f");
	/* One wait ends, and the other is still open at the stop. */
	sleep_ns(100 * MS);
	gate_post(&parked->go);
	gate_wait(&parked->ready);
	sleep_ns(100 * MS);
	record_stop(recorder);
	EXPECT_NEAR(100, share_asleep("f", tid, WHOLE), 1);
}

CASE(a_page_that_faults_but_is_in_memory_is_copied)
{
	check_protected(_metadata, "dwarf");
}

CASE(and_its_frame_pointers_are_followed)
{
	check_protected(_metadata, "fp");
}

static bool start_swap(void)
{
	return module_probe("brd") &&
	       !command_wait(command_start(ARGS("mkswap", SWAP_DISK), NULL))->status &&
	       !swapon(SWAP_DISK, 0);
}

static bool is_in_swap(const void *addr)
{
	int fd = MUST(open("/proc/self/pagemap", O_RDONLY));
	uint64_t entry;

	MUST(pread(fd, &entry, sizeof(entry), (uintptr_t)addr / PAGE * sizeof(entry)));
	close(fd);
	return entry >> 62 & 1;
}

CASE(a_stack_in_swap_is_told_as_that_and_stays_there)
{
	const char *report;
	pid_t tid;

	/* It overwrites the disk, so only in the tests' own guest. */
	if (!getenv("KPROF_KERNEL") || !start_swap())
		SKIP(return, "needs a guest with a RAM disk to swap to");
	cgroups_pin(0);
	tid = park();
	WAIT_UNTIL((madvise(parked->outer_page, PAGE, MADV_PAGEOUT),
		    is_in_swap(parked->outer_page)));
	profctl("record", "-t", format("%d", tid), "-d", "100ms", "-o", "f");
	EXPECT_TRUE(is_in_swap(parked->outer_page));
	MUST(swapoff(SWAP_DISK));
	module_unload("brd");

	EXPECT_EQ(100, share_asleep("f", tid, "^[^;]*;\\[swapped];.*inner;"));
	report = profctl("report", "f");
	EXPECT_CONTAINS(report, "in swap");
	EXPECT_EQ(NULL, strstr(report, "-fno-omit-frame-pointer"));
}

static void map_and_unmap(void *unused)
{
	for (;;) {
		char *memory = mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE, ANON, -1, 0);

		*memory = 1;
		munmap(memory, 64 * PAGE);
	}
}

static void sleep_beside_mappers(void *count)
{
	for (int i = 0; i < (intptr_t)count; i++)
		park();
	for (int i = 0; i < 3; i++)
		thread_start(map_and_unmap, NULL);
	parked->tid = gettid();
	load_sleep(NULL);
}

static size_t count_lines(const char *text, const char *regex)
{
	size_t count = 0;

	for (char *line = strtok(strdup(text), "\n"); line; line = strtok(NULL, "\n"))
		count += folded_ns(format("%s\n", line), regex) > 0;
	return count;
}

CASE(sleepers_keep_their_stacks_while_mmap_lock_is_busy)
{
	intptr_t sleepers = shrunk(300);
	const char *folded;
	pid_t pid;

	parked = shared_zalloc(sizeof(*parked));
	pid = spawn_in(cgroup_new("a"), sleep_beside_mappers, (void *)sleepers);
	WAIT_UNTIL(*(volatile pid_t *)&parked->tid);
	profctl("record", "-p", format("%d", pid), "-d", "1", "-o", "f");
	kill_and_reap(pid);

	folded = report_folded("f", "--mode=offcpu", "--by=tid");
	EXPECT_EQ(sleepers, count_lines(folded, WHOLE));
	EXPECT_EQ(NULL, strstr(profctl("report", "f"), "mappings"));
}

static void park_one(void *unused)
{
	parked->tid = park();
	load_sleep(NULL);
}

CASE(a_deadlock_on_mmap_lock_costs_no_stack_unless_it_came_first)
{
	struct command *early;
	const char *tid;
	pid_t pid;

	parked = shared_zalloc(sizeof(*parked));
	pid = spawn_in(cgroup_new("a"), park_one, NULL);
	WAIT_UNTIL(*(volatile pid_t *)&parked->tid);
	tid = format("%d", parked->tid);
	early = record_start("-t", tid, "-o", "early");
	/* A wait that ends, so that the recorder has read the program's files. */
	sleep_ns(50 * MS);
	gate_post(&parked->go);
	sleep_ns(SEC);
	if (!module_load("kprof_stall", format("pid=%d", pid)))
		SKIP(return, "needs kprof_stall.ko beside $KPROF_KO");
	profctl_try("record", "-t", tid, "-d", "100ms", "-o", "late");
	MUST(kill(early->pid, SIGINT));
	command_wait(early);
	module_unload("kprof_stall");

	EXPECT_NEAR(100, share_asleep("early", parked->tid, WHOLE), 1);
	EXPECT_CONTAINS(profctl("report", "late"), "1 stack ends early because the process's map");
}

static int faults;
static sigjmp_buf escape;

/* Lets each fault sleep for a while. */
static void serve_faults(void *unused)
{
	struct uffd_msg message;

	while (read(faults, &message, sizeof(message)) == sizeof(message)) {
		struct uffdio_zeropage fill = { { message.arg.pagefault.address & -PAGE, PAGE } };

		sleep_ns(15 * MS);
		ioctl(faults, UFFDIO_ZEROPAGE, &fill);
	}
}

static void on_segv(int signal)
{
	siglongjmp(escape, 1);
}

TRACED(fault_once)(volatile char *page)
{
	*page = 1;
}

/* The fault raises a signal, and writing its frame faults again. */
TRACED(fault_twice)(volatile char *page)
{
	*page = 1;
}

/* Both kinds of wait start and end in the same kernel frames, which a cache may mistake. */
CASE(a_fault_within_a_fault_has_all_its_frames)
{
	size_t size = 32 * PAGE, nested = 0;
	char *lazy = mmap(NULL, size, PROT_READ | PROT_WRITE, ANON, -1, 0);
	char *forbidden = mmap(NULL, PAGE, PROT_NONE, ANON, -1, 0);
	struct uffdio_register range = { { (uintptr_t)lazy, size }, UFFDIO_REGISTER_MODE_MISSING };
	struct sigaction action = { .sa_handler = on_segv, .sa_flags = SA_ONSTACK };
	struct stream *s;

	faults = syscall(SYS_userfaultfd, 0);
	if (faults < 0)
		SKIP(return, "needs userfaultfd");
	MUST(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	MUST(ioctl(faults, UFFDIO_REGISTER, &range));
	MUST(sigaltstack(&(stack_t){ .ss_sp = lazy, .ss_size = size }, NULL));
	MUST(sigaction(SIGSEGV, &action, NULL));
	thread_start(serve_faults, NULL);
	pin(0, 0);

	s = stream_start(A_U32(TID, gettid()), A_FLAG(NO_EVENTS));
	for (int i = 0; i < 5; i++) {
		MUST(madvise(lazy, size, MADV_DONTNEED));
		fault_once(lazy);
		if (!sigsetjmp(escape, 1))
			fault_twice(forbidden);
	}
	stream_finish(s);

	for_each_record(s, WAIT, wait, wait) {
		if (!trace_in(&wait->trace, fault_twice) ||
		    !trace_in_kernel(s, &wait->trace, "handle_userfault"))
			continue;
		EXPECT_TRUE(trace_in_kernel(s, &wait->trace, "signal") ||
			    trace_in_kernel(s, &wait->trace, "do_notify_resume"));
		nested++;
	}
	EXPECT_LE(5, nested);
}

TRACED(spin_in_user)(void *cpu)
{
	load_spin(cpu);
}

TRACED(spin_in_kernel)(void *cpu)
{
	static char block[1 << 20];
	int zero = MUST(open("/dev/zero", O_RDONLY));

	for (pin(0, 1);;)
		MUST(read(zero, block, sizeof(block)));
}

/* As with PEBS, the handler's registers have an address that is not where the thread is. */
CASE(a_precise_event_with_skid_has_its_stacks)
{
	const char *cgroup = cgroup_new("a");
	pid_t user = spawn_in(cgroup, spin_in_user, ON_CPU(0));
	pid_t kernel = spawn_in(cgroup, spin_in_kernel, NULL);
	size_t all[2] = {}, whole[2] = {};
	struct stream *s;

	if (!module_load("kprof_nmi", "skid=1"))
		SKIP(return, "needs kprof_nmi.ko beside $KPROF_KO, which is for x86-64");
	s = stream_start(A_STR(CGROUP_PATH, cgroup), A_U32(FLAGS, KPROF_CAPTURE_NO_OFF_CPU),
			 A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_ALIGNMENT_FAULTS, 1000));
	WAIT_UNTIL((sleep_ns(500 * MS), stream_read(s),
		    stream_totals(s, user).samples >= 200 &&
			    stream_totals(s, kernel).samples >= 200));
	stream_finish(s);
	module_unload("kprof_nmi");

	for_each_record(s, SAMPLE, sample, sample) {
		const struct kprof_trace *trace = &sample->trace;

		if (trace->pid == user) {
			all[0]++;
			whole[0] += trace_in(trace, spin_in_user);
		} else if (trace->stack_flags & KPROF_STACK_IN_KERNEL) {
			all[1]++;
			whole[1] += trace->nr_user && (trace_in_kernel(s, trace, "do_syscall_64") ||
						       trace_in_kernel(s, trace, "asm_sysvec_"));
		}
	}
	EXPECT_NEAR(all[0], whole[0], all[0] / 20);
	EXPECT_NEAR(all[1], whole[1], all[1] / 20);
	EXPECT_LT(100, whole[1]);
}

#define MARK 0x6b70726f66212121

/* Where a sleeper keeps a mark that no copy reaches. */
static volatile uint64_t *marked;

static void wait_in_handler(int signal)
{
	gate_post(&parked->ready);
	gate_wait(&parked->go);
}

static void sleep_on_signal_stack(void)
{
	struct sigaction action = { .sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK };

	MUST(sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, NULL));
	MUST(sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
}

static void sleep_below_large_frame(void)
{
	volatile char room[100000];

	room[0] = 0;
	wait_in_handler(room[0]);
}

static void *mark_and_sleep(void *sleep)
{
	volatile uint64_t mark = MARK;

	marked = &mark;
	parked->tid = gettid();
	((void (*)(void))sleep)();
	return NULL;
}

/* How many bytes of extras a sleeper's stack has, and whether the mark is in its place there. */
static size_t extras_of_sleeper(uint32_t reader_flags, bool *has_mark)
{
	struct stream *s = stream_start(A_U32(TID, parked->tid), A_FLAG(NO_EVENTS),
					A_U32(READER_FLAGS, reader_flags));
	size_t size = 0;

	stream_finish(s);
	*has_mark = false;
	for_each_record(s, WAIT, wait, wait) {
		const char *end = (const char *)wait + wait->trace.rec.size;

		size = wait->trace.extras_size;
		for (const char *at = end - size; at < end;) {
			const struct kprof_extra *part = (const void *)at;
			uint64_t offset = (uintptr_t)marked - part->addr;

			at += sizeof(*part);
			*has_mark |= offset < part->size && *(uint64_t *)(at + offset) == MARK;
			at += part->size;
		}
	}
	stream_close(s);
	return size;
}

CASE(what_lies_outside_the_copy_goes_only_to_a_reader_that_asks)
{
	void (*sleeps[])(void) = { sleep_on_signal_stack, sleep_below_large_frame };
	pthread_t thread;
	bool has_mark;

	parked = shared_zalloc(sizeof(*parked));
	for (int i = 0; i < 2; i++) {
		pthread_create(&thread, NULL, mark_and_sleep, sleeps[i]);
		gate_wait(&parked->ready);
		wait_asleep(parked->tid);
		EXPECT_LT(0, extras_of_sleeper(KPROF_ATTACH_UNWINDS | KPROF_ATTACH_STACK_PARTS,
					       &has_mark));
		EXPECT_TRUE(has_mark);
		EXPECT_EQ(0, extras_of_sleeper(KPROF_ATTACH_UNWINDS, &has_mark));
		EXPECT_EQ(0, extras_of_sleeper(KPROF_ATTACH_STACK_PARTS, &has_mark));
	}
}

CASE(time_in_exec_and_exit_is_not_broken)
{
	const char *folded;

	profctl("record", "-F", "999", "-o", "f", "--", "sh", "-c",
		"for i in 1 2 3 4 5 6 7 8 9 10; do /bin/true; /bin/true; done");
	folded = report_folded("f", "--mode=cpu");
	EXPECT_LT(0, folded_ns(folded, "load_elf_binary"));
	EXPECT_LT(0, folded_ns(folded, "exit_mmap"));
	EXPECT_EQ(0, folded_ns(folded, "\\[broken].*(load_elf_binary|exit_mmap)"));
}

CASES_MAIN_WITHOUT_DEBUG_FILES
