/* SPDX-License-Identifier: GPL-2.0-only */
/* Shares a loop among threads, which are started when they are first wanted. */
#ifndef UTIL_TEAM_H
#define UTIL_TEAM_H

#include "util/util.h"

#define TEAM_MAX_THREADS 16

struct team;

/* The caller of team_run() is thread 0. */
typedef void (*team_fn)(void *ctx, unsigned int thread, size_t index);

struct team *team_new(team_fn fn, void *ctx);
void team_free(struct team *team);

/* Calls fn for each index below count, and returns when all are done. It may use fewer threads. */
void team_run(struct team *team, unsigned int threads, size_t count);

#endif /* UTIL_TEAM_H */
