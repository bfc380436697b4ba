// SPDX-License-Identifier: GPL-2.0-only
/* Where a recorder that is left on puts its windows: files, memory, a full disk and a server. */
#include <arpa/inet.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>

#include "lib/files.h"
#include "lib/harness.h"

NAMED work_and_rest(void *unused)
{
	for (int i = 0; i < 12; i++) {
		burn_ns(30 * MS);
		sleep_ns(110 * MS);
	}
}

static const char *merged_folded(char **files)
{
	const char *argv[256] = { "profctl", "report", "--format=folded", "--mode=wall" };

	for (size_t i = 0; files[i] && i < 250; i++)
		argv[4 + i] = files[i];
	return command_output(command_start(argv, NULL));
}

/* The worker lives and dies within both captures, so they must agree on all of its time. */
CASE(rotated_files_sum_to_one_capture)
{
	static const char *const keys[] = { "wall_ns", "running_ns", "runnable_ns", "blocked_ns" };
	const char *web = cgroup_new("web"), *asleep = ";work_and_rest;.*\\[sleep]$", *a, *b;
	struct command *whole = record_start("-G", web, "-F", "499", "-o", "whole");
	struct command *cut = record_start("-G", web, "-F", "499", "--switch-output=500ms", "-o",
					   "cut");
	int64_t sums[ARRAY_SIZE(keys)] = { 0 }, start = now_ns(), lived;
	size_t with_work = 0;
	json_t *report;

	reap(spawn_in(web, work_and_rest, NULL));
	lived = now_ns() - start;
	record_stop(cut);
	record_stop(whole);

	for (char **file = paths_matching("cut*"); *file; file++) {
		report = report_json(*file);
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			sums[i] += json_thread_sum(report, -1, keys[i]);
		with_work += json_thread_sum(report, -1, "wall_ns") > 0;
	}
	EXPECT_GE(with_work, 3);
	report = report_json("whole");
	EXPECT_NEAR(lived, sums[0], 100 * MS);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		EXPECT_NEAR(json_thread_sum(report, -1, keys[i]), sums[i], 2 * MS);

	/* A file that leant on another's names or stacks would leave time without them. */
	a = report_folded("whole", "--mode=wall");
	b = merged_folded(paths_matching("cut*"));
	EXPECT_NEAR(folded_ns(a, asleep), folded_ns(b, asleep), 12 * 110 * MS * 0.02);
	EXPECT_NEAR(folded_ns(a, ";burn_ns.*[^]]$"), folded_ns(b, ";burn_ns.*[^]]$"), 50 * MS);
}

/* Returns the name of the file that the signal made, once the recorder has said it. */
static const char *signal_for_file(struct command *recorder)
{
	const char *log = format("/proc/self/fd/%d", recorder->err_fd), *news;
	size_t seen = strlen(read_file(log));

	MUST(kill(recorder->pid, SIGUSR2));
	WAIT_UNTIL((news = strstr(read_file(log) + seen, "wrote ")));
	news += strlen("wrote ");
	return format("%.*s", (int)strcspn(news, ":"), news);
}

CASE(only_the_newest_files_are_kept)
{
	struct command *recorder = record_start("-p", format("%d", spawn(load_sleep, NULL)),
						"--switch-output", "--switch-max-files", "2", "-o",
						"f");
	const char *made[3];

	close(MUST(creat("f.notes", 0600)));
	for (int i = 0; i < 3; i++)
		made[i] = signal_for_file(recorder);
	record_stop(recorder);
	EXPECT_EQ(2, count_matching("f.[0-9]*"));
	EXPECT_STREQ(made[2], paths_matching("f.[0-9]*")[0]);
	EXPECT_EQ(0, access("f.notes", F_OK));
}

NAMED long_ago(void *unused)
{
	burn_ns(100 * MS);
}

NAMED just_now(void *unused)
{
	MUST(setuid(65534));
	burn_ns(100 * MS);
}

