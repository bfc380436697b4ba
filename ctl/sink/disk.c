// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/internal.h"
#include "sink/disk.h"
#include "util/cpu_time.h"
#include "util/file.h"
#include "util/log.h"

#define POLL_MS	     250
#define EXIT_WAIT_MS 1000

/* A request on the socket. Only the used part of data is sent. */
struct message {
	struct disk_request request;
	char data[DISK_MAX_WRITE];
};

/*
 * From here on the process may outlive its parent: "start -o" forks a reader and exits. So it
 * must hold no pipe that someone waits to see closed. Until now -o /dev/fd/N could need them.
 */
static void detach(int socket, int output)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC), last = MAX(socket, output);

	prctl(PR_SET_PDEATHSIG, 0);
	for (int fd = 0; fd < last; fd++) {
		if (fd == socket || fd == output || fd == null)
			continue;
		if (fd <= STDERR_FILENO)
			dup2(null, fd);
		else
			close(fd);
	}
	close_range(last + 1, ~0U, 0);
}

static void carry_out(struct outfile *file, const struct message *message, struct disk_reply *reply)
{
	struct kprof_error *err = &reply->err;

	switch (message->request.op) {
	case DISK_CHECK:
		outfile_check(file, err);
		break;
	case DISK_OPEN:
		outfile_open(file, err);
		break;
	case DISK_OPEN_DUMP:
		outfile_open_dump(file, err);
		break;
	case DISK_WRITE:
		outfile_write(file, message->data, message->request.size, &reply->written, err);
		break;
	case DISK_CLOSE:
		outfile_close(file, err);
		break;
	case DISK_DISCARD:
		outfile_discard(file);
		break;
	case DISK_STAMP:
		outfile_stamp(file, message->request.time, err);
		break;
	case DISK_REPLACE:
		outfile_replace(file, err);
		break;
	}
	reply->stream = file->stream;
	memcpy(reply->suffix, file->suffix, sizeof(reply->suffix));
}

static __noreturn void serve(int socket, const char *path, uint64_t max_files)
{
	struct outfile file = { .path = path, .series = { path, max_files }, .fd = -1 };
	struct message message;
	bool detached = false;
	sigset_t all;

	/* Ctrl-C and systemd signal us too, but the last window is still to be written. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "kprof-output");
	/* Opening a FIFO that nobody reads would never end. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	while (recv(socket, &message, sizeof(message), 0) > 0) {
		struct disk_reply reply = { 0 };

		carry_out(&file, &message, &reply);
		cpu_time_add();
		if (!detached && (!file.stream || file.fd >= 0)) {
			detach(socket, file.fd);
			detached = true;
		}
		send(socket, &reply, sizeof(reply), MSG_NOSIGNAL);
	}
	if (file.temp)
		outfile_discard(&file);
	_exit(EXIT_SUCCESS);
}

int disk_start(struct disk *disk, const char *path, uint64_t max_files)
{
	int ends[2];

	*disk = (struct disk){ .name = file_display_name(path), .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return log_error("cannot make a socket: %m");
	disk->socket = ends[0];
	disk->pid = fork();
	if (!disk->pid) {
		close(ends[0]);
		serve(ends[1], path, max_files);
	}
	if (disk->pid < 0)
		log_error("cannot start the process that writes %s: %m; raise the limit on tasks",
			  disk->name);
	close(ends[1]);
	return disk->pid < 0 ? -1 : 0;
}

static bool is_readable(const struct disk *disk, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = disk->socket, .events = POLLIN }, 1, timeout_ms) > 0;
}

static int abandon(struct disk *disk)
{
	/* In an uninterruptible sleep, it dies only when the file system comes back. */
	kill(disk->pid, SIGKILL);
	disk->gone = true;
	return kprof_fail(
		&disk->reply.err, ETIMEDOUT,
		"gave up on %s, which is too slow or does not answer; check %s, or choose another place with -o",
		disk->name, disk->reply.stream ? "the program that reads it" : "its file system");
}

int disk_call(struct disk *disk, struct disk_request request)
{
	struct iovec parts[] = { { &request, sizeof(request) },
				 { (void *)request.data, request.size } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	uint64_t start = now_ns();
	bool sent;

	disk->reply.written = 0;
	if (disk->gone)
		return -1;
	/* This never blocks, since the socket holds no earlier request. */
	sent = sendmsg(disk->socket, &message, MSG_NOSIGNAL) > 0;
	for (bool answered = false; sent && !answered; answered = is_readable(disk, POLL_MS))
		if (!disk->keep_waiting(disk->ctx, now_ns() - start))
			return abandon(disk);
	if (sent && recv(disk->socket, &disk->reply, sizeof(disk->reply), 0) > 0)
		return disk->reply.err.code ? -1 : 0;
	disk->gone = true;
	return kprof_fail(&disk->reply.err, ECHILD, "the process that writes %s was killed",
			  disk->name);
}

void disk_stop(struct disk *disk)
{
	shutdown(disk->socket, SHUT_WR);
	/* Its end of the socket closes as it exits. After "start -o" it is not our child. */
	if (!disk->gone && is_readable(disk, EXIT_WAIT_MS))
		waitpid(disk->pid, NULL, 0);
}

void disk_release(struct disk *disk)
{
	if (disk->socket >= 0)
		close(disk->socket);
	disk->socket = -1;
}
