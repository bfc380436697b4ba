// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "file_source.h"
#include "util/alloc.h"
#include "util/log.h"

#define WAKE_NS (20 * NSEC_PER_MSEC)

struct file_source {
	struct source source;
	int file;
	struct kprof_input *in;
	struct playback playback;
	uint64_t shift; /* from the file's times to ours */
	struct kprof_header header;
	const struct kprof_record *next; /* NULL at the end */
	uint64_t asked_at; /* for a checkpoint, or 0 */
	struct kprof_stats stats; /* as of the last checkpoint in the file */
};

static uint64_t clock_of(const struct file_source *file)
{
	return now_ns() - file->playback.clock_offset;
}

static void advance(struct file_source *file)
{
	struct kprof_error err;
	int ret = kprof_input_next(file->in, &file->next, &err);

	if (ret < 0)
		die("%s", err.text);
	if (!ret)
		file->next = NULL;
}

/* Moves a record's times to our clock. Returns when the module would have made it, or 0. */
static uint64_t shift_times(struct kprof_record *rec, uint64_t shift)
{
	struct kprof_header *header = (void *)rec;
	struct kprof_thread *thread = (void *)rec;
	struct kprof_wait *wait = (void *)rec;

	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		header->start += shift;
		header->window_start += shift;
		header->realtime_offset -= shift;
		return 0;
	case KPROF_RECORD_WAIT:
		wait->start += shift;
		wait->woken += shift;
		return wait->trace.time += shift;
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAKER:
		return ((struct kprof_trace *)rec)->time += shift;
	case KPROF_RECORD_RESOLVED_SAMPLE:
	case KPROF_RECORD_RESOLVED_WAIT:
		return ((struct kprof_site *)rec)->time += shift;
	case KPROF_RECORD_THREAD:
		thread->start += shift;
		return thread->end += shift;
	case KPROF_RECORD_LOST:
		return ((struct kprof_lost *)rec)->time += shift;
	case KPROF_RECORD_CHECKPOINT:
		return ((struct kprof_checkpoint *)rec)->time += shift;
	default:
		return 0;
	}
}

static void give_checkpoint(struct file_source *file, const struct source_consumer *to)
{
	const struct kprof_checkpoint checkpoint = {
		.rec = { .type = KPROF_RECORD_CHECKPOINT, .size = sizeof(checkpoint) },
		.time = file->asked_at,
		.stats = file->stats,
	};
	size_t room;

	memcpy(to->reserve(to->ctx, &room), &checkpoint, sizeof(checkpoint));
	to->commit(to->ctx, sizeof(checkpoint));
	file->asked_at = 0;
}

static enum source_state read_file(struct source *source, const struct source_consumer *to,
				   struct kprof_error *err)
{
	struct file_source *file = (struct file_source *)source;
	uint64_t until = file->asked_at ?: clock_of(file), ticks;
	size_t room;

	/* The timer wakes epoll again only once it has been read. */
	if (read(source->fd, &ticks, sizeof(ticks)) < 0)
		ticks = 0;
	for (; file->next; advance(file)) {
		struct kprof_record *rec = memcpy(to->reserve(to->ctx, &room), file->next,
						  file->next->size);

		if (shift_times(rec, file->shift) > until && !file->playback.at_once)
			break;
		if (rec->type == KPROF_RECORD_CHECKPOINT)
			file->stats = ((struct kprof_checkpoint *)rec)->stats;
		to->commit(to->ctx, rec->size);
	}
	if (!file->next)
		return SOURCE_ENDED;
	if (file->asked_at)
		give_checkpoint(file, to);
	return SOURCE_CAUGHT_UP;
}

static int get_header(struct source *source, struct kprof_header *header, struct kprof_error *err)
{
	*header = ((struct file_source *)source)->header;
	return 0;
}

static int ask_for_checkpoint(struct source *source, struct kprof_error *err)
{
	struct file_source *file = (struct file_source *)source;

	file->asked_at = clock_of(file);
	return 0;
}

static void close_file(struct source *source)
{
	struct file_source *file = (struct file_source *)source;

	kprof_input_close(file->in);
	close(file->file);
	close(source->fd);
	free(file);
}

static const struct source_ops file_ops = {
	.get_header = get_header,
	.read = read_file,
	.checkpoint = ask_for_checkpoint,
	.close = close_file,
};

struct source *file_source_open(const char *path, const struct playback *playback)
{
	const struct itimerspec ticks = { timespec_of(WAKE_NS), timespec_of(WAKE_NS) };
	struct file_source *file = xcalloc(1, sizeof(*file));

	file->source.ops = &file_ops;
	file->source.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	file->file = open(path, O_RDONLY | O_CLOEXEC);
	file->in = kprof_input_open(file->file, NULL);
	if (file->file < 0 || !file->in || timerfd_settime(file->source.fd, 0, &ticks, NULL))
		die("cannot play %s: %m", path);

	advance(file);
	file->playback = *playback;
	file->header = *(const struct kprof_header *)file->next;
	file->shift = clock_of(file) - playback->skip_ns - file->header.start;
	shift_times(&file->header.rec, file->shift);
	return &file->source;
}
