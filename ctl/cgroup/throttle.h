/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows the throttled time and the counters of a capture's cgroups and their ancestors.
 * Which cgroups those are is known only as records come, so the baseline covers the whole tree.
 */
#ifndef CGROUP_THROTTLE_H
#define CGROUP_THROTTLE_H

#include "lib/kprof_recording.h"
#include "util/util.h"

struct throttle;

struct throttle_figures {
	uint64_t ns, times; /* throttled */
	uint64_t counters[KPROF_NR_COUNTERS];
};

/* With a mount of NULL it finds nothing. */
struct throttle *throttle_new(const char *mount);
void throttle_free(struct throttle *throttle);

/*
 * These take the baseline and the final reading of the whole tree, each only once. Nothing is
 * read after the final one, which another thread may take.
 */
void throttle_begin(struct throttle *throttle);
void throttle_end(struct throttle *throttle);

/* Saves the final reading, for another process to load as its baseline or final reading. */
void throttle_save(struct throttle *throttle, const char *path, uint64_t capture_id);
/* These ignore a file of another capture, or one older than not_before, and then return false. */
bool throttle_load_begin(struct throttle *throttle, const char *path, uint64_t capture_id,
			 uint64_t not_before);
bool throttle_load_end(struct throttle *throttle, const char *path, uint64_t capture_id);

/* Follows a cgroup from now on. */
void throttle_watch(struct throttle *throttle, const char *path, uint64_t id);

/* Rereads a few cgroups. Call it often: a removed cgroup's cpu.stat goes with it. */
void throttle_poll(struct throttle *throttle);

/* Gives what each cgroup has gained since the last call. It stops at the sink's first error. */
typedef int (*throttle_sink)(void *ctx, const char *path, const struct throttle_figures *gain);
int throttle_collect(struct throttle *throttle, throttle_sink sink, void *ctx);

#endif /* CGROUP_THROTTLE_H */
