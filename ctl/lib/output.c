// SPDX-License-Identifier: LGPL-2.1-or-later
/* Writes recordings. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "internal.h"

#define LEVEL 1

struct kprof_output {
	int fd;
	kprof_frame_fn fn; /* if set, in place of fd */
	void *ctx;
	int failure; /* sticky: after half a frame, nothing more could be read */
	__u64 position;
	ZSTD_CCtx *zstd;
	size_t used;
	char data[KPROF_FRAME_SIZE];
	char frame[ZSTD_COMPRESSBOUND(KPROF_FRAME_SIZE)];
};

struct kprof_output *kprof_output_open(int fd, struct kprof_error *err)
{
	struct kprof_output *out = calloc(1, sizeof(*out));

	if (out)
		out->zstd = ZSTD_createCCtx();
	if (!out || !out->zstd) {
		free(out);
		kprof_fail(err, ENOMEM, "out of memory");
		return NULL;
	}
	ZSTD_CCtx_setParameter(out->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(out->zstd, ZSTD_c_checksumFlag, 1);
	out->fd = fd;
	return out;
}

struct kprof_output *kprof_output_open_fn(kprof_frame_fn fn, void *ctx, struct kprof_error *err)
{
	struct kprof_output *out = kprof_output_open(-1, err);

	if (out) {
		out->fn = fn;
		out->ctx = ctx;
	}
	return out;
}

/* Returns 0 or an errno value. */
static int write_frame(struct kprof_output *out)
{
	size_t size = ZSTD_compress2(out->zstd, out->frame, sizeof(out->frame), out->data,
				     out->used);

	if (ZSTD_isError(size))
		return ENOMEM;
	if (out->fn) {
		out->position += size;
		return out->fn(out->ctx, out->frame, size);
	}
	for (size_t done = 0; done < size;) {
		ssize_t written = write(out->fd, out->frame + done, size - done);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return errno;
		done += written;
		out->position += written;
	}
	return 0;
}

int kprof_output_flush(struct kprof_output *out, struct kprof_error *err)
{
	if (out->used && !out->failure)
		out->failure = write_frame(out);
	out->used = 0;
	return out->failure ? kprof_fail(err, out->failure, "cannot write the recording: %m") : 0;
}

int kprof_output_write(struct kprof_output *out, const struct kprof_record *rec,
		       struct kprof_error *err)
{
	if (!kprof_record_size_valid(rec->size))
		return kprof_fail(
			err, EINVAL,
			"a record of %u bytes: the size must be a multiple of 8, from 8 to %d",
			rec->size, KPROF_MAX_RECORD);
	if ((out->failure || rec->size > KPROF_FRAME_SIZE - out->used) &&
	    kprof_output_flush(out, err))
		return -1;
	memcpy(out->data + out->used, rec, rec->size);
	out->used += rec->size;
	return 0;
}

__u64 kprof_output_position(const struct kprof_output *out)
{
	return out->position;
}

int kprof_output_close(struct kprof_output *out, struct kprof_error *err)
{
	int ret;

	if (!out)
		return 0;
	ret = kprof_output_flush(out, err);
	ZSTD_freeCCtx(out->zstd);
	free(out);
	return ret;
}
