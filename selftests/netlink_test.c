// SPDX-License-Identifier: GPL-2.0-only
/* The commands, policies and limits of uapi/kprof_netlink.h. */
#include <elf.h>
#include <sys/utsname.h>

#include "lib/harness.h"

#define NAME		 A_STR(NAME, CAPTURE)
#define SELF		 A_U32(PID, getpid())
#define SMALL		 A_U32(RING_SIZE, KPROF_MIN_RING_SIZE)
#define NO_PID		 0x3ffffff
#define HAS(reply, type) (!!((reply)->present & 1ULL << KPROF_A_##type))

/* An @want of 0 stands for any error that says the request is at fault. */
static bool refused(int want, int got)
{
	bool right = want ? got == -want : got == -EINVAL || got == -ERANGE || got == -E2BIG;

	if (!right || !nl_last.message[0])
		note("the answer was %d, \"%s\"", got, nl_last.message);
	return right && nl_last.message[0];
}

static bool start_refused(int want, const struct attr *attrs)
{
	size_t before = captures_count();
	bool right = refused(want, nl_request(KPROF_CMD_START, 0, attrs));

	right &= captures_count() == before;
	captures_discard(CAPTURE);
	return right;
}

#define EXPECT_BAD(...)		 EXPECT_TRUE(start_refused(0, ATTRS(NAME, SELF, __VA_ARGS__)))
#define EXPECT_REFUSED(err, ...) EXPECT_TRUE(start_refused(err, ATTRS(__VA_ARGS__)))

static struct kprof_header header_of(const struct attr *attrs)
{
	struct kprof_header header;

	nl_must(nl_request(KPROF_CMD_START, 0, attrs), __FILE__, __LINE__);
	header = capture_get(CAPTURE)->header;
	NL(STOP, NAME, A_FLAG(DISCARD));
	return header;
}

#define HEADER(...) header_of(ATTRS(NAME, SELF, __VA_ARGS__))

CASE(defaults)
{
	int64_t before = now_ns(), offset = clock_ns(CLOCK_REALTIME) - now_ns();
	const struct kprof_header *header;
	const struct reply *reply;
	struct utsname uts;

	NL(START, SELF);
	NL(GET, {});
	ASSERT_EQ(1, nl_last.nr_replies);
	reply = nl_last.replies;
	header = &reply->header;
	check_record(&(struct stream){}, &header->rec);

	EXPECT_STREQ("default", reply->name);
	EXPECT_STREQ("default", header->name);
	EXPECT_TRUE(HAS(reply, STATS));
	EXPECT_FALSE(HAS(reply, STOPPED_AT) || HAS(reply, READER_PID) || HAS(reply, CPUS));
	EXPECT_EQ(1, reply->value[KPROF_A_NR_TARGETS]);
	EXPECT_EQ(1, reply->stats.threads);
	EXPECT_LE(before, header->start);
	EXPECT_LE(header->start, reply->value[KPROF_A_NOW]);
	EXPECT_LE(reply->value[KPROF_A_NOW], now_ns());
	EXPECT_NEAR(offset, header->realtime_offset, SEC);

	EXPECT_EQ(0, header->flags & ~KPROF_CAPTURE_NO_KERNEL);
	EXPECT_EQ(10 * MS, header->thresh_ns);
	EXPECT_EQ(512, header->max_depth);
	EXPECT_LE(250000, header->max_threads);
	EXPECT_EQ(KPROF_CALL_GRAPH_AUTO, header->call_graph);
	EXPECT_EQ(1, header->nr_events);
	EXPECT_EQ(PERF_TYPE_SOFTWARE, header->events[0].type);
	EXPECT_EQ(PERF_COUNT_SW_CPU_CLOCK, header->events[0].config);
	EXPECT_EQ(KPROF_EVENT_FREQ | KPROF_EVENT_TIME, header->events[0].flags);
	EXPECT_EQ(99, header->events[0].rate);

	uname(&uts);
	EXPECT_STREQ(uts.release, header->release);
	EXPECT_STREQ(uts.nodename, header->hostname);
	EXPECT_EQ(strcmp(uts.machine, "x86_64") ? EM_AARCH64 : EM_X86_64, header->machine);
	EXPECT_LE(sysconf(_SC_NPROCESSORS_ONLN), header->nr_cpus);
	EXPECT_STREQ(read_file("/proc/sys/kernel/random/boot_id"), format("%s\n", header->boot_id));
}

