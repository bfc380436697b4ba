/* SPDX-License-Identifier: GPL-2.0-only */
/* Threads that work in the background. */
#ifndef UTIL_THREAD_H
#define UTIL_THREAD_H

#include <pthread.h>

/* The thread blocks all signals. Returns 0 or an errno value. */
int thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg);
/* The same. Like xmalloc(), this exits on failure. */
pthread_t thread_spawn(void *(*run)(void *arg), void *arg);

#endif /* UTIL_THREAD_H */
