// SPDX-License-Identifier: GPL-2.0-only
/* The rings: mapping them, consuming in place, bad tails, and what a full one tells. */
#include "lib/harness.h"
#include "lib/mapped.h"

#define SMALL	 A_U32(RING_SIZE, KPROF_MIN_RING_SIZE)
#define ONLY_1	 A_STR(CPUS, "1")
#define RW	 (PROT_READ | PROT_WRITE)
#define RING_MAP (getpagesize() + 2 * KPROF_MIN_RING_SIZE)

static const struct kprof_stats *stats(const struct stream *s)
{
	return &capture_get(s->header->name)->stats;
}

static bool maps(const struct stream *s, size_t size, int prot, int flags, uint64_t offset)
{
	return mmap(NULL, size, prot, flags, s->fd, offset) != MAP_FAILED;
}

CASE(only_the_stated_mappings_can_be_made)
{
	struct stream *s = stream_start(A_U32(PID, getpid()), SMALL);
	size_t page = getpagesize();

	EXPECT_TRUE(maps(s, RING_MAP, PROT_READ, MAP_SHARED, KPROF_MMAP_RING(1)));
	EXPECT_TRUE(maps(s, page, RW, MAP_SHARED, KPROF_MMAP_TAIL(1)));

	EXPECT_FALSE(maps(s, RING_MAP, RW, MAP_SHARED, KPROF_MMAP_RING(1)));
	EXPECT_FALSE(maps(s, RING_MAP, RW, MAP_PRIVATE, KPROF_MMAP_RING(1)));
	EXPECT_FALSE(maps(s, RING_MAP, PROT_READ | PROT_EXEC, MAP_SHARED, KPROF_MMAP_RING(1)));
	EXPECT_FALSE(maps(s, RING_MAP + page, PROT_READ, MAP_SHARED, KPROF_MMAP_RING(1)));
	EXPECT_FALSE(maps(s, RING_MAP, PROT_READ, MAP_SHARED, KPROF_MMAP_RING(1) + page));
	EXPECT_FALSE(maps(s, page, RW, MAP_PRIVATE, KPROF_MMAP_TAIL(1)));
	EXPECT_FALSE(maps(s, 2 * page, RW, MAP_SHARED, KPROF_MMAP_TAIL(1)));
	EXPECT_FALSE(maps(s, page, RW, MAP_SHARED, KPROF_MMAP_TAIL(1) + page));
	EXPECT_ERRNO(ENXIO,
		     mmap(NULL, page, RW, MAP_SHARED, s->fd, KPROF_MMAP_TAIL(s->header->nr_cpus)));
	EXPECT_ERRNO(ENXIO, mmap(NULL, page, RW, MAP_SHARED, s->fd, KPROF_MMAP_TAIL(0x7fffffff)));
}

CASE(the_data_cannot_be_made_writable)
{
	struct stream *s = stream_start(A_U32(PID, getpid()), SMALL);
	int mem = MUST(open("/proc/self/mem", O_RDWR));
	size_t page = getpagesize();
	struct mapped ring;

	ASSERT_EQ(0, mapped_open(&ring, s, 0));
	EXPECT_ERRNO(EACCES, mprotect((void *)ring.head, page, RW));
	EXPECT_ERRNO(EACCES, mprotect((void *)ring.data, page, RW));
	EXPECT_ERRNO(EIO, pwrite(mem, "x", 1, (uintptr_t)ring.data));
	EXPECT_ERRNO(EFAULT, mremap(ring.tail, page, 2 * page, MREMAP_MAYMOVE));
}

CASE(fresh_pages_are_zero_and_outlive_the_capture)
{
	struct stream *s = stream_start(A_STR(CGROUP_PATH, cgroup_new("empty")), SMALL);
	void *zeros = zalloc(RING_MAP);
	struct mapped ring;

	ASSERT_EQ(0, mapped_open(&ring, s, 0));
	NL(STOP, A_STR(NAME, s->header->name), A_FLAG(DISCARD));
	stream_close(s);
	EXPECT_EQ(0, memcmp(ring.head, zeros, RING_MAP));
	EXPECT_EQ(0, memcmp(ring.tail, zeros, getpagesize()));
	ring.tail->tail = 1;
}