CASE(settings_reach_the_header)
{
	uint32_t flags = KPROF_CAPTURE_WAKERS;
	struct kprof_header header;
	int64_t before = now_ns();

	header = HEADER(A_CLOCK(250), A_U32(FLAGS, flags), A_U64(THRESH_NS, 3 * MS),
			A_U32(CALL_GRAPH, KPROF_CALL_GRAPH_COPY), A_U32(STACK_COPY, 4096),
			A_U32(MAX_DEPTH, 77), A_U32(RING_SIZE, 1 << 18), A_U32(MAX_THREADS, 1234),
			A_U64(DELAY_NS, 100 * SEC), A_STR(CPUS, "1"));
	EXPECT_EQ(250, header.events[0].rate);
	EXPECT_EQ(flags | KPROF_CAPTURE_FIXED_THRESH | KPROF_CAPTURE_SOME_CPUS,
		  header.flags & ~KPROF_CAPTURE_NO_KERNEL);
	EXPECT_EQ(3 * MS, header.thresh_ns);
	EXPECT_EQ(KPROF_CALL_GRAPH_COPY, header.call_graph);
	EXPECT_EQ(4096, header.stack_copy);
	EXPECT_EQ(77, header.max_depth);
	EXPECT_EQ(1 << 18, header.ring_size);
	EXPECT_EQ(1234, header.max_threads);
	EXPECT_LE(before + 100 * SEC, header.start);
	EXPECT_GE(now_ns() + 100 * SEC, header.start);

	EXPECT_NE(header.capture_id, HEADER(SMALL).capture_id);
	EXPECT_EQ(0, HEADER(SMALL, A_FLAG(NO_EVENTS)).nr_events);
	EXPECT_EQ(KPROF_MIN_RING_SIZE / 4,
		  HEADER(SMALL, A_U32(STACK_COPY, KPROF_MAX_STACK_COPY)).stack_copy);

	NL(START, NAME, SELF, SMALL, A_STR(CPUS, "1"));
	EXPECT_STREQ("1", capture_get(CAPTURE)->text);
}

CASE(limits_can_be_reached)
{
	struct attr clock = A_CLOCK(10);
	struct kprof_header header;

	header = HEADER(SMALL, A_CLOCK(KPROF_MAX_FREQ), A_U32(MAX_DEPTH, KPROF_MAX_DEPTH),
			A_U32(MAX_THREADS, KPROF_MAX_THREADS),
			A_U64(THRESH_NS, KPROF_MAX_THRESH_NS), A_U64(DELAY_NS, KPROF_MAX_DELAY_NS));
	EXPECT_EQ(KPROF_MAX_FREQ, header.events[0].rate);
	EXPECT_EQ(KPROF_MAX_DEPTH, header.max_depth);
	EXPECT_EQ(KPROF_MAX_THREADS, header.max_threads);
	EXPECT_EQ(KPROF_MAX_THRESH_NS, header.thresh_ns);
	header = HEADER(SMALL, clock, clock, clock, clock, clock, clock, clock, clock);
	EXPECT_EQ(KPROF_MAX_EVENTS, header.nr_events);
}

