// SPDX-License-Identifier: GPL-2.0-only
#include <ftw.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kselftest.h"

#include "cgroup.h"
#include "netlink.h"
#include "profctl.h"
#include "suite.h"

static const char *scratch, *home;

/* Shared, because a case ends in another process than the one that it ran in. */
struct changes {
	size_t count;
	struct {
		char path[128], value[64];
	} old[32];
};

static struct changes *changed;

void require(bool met, const char *reason)
{
	if (met)
		return;
	ksft_print_header();
	printf("1..0 # SKIP %s\n", reason);
	exit(KSFT_SKIP);
}

void suite_begin(void)
{
	cpu_set_t cpus;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	require(!access(KPROF_DEVICE, F_OK), "kprof is not loaded");
	require(!geteuid(), "needs root");
	require(!access(CGROUP_MOUNT "/cgroup.controllers", F_OK),
		"needs cgroup2 at " CGROUP_MOUNT);
	require(CPU_ISSET(0, &cpus) && CPU_ISSET(1, &cpus), "needs CPUs 0 and 1");
	/* So the default capture is the tests' to discard. */
	require(!capture_exists(KPROF_DEFAULT_NAME), "the default capture is in use");
	nl_close();

	cgroups_init();
	home = get_current_dir_name();
	changed = shared_zalloc(sizeof(*changed));
	scratch = format("/tmp/kprof-selftest-%d", getpid());
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

void copy_workload(const char *name)
{
	const char *path = format("%s/workloads/%s", home, name);

	command_output(command_start(ARGS("cp", path, name), NULL));
}

void set_for_case(const char *path, const char *value)
{
	__auto_type old = &changed->old[changed->count];

	if (changed->count == ARRAY_SIZE(changed->old))
		die("too many settings");
	snprintf(old->path, sizeof(old->path), "%s", path);
	snprintf(old->value, sizeof(old->value), "%s", read_file(path));
	changed->count++;
	write_file(path, value);
}

void case_end(void)
{
	while (changed->count) {
		changed->count--;
		write_file(changed->old[changed->count].path, changed->old[changed->count].value);
	}
	cgroups_remove();
	if (!access(KPROF_DEVICE, F_OK)) {
		captures_discard(CAPTURE);
		captures_discard(KPROF_DEFAULT_NAME);
		nl_close();
	}
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void case_begin(void)
{
	/* A case that timed out was killed before its teardown. */
	if (!access(scratch, F_OK))
		case_end();
	MUST(mkdir(scratch, 0755));
	MUST(chdir(scratch));
}

bool is_near(const char *what, double want, double got, double within)
{
	bool near = fabs(got - want) <= within;

	note("%s%s is %.6g, for %.6g within %.3g", near ? "" : "WRONG: ", what, got, want, within);
	return near;
}

bool contains(const char *text, const char *part)
{
	if (strstr(text, part))
		return true;
	note("there is no \"%s\" in:\n%.4000s", part, text);
	return false;
}
