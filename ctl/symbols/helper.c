// SPDX-License-Identifier: GPL-2.0-only
/* The callers' side of the pool: jobs, and how long to wait for them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kprof.h"
#include "symbols/helper_pool.h"
#include "util/log.h"
#include "util/thread.h"

#define MAX_OPEN_FILES 4096
/* Silence is counted in slices, so that the time for which we were stopped is not. */
#define SLICE_NS (50 * NSEC_PER_MSEC)
/* After one wait in vain the next are short: many files may be on a file system that hangs. */
#define IMPATIENT_FOR_NS (5 * NSEC_PER_SEC)

struct patience {
	uint64_t silent_ns, total_ns;
};

static struct patience patience_of(const struct helpers *pool)
{
	if (now_ns() < pool->impatient_until)
		return (struct patience){ NSEC_PER_SEC / 2,
					  pool->live ? NSEC_PER_SEC : HELPER_COMPUTE_NS };
	if (pool->live)
		return (struct patience){ 2 * NSEC_PER_SEC, 8 * NSEC_PER_SEC };
	return (struct patience){ 5 * NSEC_PER_SEC, HELPER_COMPUTE_NS };
}

static void start(struct helpers *pool)
{
	if (pool->started)
		return;
	pool->started = true;
	pool->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (pool->wake < 0)
		die("cannot make an eventfd: %m; raise the limit on open files");
	pool_start_spawner(pool);
	pool->thread = thread_spawn(pool_run, pool);
}

struct helpers *helpers_new(int device, const char *const *debug_dirs, bool live)
{
	struct helpers *pool = xcalloc(1, sizeof(*pool));
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	pool->max_open = MIN(limit.rlim_cur / 4, MAX_OPEN_FILES);
	pool->device = device;
	pool->debug_dirs = debug_dirs;
	pool->live = live;
	pool->control = -1;
	TAILQ_INIT(&pool->queue);
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->job_done, NULL);
	if (device >= 0)
		start(pool);
	return pool;
}

