/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The file that -o names. Any of these calls can hang with its file system, so only the output
 * process (disk.h) makes them. They return 0, or -1 after filling in err.
 */
#ifndef SINK_OUTFILE_H
#define SINK_OUTFILE_H

#include "lib/kprof_recording.h"
#include "sink/series.h"

#define KPROF_DEFAULT_FILE "kprof.data"

/* The caller sets path and series, and fd to -1. The rest start as zero. */
struct outfile {
	const char *path;
	struct series series;
	int fd;

	bool stream; /* "-", a FIFO or a device: it is written as it is, and never renamed */
	char *temp; /* the name of the open file, while that is a dump */
	bool replaced; /* PATH is a dump of this run's */
	char suffix[SERIES_SUFFIX_SIZE]; /* of the newest file of the series */
};

/* Whether outfile_open() is likely to work. Sets stream, and changes no file. */
int outfile_check(struct outfile *file, struct kprof_error *err);

/* Creates PATH with mode 0600, and keeps the one before as PATH.old. */
int outfile_open(struct outfile *file, struct kprof_error *err);
/* Creates a hidden file beside PATH, so that a dump appears whole or not at all. */
int outfile_open_dump(struct outfile *file, struct kprof_error *err);

/* *written counts what was written before a failure too. */
int outfile_write(struct outfile *file, const char *data, size_t size, size_t *written,
		  struct kprof_error *err);

/* The rest close the file, if one is open. */

int outfile_close(struct outfile *file, struct kprof_error *err);
/* Removes it. */
void outfile_discard(struct outfile *file);
/* Renames it into the series, as of this CLOCK_REALTIME. */
int outfile_stamp(struct outfile *file, uint64_t time, struct kprof_error *err);
/* Renames a dump to PATH. What was there before this run is kept as PATH.old. */
int outfile_replace(struct outfile *file, struct kprof_error *err);

#endif /* SINK_OUTFILE_H */
