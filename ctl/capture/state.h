/* SPDX-License-Identifier: GPL-2.0-only */
/* Files in /run/kprof that pass a named capture's state from one profctl to the next. */
#ifndef CAPTURE_STATE_H
#define CAPTURE_STATE_H

#include "kprof.h"
#include "cgroup/throttle.h"

#define STATE_READER "reader" /* see background.h */
#define STATE_BEGIN  "begin" /* cpu.stat at the start of the unread part */
#define STATE_END    "end" /* and at the stop */

/* For the caller to free; NULL if there is nowhere to keep it. */
char *state_path(const char *capture, const char *kind);
void state_remove(const char *capture, const char *kind);

/* Saves throttle's final reading of cpu.stat or, if throttle is NULL, a new one. */
void state_save_throttle(const struct kprof_header *header, const char *kind,
			 struct throttle *throttle);
/* Loads the saved readings, if any. Returns whether there was a baseline. */
bool state_load_throttle(const struct kprof_header *header, struct throttle *throttle);

#endif /* CAPTURE_STATE_H */
