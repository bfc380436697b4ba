// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>
#include <unistd.h>

#include "sink/flight.h"
#include "util/log.h"

/* A copy, and not the memfd: there can be more short windows than descriptors. */
struct flight_window {
	atomic_uint refs;
	uint64_t bytes, ns;
	char data[];
};

static struct flight_window *window_new(uint64_t bytes, uint64_t ns)
{
	struct flight_window *window = xmalloc(sizeof(*window) + bytes);

	*window = (struct flight_window){ .bytes = bytes, .ns = ns };
	return window;
}

static void window_put(struct flight_window *window)
{
	if (!--window->refs)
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
	return flight->windows.n > 2 && flight->bytes > flight->max_bytes;
}

void flight_add(struct flight *flight, int fd, uint64_t bytes, uint64_t ns)
{
	struct flight_window *window = window_new(bytes, ns);

	for (uint64_t done = 0; done < bytes;) {
		ssize_t got = pread(fd, window->data + done, bytes - done, done);

		if (got <= 0)
			die("cannot read a window from memory: %m");
		done += got;
	}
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

void flight_extend(struct flight *snapshot, const void *data, size_t size)
{
	struct flight_window *window = window_new(size, 0);

	memcpy(window->data, data, size);
	append(snapshot, window);
}

size_t flight_read(const struct flight *flight, char *buffer, size_t size, uint64_t offset)
{
	size_t done = 0;

	for (size_t i = 0; i < flight->windows.n && done < size; i++) {
		const struct flight_window *window = flight->windows.v[i];
		uint64_t skipped = MIN(offset, window->bytes);
		size_t part = MIN(window->bytes - skipped, size - done);

		memcpy(buffer + done, window->data + skipped, part);
		offset -= skipped;
		done += part;
	}
	return done;
}

void flight_clear(struct flight *flight)
{
	for (size_t i = 0; i < flight->windows.n; i++)
		window_put(flight->windows.v[i]);
	array_free(&flight->windows);
	flight->bytes = 0;
	flight->ns = 0;
}
