// SPDX-License-Identifier: GPL-2.0-only
/* The resolver and other people's files: it lets go of them, and none of them can stall it. */
#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/load.h"
#include "resolve/hangfs.h"
#include "resolve/live.h"
#include "symbols/locate.h"
#include "util/file.h"

#define PIE   "build/pie"
#define OTHER "build/other"
#define LIVE  ((struct resolver_options){ .live = true })

static struct hangfs *mounts[8];
static size_t nr_mounts;
static bool may_mount;

/* The kernel reports IN_DELETE_SELF when the last descriptor and mapping have gone. */
static int delete_file(const char *path)
{
	int watch = inotify_init1(IN_CLOEXEC);

	assert_true(inotify_add_watch(watch, path, IN_DELETE_SELF) >= 0);
	assert_int_equal(unlink(path), 0);
	return watch;
}

static void wait_until_freed(int watch)
{
	char events[256];

	assert_true(read(watch, events, sizeof(events)) > 0);
	close(watch);
}

static void split_debug_file(void)
{
	shell("objcopy --only-keep-debug " PIE " debug && strip " PIE " -o program");
	shell("objcopy --add-gnu-debuglink=debug program");
}

/* The resolving thread does nothing until the file has gone, as if it were far behind. */
static void a_deleted_program_is_let_go_and_named(void **state)
{
	uint32_t frame;
	uint64_t maps;
	int watch;

	shell("cp " PIE " program");
	begin(LIVE);
	maps = drain_file("program", PIE);
	watch = delete_file("program");
	/* The module holds it for a moment, in which a busy machine may not have started a helper. */
	sample_function(map_file(OTHER, OTHER), "main");
	release_file(maps);
	wait_until_freed(watch);

	feed_file(maps);
	frame = sample_function(maps, "inner");
	assert_string_equal(name_of(frame), "inner");
	flush_until(has_line(frame));
}

/* The later names can only come from what was parsed for the first. */
static void debug_information_is_parsed_once_and_let_go(void **state)
{
	static const char *const later[] = { "outer", "middle", "main" };
	uint64_t maps[2];
	uint32_t frame;

	split_debug_file();
	shell("cp " PIE " whole");
	begin(LIVE);
	maps[0] = map_file("program", PIE);
	maps[1] = map_file("whole", PIE);
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		frame = sample_function(maps[i], "inner");
		flush_until(has_line(frame));
	}
	wait_until_freed(delete_file("program"));
	wait_until_freed(delete_file("debug"));
	wait_until_freed(delete_file("whole"));

	for (size_t i = 0; i < ARRAY_SIZE(maps) * ARRAY_SIZE(later); i++) {
		next_window();
		frame = sample_function(maps[i % 2], later[i / 2]);
		resolver_finish(resolver);
		assert_string_equal(name_of(frame), later[i / 2]);
		assert_true(has_line(frame));
	}
}

static void a_perf_map_is_let_go(void **state)
{
	char path[64];
	uint32_t frame;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	shell("echo 10000000 100 compiled >%s", path);
	begin(LIVE);
	frame = sample_address(map_memory(), 0x10000010);
	wait_until_freed(delete_file(path));
	assert_string_equal(name_of(frame), "compiled");
}

static void hang(const char *dir, const char *file, enum fuse_opcode opcode)
{
	shell("mkdir -p %s", dir);
	mounts[nr_mounts] = may_mount ? hangfs_mount(dir, file, opcode) : NULL;
	if (!mounts[nr_mounts]) {
		print_message("mounting FUSE takes root and /dev/fuse\n");
		skip();
	}
	nr_mounts++;
}

static int finish_hanging(void **state)
{
	/* Before the file systems come back: it must end while its helpers cannot. */
	resolver_free(resolver);
	resolver = NULL;
	while (nr_mounts)
		hangfs_unmount(mounts[--nr_mounts]);
	return live_finish(state);
}

static void a_binary_that_hangs_costs_only_its_names(void **state)
{
	static const enum fuse_opcode opcodes[] = { FUSE_LOOKUP, FUSE_GETATTR, FUSE_OPEN, FUSE_READ,
						    FUSE_FLUSH };
	uint32_t frames[ARRAY_SIZE(opcodes)], frame;
	char path[32];

	begin(LIVE);
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		snprintf(path, sizeof(path), "mnt%zu", i);
		hang(path, PIE, opcodes[i]);
		snprintf(path, sizeof(path), "mnt%zu/program", i);
		frames[i] = sample_function(map_file(path, PIE), "inner");
		assert_string_equal(name_of(frames[i]), "");
		assert_true(noted(path, "its file system"));
	}
	frame = sample_function(map_file(OTHER, OTHER), "other");
	flush_until(has_line(frame));
	resolver_finish(resolver);

	/* The last stays hung, in close(). */
	for (size_t i = 0; i < ARRAY_SIZE(opcodes) - 1; i++) {
		hangfs_resume(mounts[i]);
		flush_until(has_line(frames[i]));
		assert_string_equal(name_of(frames[i]), "inner");
	}
}

