// SPDX-License-Identifier: GPL-2.0-only
/* read(), poll() and the ioctls of /dev/kprof. */
#include <poll.h>
#include <sys/syscall.h>

#include "lib/harness.h"

#define NAME A_STR(NAME, CAPTURE)
#define SELF A_U32(PID, getpid())

static uint64_t buf[KPROF_MAX_RECORD / 8];

static int poll_now(int fd)
{
	struct pollfd pfd = { fd, POLLIN };

	MUST(poll(&pfd, 1, 0));
	return pfd.revents;
}

static int blocking_reader(void)
{
	int fd = MUST(open(KPROF_DEVICE, O_RDONLY));

	MUST(device_attach(fd, CAPTURE, 0));
	MUST(read(fd, buf, sizeof(buf)));
	return fd;
}

/* A capture in which nothing happens. */
static void start_quiet(void)
{
	NL(START, NAME, A_STR(CGROUP_PATH, cgroup_new("empty")));
}

CASE(no_capture)
{
	struct stream *s = stream_open();
	struct kprof_header header;

	EXPECT_ERRNO(ENOENT, read(s->fd, buf, sizeof(buf)));
	EXPECT_ERRNO(ENOENT, ioctl(s->fd, KPROF_IOC_HEADER, &header));
	EXPECT_ERRNO(ENOENT, ioctl(s->fd, KPROF_IOC_CHECKPOINT));
	EXPECT_ERRNO(ENOENT, mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, s->fd,
				  KPROF_MMAP_TAIL(0)));
	EXPECT_TRUE(poll_now(s->fd) & POLLERR);
	EXPECT_EQ(-ENOENT, device_attach(s->fd, CAPTURE, 0));

	/* The file is still unbound. */
	NL(START, SELF);
	stream_read(s);
	ASSERT_NE(NULL, s->header);
	EXPECT_STREQ("default", s->header->name);
}

CASE(one_reader)
{
	struct stream *first = stream_open(), *second = stream_open();

	NL(START, SELF);
	NL(START, NAME, SELF);
	EXPECT_EQ(POLLIN, poll_now(first->fd) & ~POLLRDNORM);
	EXPECT_ERRNO(EBUSY, read(second->fd, buf, sizeof(buf)));
	EXPECT_EQ(-EBUSY, device_attach(second->fd, "default", 0));
	EXPECT_EQ(-EISCONN, device_attach(first->fd, CAPTURE, 0));
	stream_close(first);
	EXPECT_EQ(0, device_attach(second->fd, "default", 0));
}

CASE(bad_calls)
{
	struct kprof_attach attach = { .name = CAPTURE, .reserved = 1 };
	struct stream *s = stream_open();

	NL(START, NAME, SELF);
	EXPECT_ERRNO(EINVAL, ioctl(s->fd, KPROF_IOC_ATTACH, &attach));
	attach.reserved = 0;
	memset(attach.name, 'a', sizeof(attach.name));
	EXPECT_ERRNO(EINVAL, ioctl(s->fd, KPROF_IOC_ATTACH, &attach));
	EXPECT_EQ(-EINVAL, device_attach(s->fd, CAPTURE, 1U << 31));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_ATTACH, NULL));
	EXPECT_ERRNO(ENOTTY, ioctl(s->fd, _IO(KPROF_IOC_MAGIC, 0x7f)));

	ASSERT_EQ(0, device_attach(s->fd, CAPTURE, 0));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_HEADER, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_OPEN_FILE, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(s->fd, KPROF_IOC_SYMBOL, NULL));
	EXPECT_ERRNO(EFAULT, syscall(SYS_read, s->fd, NULL, sizeof(buf)));
	EXPECT_ERRNO(EINVAL, write(s->fd, "x", 1));
	EXPECT_ERRNO(ESPIPE, lseek(s->fd, 0, SEEK_SET));
	stream_read(s);
	stream_finish(s);
}

CASE(the_header_is_the_same_everywhere)
{
	struct stream *s = stream_start(SELF);
	struct kprof_header header;

	MUST(ioctl(s->fd, KPROF_IOC_HEADER, &header));
	EXPECT_EQ(0, memcmp(&header, s->header, sizeof(header)));
	EXPECT_EQ(header.start, header.window_start);
	EXPECT_EQ(header.capture_id, capture_get(header.name)->header.capture_id);
}

