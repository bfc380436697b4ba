/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where the recorder gets the module's records: /dev/kprof or, in the tests, a file that is played
 * as if it were a live capture. Only the draining thread reads and asks for checkpoints.
 */
#ifndef RECORDER_SOURCE_H
#define RECORDER_SOURCE_H

#include "lib/libkprof.h"

enum source_state {
	SOURCE_FAILED = -1,
	SOURCE_ENDED,
	SOURCE_CAUGHT_UP, /* it gave what it had, which may be nothing */
	SOURCE_HAS_MORE, /* it stopped for lack of room */
};

/* Lends a source the queue's memory, so that records are copied only once. */
struct source_consumer {
	/* Where the next records go. There is room for at least KPROF_MAX_RECORD bytes. */
	char *(*reserve)(void *ctx, size_t *room);
	/* Takes the whole records that were put there. */
	void (*commit)(void *ctx, size_t size);
	void *ctx;
};

struct source;

/* None of them waits. They fail with -1, after filling in err. */
struct source_ops {
	int (*get_header)(struct source *source, struct kprof_header *header,
			  struct kprof_error *err);
	enum source_state (*read)(struct source *source, const struct source_consumer *to,
				  struct kprof_error *err);
	/* A CHECKPOINT record follows, after all that belongs before it. */
	int (*checkpoint)(struct source *source, struct kprof_error *err);
	void (*close)(struct source *source);
};

struct source {
	const struct source_ops *ops;
	int fd; /* wakes epoll when it is time to read */
	struct kprof_reader *reader; /* NULL unless it is the device */
};

struct copier_plan;

/*
 * Opens the device, unbound, and starts no thread. With a plan, threads copy from the mapped rings.
 * Returns NULL after printing an error.
 */
struct source *source_open_device(const struct copier_plan *plan);

#endif /* RECORDER_SOURCE_H */
