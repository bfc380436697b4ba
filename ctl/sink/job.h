/* SPDX-License-Identifier: GPL-2.0-only */
/* What the output thread does, as requests to the output process: write, rotate and dump. */
#ifndef SINK_JOB_H
#define SINK_JOB_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "sink/disk.h"
#include "sink/flight.h"

enum job_kind {
	JOB_WRITE, /* appends to the file, which is created if need be */
	JOB_ROTATE, /* renames the file into the series */
	JOB_DUMP,
};

/* Where a dump goes. With neither it is appended to the open stream. */
#define DUMP_STAMPED 0x1 /* a new file of the series */
#define DUMP_LATEST  0x2 /* PATH itself */

struct job {
	STAILQ_ENTRY(job) link;
	enum job_kind kind;
	bool retry_any_error; /* its last failure left nothing half done */
	uint64_t time; /* CLOCK_REALTIME when it was made, for the stamp */
	uint64_t done; /* bytes written so far */
	uint64_t ns, file_size; /* of the window that is rotated */
	struct flight dump;
	unsigned int where; /* the DUMP_* that are left to do */
	char suffix[SERIES_SUFFIX_SIZE];
	size_t size;
	char data[]; /* what is written; or a dump's reason */
};

struct job *job_write(const void *data, size_t size);
/* ns is the length of the window. */
struct job *job_rotate(uint64_t ns);
/* The reason is a clause, which is announced and is noted in the dump; or NULL. */
struct job *job_dump(const struct flight *flight, unsigned int where, const char *reason);
void job_free(struct job *job);

/* What jobs leave for each other. */
struct job_context {
	struct disk disk;
	bool quiet; /* does not announce each finished file */
	bool open;
	bool skipping; /* a write was given up, so the rest of this file is of no use */
	uint64_t file_size;
	atomic_size_t nr_files; /* finished */
};

/* Returns 0, or -1 with the cause in the disk's reply. Running it again resumes it. */
int job_run(struct job_context *context, struct job *job);

#endif /* SINK_JOB_H */
