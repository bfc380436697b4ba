// SPDX-License-Identifier: GPL-2.0-only
/*
 * The recorder's draining thread: moves records from the source to the queue, and asks for the
 * checkpoints that end windows. It waits only for the source, and for room in the queue.
 */
#include <sys/epoll.h>
#include <unistd.h>

#include "cgroup/throttle.h"
#include "recorder/internal.h"
#include "resolve/resolver.h"
#include "util/clock.h"
#include "util/log.h"

#define MAX_SLEEP_MS 250

struct drainer {
	struct recorder *recorder;
	struct chunk *chunk; /* being filled */
	uint64_t window; /* the number of the one being read, from 1 */
	uint64_t window_due; /* by the host's clock */
	bool asked; /* for a checkpoint that has not come yet */
	__u16 marks; /* why it was asked for */
	bool finishing; /* the final checkpoint has come, so only the end of the stream follows */
	bool left; /* the checkpoint for recorder_leave() has come */
	size_t batch; /* the bytes of the last read */
};

static void hand_over(struct drainer *drainer)
{
	queue_push(&drainer->recorder->queue, drainer->chunk);
	drainer->chunk = queue_borrow(&drainer->recorder->queue);
}

static char *reserve(void *ctx, size_t *room)
{
	struct drainer *drainer = ctx;

	if (CHUNK_SIZE - drainer->chunk->used < KPROF_MAX_RECORD)
		hand_over(drainer);
	*room = CHUNK_SIZE - drainer->chunk->used;
	return drainer->chunk->data + drainer->chunk->used;
}

static void mark_checkpoint(struct drainer *drainer, struct kprof_record *rec)
{
	drainer->finishing = rec->flags & KPROF_CHECKPOINT_FINAL;
	drainer->left = drainer->marks & MARK_LAST && !drainer->finishing;
	rec->flags |= drainer->finishing ? MARK_LAST : drainer->marks;
	drainer->marks = 0;
	drainer->asked = false;
	drainer->window++;
}

static void commit(void *ctx, size_t size)
{
	struct drainer *drainer = ctx;
	struct resolver *resolver = drainer->recorder->resolver;
	struct chunk *chunk = drainer->chunk;

	drainer->batch += size;
	for (size_t end = chunk->used + size; chunk->used < end;) {
		struct kprof_record *rec = (void *)(chunk->data + chunk->used);

		/* Now, not after the queue: the module holds a deleted file only briefly. */
		if (resolver)
			resolver_prefetch(resolver, rec);
		if (rec->type == KPROF_RECORD_CHECKPOINT)
			mark_checkpoint(drainer, rec);
		chunk->used += rec->size;
	}
}

static enum source_state read_some(struct drainer *drainer, struct kprof_error *err)
{
	const struct source_consumer consumer = { reserve, commit, drainer };
	struct source *source = drainer->recorder->source;
	uint64_t window = drainer->window;
	enum source_state state;

	drainer->batch = 0;
	state = source->ops->read(source, &consumer, err);
	if (state != SOURCE_CAUGHT_UP || !drainer->batch)
		return state;
	/* The module makes a checkpoint's records as they are read, and wakes nobody for them. */
	if (drainer->asked || drainer->finishing || drainer->window != window)
		return SOURCE_HAS_MORE;
	/* It wakes us when a ring is a quarter full, so after reading less it is safe to sleep. */
	return drainer->batch >= drainer->recorder->header.ring_size / 4 ? SOURCE_HAS_MORE : state;
}

/* One checkpoint at a time, so that each is known to be the one that was asked for. */
static int handle_requests(struct drainer *drainer, struct kprof_error *err)
{
	struct recorder *recorder = drainer->recorder;
	uint64_t now = host_now_ns(), length = recorder->opts.window_ns;
	bool due = length && now >= drainer->window_due;

	if (drainer->asked || drainer->finishing)
		return 0;
	if (due)
		drainer->window_due += ((now - drainer->window_due) / length + 1) * length;
	if (atomic_exchange(&recorder->checkpoint_wanted, false))
		drainer->marks |= MARK_REQUESTED;
	if (recorder->leaving)
		drainer->marks |= MARK_LAST;

	drainer->asked = due || drainer->marks || recorder->window_to_end == drainer->window;
	return drainer->asked ? recorder->source->ops->checkpoint(recorder->source, err) : 0;
}

/* Edge-triggered: otherwise a busy machine would wake us for every record, our own included. */
static int watch_source(const struct recorder *recorder)
{
	struct epoll_event request = { .events = EPOLLIN | EPOLLET }, data = request;
	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, recorder->wake_fd, &request) ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, recorder->source->fd, &data))
		die("cannot wait for %s: %m", KPROF_DEVICE);
	return fd;
}

static void sleep_until_woken(struct drainer *drainer, int epoll_fd)
{
	uint64_t now = host_now_ns(), left = MAX(drainer->window_due, now) - now;
	struct epoll_event events[2];

	/* While the resolver is behind, fill the chunk up: the queue is bounded in chunks. */
	if (drainer->chunk->used && !queue_length(&drainer->recorder->queue))
		hand_over(drainer);
	epoll_wait(epoll_fd, events, ARRAY_SIZE(events),
		   MIN(left / NSEC_PER_MSEC + 1, MAX_SLEEP_MS));
}

static uint64_t first_window_due(const struct recorder *recorder)
{
	uint64_t length = recorder->opts.window_ns, now = host_now_ns();
	uint64_t due = recorder->header.window_start + length;

	if (!length)
		return UINT64_MAX;
	return due > now ? due : now + length;
}

void *drainer_run(void *arg)
{
	struct recorder *recorder = arg;
	struct drainer drainer = {
		.recorder = recorder,
		.chunk = queue_borrow(&recorder->queue),
		.window = 1,
		.window_due = first_window_due(recorder),
	};
	enum source_state state = SOURCE_HAS_MORE;
	int epoll_fd = watch_source(recorder);
	struct kprof_error err;

	pthread_setname_np(pthread_self(), "profctl-drain");
	while (state > SOURCE_ENDED && !drainer.left && !recorder->failed) {
		state = handle_requests(&drainer, &err) ? SOURCE_FAILED : read_some(&drainer, &err);
		if (state == SOURCE_CAUGHT_UP && !drainer.left)
			sleep_until_woken(&drainer, epoll_fd);
	}
	if (state == SOURCE_FAILED) {
		log_error("%s", err.text);
		recorder->failed = true;
	}

	close(epoll_fd);
	/* Read cpu.stat now: throttling goes on while the rest of the queue is resolved. */
	throttle_end(recorder->throttle);
	queue_push(&recorder->queue, drainer.chunk);
	queue_close(&recorder->queue);
	return NULL;
}
