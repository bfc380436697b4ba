/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of libkprof share. Not installed, and not exported. */
#ifndef LIB_INTERNAL_H
#define LIB_INTERNAL_H

#include "libkprof.h"

#define kprof_printf(text, first) __attribute__((format(printf, text, first)))

#define KPROF_NEEDS_PRIVILEGE \
	"permission denied: kprof needs root, or CAP_PERFMON outside any user namespace; use sudo"
#define KPROF_NO_CAPTURE "there is no capture named '%s': see 'profctl status', or start one"

/* The most bytes of records in one zstd frame, and so the most that a failed write costs. */
#define KPROF_FRAME_SIZE (2 * KPROF_MAX_RECORD)

/* Fills in err, which may be NULL, sets errno and returns -1. %m is the text for code. */
kprof_printf(3, 4) int kprof_fail(struct kprof_error *err, int code, const char *format, ...);
/* The same, with why the module does not answer. */
int kprof_fail_absent(struct kprof_error *err);

/* Copies an option structure of the caller's version into one of ours. */
int kprof_copy_options(void *ours, size_t size, const void *theirs, struct kprof_error *err);

/*
 * What is wrong with a record whose rec->size bytes are all there, or NULL: the
 * promises of kprof_input_next().
 */
const char *kprof_record_fault(const struct kprof_record *rec);

/*
 * The record itself if it has every member of today's structures, or is beyond repair; else a copy
 * that has them, in a buffer of KPROF_MAX_RECORD bytes. NULL if the copy would be too long.
 */
const struct kprof_record *kprof_record_widen(const struct kprof_record *rec, void *buffer);

static inline int kprof_record_size_valid(__u32 size)
{
	return size >= sizeof(struct kprof_record) && size <= KPROF_MAX_RECORD && !(size % 8);
}

/* As kprof_output_open(), but each frame goes to fn, which returns 0 or an errno value. */
typedef int (*kprof_frame_fn)(void *ctx, const void *frame, size_t size);
struct kprof_output *kprof_output_open_fn(kprof_frame_fn fn, void *ctx, struct kprof_error *err);

/* KPROF_ATTACH_* */
__u32 kprof_reader_flags(const struct kprof_reader *reader);

#endif /* LIB_INTERNAL_H */
