// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads /dev/kprof, by read() or by mmap. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "rings.h"

#define BUFFER_SIZE (2 * KPROF_MAX_RECORD)

struct kprof_reader {
	int fd;
	struct kprof_reader_options opts;
	struct kprof_rings *rings;
	/* With mapped rings, a checkpoint waits here until the rings have been read once more. */
	struct kprof_checkpoint delayed;

	_Alignas(8) char buffer[BUFFER_SIZE];
};

static int open_device(struct kprof_error *err)
{
	int fd = open(KPROF_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM)
		return kprof_fail(err, errno, "%s: %s", KPROF_DEVICE, KPROF_NEEDS_PRIVILEGE);
	if (errno == EXDEV)
		return kprof_fail(
			err, errno,
			"kprof serves only the host's PID and cgroup namespaces: run there");
	if (errno != ENOENT && errno != ENODEV && errno != ENXIO)
		return kprof_fail(err, errno, "cannot open %s: %m", KPROF_DEVICE);
	if (access("/sys/module/kprof", F_OK))
		return kprof_fail_absent(err);
	return kprof_fail(
		err, ENODEV,
		"the kprof module is loaded, but %s is missing: mount devtmpfs, or pass the device into this container",
		KPROF_DEVICE);
}

struct kprof_reader *kprof_reader_open(const struct kprof_reader_options *opts,
				       struct kprof_error *err)
{
	struct kprof_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		kprof_fail(err, ENOMEM, "out of memory");
		return NULL;
	}
	if (kprof_copy_options(&reader->opts, sizeof(reader->opts), opts, err))
		goto fail;
	reader->fd = open_device(err);
	if (reader->fd >= 0)
		return reader;
fail:
	free(reader);
	return NULL;
}

void kprof_reader_close(struct kprof_reader *reader)
{
	if (!reader)
		return;
	kprof_rings_close(reader->rings);
	close(reader->fd);
	free(reader);
}

int kprof_reader_fd(const struct kprof_reader *reader)
{
	return reader->fd;
}

__u32 kprof_reader_flags(const struct kprof_reader *reader)
{
	return reader->opts.flags;
}

static int fail_on_capture(const char *name, struct kprof_error *err)
{
	switch (errno) {
	case ENOENT:
		return kprof_fail(err, errno, KPROF_NO_CAPTURE, name);
	case EBUSY:
		return kprof_fail(
			err, errno,
			"capture '%s' has a reader already: see 'profctl status', or start another with --name",
			name);
	case EPERM:
		return kprof_fail(
			err, errno,
			"capture '%s' holds kernel addresses or Python frames: reading it needs CAP_SYSLOG, kernel.kptr_restrict below 2, and CAP_SYS_PTRACE",
			name);
	default:
		return kprof_fail(err, errno, "cannot read from %s: %m", KPROF_DEVICE);
	}
}

int kprof_reader_attach(struct kprof_reader *reader, const char *name, struct kprof_error *err)
{
	struct kprof_attach attach = { .flags = reader->opts.flags };

	name = name ?: KPROF_DEFAULT_NAME;
	if (strlen(name) >= sizeof(attach.name))
		return kprof_fail(err, ENOENT, KPROF_NO_CAPTURE, name);
	memcpy(attach.name, name, strlen(name));
	return ioctl(reader->fd, KPROF_IOC_ATTACH, &attach) ? fail_on_capture(name, err) : 0;
}

int kprof_reader_checkpoint(struct kprof_reader *reader, struct kprof_error *err)
{
	if (ioctl(reader->fd, KPROF_IOC_CHECKPOINT))
		return kprof_fail(err, errno, "cannot ask for a checkpoint: %m");
	return 0;
}

static int check_records(const void *data, size_t size, struct kprof_error *err)
{
	for (size_t at = 0; at < size;) {
		const struct kprof_record *rec = data + at;

		if (size - at < sizeof(*rec) || !kprof_record_size_valid(rec->size) ||
		    rec->size > size - at || kprof_record_fault(rec) ||
		    (rec->type == KPROF_RECORD_HEADER &&
		     ((const struct kprof_header *)rec)->version != KPROF_ABI_VERSION))
			return kprof_fail(
				err, EPROTO,
				"the loaded kprof module's records do not match this program: install both from one release, and load the module again");
		at += rec->size;
	}
	return 0;
}

