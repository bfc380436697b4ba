/* SPDX-License-Identifier: GPL-2.0-only */
/* The COMMAND of "record -- COMMAND": a child that execs only after command_release(). */
#ifndef CAPTURE_COMMAND_H
#define CAPTURE_COMMAND_H

#include <sys/types.h>

#include "util/util.h"

/* All zeros is no command. */
struct command {
	pid_t pid;
	int gate;
	bool exited, terminated;
	int status; /* as a shell gives it */
};

/* With quiet_stdout its output goes to standard error. Returns 0, or an exit status. */
int command_fork(struct command *command, char **argv, bool quiet_stdout);
void command_release(struct command *command);

/* Whether it has exited. Does not wait. */
bool command_reap(struct command *command);

/* Sends SIGTERM if it still runs after grace_ns, and then waits a little for it to exit. */
void command_end(struct command *command, uint64_t grace_ns);

#endif /* CAPTURE_COMMAND_H */
