// SPDX-License-Identifier: GPL-2.0-only
/* Walkers, on a list that this program keeps. python_test.sh has the one that profctl adds. */
#include <sys/mman.h>

#include "kprof_walker.h"
#include "lib/harness.h"
#include "lib/user.h"

#define SELF	 A_U32(PID, getpid())
#define PROGRAM	 "walker_test"
#define STEP(op) KPROF_OP_##op
#define NR_NODES 3

enum {
	TLS = KPROF_INPUT_TLS,
	ZERO = 2,
	NODE,
	VALUE,
	NAME
};

struct node {
	struct node *next;
	uint64_t value;
	const char *name;
};

static __thread struct node *list;
static const char text[] __attribute__((aligned(8))) = "twelve bytes, and more that is not wanted";
static struct node nodes[NR_NODES] = { { &nodes[1], 10, text },
				       { &nodes[2], 20, text },
				       { NULL, 30, text } };

/* Keeps each node's value under the tag, and copies each name once. */
static struct kprof_walker list_walker(const char *file, uint8_t tag)
{
	struct kprof_walker walker = {
		.nr_steps = 9,
		.steps = {
			{ STEP(LOAD), NODE, TLS, ZERO, (char *)&list - (char *)__builtin_thread_pointer() },
			{ STEP(IF_BELOW), 9, NODE, ZERO, 1 },
			{ STEP(LOAD), VALUE, NODE, ZERO, offsetof(struct node, value) },
			{ STEP(LOAD), NAME, NODE, ZERO, offsetof(struct node, name) },
			{ STEP(KEEP), tag, VALUE, VALUE, 0 },
			{ STEP(LOAD), NODE, NODE, ZERO, offsetof(struct node, next) },
			{ STEP(IF_SEEN), 1, NAME, ZERO, 0 },
			{ STEP(COPY), tag, NAME, ZERO, 12 },
			{ STEP(IF_BELOW), 1, ZERO, ZERO, 1 },
		},
	};

	strcpy(walker.file, file);
	return walker;
}

static int add(const struct stream *s, struct kprof_walker walker)
{
	return ioctl(s->fd, KPROF_IOC_ADD_WALKER, &walker) ? -errno : 0;
}

/* The extras, as "tag:value" or "tag:bytes" with a blank after each. */
static char *kept(const struct kprof_trace *trace)
{
	const char *end = (const char *)trace + trace->rec.size;
	char *all = "";

	for (const char *at = end - trace->extras_size; at < end;) {
		const struct kprof_extra *extra = (const void *)at;

		at += sizeof(*extra);
		if (extra->kind == KPROF_EXTRA_WORDS)
			all = format("%s%u:%llu ", all, extra->tag, *(const __u64 *)at);
		else
			all = format("%s%u:%.*s ", all, extra->tag, extra->size, at);
		at += (extra->size + 7) & ~7;
	}
	return all;
}

/* The last sample of some more work. */
static const struct kprof_trace *next_sample(struct stream *s)
{
	const struct kprof_trace *last = NULL;
	int64_t since = now_ns();

	while (!last) {
		burn_ns(30 * MS);
		stream_read(s);
		for_each_record(s, SAMPLE, sample, sample)
			if ((int64_t)sample->trace.time > since && sample->trace.maps)
				last = &sample->trace;
	}
	return last;
}

static void sleeps(void *unused)
{
	nodes[0].value = 11;
	/* fork() leaves a file's pages unmapped, and a walker faults none in. */
	(void)*(volatile const char *)text;
	pause();
}

CASE(samples_and_open_waits_have_what_it_keeps)
{
	struct stream *s = stream_start(SELF, A_CLOCK(200));
	unsigned int found = 0;
	pid_t child;

	list = nodes;
	EXPECT_STREQ("", kept(next_sample(s)));
	ASSERT_EQ(0, add(s, list_walker(PROGRAM, 1)));
	EXPECT_STREQ("1:10 1:twelve bytes 1:20 1:30 ", kept(next_sample(s)));

	child = spawn(sleeps, NULL);
	WAIT_UNTIL(task_state(child) == 'S');
	sleep_ns(50 * MS);
	stream_checkpoint(s);
	for_each_record(s, WAIT, wait, wait) {
		if (wait->trace.tid != (__u32)child || !(wait->trace.rec.flags & KPROF_WAIT_OPEN))
			continue;
		EXPECT_STREQ("1:11 1:twelve bytes 1:20 1:30 ", kept(&wait->trace));
		found++;
	}
	EXPECT_EQ(1, found);
	kill_and_reap(child);
}

