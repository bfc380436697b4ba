// SPDX-License-Identifier: GPL-2.0-only
/* The pool's thread: starts and retires helpers, hands them jobs and takes their replies. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/helper_pool.h"

/* A queued job holds the target's file this long at most, and asks for it again when it runs. */
#define HOLD_NS (200 * NSEC_PER_MSEC)
/* An urgent one only waits that long on a machine that is overloaded, and has no second chance. */
#define URGENT_HOLD_NS (2 * NSEC_PER_SEC)
/* Of one group's jobs, how many run at once. One that is silent for SILENT_NS does not count. */
#define MAX_GROUP_ACTIVE 2
#define SILENT_NS	 (100 * NSEC_PER_MSEC)
/* Most jobs take less than this, so it is not worth a fork before. */
#define FORK_AFTER_NS (10 * NSEC_PER_MSEC)
#define FORK_RETRY_NS (200 * NSEC_PER_MSEC)
#define TICK_MS	      10
#define SLOW_TICK_MS  1000
#define SPARE_IDLE_NS (2 * NSEC_PER_SEC)

#define MAX_SESSIONS	  16
#define MAX_SESSION_BYTES (256 << 20)
#define SESSION_IDLE_NS	  (300 * NSEC_PER_SEC)

void pool_start_spawner(struct helpers *pool)
{
	if (pool->spawner > 0 && !waitpid(pool->spawner, NULL, WNOHANG))
		return;
	if (pool->control >= 0)
		close(pool->control);
	pool->control = -1;
	pool->spawner = spawner_start(pool->debug_dirs, &pool->control);
	if (pool->spawner > 0)
		fcntl(pool->control, F_SETFL, O_NONBLOCK);
}

static void fork_failed(struct helpers *pool, int error)
{
	pool->fork_error = error;
	pool->next_fork = now_ns() + FORK_RETRY_NS;
}

static void start_helper(struct helpers *pool)
{
	struct helper *helper;
	int ends[2];

	pool_start_spawner(pool);
	if (pool->spawner < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		fork_failed(pool, errno);
		return;
	}
	/* If this fails, the link is found closed. */
	wire_send(pool->control, "", 1, ends[1]);
	close(ends[1]);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	helper = xcalloc(1, sizeof(*helper));
	helper->link = (struct helper_link){ .socket = ends[0], .fd = -1 };
	pool->helpers[pool->nr_helpers++] = helper;
}

static void finish_job(struct helpers *pool, struct helper *helper)
{
	struct helper_job *job = helper->job;

	helper->job = NULL;
	helper->idle_since = now_ns();
	job->state = JOB_DONE;
	pool->held += job->bytes;
	if (job->abandoned)
		job_destroy(job);
	pthread_cond_broadcast(&pool->job_done);
}

static void take_reply(struct helpers *pool, struct helper *helper)
{
	struct helper_link *link = &helper->link;
	struct helper_job *job = helper->job;

	job->result = (struct helper_result){ HELPER_ANSWERED, link->data, link->header.size,
					      link->fd };
	link->data = NULL;
	link->fd = -1;
	/* One that has parsed a file may have been subverted by it, and never serves another. */
	if (helper->session || link->header.kept_bytes) {
		helper->session = job->request.session;
		helper->kept_bytes = link->header.kept_bytes;
		helper->retired |= !helper->session || job->abandoned;
	} else {
		job->bytes = link->header.bytes;
	}
	finish_job(pool, helper);
}

static void lose_helper(struct helpers *pool, struct helper *helper)
{
	struct helper_job *job = helper->job;

	if (!helper->ready)
		fork_failed(pool, helper->link.header.error ?: ECHILD);
	if (job) {
		bool late = job->computing_since &&
			    now_ns() - job->computing_since > HELPER_COMPUTE_NS - NSEC_PER_SEC;

		job->result.outcome = late ? HELPER_TIMED_OUT : HELPER_DIED;
		finish_job(pool, helper);
	}
	helper->retired = true;
}

