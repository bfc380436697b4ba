// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "sink/backlog.h"
#include "util/log.h"
#include "util/text.h"
#include "util/thread.h"

/* A request that takes this long gets a warning. Once we are finishing, it is given up. */
#define STALL_NS (5 * NSEC_PER_SEC)
/* At the start, where a disk may have to spin up or be mounted. */
#define START_NS	 (10 * NSEC_PER_SEC)
#define SETTLE_NS	 NSEC_PER_SEC
#define FIRST_BACKOFF_NS (250 * NSEC_PER_MSEC)
#define MAX_BACKOFF_NS	 (8 * NSEC_PER_SEC)

struct backlog {
	struct backlog_options opts;
	struct job_context context; /* the thread's, once that has started */
	pthread_t thread;
	bool started;
	int done_fd;

	pthread_mutex_t lock; /* for all below. It is never held while a request is out */
	pthread_cond_t changed;

	STAILQ_HEAD(, job) jobs;
	struct backlog_state state;
	bool in_trouble; /* a warning has said so */
	bool retry_now;
	uint64_t deadline; /* 0 until we are finishing */
};

static bool within_start_limit(void *ctx, uint64_t waited_ns)
{
	const struct backlog *backlog = ctx;

	/* Opening a FIFO waits for its reader, as in any program. */
	return waited_ns < START_NS || backlog->context.disk.reply.stream;
}

static int call_or_report(struct backlog *backlog, enum disk_op op)
{
	struct disk *disk = &backlog->context.disk;
	const struct disk_request request = { .op = op };

	return disk_call(disk, request) ? log_error("%s", disk->reply.err.text) : 0;
}

/* Sets a member under the lock, wakes those who wait, and gives the old value. */
static bool exchange(struct backlog *backlog, bool *member, bool value)
{
	bool old;

	pthread_mutex_lock(&backlog->lock);
	old = *member;
	*member = value;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
	return old;
}

static uint64_t deadline_of(struct backlog *backlog)
{
	uint64_t deadline;

	pthread_mutex_lock(&backlog->lock);
	deadline = backlog->deadline;
	pthread_mutex_unlock(&backlog->lock);
	return deadline;
}

static bool keep_waiting(void *ctx, uint64_t waited_ns)
{
	struct backlog *backlog = ctx;
	uint64_t deadline = deadline_of(backlog);

	if (deadline)
		return waited_ns < STALL_NS && now_ns() < deadline;
	if (waited_ns >= STALL_NS && !exchange(backlog, &backlog->in_trouble, true))
		log_warning("%s has not answered for %s. Recording goes on, into memory",
			    backlog->context.disk.name, TEXT_TIME(STALL_NS));
	return true;
}

static bool should_retry(struct backlog *backlog, const struct job *job)
{
	int code = backlog->context.disk.reply.err.code;

	if (backlog->context.disk.gone || deadline_of(backlog))
		return false;
	return job->retry_any_error ||
	       (backlog->opts.waits_for_room && (code == ENOSPC || code == EDQUOT));
}

static void pause_for(struct backlog *backlog, uint64_t ns)
{
	struct timespec until = timespec_of(now_ns() + ns);

	pthread_mutex_lock(&backlog->lock);
	while (!backlog->retry_now &&
	       !pthread_cond_clockwait(&backlog->changed, &backlog->lock, CLOCK_MONOTONIC, &until))
		;
	backlog->retry_now = false;
	pthread_mutex_unlock(&backlog->lock);
}

/* Returns whether later jobs can still be carried out. */
static bool give_up(struct backlog *backlog, const struct job *job)
{
	bool goes_on = !backlog->context.disk.gone && (backlog->opts.rotates || job->where);
	const char *loss = "What was written before is kept";

	if (job->kind == JOB_DUMP)
		loss = "This dump is lost";
	else if (goes_on)
		loss = "The rest of this file's window is lost";
	log_error("%s. %s", backlog->context.disk.reply.err.text, loss);
	backlog->context.skipping = job->kind == JOB_WRITE;
	exchange(backlog, &backlog->state.incomplete, true);
	exchange(backlog, &backlog->in_trouble, false);
	return goes_on;
}

static bool carry_out(struct backlog *backlog, struct job *job)
{
	for (uint64_t backoff = FIRST_BACKOFF_NS; job_run(&backlog->context, job);
	     backoff = MIN(2 * backoff, MAX_BACKOFF_NS)) {
		if (!should_retry(backlog, job))
			return give_up(backlog, job);
		if (!exchange(backlog, &backlog->in_trouble, true))
			log_warning(
				"%s. Recording goes on, into memory, and this will be tried again",
				backlog->context.disk.reply.err.text);
		pause_for(backlog, backoff);
	}
	return true;
}

/* These two are called under the lock. */
static void remove_first(struct backlog *backlog)
{
	struct job *job = STAILQ_FIRST(&backlog->jobs);

	STAILQ_REMOVE_HEAD(&backlog->jobs, link);
	backlog->state.bytes -= sizeof(*job) + job->size;
	backlog->state.dumps -= job->kind == JOB_DUMP;
	job_free(job);
	pthread_cond_broadcast(&backlog->changed);
}

