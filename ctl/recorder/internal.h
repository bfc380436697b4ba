/* SPDX-License-Identifier: GPL-2.0-only */
/* What the recorder's three files share. */
#ifndef RECORDER_INTERNAL_H
#define RECORDER_INTERNAL_H

#include <stdatomic.h>

#include "recorder/queue.h"
#include "recorder/recorder.h"
#include "recorder/source.h"
#include "util/array.h"

/* Why a checkpoint was asked for. The draining thread adds these to the record's flags. */
#define MARK_REQUESTED 0x4000
#define MARK_LAST      0x8000

struct recorder {
	/* Fixed before the threads start. */
	struct recorder_options opts;
	struct source *source;
	struct kprof_header header;
	struct resolver *resolver; /* NULL for raw windows */
	struct throttle *throttle;
	struct writer *writer;
	int wake_fd; /* tells the draining thread to look at the requests */
	int done_fd;

	char *note; /* for the next window */
	struct queue queue;
	pthread_t draining, resolving;
	bool running;

	/* Requests. */
	atomic_bool checkpoint_wanted, leaving, failed;

	_Atomic uint64_t window_to_end; /* the number, from 1, of a window that should end now */

	pthread_mutex_t totals_lock;
	struct recorder_totals totals;
	ARRAY(char *) warnings; /* for the open window; under the same lock */
};

void recorder_wake(struct recorder *recorder);

/* The draining thread. */
void *drainer_run(void *recorder);

/* The resolving thread, and the resolver's sink. */
struct writer *writer_new(struct recorder *recorder);
/* Opens the first window. It comes before any read, so that a failure loses no record. */
int writer_begin(struct writer *writer);
void *writer_run(void *writer);
int writer_take_resolved(void *writer, const struct kprof_record *rec);

#endif /* RECORDER_INTERNAL_H */
