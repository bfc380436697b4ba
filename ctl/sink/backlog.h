/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is waiting to be written, and the thread that feeds it to the output process:
 *
 *	resolving thread -> backlog -> output thread -> output process -> file
 *
 * Adding to the backlog does not wait, so a slow, full or hung disk holds up nothing else.
 */
#ifndef SINK_BACKLOG_H
#define SINK_BACKLOG_H

#include "sink/job.h"

struct backlog_options {
	const char *path;
	uint64_t max_files;
	bool waits_for_room; /* a full disk is tried again; otherwise it ends the recording */
	bool rotates; /* other errors cost one file; otherwise they end the recording */
};

struct backlog;

/*
 * Starts the output process, and checks the path. The caller may fork until backlog_start().
 * These two fail, with NULL or -1, after printing an error.
 */
struct backlog *backlog_new(const struct backlog_options *opts, bool *is_stream);
/* Creates the first file. */
int backlog_open(struct backlog *backlog);

/* Starts the thread, once. Unless it is quiet, it announces each file that it finishes. */
void backlog_start(struct backlog *backlog, bool quiet);

/* Takes over the job. They are carried out in order. */
void backlog_add(struct backlog *backlog, struct job *job);

struct backlog_state {
	uint64_t bytes; /* that wait, not counting dumps */
	size_t dumps; /* that wait */
	size_t files; /* finished so far */
	bool failed; /* for good, and the error has been printed */
	bool incomplete; /* something was given up */
};

struct backlog_state backlog_state(struct backlog *backlog);

/* Gives the jobs so far a moment to succeed or fail. */
void backlog_settle(struct backlog *backlog);

/*
 * No job follows. Each that waits gets one more try, and all are given up once the output has
 * not answered for a few seconds, or at the deadline. A later call can bring that forward.
 */
void backlog_finish(struct backlog *backlog, uint64_t deadline);
/* Becomes readable when it has finished, or has failed. */
int backlog_done_fd(const struct backlog *backlog);

/* Finishes and waits if need be. backlog may be NULL. */
void backlog_free(struct backlog *backlog);

#endif /* SINK_BACKLOG_H */
