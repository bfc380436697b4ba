// SPDX-License-Identifier: GPL-2.0-only
#include <glob.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"

char **paths_matching(const char *pattern)
{
	glob_t found;

	return glob(pattern, 0, NULL, &found) ? zalloc(sizeof(char *)) : found.gl_pathv;
}

size_t count_matching(const char *pattern)
{
	char **paths = paths_matching(pattern);
	size_t count = 0;

	while (paths[count])
		count++;
	return count;
}

size_t count_descriptors(pid_t pid)
{
	size_t count = 0;
	struct stat st;

	for (char **path = paths_matching(format("/proc/%d/fd/*", pid)); *path; path++)
		count += !stat(*path, &st) && !S_ISSOCK(st.st_mode);
	return count;
}

void private_mounts(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

void mount_tmpfs(const char *dir, const char *size)
{
	mkdir(dir, 0755);
	MUST(mount("tmpfs", dir, "tmpfs", 0, format("size=%s", size)));
}

void hide_debug_files(void)
{
	private_mounts();
	if (!access("/usr/lib/debug", F_OK))
		mount_tmpfs("/usr/lib/debug", "4k");
}