static void a_debug_file_that_hangs_costs_only_its_names(void **state)
{
	uint32_t stripped, whole;

	split_debug_file();
	shell("mv debug elsewhere");
	hang(".debug", "elsewhere", FUSE_READ);
	begin(LIVE);
	stripped = sample_function(map_file("program", PIE), "inner");
	whole = sample_function(map_file(OTHER, OTHER), "other");
	flush_until(has_line(whole));
	resolver_flush(resolver, true);
	assert_string_equal(name_of(stripped), "");
	assert_true(noted("/program did not come in time", "its file system"));

	hangfs_resume(mounts[0]);
	flush_until(has_line(stripped));
}

/* It runs no program meanwhile: a shell looks up $PWD and $PATH, which may be under /tmp. */
static void a_perf_map_that_hangs_costs_only_its_names(void **state)
{
	int saved = dup(STDERR_FILENO), log = open("log", O_WRONLY | O_CREAT, 0600);
	const char *warning = "warning: the perf map /tmp/perf-", *first;
	char said[4096];
	uint32_t frame;

	shell("echo 10000000 100 compiled >map");
	hang("/tmp", "map", FUSE_READ);
	begin((struct resolver_options){ .live = true, .warns = true });
	dup2(log, STDERR_FILENO);
	sample_address(map_memory(), 0x10000010);
	next_window();
	frame = sample_address(map_memory(), 0x10000010);
	resolver_flush(resolver, true);
	assert_false(dup2(saved, STDERR_FILENO) < 0 || close(saved) || close(log));
	assert_int_equal(file_read(said, sizeof(said), "log"), 0);
	first = strstr(said, warning);
	assert_true(first && !strstr(first + 1, warning));
	assert_string_equal(name_of(frame), "");
	assert_true(noted("/tmp/perf-", "its file system"));

	hangfs_resume(mounts[0]);
	flush_until(!strcmp(name_of(frame), "compiled"));
}

static void a_failed_fork_is_reported_and_tried_again(void **state)
{
	uint32_t frame;

	*failing_forks = INT32_MAX;
	begin(LIVE);
	frame = sample_function(map_file(PIE, PIE), "inner");
	assert_true(noted(PIE, "no process could be started"));

	*failing_forks = 0;
	flush_until(has_line(frame));
	/* Now it is the fork of a helper that fails, and not that of the process that forks them. */
	*failing_forks = 2;
	for (size_t i = 0; i < 3; i++) {
		frame = sample_function(map_file(OTHER, OTHER), "other");
		flush_until(has_line(frame));
	}
	assert_int_equal(*failing_forks, 0);
}

static pid_t parent_of(pid_t pid)
{
	char status[2048];

	return file_read(status, sizeof(status), "/proc/%d/status", pid) ?
		       0 :
		       atoi(strstr(status, "PPid:") + 5);
}

static pid_t find_namer(void)
{
	pid_t found = 0;
	char comm[32];
	glob_t all;

	assert_int_equal(glob("/proc/[0-9]*", 0, NULL, &all), 0);
	for (size_t i = 0; i < all.gl_pathc; i++) {
		pid_t pid = atoi(all.gl_pathv[i] + strlen("/proc/"));

		if (!file_read(comm, sizeof(comm), "/proc/%d/comm", pid) &&
		    !strcmp(comm, "profctl-names") && parent_of(parent_of(pid)) == getpid())
			found = pid;
	}
	globfree(&all);
	assert_true(found);
	return found;
}

static void dwarf_is_parsed_without_rights(void **state)
{
	char status[4096];
	uint32_t frame;
	pid_t namer;

	begin(LIVE);
	frame = sample_function(map_file(PIE, PIE), "inner");
	flush_until(has_line(frame));
	namer = find_namer();
	shell("grep -Eq '^Max open files +0 +0 ' /proc/%d/limits", namer);
	if (geteuid()) {
		print_message("only root has rights to give up\n");
		skip();
	}
	file_read(status, sizeof(status), "/proc/%d/status", namer);
	assert_non_null(strstr(status, "Uid:\t65534\t65534\t65534\t65534\n"));
	assert_non_null(strstr(status, "Gid:\t65534\t65534\t65534\t65534\n"));
	assert_non_null(strstr(status, "CapPrm:\t0000000000000000\n"));
}

