/* SPDX-License-Identifier: GPL-2.0-only */
/* The files that recordings go to. Those that can fail return -1 after printing an error. */
#ifndef RECORD_OUTFILE_H
#define RECORD_OUTFILE_H

#include "util/util.h"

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

/* Prints the error for a write that failed with this errno value. */
int outfile_tell_failure(const char *path, int code);

/* "standard output" for "-". */
const char *outfile_name(const char *path);

#endif /* RECORD_OUTFILE_H */
