/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Watches a capture's units, containers and pods as they stop and start. The module itself follows
 * one that comes back at the same path. Kubernetes gives a new path to a pod that is replaced and
 * to a container that restarts, so those are found here by their names, and made targets.
 */
#ifndef CAPTURE_RESTARTS_H
#define CAPTURE_RESTARTS_H

#include "capture/targets.h"

/* Is called on the watching thread. is_gap: the text tells of time that was not recorded. */
typedef void (*restart_listener)(void *ctx, bool is_gap, const char *text);

struct restarts;

/* Sets *restarts, to NULL if no target can restart. Returns 0, or -1 after printing an error. */
int restarts_watch(struct restarts **restarts, const struct targets *targets, const char *capture,
		   restart_listener listener, void *ctx);
/* It may be NULL. */
void restarts_free(struct restarts *restarts);

/* For a command that leaves nothing running to watch: says so, if a target needs that. */
void restarts_note_unwatched(const struct targets *targets);

#endif /* CAPTURE_RESTARTS_H */
