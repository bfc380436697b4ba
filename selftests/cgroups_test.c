// SPDX-License-Identifier: GPL-2.0-only
/* Naming cgroups to profctl: by path, unit, container and rank, by the thousand, on any host. */
#include <sys/mount.h>

#include "lib/files.h"
#include "lib/harness.h"

#define NR_TARGETS shrunk(4096)
#define NR_PEOPLED shrunk(1000)
#define CONTAINER  "3f9c1be2a7d04c6e8b5a1f0d2c4e6a8b0d1f3a5c7e9b2d4f6a8c0e1b3d5f7a9c"

static pid_t sleeper_in(const char *cgroup)
{
	pid_t pid = spawn_in(cgroup, load_sleep, NULL);

	wait_asleep(pid);
	return pid;
}

/* Empty if the report has no such thread. */
static const char *cgroup_of(const json_t *report, pid_t tid)
{
	json_t *thread;
	size_t i;

	json_array_foreach(json_object_get(report, "threads"), i, thread)
		if (json_number(thread, "tid") == tid)
			return json_string_value(json_object_get(thread, "cgroup"));
	return "";
}

static size_t count_threads(const json_t *report)
{
	return json_array_size(json_object_get(report, "threads"));
}

/* The running capture's targets, as " ID ID ... ". */
static const char *targets(void)
{
	const char *list = " ";

	nl_must(nl_dump(GET_TARGETS, A_STR(NAME, CAPTURE)), __FILE__, __LINE__);
	for (size_t i = 0; i < nl_last.nr_replies; i++)
		list = format("%s%lu ", list, nl_last.replies[i].value[KPROF_A_CGROUP_ID]);
	return list;
}

static bool only_target_is(const char *cgroup)
{
	return !strcmp(targets(), format(" %lu ", cgroup_id(cgroup)));
}

static void expect_target(struct __test_metadata *_metadata, const char *cgroup, const char *option,
			  const char *value)
{
	profctl("start", "--name", CAPTURE, option, value);
	EXPECT_TRUE(only_target_is(cgroup))
	TH_LOG("%s %s gave%s", option, value, targets());
	captures_discard(CAPTURE);
}

static void expect_refusal(struct __test_metadata *_metadata, struct command *cmd,
			   const char *cause)
{
	EXPECT_EQ(1, cmd->status);
	EXPECT_CONTAINS(cmd->err, cause);
	EXPECT_EQ(strlen(cmd->err) - 1, strcspn(cmd->err, "\n"));
	EXPECT_FALSE(capture_exists(CAPTURE));
}

CASE(a_path_in_any_spelling_but_not_a_mistyped_one)
{
	const char *web = cgroup_new("web");
	const char *typo = format("%sb", web);

	expect_target(_metadata, web, "-G",
		      format("%s/,%s,%s%s//", web, web + 1, CGROUP_MOUNT, web));
	expect_refusal(_metadata,
		       profctl_try("start", "--name", CAPTURE, "-G", format("%s,%s", web, typo)),
		       typo);
}

CASE(cgroups_that_come_and_go_keep_their_paths)
{
	const char *web = cgroup_new("web"), *brief = cgroup_new("brief"), *later;
	pid_t gone = sleeper_in(brief), outside = sleeper_in(cgroup_new("web2")), child;
	struct command *recorder = record_start("-G", web, "-G", brief);
	json_t *report;

	later = cgroup_new("web/later");
	child = sleeper_in(later);
	kill_and_reap(gone);
	MUST(rmdir(cgroup_file(brief, "")));
	record_stop(recorder);

	report = report_json("kprof.data");
	EXPECT_STREQ(later, cgroup_of(report, child));
	EXPECT_STREQ(brief, cgroup_of(report, gone));
	EXPECT_STREQ("", cgroup_of(report, outside));
}

/* What a host with only version 1 has mounted. */
static void mount_v1(void)
{
	private_mounts();
	MUST(umount2(CGROUP_MOUNT, MNT_DETACH));
	mount_tmpfs(CGROUP_MOUNT, "1m");
	MUST(mkdir(CGROUP_MOUNT "/systemd", 0755));
	MUST(mount("cgroup", CGROUP_MOUNT "/systemd", "cgroup", 0, "none,name=kprof"));
}

static void mount_hybrid(void)
{
	mount_v1();
	MUST(mkdir(CGROUP_MOUNT "/unified", 0755));
	MUST(mount("cgroup2", CGROUP_MOUNT "/unified", "cgroup2", 0, NULL));
}

