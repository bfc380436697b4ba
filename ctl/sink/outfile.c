// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink/outfile.h"
#include "util/alloc.h"
#include "util/log.h"

bool outfile_is_stream(const char *path)
{
	struct stat st;

	if (!strcmp(path, "-"))
		return true;
	if (stat(path, &st))
		return false;
	if (!S_ISREG(st.st_mode))
		return !S_ISDIR(st.st_mode);
	/* These lead to a file that is open already, and are no names of it. */
	return !strcmp(path, "/dev/stdout") || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/self/fd/", 14);
}

static int cannot_create(const char *path)
{
	return log_error("cannot create %s: %m; choose another place with -o", path);
}

int outfile_check(const char *path)
{
	struct stat st;
	char *copy;
	int ret;

	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return log_error(
			"a recording is binary, and standard output is a terminal: redirect it, or give -o FILE");
	if (outfile_is_stream(path))
		return 0;
	if (!stat(path, &st) && S_ISDIR(st.st_mode))
		return log_error("%s is a directory: give -o the name of a file", path);

	copy = xstrdup(path);
	ret = faccessat(AT_FDCWD, dirname(copy), W_OK, AT_EACCESS) ? cannot_create(path) : 0;
	free(copy);
	return ret;
}

int outfile_create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? cannot_create(path) : fd;
}

int outfile_open(const char *path)
{
	char *old;
	int fd;

	if (outfile_check(path))
		return -1;
	if (outfile_is_stream(path)) {
		fd = strcmp(path, "-") ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) :
					 fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
		return fd < 0 ? log_error("cannot open %s: %m", file_display_name(path)) : fd;
	}

	/* A link is moved aside too, so that none that was planted is written through. */
	old = xasprintf("%s.old", path);
	if (rename(path, old) && errno != ENOENT)
		fd = log_error("cannot keep %s as %s: %m; choose another name with -o", path, old);
	else
		fd = outfile_create(path);
	free(old);
	return fd;
}

int outfile_close(int fd, const char *path)
{
	/* NFS tells of a full disk only now. */
	return close(fd) ? file_report_write_failure(path, errno) : 0;
}

int outfile_append(int fd, const char *path, int from, uint64_t size)
{
	char buffer[65536];

	for (uint64_t done = 0; done < size;) {
		ssize_t moved = pread(from, buffer, MIN(sizeof(buffer), size - done), done);

		if (moved > 0)
			moved = write(fd, buffer, moved);
		if (moved <= 0)
			return file_report_write_failure(path, moved ? errno : EIO);
		done += moved;
	}
	return 0;
}

char *outfile_stamped(const char *path)
{
	static uint64_t last; /* in hundredths of a second: names sort in the order made */
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	last = MAX(last + 1, now.tv_sec * 100ULL + now.tv_nsec / 10000000);
	for (;; last++) {
		time_t seconds = last / 100;
		char stamp[32], *name;
		struct stat st;
		struct tm utc;

		/* Local time would go back once a year. */
		strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", gmtime_r(&seconds, &utc));
		name = xasprintf("%s.%s%02u", path, stamp, (unsigned int)(last % 100));
		if (lstat(name, &st))
			return name;
		free(name);
	}
}
