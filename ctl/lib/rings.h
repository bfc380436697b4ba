/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A capture's rings, mapped. Not installed, and not exported. */
#ifndef LIB_RINGS_H
#define LIB_RINGS_H

#include "internal.h"

struct kprof_rings;

struct kprof_rings *kprof_rings_open(int fd, struct kprof_error *err);
void kprof_rings_close(struct kprof_rings *rings);

/*
 * Loads the heads, and gives what is unread: returns how many spans, or -1. A CPU that
 * came online is found within a second, or at once with look_again.
 */
int kprof_rings_peek(struct kprof_rings *rings, bool look_again, const struct kprof_span **spans,
		     struct kprof_error *err);
/* Gives the last spans back to the module. */
void kprof_rings_release(struct kprof_rings *rings);

#endif /* LIB_RINGS_H */
