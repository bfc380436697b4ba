// SPDX-License-Identifier: GPL-2.0-only
/* Who may control and read, what each may learn, and who pays for the rings. */
#include "lib/harness.h"
#include "lib/user.h"

#define NAME	      A_STR(NAME, CAPTURE)
#define SELF	      A_U32(PID, getpid())
#define KPTR_RESTRICT "/proc/sys/kernel/kptr_restrict"
#define MAX_MEMORY_MB "/sys/module/kprof/parameters/max_memory_mb"

static void expect_no_control(struct __test_metadata *_metadata)
{
	EXPECT_EQ(-EPERM, nl_do(START, A_STR(NAME, CAPTURE "2"), SELF));
	EXPECT_CONTAINS(nl_last.message, "CAP_PERFMON");
	EXPECT_EQ(-EPERM, nl_do(STOP, NAME, A_FLAG(DISCARD)));
	EXPECT_EQ(-EPERM, nl_do(ADD_TARGETS, NAME, A_FLAG(ALL)));
	EXPECT_EQ(-EPERM, nl_do(DEL_TARGETS, NAME, SELF));
	EXPECT_EQ(-EPERM, nl_do(GET, NAME));
	EXPECT_EQ(-EPERM, nl_dump(GET, {}));
	EXPECT_EQ(-EPERM, nl_dump(GET_TARGETS, NAME));
	EXPECT_EQ(0, nl_last.nr_replies);
}

static void expect_nothing(struct __test_metadata *_metadata)
{
	expect_no_control(_metadata);
	EXPECT_EQ(-1, open(KPROF_DEVICE, O_RDONLY));
	EXPECT_TRUE(errno == EPERM || errno == EACCES);
}

CASE(an_ordinary_user_can_neither_control_nor_read)
{
	NL(START, NAME, SELF);
	become(0);
	expect_nothing(_metadata);
	become(CAP(NET_ADMIN) | CAP(SYSLOG) | CAP(SYS_PTRACE) | CAP(DAC_OVERRIDE));
	expect_nothing(_metadata);
}

CASE(root_in_a_user_namespace_gets_nothing)
{
	NL(START, NAME, SELF);
	MUST(unshare(CLONE_NEWUSER));
	write_file("/proc/self/uid_map", "0 0 1");
	ASSERT_EQ(0, geteuid());
	/* First on the socket that real root opened. */
	expect_nothing(_metadata);
	nl_close();
	expect_nothing(_metadata);
}

CASE(a_socket_that_a_user_opened_stays_powerless)
{
	NL(START, NAME, SELF);
	become(0);
	nl_socket();
	use_caps(CAP(PERFMON));
	expect_no_control(_metadata);
}

static void expect_no_kernel(struct __test_metadata *_metadata)
{
	struct stream *s = capture_self();
	struct kprof_symbol symbol = { .addr = -4096ULL };
	bool user_frames = false;

	EXPECT_TRUE(s->header->flags & KPROF_CAPTURE_NO_KERNEL);
	EXPECT_FALSE(has_kernel_address(s));
	for_each_record(s, WAIT, wait, wait)
		user_frames |= wait->trace.nr_user > 2;
	EXPECT_TRUE(user_frames);
	EXPECT_ERRNO(EPERM, ioctl(s->fd, KPROF_IOC_SYMBOL, &symbol));
}

CASE(perfmon_or_sys_admin_alone_sees_no_kernel_address)
{
	become(CAP(PERFMON));
	expect_no_kernel(_metadata);
	become(CAP(SYS_ADMIN));
	expect_no_kernel(_metadata);
}

CASE(kernel_addresses_take_syslog_of_the_starter_and_of_each_reader)
{
	struct stream *s;

	if (file_value(KPTR_RESTRICT, "") == 2)
		SKIP(return, "kernel addresses are hidden");
	become(CAP(PERFMON) | CAP(SYSLOG));
	EXPECT_TRUE(has_kernel_address(capture_self()));
	NL(START, SELF);

	become(CAP(PERFMON));
	s = stream_open();
	EXPECT_EQ(-EPERM, device_attach(s->fd, "default", 0));
	EXPECT_EQ(-EPERM, stream_try_read(s));
	EXPECT_ERRNO(EPERM, mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, s->fd,
				 KPROF_MMAP_TAIL(0)));
	NL(START, NAME, SELF);

	/* A starter with CAP_SYSLOG cannot lend it to a file that was opened without. */
	become(CAP(PERFMON) | CAP(SYSLOG));
	if (!nl_do(START, A_STR(NAME, CAPTURE "2"), SELF, A_U32(READER_FD, s->fd)))
		EXPECT_TRUE(capture_get(CAPTURE "2")->header.flags & KPROF_CAPTURE_NO_KERNEL);
	EXPECT_TRUE(stream_attach(CAPTURE, 0)->header->flags & KPROF_CAPTURE_NO_KERNEL);
}

CASE(kptr_restrict_2_hides_kernel_addresses_from_root)
{
	struct stream *s;

	NL(START, NAME, SELF);
	if (capture_get(CAPTURE)->header.flags & KPROF_CAPTURE_NO_KERNEL)
		SKIP(return, "kernel addresses are hidden already");
	set_for_case(KPTR_RESTRICT, "2");
	expect_no_kernel(_metadata);
	s = stream_open();
	EXPECT_EQ(-EPERM, device_attach(s->fd, CAPTURE, 0));
}

