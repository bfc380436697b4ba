// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>

#include "util/alloc.h"
#include "util/team.h"
#include "util/thread.h"

/* A thread takes so many indexes at a time. */
#define BLOCK 4

struct team {
	team_fn fn;
	void *ctx;
	pthread_t threads[TEAM_MAX_THREADS];
	unsigned int nr_threads;

	pthread_mutex_t lock;
	pthread_cond_t begun, ended;
	unsigned int seats; /* how many more threads may join the loop */
	unsigned int busy, numbered;
	bool is_closed;
	size_t count;
	atomic_size_t next;
};

struct team *team_new(team_fn fn, void *ctx)
{
	struct team team = {
		.fn = fn,
		.ctx = ctx,
		.nr_threads = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.begun = PTHREAD_COND_INITIALIZER,
		.ended = PTHREAD_COND_INITIALIZER,
	};

	return xmemdup(&team, sizeof(team));
}

static void work(struct team *team, unsigned int thread)
{
	for (size_t first; (first = atomic_fetch_add(&team->next, BLOCK)) < team->count;)
		for (size_t i = first; i < MIN(first + BLOCK, team->count); i++)
			team->fn(team->ctx, thread, i);
}

static void *serve(void *arg)
{
	struct team *team = arg;
	unsigned int thread;

	pthread_setname_np(pthread_self(), "profctl-team");
	pthread_mutex_lock(&team->lock);
	thread = ++team->numbered;
	while (!team->is_closed) {
		if (!team->seats) {
			pthread_cond_wait(&team->begun, &team->lock);
			continue;
		}
		team->seats--;
		team->busy++;
		pthread_mutex_unlock(&team->lock);
		work(team, thread);
		pthread_mutex_lock(&team->lock);
		team->seats = 0;
		if (!--team->busy)
			pthread_cond_signal(&team->ended);
	}
	pthread_mutex_unlock(&team->lock);
	return NULL;
}

void team_run(struct team *team, unsigned int threads, size_t count)
{
	/* At a limit on tasks, fewer will do. */
	while (team->nr_threads < MIN(threads, TEAM_MAX_THREADS) &&
	       !thread_start(&team->threads[team->nr_threads], serve, team))
		team->nr_threads++;

	pthread_mutex_lock(&team->lock);
	team->count = count;
	team->next = 0;
	team->seats = MIN(threads, team->nr_threads) - 1;
	pthread_mutex_unlock(&team->lock);
	pthread_cond_broadcast(&team->begun);
	work(team, 0);

	/* A thread that has not had a CPU by now is not waited for. */
	pthread_mutex_lock(&team->lock);
	team->seats = 0;
	while (team->busy)
		pthread_cond_wait(&team->ended, &team->lock);
	pthread_mutex_unlock(&team->lock);
}

void team_free(struct team *team)
{
	pthread_mutex_lock(&team->lock);
	team->is_closed = true;
	pthread_mutex_unlock(&team->lock);
	pthread_cond_broadcast(&team->begun);
	for (unsigned int i = 1; i < team->nr_threads; i++)
		pthread_join(team->threads[i], NULL);
	free(team);
}
