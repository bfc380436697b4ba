/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libkprof: controlling captures and reading them
 * ===============================================
 *
 * Functions that can fail return -1 or NULL, set errno, and fill in err unless it
 * is NULL. One thread at a time may use a control or a reader.
 *
 * Option structures start with their size, so that they can grow. Zero is the
 * default of every other member:
 *
 *	struct kprof_start_options opts = { .size = sizeof(opts), ... };
 *
 * A capture's name may be NULL, for KPROF_DEFAULT_NAME.
 */
#ifndef LIBKPROF_H
#define LIBKPROF_H

#include <stdbool.h>
#include <sys/types.h>

#include "kprof_recording.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kprof_control;
struct kprof_reader;

/* Loads the module if it is installed, so call it before kprof_reader_open(). */
struct kprof_control *kprof_control_open(struct kprof_error *err);
void kprof_control_close(struct kprof_control *control);

/* As the attributes in kprof_netlink.h. */
enum kprof_target_kind {
	KPROF_TARGET_ALL = 1,
	KPROF_TARGET_CGROUP = 2, /* by id, or by path if that is 0 */
	KPROF_TARGET_PID = 3,
	KPROF_TARGET_TID = 4,
	KPROF_TARGET_EXEC_PID = 5,
	KPROF_TARGET_CGROUP_AT = 6, /* by path */
	KPROF_TARGET_COMM = 7, /* path is the name */
};

struct kprof_target {
	enum kprof_target_kind kind;
	__u64 id;
	const char *path; /* from the cgroup2 root */
};

struct kprof_start_options {
	size_t size;
	const char *name;
	const struct kprof_target *targets;
	size_t nr_targets;
	const struct kprof_event *events; /* NULL for the default; else nr_events may be 0 */
	size_t nr_events;
	const char *cpus; /* as in "0-3,8" */
	struct kprof_reader *reader; /* an unbound one, to attach before the first sample */
	__u64 thresh_ns; /* counts only with KPROF_CAPTURE_FIXED_THRESH */
	__u64 delay_ns;
	__u32 flags; /* KPROF_CAPTURE_* */
	__u32 call_graph; /* enum kprof_call_graph */
	__u32 stack_copy;
	__u32 max_depth;
	__u32 ring_size;
	__u32 max_threads;
	__u32 max_overhead; /* in millionths of all CPUs' time */
	__u32 reserved;
};

int kprof_start(struct kprof_control *control, const struct kprof_start_options *opts,
		struct kprof_error *err);
/* Sampling ends at once. What is unread stays readable, unless it is discarded. */
int kprof_stop(struct kprof_control *control, const char *name, bool discard,
	       struct kprof_error *err);
int kprof_add_targets(struct kprof_control *control, const char *name,
		      const struct kprof_target *targets, size_t nr_targets,
		      struct kprof_error *err);
int kprof_remove_targets(struct kprof_control *control, const char *name,
			 const struct kprof_target *targets, size_t nr_targets,
			 struct kprof_error *err);

/* Grows only at its end. */
struct kprof_status {
	const struct kprof_header *header;
	const struct kprof_stats *stats;
	const char *cpus; /* NULL for all */
	__u64 now;
	__u64 stopped_at; /* 0 while it runs */
	__u32 nr_targets;
	__u32 reader_pid; /* 0 without a reader */
};

/* What these are given lasts until they return. They must not use the control. */
typedef void (*kprof_status_fn)(void *ctx, const struct kprof_status *status);
typedef void (*kprof_target_fn)(void *ctx, const struct kprof_target *target);

/* These fail with ENOENT if there is no such capture. */
int kprof_get(struct kprof_control *control, const char *name, kprof_status_fn fn, void *ctx,
	      struct kprof_error *err);
int kprof_get_targets(struct kprof_control *control, const char *name, kprof_target_fn fn,
		      void *ctx, struct kprof_error *err);
int kprof_get_all(struct kprof_control *control, kprof_status_fn fn, void *ctx,
		  struct kprof_error *err);

/* The unread records of one CPU's ring, in place. */
struct kprof_span {
	const void *data;
	size_t size;
	__u32 cpu;
};

/* These return 0, or a negative errno value with which the reader's call then fails. */
typedef int (*kprof_record_fn)(void *ctx, const struct kprof_record *rec);
typedef int (*kprof_spans_fn)(void *ctx, const struct kprof_span *spans, size_t nr_spans);

struct kprof_reader_options {
	size_t size;
	/* Is given the header, then each record, after all that it refers to. */
	kprof_record_fn on_record;
	/* With KPROF_ATTACH_NO_RINGS, takes the rings' records in bulk instead. Optional. */
	kprof_spans_fn on_spans;
	void *ctx;
	/* KPROF_ATTACH_*. With NO_RINGS the rings are mapped, and read in place. */
	__u64 flags;
};

/* Opens the device, unbound: attach it, or pass it to kprof_start(). */
struct kprof_reader *kprof_reader_open(const struct kprof_reader_options *opts,
				       struct kprof_error *err);
/* ENOENT if there is no such capture, EBUSY if it has a reader. */
int kprof_reader_attach(struct kprof_reader *reader, const char *name, struct kprof_error *err);
void kprof_reader_close(struct kprof_reader *reader);

/* For an event loop, and the ioctls. It does not block. */
int kprof_reader_fd(const struct kprof_reader *reader);

/*
 * Waits for records, with a timeout as in poll(), and passes on a batch of them.
 * Returns 1 while more may come, also after a signal; 0 at the capture's end; or -1.
 */
int kprof_reader_poll(struct kprof_reader *reader, int timeout_ms, struct kprof_error *err);

/*
 * Instead of that and the callbacks: read() into a buffer of the caller's, aligned to 8
 * and of at least KPROF_MAX_RECORD bytes. Returns the size of the checked records that
 * it holds, 0 at the end, or -1: with EAGAIN if there are none yet.
 */
ssize_t kprof_reader_read(struct kprof_reader *reader, void *buffer, size_t size,
			  struct kprof_error *err);

/* Asks for every thread's totals and open wait. They end in a KPROF_RECORD_CHECKPOINT. */
int kprof_reader_checkpoint(struct kprof_reader *reader, struct kprof_error *err);

#ifdef __cplusplus
}
#endif

#endif /* LIBKPROF_H */