static void sign_of_life(struct helpers *pool, struct helper_job *job)
{
	job->since = now_ns();
	job->silent_ns = 0;
	if (same_group(pool->awaited, job) && pool->awaited->state == JOB_QUEUED)
		pool->awaited->silent_ns = 0;
}

static void listen_to(struct helpers *pool, struct helper *helper)
{
	int got = link_receive(&helper->link);
	uint32_t type = helper->link.header.type;

	link_send_more(&helper->link);
	if (got < 0) {
		lose_helper(pool, helper);
	} else if (helper->job) {
		sign_of_life(pool, helper->job);
		if (got && type == WIRE_COMPUTING && !helper->job->computing_since)
			helper->job->computing_since = now_ns();
		if (got && type == WIRE_REPLY)
			take_reply(pool, helper);
	} else if (got && type == WIRE_READY) {
		helper->ready = true;
		helper->idle_since = now_ns();
		pool->fork_error = 0;
	}
}

static bool is_idle(const struct helper *helper)
{
	return helper->ready && !helper->job && !helper->retired;
}

static bool group_has_room(const struct helpers *pool, const struct helper_job *job, uint64_t now)
{
	size_t running = 0, active = 0;

	for (size_t i = 0; i < pool->nr_helpers; i++) {
		const struct helper_job *other = pool->helpers[i]->job;

		if (!same_group(other, job))
			continue;
		running++;
		active += other->since + SILENT_NS > now;
	}
	return running < MAX_GROUP_RUNNING && active < MAX_GROUP_ACTIVE;
}

static struct helper *idle_helper(const struct helpers *pool, uint64_t session)
{
	for (size_t i = 0; i < pool->nr_helpers; i++)
		if (is_idle(pool->helpers[i]) && pool->helpers[i]->session == session)
			return pool->helpers[i];
	return NULL;
}

/* A session keeps its helper. It must not take the last, which a file that is about to go needs. */
static struct helper *free_helper_for(const struct helpers *pool, const struct helper_job *job)
{
	size_t reserved = job->request.session && pool->device >= 0 && !pool->fork_error;

	for (size_t i = 0; i < pool->nr_helpers; i++)
		if (is_idle(pool->helpers[i]) && !pool->helpers[i]->session && !reserved--)
			return pool->helpers[i];
	return NULL;
}

static void hand_over(struct helpers *pool, struct helper *helper, struct helper_job *job)
{
	struct wire_header header = {
		.type = WIRE_JOB,
		.size = job->request.size,
		.bytes = pool->held,
		.run = job->request.run,
	};

	TAILQ_REMOVE(&pool->queue, job, link);
	job->state = JOB_RUNNING;
	helper->job = job;
	sign_of_life(pool, job);
	if (!helper->session)
		job_open_file(job);
	link_send(&helper->link, &header, job->request.data,
		  helper->session ? -1 : job->request.fd);
	job_close_file(job);
}

static uint64_t hold_ns(const struct helper_job *job)
{
	return job->request.is_urgent ? URGENT_HOLD_NS : HOLD_NS;
}

/* Returns whether a job has waited long for want of a helper. */
static bool dispatch(struct helpers *pool, uint64_t now)
{
	bool starved = false;

	for (struct helper_job *job = TAILQ_FIRST(&pool->queue), *next; job; job = next) {
		uint64_t session = job->request.session;
		struct helper *helper = session ? idle_helper(pool, session) : NULL;

		next = TAILQ_NEXT(job, link);
		if (!helper && group_has_room(pool, job, now)) {
			helper = free_helper_for(pool, job);
			starved |= !helper && job->since + FORK_AFTER_NS <= now;
		}
		if (helper)
			hand_over(pool, helper, job);
		else if (job->holds_target && job->since + hold_ns(job) <= now)
			job_close_file(job);
	}
	return starved;
}