static struct command *start_after(void (*prepare)(void), const char *option, const char *value)
{
	return command_wait(command_start(ARGS("profctl", "start", "--name", CAPTURE, option,
					       value),
					  prepare));
}

CASE(hybrid_and_version_1_hosts)
{
	const char *web = cgroup_new("web");

	EXPECT_EQ(0,
		  start_after(mount_hybrid, "-G", format("%s,%s/unified%s", web, CGROUP_MOUNT, web))
			  ->status);
	EXPECT_TRUE(only_target_is(web));
	captures_discard(CAPTURE);

	expect_refusal(_metadata, start_after(mount_hybrid, "-G", CGROUP_MOUNT "/systemd"),
		       "cgroup");
	expect_refusal(_metadata, start_after(mount_v1, "-G", web), "cgroup2");
	EXPECT_EQ(0, start_after(mount_v1, "-p", format("%d", getpid()))->status);
}

static void enter_pid_namespace(void)
{
	pid_t inner;

	MUST(unshare(CLONE_NEWPID));
	inner = MUST(fork());
	if (inner)
		_exit(reap(inner));
}

static void enter_cgroup_namespace(void)
{
	cgroup_enter(cgroup_new("container"), 0);
	MUST(unshare(CLONE_NEWCGROUP));
}

static void enter_network_namespace(void)
{
	MUST(unshare(CLONE_NEWNET));
}

/* Inside, "1" and "/" mean something else: taken for the host's, they would be a wider capture. */
CASE(from_inside_a_namespace)
{
	struct command *cmd;

	expect_refusal(_metadata, start_after(enter_pid_namespace, "-p", "1"), "namespace");
	expect_refusal(_metadata, start_after(enter_cgroup_namespace, "-G", "/"), "namespace");

	cmd = start_after(enter_network_namespace, "-G", cgroup_new("web"));
	EXPECT_STREQ("", cmd->status ? cmd->err : "");
	EXPECT_TRUE(capture_exists(CAPTURE));
}

CASE(units_and_containers)
{
	const char *unit, *container;
	json_t *report;
	char *text;

	cgroup_new("system.slice");
	unit = cgroup_new("system.slice/kprof-selftest.service");
	cgroup_new("system.slice/my-kprof-selftest.service");
	cgroup_new("kubepods-pod0c5b7a1e_22d3_4f6a_9b8c_1d2e3f4a5b6c.slice");
	container = cgroup_new("kubepods-pod0c5b7a1e_22d3_4f6a_9b8c_1d2e3f4a5b6c.slice/"
			       "cri-containerd-" CONTAINER ".scope");
	sleeper_in(unit);
	sleeper_in(container);

	expect_target(_metadata, unit, "--unit", "kprof-selftest");
	expect_target(_metadata, container, "--container", "3f9c1be2a7d0");
	expect_refusal(_metadata, start_after(NULL, "--unit", "kprof-absent"), "kprof-absent");
	expect_refusal(_metadata, start_after(NULL, "--container", "3f9c1be2a7d1"), "3f9c1be2a7d1");

	profctl("record", "--unit", "kprof-selftest.service", "--container", CONTAINER, "-d",
		"50ms");
	report = report_json("kprof.data");
	EXPECT_EQ(2, count_threads(report));
	text = json_dumps(report, JSON_COMPACT);
	EXPECT_CONTAINS(text, "\"unit\":\"kprof-selftest.service\"");
	EXPECT_CONTAINS(text, "\"container_id\":\"" CONTAINER "\"");
	EXPECT_CONTAINS(text, "\"pod_uid\":\"0c5b7a1e-22d3-4f6a-9b8c-1d2e3f4a5b6c\"");
}

CASE(targets_change_while_it_runs)
{
	const char *first = cgroup_new("first"), *second = cgroup_new("second");
	pid_t leaving = sleeper_in(first), joining = sleeper_in(second);
	int64_t start = now_ns(), live, added, removed, stop;
	json_t *report;

	profctl("start", "--name", CAPTURE, "-G", first);
	live = now_ns();
	profctl("target", "add", "--name", CAPTURE, "-G", second);
	added = now_ns();
	profctl("target", "remove", "--name", CAPTURE, "-G", first);
	removed = now_ns();
	EXPECT_TRUE(only_target_is(second));
	sleep_ns(300 * MS);
	stop = now_ns();
	profctl("stop", "--name", CAPTURE, "-o", "out");

	report = report_json("out");
	EXPECT_GE(json_thread_sum(report, leaving, "wall_ns"), added - live);
	EXPECT_LE(json_thread_sum(report, leaving, "wall_ns"), removed - start);
	EXPECT_GE(json_thread_sum(report, joining, "wall_ns"), stop - added);
	EXPECT_LT(json_thread_sum(report, joining, "wall_ns"), json_number(report, "duration_ns"));
}

