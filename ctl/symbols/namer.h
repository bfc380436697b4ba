/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Slow naming: debug files, DWARF, MiniDebugInfo and debuginfod. A thread runs each job in
 * a child process, so that a file which crashes, hangs or bloats a library costs only its
 * names, and the memory that a large one needs is given back.
 */
#ifndef SYMBOLS_NAMER_H
#define SYMBOLS_NAMER_H

#include "symbols/name.h"

struct name_query {
	uint64_t addr;
	uint64_t offset;
	uint64_t function_start; /* as an address, where the unwind table tells; else addr */
	uint32_t frame; /* for the owner */
};

enum name_outcome {
	NAME_JOB_DONE,
	NAME_JOB_FAILED, /* the file is missing, wrong or bad */
	NAME_JOB_TIMED_OUT,
};

struct name_job {
	int fd; /* closed by the namer; -1 to ask debuginfod */
	struct build_id build_id; /* that the file must have */
	bool has_crc; /* likewise */
	uint32_t crc;
	struct timespec mtime; /* set by the namer: the file must not change meanwhile */
	bool cheap_only; /* leaves out DWARF that is costly to decompress */

	ARRAY(struct name_query) queries; /* the namer sorts them */
	void *owner;

	enum name_outcome outcome;

	ARRAY(uint8_t) answers;

	struct name_job *next;
};

struct namer;

/* The directories end with NULL, or are NULL. A job may run for patience_ns. */
struct namer *namer_new(const char *const *dirs, uint64_t patience_ns);
/* Ends what is running, and frees the jobs that were not collected. */
void namer_free(struct namer *namer);

/* Whether DEBUGINFOD_URLS is set, and its servers have not just timed out. */
bool namer_has_server(const struct namer *namer);

/* Takes an allocated job. */
void namer_submit(struct namer *namer, struct name_job *job);
/* A finished job, or NULL if there is none by a time of CLOCK_MONOTONIC or none is left. */
struct name_job *namer_collect(struct namer *namer, uint64_t deadline);

/* Walks the answers: *at starts as 0. The NAME's frame is an index into the queries. */
struct kprof_name *name_job_next(const struct name_job *job, size_t *at);
void name_job_free(struct name_job *job);

/* The child's work: writes NAME records to a descriptor. In namer_child.c. */
bool name_job_run(const struct name_job *job, const char *const *dirs, int out);

#endif /* SYMBOLS_NAMER_H */
