/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a window of a recording into the requests that Pyroscope will take. */
#ifndef PUSH_CONVERT_H
#define PUSH_CONVERT_H

#include "lib/kprof_recording.h"
#include "push/server.h"

/* The request lasts only for the call. */
typedef void (*convert_sink)(void *ctx, const struct server_request *request);

/* Reads the recording in fd from its start. An idle window makes no request. Returns 0 or -1. */
int convert_window(int fd, convert_sink sink, void *ctx, struct kprof_error *err);

#endif /* PUSH_CONVERT_H */
