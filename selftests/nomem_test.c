// SPDX-License-Identifier: GPL-2.0-only
/* Failed allocations, on a kernel with fault injection. What leaks is left to kmemleak. */
#include "lib/harness.h"
#include "lib/mapped.h"

#define DEBUGFS "/sys/kernel/debug/"
#define NAME	A_STR(NAME, CAPTURE)
#define SMALL	A_U32(RING_SIZE, KPROF_MIN_RING_SIZE)

static const char *target, *other;
static pid_t sleeper;
static struct stream *stream;
static int fail_nth;

static void prepare(void)
{
	set_for_case(DEBUGFS "failslab/ignore-gfp-wait", "N");
	set_for_case(DEBUGFS "failslab/verbose", "0");
	set_for_case(DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N");
	set_for_case(DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N");
	set_for_case(DEBUGFS "fail_page_alloc/min-order", "0");
	set_for_case(DEBUGFS "fail_page_alloc/verbose", "0");
	set_for_case(DEBUGFS "fail_usercopy/verbose", "0");
	fail_nth = MUST(open("/proc/thread-self/fail-nth", O_RDWR));
	target = cgroup_new("target");
	other = cgroup_new("other");
	sleeper = spawn_in(target, load_sleep, ON_CPU(0));
	wait_asleep(sleeper);
}

static void start(void)
{
	nl_do(START, NAME, A_STR(CGROUP_PATH, target), A_U32(TID, sleeper), SMALL,
	      A_STR(CPUS, "0-1"), A_U32(FLAGS, KPROF_CAPTURE_WAKERS), A_U32(READER_FD, stream->fd));
}

static void change_targets(void)
{
	nl_do(ADD_TARGETS, NAME, A_STR(CGROUP_PATH, other), A_U32(PID, getpid()));
	nl_dump(GET_TARGETS, NAME);
	nl_do(DEL_TARGETS, NAME, A_U32(TID, sleeper), A_STR(CGROUP_PATH, target));
}

static void open_and_map(void)
{
	struct mapped ring;

	close(open(KPROF_DEVICE, O_RDONLY));
	if (!mapped_open(&ring, stream, 0))
		mapped_close(&ring);
}

static void checkpoint(void)
{
	ioctl(stream->fd, KPROF_IOC_CHECKPOINT);
	stream_try_read(stream);
	for_each_record(stream, FILE, file, file) {
		close(ioctl(stream->fd, KPROF_IOC_OPEN_FILE,
			    &(struct kprof_open_file){ file->id }));
		break;
	}
}

static void stop(void)
{
	nl_do(STOP, NAME);
	stream_try_read(stream);
}

/* Returns whether the step had as many as @nth chances to fail. */
static bool fail_in(void (*step)(void), int nth)
{
	char text[16];

	nl_socket();
	MUST(write(fail_nth, text, sprintf(text, "%d", nth)));
	step();
	/* If the turn falls to one of these two, the step is over all the same. */
	if (pread(fail_nth, text, sizeof(text), 0) < 0)
		text[0] = '0';
	while (write(fail_nth, "0", 1) < 0)
		;
	/* An ack may have been lost. */
	nl_close();
	return text[0] == '0';
}

static void fail_in_turn(struct __test_metadata *_metadata, void (*step)(void), int stride)
{
	bool more = true;
	int nth;

	prepare();
	for (nth = 1; more; nth += stride) {
		stream = stream_open();
		if (step != start) {
			start();
			stream_read(stream);
		}
		more = fail_in(step, nth);

		/* Whatever there is now must be whole, and any time that is missing must be told. */
		if (capture_exists(CAPTURE)) {
			const struct kprof_stats *stats;

			stream_read(stream);
			if (!stream->ended)
				stream_finish(stream);
			stats = &stream->checkpoint->stats;
			if (!stats->threads_missed && !stats->totals_missed && !stats->names_missed)
				ASSERT_LT(0, stream_totals(stream, sleeper).blocked);
		}
		stream_close(stream);
	}
	note("%d failures", nth / stride - 2);
	EXPECT_LT(5, nth);
}

/* Another capture keeps the probes attached, since patching the kernel for them takes seconds. */
static void fail_each_in_turn(struct __test_metadata *_metadata, void (*step)(void))
{
	NL(START, A_STR(NAME, CAPTURE "-idle"), A_STR(CGROUP_PATH, cgroup_new("idle")), SMALL);
	fail_in_turn(_metadata, step, 1);
}

CASE(the_start_that_attaches_the_probes)
{
	fail_in_turn(_metadata, start, 7);
}

CASE(start)
{
	fail_each_in_turn(_metadata, start);
}

CASE(change_targets)
{
	fail_each_in_turn(_metadata, change_targets);
}

CASE(open_and_map)
{
	fail_each_in_turn(_metadata, open_and_map);
}

CASE(checkpoint)
{
	fail_each_in_turn(_metadata, checkpoint);
}

CASE(stop)
{
	fail_each_in_turn(_metadata, stop);
}

static void exec_true(void *unused)
{
	burn_ns(5 * MS);
	execlp("true", "true", NULL);
}

/* Probes and interrupts allocate too. They have no turn to count, so theirs fail at random. */
CASE(in_probes_and_interrupts)
{
	uint64_t text = strtoull(read_file("/sys/module/kprof/sections/.text"), NULL, 16);
	const struct kprof_stats *stats;

	prepare();
	stream = stream_start(A_STR(CGROUP_PATH, target), A_CLOCK(200));
	set_for_case(DEBUGFS "failslab/require-start", format("%#lx", text));
	set_for_case(DEBUGFS "failslab/require-end",
		     format("%#llx", text + file_value("/sys/module/kprof/coresize", "")));
	set_for_case(DEBUGFS "failslab/stacktrace-depth", "6");
	set_for_case(DEBUGFS "failslab/times", "-1");
	set_for_case(DEBUGFS "failslab/probability", "30");
	for (int i = 0; i < 30; i++) {
		reap(spawn_in(target, exec_true, NULL));
		stream_read(stream);
	}
	write_file(DEBUGFS "failslab/probability", "0");
	stream_finish(stream);
	stats = &stream->checkpoint->stats;
	EXPECT_LT(0, stats->threads_missed);
	EXPECT_LT(0, stats->names_missed);
}

int main(int argc, char **argv)
{
	suite_begin();
	require(!access(DEBUGFS "failslab", F_OK), "needs fault injection, as in make test-debug");
	return test_harness_run(argc, argv);
}
