// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/namer.h"

#define MAX_ANSWERS	  (256 << 20)
#define MAX_QUEUED_FILES  256
#define SERVER_REST_NS	  (300 * NSEC_PER_SEC)
#define REAP_TRIES	  1000
#define NAMER_STACK_BYTES (8 << 20)

struct job_queue {
	struct name_job *first, *last;
	size_t length;
};

/* Files and servers each have one, so that a slow server holds up no file. */
struct lane {
	struct namer *namer;
	pthread_t thread;
	bool started;
	struct job_queue waiting;
};

struct namer {
	const char *const *dirs;
	uint64_t patience_ns;
	bool has_server;
	int stop; /* an eventfd */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	struct lane lanes[2];
	struct job_queue finished;
	size_t outstanding; /* submitted and not collected */
	atomic_ullong server_rests_until;
};

static void enqueue(struct job_queue *queue, struct name_job *job)
{
	job->next = NULL;
	*(queue->length++ ? &queue->last->next : &queue->first) = job;
	queue->last = job;
}

static struct name_job *dequeue(struct job_queue *queue)
{
	struct name_job *job = queue->first;

	if (job) {
		queue->first = job->next;
		queue->length--;
	}
	return job;
}

static void close_file(struct name_job *job)
{
	if (job->fd >= 0)
		close(job->fd);
	job->fd = -1;
}

void name_job_free(struct name_job *job)
{
	close_file(job);
	array_free(&job->queries);
	array_free(&job->answers);
	free(job);
}

struct kprof_name *name_job_next(const struct name_job *job, size_t *at)
{
	struct kprof_name *name;

	if (*at >= job->answers.n)
		return NULL;
	name = (struct kprof_name *)(job->answers.v + *at);
	if (!name_is_sound(name, job->answers.n - *at) || name->frame >= job->queries.n)
		return NULL;
	*at += name->rec.size;
	return name;
}

/* False if the child did not close the pipe in time. */
static bool read_answers(struct namer *namer, struct name_job *job, int from, uint64_t deadline)
{
	struct pollfd fds[] = { { from, POLLIN, 0 }, { namer->stop, POLLIN, 0 } };

	for (uint64_t now; (now = now_ns()) < deadline && job->answers.n < MAX_ANSWERS;) {
		ssize_t got;

		if (poll(fds, ARRAY_SIZE(fds), (deadline - now) / NSEC_PER_MSEC + 1) <= 0)
			continue;
		if (fds[1].revents)
			break;
		array_reserve(&job->answers, job->answers.n + BUFSIZ);
		got = read(from, job->answers.v + job->answers.n,
			   job->answers.cap - job->answers.n);
		if (got <= 0)
			return true;
		job->answers.n += got;
	}
	return false;
}

/* A child that is stuck in a file system may never die, and is then left behind. */
static void kill_child(pid_t child)
{
	kill(child, SIGKILL);
	for (int i = 0; i < REAP_TRIES && !waitpid(child, NULL, WNOHANG); i++)
		usleep(1000);
}

static enum name_outcome run_in_child(struct namer *namer, struct name_job *job)
{
	enum name_outcome outcome = NAME_JOB_FAILED;
	int ends[2], status = 0;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return outcome;
	child = fork();
	if (!child)
		_exit(!name_job_run(job, namer->dirs, ends[1]));
	close(ends[1]);
	close_file(job);
	if (child > 0 && !read_answers(namer, job, ends[0], now_ns() + namer->patience_ns)) {
		kill_child(child);
		outcome = NAME_JOB_TIMED_OUT;
	} else if (child > 0) {
		waitpid(child, &status, 0);
		outcome = status ? NAME_JOB_FAILED : NAME_JOB_DONE;
	}
	close(ends[0]);
	return outcome;
}

static int compare_queries(const void *a, const void *b)
{
	const struct name_query *x = a, *y = b;

	return (x->addr > y->addr) - (x->addr < y->addr);
}

