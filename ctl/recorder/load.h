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

#endif /* RECORDER_LOAD_H */