/* Reads each record with the smallest buffer that holds it, after one bad address. */
CASE(short_and_bad_buffers_lose_nothing)
{
	struct stream *s = stream_open();

	NL(START, NAME, SELF, A_CLOCK(500), A_U64(THRESH_NS, 0), A_U32(READER_FD, s->fd));
	while (capture_get(CAPTURE)->stats.samples < 10) {
		burn_ns(10 * MS);
		sleep_ns(MS);
	}
	NL(STOP, NAME);

	for (ssize_t got = 1; got;) {
		size_t size = 1;

		syscall(SYS_read, s->fd, NULL, sizeof(buf));
		while ((got = read(s->fd, buf, size)) < 0) {
			ASSERT_TRUE(errno == EINVAL || errno == EAGAIN);
			if (errno == EINVAL)
				size = size / 8 * 8 + 8;
			ASSERT_GE(KPROF_MAX_RECORD, size);
		}
		ASSERT_TRUE(!got || got == size);
		stream_add(s, buf, got);
	}
	ASSERT_NE(NULL, s->checkpoint);
	EXPECT_EQ(s->checkpoint->stats.samples, stream_count(s, KPROF_RECORD_SAMPLE));
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, getpid()).wall);
}

CASE(poll_reports_any_data)
{
	struct stream *s;
	pid_t child;

	start_quiet();
	s = stream_attach(CAPTURE, 0);
	EXPECT_ERRNO(EAGAIN, read(s->fd, buf, sizeof(buf)));
	EXPECT_EQ(0, poll_now(s->fd));

	child = spawn(load_spin, NULL);
	NL(ADD_TARGETS, NAME, A_U32(PID, child));
	WAIT_UNTIL(capture_get(CAPTURE)->stats.samples);
	WAIT_UNTIL(poll_now(s->fd) & POLLIN);
	EXPECT_LT(0, read(s->fd, buf, sizeof(buf)));
}

/* One sample is far below the watermark, so this is the timer. */
CASE(a_sleeping_reader_is_woken_for_little_data)
{
	pid_t child = spawn(load_spin, NULL);
	int fd;

	NL(START, NAME, A_U32(PID, child), A_CLOCK(5), A_U32(RING_SIZE, 1 << 22));
	fd = blocking_reader();
	alarm(20);
	for (int i = 0; i < 3; i++)
		EXPECT_LT(0, read(fd, buf, sizeof(buf)));
}

static void read_to_end(void *arg)
{
	while (MUST(read(*(int *)arg, buf, sizeof(buf))))
		;
}

CASE(stop_and_discard_wake_the_reader)
{
	const char *cgroup = cgroup_new("empty");

	for (int discard = 0; discard < 2; discard++) {
		pid_t reader;
		int fd;

		NL(START, NAME, A_STR(CGROUP_PATH, cgroup));
		fd = blocking_reader();
		reader = spawn(read_to_end, &fd);
		wait_asleep(reader);
		EXPECT_EQ(reader, capture_get(CAPTURE)->value[KPROF_A_READER_PID]);
		NL(STOP, NAME, discard ? A_FLAG(DISCARD) : (struct attr){});
		EXPECT_EQ(0, reap(reader));
		/* Gone, although the file is open. */
		EXPECT_FALSE(capture_exists(CAPTURE));
		EXPECT_EQ(0, read(fd, buf, sizeof(buf)));
		EXPECT_NE(0, poll_now(fd));
	}
}

static void on_alarm(int signal)
{
}

CASE(a_signal_interrupts_read)
{
	int fd;

	start_quiet();
	fd = blocking_reader();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	ualarm(20000, 20000);
	EXPECT_ERRNO(EINTR, read(fd, buf, sizeof(buf)));
	ualarm(0, 0);
}

