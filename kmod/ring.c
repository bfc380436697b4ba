// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ring's protocol, and nothing else, so that tests can compile it in user space.
 *
 * Writers are all on one CPU, with preemption off, and interrupt one another like
 * nested calls. Only the outermost publishes, when all inside it are done.
 *
 *	writer				reader
 *
 *	load-acquire tail	(A)	load-acquire head	(C)
 *	store data			load data
 *	store-release head	(B)	store-release tail	(D)
 *
 * B pairs with C: the reader sees whole records. D pairs with A: nothing is
 * overwritten while it is read. A false tail spoils only the reader's own data.
 */
#include <linux/compiler.h>
#include <linux/errno.h>
#include <asm/barrier.h>

#include "kprof.h"
#include "ring.h"

/* Process context, once. Writers may already be trying. */
void kprof_ring_init(struct kprof_ring *ring, void *data, unsigned long size, u64 *head, u64 *tail)
{
	ring->data = data;
	ring->shared_head = head;
	ring->shared_tail = tail;
	/* Pairs with the acquire in ring_size(). */
	smp_store_release(&ring->size, size);
}

static unsigned long ring_size(const struct kprof_ring *ring)
{
	/* Pairs with the release in kprof_ring_init(). */
	return smp_load_acquire(&ring->size);
}

static __always_inline void leave(struct kprof_ring *ring)
{
	unsigned int nest = READ_ONCE(ring->nest);
	unsigned long head;

	barrier();
	if (nest > 1) {
		WRITE_ONCE(ring->nest, nest - 1);
		return;
	}

	for (;;) {
		head = local_read(&ring->reserved);
		/* B, for read(). */
		smp_store_release(&ring->head, head);
		/* B, for mmap(). */
		smp_store_release(ring->shared_head, head);
		barrier();
		WRITE_ONCE(ring->nest, 0);
		barrier();
		/* A writer that came just before nest fell has left the publishing to us. */
		if (likely(head == (unsigned long)local_read(&ring->reserved)))
			return;
		WRITE_ONCE(ring->nest, 1);
		barrier();
	}
}

/*
 * Any context. Returns room for size bytes, a multiple of 8, which must then be
 * committed; or NULL if the ring is full.
 */
void *kprof_ring_reserve(struct kprof_ring *ring, struct kprof_ring_claim *claim,
			 unsigned long size)
{
	unsigned long total = ring_size(ring);
	unsigned long pos, used;

	if (unlikely(size > total))
		return NULL;

	/* Need not be atomic: whoever interrupts this leaves it as it was. */
	WRITE_ONCE(ring->nest, READ_ONCE(ring->nest) + 1);
	barrier();

	do {
		/* A. Before pos is read, so that an honest tail is never ahead of it. */
		unsigned long tail = smp_load_acquire(ring->shared_tail);

		pos = local_read(&ring->reserved);
		used = pos - tail;
		if (unlikely(used > total - size)) {
			leave(ring);
			return NULL;
		}
	} while ((unsigned long)local_cmpxchg(&ring->reserved, pos, pos + size) != pos);

	claim->pos = pos;
	claim->size = size;
	claim->used = used;
	return ring->data + (pos & (total - 1));
}

/* Any context. Keeps the first size bytes of a reservation, and gives back the rest. */
void kprof_ring_commit(struct kprof_ring *ring, const struct kprof_ring_claim *claim,
		       unsigned long size)
{
	unsigned long end = claim->pos + claim->size;
	unsigned long cut = claim->pos + size;

	if (cut != end && (unsigned long)local_cmpxchg(&ring->reserved, end, cut) != end) {
		/* A nested writer's record lies behind ours. */
		struct kprof_record *pad = ring->data + (cut & (ring->size - 1));
		u64 *word = (u64 *)pad;
		unsigned long i;

		for (i = 0; i < (end - cut) / sizeof(*word); i++)
			word[i] = 0;
		pad->type = KPROF_RECORD_PAD;
		pad->size = end - cut;
	}
	leave(ring);
}

/* These may be called from any CPU. */
unsigned long kprof_ring_head(const struct kprof_ring *ring)
{
	/* C */
	return smp_load_acquire(&ring->head);
}

unsigned long kprof_ring_tail(const struct kprof_ring *ring)
{
	return ring_size(ring) ? READ_ONCE(*ring->shared_tail) : 0;
}

/* A false tail counts as a full ring, as it does for writers. */
unsigned long kprof_ring_unread(const struct kprof_ring *ring)
{
	unsigned long tail = kprof_ring_tail(ring);
	unsigned long unread = kprof_ring_head(ring) - tail;
	unsigned long size = ring_size(ring);

	return unread < size ? unread : size;
}

static bool is_ring_record(u16 type)
{
	return type >= KPROF_RECORD_PAD && type <= KPROF_RECORD_LOST;
}

/*
 * How many bytes of whole records from tail towards head fit in room. Returns
 * -EBADMSG if tail is not on a record.
 */
long kprof_ring_span(const struct kprof_ring *ring, unsigned long tail, unsigned long head,
		     unsigned long room)
{
	unsigned long unread = head - tail;
	unsigned long span = 0;

	if (unread > ring->size || tail % sizeof(u64))
		return -EBADMSG;

	while (span < unread) {
		const struct kprof_record *rec = ring->data + ((tail + span) & (ring->size - 1));
		unsigned long size = READ_ONCE(rec->size);

		if (!size || size % sizeof(u64) || size > unread - span ||
		    size > KPROF_MAX_RECORD || !is_ring_record(READ_ONCE(rec->type)))
			return -EBADMSG;
		if (size > room - span)
			break;
		span += size;
	}
	return span;
}

void kprof_ring_consume(struct kprof_ring *ring, unsigned long tail)
{
	/* D */
	smp_store_release(ring->shared_tail, tail);
}