/* As kprof.service does. */
static void drop_capabilities(void)
{
	for (int cap = 0; cap <= CAP_LAST_CAP; cap++)
		if (cap != CAP_PERFMON && cap != CAP_SYSLOG && cap != CAP_SYS_PTRACE &&
		    cap != CAP_CHECKPOINT_RESTORE && cap != CAP_DAC_READ_SEARCH)
			MUST(prctl(PR_CAPBSET_DROP, cap));
}

CASE(the_flight_recorder_writes_the_last_window)
{
	const char *web = cgroup_new("web"), *folded;
	struct command *recorder = command_start(ARGS("profctl", "record", "-G", web,
						      "--overwrite=1s", "-F", "499", "-o", "f"),
						 drop_capabilities);

	record_await(recorder);
	reap(spawn_in(web, long_ago, NULL));
	sleep_ns(2 * SEC);
	reap(spawn_in(web, just_now, NULL));
	EXPECT_EQ(0, count_matching("f.*"));
	folded = report_folded(signal_for_file(recorder));
	record_stop(recorder);
	EXPECT_GT(folded_ns(folded, ";just_now;burn_ns"), 70 * MS);
	EXPECT_EQ(NULL, strstr(recorder->err, "no kernel frames"));
	EXPECT_EQ(0, folded_ns(folded, ";long_ago;"));
}

static pthread_mutex_t stuck_lock = PTHREAD_MUTEX_INITIALIZER;

NAMED take_stuck_lock(void *unused)
{
	pthread_mutex_lock(&stuck_lock);
	pthread_mutex_unlock(&stuck_lock);
}

NAMED idle_then_stall(void *gate)
{
	thread_start(load_sleep, NULL);
	gate_wait(gate);
	pthread_mutex_lock(&stuck_lock);
	thread_start(take_stuck_lock, NULL);
	gate_wait(gate);
}

/* The cause is named, since on a loaded host any thread may wait that long for a CPU. */
CASE(a_stall_that_never_ends_is_dumped_and_idle_threads_are_not)
{
	struct gate *gate = shared_zalloc(sizeof(*gate));
	const char *web = cgroup_new("web"), *dump;
	struct command *recorder = record_start("-G", web, "--overwrite=6s", "--dump-on-wait",
						"300ms,lock,event,other", "-o", "f");

	spawn_in(web, idle_then_stall, gate);
	sleep_ns(2500 * MS);
	EXPECT_EQ(0, count_matching("f.*"));
	gate_post(gate);
	WAIT_UNTIL(count_matching("f.[0-9]*"));
	dump = paths_matching("f.[0-9]*")[0];
	EXPECT_GE(folded_ns(report_folded(dump, "--mode=offcpu"), ";take_stuck_lock;"), 300 * MS);
	sleep_ns(3 * SEC);
	record_stop(recorder);
	EXPECT_EQ(1, count_matching("f.[0-9]*"));
	EXPECT_NE(NULL, strstr(recorder->err, "for [lock] stuck_lock in take_stuck_lock"));
}

NAMED nap_on_each_cpu(void *slept)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		int64_t start = now_ns();

		pin(0, cpu);
		for (int i = 0; i < 20; i++)
			sleep_ns(5 * MS);
		((int64_t *)slept)[cpu] = now_ns() - start;
	}
}

CASE(reader_threads_miss_nothing_and_double_nothing)
{
	static const char *const specs[] = { "cpu", "numa", "2" };
	int64_t *slept = shared_zalloc(2 * sizeof(*slept));
	const char *web = cgroup_new("web");
	struct command *cmds[ARRAY_SIZE(specs)];

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		cmds[i] = profctl_start("record", "-G", web, "-e", "none", "--off-cpu-thresh=0",
					"--call-graph=fp", format("--threads=%s", specs[i]), "-o",
					specs[i]);
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		record_await(cmds[i]);
	reap(spawn_in(web, nap_on_each_cpu, slept));
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		MUST(kill(cmds[i]->pid, SIGINT));
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		const char *folded;

		command_output(cmds[i]);
		folded = report_folded(specs[i], "--by=cpu", "--mode=offcpu");
		for (int cpu = 0; cpu < 2; cpu++) {
			int64_t ns = folded_ns(folded, format("^.CPU-%d.*;sleep_ns;", cpu));

			EXPECT_GE(ns, 95 * MS);
			EXPECT_LE(ns, slept[cpu]);
		}
	}
}