CASE(what_is_unread_outlives_the_stop_and_the_process)
{
	pid_t child = spawn(load_mixed, NULL);
	struct totals totals;
	int64_t stopped_at;
	struct stream *s;

	NL(START, NAME, A_U32(PID, child), A_CLOCK(1000));
	WAIT_UNTIL(capture_get(CAPTURE)->stats.samples > 10 && capture_get(CAPTURE)->stats.waits);
	NL(STOP, NAME);
	stopped_at = capture_get(CAPTURE)->value[KPROF_A_STOPPED_AT];
	sleep_ns(50 * MS);
	kill_and_reap(child);

	s = stream_attach(CAPTURE, 0);
	stream_read_to_end(s);
	EXPECT_FALSE(capture_exists(CAPTURE));
	ASSERT_NE(NULL, s->checkpoint);
	EXPECT_EQ(KPROF_CHECKPOINT_FINAL, s->checkpoint->rec.flags);
	EXPECT_EQ(stopped_at, s->checkpoint->time);
	totals = stream_totals(s, child);
	EXPECT_EQ(stopped_at - s->header->start, totals.wall);
	EXPECT_EQ(s->checkpoint->stats.samples, totals.samples);
	for_each_record(s, SAMPLE, sample, sample) {
		ASSERT_LE(sample->trace.time, stopped_at);
		ASSERT_STREQ("device_test", stream_task(s, sample->trace.task)->comm);
	}
	for_each_record(s, WAIT, wait, wait)
		ASSERT_LE(wait->trace.time, stopped_at);
}

CASE(a_private_capture_ends_with_its_file)
{
	struct stream *s = stream_start(SELF);
	const char *name = strdup(s->header->name);
	int copy = dup(s->fd);

	stream_close(s);
	EXPECT_TRUE(capture_exists(name));
	close(copy);
	EXPECT_FALSE(capture_exists(name));
}

/* The rules check that the second reader is given every description that its records need. */
CASE(a_second_reader_goes_on_from_the_checkpoint)
{
	pid_t child = spawn(load_mixed, NULL);
	int64_t checkpoint, wall;
	struct stream *s;

	NL(START, NAME, A_U32(PID, child), A_CLOCK(1000));
	s = stream_attach(CAPTURE, 0);
	stream_read_for(s, 100 * MS);
	stream_checkpoint(s);
	EXPECT_EQ(0, s->checkpoint->rec.flags);
	checkpoint = s->checkpoint->time;
	wall = stream_totals(s, child).wall;
	stream_close(s);

	sleep_ns(100 * MS);
	s = stream_attach(CAPTURE, 0);
	EXPECT_EQ(checkpoint, s->header->window_start);
	WAIT_UNTIL((stream_read(s), stream_count(s, KPROF_RECORD_SAMPLE)));
	stream_finish(s);
	EXPECT_EQ(s->checkpoint->time - s->header->start, wall + stream_totals(s, child).wall);
	for_each_record(s, SAMPLE, sample, sample)
		ASSERT_EQ(child, stream_task(s, sample->trace.task)->tid);
}

CASE(a_delay_holds_everything_back)
{
	pid_t child = spawn(load_mixed, NULL);
	struct stream *s = stream_start(A_U32(PID, child), A_CLOCK(1000),
					A_U64(DELAY_NS, 200 * MS));

	/* The rules refuse any record from before the start. */
	WAIT_UNTIL((stream_read(s), stream_count(s, KPROF_RECORD_SAMPLE)));
	stream_finish(s);
	EXPECT_EQ(s->checkpoint->time - s->header->start, stream_totals(s, child).wall);

	s = stream_start(A_U32(PID, child), A_U64(DELAY_NS, 1000 * SEC));
	stream_finish(s);
	EXPECT_EQ(0, stream_totals(s, -1).wall + stream_totals(s, -1).samples);
}

static const struct kprof_file *own_file(struct stream *s)
{
	stream_read(s);
	for_each_record(s, SAMPLE, sample, sample) {
		const struct kprof_mapping *map;

		map = sample->trace.maps ? trace_mapping(s, &sample->trace, (uintptr_t)spin) : NULL;
		if (map && stream_knows(s, KPROF_RECORD_FILE, map->file))
			return stream_find(s, KPROF_RECORD_FILE, map->file);
	}
	burn_ns(10 * MS);
	return NULL;
}