CASE(values_past_a_limit_are_refused)
{
	struct attr clock = A_CLOCK(10);

	EXPECT_BAD(A_CLOCK(0));
	EXPECT_BAD(A_CLOCK(KPROF_MAX_FREQ + 1));
	EXPECT_BAD(A_CLOCK((1ULL << 32) + 99));
	/* The same limit, as a period in nanoseconds. */
	EXPECT_BAD(A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CPU_CLOCK, 1000));
	EXPECT_BAD(A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CPU_CLOCK, 0));
	EXPECT_BAD(A_EVENT(PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_CPU_CLOCK, ~0ULL));
	EXPECT_BAD(clock, clock, clock, clock, clock, clock, clock, clock, clock);
	EXPECT_BAD(A_U32(MAX_DEPTH, 0));
	EXPECT_BAD(A_U32(MAX_DEPTH, KPROF_MAX_DEPTH + 1));
	EXPECT_BAD(A_U32(STACK_COPY, KPROF_MAX_STACK_COPY + 8));
	EXPECT_BAD(A_U32(RING_SIZE, 0));
	EXPECT_BAD(A_U32(RING_SIZE, KPROF_MIN_RING_SIZE / 2));
	EXPECT_BAD(A_U32(RING_SIZE, KPROF_MIN_RING_SIZE * 3));
	EXPECT_BAD(A_U32(RING_SIZE, KPROF_MAX_RING_SIZE * 2));
	EXPECT_BAD(A_U32(MAX_THREADS, 0));
	EXPECT_BAD(A_U32(MAX_THREADS, KPROF_MAX_THREADS + 1));
	EXPECT_BAD(A_U64(THRESH_NS, KPROF_MAX_THRESH_NS + 1));
	EXPECT_BAD(A_U64(THRESH_NS, ~0ULL));
	EXPECT_BAD(A_U32(MAX_OVERHEAD, KPROF_MAX_OVERHEAD + 1));
	EXPECT_BAD(A_U64(DELAY_NS, KPROF_MAX_DELAY_NS + 1));
}

CASE(nonsense_is_refused)
{
	uint32_t neither = KPROF_EVENT_FREQ | KPROF_EVENT_NO_USER | KPROF_EVENT_NO_KERNEL;

	EXPECT_REFUSED(0, NAME);
	EXPECT_BAD(A_U32(CALL_GRAPH, KPROF_CALL_GRAPH_COPY + 1));
	for (int bit = 6; bit < 32; bit++)
		EXPECT_BAD(A_U32(FLAGS, 1U << bit));
	EXPECT_BAD(A_U32(FLAGS, KPROF_CAPTURE_PRIVATE));
	EXPECT_BAD(A_CLOCK(99), A_FLAG(NO_EVENTS));
	EXPECT_BAD(A_EVENT(PERF_TYPE_TRACEPOINT, KPROF_EVENT_FREQ, 1, 99));
	EXPECT_BAD(A_EVENT(PERF_TYPE_BREAKPOINT, KPROF_EVENT_FREQ, 0, 99));
	EXPECT_BAD(A_EVENT(PERF_TYPE_SOFTWARE, KPROF_EVENT_FREQ | 0x100, 0, 99));
	EXPECT_BAD(A_EVENT(PERF_TYPE_SOFTWARE, neither, 0, 99));
	EXPECT_BAD(A_STR(CPUS, ""));
	EXPECT_BAD(A_STR(CPUS, "one"));
	EXPECT_BAD(A_STR(CPUS, "1-0"));
	EXPECT_BAD(A_STR(CPUS, "99999"));

	EXPECT_GT(0, nl_do(START, NAME, SELF, A_EVENT(PERF_TYPE_SOFTWARE, 0, 9999, 1000000)));
	EXPECT_STRNE("", nl_last.message);
	EXPECT_FALSE(capture_exists(CAPTURE));
}

CASE(names)
{
	static const char *const bad[] = {
		"",	      CAPTURE " x",	  CAPTURE "/x",
		CAPTURE "\n", CAPTURE "\xc3\xa9", CAPTURE "012345678901234567890123"
	};
	const char *longest = CAPTURE "AZaz09._-01234567890123";

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_REFUSED(0, A_STR(NAME, bad[i]), SELF);
	ASSERT_EQ(KPROF_NAME_SIZE - 1, strlen(longest));
	NL(START, A_STR(NAME, longest), SELF, SMALL);
	EXPECT_STREQ(longest, capture_get(longest)->name);
	EXPECT_FALSE(capture_exists(CAPTURE));
}