static int open_mapped_file(uint64_t caps)
{
	struct kprof_open_file file = {};
	struct stream *s;

	become(CAP(PERFMON) | caps);
	s = stream_start(SELF, A_CLOCK(1000));
	while (!file.id) {
		burn_ns(5 * MS);
		stream_read(s);
		for_each_record(s, FILE, file, rec)
			file.id = rec->id;
	}
	return ioctl(s->fd, KPROF_IOC_OPEN_FILE, &file) < 0 ? -errno : 0;
}

CASE(descriptors_take_what_map_files_takes)
{
	EXPECT_EQ(-EPERM, open_mapped_file(CAP(SYSLOG)));
	EXPECT_EQ(-EPERM, open_mapped_file(CAP(SYS_PTRACE)));
	EXPECT_EQ(-EPERM, open_mapped_file(CAP(SYS_ADMIN) | CAP(CHECKPOINT_RESTORE)));
	EXPECT_EQ(0, open_mapped_file(CAP(SYS_PTRACE) | CAP(SYS_ADMIN)));
	EXPECT_EQ(0, open_mapped_file(CAP(SYS_PTRACE) | CAP(CHECKPOINT_RESTORE)));
}

static void start_is_refused(void *word)
{
	if (!nl_do(START, NAME, A_FLAG(ALL)) || !contains(nl_last.message, word))
		_exit(1);
}

CASE(other_pid_and_cgroup_namespaces_are_refused)
{
	int own = MUST(open("/proc/self/ns/cgroup", O_RDONLY));

	MUST(unshare(CLONE_NEWCGROUP));
	EXPECT_EQ(0, reap(spawn(start_is_refused, "namespace")));
	MUST(setns(own, CLONE_NEWCGROUP));
	MUST(unshare(CLONE_NEWPID));
	EXPECT_EQ(0, reap(spawn(start_is_refused, "namespace")));
}

#define SECRET 0x5345435245542121

NAMED keeps_a_secret(void *unused)
{
	volatile uint64_t secret[4] = { SECRET, SECRET, SECRET, SECRET };

	while (secret[0]) {
		spin(100000);
		sleep_ns(11 * MS);
	}
}

static bool reveals_the_secret(uint32_t reader_flags, pid_t pid)
{
	struct stream *s = stream_start(A_U32(PID, pid), A_CLOCK(1000),
					A_U32(READER_FLAGS, reader_flags));
	bool found = false;

	WAIT_UNTIL(capture_get(s->header->name)->stats.waits > 5);
	stream_finish(s);
	for (size_t i = 0; i < s->nr_records; i++)
		found |= !!memmem(s->records[i], ((const struct kprof_record *)s->records[i])->size,
				  &(uint64_t){ SECRET }, 8);
	return found;
}

CASE(a_programs_data_reaches_only_a_reader_that_asks_for_copies)
{
	pid_t pid = spawn(keeps_a_secret, NULL);

	EXPECT_FALSE(reveals_the_secret(0, pid));
	EXPECT_TRUE(reveals_the_secret(KPROF_ATTACH_UNWINDS, pid));
}

static void start_16m(void *unused)
{
	_exit(-nl_do(START, NAME, A_U32(PID, 1), A_U32(RING_SIZE, 16 << 20)));
}

CASE(rings_are_charged_to_the_starters_cgroup)
{
	const char *cgroup = cgroup_new("a"), *current = cgroup_file(cgroup, "memory.current");

	if (!cgroups_enable("memory"))
		SKIP(return, "needs the memory controller");
	ASSERT_EQ(0, reap(spawn_in(cgroup, start_16m, NULL)));
	EXPECT_LE(32 << 20, file_value(current, ""));
	captures_discard(CAPTURE);
	WAIT_UNTIL(file_value(current, "") < 8 << 20);

	write_file(cgroup_file(cgroup, "memory.max"), "8M");
	EXPECT_EQ(ENOMEM, reap(spawn_in(cgroup, start_16m, NULL)));
	EXPECT_FALSE(capture_exists(CAPTURE));
}

static int start_4m(const char *name)
{
	return nl_do(START, A_STR(NAME, name), SELF, A_U32(RING_SIZE, 4 << 20));
}

CASE(rings_are_capped_over_all_captures)
{
	if (captures_count())
		SKIP(return, "another capture has rings");
	set_for_case(MAX_MEMORY_MB, format("%ld", 10 * sysconf(_SC_NPROCESSORS_ONLN)));
	WAIT_UNTIL(!start_4m(CAPTURE "1"));
	WAIT_UNTIL(!start_4m(CAPTURE "2"));
	EXPECT_GT(0, start_4m(CAPTURE "3"));
	EXPECT_CONTAINS(nl_last.message, "max_memory_mb");
	EXPECT_GT(0, nl_do(START, NAME, SELF, A_U32(RING_SIZE, KPROF_MAX_RING_SIZE)));
	captures_discard(CAPTURE "1");
	WAIT_UNTIL(!start_4m(CAPTURE "3"));
}

CASES_MAIN
