/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads a capture into recordings, on two threads of its own:
 *
 *	source -> draining thread -> bounded queue -> resolving thread -> window
 *
 * A window is one self-contained recording. At each checkpoint one ends and the next
 * begins, and every record goes into exactly one. A live view, with errors left out:
 *
 *	capture_connect(&capture);
 *	recorder = recorder_new(&(struct recorder_options){ .window_ns = ..., .on_window = ... });
 *	capture_start(&capture, recorder_reader(recorder));
 *	recorder_start(recorder);
 *	capture_follow(&capture, ...);
 *	...
 *	capture_stop(&capture, false);
 *	recorder_wait(recorder);
 *	recorder_free(recorder);
 *	capture_free(&capture);
 */
#ifndef RECORDER_RECORDER_H
#define RECORDER_RECORDER_H

#include "lib/libkprof.h"
#include "util/util.h"

struct recorder_totals {
	uint64_t samples;
	uint64_t waits;
	uint64_t lost_records;
	uint64_t lost_ns;
	uint64_t running_ns, waiting_ns;
	uint64_t bytes;
	bool had_threads;
};

struct window {
	int fd; /* a memfd at offset 0, for the callback to close; -1 with no_memfd */
	bool last;
	bool requested; /* it was ended by recorder_checkpoint() */
	uint64_t size;
	const struct kprof_header *header; /* window_start is this window's */
	const struct kprof_checkpoint *checkpoint; /* NULL if the capture was discarded */
};

struct source;
struct throttle;

#define RECORDER_END_WINDOW 1

/*
 * The callbacks run on the resolving thread, except for the first on_data, which
 * recorder_start() calls. They must not wait, and fail by printing an error and returning -1.
 */
struct recorder_options {
	int (*on_window)(void *ctx, const struct window *window);
	void *ctx;

	/* All optional. */
	/* Takes the open window a zstd frame at a time. It may return RECORDER_END_WINDOW. */
	int (*on_data)(void *ctx, const void *data, size_t size);
	bool no_memfd; /* on_data is enough: keep no copy of the window */
	struct source *source; /* is taken over. If NULL, the recorder opens the device */
	uint64_t window_ns; /* a window ends after this long, */
	uint64_t window_bytes; /* or at about this size */
	const char *command; /* for the INFO record */
	bool raw; /* write the module's records, unresolved */
	bool no_debug_wait, no_runtimes; /* as in resolver_options */
	struct throttle *throttle; /* stays the caller's. If NULL, the recorder makes its own */
};

struct recorder;

/* Starts no thread. Returns NULL after printing an error. */
struct recorder *recorder_new(const struct recorder_options *opts);
/* To attach, or to give to capture_start(), before recorder_start(). */
struct kprof_reader *recorder_reader(const struct recorder *recorder);

/* Once it is attached, makes recorder_header() valid before the start. Returns 0 or -1. */
int recorder_bind(struct recorder *recorder);
/* A warning for the next window to carry. Call it before the start, or from on_window. */
void recorder_note(struct recorder *recorder, const char *text);

/* The threads block all signals. Returns 0, or -1 after printing an error. */
int recorder_start(struct recorder *recorder);

/* Any thread may call these six. The first three return at once. */

/* A warning for the open window to carry. */
void recorder_warn(struct recorder *recorder, const char *text);
/* Ends the window soon. */
void recorder_checkpoint(struct recorder *recorder);
/* Ends the last window soon, and leaves the capture running for another reader. */
void recorder_leave(struct recorder *recorder);
/* Becomes readable when the last window is out, or the recorder has failed. */
int recorder_done_fd(const struct recorder *recorder);
const struct kprof_header *recorder_header(const struct recorder *recorder);
/* Of all windows so far. */
struct recorder_totals recorder_totals(struct recorder *recorder);

/* Waits until it is done. Returns 0, or -1 if it failed: it has then printed why. */
int recorder_wait(struct recorder *recorder);

/* Leaves and waits if need be, then closes the source. recorder may be NULL. */
void recorder_free(struct recorder *recorder);

#endif /* RECORDER_RECORDER_H */
