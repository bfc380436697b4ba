// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mapped.h"

int mapped_open(struct mapped *ring, const struct stream *s, int cpu)
{
	size_t page = getpagesize();
	int err;

	ring->size = s->header->ring_size;
	ring->head = mmap(NULL, page + 2 * ring->size, PROT_READ, MAP_SHARED, s->fd,
			  KPROF_MMAP_RING(cpu));
	if (ring->head == MAP_FAILED)
		return -errno;
	ring->data = (const char *)ring->head + page;
	ring->tail = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, s->fd,
			  KPROF_MMAP_TAIL(cpu));
	if (ring->tail != MAP_FAILED)
		return 0;
	err = -errno;
	munmap((void *)ring->head, page + 2 * ring->size);
	return err;
}

void mapped_close(struct mapped *ring)
{
	munmap((void *)ring->head, getpagesize() + 2 * ring->size);
	munmap(ring->tail, getpagesize());
}

uint64_t mapped_head(const struct mapped *ring)
{
	return __atomic_load_n(&ring->head->head, __ATOMIC_ACQUIRE);
}

void mapped_consume(struct stream *s, struct mapped *rings, size_t count)
{
	uint64_t heads[count];

	for (size_t i = 0; i < count; i++)
		heads[i] = mapped_head(&rings[i]);
	stream_read(s);
	for (size_t i = 0; i < count; i++) {
		uint64_t tail = rings[i].tail->tail;

		if (heads[i] - tail > rings[i].size)
			die("the head is at %lu and the tail at %lu", heads[i], tail);
		stream_add(s, rings[i].data + (tail & (rings[i].size - 1)), heads[i] - tail);
		__atomic_store_n(&rings[i].tail->tail, heads[i], __ATOMIC_RELEASE);
	}
}
