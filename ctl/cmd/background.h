/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reader that "start -o" leaves behind. It holds a lock on a state file, which takes
 * its messages and its exit status, so that "stop" can wait for it and pass them on.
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
	int status; /* -1 until it ends in good order */
	char output[PATH_MAX];
};

struct background {
	int fd;
	int ready; /* in the child */
	struct background_head head;
};

/*
 * As fork(), after printing an error for -1. The parent returns once the child has called
 * background_detach(); until then the child's errors are seen.
 */
pid_t background_fork(struct background *reader, const struct kprof_header *header,
		      const char *output);
void background_detach(struct background *reader);
void background_exit(struct background *reader, int status);

/* Whether a capture of that name has or had one. capture_id is 0 if the capture is gone. */
bool background_find(struct background *reader, const char *capture, uint64_t capture_id);
bool background_is_running(const struct background *reader);
/* Waits for its end, prints its messages and forgets it. Returns its exit status. */
int background_wait(struct background *reader, const char *capture);

#endif /* CMD_BACKGROUND_H */
