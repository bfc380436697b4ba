/* SPDX-License-Identifier: GPL-2.0-only */
/* Has a helper find a process's perf map, and copy what is new in it. */
#ifndef SYMBOLS_PERF_MAP_COPY_H
#define SYMBOLS_PERF_MAP_COPY_H

#include "kprof.h"
#include "symbols/helper.h"
#include "symbols/perf_map.h"

struct perf_map_request {
	struct kprof_task task;
	uint64_t born; /* of the process; 0 if unknown */
	int64_t realtime_offset;
	struct perf_map_cursor cursor;
};

struct perf_map_reply {
	uint64_t born;
	struct perf_map_stamp stamp;
	/*
	 * The descriptor is no copy, but the /tmp of another mount namespace, to ask again with.
	 * While it is open, a map that is written as a container exits can still be read.
	 */
	bool is_dir;
};

/* dir is from an earlier reply, or -1. */
struct helper_job *perf_map_submit(struct helpers *pool, const struct perf_map_request *request,
				   int dir);

#endif /* SYMBOLS_PERF_MAP_COPY_H */
