// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Reads recordings. A zstd frame is decoded whole, and so has passed its checksum, before any of
 * its records is returned. Only a frame that is too long for the buffer is used as it comes: kprof
 * writes none, but the zstd command does.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "internal.h"

#define RAW_SIZE 65536
/* 16 MiB: enough for "zstd -19" of a copy of the device, and a bound on memory. */
#define MAX_WINDOW_LOG 24

struct kprof_input {
	int fd;
	bool seen_header;
	bool in_frame;
	bool unchecked; /* records have come from a frame whose checksum is still ahead */
	__u64 position;
	__u64 nr_records;
	struct kprof_error failure; /* given again by each later call */
	ZSTD_DCtx *zstd;

	size_t raw_start, raw_end; /* read from fd, and not yet decoded */
	size_t start, end; /* decoded, and not yet returned */
	size_t plain_left; /* of the uncompressed record that is being copied */
	char raw[RAW_SIZE];

	/* Room for part of a record, then a whole frame of ours, and more. */
	_Alignas(8) char data[2 * KPROF_MAX_RECORD + KPROF_FRAME_SIZE];
	_Alignas(8) char widened[KPROF_MAX_RECORD];
};

struct kprof_input *kprof_input_open(int fd, struct kprof_error *err)
{
	struct kprof_input *in = calloc(1, sizeof(*in));

