/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The output process: a child that makes every system call on the output's file system, one
 * request at a time. A thread would not do. On a frozen file system or a stopped FUSE mount it
 * sleeps uninterruptibly, even in close(), and profctl could then not exit.
 */
#ifndef SINK_DISK_H
#define SINK_DISK_H

#include <sys/types.h>

#include "sink/outfile.h"

#define DISK_MAX_WRITE 32768

/* Each is the function of outfile.h with that name. */
enum disk_op {
	DISK_CHECK,
	DISK_OPEN,
	DISK_OPEN_DUMP,
	DISK_WRITE,
	DISK_CLOSE,
	DISK_DISCARD,
	DISK_STAMP,
	DISK_REPLACE,
};

struct disk_request {
	enum disk_op op;
	uint64_t time; /* DISK_STAMP */
	const void *data; /* DISK_WRITE */
	size_t size;
};

struct disk_reply {
	struct kprof_error err; /* code is 0 on success */
	size_t written;
	bool stream;
	char suffix[SERIES_SUFFIX_SIZE];
};

struct disk {
	const char *name; /* of the output, for messages */
	pid_t pid;
	int socket;
	bool gone; /* it died, or a request was abandoned: all later requests fail */
	struct disk_reply reply; /* to the last request */

	/* The caller's to set. It is asked several times a second while a request is out. */
	bool (*keep_waiting)(void *ctx, uint64_t waited_ns);
	void *ctx;
};

/* Call it before any thread starts. Returns 0, or -1 after printing an error. */
int disk_start(struct disk *disk, const char *path, uint64_t max_files);

/* Returns 0, or -1 with the cause in disk->reply.err. */
int disk_call(struct disk *disk, struct disk_request request);

/* Ends the process, and waits for it unless it hangs. */
void disk_stop(struct disk *disk);
/* Closes our end. The process ends once no fork of ours has one either. */
void disk_release(struct disk *disk);

#endif /* SINK_DISK_H */
