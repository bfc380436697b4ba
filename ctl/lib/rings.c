// SPDX-License-Identifier: LGPL-2.1-or-later
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "rings.h"

struct ring {
	struct kprof_ring_head *head; /* NULL while the CPU has no ring */
	struct kprof_ring_tail *tail;
};

struct kprof_rings {
	int fd;
	size_t page_size, ring_size;
	time_t looked_at;
	__u32 nr_cpus, nr_spans;
	struct kprof_span *spans;
	struct ring of_cpu[];
};

static size_t mapping_size(const struct kprof_rings *rings)
{
	return rings->page_size + 2 * rings->ring_size;
}

struct kprof_rings *kprof_rings_open(int fd, struct kprof_error *err)
{
	struct kprof_header header;
	struct kprof_rings *rings;

	if (ioctl(fd, KPROF_IOC_HEADER, &header)) {
		kprof_fail(err, errno, "cannot get the capture's header: %m");
		return NULL;
	}
	rings = calloc(1, sizeof(*rings) + header.nr_cpus * sizeof(*rings->of_cpu));
	if (rings)
		rings->spans = calloc(header.nr_cpus, sizeof(*rings->spans));
	if (!rings || !rings->spans) {
		free(rings);
		kprof_fail(err, ENOMEM, "out of memory");
		return NULL;
	}
	rings->fd = fd;
	rings->page_size = sysconf(_SC_PAGESIZE);
	rings->ring_size = header.ring_size;
	rings->nr_cpus = header.nr_cpus;
	return rings;
}

void kprof_rings_close(struct kprof_rings *rings)
{
	if (!rings)
		return;
	for (__u32 cpu = 0; cpu < rings->nr_cpus; cpu++) {
		if (rings->of_cpu[cpu].head) {
			munmap(rings->of_cpu[cpu].head, mapping_size(rings));
			munmap(rings->of_cpu[cpu].tail, rings->page_size);
		}
	}
	free(rings->spans);
	free(rings);
}

static int map_ring(struct kprof_rings *rings, __u32 cpu, struct kprof_error *err)
{
	void *head, *tail;

	tail = mmap(NULL, rings->page_size, PROT_READ | PROT_WRITE, MAP_SHARED, rings->fd,
		    KPROF_MMAP_TAIL(cpu));
	if (tail == MAP_FAILED && errno == ENXIO)
		return 0;
	if (tail == MAP_FAILED)
		goto fail;
	head = mmap(NULL, mapping_size(rings), PROT_READ, MAP_SHARED, rings->fd,
		    KPROF_MMAP_RING(cpu));
	if (head == MAP_FAILED)
		goto unmap_tail;
	rings->of_cpu[cpu] = (struct ring){ head, tail };
	return 0;

unmap_tail:
	munmap(tail, rings->page_size);
fail:
	return kprof_fail(err, errno, "cannot map the ring of CPU %u: %m", cpu);
}

int kprof_rings_peek(struct kprof_rings *rings, bool look_again, const struct kprof_span **spans,
		     struct kprof_error *err)
{
	time_t now = time(NULL);

	look_again |= now != rings->looked_at;
	rings->looked_at = now;
	rings->nr_spans = 0;

	for (__u32 cpu = 0; cpu < rings->nr_cpus; cpu++) {
		const struct ring *ring = &rings->of_cpu[cpu];
		__u64 head, tail;

		if (!ring->head && look_again && map_ring(rings, cpu, err))
			return -1;
		if (!ring->head)
			continue;
		/* Pairs with the module's release of the head, after it wrote the records. */
		head = __atomic_load_n(&ring->head->head, __ATOMIC_ACQUIRE);
		tail = ring->tail->tail;
		if (head - tail > rings->ring_size)
			return kprof_fail(err, EBADMSG, "the tail of CPU %u's ring is damaged",
					  cpu);
		if (head != tail)
			rings->spans[rings->nr_spans++] = (struct kprof_span){
				.data = (char *)ring->head + rings->page_size +
					(tail & (rings->ring_size - 1)),
				.size = head - tail,
				.cpu = cpu,
			};
	}
	*spans = rings->spans;
	return rings->nr_spans;
}

void kprof_rings_release(struct kprof_rings *rings)
{
	for (__u32 i = 0; i < rings->nr_spans; i++) {
		struct kprof_ring_tail *tail = rings->of_cpu[rings->spans[i].cpu].tail;

		/* Pairs with the module's load of the tail, before it writes over the records. */
		__atomic_store_n(&tail->tail, tail->tail + rings->spans[i].size, __ATOMIC_RELEASE);
	}
	rings->nr_spans = 0;
}