CASE(a_mapped_file_is_described_and_served_while_it_is_followed)
{
	struct stream *s = stream_start(SELF, A_CLOCK(500));
	struct kprof_open_file open_file = { .id = ~0ULL };
	const struct kprof_file *file;
	struct stat exe, got;
	void *image;
	int fd;

	EXPECT_GT(0, ioctl(s->fd, KPROF_IOC_OPEN_FILE, &open_file));
	WAIT_UNTIL((file = own_file(s)));
	open_file.id = file->id;
	fd = MUST(ioctl(s->fd, KPROF_IOC_OPEN_FILE, &open_file));
	EXPECT_TRUE(fcntl(fd, F_GETFL) & O_PATH);
	EXPECT_TRUE(fcntl(fd, F_GETFD) & FD_CLOEXEC);

	MUST(stat("/proc/self/exe", &exe));
	MUST(fstat(fd, &got));
	EXPECT_EQ(exe.st_size, got.st_size);
	EXPECT_EQ(exe.st_size, file->size);
	EXPECT_EQ(exe.st_mtim.tv_sec * SEC + exe.st_mtim.tv_nsec, file->mtime_ns);
	EXPECT_CONTAINS((const char *)file + file->path_offset, "/device_test");

	fd = MUST(open(format("/proc/self/fd/%d", fd), O_RDONLY));
	image = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0);
	EXPECT_EQ(20, file->build_id_size);
	EXPECT_NE(NULL, memmem(image, 4096, file->build_id, file->build_id_size));

	NL(DEL_TARGETS, A_STR(NAME, s->header->name), SELF);
	WAIT_UNTIL((fd = ioctl(s->fd, KPROF_IOC_OPEN_FILE, &open_file)) < 0 || close(fd));
	EXPECT_ERRNO(ESTALE, ioctl(s->fd, KPROF_IOC_OPEN_FILE, &open_file));
}

/* Searches from the start of /proc/kallsyms, which is slow to read whole. */
static uint64_t kernel_address(const char *name)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	const char *tail = format(" %s\n", name);
	char line[1024];

	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, tail))
			return strtoull(line, NULL, 16);
	return 0;
}

CASE(kernel_symbols)
{
	uint64_t addr = kernel_address("kernel_clone");
	struct kprof_symbol symbol;
	int fd = stream_open()->fd;

	if (!addr)
		SKIP(return, "kernel addresses are hidden");
	memset(&symbol, 0xff, sizeof(symbol));
	symbol.addr = addr + 12;
	MUST(ioctl(fd, KPROF_IOC_SYMBOL, &symbol));
	EXPECT_STREQ("kernel_clone", symbol.name);
	EXPECT_STREQ("", symbol.module);
	EXPECT_EQ(addr, symbol.start);
	EXPECT_LT(12, symbol.size);
	for (size_t i = strlen(symbol.name); i < sizeof(symbol.name); i++)
		ASSERT_EQ(0, symbol.name[i]);

	symbol.addr = (uintptr_t)spin;
	EXPECT_ERRNO(ENOENT, ioctl(fd, KPROF_IOC_SYMBOL, &symbol));
	symbol.addr = ~0ULL;
	EXPECT_ERRNO(ENOENT, ioctl(fd, KPROF_IOC_SYMBOL, &symbol));
}

static int unload(void)
{
	return syscall(SYS_delete_module, "kprof", O_NONBLOCK);
}

CASE(the_module_stays_while_it_is_in_use)
{
	const char *refcnt = "/sys/module/kprof/refcnt";
	long long idle = file_value(refcnt, "");
	struct stream *s = stream_open();
	void *tail;

	ASSERT_EQ(EWOULDBLOCK, unload() ? errno : 0);
	stream_close(s);

	NL(START, NAME, SELF);
	ASSERT_EQ(EWOULDBLOCK, unload() ? errno : 0);
	NL(STOP, NAME);
	ASSERT_EQ(EWOULDBLOCK, unload() ? errno : 0);

	s = stream_open();
	MUST(device_attach(s->fd, CAPTURE, 0));
	tail = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, s->fd,
		    KPROF_MMAP_TAIL(0));
	stream_close(s);
	captures_discard(CAPTURE);
	ASSERT_NE(MAP_FAILED, tail);
	ASSERT_EQ(EWOULDBLOCK, unload() ? errno : 0);
	munmap(tail, getpagesize());
	WAIT_UNTIL(file_value(refcnt, "") <= idle);
}

CASES_MAIN
