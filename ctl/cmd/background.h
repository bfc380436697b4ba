/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reader that "start -o" leaves in the background. It locks a state file, and writes its
 * messages and exit status there. "stop" waits for the lock, and then passes them on.
 */
#ifndef CMD_BACKGROUND_H
#define CMD_BACKGROUND_H

#include <sys/types.h>

#include "kprof.h"
#include "util/util.h"

/* The state file starts with this. */
struct background_head {
	uint64_t capture_id;
	pid_t pid;
	int status; /* the exit status; -1 while the reader runs, or if it was killed */
	char output[PATH_MAX];
};

struct background {
	int fd;
	int ready; /* the child writes to this pipe once it has started */
	struct background_head head;
};

/*
 * Like fork(), but prints an error when it returns -1. The parent returns once the child has called
 * background_detach(). Until then, the child's errors go to the caller's standard error.
 */
pid_t background_fork(struct background *reader, const struct kprof_header *header,
		      const char *output);
void background_detach(struct background *reader);
void background_exit(struct background *reader, int status);

/* Whether that capture has or had a background reader. capture_id is 0 if the capture is gone. */
bool background_find(struct background *reader, const char *capture, uint64_t capture_id);
bool background_is_running(const struct background *reader);
/* Waits for the reader, prints its messages and removes its file. Returns its exit status. */
int background_wait(struct background *reader, const char *capture);

#endif /* CMD_BACKGROUND_H */
