// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <string.h>

#include "util/log.h"
#include "util/thread.h"

int thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err;
}

pthread_t thread_spawn(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;
	int err = thread_start(&thread, run, arg);

	if (err)
		die("cannot start a thread: %s; raise the limit on tasks", strerror(err));
	return thread;
}
