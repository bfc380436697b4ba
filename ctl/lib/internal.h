/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of libkprof share. Not installed, and not exported. */
#ifndef LIB_INTERNAL_H
#define LIB_INTERNAL_H

#include "kprof_recording.h"

#define kprof_printf(text, first) __attribute__((format(printf, text, first)))

/* Fills in err, which may be NULL, sets errno and returns -1. %m is the text for code. */
kprof_printf(3, 4) int kprof_fail(struct kprof_error *err, int code, const char *format, ...);

/*
 * What is wrong with a record whose rec->size bytes are all there, or NULL: the
 * promises of kprof_input_next().
 */
const char *kprof_record_fault(const struct kprof_record *rec);

static inline int kprof_record_size_valid(__u32 size)
{
	return size >= sizeof(struct kprof_record) && size <= KPROF_MAX_RECORD && !(size % 8);
}

#endif /* LIB_INTERNAL_H */
