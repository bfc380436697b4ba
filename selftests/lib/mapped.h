/* SPDX-License-Identifier: GPL-2.0-only */
/* One CPU's ring, mapped. */
#ifndef SELFTESTS_MAPPED_H
#define SELFTESTS_MAPPED_H

#include "stream.h"

struct mapped {
	const struct kprof_ring_head *head;
	struct kprof_ring_tail *tail;
	const char *data;
	size_t size;
};

/* Returns 0 or -errno. */
int mapped_open(struct mapped *ring, const struct stream *s, int cpu);
void mapped_close(struct mapped *ring);
uint64_t mapped_head(const struct mapped *ring);
/* One round of the steps in uapi/kprof.h, for a stream with KPROF_ATTACH_NO_RINGS. */
void mapped_consume(struct stream *s, struct mapped *rings, size_t count);

#endif
