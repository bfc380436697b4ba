// SPDX-License-Identifier: GPL-2.0-only
/* The module's own ring.c, with writers that interrupt one another. SEED varies the runs. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#include "uapi/kprof.h"
#include "kmod/ring.h"

/* Task, softirq, interrupt and NMI. */
#define LEVELS	  4
#define MAX_WORDS 60

struct message {
	struct kprof_record rec;
	u64 level;
	u64 serial; /* counts the messages of a level that were kept */
	u64 fill[];
};

static struct {
	struct kprof_ring ring;
	size_t size;
	u64 head, tail;
	struct {
		unsigned int seed;
		u64 kept, dropped, read;
	} levels[LEVELS];
	unsigned int seed;
	int level; /* of the running writer; -1 for none */
	int odds; /* of an interruption at each step; 0 for none */
	bool honest; /* the tail is */
	u64 published, pads;
	int at_work, deepest;
	bool done;
} t;

static unsigned int first_seed;

static u64 fill_word(const struct message *msg, size_t index)
{
	return (msg->serial * LEVELS + msg->level + 1) * 0x9e3779b97f4a7c15 + index;
}

static void write_message(int level)
{
	unsigned int *seed = &t.levels[level].seed;
	size_t room = rand_r(seed) % MAX_WORDS;
	size_t words = rand_r(seed) % 2 ? room : rand_r(seed) % (room + 1);
	struct kprof_ring_claim claim;
	struct message *msg;

	msg = kprof_ring_reserve(&t.ring, &claim, sizeof(*msg) + 8 * room);
	if (!msg) {
		t.levels[level].dropped++;
		return;
	}
	if (++t.at_work > t.deepest)
		t.deepest = t.at_work;
	/* Until the last store it is no record, so a reader that is let in early fails. */
	memset(msg, 0xff, claim.size);
	shim_step();
	msg->level = level;
	msg->serial = t.levels[level].kept++;
	for (size_t i = 0; i < words; i++)
		msg->fill[i] = fill_word(msg, i);
	shim_step();
	msg->rec = (struct kprof_record){ KPROF_RECORD_SAMPLE, 0, sizeof(*msg) + 8 * words };
	t.at_work--;
	kprof_ring_commit(&t.ring, &claim, msg->rec.size);
}

static void check_message(const struct message *msg)
{
	if (msg->rec.type == KPROF_RECORD_PAD) {
		t.pads++;
		for (size_t i = 1; i < msg->rec.size / 8; i++)
			assert_int_equal(((const u64 *)msg)[i], 0);
		return;
	}
	assert_int_equal(msg->rec.type, KPROF_RECORD_SAMPLE);
	assert_in_range(msg->level, 0, LEVELS - 1);
	assert_int_equal(msg->serial, t.levels[msg->level].read++);
	for (size_t i = 0; i < (msg->rec.size - sizeof(*msg)) / 8; i++)
		assert_int_equal(msg->fill[i], fill_word(msg, i));
}

static void read_messages(size_t room)
{
	u64 shared = __atomic_load_n(&t.head, __ATOMIC_ACQUIRE);
	unsigned long tail = kprof_ring_tail(&t.ring), head = kprof_ring_head(&t.ring);
	const char *data = (char *)t.ring.data + tail % t.size;
	long span = kprof_ring_span(&t.ring, tail, head, room);

	assert_in_range(shared, t.published, head);
	t.published = shared;
	assert_in_range(span, 0, room);
	for (long at = 0; at < span; at += ((const struct kprof_record *)(data + at))->size)
		check_message((const void *)(data + at));
	kprof_ring_consume(&t.ring, tail + span);
}

static void run_writer(int level)
{
	int interrupted = t.level;

	t.level = level;
	write_message(level);
	t.level = interrupted;
}

/* Between any two steps of a writer, a higher one may run whole, and so may the reader. */
void shim_step(void)
{
	int odds = t.odds;

	if (!odds || t.level < 0)
		return;
	if (t.level < LEVELS - 1 && !(rand_r(&t.seed) % odds))
		run_writer(t.level + 1 + rand_r(&t.seed) % (LEVELS - 1 - t.level));
	if (t.honest && !(rand_r(&t.seed) % (4 * odds))) {
		t.odds = 0;
		read_messages(rand_r(&t.seed) % t.size);
		t.odds = odds;
	}
}

