/* SPDX-License-Identifier: GPL-2.0-only */
/* The flight recorder (--overwrite): keeps the latest windows in memory. */
#ifndef SINK_FLIGHT_H
#define SINK_FLIGHT_H

#include <sys/types.h>

#include "util/array.h"

/* Windows are evicted whole, so each should be about 1/FLIGHT_PARTS of what is kept. */
#define FLIGHT_PARTS 6

struct flight {
	uint64_t keep_ns; /* 0 for as long as there is room */
	uint64_t max_bytes;

	ARRAY(struct flight_window *) windows; /* oldest first */
	uint64_t bytes, ns; /* of them all */
};

/* Takes over a window's memfd, and evicts the windows that are then too old or too many. */
void flight_add(struct flight *flight, int fd, uint64_t bytes, uint64_t ns);

/* Shares the windows with a snapshot, which another thread may read and clear. */
struct flight flight_snapshot(const struct flight *flight);
/* As pread(), from the windows joined end to end. */
ssize_t flight_read(const struct flight *flight, void *buffer, size_t size, uint64_t offset);
void flight_clear(struct flight *flight);

#endif /* SINK_FLIGHT_H */
