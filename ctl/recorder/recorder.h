/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads a capture into recordings, on two threads of its own:
 *
 *	device -> draining thread -> bounded queue -> resolving thread -> window
 *
 * A window is one self-contained recording. At each checkpoint one ends and the next
 * begins, and every record goes into exactly one. A live view, with errors left out:
 *
 *	capture_connect(&capture);
 *	recorder = recorder_new(&(struct recorder_options){ .window_ns = ..., .on_window = ... });
 *	capture_start(&capture, recorder_reader(recorder));
 *	recorder_start(recorder);
 *	capture_follow(&capture);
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
	int fd; /* the callback's to close. A memfd is at offset 0 */
	bool last;
	bool requested; /* it was ended by recorder_checkpoint() */
	uint64_t size;
	const struct kprof_header *header; /* window_start is this window's */
	const struct kprof_checkpoint *checkpoint; /* NULL if the capture was discarded */
};

struct copier_plan;
struct throttle;

/*
 * The callbacks run on the resolving thread, but for the first open_window in recorder_start().
 * They fail by printing an error and returning -1.
 */
struct recorder_options {
	/* Gives the descriptor to write the next window to. If NULL, each is a new memfd. */
	int (*open_window)(void *ctx);
	int (*on_window)(void *ctx, const struct window *window);
	void *ctx;

	/* All optional. */
	uint64_t window_ns; /* a window ends after this long, */
	uint64_t window_bytes; /* or at about this size */
	const char *path; /* what a write error calls the output */
	const char *command; /* for the INFO record */
	bool raw; /* write the module's records, unresolved */
	bool no_debug_wait; /* as in resolver_options */
	const struct copier_plan *copiers; /* copy from mapped rings, in parallel */
	struct throttle *throttle; /* stays the caller's. If NULL, the recorder makes its own */
};

struct recorder;

/* Opens the device and starts no thread. Returns NULL after printing an error. */
struct recorder *recorder_new(const struct recorder_options *opts);
/* To attach, or to give to capture_start(), before recorder_start(). */
struct kprof_reader *recorder_reader(const struct recorder *recorder);

/* Optional, once it is attached: makes recorder_header() valid before the start. As below. */
int recorder_bind(struct recorder *recorder);
/* A warning for the first window to carry. The text stays the caller's. */
void recorder_note(struct recorder *recorder, const char *text);

/* The threads block all signals. Returns 0, or -1 after printing an error. */
int recorder_start(struct recorder *recorder);

/* Any thread may call these five. The first two return at once. */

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

/* Leaves and waits if need be, then closes the device. recorder may be NULL. */
void recorder_free(struct recorder *recorder);

#endif /* RECORDER_RECORDER_H */