	if (in)
		in->zstd = ZSTD_createDCtx();
	if (!in || !in->zstd) {
		free(in);
		kprof_fail(err, ENOMEM, "out of memory");
		return NULL;
	}
	ZSTD_DCtx_setParameter(in->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	in->fd = fd;
	return in;
}

void kprof_input_close(struct kprof_input *in)
{
	if (in)
		ZSTD_freeDCtx(in->zstd);
	free(in);
}

__u64 kprof_input_position(const struct kprof_input *in)
{
	return in->position;
}

static int foreign(struct kprof_input *in)
{
	return kprof_fail(&in->failure, EILSEQ,
			  "not a kprof recording: make one with 'profctl record'");
}

static int refuse(struct kprof_input *in, const char *what, const char *how)
{
	if (in->unchecked)
		return kprof_fail(
			&in->failure, ENOTRECOVERABLE,
			"the recording is damaged somewhere within one long zstd frame, so none of it can be trusted: %s %s",
			what, how);
	return kprof_fail(&in->failure, EBADMSG,
			  "the recording is damaged after %llu records: %s %s", in->nr_records,
			  what, how);
}

/* Reads until there are wanted raw bytes, or the end. Returns how many there are, or -1. */
static ssize_t read_raw(struct kprof_input *in, size_t wanted)
{
	while (in->raw_end - in->raw_start < wanted) {
		ssize_t got;

		in->raw_end -= in->raw_start;
		memmove(in->raw, in->raw + in->raw_start, in->raw_end);
		in->raw_start = 0;

		got = read(in->fd, in->raw + in->raw_end, RAW_SIZE - in->raw_end);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return kprof_fail(&in->failure, errno, "cannot read the recording: %m");
		if (!got)
			break;
		in->raw_end += got;
		in->position += got;
	}
	return in->raw_end - in->raw_start;
}

/* These two add to the decoded bytes. They return 1, 0 at the end of the input, or -1. */
static int decompress(struct kprof_input *in)
{
	ZSTD_outBuffer to = { in->data, sizeof(in->data), in->end };

	for (;;) {
		ZSTD_inBuffer from = { in->raw, in->raw_end, in->raw_start };
		size_t hint = ZSTD_decompressStream(in->zstd, &to, &from);
		ssize_t available;

		if (ZSTD_isError(hint))
			return refuse(in, "zstd says:", ZSTD_getErrorName(hint));
		in->raw_start = from.pos;
		in->in_frame = hint;
		if (!hint || to.pos == to.size)
			break;
		available = read_raw(in, 1);
		/* A cut frame cannot be checked. Drop it, unless it is long and partly used. */
		if (!available && in->unchecked && to.pos > in->end)
			break;
		if (available <= 0)
			return available;
	}
	in->end = to.pos;
	in->unchecked = in->in_frame;
	return 1;
}

/* The rest of a long frame tells whether the records before the bad one were right. */
static int refuse_record(struct kprof_input *in, const char *fault)
{
	int ret = 1;

	while (in->unchecked && ret > 0) {
		in->end = 0;
		ret = decompress(in);
	}
	return ret < 0 ? ret : refuse(in, "the next record", fault);
}

static int copy_plain(struct kprof_input *in)
{
	ssize_t available = read_raw(in, 1);
	size_t size = in->plain_left;

	if (available <= 0)
		return available;
	if (size > (size_t)available)
		size = available;
	memcpy(in->data + in->end, in->raw + in->raw_start, size);
	in->raw_start += size;
	in->end += size;
	in->plain_left -= size;
	return 1;
}

/* A frame or a plain record may follow either, so that any two recordings can be joined. */
static int decode(struct kprof_input *in)
{
	static const char zstd_magic[] = "\x28\xb5\x2f\xfd";
	struct kprof_record next;
	ssize_t available;

	in->end -= in->start;
	memmove(in->data, in->data + in->start, in->end);
	in->start = 0;

	if (in->in_frame)
		return decompress(in);
	if (in->plain_left)
		return copy_plain(in);

	available = read_raw(in, sizeof(next));
	if (available <= 0)
		return available;
	if (!memcmp(in->raw + in->raw_start, zstd_magic, available < 4 ? available : 4))
		return decompress(in);

	/* A size that cannot be right is refused once it has been copied. */
	in->plain_left = sizeof(next);
	if ((size_t)available >= sizeof(next)) {
		memcpy(&next, in->raw + in->raw_start, sizeof(next));
		if (kprof_record_size_valid(next.size))
			in->plain_left = next.size;
	}
	return copy_plain(in);
}

/* Whether the decoded bytes, however few, could be the start of a header. */
static bool may_be_header(const struct kprof_input *in)
{
	const __u16 type = KPROF_RECORD_HEADER;
	size_t have = in->end - in->start, magic_at = offsetof(struct kprof_header, magic);
	const char *bytes = in->data + in->start;

	if (memcmp(bytes, &type, have < sizeof(type) ? have : sizeof(type)))
		return false;
	have = have > magic_at ? have - magic_at : 0;
	return !memcmp(bytes + magic_at, KPROF_MAGIC, have < 8 ? have : 8);
}

static int at_end(struct kprof_input *in)
{
	if (!in->position)
		return kprof_fail(&in->failure, ENODATA,
				  "the file is empty: nothing was recorded into it");
	if (in->in_frame || in->end > in->start)
		return kprof_fail(
			&in->failure, EPIPE,
			"the recording is cut short after %llu records: its recorder was killed, or a copy was not finished",
			in->nr_records);
	return in->seen_header ? 0 : foreign(in);
}

/* Returns 1 once there are wanted decoded bytes, 0 at a clean end, or -1. */
static int need(struct kprof_input *in, size_t wanted)
{
	while (in->end - in->start < wanted) {
		int ret = decode(in);

		if (ret <= 0)
			return ret ?: at_end(in);
		if (!in->seen_header && !may_be_header(in))
			return foreign(in);
	}
	return 1;
}

/* Comes before the other checks, which a newer format need not pass. */
static int check_version(struct kprof_input *in, const struct kprof_record *rec)
{
	const struct kprof_header *header = (const void *)rec;
	const struct kprof_info *info = (const void *)rec;
	__u32 version = 0, known = 0;

	if (rec->type == KPROF_RECORD_HEADER &&
	    rec->size > offsetof(struct kprof_header, version)) {
		version = header->version;
		known = KPROF_ABI_VERSION;
	} else if (rec->type == KPROF_RECORD_INFO && rec->size > sizeof(*rec)) {
		version = info->version;
		known = KPROF_RECORDING_VERSION;
	}
	if (version <= known)
		return 0;
	return kprof_fail(
		&in->failure, EPROTONOSUPPORT,
		"the recording is from a newer kprof (format %u; this one reads %u): upgrade profctl",
		version, known);
}

static int next_record(struct kprof_input *in, const struct kprof_record **result)
{
	const struct kprof_record *rec, *wide;
	const char *fault;
	int ret;

	ret = need(in, sizeof(*rec));
	if (ret <= 0)
		return ret;
	rec = (const void *)(in->data + in->start);
	if (!kprof_record_size_valid(rec->size))
		return in->seen_header ? refuse_record(in, "has an impossible size") : foreign(in);
	if (need(in, rec->size) < 0)
		return -1;

	rec = (const void *)(in->data + in->start);
	if (check_version(in, rec))
		return -1;
	wide = kprof_record_widen(rec, in->widened);
	fault = wide ? kprof_record_fault(wide) : "is too long";
	if (fault)
		return refuse_record(in, fault);

	in->seen_header = true;
	in->start += rec->size;
	in->nr_records++;
	*result = wide;
	return 1;
}

int kprof_input_next(struct kprof_input *in, const struct kprof_record **rec,
		     struct kprof_error *err)
{
	int ret = in->failure.code ? -1 : next_record(in, rec);

	return ret < 0 ? kprof_fail(err, in->failure.code, "%s", in->failure.text) : ret;
}