ssize_t kprof_reader_read(struct kprof_reader *reader, void *buffer, size_t size,
			  struct kprof_error *err)
{
	ssize_t got = read(reader->fd, buffer, size);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return kprof_fail(err, EAGAIN, "there are no records yet");
	if (got < 0)
		return fail_on_capture(KPROF_DEFAULT_NAME, err);
	return check_records(buffer, got, err) ?: got;
}

static int callback_result(int ret, struct kprof_error *err)
{
	return ret < 0 ? kprof_fail(err, -ret, "the reader's callback failed: %m") : 0;
}

static int pass_on(struct kprof_reader *reader, const struct kprof_record *rec,
		   struct kprof_error *err)
{
	if (!reader->opts.on_record || rec->type == KPROF_RECORD_PAD)
		return 0;
	return callback_result(reader->opts.on_record(reader->opts.ctx, rec), err);
}

static int pass_all(struct kprof_reader *reader, const void *data, size_t size,
		    struct kprof_error *err)
{
	const struct kprof_record *rec;

	for (size_t at = 0; at < size; at += rec->size) {
		rec = data + at;
		/* This replaces any that is still waiting, which loses nothing: counters only grow. */
		if (reader->rings && rec->type == KPROF_RECORD_CHECKPOINT) {
			memcpy(&reader->delayed, rec, sizeof(reader->delayed));
			reader->delayed.rec.size = sizeof(reader->delayed);
		} else if (pass_on(reader, rec, err)) {
			return -1;
		}
	}
	return 0;
}

enum {
	FAILED = -1,
	ENDED,
	EMPTY,
	MORE
};

static int read_batch(struct kprof_reader *reader, struct kprof_error *err)
{
	ssize_t size = kprof_reader_read(reader, reader->buffer, BUFFER_SIZE, err);

	if (size < 0)
		return errno == EAGAIN ? EMPTY : FAILED;
	if (!size)
		return ENDED;
	return pass_all(reader, reader->buffer, size, err) ? FAILED : MORE;
}

/* One pass over the rings: the four steps under "The rings" in kprof.h. */
static int ring_round(struct kprof_reader *reader, struct kprof_error *err)
{
	const struct kprof_span *spans;
	int nr, state;

	nr = kprof_rings_peek(reader->rings, reader->delayed.rec.size, &spans, err);
	if (nr < 0)
		return FAILED;
	do {
		state = read_batch(reader, err);
	} while (state == MORE);
	if (state == FAILED)
		return FAILED;

	if (reader->opts.on_spans) {
		if (nr && callback_result(reader->opts.on_spans(reader->opts.ctx, spans, nr), err))
			return FAILED;
	} else {
		for (int i = 0; i < nr; i++)
			if (check_records(spans[i].data, spans[i].size, err) ||
			    pass_all(reader, spans[i].data, spans[i].size, err))
				return FAILED;
	}
	kprof_rings_release(reader->rings);
	return state;
}

static int read_rings(struct kprof_reader *reader, struct kprof_error *err)
{
	struct kprof_checkpoint checkpoint;
	int state;

	do {
		checkpoint = reader->delayed;
		state = ring_round(reader, err);
	} while (state != FAILED && reader->delayed.time != checkpoint.time);

	memset(&reader->delayed, 0, sizeof(reader->delayed));
	if (state != FAILED && checkpoint.rec.size && pass_on(reader, &checkpoint.rec, err))
		return FAILED;
	return state;
}

int kprof_reader_poll(struct kprof_reader *reader, int timeout_ms, struct kprof_error *err)
{
	struct pollfd device = { .fd = reader->fd, .events = POLLIN };
	int state;

	if (timeout_ms && poll(&device, 1, timeout_ms) < 0 && errno != EINTR)
		return kprof_fail(err, errno, "cannot wait for %s: %m", KPROF_DEVICE);

	if (reader->opts.flags & KPROF_ATTACH_NO_RINGS && !reader->rings) {
		reader->rings = kprof_rings_open(reader->fd, err);
		if (!reader->rings)
			return -1;
	}
	state = reader->rings ? read_rings(reader, err) : read_batch(reader, err);
	return state > ENDED ? 1 : state;
}
