// SPDX-License-Identifier: GPL-2.0-only
/*
 *	recorder -> windows -> converter -> spool -> sender -> server
 *
 * Both queues are bounded and lose their oldest first, so no stage waits for the next.
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "recorder/load.h"
#include "sink/protocol.h"
#include "util/alloc.h"
#include "util/log.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_WINDOWS    16
#define FIRST_BACKOFF  (500 * NSEC_PER_MSEC)
#define MAX_BACKOFF    (60 * NSEC_PER_SEC)
#define WARNING_PERIOD (60 * NSEC_PER_SEC)
/* At the end, the server has this long to take the next request, and this long for them all. */
#define CLOSE_PATIENCE (5 * NSEC_PER_SEC)
#define CLOSE_LIMIT    (10 * NSEC_PER_SEC)
/* libcurl notices within a second that a request is cancelled. */
#define CANCEL_LIMIT (3 * NSEC_PER_SEC)

/* Shared by the requests that were made of it. */
struct push_window {
	STAILQ_ENTRY(push_window) link;
	struct push *push;
	int fd;
	unsigned int refs;
	uint64_t length; /* 0 until it is converted */
	bool lost;
};

struct spooled {
	STAILQ_ENTRY(spooled) link;
	struct server_request request;
	struct push_window *window;
	char data[]; /* the body, then any series */
};

struct push {
	struct push_options opts;
	struct identity identity;
	struct server *server;
	pthread_t converter, sender;
	bool started;

	/* The sender's own. */
	char failure[SERVER_TEXT_SIZE]; /* of the last request; empty if it succeeded */
	uint64_t failure_warning_due, server_warning_due;
	bool failure_reported;

	pthread_mutex_t lock; /* for all below, and for each window */
	pthread_cond_t changed;

	STAILQ_HEAD(, push_window) windows;
	STAILQ_HEAD(, spooled) spool;
	size_t nr_windows, spool_bytes;
	bool closing; /* no more windows will come */
	uint64_t closed_at; /* when the last was converted; 0 until then */
	uint64_t deadline; /* for the sender */

	uint64_t total_windows, lost_windows, lost_windows_reported, lost_ns;
	uint64_t loss_warning_due;
	char loss_cause[sizeof(struct kprof_error)];
};

const struct push_protocol *push_protocol_at(size_t index)
{
	static const struct push_protocol *const all[] = { &pyroscope_protocol, &otlp_protocol };

	return index < ARRAY_SIZE(all) ? all[index] : NULL;
}

const char *push_protocol_name_at(size_t index)
{
	return push_protocol_at(index) ? push_protocol_at(index)->name : NULL;
}

static bool is_due(uint64_t *due)
{
	uint64_t now = now_ns();

	if (now < *due)
		return false;
	*due = now + WARNING_PERIOD;
	return true;
}

static char *describe_loss(const struct push *push)
{
	return xasprintf("%" PRIu64 " of %" PRIu64
			 " windows (at least %s) did not reach %s whole: %s",
			 push->lost_windows, push->total_windows, TEXT_TIME(push->lost_ns),
			 server_name(push->server), push->loss_cause);
}

static void window_lose(struct push_window *window, const char *cause)
{
	struct push *push = window->push;

	if (window->lost)
		return;
	window->lost = true;
	push->lost_windows++;
	push->lost_ns += window->length;
	snprintf(push->loss_cause, sizeof(push->loss_cause), "%s", cause);
}

/* Prints without the lock: standard error may block, and push_window() must not. */
static void warn_of_loss(struct push *push)
{
	char *text;

	if (push->lost_windows == push->lost_windows_reported || push->closing ||
	    !is_due(&push->loss_warning_due))
		return;
	push->lost_windows_reported = push->lost_windows;
	text = describe_loss(push);
	pthread_mutex_unlock(&push->lock);
	log_warning("%s", text);
	free(text);
	pthread_mutex_lock(&push->lock);
}

static void window_put(struct push_window *window)
{
	if (!--window->refs)
		free(window);
}

static struct push_window *windows_take(struct push *push)
{
	struct push_window *window = STAILQ_FIRST(&push->windows);

	STAILQ_REMOVE_HEAD(&push->windows, link);
	push->nr_windows--;
	return window;
}

static struct spooled *spool_take(struct push *push)
{
	struct spooled *item = STAILQ_FIRST(&push->spool);

	STAILQ_REMOVE_HEAD(&push->spool, link);
	push->spool_bytes -= item->request.size;
	return item;
}

/* cause is NULL if the server has it. */
static void spooled_free(struct spooled *item, const char *cause)
{
	if (cause)
		window_lose(item->window, cause);
	window_put(item->window);
	free(item);
}

