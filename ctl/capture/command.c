// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/command.h"
#include "util/alloc.h"
#include "util/log.h"

#define PATIENCE_NS (2 * NSEC_PER_SEC)

static int cannot_run(const char *name, int code)
{
	log_error("cannot run %s: %s", name, code == ENOENT ? "command not found" : strerror(code));
	return code == ENOENT ? 127 : 126;
}

/* These two give 0 or an errno value. */
static int check_program(const char *path)
{
	struct stat st;

	if (stat(path, &st) || access(path, X_OK))
		return errno;
	return S_ISDIR(st.st_mode) ? EISDIR : 0;
}

static int find_program(const char *name)
{
	char *copy = xstrdup(getenv("PATH") ?: "/bin:/usr/bin"), *rest = copy, *dir;
	int code = ENOENT;

	while (code && (dir = strsep(&rest, ":"))) {
		char *path = xasprintf("%s/%s", *dir ? dir : ".", name);

		code = check_program(path) ? ENOENT : 0;
		free(path);
	}
	free(copy);
	return code;
}

static __noreturn void run_child(int gate, char **argv, bool quiet_stdout)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (quiet_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	_exit(cannot_run(argv[0], errno));
}

int command_fork(struct command *command, char **argv, bool quiet_stdout)
{
	/*
	 * Check it now, so that a mistyped command does not turn the last recording into FILE.old.
	 */
	int code = strchr(argv[0], '/') ? check_program(argv[0]) : find_program(argv[0]);
	int gate[2];

	if (code)
		return cannot_run(argv[0], code);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		die("cannot start %s: %m", argv[0]);
	/* If we inherited SIGCHLD as ignored, the kernel would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	command->pid = fork();
	if (command->pid < 0)
		die("cannot start %s: %m", argv[0]);
	if (!command->pid) {
		close(gate[1]);
		run_child(gate[0], argv, quiet_stdout);
	}
	close(gate[0]);
	command->gate = gate[1];
	return 0;
}

void command_release(struct command *command)
{
	if (!command->pid)
		return;
	send(command->gate, "", 1, MSG_NOSIGNAL);
	close(command->gate);
}

bool command_reap(struct command *command)
{
	int status;

	if (command->pid && !command->exited && waitpid(command->pid, &status, WNOHANG) > 0) {
		command->exited = true;
		command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return command->exited;
}

static bool exits_within(struct command *command, uint64_t ns)
{
	for (uint64_t deadline = now_ns() + ns; !command_reap(command); usleep(5000))
		if (now_ns() >= deadline)
			return false;
	return true;
}

void command_end(struct command *command, uint64_t grace_ns)
{
	if (!command->pid || exits_within(command, grace_ns))
		return;
	command->terminated = true;
	kill(command->pid, SIGTERM);
	if (!exits_within(command, PATIENCE_NS))
		log_warning("the command, process %d, is still running after SIGTERM",
			    command->pid);
}
