/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_RING_H
#define _KPROF_RING_H

#include <linux/types.h>
#include <asm/local.h>

/* All zero is a ring that is always full. Positions count bytes and never wrap. */
struct kprof_ring {
	local_t reserved; /* where the next record goes */
	unsigned int nest; /* writers at work on this CPU */
	unsigned long size; /* a power of two */
	unsigned long head; /* all before it is whole */
	void *data; /* size bytes, mapped twice in a row */
	u64 *shared_head;
	u64 *shared_tail; /* user space writes it: never trusted */
};

/* One writer's reservation. */
struct kprof_ring_claim {
	unsigned long pos;
	unsigned long size;
	unsigned long used; /* unread bytes ahead of it */
};

void kprof_ring_init(struct kprof_ring *ring, void *data, unsigned long size, u64 *head, u64 *tail);
void *kprof_ring_reserve(struct kprof_ring *ring, struct kprof_ring_claim *claim,
			 unsigned long size);
void kprof_ring_commit(struct kprof_ring *ring, const struct kprof_ring_claim *claim,
		       unsigned long size);
unsigned long kprof_ring_head(const struct kprof_ring *ring);
unsigned long kprof_ring_tail(const struct kprof_ring *ring);
unsigned long kprof_ring_unread(const struct kprof_ring *ring);
long kprof_ring_span(const struct kprof_ring *ring, unsigned long tail, unsigned long head,
		     unsigned long room);
void kprof_ring_consume(struct kprof_ring *ring, unsigned long tail);

#endif /* _KPROF_RING_H */