static void run_job(struct namer *namer, struct name_job *job)
{
	bool remote = job->fd < 0;

	job->outcome = NAME_JOB_FAILED;
	if (!job->queries.n || (remote && !namer_has_server(namer)))
		return;
	qsort(job->queries.v, job->queries.n, sizeof(*job->queries.v), compare_queries);
	job->outcome = run_in_child(namer, job);
	if (remote && job->outcome == NAME_JOB_TIMED_OUT)
		namer->server_rests_until = now_ns() + SERVER_REST_NS;
}

static void *serve(void *arg)
{
	struct lane *lane = arg;
	struct namer *namer = lane->namer;

	pthread_setname_np(pthread_self(), "profctl-names");
	pthread_mutex_lock(&namer->lock);
	while (!namer->stopping) {
		struct name_job *job = dequeue(&lane->waiting);

		if (!job) {
			pthread_cond_wait(&namer->changed, &namer->lock);
			continue;
		}
		pthread_mutex_unlock(&namer->lock);
		run_job(namer, job);
		pthread_mutex_lock(&namer->lock);
		enqueue(&namer->finished, job);
		pthread_cond_broadcast(&namer->changed);
	}
	pthread_mutex_unlock(&namer->lock);
	return NULL;
}

/* With every signal blocked, Ctrl-C does not cost the last names either. */
static bool start_lane(struct namer *namer, struct lane *lane)
{
	pthread_attr_t attr;
	sigset_t all;

	if (lane->started)
		return true;
	lane->namer = namer;
	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setsigmask_np(&attr, &all);
	pthread_attr_setstacksize(&attr, NAMER_STACK_BYTES);
	lane->started = namer->stop >= 0 && !pthread_create(&lane->thread, &attr, serve, lane);
	pthread_attr_destroy(&attr);
	return lane->started;
}

void namer_submit(struct namer *namer, struct name_job *job)
{
	struct lane *lane = &namer->lanes[job->fd < 0];
	struct stat st;

	if (job->fd >= 0 && !fstat(job->fd, &st))
		job->mtime = st.st_mtim;

	pthread_mutex_lock(&namer->lock);
	namer->outstanding++;
	if (lane->waiting.length < MAX_QUEUED_FILES && start_lane(namer, lane)) {
		enqueue(&lane->waiting, job);
	} else {
		close_file(job);
		job->outcome = NAME_JOB_TIMED_OUT;
		enqueue(&namer->finished, job);
	}
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
}

struct name_job *namer_collect(struct namer *namer, uint64_t deadline)
{
	struct timespec until = { deadline / NSEC_PER_SEC, deadline % NSEC_PER_SEC };
	struct name_job *job;

	pthread_mutex_lock(&namer->lock);
	while (deadline && namer->outstanding && !namer->finished.length &&
	       !pthread_cond_clockwait(&namer->changed, &namer->lock, CLOCK_MONOTONIC, &until))
		;
	job = dequeue(&namer->finished);
	if (job)
		namer->outstanding--;
	pthread_mutex_unlock(&namer->lock);
	return job;
}

bool namer_has_server(const struct namer *namer)
{
	return namer->has_server && now_ns() >= namer->server_rests_until;
}

struct namer *namer_new(const char *const *dirs, uint64_t patience_ns)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";

	namer->dirs = dirs;
	namer->patience_ns = patience_ns;
	namer->has_server = urls[strspn(urls, " ")];
	namer->stop = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&namer->lock, NULL);
	pthread_cond_init(&namer->changed, NULL);
	return namer;
}

static void free_jobs(struct job_queue *queue)
{
	while (queue->length)
		name_job_free(dequeue(queue));
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	pthread_mutex_lock(&namer->lock);
	namer->stopping = true;
	pthread_cond_broadcast(&namer->changed);
	pthread_mutex_unlock(&namer->lock);
	eventfd_write(namer->stop, 1);
	for (size_t i = 0; i < ARRAY_SIZE(namer->lanes); i++) {
		if (namer->lanes[i].started)
			pthread_join(namer->lanes[i].thread, NULL);
		free_jobs(&namer->lanes[i].waiting);
	}
	free_jobs(&namer->finished);
	close(namer->stop);
	pthread_cond_destroy(&namer->changed);
	pthread_mutex_destroy(&namer->lock);
	free(namer);
}
