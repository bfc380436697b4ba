/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a window of a recording into the requests that Pyroscope will take. */
#ifndef SINK_CONVERT_H
#define SINK_CONVERT_H

#include "lib/kprof_recording.h"
#include "sink/server.h"

/* The request lasts only for the call. */
typedef void (*convert_sink)(void *ctx, const struct server_request *request);

/*
 * Reads the recording in fd from its start. An idle window makes no request. Returns 0 or -1.
 * grouping gives the root frames, which always include the process.
 */
int convert_window(int fd, const struct profile_view *grouping, convert_sink sink, void *ctx,
		   struct kprof_error *err);

#endif /* SINK_CONVERT_H */
