/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns the module's records into a recording's: unwinds, interns stacks and
 * names frames. It serves the recorder live, and the report for a file that was
 * not cooked, or not named, when it was made. One thread at a time may call it.
 */
#ifndef RECORD_COOK_H
#define RECORD_COOK_H

#include <stdbool.h>
#include <stddef.h>

#include "lib/kprof_recording.h"

/* Called only from within the cook_*() calls. A negative errno value is passed back. */
typedef int (*cook_sink)(void *ctx, const struct kprof_record *rec);

struct cook_options {
	int device; /* the attached /dev/kprof while recording, else -1 */
	const char *const *debug_dirs; /* ends with NULL; may be NULL */
	cook_sink sink;
	void *ctx;
	bool lines; /* source lines are wanted, even where they are slow to find */
	bool hurried; /* no flush waits for debug files: their names come in a later output */
};

struct cook;

struct cook *cook_new(const struct cook_options *opts);
void cook_free(struct cook *cook);

/*
 * The exception to the rule of one thread: the draining thread shows each record
 * here as soon as it is read, so that files are held before they vanish, however
 * far behind cook_feed() is. Never blocks on a file.
 */
void cook_prefetch(struct cook *cook, const struct kprof_record *rec);

/*
 * Takes any checked record. SAMPLE, WAIT and WAKER become HIT, STALL and WAKE;
 * TASK and CGROUP go out before their first use in each output; MAPS, FILE, FORGET
 * and PAD are absorbed; the rest passes through. A HEADER forgets everything.
 */
int cook_feed(struct cook *cook, const struct kprof_record *rec);

/*
 * Gives out the names that are ready, and lets go of idle files. Call it about once
 * a second. With wait, gives out every name, within a bounded time.
 */
int cook_flush(struct cook *cook, bool wait);

/*
 * Begins a new output that is whole by itself, after a cook_flush() with wait:
 * numbering starts again. The caller writes that output's HEADER and INFO.
 */
void cook_restart(struct cook *cook);

#endif /* RECORD_COOK_H */