static bool is_in_root(const char *below)
{
	char here[PATH_MAX], *path = xasprintf("%s/%s", getcwd(here, sizeof(here)), below);
	int fd = locate_in_root(getpid(), path);

	free(path);
	return fd >= 0 && !close(fd);
}

static void no_path_leads_out_of_a_root(void **state)
{
	begin(LIVE);
	shell("mkdir dir && touch dir/file && ln -s dir link && ln -s file dir/link");
	assert_true(is_in_root("dir//./file"));
	assert_false(is_in_root("link/file"));
	assert_false(is_in_root("dir/link"));
	assert_false(is_in_root("dir/../dir/file"));
}

static void a_namer_that_dies_is_reported_and_replaced(void **state)
{
	uint32_t frame;
	uint64_t maps;
	pid_t namer;

	begin(LIVE);
	maps = map_file(PIE, PIE);
	frame = sample_function(maps, "inner");
	flush_until(has_line(frame));
	namer = find_namer();
	kill(namer, SIGSTOP);
	sample_function(maps, "outer");
	resolver_flush(resolver, true);
	next_window();
	frame = sample_function(maps, "outer");
	kill(namer, SIGKILL);
	flush_until(has_line(frame));
	assert_true(noted(PIE, "died"));
}

static size_t connections(int server)
{
	size_t count = 0;

	for (int fd; (fd = accept(server, NULL, NULL)) >= 0; count++)
		close(fd);
	return count;
}

static void load(int (*how)(struct profile *, int, const char *, struct kprof_error *), int fd)
{
	struct profile_view view = { 0 };
	struct profile *p = profile_new(&view);
	struct kprof_error error;

	lseek(fd, 0, SEEK_SET);
	if (how(p, fd, "the window", &error))
		fail_msg("%s", error.text);
	profile_free(p);
}

/* It comes last, since the whole process then leaves servers alone. */
static void a_silent_server_costs_one_time_out(void **state)
{
	struct sockaddr_in addr = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0),
	    window = memfd_create("window", 0);
	socklen_t size = sizeof(addr);
	struct kprof_error error;
	char url[64];

	shell("strip " PIE " -o program");
	recording = kprof_output_open(window, &error);
	begin(LIVE);
	sample_function(map_file("program", PIE), "inner");
	resolver_finish(resolver);
	assert_int_equal(kprof_output_close(recording, &error), 0);
	recording = NULL;

	assert_false(bind(server, (void *)&addr, size) || listen(server, 8) ||
		     getsockname(server, (void *)&addr, &size));
	snprintf(url, sizeof(url), "http://127.0.0.1:%d", ntohs(addr.sin_port));
	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", "cache", 1);
	setenv("DEBUGINFOD_TIMEOUT", "1", 1);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 1);
	setenv("no_proxy", "127.0.0.1", 1);

	load(profile_load_window, window);
	assert_int_equal(connections(server), 0);
	load(profile_load, window);
	assert_int_equal(connections(server), 1);
	/* libdebuginfod may remember a failure by itself. */
	shell("rm -r cache");
	load(profile_load, window);
	begin((struct resolver_options){ 0 });
	sample_function(map_file("program", PIE), "inner");
	resolver_finish(resolver);
	assert_int_equal(connections(server), 0);
	assert_true(noted("/program did not come in time", "DEBUGINFOD_URLS"));
	close(server);
	close(window);
}

#define HANGING_TEST(name) cmocka_unit_test_setup_teardown(name, live_start, finish_hanging)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_deleted_program_is_let_go_and_named),
		TEST(debug_information_is_parsed_once_and_let_go),
		TEST(a_perf_map_is_let_go),
		HANGING_TEST(a_binary_that_hangs_costs_only_its_names),
		HANGING_TEST(a_debug_file_that_hangs_costs_only_its_names),
		HANGING_TEST(a_perf_map_that_hangs_costs_only_its_names),
		TEST(a_failed_fork_is_reported_and_tried_again),
		TEST(dwarf_is_parsed_without_rights),
		TEST(no_path_leads_out_of_a_root),
		TEST(a_namer_that_dies_is_reported_and_replaced),
		TEST(a_silent_server_costs_one_time_out),
	};

	unsetenv("DEBUGINFOD_URLS");
	may_mount = !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