/* One session of any size leaves room for small ones, or it would be parsed again and again. */
static void retire_sessions(struct helpers *pool, uint64_t now, bool need_room)
{
	for (;; need_room = false) {
		struct helper *oldest = NULL;
		size_t count = 0, bytes = 0;

		for (size_t i = 0; i < pool->nr_helpers; i++) {
			struct helper *helper = pool->helpers[i];

			if (!helper->session || !is_idle(helper))
				continue;
			count++;
			bytes += MIN(helper->kept_bytes, MAX_SESSION_BYTES * 3 / 4);
			if (!oldest || helper->idle_since < oldest->idle_since)
				oldest = helper;
		}
		if (!oldest || (!need_room && count <= MAX_SESSIONS && bytes <= MAX_SESSION_BYTES &&
				oldest->idle_since + SESSION_IDLE_NS > now))
			return;
		oldest->retired = true;
	}
}

/* Keeps one helper free, so that a file need not wait for a fork. */
static void adjust_helpers(struct helpers *pool, uint64_t now, bool starved)
{
	size_t kept = 0, general = 0, starting = 0;

	retire_sessions(pool, now,
			starved && (pool->fork_error || pool->nr_helpers == MAX_HELPERS));
	for (size_t i = 0; i < pool->nr_helpers; i++) {
		struct helper *helper = pool->helpers[i];

		if (!helper->session && is_idle(helper) && general &&
		    helper->idle_since + SPARE_IDLE_NS < now)
			helper->retired = true;
		if (helper->retired && !helper->job) {
			link_close(&helper->link);
			free(helper);
			continue;
		}
		starting += !helper->ready;
		general += !helper->session &&
			   (!helper->job || helper->job->since + SILENT_NS > now);
		pool->helpers[kept++] = helper;
	}
	pool->nr_helpers = kept;
	if ((starved || !general) && !starting && kept < MAX_HELPERS && now >= pool->next_fork)
		start_helper(pool);
}

static void close_files_unlocked(struct helpers *pool)
{
	__typeof__(pool->to_close) fds = pool->to_close;

	memset(&pool->to_close, 0, sizeof(fds));
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < fds.n; i++)
		close(fds.v[i]);
	array_free(&fds);
}

static int poll_timeout_ms(const struct helpers *pool, uint64_t now)
{
	const struct helper_job *job;

	/* Behind a hung file system the queue may stand for days. */
	TAILQ_FOREACH(job, &pool->queue, link)
	if (job->since + URGENT_HOLD_NS > now || job == pool->awaited)
		return TICK_MS;
	return pool->nr_helpers > 1 || !TAILQ_EMPTY(&pool->queue) ? SLOW_TICK_MS : -1;
}

void *pool_run(void *arg)
{
	struct pollfd fds[MAX_HELPERS + 1];
	struct helpers *pool = arg;

	pthread_setname_np(pthread_self(), "profctl-helpers");
	pthread_mutex_lock(&pool->lock);
	while (!pool->stopping) {
		uint64_t now = now_ns();
		size_t count;
		int timeout;

		adjust_helpers(pool, now, dispatch(pool, now));
		count = pool->nr_helpers;
		for (size_t i = 0; i < count; i++) {
			const struct helper_link *link = &pool->helpers[i]->link;

			fds[i] = (struct pollfd){ link->socket,
						  POLLIN | (link->out.n ? POLLOUT : 0), 0 };
		}
		fds[count] = (struct pollfd){ pool->wake, POLLIN, 0 };
		timeout = poll_timeout_ms(pool, now);
		close_files_unlocked(pool);
		poll(fds, count + 1, timeout);
		if (fds[count].revents)
			eventfd_read(pool->wake, &(eventfd_t){ 0 });
		pthread_mutex_lock(&pool->lock);
		for (size_t i = 0; i < count; i++)
			if (fds[i].revents)
				listen_to(pool, pool->helpers[i]);
	}
	while (pool->nr_helpers) {
		struct helper *helper = pool->helpers[--pool->nr_helpers];

		lose_helper(pool, helper);
		link_close(&helper->link);
		free(helper);
	}
	close_files_unlocked(pool);
	return NULL;
}
