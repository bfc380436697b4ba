/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Helper processes, which do all the reading of binaries, debug files and perf maps.
 *
 * Threads would not do. On a hung FUSE mount even close() waits, SIGKILL does not end the wait,
 * and a process cannot exit while one of its threads is in it. So the caller only ever holds
 * O_PATH descriptors and memfds. A job that hangs is left running, and ends when its file
 * system comes back.
 */
#ifndef SYMBOLS_HELPER_H
#define SYMBOLS_HELPER_H

#include "util/array.h"

/* How long a helper may compute or download for one job. */
#define HELPER_COMPUTE_NS (60 * NSEC_PER_SEC)

struct locator;

/* A job, as the helper sees it. */
struct helper_call {
	const void *request;
	size_t size;
	int fd; /* or -1. Closed after the call, unless it was set to -1 */
	size_t held; /* the sum of reply_bytes over the caller's jobs that are not freed */
	struct locator *locator;

	ARRAY(uint8_t) reply;
	int reply_fd; /* a memfd or O_PATH, or -1 */
	size_t reply_bytes; /* the memory behind reply_fd; with keep, that of its own memfds */
	bool keep; /* from now on this helper serves only this job's session */
};

typedef void (*helper_fn)(struct helper_call *call);

enum helper_outcome {
	HELPER_ANSWERED,
	HELPER_DIED,
	HELPER_TIMED_OUT,
};

struct helper_request {
	helper_fn run;
	const void *data;
	size_t size;
	/* Jobs with the same run and group may hang together, so only a few of them run at once. */
	uint64_t group;
	uint64_t session; /* or 0. A session has one job at a time */
	uint64_t file; /* the ID of a FILE for the device to open, or 0 */
	bool is_urgent; /* the file may soon be gone, so the job goes before the others */
	int fd; /* instead, or -1. It stays the caller's */
};

struct helper_result {
	enum helper_outcome outcome;
	uint8_t *data; /* untrusted */
	size_t size;
	int fd; /* stays the job's */
};

struct helpers;
struct helper_job;

/* device may be -1. A live caller has a queue filling behind it, and so waits less. */
struct helpers *helpers_new(int device, const char *const *debug_dirs, bool live);
/* After every job is freed. */
void helpers_free(struct helpers *pool);
/* For a warning: why no job can start, or NULL if they can. */
const char *helpers_delay_cause(struct helpers *pool);

/* Never waits, and any thread may call it. The rest is for one thread. */
struct helper_job *helper_submit(struct helpers *pool, const struct helper_request *request);
/* The job may be NULL, or unfinished. */
void helper_job_free(struct helper_job *job);
void helper_end_session(struct helpers *pool, uint64_t session);

/* These give NULL if the job is unfinished. */
const struct helper_result *helper_poll(struct helper_job *job);
/* Waits until a time of CLOCK_MONOTONIC, or until the helper shows no sign of life. */
const struct helper_result *helper_wait(struct helper_job *job, uint64_t deadline);
/* For a job that the caller cannot go on without. Once that has failed, it only polls. */
const struct helper_result *helper_await(struct helper_job *job);

/* In a helper: a sign of life, after each read. Elsewhere it does nothing. */
void helper_progress(void);
/* In a helper: no more signs will come, and it is killed after HELPER_COMPUTE_NS. */
void helper_begin_computing(void);

#endif /* SYMBOLS_HELPER_H */