CASE(malformed_attributes_are_refused)
{
	static const char zeros[64];
	static const struct attr bad[] = {
		{ KPROF_A_UNSPEC, 4, zeros },	 { KPROF_A_MAX + 1, 4, zeros },
		{ KPROF_A_ALL, 4, zeros },	 { KPROF_A_PID, 2, zeros },
		{ KPROF_A_TID, 8, zeros },	 { KPROF_A_CGROUP_ID, 4, zeros },
		{ KPROF_A_EVENT, 16, zeros },	 { KPROF_A_EVENT, 0, zeros },
		{ KPROF_A_THRESH_NS, 4, zeros }, { KPROF_A_CGROUP_PATH, 0, zeros },
	};
	char *long_path = memset(zalloc(8192), 'a', 8191);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_BAD(bad[i]);
	EXPECT_BAD(A_STR(CGROUP_PATH, long_path));
	EXPECT_EQ(-EOPNOTSUPP, nl_request(KPROF_CMD_UNSPEC, 0, ATTRS(NAME)));
	EXPECT_EQ(-EOPNOTSUPP, nl_request(KPROF_CMD_MAX + 1, 0, ATTRS(NAME)));
	EXPECT_EQ(-EOPNOTSUPP, nl_dump(START, NAME, SELF));
	EXPECT_EQ(-EOPNOTSUPP, nl_do(GET_TARGETS, NAME));
}

CASE(commands_refuse_attributes_that_they_do_not_list)
{
	EXPECT_BAD(A_FLAG(DISCARD));
	EXPECT_BAD(A_U64(NOW, 1));
	EXPECT_BAD(A_U32(READER_PID, 1));

	NL(START, NAME, SELF, SMALL);
	EXPECT_TRUE(refused(0, nl_do(STOP, NAME, SELF)));
	EXPECT_TRUE(refused(0, nl_do(GET, NAME, A_FLAG(DISCARD))));
	EXPECT_TRUE(refused(0, nl_do(ADD_TARGETS, NAME, SELF, SMALL)));
	EXPECT_TRUE(refused(0, nl_do(DEL_TARGETS, NAME, SELF, A_CLOCK(9))));
	EXPECT_TRUE(refused(0, nl_do(ADD_TARGETS, NAME)));
	EXPECT_TRUE(refused(0, nl_do(DEL_TARGETS, NAME)));
	EXPECT_EQ(-EINVAL, nl_dump(GET_TARGETS, NAME, SELF));
	EXPECT_FALSE(HAS(capture_get(CAPTURE), STOPPED_AT));
	EXPECT_EQ(1, capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS]);
}

CASE(a_missing_target_fails_the_whole_request)
{
	const char *cgroup = cgroup_new("a"), *removed = cgroup_new("removed");
	uint64_t removed_id = cgroup_id(removed);

	MUST(rmdir(cgroup_file(removed, "")));
	EXPECT_REFUSED(ENOENT, NAME, SELF, A_STR(CGROUP_PATH, removed));
	EXPECT_REFUSED(ENOENT, NAME, SELF, A_U64(CGROUP_ID, removed_id));
	EXPECT_REFUSED(ESRCH, NAME, SELF, A_U32(PID, NO_PID));
	EXPECT_REFUSED(ESRCH, NAME, SELF, A_U32(TID, NO_PID));
	EXPECT_REFUSED(ESRCH, NAME, SELF, A_U32(EXEC_PID, NO_PID));
	EXPECT_GT(0, nl_do(START, NAME, A_U32(PID, 0)));
	EXPECT_GT(0, nl_do(START, NAME, A_STR(CGROUP_PATH, "/cgroup.procs")));

	NL(START, NAME, SELF, SMALL);
	EXPECT_TRUE(refused(ESRCH, nl_do(ADD_TARGETS, NAME, A_STR(CGROUP_PATH, cgroup),
					 A_U32(PID, NO_PID))));
	EXPECT_GT(0, nl_do(DEL_TARGETS, NAME, SELF, A_U32(PID, NO_PID)));
	EXPECT_EQ(1, capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS]);
	EXPECT_EQ(1, capture_get(CAPTURE)->stats.threads);
}

