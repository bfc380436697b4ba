// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "sink/flight.h"
#include "sink/outfile.h"

/* Each holds a descriptor, and signals can make any number of short ones. */
#define MAX_WINDOWS 256

struct flight_window flight_total(const struct flight *flight)
{
	struct flight_window total = { .fd = -1 };

	for (size_t i = 0; i < flight->windows.n; i++) {
		total.bytes += flight->windows.v[i].bytes;
		total.ns += flight->windows.v[i].ns;
	}
	return total;
}

static bool oldest_can_go(const struct flight *flight)
{
	struct flight_window total = flight_total(flight);

	if (flight->keep_ns && total.ns - flight->windows.v[0].ns >= flight->keep_ns)
		return true;
	/* The newest alone may be only a moment long. */
	return flight->windows.n > 2 &&
	       (total.bytes > flight->max_bytes || flight->windows.n > MAX_WINDOWS);
}

void flight_add(struct flight *flight, struct flight_window window)
{
	array_add(&flight->windows, window);
	while (oldest_can_go(flight)) {
		close(flight->windows.v[0].fd);
		flight->windows.n--;
		memmove(flight->windows.v, flight->windows.v + 1,
			flight->windows.n * sizeof(window));
	}
}

int flight_write(const struct flight *flight, int fd, const char *path)
{
	for (size_t i = 0; i < flight->windows.n; i++)
		if (outfile_append(fd, path, flight->windows.v[i].fd, flight->windows.v[i].bytes))
			return -1;
	return 0;
}

void flight_clear(struct flight *flight)
{
	for (size_t i = 0; i < flight->windows.n; i++)
		close(flight->windows.v[i].fd);
	array_free(&flight->windows);
}
