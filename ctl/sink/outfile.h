/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that recordings go to. Those that can fail return -1 after printing an error. */
#ifndef SINK_OUTFILE_H
#define SINK_OUTFILE_H

#include "util/file.h"

#define KPROF_DEFAULT_FILE "kprof.data"

/* "-", a FIFO or a device: written to as it is, and never renamed. */
bool outfile_is_stream(const char *path);

/* Whether outfile_open() is likely to work. Touches nothing. */
int outfile_check(const char *path);

/* Returns a descriptor. A file is made anew with mode 0600, and the one before is PATH.old. */
int outfile_open(const char *path);
/* The same for a file that must not exist. */
int outfile_create(const char *path);
int outfile_close(int fd, const char *path);

/* Copies the first size bytes of from, whose offset stays as it is. */
int outfile_append(int fd, const char *path, int from, uint64_t size);

/* "PATH.YYYYMMDDHHMMSScc", as perf names them, of no file yet. The caller frees it. */
char *outfile_stamped(const char *path);

#endif /* SINK_OUTFILE_H */
