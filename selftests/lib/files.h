/* SPDX-License-Identifier: GPL-2.0-only */
/* What a recorder has open and has written. */
#ifndef SELFTESTS_FILES_H
#define SELFTESTS_FILES_H

#include "base.h"

/* The paths that match a shell pattern, sorted and ending with NULL. */
char **paths_matching(const char *pattern);
size_t count_matching(const char *pattern);
/* But for sockets: a recorder keeps one for each of its helpers, which unit/resolve_test bounds. */
size_t count_descriptors(pid_t pid);

/* Gives the caller, and what it starts, mounts of its own. */
void private_mounts(void);
/* Makes @dir, and mounts a tmpfs of @size, such as "64k", on it. */
void mount_tmpfs(const char *dir, const char *size);

/* With mounts of its own, hides the system's debug files: libc's cost a recorder seconds. */
void hide_debug_files(void);

#define CASES_MAIN_WITHOUT_DEBUG_FILES              \
	int main(int argc, char **argv)             \
	{                                           \
		suite_begin();                      \
		hide_debug_files();                 \
		exit(test_harness_run(argc, argv)); \
	}

#endif