void helpers_free(struct helpers *pool)
{
	if (pool->started) {
		pthread_mutex_lock(&pool->lock);
		pool->stopping = true;
		pthread_mutex_unlock(&pool->lock);
		eventfd_write(pool->wake, 1);
		pthread_join(pool->thread, NULL);
		close(pool->wake);
	}
	if (pool->spawner > 0) {
		shutdown(pool->control, SHUT_RDWR);
		close(pool->control);
		waitpid(pool->spawner, NULL, 0);
	}
	pthread_cond_destroy(&pool->job_done);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

const char *helpers_delay_cause(struct helpers *pool)
{
	int error;

	pthread_mutex_lock(&pool->lock);
	error = pool->fork_error;
	pthread_mutex_unlock(&pool->lock);
	if (!error)
		return NULL;
	snprintf(pool->cause, sizeof(pool->cause),
		 "no process could be started for it (%s); raise the limit on tasks or memory",
		 strerror(error));
	return pool->cause;
}

void job_open_file(struct helper_job *job)
{
	struct kprof_open_file ask = { .id = job->request.file };
	struct helpers *pool = job->pool;

	if (job->request.fd >= 0 || !ask.id || pool->device < 0)
		return;
	job->request.fd = ioctl(pool->device, KPROF_IOC_OPEN_FILE, &ask);
	job->holds_target = job->request.fd >= 0;
	pool->nr_open += job->holds_target;
}

void job_close_file(struct helper_job *job)
{
	if (job->request.fd >= 0)
		array_add(&job->pool->to_close, job->request.fd);
	job->pool->nr_open -= job->holds_target;
	job->holds_target = false;
	job->request.fd = -1;
}

void job_destroy(struct helper_job *job)
{
	job->pool->held -= job->bytes;
	job_close_file(job);
	if (job->result.fd >= 0)
		close(job->result.fd);
	free(job->result.data);
	free((void *)job->request.data);
	free(job);
}

static void enqueue(struct helpers *pool, struct helper_job *job)
{
	struct helper_job *next = job->request.is_urgent ? TAILQ_FIRST(&pool->queue) : NULL;

	while (next && (next->request.is_urgent || next == pool->awaited))
		next = TAILQ_NEXT(next, link);
	if (next)
		TAILQ_INSERT_BEFORE(next, job, link);
	else
		TAILQ_INSERT_TAIL(&pool->queue, job, link);
}

struct helper_job *helper_submit(struct helpers *pool, const struct helper_request *request)
{
	struct helper_job *job = xcalloc(1, sizeof(*job));

	job->pool = pool;
	job->request = *request;
	job->request.data = xmemdup(request->data, request->size);
	job->request.fd = request->fd < 0 ? -1 : fcntl(request->fd, F_DUPFD_CLOEXEC, 0);
	job->result.fd = -1;
	job->since = now_ns();
	pthread_mutex_lock(&pool->lock);
	start(pool);
	if (pool->nr_open < pool->max_open)
		job_open_file(job);
	enqueue(pool, job);
	pthread_mutex_unlock(&pool->lock);
	eventfd_write(pool->wake, 1);
	return job;
}

void helper_job_free(struct helper_job *job)
{
	struct helpers *pool;

	if (!job)
		return;
	pool = job->pool;
	pthread_mutex_lock(&pool->lock);
	if (job->state == JOB_QUEUED) {
		TAILQ_REMOVE(&pool->queue, job, link);
		eventfd_write(pool->wake, 1);
	}
	if (job->state == JOB_RUNNING)
		job->abandoned = true;
	else
		job_destroy(job);
	pthread_mutex_unlock(&pool->lock);
}

void helper_end_session(struct helpers *pool, uint64_t session)
{
	pthread_mutex_lock(&pool->lock);
	for (size_t i = 0; session && i < pool->nr_helpers; i++) {
		if (pool->helpers[i]->session == session) {
			pool->helpers[i]->retired = true;
			eventfd_write(pool->wake, 1);
		}
	}
	pthread_mutex_unlock(&pool->lock);
}

const struct helper_result *helper_poll(struct helper_job *job)
{
	return helper_wait(job, 0);
}

/* A queued job is as alive as those of its group that it waits behind. */
static bool is_hung(const struct helper_job *job, uint64_t silent_ns)
{
	const struct helpers *pool = job->pool;
	size_t hung = 0;

	for (size_t i = 0; job->state == JOB_QUEUED && i < pool->nr_helpers; i++) {
		const struct helper_job *other = pool->helpers[i]->job;

		if (!same_group(other, job))
			continue;
		if (other->computing_since)
			return false;
		hung += other->since + silent_ns < now_ns();
	}
	return hung == MAX_GROUP_RUNNING || (!job->computing_since && job->silent_ns >= silent_ns);
}

const struct helper_result *helper_wait(struct helper_job *job, uint64_t deadline)
{
	struct helpers *pool = job->pool;
	uint64_t silent_ns = patience_of(pool).silent_ns, now;
	bool done;

	pthread_mutex_lock(&pool->lock);
	if (deadline && job->state == JOB_QUEUED) {
		TAILQ_REMOVE(&pool->queue, job, link);
		TAILQ_INSERT_HEAD(&pool->queue, job, link);
	}
	pool->awaited = job;
	while (job->state != JOB_DONE && (now = now_ns()) < deadline) {
		struct timespec until = timespec_of(MIN(deadline, now + SLICE_NS));

		if (is_hung(job, silent_ns)) {
			/* Once: it is not waited for again when patience returns. */
			if (job->silent_ns < HELPER_COMPUTE_NS)
				pool->impatient_until = now + IMPATIENT_FOR_NS;
			job->silent_ns = HELPER_COMPUTE_NS;
			break;
		}
		pthread_cond_clockwait(&pool->job_done, &pool->lock, CLOCK_MONOTONIC, &until);
		job->silent_ns += MIN(now_ns() - now, SLICE_NS);
	}
	pool->awaited = NULL;
	done = job->state == JOB_DONE;
	pthread_mutex_unlock(&pool->lock);
	return done ? &job->result : NULL;
}

const struct helper_result *helper_await(struct helper_job *job)
{
	const struct helper_result *result;

	if (job->given_up)
		return helper_poll(job);
	result = helper_wait(job, now_ns() + patience_of(job->pool).total_ns);
	if (!result) {
		job->given_up = true;
		job->pool->impatient_until = now_ns() + IMPATIENT_FOR_NS;
	}
	return result;
}
