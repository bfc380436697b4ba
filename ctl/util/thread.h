/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that work in the background. */
#ifndef UTIL_THREAD_H
#define UTIL_THREAD_H

#include <pthread.h>

#include "util/util.h"

/* The thread blocks all signals. Like xmalloc(), this ends the program where it would fail. */
pthread_t thread_spawn(void *(*run)(void *arg), void *arg);

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
}

#endif /* UTIL_THREAD_H */
