/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns the module's records into a recording's: unwinds, interns stacks and
 * names frames. It serves the recorder live, and the report for a file that was
 * not resolved, or not named, when it was made. One thread at a time may call it.
 */
#ifndef RESOLVE_RESOLVER_H
#define RESOLVE_RESOLVER_H

#include <stdbool.h>
#include <stddef.h>

#include "lib/kprof_recording.h"

/* Called only from within the resolver_*() calls. A negative errno value is passed back. */
typedef int (*resolver_sink)(void *ctx, const struct kprof_record *rec);

struct resolver_options {
	int device; /* the attached /dev/kprof while recording, else -1 */
	const char *const *debug_dirs; /* ends with NULL; may be NULL */
	resolver_sink sink;
	void *ctx;
	bool lines; /* source lines are wanted, even where they are slow to find */
	bool no_debug_wait; /* no flush waits for debug files: their names come in a later output */
};

struct resolver;

struct resolver *resolver_new(const struct resolver_options *opts);
void resolver_free(struct resolver *resolver);

/*
 * The exception to the rule of one thread: the draining thread shows each record
 * here as soon as it is read, so that files are held before they vanish, however
 * far behind resolver_feed() is. Never blocks on a file.
 */
void resolver_prefetch(struct resolver *resolver, const struct kprof_record *rec);

/*
 * Takes any checked record. SAMPLE, WAIT and WAKER become their RESOLVED_ forms;
 * TASK and CGROUP go out before their first use in each output; MAPS, FILE, FORGET
 * and PAD are absorbed; the rest passes through. A HEADER forgets everything.
 */
int resolver_feed(struct resolver *resolver, const struct kprof_record *rec);

/*
 * Gives out the names that are ready, and lets go of idle files. Call it about once
 * a second. With wait, gives out every name, within a bounded time.
 */
int resolver_flush(struct resolver *resolver, bool wait);

/*
 * Begins a new output that is whole by itself, after a resolver_flush() with wait:
 * numbering starts again. The caller writes that output's HEADER and INFO.
 */
void resolver_restart(struct resolver *resolver);

#endif /* RESOLVE_RESOLVER_H */
