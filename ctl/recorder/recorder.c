// SPDX-License-Identifier: GPL-2.0-only
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cgroup/tree.h"
#include "resolve/resolver.h"
#include "recorder/internal.h"
#include "cgroup/throttle.h"
#include "util/log.h"

struct recorder *recorder_new(const struct recorder_options *opts)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));
	struct kprof_reader_options reading = { .size = sizeof(reading) };
	struct kprof_error err;

	recorder->opts = *opts;
	recorder->throttle = opts->throttle ?: throttle_new(cgroup_mount());
	recorder->drainer = drainer_new(recorder, &reading);
	recorder->writer = writer_new(recorder);
	queue_init(&recorder->queue);
	pthread_mutex_init(&recorder->totals_lock, NULL);

	recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	recorder->done_fd = eventfd(0, EFD_CLOEXEC);
	if (recorder->wake_fd < 0 || recorder->done_fd < 0) {
		log_error("cannot make an eventfd: %m");
		goto fail;
	}
	recorder->reader = kprof_reader_open(&reading, &err);
	if (recorder->reader)
		return recorder;
	log_error("%s", err.text);
fail:
	recorder_free(recorder);
	return NULL;
}

struct kprof_reader *recorder_reader(const struct recorder *recorder)
{
	return recorder->reader;
}

int recorder_bind(struct recorder *recorder)
{
	if (!recorder->header.rec.size &&
	    ioctl(kprof_reader_fd(recorder->reader), KPROF_IOC_HEADER, &recorder->header))
		return log_error("cannot get the capture's header: %m");
	return 0;
}

void recorder_note(struct recorder *recorder, const char *text)
{
	recorder->note = text;
}

int recorder_start(struct recorder *recorder)
{
	const struct resolver_options resolving = {
		.device = kprof_reader_fd(recorder->reader),
		.sink = writer_take_resolved,
		.ctx = recorder->writer,
		.live = true,
		.no_debug_wait = recorder->opts.no_debug_wait,
	};

	if (recorder_bind(recorder) || writer_begin(recorder->writer))
		return -1;
	if (!recorder->opts.raw)
		recorder->resolver = resolver_new(&resolving);
	recorder->draining = thread_spawn(drainer_run, recorder->drainer);
	recorder->resolving = thread_spawn(writer_run, recorder->writer);
	recorder->running = true;
	return 0;
}

void recorder_wake(struct recorder *recorder)
{
	eventfd_write(recorder->wake_fd, 1);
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
	kprof_reader_close(recorder->reader);
	queue_destroy(&recorder->queue);
	close(recorder->wake_fd);
	close(recorder->done_fd);
	free(recorder->drainer);
	free(recorder->writer);
	free(recorder);
}
