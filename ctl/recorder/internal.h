/* SPDX-License-Identifier: GPL-2.0-only */
/* What the recorder's three files share. */
#ifndef RECORDER_INTERNAL_H
#define RECORDER_INTERNAL_H

#include <stdatomic.h>

#include "recorder/queue.h"
#include "recorder/recorder.h"

/* Added to a CHECKPOINT's flags for its way through the queue. */
#define MARK_REQUESTED 0x4000
#define MARK_LAST      0x8000

struct recorder {
	/* Fixed before the threads start. */
	struct recorder_options opts;
	struct kprof_reader *reader;
	struct kprof_header header;
	const char *note;
	struct resolver *resolver; /* NULL for raw windows */
	struct throttle *throttle;
	struct drainer *drainer;
	struct writer *writer;
	int wake_fd; /* tells the draining thread to look at the requests */
	int done_fd;

	struct queue queue;
	pthread_t draining, resolving;
	bool running;

	/* Requests. */
	atomic_bool checkpoint_wanted, leaving, failed;

	_Atomic uint64_t full_window; /* the number, from 1, of a window that is big enough */

	pthread_mutex_t totals_lock;
	struct recorder_totals totals;
};

void recorder_wake(struct recorder *recorder);

/* The draining thread. Its callbacks for the reader are given the drainer. */
struct drainer *drainer_new(struct recorder *recorder, struct kprof_reader_options *reading);
void *drainer_run(void *drainer);

/* The resolving thread, and the resolver's sink. */
struct writer *writer_new(struct recorder *recorder);
/* Before anything is read, so that an output that is full already costs the capture nothing. */
int writer_begin(struct writer *writer);
void *writer_run(void *writer);
int writer_take_resolved(void *writer, const struct kprof_record *rec);

#endif /* RECORDER_INTERNAL_H */
