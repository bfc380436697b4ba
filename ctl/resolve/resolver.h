/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns the module's records into a recording's: unwinds, interns stacks and names frames. It
 * serves the recorder live, and the report for a file that was not resolved, or not named, when
 * it was made. One thread at a time may call it, but for resolver_prefetch().
 *
 * Helper processes read every file for it, and each wait for one is bounded. What is given up is
 * named in a NOTE, and tried again later.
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
	bool live; /* as a device implies: waits are short, and named frames are not named again */
	bool warns; /* a file that is given up is also named on standard error, once */
	bool no_runtimes; /* only native frames are wanted */
	bool no_server; /* debuginfod is not asked */
};

struct resolver;

struct resolver *resolver_new(const struct resolver_options *opts);
void resolver_free(struct resolver *resolver);

/*
 * The draining thread shows each record here as soon as it is read, so that files are copied
 * before they vanish, however far behind resolver_feed() is. Never waits for a file.
 */
void resolver_prefetch(struct resolver *resolver, const struct kprof_record *rec);

/*
 * Takes any checked record. SAMPLE, WAIT and WAKER become their RESOLVED_ forms;
 * TASK, CGROUP, COMMAND and RESOURCE go out before their first use in each output; MAPS,
 * FILE, FORGET and PAD are absorbed; the rest passes through. A HEADER forgets everything.
 */
int resolver_feed(struct resolver *resolver, const struct kprof_record *rec);

/*
 * Says that the next records to be fed lie in a row up to end, and that it is called again before any
 * other. Traces among them are then unwound ahead, on up to that many threads.
 */
void resolver_look_ahead(struct resolver *resolver, const void *end, unsigned int threads);

/*
 * Gives out the names that are ready, and frees what is idle. Call it about once a second.
 * With wait, it also waits for the other names: when live, for 1 s at most, and not for any that
 * was late before. Those go into a later output.
 */
int resolver_flush(struct resolver *resolver, bool wait);
/* The same at the end of the last output: it waits for all, when live for 8 s at most. */
int resolver_finish(struct resolver *resolver);

/*
 * Begins a new output that is whole by itself, after a resolver_flush() with wait:
 * numbering starts again. The caller writes that output's HEADER and INFO.
 */
void resolver_restart(struct resolver *resolver);

#endif /* RESOLVE_RESOLVER_H */
