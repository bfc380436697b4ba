// SPDX-License-Identifier: GPL-2.0-only
/* The recorder's draining thread. It waits only for the device, and for room in the queue. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "record/cook.h"
#include "record/copiers.h"
#include "record/recorder_state.h"
#include "record/throttle.h"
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
	bool left;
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
	drainer->left |= drainer->marks & MARK_LAST && !(rec->flags & KPROF_CHECKPOINT_FINAL);
	rec->flags |= drainer->marks;
	if (rec->flags & KPROF_CHECKPOINT_FINAL)
		rec->flags |= MARK_LAST;
	drainer->marks = 0;
	drainer->asked = false;
	drainer->window++;
}

/* Takes in the records that were put where make_room() said. */
static void admit(struct drainer *drainer, size_t size)
{
	struct cook *cook = drainer->recorder->cook;
	struct chunk *chunk = drainer->chunk;

	for (size_t end = chunk->used + size; chunk->used < end;) {
		struct kprof_record *rec = (void *)(chunk->data + chunk->used);

		if (cook)
			cook_prefetch(cook, rec);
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

static enum state read_some(struct drainer *drainer, struct kprof_error *err)
{
	struct kprof_reader *reader = drainer->recorder->reader;
	ssize_t size;
	size_t room;
	char *buffer;

	if (drainer->copiers) {
		size = kprof_reader_poll(reader, 0, err);
		return size > 0 ? DRY : size;
	}
	buffer = make_room(drainer, &room);
	size = kprof_reader_read(reader, buffer, room, err);
	if (size <= 0)
		return size && err->code == EAGAIN ? DRY : size;
	admit(drainer, size);
	return MORE;
}

/* One checkpoint at a time, so that each is known to be the one that was asked for. */
static int grant_wishes(struct drainer *drainer, struct kprof_error *err)
{
	struct recorder *recorder = drainer->recorder;
	uint64_t now = now_ns(), length = recorder->opts.window_ns;
	bool due = now >= drainer->window_due;

	if (drainer->asked)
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

static void rest(struct drainer *drainer)
{
	struct recorder *recorder = drainer->recorder;
	struct pollfd fds[] = {
		{ .fd = recorder->wake_fd, .events = POLLIN },
		{ .fd = kprof_reader_fd(recorder->reader), .events = POLLIN },
	};
	uint64_t now = now_ns(), left = MAX(drainer->window_due, now) - now;
	eventfd_t count;

	/* While the cook is behind, fill the chunk up: the queue is bounded in chunks. */
	if (drainer->chunk->used && queue_is_empty(&recorder->queue))
		hand_over(drainer);
	poll(fds, ARRAY_SIZE(fds), MIN(left / NSEC_PER_MSEC + 1, MAX_SLEEP_MS));
	if (fds[0].revents)
		eventfd_read(recorder->wake_fd, &count);
}

void *drainer_run(void *arg)
{
	struct drainer *drainer = arg;
	struct recorder *recorder = drainer->recorder;
	enum state state = MORE;
	struct kprof_error err;

	pthread_setname_np(pthread_self(), "profctl-drain");
	drainer->chunk = queue_borrow(&recorder->queue);
	drainer->window_due = UINT64_MAX;
	if (recorder->opts.window_ns)
		drainer->window_due = MAX(now_ns(), recorder->header.start) +
				      recorder->opts.window_ns;
	if (recorder->opts.copiers)
		drainer->copiers = copiers_new(recorder->opts.copiers);

	while (state > ENDED && !drainer->left && !recorder->failed) {
		if (state == DRY)
			rest(drainer);
		state = grant_wishes(drainer, &err) ? FAILED : read_some(drainer, &err);
	}
	if (state == FAILED) {
		log_error("%s", err.text);
		recorder->failed = true;
	}

	copiers_free(drainer->copiers);
	/* Here, not after the backlog is cooked: the cgroups go on being throttled. */
	throttle_end(recorder->throttle);
	queue_push(&recorder->queue, drainer->chunk);
	queue_close(&recorder->queue);
	return NULL;
}