CASE(a_name_need_not_be_in_use)
{
	EXPECT_REFUSED(EINVAL, NAME, A_STR(COMM, ""));
	EXPECT_REFUSED(EINVAL, NAME, A_STR(COMM, "sixteen-bytes-is"));
	EXPECT_REFUSED(EINVAL, NAME, A_STR(CGROUP_AT, ""));
	EXPECT_REFUSED(EINVAL, NAME, A_STR(CGROUP_AT, "/"));
	EXPECT_REFUSED(EINVAL, NAME, A_STR(CGROUP_AT, "a"));
	EXPECT_REFUSED(EINVAL, NAME, A_STR(CGROUP_AT, "/a//b"));

	NL(START, NAME, SMALL, A_STR(COMM, "/absent"), A_STR(CGROUP_AT, "/absent"));
	NL(ADD_TARGETS, NAME, A_STR(COMM, "/absent"), A_STR(COMM, "/also-absent"));
	EXPECT_EQ(3, capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS]);
	EXPECT_EQ(0, capture_get(CAPTURE)->stats.threads);
	EXPECT_TRUE(refused(ENOENT, nl_do(DEL_TARGETS, NAME, A_STR(CGROUP_AT, "/also-absent"))));
	NL(DEL_TARGETS, NAME, A_STR(COMM, "/absent"));
	EXPECT_EQ(2, capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS]);
}

CASE(a_missing_capture)
{
	EXPECT_TRUE(refused(ENOENT, nl_do(STOP, NAME)));
	EXPECT_TRUE(refused(ENOENT, nl_do(GET, NAME)));
	EXPECT_TRUE(refused(ENOENT, nl_do(ADD_TARGETS, NAME, SELF)));
	EXPECT_TRUE(refused(ENOENT, nl_do(DEL_TARGETS, NAME, SELF)));
	EXPECT_EQ(-ENOENT, nl_dump(GET_TARGETS, NAME));
}

CASE(start_stop_and_discard)
{
	int64_t before, stopped_at;

	NL(START, NAME, SELF, SMALL);
	EXPECT_TRUE(refused(EEXIST, nl_do(START, NAME, SELF)));
	before = now_ns();
	NL(STOP, NAME);
	stopped_at = capture_get(CAPTURE)->value[KPROF_A_STOPPED_AT];
	EXPECT_LE(before, stopped_at);
	EXPECT_GE(now_ns(), stopped_at);
	NL(STOP, NAME);
	EXPECT_EQ(stopped_at, capture_get(CAPTURE)->value[KPROF_A_STOPPED_AT]);
	EXPECT_TRUE(refused(EBUSY, nl_do(START, NAME, SELF)));
	NL(STOP, NAME, A_FLAG(DISCARD));
	EXPECT_FALSE(capture_exists(CAPTURE));
	NL(START, NAME, SELF, SMALL);
}

CASE(targets_are_listed_added_and_removed)
{
	const char *a = cgroup_new("a"), *b = cgroup_new("b");
	pid_t child = spawn(load_sleep, NULL);
	unsigned int seen = 0;

	NL(START, NAME, SMALL, A_STR(CGROUP_PATH, a), SELF);
	for (int i = 0; i < 2; i++)
		NL(ADD_TARGETS, NAME, A_U64(CGROUP_ID, cgroup_id(b)),
		   A_U64(CGROUP_ID, cgroup_id(a)), A_U32(TID, child), A_FLAG(ALL));
	EXPECT_EQ(5, capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS]);

	ASSERT_EQ(0, nl_dump(GET_TARGETS, NAME));
	EXPECT_EQ(5, nl_last.nr_replies);
	for (size_t i = 0; i < nl_last.nr_replies; i++) {
		const struct reply *reply = &nl_last.replies[i];
		uint64_t id = reply->value[KPROF_A_CGROUP_ID];

		seen |= (id == cgroup_id(a) && !strcmp(reply->text, a)) << 0;
		seen |= (id == cgroup_id(b) && !strcmp(reply->text, b)) << 1;
		seen |= (reply->value[KPROF_A_PID] == getpid()) << 2;
		seen |= (reply->value[KPROF_A_TID] == child) << 3;
		seen |= HAS(reply, ALL) << 4;
	}
	EXPECT_EQ(0x1f, seen);

	NL(DEL_TARGETS, NAME, A_FLAG(ALL), A_STR(CGROUP_PATH, b), A_U64(CGROUP_ID, cgroup_id(a)),
	   SELF);
	ASSERT_EQ(0, nl_dump(GET_TARGETS, NAME));
	ASSERT_EQ(1, nl_last.nr_replies);
	EXPECT_EQ(child, nl_last.replies[0].value[KPROF_A_TID]);
	EXPECT_EQ(1, capture_get(CAPTURE)->stats.threads);
}