CASE(records_are_consumed_in_place)
{
	pid_t child = spawn(load_mixed, ON_CPU(1));
	struct stream *s;
	struct mapped ring;

	wait_asleep(child);
	s = stream_start(A_U32(PID, child), A_CLOCK(5000), SMALL,
			 A_U32(READER_FLAGS, KPROF_ATTACH_NO_RINGS));
	ASSERT_EQ(0, mapped_open(&ring, s, 1));
	WAIT_UNTIL(mapped_head(&ring));
	stream_read(s);
	EXPECT_EQ(0, stream_count(s, KPROF_RECORD_SAMPLE));
	EXPECT_EQ(0, ring.tail->tail);

	WAIT_UNTIL((mapped_consume(s, &ring, 1), ring.tail->tail > 2 * ring.size));
	NL(STOP, A_STR(NAME, s->header->name));
	while (!s->ended)
		mapped_consume(s, &ring, 1);
	mapped_consume(s, &ring, 1);

	ASSERT_NE(NULL, s->checkpoint);
	EXPECT_EQ(s->checkpoint->stats.samples, stream_totals(s, child).samples);
	EXPECT_LT(0, stream_totals(s, child).waits);
	EXPECT_EQ(0, memcmp(ring.data, ring.data + ring.size, ring.size));
}

CASE(a_bad_tail_fails_one_read_and_loses_nothing)
{
	pid_t child = spawn(load_spin, ON_CPU(1));
	struct stream *s = stream_start(A_U32(PID, child), A_CLOCK(200), ONLY_1);
	struct mapped ring;

	ASSERT_EQ(0, mapped_open(&ring, s, 1));
	for (int i = 0; i < 6; i++) {
		uint64_t good = ring.tail->tail;
		uint64_t bad[] = { good + (1ULL << 40),
				   ~0ULL,
				   good - 2 * ring.size,
				   good + 1,
				   good + 8,
				   good + 40 };
		size_t before = stream_count(s, KPROF_RECORD_SAMPLE);

		WAIT_UNTIL(mapped_head(&ring) > good);
		ring.tail->tail = bad[i];
		/* The writer sees it too. */
		sleep_ns(20 * MS);
		EXPECT_EQ(-EBADMSG, stream_try_read(s))
		TH_LOG("with a tail of %+ld", bad[i] - good);
		ASSERT_EQ(0, stream_try_read(s));
		EXPECT_LT(before, stream_count(s, KPROF_RECORD_SAMPLE));
	}
	stream_finish(s);
	EXPECT_EQ(s->checkpoint->stats.samples, stream_count(s, KPROF_RECORD_SAMPLE));
}

CASE(a_full_ring_tells_what_it_dropped)
{
	pid_t child = spawn(load_storm, NULL), spinner = spawn(load_spin, NULL);
	struct stream *s = stream_start(A_U32(PID, child), A_U32(PID, spinner), A_CLOCK(1000),
					A_U64(THRESH_NS, 0), SMALL);
	struct kprof_lost told = {};
	const struct kprof_stats *end;
	struct totals all;

	/* Once in mid-stream, and once at the stop, when no later record can carry the news. */
	for (int i = 0; i < 2; i++) {
		uint64_t lost = stats(s)->lost_cpu_ns;

		stream_read(s);
		WAIT_UNTIL(stats(s)->lost_cpu_ns > lost + 200 * MS && stats(s)->lost_wait_ns);
		EXPECT_LT(KPROF_MIN_RING_SIZE / 2, stats(s)->unread_bytes);
	}
	stream_finish(s);

	for_each_record(s, LOST, lost, lost) {
		told.records += lost->records;
		told.cpu_ns += lost->cpu_ns;
		told.wait_ns += lost->wait_ns;
	}
	end = &s->checkpoint->stats;
	all = stream_totals(s, -1);
	EXPECT_EQ(end->lost_records, told.records);
	EXPECT_EQ(end->lost_cpu_ns, told.cpu_ns);
	EXPECT_EQ(end->lost_wait_ns, told.wait_ns);
	EXPECT_EQ(end->samples, all.samples);
	EXPECT_EQ(told.cpu_ns, all.lost_cpu);
	EXPECT_EQ(told.wait_ns, all.lost_wait);
	EXPECT_NEAR(all.blocked + all.ns[KPROF_STATE_RUNNABLE],
		    all.wait_blocked + all.wait_runnable + told.wait_ns, all.wall / 1000);
	EXPECT_NEAR(all.ns[KPROF_STATE_RUNNING], all.sample_ns + told.cpu_ns,
		    all.ns[KPROF_STATE_RUNNING] / 20);
}

CASES_MAIN
