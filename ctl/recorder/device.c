// SPDX-License-Identifier: GPL-2.0-only
/* /dev/kprof as a record source. */
#include <errno.h>
#include <sys/ioctl.h>

#include "lib/internal.h"
#include "recorder/copiers.h"
#include "recorder/source.h"
#include "util/log.h"

struct device {
	struct source source;
	const struct copier_plan *plan;
	struct copiers *copiers;
	const struct source_consumer *to; /* during a read */
};

static int get_header(struct source *source, struct kprof_header *header, struct kprof_error *err)
{
	if (ioctl(source->fd, KPROF_IOC_HEADER, header))
		return kprof_fail(err, errno, "cannot get the capture's header: %m");
	return 0;
}

static int on_record(void *device, const struct kprof_record *rec)
{
	const struct source_consumer *to = ((struct device *)device)->to;
	size_t room;

	memcpy(to->reserve(to->ctx, &room), rec, rec->size);
	to->commit(to->ctx, rec->size);
	return 0;
}

static int on_spans(void *ctx, const struct kprof_span *spans, size_t nr_spans)
{
	struct kprof_span *rest = xmemdup(spans, nr_spans * sizeof(*spans));
	struct device *device = ctx;
	const struct source_consumer *to = device->to;
	size_t size;

	do {
		char *buffer = to->reserve(to->ctx, &size);

		size = copiers_copy(device->copiers, rest, nr_spans, buffer, size);
		to->commit(to->ctx, size);
	} while (size);
	free(rest);
	return 0;
}

static enum source_state read_rings(struct device *device, struct kprof_error *err)
{
	int ret;

	/* Not in source_open_device(), after which "start -o" forks. */
	if (!device->copiers)
		device->copiers = copiers_new(device->plan);
	ret = kprof_reader_poll(device->source.reader, 0, err);
	return ret > 0 ? SOURCE_CAUGHT_UP : ret;
}

static enum source_state read_device(struct source *source, const struct source_consumer *to,
				     struct kprof_error *err)
{
	struct device *device = (struct device *)source;
	char *buffer;
	ssize_t got;
	size_t room;

	device->to = to;
	if (device->plan)
		return read_rings(device, err);

	buffer = to->reserve(to->ctx, &room);
	got = kprof_reader_read(source->reader, buffer, room, err);
	if (got < 0)
		return err->code == EAGAIN ? SOURCE_CAUGHT_UP : SOURCE_FAILED;
	if (!got)
		return SOURCE_ENDED;
	to->commit(to->ctx, got);
	return room - got < KPROF_MAX_RECORD ? SOURCE_HAS_MORE : SOURCE_CAUGHT_UP;
}

static int ask_for_checkpoint(struct source *source, struct kprof_error *err)
{
	return kprof_reader_checkpoint(source->reader, err);
}

static void close_device(struct source *source)
{
	copiers_free(((struct device *)source)->copiers);
	kprof_reader_close(source->reader);
	free(source);
}

static const struct source_ops device_ops = {
	.get_header = get_header,
	.read = read_device,
	.checkpoint = ask_for_checkpoint,
	.close = close_device,
};

struct source *source_open_device(const struct copier_plan *plan)
{
	struct device *device = xcalloc(1, sizeof(*device));
	const struct kprof_reader_options opts = {
		.size = sizeof(opts),
		.flags = KPROF_ATTACH_UNWINDS | KPROF_ATTACH_STACK_PARTS |
			 (plan ? KPROF_ATTACH_NO_RINGS : 0),
		.on_record = on_record,
		.on_spans = on_spans,
		.ctx = device,
	};
	struct kprof_error err;
	struct kprof_reader *reader = kprof_reader_open(&opts, &err);

	if (!reader) {
		log_error("%s", err.text);
		free(device);
		return NULL;
	}
	device->source = (struct source){ &device_ops, kprof_reader_fd(reader), reader };
	device->plan = plan;
	return &device->source;
}