static void spool_add(void *ctx, const struct server_request *request)
{
	size_t series_size = request->series ? strlen(request->series) + 1 : 0;
	struct spooled *item = xmalloc(sizeof(*item) + request->size + series_size);
	struct push_window *window = ctx;
	struct push *push = window->push;

	item->request = *request;
	item->request.body = memcpy(item->data, request->body, request->size);
	if (request->series)
		item->request.series = memcpy(item->data + request->size, request->series,
					      series_size);
	item->window = window;

	pthread_mutex_lock(&push->lock);
	window->refs++;
	window->length = request->until - request->from;
	while (push->spool_bytes && push->spool_bytes + request->size > push->opts.spool_bytes)
		spooled_free(spool_take(push), "the spool overflowed; raise --push-spool");
	STAILQ_INSERT_TAIL(&push->spool, item, link);
	push->spool_bytes += request->size;
	pthread_cond_broadcast(&push->changed);
	pthread_mutex_unlock(&push->lock);
}

static int convert_window(struct push_window *window, struct kprof_error *err)
{
	const struct push *push = window->push;
	struct conversion c = { .identity = &push->identity, .sink = spool_add, .ctx = window };
	struct profile_view view = push->opts.view;
	int ret = -1;

	view.uses = PROFILE_USE_PUSH | PROFILE_USE_PUSH_WAITS;
	profile_view_group(&view, "--push-by", "process");
	c.profile = profile_new(&view);
	lseek(window->fd, 0, SEEK_SET);
	if (profile_load_window(c.profile, window->fd, "a window", err) ||
	    profile_finish(c.profile, err))
		goto out;

	c.request.from = c.profile->start;
	c.request.until = c.profile->end;
	ret = push->opts.protocol->convert(&c);
	if (ret) {
		err->code = errno;
		snprintf(err->text, sizeof(err->text), "encoding a window: %m");
	}
out:
	profile_free(c.profile);
	return ret;
}

static void *run_converter(void *arg)
{
	struct push *push = arg;

	pthread_mutex_lock(&push->lock);
	while (push->nr_windows || !push->closing) {
		struct kprof_error err;
		struct push_window *window;
		int ret;

		if (!push->nr_windows) {
			pthread_cond_wait(&push->changed, &push->lock);
			continue;
		}
		window = windows_take(push);
		pthread_mutex_unlock(&push->lock);

		ret = convert_window(window, &err);
		close(window->fd);

		pthread_mutex_lock(&push->lock);
		if (ret)
			window_lose(window, err.text);
		window_put(window);
		warn_of_loss(push);
	}
	pthread_mutex_unlock(&push->lock);
	return NULL;
}

static bool is_too_late(void *ctx)
{
	struct push *push = ctx;
	bool late;

	pthread_mutex_lock(&push->lock);
	late = now_ns() >= push->deadline;
	pthread_mutex_unlock(&push->lock);
	return late;
}

/* Waits before a retry. Shutdown shortens our backoff, but not the server's Retry-After. */
static void pause_sender(struct push *push, uint64_t backoff, uint64_t asked)
{
	uint64_t start = now_ns();

	/* Jitter, so that a fleet's hosts do not all retry at once. */
	backoff -= start % (backoff / 2);
	pthread_mutex_lock(&push->lock);
	for (;;) {
		uint64_t own = push->closed_at ? MIN(backoff, FIRST_BACKOFF) : backoff;
		uint64_t end = start + MAX(own, asked);
		struct timespec until = timespec_of(end);

		if (end >= push->deadline)
			push->deadline = 0;
		if (!push->deadline || now_ns() >= end)
			break;
		pthread_cond_clockwait(&push->changed, &push->lock, CLOCK_MONOTONIC, &until);
	}
	pthread_mutex_unlock(&push->lock);
}

static void report_health(struct push *push, const struct server_answer *answer)
{
	if (answer->verdict == SERVER_LATER && is_due(&push->failure_warning_due)) {
		log_warning("cannot push to %s, and will try again: %s", server_name(push->server),
			    answer->text);
		push->failure_reported = true;
	} else if (answer->verdict == SERVER_STORED && push->failure_reported) {
		log_info("pushing to %s works again", server_name(push->server));
		push->failure_reported = false;
	}
	if (answer->verdict == SERVER_STORED && *answer->text && is_due(&push->server_warning_due))
		log_warning("%s took a push, and says: %s", server_name(push->server),
			    answer->text);
}

static bool is_too_old(const struct push *push, const struct server_request *request)
{
	uint64_t max_age = push->opts.protocol->max_age_ns;

	return max_age && time(NULL) * NSEC_PER_SEC > request->dated + max_age;
}

