// SPDX-License-Identifier: GPL-2.0-only
/* The recorder's draining thread. It waits only for the device, and for room in the queue. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "resolve/resolver.h"
#include "recorder/copiers.h"
#include "recorder/internal.h"
#include "cgroup/throttle.h"
#include "util/log.h"

#define MAX_SLEEP_MS 250

struct drainer {
	struct recorder *recorder;
	struct chunk *chunk; /* being filled */
	struct copiers *copiers;
	uint64_t window; /* the number of the one being read, from 1 */
	uint64_t window_due;
	bool asked; /* for a checkpoint that has not come yet */
	__u16 marks; /* what it is for */
	bool finishing; /* the final one has come, and only the end follows */
	bool left;
	size_t batch; /* the bytes of the last pass */
};

enum state {
	FAILED = -1,
	ENDED,
	DRY,
	MORE
};

static void hand_over(struct drainer *drainer)
{
	queue_push(&drainer->recorder->queue, drainer->chunk);
	drainer->chunk = queue_borrow(&drainer->recorder->queue);
}

/* Where the next records go: there is room for the largest. */
static char *make_room(struct drainer *drainer, size_t *room)
{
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

/* Takes in the records that were put where make_room() said. */
static void admit(struct drainer *drainer, size_t size)
{
	struct resolver *resolver = drainer->recorder->resolver;
	struct chunk *chunk = drainer->chunk;

	drainer->batch += size;
	for (size_t end = chunk->used + size; chunk->used < end;) {
		struct kprof_record *rec = (void *)(chunk->data + chunk->used);

		if (resolver)
			resolver_prefetch(resolver, rec);
		if (rec->type == KPROF_RECORD_CHECKPOINT)
			mark_checkpoint(drainer, rec);
		chunk->used += rec->size;
	}
}

static int on_record(void *drainer, const struct kprof_record *rec)
{
	size_t room;

	memcpy(make_room(drainer, &room), rec, rec->size);
	admit(drainer, rec->size);
	return 0;
}

static int on_spans(void *ctx, const struct kprof_span *spans, size_t nr_spans)
{
	struct kprof_span *rest = xmemdup(spans, nr_spans * sizeof(*spans));
	struct drainer *drainer = ctx;
	size_t size;

	do {
		char *buffer = make_room(drainer, &size);

		size = copiers_copy(drainer->copiers, rest, nr_spans, buffer, size);
		admit(drainer, size);
	} while (size);
	free(rest);
	return 0;
}

struct drainer *drainer_new(struct recorder *recorder, struct kprof_reader_options *reading)
{
	struct drainer *drainer = xcalloc(1, sizeof(*drainer));

	drainer->recorder = recorder;
	drainer->window = 1;
	reading->flags = KPROF_ATTACH_UNWINDS;
	if (recorder->opts.copiers) {
		reading->flags |= KPROF_ATTACH_NO_RINGS;
		reading->on_record = on_record;
		reading->on_spans = on_spans;
		reading->ctx = drainer;
	}
	return drainer;
}

/*
 * The module wakes its reader when a ring passes a quarter. So it is safe to sleep, with
 * records still trickling in, once less than that has come from all rings in one pass.
 */
static enum state read_some(struct drainer *drainer, struct kprof_error *err)
{
	struct recorder *recorder = drainer->recorder;
	uint64_t window = drainer->window;
	bool cut_short = false;
	ssize_t ret;
	size_t room;

	drainer->batch = 0;
	if (drainer->copiers) {
		ret = kprof_reader_poll(recorder->reader, 0, err);
	} else {
		char *buffer = make_room(drainer, &room);

		ret = kprof_reader_read(recorder->reader, buffer, room, err);
		if (ret < 0 && err->code == EAGAIN)
			return DRY;
		admit(drainer, MAX(ret, 0));
		cut_short = room - drainer->batch < KPROF_MAX_RECORD;
	}
	if (ret <= 0)
		return ret;
	if (drainer->batch && (drainer->asked || drainer->finishing || drainer->window != window))
		return MORE;
	return cut_short || drainer->batch >= recorder->header.ring_size / 4 ? MORE : DRY;
}

/* One checkpoint at a time, so that each is known to be the one that was asked for. */
static int handle_requests(struct drainer *drainer, struct kprof_error *err)
{
	struct recorder *recorder = drainer->recorder;
	uint64_t now = now_ns(), length = recorder->opts.window_ns;
	bool due = length && now >= drainer->window_due;

	if (drainer->asked || drainer->finishing)
		return 0;
	if (due)
		drainer->window_due += ((now - drainer->window_due) / length + 1) * length;
	if (atomic_exchange(&recorder->checkpoint_wanted, false))
		drainer->marks |= MARK_REQUESTED;
	if (recorder->leaving)
		drainer->marks |= MARK_LAST;

	drainer->asked = due || drainer->marks || recorder->full_window == drainer->window;
	return drainer->asked ? kprof_reader_checkpoint(recorder->reader, err) : 0;
}

/* By edge, or on a busy machine it would chase single records, some of its own making. */
static int watch_device(const struct recorder *recorder)
{
	struct epoll_event request = { .events = EPOLLIN | EPOLLET }, data = request;
	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, recorder->wake_fd, &request) ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, kprof_reader_fd(recorder->reader), &data))
		die("cannot wait for %s: %m", KPROF_DEVICE);
	return fd;
}

static void rest(struct drainer *drainer, int epoll_fd)
{
	uint64_t now = now_ns(), left = MAX(drainer->window_due, now) - now;
	struct epoll_event events[2];

	/* While the resolver is behind, fill the chunk up: the queue is bounded in chunks. */
	if (drainer->chunk->used && queue_is_empty(&drainer->recorder->queue))
		hand_over(drainer);
	epoll_wait(epoll_fd, events, ARRAY_SIZE(events),
		   MIN(left / NSEC_PER_MSEC + 1, MAX_SLEEP_MS));
}

static uint64_t first_window_due(const struct recorder *recorder)
{
	uint64_t length = recorder->opts.window_ns, now = now_ns();
	uint64_t due = recorder->header.window_start + length;

	if (!length)
		return UINT64_MAX;
	return due > now ? due : now + length;
}

void *drainer_run(void *arg)
{
	struct drainer *drainer = arg;
	struct recorder *recorder = drainer->recorder;
	int epoll_fd = watch_device(recorder);
	enum state state = MORE;
	struct kprof_error err;

	pthread_setname_np(pthread_self(), "profctl-drain");
	drainer->chunk = queue_borrow(&recorder->queue);
	drainer->window_due = first_window_due(recorder);
	if (recorder->opts.copiers)
		drainer->copiers = copiers_new(recorder->opts.copiers);

	while (state > ENDED && !drainer->left && !recorder->failed) {
		state = handle_requests(drainer, &err) ? FAILED : read_some(drainer, &err);
		if (state == DRY && !drainer->left)
			rest(drainer, epoll_fd);
	}
	if (state == FAILED) {
		log_error("%s", err.text);
		recorder->failed = true;
	}

	close(epoll_fd);
	copiers_free(drainer->copiers);
	/* Here, not after the backlog is resolved: the cgroups go on being throttled. */
	throttle_end(recorder->throttle);
	queue_push(&recorder->queue, drainer->chunk);
	queue_close(&recorder->queue);
	return NULL;
}