CASE(the_last_that_matches_a_file_is_used)
{
	struct stream *s = stream_start(SELF, A_CLOCK(200));
	struct kprof_walker by_inode = list_walker(PROGRAM, 3);
	struct stat st;

	list = &nodes[2];
	MUST(stat("/proc/self/exe", &st));
	by_inode.ino = st.st_ino + 1;
	ASSERT_EQ(0, add(s, list_walker("walker", 1)));
	ASSERT_EQ(0, add(s, by_inode));
	EXPECT_STREQ("", kept(next_sample(s)));
	ASSERT_EQ(0, add(s, list_walker("libc", 2)));
	EXPECT_STREQ("2:30 2:twelve bytes ", kept(next_sample(s)));
	ASSERT_EQ(0, add(s, list_walker(PROGRAM, 4)));
	EXPECT_STREQ("4:30 4:twelve bytes ", kept(next_sample(s)));
}

CASE(loops_and_bad_pointers_end_it)
{
	struct stream *s = stream_start(SELF, A_CLOCK(200));
	void *untouched = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct kprof_walker spins = { PROGRAM, .nr_steps = 1,
				      .steps = { { STEP(IF_BELOW), 0, ZERO, ZERO, 1 } } };
	unsigned char is_resident;

	ASSERT_EQ(0, add(s, list_walker(PROGRAM, 1)));
	list = nodes;
	nodes[2].next = nodes;
	EXPECT_NEAR(KPROF_WALKER_MAX_BYTES - 12, next_sample(s)->extras_size, 12);

	list = &nodes[2];
	nodes[2].next = untouched;
	nodes[2].name = (const char *)0xffffffff81000000;
	EXPECT_STREQ("1:30 1: 1:0 ", kept(next_sample(s)));
	MUST(mincore(untouched, 4096, &is_resident));
	EXPECT_EQ(0, is_resident & 1);

	ASSERT_EQ(0, add(s, spins));
	EXPECT_STREQ("", kept(next_sample(s)));
}

static void naps(void *unused)
{
	list = nodes;
	pin(0, 0);
	for (;;)
		sleep_ns(12 * MS);
}

static uint64_t highest_threshold(struct stream *s)
{
	stream_read(s);
	return capture_get(s->header->name)->stats.thresh_max_ns;
}

/* Two threads wait at most 170 times a second, where 500 plain stacks would raise it. */
CASE(long_walks_raise_the_threshold)
{
	struct stream *s = stream_start(SELF);
	struct kprof_walker walker = list_walker(PROGRAM, 1);
	static char page[4096] __attribute__((aligned(8)));

	memset(page, 1, sizeof(page));
	nodes[0].name = page;
	walker.steps[7].imm = sizeof(page);
	nodes[0].next = NULL;
	thread_start(naps, NULL);
	thread_start(naps, NULL);
	sleep_ns(1500 * MS);
	EXPECT_EQ(10 * MS, highest_threshold(s));
	ASSERT_EQ(0, add(s, walker));
	WAIT_UNTIL(highest_threshold(s) > 10 * MS);
}

CASE(bad_descriptions_are_refused)
{
	const struct kprof_step bad[] = {
		{ STEP(OWNER) + 1, 0, 0, 0, 0 },
		{ STEP(ADD), KPROF_WALKER_REGS, 0, 0, 0 },
		{ STEP(LOAD), 0, KPROF_WALKER_REGS, 0, 0 },
		{ STEP(COPY), 0, 0, KPROF_WALKER_REGS, 0 },
		{ STEP(IF_BELOW), 10, 0, 0, 0 },
		{ STEP(KEEP), 0, 2, 1, 0 },
	};
	struct kprof_walker good = list_walker(PROGRAM, 1), walker;
	struct stream *s = stream_open();

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		walker = good;
		walker.steps[8] = bad[i];
		EXPECT_EQ(-EINVAL, add(s, walker));
	}
	walker = good;
	walker.nr_steps = KPROF_WALKER_MAX_STEPS + 1;
	EXPECT_EQ(-EINVAL, add(s, walker));
	walker = good;
	memset(walker.file, 'x', sizeof(walker.file));
	EXPECT_EQ(-EINVAL, add(s, walker));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_ADD_WALKER, NULL));

	for (int i = 0; i < KPROF_MAX_WALKERS; i++)
		ASSERT_EQ(0, add(s, good));
	EXPECT_EQ(-ENOSPC, add(s, good));
}

CASE(it_takes_the_rights_of_ptrace_and_ends_with_its_reader)
{
	struct stream *s;

	list = nodes;
	NL(START, A_STR(NAME, CAPTURE), SELF, A_CLOCK(200));
	s = stream_attach(CAPTURE, 0);
	ASSERT_EQ(0, add(s, list_walker(PROGRAM, 1)));
	EXPECT_NE(0, next_sample(s)->extras_size);
	use_caps(CAP(PERFMON) | CAP(SYSLOG));
	EXPECT_EQ(-EPERM, add(s, list_walker(PROGRAM, 1)));
	stream_close(s);

	s = stream_open();
	EXPECT_EQ(-EPERM, device_attach(s->fd, CAPTURE, 0));
	use_caps(CAP(PERFMON) | CAP(SYSLOG) | CAP(SYS_PTRACE));
	EXPECT_EQ(0, next_sample(stream_attach(CAPTURE, 0))->extras_size);
}

CASES_MAIN
