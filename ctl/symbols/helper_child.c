// SPDX-License-Identifier: GPL-2.0-only
/* The helpers' side: the process that forks them, and the loop of each. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/helper_wire.h"
#include "symbols/locate.h"
#include "util/cpu_time.h"

#define SOCKET_FD   3
#define PROGRESS_NS (20 * NSEC_PER_MSEC)
#define REAP_NS	    (100 * NSEC_PER_MSEC)

static bool in_helper;

static void send_all(const void *data, size_t size, int fd)
{
	for (size_t done = 0; done < size; fd = -1) {
		ssize_t sent = wire_send(SOCKET_FD, (const char *)data + done, size - done, fd);

		if (sent < 0)
			_exit(EXIT_FAILURE);
		done += sent;
	}
}

static void receive_all(void *data, size_t size, int *fd)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = wire_receive(SOCKET_FD, (char *)data + done, size - done, fd);

		if (got <= 0)
			_exit(EXIT_SUCCESS);
		done += got;
	}
}

static void announce(enum wire_type type)
{
	struct wire_header header = { .type = type };

	send_all(&header, sizeof(header), -1);
}

void helper_progress(void)
{
	static uint64_t last;

	if (!in_helper || now_ns() - last < PROGRESS_NS)
		return;
	last = now_ns();
	announce(WIRE_PROGRESS);
}

void helper_begin_computing(void)
{
	announce(WIRE_COMPUTING);
	alarm(HELPER_COMPUTE_NS / NSEC_PER_SEC);
}

static size_t peak_bytes(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss * 1024;
}

static void serve_one(struct locator *locator, size_t bytes_at_start)
{
	struct helper_call call = { .fd = -1, .reply_fd = -1, .locator = locator };
	struct wire_header header;
	void *request;

	receive_all(&header, sizeof(header), &call.fd);
	request = xmalloc(header.size);
	receive_all(request, header.size, &call.fd);
	call.request = request;
	call.size = header.size;
	call.held = header.bytes;
	header.run(&call);
	alarm(0);
	cpu_time_add();
	if (call.fd >= 0)
		close(call.fd);
	free(request);

	header = (struct wire_header){ .type = WIRE_REPLY, .size = call.reply.n };
	if (call.keep)
		header.kept_bytes = peak_bytes() - bytes_at_start + call.reply_bytes + 1;
	else
		header.bytes = call.reply_bytes;
	send_all(&header, sizeof(header), call.reply_fd);
	send_all(call.reply.v, call.reply.n, -1);
	if (call.reply_fd >= 0)
		close(call.reply_fd);
	array_free(&call.reply);
}

static __noreturn void serve(int socket, const char *const *debug_dirs)
{
	struct locator locator = { .dirs = debug_dirs };
	size_t bytes_at_start = peak_bytes();
	sigset_t fatal;

	dup2(socket, SOCKET_FD);
	close(socket);
	in_helper = true;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "profctl-files");
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	announce(WIRE_READY);
	for (;;)
		serve_one(&locator, bytes_at_start);
}

/* Lets go of the device, the recording, the terminal and every other file of the caller. */
static void keep_only(int socket)
{
	int null = open("/dev/null", O_RDWR);

	socket = fcntl(socket, F_DUPFD, SOCKET_FD + 1);
	for (int fd = 0; fd < SOCKET_FD; fd++)
		dup2(null, fd);
	dup2(socket, SOCKET_FD);
	closefrom(SOCKET_FD + 1);
}

static void set_limits(void)
{
	struct rlimit size = { RLIM_INFINITY, RLIM_INFINITY };

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	/* A limit on the size of files also holds for memfds. */
	if (setrlimit(RLIMIT_FSIZE, &size) && !getrlimit(RLIMIT_FSIZE, &size))
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size.rlim_max, size.rlim_max });
}

/* Whether any helper is left. */
static bool reap(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		;
	return !pid;
}

/* One that is stuck in a file system is left behind, and dies when that answers. */
static __noreturn void end_helpers(void)
{
	struct timespec patience = timespec_of(REAP_NS);
	sigset_t child;

	kill(-getpid(), SIGALRM);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	while (reap() && sigtimedwait(&child, NULL, &patience) > 0)
		;
	_exit(EXIT_SUCCESS);
}

static void interrupt(int signal)
{
}

static __noreturn void spawn_helpers(int control, const char *const *debug_dirs)
{
	struct pollfd request = { SOCKET_FD, POLLIN, 0 };
	sigset_t blocked;

	/* With every signal blocked, Ctrl-C does not cost the last names. */
	sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigdelset(&blocked, SIGCHLD);
	signal(SIGCHLD, interrupt);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "profctl-spawner");
	keep_only(control);
	set_limits();
	for (;;) {
		struct wire_header failure = { .type = WIRE_NO_FORK };
		int socket = -1;
		pid_t child;
		char byte;

		reap();
		if (ppoll(&request, 1, NULL, &blocked) < 0)
			continue;
		if (wire_receive(SOCKET_FD, &byte, 1, &socket) <= 0)
			end_helpers();
		if (socket < 0)
			continue;
		child = fork();
		if (!child)
			serve(socket, debug_dirs);
		failure.error = errno;
		if (child < 0)
			wire_send(socket, &failure, sizeof(failure), -1);
		close(socket);
	}
}

pid_t spawner_start(const char *const *debug_dirs, int *control)
{
	int ends[2], error;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	pid = fork();
	if (!pid)
		spawn_helpers(ends[1], debug_dirs);
	error = errno;
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*control = ends[0];
	errno = error;
	return pid;
}
