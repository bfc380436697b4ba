// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cgroup.h"

static const char *top;

void cgroups_init(void)
{
	top = format("/kprof-selftest-%d", getpid());
}

/* For kernels without cgroup.kill. Returns whether the cgroup has gone. */
static bool empty_and_remove(const char *path)
{
	FILE *threads;
	pid_t tid;

	if (!rmdir(path) || errno == ENOENT)
		return true;
	threads = fopen(format("%s/cgroup.threads", path), "re");
	while (threads && fscanf(threads, "%d", &tid) == 1) {
		if (tid > 0)
			kill(tid, SIGKILL);
	}
	if (threads)
		fclose(threads);
	return false;
}

static int remove_dir(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	if (type == FTW_DP)
		WAIT_UNTIL(empty_and_remove(path));
	return 0;
}

void cgroups_remove(void)
{
	try_write_file(cgroup_file(top, "cgroup.kill"), "1");
	nftw(cgroup_file(top, ""), remove_dir, 16, FTW_DEPTH | FTW_PHYS);
}

const char *cgroup_file(const char *cgroup, const char *file)
{
	return format(CGROUP_MOUNT "%s/%s", cgroup, file);
}

static void make_top(void)
{
	if (mkdir(cgroup_file(top, ""), 0755) && errno != EEXIST)
		die("making the cgroup %s: %m", top);
}

const char *cgroup_new(const char *name)
{
	const char *cgroup = format("%s/%s", top, name);

	make_top();
	MUST(mkdir(cgroup_file(cgroup, ""), 0755));
	return cgroup;
}

uint64_t cgroup_id(const char *cgroup)
{
	struct stat st;

	MUST(stat(cgroup_file(cgroup, ""), &st));
	return st.st_ino;
}

void cgroup_enter(const char *cgroup, pid_t pid)
{
	write_file(cgroup_file(cgroup, "cgroup.procs"), format("%d", pid));
}

bool cgroups_enable(const char *controller)
{
	make_top();
	return !try_write_file(cgroup_file(top, "cgroup.subtree_control"),
			       format("+%s", controller));
}

pid_t spawn_in(const char *cgroup, void (*fn)(void *), void *arg)
{
	struct clone_args args = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	pid_t pid;

	args.cgroup = MUST(open(cgroup_file(cgroup, ""), O_DIRECTORY | O_CLOEXEC));
	pid = MUST(syscall(SYS_clone3, &args, sizeof(args)));
	if (pid) {
		close(args.cgroup);
		return pid;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* An inherited /dev/kprof would keep the parent's capture alive. */
	close_range(3, ~0U, 0);
	fn(arg);
	_exit(0);
}

void cgroups_pin(int cpu)
{
	pin(0, cpu);
	/* Before Linux 6.2, entering a cpuset resets a task's affinity. There may be no cpuset. */
	try_write_file(cgroup_file(top, "cpuset.cpus"), format("%d", cpu));
}
