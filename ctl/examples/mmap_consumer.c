// SPDX-License-Identifier: GPL-2.0-only
/*
 * Counts the default capture's samples on each CPU, reading the rings in place.
 *
 *	profctl start --all; mmap_consumer & sleep 1; profctl stop
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <kprof.h>

struct mapped_ring {
	const struct kprof_ring_head *head; /* NULL while the CPU has no ring */
	struct kprof_ring_tail *tail;
	const char *data;
	__u64 seen_head, samples, lost;
};

static void map_ring(struct mapped_ring *ring, int fd, __u32 cpu, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *map = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, KPROF_MMAP_RING(cpu));

	if (map == MAP_FAILED && errno == ENXIO)
		return;
	ring->tail = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, KPROF_MMAP_TAIL(cpu));
	if (map == MAP_FAILED || ring->tail == MAP_FAILED)
		err(1, "mmap");
	ring->head = (const void *)map;
	ring->data = map + page;
}

static void consume(struct mapped_ring *ring, size_t size)
{
	__u64 tail = ring->tail->tail;

	while (tail < ring->seen_head) {
		/* The data is mapped twice over, so a record is never in two pieces. */
		const struct kprof_record *rec = (const void *)(ring->data + (tail & (size - 1)));

		if (rec->type == KPROF_RECORD_SAMPLE)
			ring->samples++;
		else if (rec->type == KPROF_RECORD_LOST)
			ring->lost += ((const struct kprof_lost *)rec)->records;
		tail += rec->size;
	}
	__atomic_store_n(&ring->tail->tail, tail, __ATOMIC_RELEASE);
}

/* Descriptions, totals and the end come by read(). Returns whether the capture is over. */
static int read_the_rest(int fd)
{
	static char buffer[KPROF_MAX_RECORD];
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		;
	if (size && errno != EAGAIN)
		err(1, "read");
	return !size;
}

int main(void)
{
	struct kprof_attach attach = { .name = KPROF_DEFAULT_NAME, .flags = KPROF_ATTACH_NO_RINGS };
	int fd = open(KPROF_DEVICE, O_RDWR | O_NONBLOCK);
	struct kprof_header header;
	struct mapped_ring *rings;

	if (fd < 0 || ioctl(fd, KPROF_IOC_ATTACH, &attach) || ioctl(fd, KPROF_IOC_HEADER, &header))
		err(1, KPROF_DEVICE);
	rings = calloc(header.nr_cpus, sizeof(*rings));
	if (!rings)
		err(1, "calloc");

	/* The heads may have moved just before the end, so go round once more after it. */
	for (int ends = 0; ends < 2;) {
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
		for (__u32 cpu = 0; cpu < header.nr_cpus; cpu++) {
			struct mapped_ring *ring = &rings[cpu];

			if (!ring->head)
				map_ring(ring, fd, cpu, header.ring_size);
			if (ring->head)
				ring->seen_head = __atomic_load_n(&ring->head->head,
								  __ATOMIC_ACQUIRE);
		}
		ends += read_the_rest(fd);
		for (__u32 cpu = 0; cpu < header.nr_cpus; cpu++)
			if (rings[cpu].head)
				consume(&rings[cpu], header.ring_size);
	}

	for (__u32 cpu = 0; cpu < header.nr_cpus; cpu++)
		printf("cpu %u samples %llu lost %llu\n", cpu, rings[cpu].samples, rings[cpu].lost);
	free(rings);
	return 0;
}
