/* SPDX-License-Identifier: GPL-2.0-only */
/* What the callers' side of the pool, in helper.c, shares with its thread, in helper_pool.c. */
#ifndef SYMBOLS_HELPER_POOL_H
#define SYMBOLS_HELPER_POOL_H

#include <pthread.h>
#include <sys/queue.h>

#include "symbols/helper_wire.h"

#define MAX_HELPERS 64
/* Of one group's jobs, how many may be running, hung ones included. */
#define MAX_GROUP_RUNNING 4

enum helper_job_state {
	JOB_QUEUED,
	JOB_RUNNING,
	JOB_DONE,
};

struct helper_job {
	TAILQ_ENTRY(helper_job) link;
	struct helpers *pool;
	struct helper_request request; /* with copies of the data and the descriptor */
	enum helper_job_state state;
	bool holds_target; /* request.fd is from the device, and counts in pool->nr_open */
	bool abandoned; /* freed while it ran */
	bool given_up; /* by helper_await() */
	uint64_t since; /* when it was queued; once it runs, its last sign of life */
	uint64_t computing_since;
	uint64_t silent_ns; /* waited for it since that sign */
	struct helper_result result;
	size_t bytes;
};

struct helper {
	struct helper_link link;
	bool ready, retired;
	struct helper_job *job;
	uint64_t session;
	size_t kept_bytes;
	uint64_t idle_since;
};

struct helpers {
	int device;
	const char *const *debug_dirs;
	bool live;
	size_t max_open;

	pthread_mutex_t lock; /* for all below, and the jobs */
	pthread_cond_t job_done;
	bool started, stopping;
	pthread_t thread;
	int wake;
	pid_t spawner;
	int control;
	int fork_error; /* of the last attempt */
	char cause[128];
	uint64_t next_fork;
	uint64_t impatient_until;

	TAILQ_HEAD(, helper_job) queue;
	struct helper_job *awaited;
	struct helper *helpers[MAX_HELPERS];
	size_t nr_helpers, nr_open, held;

	ARRAY(int) to_close; /* the last close of a deleted file is slow, so not under the lock */
};

static inline bool same_group(const struct helper_job *a, const struct helper_job *b)
{
	return a && b && a->request.run == b->request.run && a->request.group == b->request.group;
}

/* All but the last need the lock. */
void job_open_file(struct helper_job *job);
void job_close_file(struct helper_job *job);
void job_destroy(struct helper_job *job);
void pool_start_spawner(struct helpers *pool);
void *pool_run(void *pool);

#endif /* SYMBOLS_HELPER_POOL_H */
