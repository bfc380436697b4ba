/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_STREAM_H
#define _KPROF_STREAM_H

#include <linux/mutex.h>

struct kprof_capture;
struct kprof_reader;

struct kprof_stream {
	struct mutex mutex; /* the rest, and each CPU's read_head and read_tail */
	bool in_pass; /* the read_heads are set, and not all reached */
	bool closing; /* this pass ends a checkpoint */
};

ssize_t kprof_stream_read(struct kprof_reader *reader, char __user *buf, size_t room);
bool kprof_stream_readable(struct kprof_reader *reader);
bool kprof_stream_in_rings(struct kprof_capture *cap);
bool kprof_stream_over(struct kprof_capture *cap);

#endif /* _KPROF_STREAM_H */
