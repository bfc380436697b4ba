/* SPDX-License-Identifier: GPL-2.0-only */
/* Has a helper find a process's perf map or jitdump, and copy what is new in it. */
#ifndef SYMBOLS_JIT_COPY_H
#define SYMBOLS_JIT_COPY_H

#include <limits.h>

#include "kprof.h"
#include "symbols/helper.h"
#include "symbols/jit_file.h"

struct jit_request {
	struct kprof_task task;
	uint64_t born; /* of the process; 0 if unknown */
	int64_t realtime_offset; /* when the capture began */
	struct jit_cursor cursor;
	bool has_handle;
	struct kprof_file dump; /* for a jitdump, this and its path */
	char path[PATH_MAX];
};

enum jit_state {
	JIT_FILE_ABSENT,
	JIT_FILE_READ,
	JIT_FILE_UNREACHABLE, /* the process's root could not be entered */
	JIT_FILE_UNREADABLE,
	JIT_FILE_IRREGULAR,
	JIT_FILE_FOREIGN, /* another user owns it */
	JIT_FILE_STALE, /* it is older than the process */
};

struct jit_reply {
	uint64_t born;
	int64_t clock_offset; /* of the process's time namespace */
	enum jit_state state;
	struct jit_change change;
	/*
	 * The descriptor is no copy, but a handle to ask again with: the /tmp of another mount
	 * namespace, or a jitdump that is not at its path in this one. While it is open, what is
	 * written as a container exits can still be read.
	 */
	bool is_handle;
};

/* handle is from an earlier reply, or -1. */
struct helper_job *jit_copy_submit(struct helpers *pool, struct jit_request *request, int handle);

/*
 * Has a helper look at a perf map each time that it is written, and send the looks through a
 * pipe. Sets *looks to the end to read them from, without waiting. Closing that ends the job.
 */
struct helper_job *jit_watch_submit(struct helpers *pool, const struct kprof_task *task,
				    int *looks);

#endif /* SYMBOLS_JIT_COPY_H */