static void enter_time_namespace(void)
{
	MUST(unshare(CLONE_NEWTIME));
	write_file("/proc/self/timens_offsets", "monotonic 100000 0");
	MUST(setns(MUST(open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC)), 0));
}

CASE(a_time_namespace_does_not_shorten_the_recording)
{
	const char *pid = format("%d", spawn(load_sleep, NULL));

	if (access("/proc/self/ns/time", F_OK))
		SKIP(return, "the kernel has no time namespaces");
	command_output(command_start(ARGS("profctl", "record", "-p", pid, "-d", "0.5", "-o", "f"),
				     enter_time_namespace));
	EXPECT_GE(json_number(report_json("f"), "duration_ns"), 500 * MS);
}

CASE(a_full_disk_is_an_error_and_leaves_a_file_that_opens)
{
	const char *pid = format("%d", spawn(load_storm, ON_CPU(1)));
	size_t captures = captures_count();
	struct command *cmd;

	private_mounts();
	/* A frame that is cut is not read, so there must be room for a whole one. */
	mount_tmpfs("disk", "96k");
	cmd = profctl_try("record", "-p", pid, "--off-cpu-thresh=0", "--call-graph=fp", "-d", "20",
			  "-o", "disk/f");
	EXPECT_EQ(1, cmd->status);
	EXPECT_CONTAINS(cmd->err, "disk/f");
	EXPECT_CONTAINS(cmd->err, "No space left");
	EXPECT_EQ(captures, captures_count());

	cmd = profctl_try("report", "--format=folded", "--mode=offcpu", "disk/f");
	EXPECT_EQ(0, cmd->status);
	EXPECT_GT(folded_ns(cmd->out, ""), 0);
	EXPECT_CONTAINS(cmd->err, "cut");
}

/* Returns a socket that takes connections and never answers. */
static int listen_in_silence(const char **url)
{
	struct sockaddr_in addr = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	socklen_t size = sizeof(addr);

	MUST(bind(fd, (struct sockaddr *)&addr, size));
	MUST(listen(fd, 8));
	MUST(getsockname(fd, (struct sockaddr *)&addr, &size));
	*url = format("http://127.0.0.1:%d", ntohs(addr.sin_port));
	return fd;
}

static off_t size_of(const char *path)
{
	struct stat st;

	MUST(stat(path, &st));
	return st.st_size;
}

CASE(a_silent_server_costs_no_sample)
{
	const char *web = cgroup_new("web"), *url;
	struct pollfd server = { listen_in_silence(&url), POLLIN };
	pid_t sleeper = spawn_in(web, load_sleep, NULL);
	struct command *recorder;
	char request[512] = "";
	json_t *report;

	setenv("no_proxy", "*", 1);
	spawn_in(web, load_spin, ON_CPU(1));
	recorder = record_start("-G", web, "-F", "499", "--call-graph=fp", "--buffer-size=256K",
				"--push", url, "--label", "env=test", "--push-interval", "200ms",
				"-o", "f");
	ASSERT_EQ(1, poll(&server, 1, 20000));
	MUST(read(MUST(accept(server.fd, NULL, NULL)), request, sizeof(request) - 1));
	EXPECT_CONTAINS(request, "POST /ingest?name=kprof");
	/* The windows go on reaching the file. */
	for (int i = 0; i < 5; i++) {
		off_t size = size_of("f");

		WAIT_UNTIL(size_of("f") > size);
		sleep_ns(100 * MS);
	}
	MUST(kill(recorder->pid, SIGINT));
	EXPECT_EQ(1, command_wait(recorder)->status);
	EXPECT_CONTAINS(recorder->err, "did not reach");

	report = report_json("f");
	EXPECT_EQ(0, json_number(report, "lost_samples"));
	EXPECT_GT(json_number(report, "cpu_samples"), 0);
	EXPECT_EQ(json_number(report, "duration_ns"), json_thread_sum(report, sleeper, "wall_ns"));
}

CASES_MAIN_WITHOUT_DEBUG_FILES