/* Returns NULL once the server has the request, or else why it never will. */
static const char *deliver(struct push *push, const struct server_request *request)
{
	struct server_answer answer;

	for (uint64_t backoff = FIRST_BACKOFF; !is_too_late(push);
	     backoff = MIN(2 * backoff, MAX_BACKOFF)) {
		if (is_too_old(push, request))
			return "the server takes nothing that is over an hour old";
		server_post(push->server, request, &answer);
		if (answer.verdict == SERVER_CANCELLED)
			break;
		report_health(push, &answer);
		strcpy(push->failure, answer.verdict == SERVER_STORED ? "" : answer.text);
		if (answer.verdict != SERVER_LATER)
			return answer.verdict == SERVER_STORED ? NULL : push->failure;
		pause_sender(push, backoff, answer.retry_after_ns);
	}
	return *push->failure ? push->failure : "it did not answer in time";
}

static void *run_sender(void *arg)
{
	struct push *push = arg;

	pthread_mutex_lock(&push->lock);
	while (!STAILQ_EMPTY(&push->spool) || !push->closed_at) {
		struct spooled *item;
		const char *cause;

		if (STAILQ_EMPTY(&push->spool)) {
			pthread_cond_wait(&push->changed, &push->lock);
			continue;
		}
		item = spool_take(push);
		pthread_mutex_unlock(&push->lock);

		cause = deliver(push, &item->request);

		pthread_mutex_lock(&push->lock);
		spooled_free(item, cause);
		if (!cause && push->closed_at)
			push->deadline = MIN(now_ns() + CLOSE_PATIENCE,
					     push->closed_at + CLOSE_LIMIT);
		warn_of_loss(push);
	}
	pthread_mutex_unlock(&push->lock);
	return NULL;
}

struct push *push_open(const struct push_options *opts, int *status)
{
	struct push *push = xcalloc(1, sizeof(*push));

	push->opts = *opts;
	push->opts.spool_bytes = opts->spool_bytes ?: PUSH_DEFAULT_SPOOL;
	push->opts.protocol = opts->protocol ?: push_protocol_at(0);
	*status = EXIT_USAGE;
	if (!identity_parse(&push->identity, &push->opts))
		push->server = server_open(&push->opts, is_too_late, push, status);
	if (!push->server) {
		identity_free(&push->identity);
		free(push);
		return NULL;
	}
	pthread_mutex_init(&push->lock, NULL);
	pthread_cond_init(&push->changed, NULL);
	STAILQ_INIT(&push->windows);
	STAILQ_INIT(&push->spool);
	push->deadline = UINT64_MAX;
	return push;
}

void push_window(struct push *push, int fd)
{
	struct push_window *window = xmalloc(sizeof(*window));

	*window = (struct push_window){ .push = push, .fd = fd, .refs = 1 };
	if (!push->started) {
		push->converter = thread_spawn(run_converter, push);
		push->sender = thread_spawn(run_sender, push);
		push->started = true;
	}

	pthread_mutex_lock(&push->lock);
	STAILQ_INSERT_TAIL(&push->windows, window, link);
	push->total_windows++;
	if (++push->nr_windows > MAX_WINDOWS) {
		window = windows_take(push);
		window_lose(window, "they come faster than they are converted; make them longer");
		close(window->fd);
		window_put(window);
	}
	pthread_cond_broadcast(&push->changed);
	pthread_mutex_unlock(&push->lock);
}

static bool join_by(pthread_t thread, uint64_t deadline)
{
	struct timespec until = timespec_of(deadline);

	return !pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until);
}

/* Returns false if one is stuck: the token, the CA file or a binary may be on a hung mount. */
static bool stop_threads(struct push *push)
{
	bool converted;

	pthread_mutex_lock(&push->lock);
	push->closing = true;
	pthread_cond_broadcast(&push->changed);
	pthread_mutex_unlock(&push->lock);
	converted = join_by(push->converter, now_ns() + CLOSE_LIMIT);

	pthread_mutex_lock(&push->lock);
	push->closed_at = now_ns();
	push->deadline = push->closed_at + CLOSE_PATIENCE;
	pthread_cond_broadcast(&push->changed);
	pthread_mutex_unlock(&push->lock);
	while (!join_by(push->sender, now_ns() + NSEC_PER_SEC))
		if (is_too_late(push))
			return join_by(push->sender, now_ns() + CANCEL_LIMIT) && converted;
	return converted;
}

int push_close(struct push *push)
{
	int ret = 0;

	if (!push)
		return 0;
	/* A thread that is stuck still uses push, so that is left to the exit. */
	if (push->started && !stop_threads(push))
		return log_error(
			"the last windows did not reach %s: converting or sending them took too long",
			server_name(push->server));
	if (push->lost_windows) {
		char *text = describe_loss(push);

		ret = log_error("%s", text);
		free(text);
	}
	server_close(push->server);
	identity_free(&push->identity);
	pthread_cond_destroy(&push->changed);
	pthread_mutex_destroy(&push->lock);
	free(push);
	return ret;
}
