/* SPDX-License-Identifier: GPL-2.0-only */
/* --overwrite: the latest windows, in memory. */
#ifndef SINK_FLIGHT_H
#define SINK_FLIGHT_H

#include "util/array.h"

/* A window should be about this part of what is kept: the oldest goes whole. */
#define FLIGHT_PARTS 6

struct flight_window {
	int fd;
	uint64_t bytes, ns;
};

struct flight {
	uint64_t keep_ns; /* 0 for as long as there is room */
	uint64_t max_bytes;

	ARRAY(struct flight_window) windows;
};

/* Takes over the window's descriptor, and drops what is then too old or too much. */
void flight_add(struct flight *flight, struct flight_window window);
/* Writes them, oldest first. Returns 0, or -1 after printing an error. */
int flight_write(const struct flight *flight, int fd, const char *path);
/* Their sum. */
struct flight_window flight_total(const struct flight *flight);
void flight_clear(struct flight *flight);

#endif /* SINK_FLIGHT_H */