CASE(top_cgroups_follows_the_busiest)
{
	const char *slice = cgroup_new("slice"), *first = cgroup_new("slice/first");
	const char *second = cgroup_new("second"), *named = cgroup_new("named");
	pid_t early = spawn_in(first, load_spin, ON_CPU(1)), late;
	pid_t bystander = sleeper_in(slice), kept = sleeper_in(named);
	json_t *report;

	profctl("start", "--name", CAPTURE, "--top-cgroups", "1", "-G", named, "-o", "out");
	EXPECT_CONTAINS(targets(), format(" %lu ", cgroup_id(first)));

	/* It is busy beforehand, or an idle cgroup would fill the list meanwhile. */
	late = spawn_in(second, load_spin, ON_CPU(1));
	sleep_ns(200 * MS);
	/* A target that is gone must give up its place too. */
	kill_and_reap(early);
	MUST(rmdir(cgroup_file(first, "")));
	WAIT_UNTIL(strstr(targets(), format(" %lu ", cgroup_id(second))));
	WAIT_UNTIL(capture_get(CAPTURE)->value[KPROF_A_NR_TARGETS] == 2);
	profctl("stop", "--name", CAPTURE);

	report = report_json("out");
	EXPECT_STREQ(first, cgroup_of(report, early));
	EXPECT_STREQ(second, cgroup_of(report, late));
	EXPECT_STREQ(named, cgroup_of(report, kept));
	EXPECT_STREQ("", cgroup_of(report, bystander));
}

static void nap(void *unused)
{
	sleep_ns(MS);
}

CASE(thousands_of_cgroups_cost_no_descriptor)
{
	const char **argv = zalloc((NR_TARGETS + 16) * sizeof(*argv));
	const char **cgroups = zalloc(NR_TARGETS * sizeof(*cgroups)), *folded;
	pid_t *pids = zalloc(NR_PEOPLED * sizeof(*pids));
	struct command *one, *many;
	size_t argc = 0;
	json_t *report;

	for (const char *const *word = ARGS("profctl", "record", "--call-graph=fp",
					    "--off-cpu-thresh=0", "-o", "many");
	     *word; word++)
		argv[argc++] = *word;
	for (int i = 0; i < NR_TARGETS; i++) {
		cgroups[i] = cgroup_new(format("%d", i));
		argv[argc++] = format("-G%s", cgroups[i]);
	}
	one = record_start("--call-graph=fp", "-o", "one", "-G", cgroups[0]);
	many = record_await(command_start(argv, NULL));
	/* Either may have a file open for a moment. */
	WAIT_UNTIL(count_descriptors(many->pid) <= count_descriptors(one->pid));
	EXPECT_LT(count_descriptors(many->pid), 32);
	record_stop(one);

	for (int i = 0; i < NR_PEOPLED; i++)
		pids[i] = spawn_in(cgroups[NR_TARGETS - 1 - 4 * i], nap, NULL);
	reap(spawn_in(cgroup_new("outside"), nap, NULL));
	for (int i = 0; i < NR_PEOPLED; i++)
		reap(pids[i]);
	EXPECT_LT(count_descriptors(many->pid), 32);
	record_stop(many);
	/* The teardown would look at each of their files. */
	for (int i = 0; i < NR_TARGETS; i++)
		rmdir(cgroup_file(cgroups[i], ""));

	report = report_json("many");
	folded = format("\n%s", report_folded("many", "--mode=offcpu", "--by=cgroup,pid"));
	EXPECT_EQ(NR_PEOPLED, count_threads(report));
	for (int i = 0; i < NR_PEOPLED; i++) {
		const char *cgroup = cgroups[NR_TARGETS - 1 - 4 * i];

		ASSERT_STREQ(cgroup, cgroup_of(report, pids[i]));
		ASSERT_TRUE(contains(folded, format("\n%s;[PID-%d];", cgroup, pids[i])));
	}
}

CASES_MAIN_WITHOUT_DEBUG_FILES
