// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "sink/destination.h"
#include "sink/outfile.h"
#include "util/log.h"
#include "util/text.h"

#define FLIGHT_DEFAULT_NS    (30 * NSEC_PER_SEC)
#define FLIGHT_DEFAULT_BYTES (16ULL << 20)

static void plan_flight(struct destination *dest, uint32_t ring_size, struct recorder_options *opts)
{
	const struct extent *keep = &dest->reading->keep;
	struct flight *flight = &dest->flight;
	/* In perf the rings are the memory, so their size is what people expect to bound it. */
	uint64_t rings = (uint64_t)ring_size * sysconf(_SC_NPROCESSORS_ONLN);

	flight->max_bytes = keep->bytes ?: rings ?: FLIGHT_DEFAULT_BYTES;
	flight->keep_ns = keep->bytes ? 0 : keep->ns ?: FLIGHT_DEFAULT_NS;
	opts->window_bytes = flight->max_bytes / FLIGHT_PARTS;
	if (flight->keep_ns &&
	    (!opts->window_ns || opts->window_ns > flight->keep_ns / FLIGHT_PARTS))
		opts->window_ns = flight->keep_ns / FLIGHT_PARTS;
}

int destination_init(struct destination *dest, const struct reading *reading, uint32_t ring_size,
		     struct recorder_options *opts)
{
	int status = EXIT_SUCCESS;

	*dest = (struct destination){ .reading = reading, .fd = -1 };
	if (reading->push.url) {
		dest->push = push_open(&reading->push, &status);
		if (!dest->push)
			return status;
		opts->window_ns = reading->push_interval_ns ?: PUSH_DEFAULT_INTERVAL_NS;
	}
	if (reading->rotate && outfile_is_stream(reading->path))
		die_usage("--switch-output makes files, and %s is not one", reading->path);

	if (reading->overwrite) {
		plan_flight(dest, ring_size, opts);
	} else if (reading->rotate) {
		opts->window_ns = reading->rotate_after.ns;
		opts->window_bytes = reading->rotate_after.bytes;
	}
	opts->path = destination_is_direct(dest) ? reading->path : NULL;
	return reading->path && outfile_check(reading->path) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int destination_open(struct destination *dest)
{
	const struct reading *reading = dest->reading;

	if (!reading->path || (reading->overwrite && !outfile_is_stream(reading->path)))
		return 0;
	dest->fd = outfile_open(reading->path);
	return dest->fd < 0 ? -1 : 0;
}

bool destination_is_direct(const struct destination *dest)
{
	return !dest->reading->overwrite && (dest->reading->rotate || !dest->push);
}

int destination_open_window(struct destination *dest)
{
	int fd = dest->fd;

	dest->fd = -1;
	return fd >= 0 ? fd : outfile_open(dest->reading->path);
}

static uint64_t length_of(const struct window *window)
{
	uint64_t start = window->header->window_start;

	return window->checkpoint ? MAX(window->checkpoint->time, start) - start : 0;
}

static void announce(struct destination *dest, const char *path, uint64_t ns, uint64_t bytes)
{
	dest->nr_files++;
	if (!dest->quiet)
		log_info("wrote %s: %s, %s", file_display_name(path), TEXT_TIME(ns),
			 TEXT_SIZE(bytes));
}

/* Takes over path. Only files that this run made are ever removed. */
static void add_to_series(struct destination *dest, char *path)
{
	array_add(&dest->series, path);
	if (dest->series.n <= dest->reading->max_files)
		return;
	if (dest->reading->max_files)
		unlink(dest->series.v[0]);
	free(dest->series.v[0]);
	memmove(dest->series.v, dest->series.v + 1, --dest->series.n * sizeof(path));
}

/* Takes over fd. */
static void push_if_whole(struct destination *dest, const struct window *window, int fd)
{
	if (fd < 0)
		log_warning("a window cannot be sent: %m");
	else if (window->checkpoint)
		push_window(dest->push, fd);
	else
		close(fd);
}

static int rotate(struct destination *dest, const struct window *window)
{
	const char *path = dest->reading->path;
	char *stamped = outfile_stamped(path);

	if (rename(path, stamped)) {
		log_error("cannot rename %s to %s: %m", path, stamped);
		free(stamped);
		return -1;
	}
	if (dest->push)
		push_if_whole(dest, window, open(stamped, O_RDONLY | O_CLOEXEC));
	announce(dest, stamped, length_of(window), window->size);
	add_to_series(dest, stamped);
	return 0;
}

/* Takes over fd, which may be -1 after an error. */
static int dump_into(struct destination *dest, int fd, const char *path)
{
	if (fd < 0)
		return -1;
	if (flight_write(&dest->flight, fd, path)) {
		close(fd);
		return -1;
	}
	return outfile_close(fd, path);
}

/* Without --switch-output FILE is the latest dump, and those of signals are also stamped. */
static int dump(struct destination *dest, bool last)
{
	struct flight_window total = flight_total(&dest->flight);
	const char *path = dest->reading->path;
	bool stream = dest->fd >= 0, rotating = dest->reading->rotate;
	char *stamped = !stream && (rotating || !last) ? outfile_stamped(path) : NULL;
	int ret = stamped ? dump_into(dest, outfile_create(stamped), stamped) : 0;

	if (stream) {
		ret = flight_write(&dest->flight, dest->fd, path);
	} else if (!ret && !rotating) {
		/* FILE.old stays what was there before this run. */
		if (dest->nr_files)
			unlink(path);
		ret = dump_into(dest, outfile_open(path), path);
	}
	if (ret) {
		free(stamped);
		return -1;
	}
	announce(dest, stamped ?: path, total.ns, total.bytes);
	if (stamped)
		add_to_series(dest, stamped);
	/* These are read together, so no time may be in two of them. */
	if (stream || rotating)
		flight_clear(&dest->flight);
	return 0;
}

int destination_take(struct destination *dest, const struct window *window)
{
	const struct reading *reading = dest->reading;
	int ret = 0;

	if (destination_is_direct(dest))
		return outfile_close(window->fd, reading->path) ?:
			       reading->rotate			? rotate(dest, window) :
								  0;

	if (reading->overwrite) {
		if (dest->push)
			push_if_whole(dest, window, fcntl(window->fd, F_DUPFD_CLOEXEC, 0));
		flight_add(&dest->flight,
			   (struct flight_window){ window->fd, window->size, length_of(window) });
		return window->requested || window->last ? dump(dest, window->last) : 0;
	}

	if (dest->fd >= 0)
		ret = outfile_append(dest->fd, reading->path, window->fd, window->size);
	push_if_whole(dest, window, window->fd);
	return ret;
}

int destination_close(struct destination *dest)
{
	int ret = dest->fd >= 0 ? outfile_close(dest->fd, dest->reading->path) : 0;

	flight_clear(&dest->flight);
	for (size_t i = 0; i < dest->series.n; i++)
		free(dest->series.v[i]);
	array_free(&dest->series);
	return push_close(dest->push) ?: ret;
}
