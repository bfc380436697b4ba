// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/background.h"
#include "capture/state.h"
#include "util/alloc.h"
#include "util/log.h"

static bool write_head(const struct background *reader)
{
	return pwrite(reader->fd, &reader->head, sizeof(reader->head), 0) == sizeof(reader->head);
}

static bool read_head(struct background *reader)
{
	return pread(reader->fd, &reader->head, sizeof(reader->head), 0) == sizeof(reader->head);
}

static int open_state(const char *capture, int flags)
{
	char *path = state_path(capture, STATE_READER);
	int fd = path ? open(path, flags | O_CLOEXEC, 0600) : -1;

	free(path);
	return fd;
}

/*
 * If the reader kept an inherited pipe open, whoever reads that pipe would never see its end.
 * Descriptors that profctl opened itself are close-on-exec, which is how they are told apart.
 */
static void close_inherited(void)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (!fds)
		return;
	while ((entry = readdir(fds))) {
		int fd = strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
	closedir(fds);
}

pid_t background_fork(struct background *reader, const struct kprof_header *header,
		      const char *output)
{
	int ready[2];
	char byte;
	pid_t pid;

	reader->head = (struct background_head){ .capture_id = header->capture_id, .status = -1 };
	if (!realpath(output, reader->head.output))
		snprintf(reader->head.output, sizeof(reader->head.output), "%s", output);
	state_remove(header->name, STATE_READER);
	reader->fd = open_state(header->name, O_RDWR | O_CREAT | O_EXCL);
	if (reader->fd < 0 || flock(reader->fd, LOCK_EX) || !write_head(reader))
		return log_error(
			"cannot keep the reader's state in /run/kprof: %m; make that writable, or use 'profctl record'");

	pid = pipe2(ready, O_CLOEXEC) ?: fork();
	if (pid < 0)
		return log_error("cannot start the reader: %m");
	if (!pid) {
		close_inherited();
		close(ready[0]);
		reader->ready = ready[1];
		return 0;
	}
	close(ready[1]);
	close(reader->fd);
	if (read(ready[0], &byte, 1) != 1)
		pid = log_error("the reader did not start");
	close(ready[0]);
	return pid;
}

void background_detach(struct background *reader)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	reader->head.pid = getpid();
	write_head(reader);
	lseek(reader->fd, sizeof(reader->head), SEEK_SET);
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(reader->fd, STDERR_FILENO);
	close(null);
	if (write(reader->ready, "", 1) != 1)
		log_warning("'profctl start' was interrupted, but its capture went on");
	close(reader->ready);
}

void background_exit(struct background *reader, int status)
{
	reader->head.status = status;
	write_head(reader);
}

bool background_find(struct background *reader, const char *capture, uint64_t capture_id)
{
	reader->fd = open_state(capture, O_RDONLY);
	if (reader->fd < 0)
		return false;
	if (read_head(reader) && (!capture_id || reader->head.capture_id == capture_id))
		return true;
	close(reader->fd);
	return false;
}

bool background_is_running(const struct background *reader)
{
	return flock(reader->fd, LOCK_SH | LOCK_NB);
}

int background_wait(struct background *reader, const char *capture)
{
	char text[4096];
	struct stat st;
	ssize_t size;

	flock(reader->fd, LOCK_SH);
	read_head(reader);
	lseek(reader->fd, sizeof(reader->head), SEEK_SET);
	while ((size = read(reader->fd, text, sizeof(text))) > 0)
		fwrite(text, 1, size, stderr);
	/* If the file is already unlinked, its path belongs to a new capture's reader. */
	if (!fstat(reader->fd, &st) && st.st_nlink)
		state_remove(capture, STATE_READER);
	close(reader->fd);

	if (reader->head.status >= 0)
		return reader->head.status;
	log_error("the reader, process %d, was killed: %s holds what it wrote until then",
		  reader->head.pid, reader->head.output);
	return EXIT_FAILURE;
}