/* Returns NULL once all is done. */
static struct job *wait_for_job(struct backlog *backlog)
{
	while (STAILQ_EMPTY(&backlog->jobs) && !backlog->deadline)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	return STAILQ_FIRST(&backlog->jobs);
}

static bool carry_out_all(struct backlog *backlog)
{
	bool goes_on = true;
	struct job *job;

	pthread_mutex_lock(&backlog->lock);
	while (goes_on && (job = wait_for_job(backlog))) {
		pthread_mutex_unlock(&backlog->lock);
		goes_on = carry_out(backlog, job);
		pthread_mutex_lock(&backlog->lock);
		backlog->state.failed = !goes_on;
		remove_first(backlog);
		if (goes_on && backlog->in_trouble && STAILQ_EMPTY(&backlog->jobs)) {
			backlog->in_trouble = false;
			pthread_mutex_unlock(&backlog->lock);
			log_info("writing to %s works again", backlog->context.disk.name);
			/* Otherwise malloc() would keep the backlog's memory for good. */
			malloc_trim(0);
			pthread_mutex_lock(&backlog->lock);
		}
	}
	pthread_mutex_unlock(&backlog->lock);
	return goes_on;
}

static void *run_output(void *arg)
{
	struct backlog *backlog = arg;

	pthread_setname_np(pthread_self(), "profctl-output");
	if (carry_out_all(backlog) && call_or_report(backlog, DISK_CLOSE)) {
		exchange(backlog, &backlog->state.incomplete, true);
		exchange(backlog, &backlog->state.failed, true);
	}
	disk_stop(&backlog->context.disk);
	eventfd_write(backlog->done_fd, 1);
	return NULL;
}

struct backlog *backlog_new(const struct backlog_options *opts, bool *is_stream)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));
	int ret;

	backlog->opts = *opts;
	pthread_mutex_init(&backlog->lock, NULL);
	pthread_cond_init(&backlog->changed, NULL);
	STAILQ_INIT(&backlog->jobs);
	backlog->done_fd = eventfd(0, EFD_CLOEXEC);
	if (backlog->done_fd < 0)
		die("cannot make an eventfd: %m");
	ret = disk_start(&backlog->context.disk, opts->path, opts->max_files);
	backlog->context.disk.keep_waiting = within_start_limit;
	backlog->context.disk.ctx = backlog;
	if (ret || call_or_report(backlog, DISK_CHECK)) {
		backlog_free(backlog);
		return NULL;
	}
	*is_stream = backlog->context.disk.reply.stream;
	return backlog;
}

int backlog_open(struct backlog *backlog)
{
	backlog->context.open = true;
	return call_or_report(backlog, DISK_OPEN);
}

void backlog_start(struct backlog *backlog, bool quiet)
{
	if (backlog->started)
		return;
	backlog->context.quiet = quiet;
	backlog->context.disk.keep_waiting = keep_waiting;
	backlog->thread = thread_spawn(run_output, backlog);
	backlog->started = true;
}

void backlog_add(struct backlog *backlog, struct job *job)
{
	pthread_mutex_lock(&backlog->lock);
	STAILQ_INSERT_TAIL(&backlog->jobs, job, link);
	backlog->state.bytes += sizeof(*job) + job->size;
	/* Whoever asks for another dump may have just made room. */
	if (job->kind == JOB_DUMP && backlog->state.dumps++)
		backlog->retry_now = true;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
}

struct backlog_state backlog_state(struct backlog *backlog)
{
	struct backlog_state state;

	pthread_mutex_lock(&backlog->lock);
	state = backlog->state;
	pthread_mutex_unlock(&backlog->lock);
	state.files = backlog->context.nr_files;
	return state;
}

void backlog_settle(struct backlog *backlog)
{
	struct timespec until = timespec_of(now_ns() + SETTLE_NS);

	pthread_mutex_lock(&backlog->lock);
	while (!STAILQ_EMPTY(&backlog->jobs) && !backlog->in_trouble &&
	       !pthread_cond_clockwait(&backlog->changed, &backlog->lock, CLOCK_MONOTONIC, &until))
		;
	pthread_mutex_unlock(&backlog->lock);
}

void backlog_finish(struct backlog *backlog, uint64_t deadline)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->deadline = MIN(backlog->deadline ?: UINT64_MAX, deadline);
	backlog->retry_now = true;
	pthread_cond_broadcast(&backlog->changed);
	pthread_mutex_unlock(&backlog->lock);
}

int backlog_done_fd(const struct backlog *backlog)
{
	return backlog->done_fd;
}

void backlog_free(struct backlog *backlog)
{
	if (!backlog)
		return;
	if (backlog->started) {
		backlog_finish(backlog, UINT64_MAX);
		pthread_join(backlog->thread, NULL);
	}
	while (!STAILQ_EMPTY(&backlog->jobs))
		remove_first(backlog);
	disk_release(&backlog->context.disk);
	close(backlog->done_fd);
	free(backlog);
}
