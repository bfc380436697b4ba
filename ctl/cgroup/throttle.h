/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows the throttled time, in cpu.stat, of a capture's cgroups and their ancestors.
 * Which those are is only known later, so it starts from a reading of the whole tree.
 */
#ifndef CGROUP_THROTTLE_H
#define CGROUP_THROTTLE_H

#include "util/util.h"

struct throttle;

/* With a mount of NULL it finds nothing. */
struct throttle *throttle_new(const char *mount);
void throttle_free(struct throttle *throttle);

/*
 * Reads the whole tree: as the start, and as the end, after which nothing more is read.
 * Each does nothing the second time. Another thread may end it.
 */
void throttle_begin(struct throttle *throttle);
void throttle_end(struct throttle *throttle);

/* Keeps the end in a file, for another process to take as its own start or end. */
void throttle_save(struct throttle *throttle, const char *path, uint64_t capture_id);
/* A file of another capture, or from before that time, is left alone. */
bool throttle_load_begin(struct throttle *throttle, const char *path, uint64_t capture_id,
			 uint64_t not_before);
bool throttle_load_end(struct throttle *throttle, const char *path, uint64_t capture_id);

/* Follows a cgroup from now on. */
void throttle_watch(struct throttle *throttle, const char *path, uint64_t id);

/* Reads a few again, because a removed cgroup takes its figures along. Call it often. */
void throttle_poll(struct throttle *throttle);

/* Gives each cgroup's gain since the last call. The first result that is not 0 is returned. */
typedef int (*throttle_sink)(void *ctx, const char *path, uint64_t ns, uint64_t times);
int throttle_collect(struct throttle *throttle, throttle_sink sink, void *ctx);

#endif /* CGROUP_THROTTLE_H */
