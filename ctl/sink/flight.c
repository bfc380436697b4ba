// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>
#include <unistd.h>

#include "sink/flight.h"

/* Each holds a descriptor, and signals can make any number of short ones. */
#define MAX_WINDOWS 256

struct flight_window {
	atomic_uint refs;
	int fd;
	uint64_t bytes, ns;
};

static void window_put(struct flight_window *window)
{
	if (--window->refs)
		return;
	close(window->fd);
	free(window);
}

static void append(struct flight *flight, struct flight_window *window)
{
	window->refs++;
	array_add(&flight->windows, window);
	flight->bytes += window->bytes;
	flight->ns += window->ns;
}

static void evict_oldest(struct flight *flight)
{
	struct flight_window **windows = flight->windows.v;

	flight->bytes -= windows[0]->bytes;
	flight->ns -= windows[0]->ns;
	window_put(windows[0]);
	memmove(windows, windows + 1, --flight->windows.n * sizeof(struct flight_window *));
}

static bool oldest_can_go(const struct flight *flight)
{
	if (flight->keep_ns && flight->ns - flight->windows.v[0]->ns >= flight->keep_ns)
		return true;
	/* Two always stay, since the newest may be only a moment long. */
	return flight->windows.n > 2 &&
	       (flight->bytes > flight->max_bytes || flight->windows.n > MAX_WINDOWS);
}

void flight_add(struct flight *flight, int fd, uint64_t bytes, uint64_t ns)
{
	struct flight_window *window = xmalloc(sizeof(*window));

	*window = (struct flight_window){ .fd = fd, .bytes = bytes, .ns = ns };
	append(flight, window);
	while (oldest_can_go(flight))
		evict_oldest(flight);
}

struct flight flight_snapshot(const struct flight *flight)
{
	struct flight snapshot = { 0 };

	for (size_t i = 0; i < flight->windows.n; i++)
		append(&snapshot, flight->windows.v[i]);
	return snapshot;
}

ssize_t flight_read(const struct flight *flight, void *buffer, size_t size, uint64_t offset)
{
	for (size_t i = 0; i < flight->windows.n; i++) {
		const struct flight_window *window = flight->windows.v[i];

		if (offset < window->bytes)
			return pread(window->fd, buffer, size, offset);
		offset -= window->bytes;
	}
	return 0;
}

void flight_clear(struct flight *flight)
{
	while (flight->windows.n)
		evict_oldest(flight);
	array_free(&flight->windows);
}