/* The list takes several messages, so the dump has to resume. */
CASE(many_targets_are_listed_once_each)
{
	enum {
		COUNT = 600
	};
	struct attr *attrs = zalloc((COUNT + 2) * sizeof(*attrs));
	uint64_t sum = 0;

	attrs[0] = NAME;
	for (int i = 1; i <= COUNT; i++) {
		const char *cgroup = cgroup_new(format("%080d", i));

		attrs[i] = A_STR(CGROUP_PATH, cgroup);
		sum += cgroup_id(cgroup) * cgroup_id(cgroup);
	}
	ASSERT_EQ(0, nl_request(KPROF_CMD_START, 0, attrs));
	ASSERT_EQ(0, nl_dump(GET_TARGETS, NAME));
	EXPECT_EQ(COUNT, nl_last.nr_replies);
	for (size_t i = 0; i < nl_last.nr_replies; i++)
		sum -= nl_last.replies[i].value[KPROF_A_CGROUP_ID] *
		       nl_last.replies[i].value[KPROF_A_CGROUP_ID];
	EXPECT_EQ(0, sum);
}

CASE(too_many_targets)
{
	struct attr *attrs = zalloc((KPROF_MAX_TARGETS + 3) * sizeof(*attrs));
	uint32_t *pids = zalloc((KPROF_MAX_TARGETS + 2) * sizeof(*pids));

	/* None of them exists, so only a count made before any look-up can be the reason. */
	attrs[0] = NAME;
	for (int i = 1; i <= KPROF_MAX_TARGETS + 1; i++) {
		pids[i] = NO_PID - i;
		attrs[i] = (struct attr){ KPROF_A_PID, sizeof(*pids), &pids[i] };
	}
	EXPECT_TRUE(start_refused(0, attrs));
}

CASE(too_many_captures)
{
	for (int i = captures_count(); i < KPROF_MAX_CAPTURES; i++)
		NL(START, A_STR(NAME, format(CAPTURE "%d", i)), SELF, SMALL);
	EXPECT_GT(0, nl_do(START, NAME, SELF, SMALL));
	EXPECT_CONTAINS(nl_last.message, "captures");
	EXPECT_EQ(KPROF_MAX_CAPTURES, captures_count());
	NL(STOP, A_STR(NAME, format(CAPTURE "%d", KPROF_MAX_CAPTURES - 1)), A_FLAG(DISCARD));
	EXPECT_EQ(0, nl_do(START, NAME, SELF, SMALL));
}

CASE(reader_fd)
{
	struct stream *s = stream_open();
	int other = MUST(open("/dev/null", O_RDONLY));

	EXPECT_GT(0, nl_do(START, NAME, SELF, A_U32(READER_FD, other)));
	EXPECT_STRNE("", nl_last.message);
	EXPECT_GT(0, nl_do(START, NAME, SELF, A_U32(READER_FD, 9999)));
	EXPECT_BAD(A_U32(READER_FD, s->fd), A_U32(READER_FLAGS, 0x80));
	/* A failed start leaves the file unbound. */
	EXPECT_REFUSED(ESRCH, NAME, A_U32(PID, NO_PID), A_U32(READER_FD, s->fd));

	NL(START, NAME, SELF, SMALL, A_U32(READER_FD, s->fd));
	EXPECT_EQ(getpid(), capture_get(CAPTURE)->value[KPROF_A_READER_PID]);
	EXPECT_GT(0, nl_do(START, A_STR(NAME, CAPTURE "2"), SELF, A_U32(READER_FD, s->fd)));
	EXPECT_FALSE(capture_exists(CAPTURE "2"));
	stream_close(s);
	EXPECT_FALSE(HAS(capture_get(CAPTURE), READER_PID));
}

CASES_MAIN
