/* SPDX-License-Identifier: GPL-2.0-only */
/* The flight recorder (--overwrite): keeps the latest windows in memory. */
#ifndef SINK_FLIGHT_H
#define SINK_FLIGHT_H

#include "util/array.h"

/* Windows are evicted whole, so each should be about 1/FLIGHT_PARTS of what is kept. */
#define FLIGHT_PARTS 6

struct flight {
	uint64_t keep_ns; /* 0 for as long as there is room */
	uint64_t max_bytes;

	ARRAY(struct flight_window *) windows; /* oldest first */
	uint64_t bytes, ns; /* of them all */
};

/* Copies a window from its memfd, and evicts the windows that are then too old or too many. */
void flight_add(struct flight *flight, int fd, uint64_t bytes, uint64_t ns);

/* Shares the windows with a snapshot, which another thread may read and clear. */
struct flight flight_snapshot(const struct flight *flight);
/* Adds a zstd frame of records to a snapshot's last window. */
void flight_extend(struct flight *snapshot, const void *data, size_t size);
/* As pread(), from the windows joined end to end. */
size_t flight_read(const struct flight *flight, char *buffer, size_t size, uint64_t offset);
void flight_clear(struct flight *flight);

#endif /* SINK_FLIGHT_H */