/* The data is mapped twice, between pages that fault. */
static void new_ring(unsigned int seed, u64 position)
{
	size_t size = getpagesize();
	static char *area;

	if (!area) {
		int fd = memfd_create("ring", 0);

		assert_return_code(ftruncate(fd, size), errno);
		area = mmap(NULL, 4 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		for (int i = 1; i <= 2; i++)
			assert_ptr_equal(mmap(area + i * size, size, PROT_READ | PROT_WRITE,
					      MAP_SHARED | MAP_FIXED, fd, 0),
					 area + i * size);
		close(fd);
	}
	memset(&t, 0, sizeof(t));
	t.size = size;
	t.level = -1;
	t.honest = true;
	t.seed = first_seed + seed;
	for (int i = 0; i < LEVELS; i++)
		t.levels[i].seed = rand_r(&t.seed);
	t.ring.reserved.counter = t.ring.head = t.head = t.tail = position;
	kprof_ring_init(&t.ring, area + size, size, &t.head, &t.tail);
}

static void check_all_was_read(void)
{
	read_messages(t.size);
	assert_int_equal(kprof_ring_unread(&t.ring), 0);
	for (int i = 0; i < LEVELS; i++)
		assert_int_equal(t.levels[i].read, t.levels[i].kept);
}

static void a_zeroed_ring_is_full(void **state)
{
	struct kprof_ring ring = {};
	struct kprof_ring_claim claim;

	assert_null(kprof_ring_reserve(&ring, &claim, 8));
	assert_int_equal(kprof_ring_unread(&ring), 0);
}

static void every_byte_can_be_used(void **state)
{
	struct kprof_ring_claim claim;

	new_ring(0, 24);
	assert_null(kprof_ring_reserve(&t.ring, &claim, t.size + 8));
	assert_non_null(kprof_ring_reserve(&t.ring, &claim, t.size));
	assert_int_equal(t.head, 24);
	kprof_ring_commit(&t.ring, &claim, t.size);
	assert_int_equal(t.head, 24 + t.size);
	assert_null(kprof_ring_reserve(&t.ring, &claim, 8));
	kprof_ring_consume(&t.ring, 32);
	assert_null(kprof_ring_reserve(&t.ring, &claim, 16));
	assert_non_null(kprof_ring_reserve(&t.ring, &claim, 8));
	assert_int_equal(claim.used, t.size - 8);
}

static void writers_interrupted_at_every_step(void **state)
{
	u64 pads = 0, dropped = 0;
	int deepest = 0;

	for (unsigned int seed = 0; seed < 400; seed++) {
		/* Some runs cross the 32-bit boundary. */
		new_ring(seed, seed % 2 ? (1ULL << 32) - 8192 : 0);
		t.odds = 4 + seed % 30;
		for (int i = 0; i < 500; i++) {
			run_writer(0);
			/* With no writer at work, nothing is held back. */
			assert_int_equal(t.head, t.ring.reserved.counter);
			assert_int_equal(kprof_ring_head(&t.ring), t.head);
		}
		check_all_was_read();
		pads += t.pads;
		dropped += t.levels[LEVELS - 1].dropped;
		deepest = t.deepest > deepest ? t.deepest : deepest;
	}
	assert_true(pads && dropped);
	assert_int_equal(deepest, LEVELS);
}

static void a_scribbled_tail_keeps_everyone_in_bounds(void **state)
{
	new_ring(0, 1 << 20);
	t.odds = 10;
	t.honest = false;
	for (int i = 0; i < 200000; i++) {
		u64 head = t.head, near = head + t.size - rand_r(&t.seed) % (3 * t.size);
		bool possible;
		long span;

		t.tail = i % 8 ? near & ~(i % 2 * 7ULL) : (u64)rand_r(&t.seed) << (i / 8 % 40);
		possible = head - t.tail <= t.size;
		span = kprof_ring_span(&t.ring, t.tail, head, t.size);
		assert_true(span == -EBADMSG || (possible && (u64)span == head - t.tail));
		assert_in_range(kprof_ring_unread(&t.ring), 0, t.size);
		run_writer(0);
		assert_true(possible || t.head == head);
	}

	/* An honest tail mends it. */
	t.tail = t.head;
	t.honest = true;
	for (int i = 0; i < LEVELS; i++)
		t.levels[i].read = t.levels[i].kept;
	for (int i = 0; i < 100; i++)
		run_writer(0);
	check_all_was_read();
}

static void on_signal(int signal)
{
	write_message(signal - SIGRTMIN);
}

/* A signal's handler holds off its own level and those below, as an interrupt does. */
static timer_t start_level(int level)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + level };
	struct timespec period = { 0, 61000 + 13100 * level };
	struct sigaction action = { .sa_handler = on_signal };
	timer_t timer;

	for (int i = 1; i <= level; i++)
		sigaddset(&action.sa_mask, SIGRTMIN + i);
	if (sigaction(SIGRTMIN + level, &action, NULL) ||
	    timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL))
		abort();
	return timer;
}

static void mask_levels(int how)
{
	sigset_t set;

	sigemptyset(&set);
	for (int i = 1; i < LEVELS; i++)
		sigaddset(&set, SIGRTMIN + i);
	pthread_sigmask(how, &set, NULL);
}

static void *writer_thread(void *unused)
{
	timer_t timers[LEVELS];

	for (int i = 1; i < LEVELS; i++)
		timers[i] = start_level(i);
	mask_levels(SIG_UNBLOCK);
	while (t.levels[0].kept < 50000 || t.levels[LEVELS - 1].kept < 300 || t.deepest < 2) {
		write_message(0);
		if (kprof_ring_unread(&t.ring) > t.size * 7 / 8)
			sched_yield();
	}
	mask_levels(SIG_BLOCK);
	for (int i = 1; i < LEVELS; i++)
		timer_delete(timers[i]);
	__atomic_store_n(&t.done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void a_reading_thread_and_nesting_signal_handlers(void **state)
{
	pthread_t writer;

	new_ring(0, 0);
	mask_levels(SIG_BLOCK);
	assert_int_equal(pthread_create(&writer, NULL, writer_thread, NULL), 0);
	while (!__atomic_load_n(&t.done, __ATOMIC_ACQUIRE)) {
		read_messages(t.size);
		if (!kprof_ring_unread(&t.ring))
			usleep(1);
	}
	pthread_join(writer, NULL);
	check_all_was_read();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_zeroed_ring_is_full),
		cmocka_unit_test(every_byte_can_be_used),
		cmocka_unit_test(writers_interrupted_at_every_step),
		cmocka_unit_test(a_scribbled_tail_keeps_everyone_in_bounds),
		cmocka_unit_test(a_reading_thread_and_nesting_signal_handlers),
	};

	first_seed = atoi(getenv("SEED") ?: "1");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
