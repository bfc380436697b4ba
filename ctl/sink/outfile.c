// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/internal.h"
#include "sink/outfile.h"
#include "util/file.h"

static bool is_stream(const char *path)
{
	struct stat st;

	if (!strcmp(path, "-"))
		return true;
	if (stat(path, &st))
		return false;
	if (!S_ISREG(st.st_mode))
		return !S_ISDIR(st.st_mode);
	/* These stand for an open descriptor: there is no directory entry to rename. */
	return !strcmp(path, "/dev/stdout") || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/self/fd/", 14);
}

static int cannot_create(const struct outfile *file, struct kprof_error *err)
{
	return kprof_fail(err, errno, "cannot create %s: %m; choose another place with -o",
			  file->path);
}

static int cannot_write(const struct outfile *file, struct kprof_error *err)
{
	const char *cure = "";

	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		cure = "; make room, or choose another place with -o";
	else if (errno == EPIPE)
		cure = "; the program that read it has gone";
	return kprof_fail(err, errno, "cannot write %s: %m%s", file_display_name(file->path), cure);
}

/* "DIR/.NAME", for the caller to free. */
static char *hidden_beside(const char *path, const char *name)
{
	return xasprintf("%.*s.%s", (int)(basename(path) - path), path, name);
}

static int check_place(const struct outfile *file, struct kprof_error *err)
{
	struct stat st;
	char *dir;
	int ret;

	if (!stat(file->path, &st) && S_ISDIR(st.st_mode))
		return kprof_fail(err, EISDIR, "%s is a directory: give -o the name of a file",
				  file->path);
	dir = hidden_beside(file->path, "");
	ret = faccessat(AT_FDCWD, dir, W_OK, AT_EACCESS) ? cannot_create(file, err) : 0;
	free(dir);
	return ret;
}

int outfile_check(struct outfile *file, struct kprof_error *err)
{
	if (!strcmp(file->path, "-") && isatty(STDOUT_FILENO))
		return kprof_fail(
			err, EINVAL,
			"a recording is binary, and standard output is a terminal: redirect it, or give -o FILE");
	file->stream = is_stream(file->path);
	return file->stream ? 0 : check_place(file, err);
}

/* A symbolic link is moved aside too, so that we never write through one that was planted. */
static int keep_as_old(const struct outfile *file, struct kprof_error *err)
{
	char *old = xasprintf("%s.old", file->path);
	int ret = check_place(file, err);

	if (!ret && rename(file->path, old) && errno != ENOENT)
		ret = kprof_fail(err, errno,
				 "cannot keep %s as %s: %m; choose another name with -o",
				 file->path, old);
	free(old);
	return ret;
}

static int open_stream(struct outfile *file, struct kprof_error *err)
{
	file->fd = strcmp(file->path, "-") ? open(file->path, O_WRONLY | O_TRUNC | O_CLOEXEC) :
					     fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (file->fd < 0)
		return kprof_fail(err, errno, "cannot open %s: %m", file_display_name(file->path));
	return 0;
}

int outfile_open(struct outfile *file, struct kprof_error *err)
{
	if (file->stream)
		return open_stream(file, err);
	series_prune(&file->series);
	if (keep_as_old(file, err))
		return -1;
	file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return file->fd < 0 ? cannot_create(file, err) : 0;
}

int outfile_open_dump(struct outfile *file, struct kprof_error *err)
{
	char *temp = hidden_beside(file->path, "kprof-dump-XXXXXX");

	series_prune(&file->series);
	file->fd = mkostemp(temp, O_CLOEXEC);
	if (file->fd >= 0) {
		file->temp = temp;
		return 0;
	}
	cannot_create(file, err);
	free(temp);
	return -1;
}

int outfile_write(struct outfile *file, const char *data, size_t size, size_t *written,
		  struct kprof_error *err)
{
	for (*written = 0; *written < size;) {
		ssize_t done = write(file->fd, data + *written, size - *written);

		if (done < 0)
			return cannot_write(file, err);
		*written += done;
	}
	return 0;
}

int outfile_close(struct outfile *file, struct kprof_error *err)
{
	int fd = file->fd;

	file->fd = -1;
	if (fd < 0 || !close(fd))
		return 0;
	/* NFS reports a full disk only now. The data is gone, so waiting for room cannot help. */
	cannot_write(file, err);
	err->code = EIO;
	return -1;
}

void outfile_discard(struct outfile *file)
{
	if (file->temp || file->fd >= 0)
		unlink(file->temp ?: file->path);
	free(file->temp);
	file->temp = NULL;
	outfile_close(file, &(struct kprof_error){ 0 });
}

static int rename_to(struct outfile *file, const char *name, struct kprof_error *err)
{
	const char *from = file->temp ?: file->path;

	if (rename(from, name))
		return kprof_fail(err, errno, "cannot rename %s to %s: %m", from, name);
	free(file->temp);
	file->temp = NULL;
	return 0;
}

int outfile_stamp(struct outfile *file, uint64_t time, struct kprof_error *err)
{
	char *name;

	if (outfile_close(file, err))
		return -1;
	name = series_next_name(&file->series, time);
	if (rename_to(file, name, err)) {
		free(name);
		return -1;
	}
	snprintf(file->suffix, sizeof(file->suffix), "%s", name + strlen(file->path));
	series_add(&file->series, name);
	return 0;
}

int outfile_replace(struct outfile *file, struct kprof_error *err)
{
	if (outfile_close(file, err) || (!file->replaced && keep_as_old(file, err)) ||
	    rename_to(file, file->path, err))
		return -1;
	file->replaced = true;
	return 0;
}
