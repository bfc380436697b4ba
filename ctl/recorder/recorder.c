// SPDX-License-Identifier: GPL-2.0-only
#include <sys/eventfd.h>
#include <unistd.h>

#include "cgroup/throttle.h"
#include "cgroup/tree.h"
#include "recorder/internal.h"
#include "resolve/resolver.h"
#include "symbols/python.h"
#include "util/log.h"

struct recorder *recorder_new(const struct recorder_options *opts)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	recorder->opts = *opts;
	recorder->throttle = opts->throttle ?: throttle_new(cgroup_mount());
	recorder->writer = writer_new(recorder);
	queue_init(&recorder->queue);
	pthread_mutex_init(&recorder->totals_lock, NULL);

	recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	recorder->done_fd = eventfd(0, EFD_CLOEXEC);
	if (recorder->wake_fd < 0 || recorder->done_fd < 0)
		die("cannot make an eventfd: %m");
	recorder->source = opts->source ?: source_open_device(NULL);
	/* Before the first trace. If it fails, the first Python stack gets a note with the reason. */
	if (recorder->source && recorder->source->reader && !opts->no_runtimes)
		python_add_walkers(recorder->source->fd);
	if (recorder->source)
		return recorder;
	recorder_free(recorder);
	return NULL;
}

struct kprof_reader *recorder_reader(const struct recorder *recorder)
{
	return recorder->source->reader;
}

int recorder_bind(struct recorder *recorder)
{
	struct source *source = recorder->source;
	struct kprof_error err;

	if (!recorder->header.rec.size && source->ops->get_header(source, &recorder->header, &err))
		return log_error("%s", err.text);
	return 0;
}

void recorder_note(struct recorder *recorder, const char *text)
{
	free(recorder->note);
	recorder->note = xstrdup(text);
}

int recorder_start(struct recorder *recorder)
{
	const struct resolver_options resolving = {
		.device = recorder->source->reader ? recorder->source->fd : -1,
		.sink = writer_take_resolved,
		.ctx = recorder->writer,
		.live = true,
		/* The one caller that does not wait has a screen, and shows the notes there. */
		.warns = !recorder->opts.no_debug_wait,
		.no_debug_wait = recorder->opts.no_debug_wait,
		.no_runtimes = recorder->opts.no_runtimes,
	};

	if (recorder_bind(recorder))
		return -1;
	if (!recorder->opts.raw)
		recorder->resolver = resolver_new(&resolving);
	if (writer_begin(recorder->writer))
		return -1;
	recorder->draining = thread_spawn(drainer_run, recorder);
	recorder->resolving = thread_spawn(writer_run, recorder->writer);
	recorder->running = true;
	return 0;
}

void recorder_wake(struct recorder *recorder)
{
	eventfd_write(recorder->wake_fd, 1);
}

void recorder_warn(struct recorder *recorder, const char *text)
{
	pthread_mutex_lock(&recorder->totals_lock);
	array_add(&recorder->warnings, xstrdup(text));
	pthread_mutex_unlock(&recorder->totals_lock);
}

void recorder_checkpoint(struct recorder *recorder)
{
	recorder->checkpoint_wanted = true;
	recorder_wake(recorder);
}

void recorder_leave(struct recorder *recorder)
{
	recorder->leaving = true;
	recorder_wake(recorder);
}

int recorder_done_fd(const struct recorder *recorder)
{
	return recorder->done_fd;
}

const struct kprof_header *recorder_header(const struct recorder *recorder)
{
	return &recorder->header;
}

struct recorder_totals recorder_totals(struct recorder *recorder)
{
	struct recorder_totals totals;

	pthread_mutex_lock(&recorder->totals_lock);
	totals = recorder->totals;
	pthread_mutex_unlock(&recorder->totals_lock);
	return totals;
}

int recorder_wait(struct recorder *recorder)
{
	if (recorder->running) {
		pthread_join(recorder->draining, NULL);
		pthread_join(recorder->resolving, NULL);
		recorder->running = false;
	}
	return recorder->failed ? -1 : 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	recorder_leave(recorder);
	recorder_wait(recorder);
	if (recorder->resolver)
		resolver_free(recorder->resolver);
	if (!recorder->opts.throttle)
		throttle_free(recorder->throttle);
	if (recorder->source)
		recorder->source->ops->close(recorder->source);
	queue_destroy(&recorder->queue);
	close(recorder->wake_fd);
	close(recorder->done_fd);
	for (size_t i = 0; i < recorder->warnings.n; i++)
		free(recorder->warnings.v[i]);
	array_free(&recorder->warnings);
	free(recorder->note);
	free(recorder->writer);
	free(recorder);
}
