/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a recording back: from a file, through the resolver, into a profile. */
#ifndef RECORDER_LOAD_H
#define RECORDER_LOAD_H

#include "profile/profile.h"

/*
 * Adds the recording, raw or resolved, that fd holds from its position on; name is for messages.
 * One that is cut or damaged gives what precedes the fault, and a note. Returns 0 or -1.
 */
int profile_load(struct profile *p, int fd, const char *name, struct kprof_error *err);

/*
 * The same for a window that a recorder has just written. Its names stay as they are. A raw one
 * is resolved with short waits, and without debuginfod.
 */
int profile_load_window(struct profile *p, int fd, const char *name, struct kprof_error *err);

/*
 * Widens the CLOCK_REALTIMEs first and last to take in the recording at fd, which must be seekable
 * and keeps its position. It leaves faults for profile_load() to report.
 */
void recording_span(int fd, uint64_t *first, uint64_t *last);

#endif /* RECORDER_LOAD_H */
