// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "recorder/queue.h"
#include "util/log.h"

#define MAX_SPARES 2

void queue_init(struct queue *queue)
{
	*queue = (struct queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
}

static void unmap_all(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		munmap(chunk, sizeof(*chunk));
	}
}

void queue_destroy(struct queue *queue)
{
	unmap_all(queue->first);
	unmap_all(queue->spares);
}

struct chunk *queue_borrow(struct queue *queue)
{
	struct chunk *chunk;

	pthread_mutex_lock(&queue->lock);
	chunk = queue->spares;
	if (chunk) {
		queue->spares = chunk->next;
		queue->nr_spares--;
	}
	pthread_mutex_unlock(&queue->lock);

	/* Not from malloc(), which would keep the memory of a backlog for ever. */
	if (!chunk)
		chunk = mmap(NULL, sizeof(*chunk), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (chunk == MAP_FAILED)
		die("out of memory");
	chunk->next = NULL;
	chunk->used = 0;
	return chunk;
}

void queue_give_back(struct queue *queue, struct chunk *chunk)
{
	chunk->next = NULL;
	pthread_mutex_lock(&queue->lock);
	if (queue->nr_spares < MAX_SPARES) {
		chunk->next = queue->spares;
		queue->spares = chunk;
		queue->nr_spares++;
		chunk = NULL;
	}
	pthread_mutex_unlock(&queue->lock);
	unmap_all(chunk);
}

void queue_push(struct queue *queue, struct chunk *chunk)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->length == QUEUE_LENGTH && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->lock);
	if (!queue->closed) {
		*(queue->length++ ? &queue->last->next : &queue->first) = chunk;
		queue->last = chunk;
		chunk = NULL;
	}
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
	unmap_all(chunk);
}

size_t queue_length(struct queue *queue)
{
	size_t length;

	pthread_mutex_lock(&queue->lock);
	length = queue->length;
	pthread_mutex_unlock(&queue->lock);
	return length;
}

bool queue_pop(struct queue *queue, uint64_t deadline, struct chunk **chunk)
{
	struct timespec until = timespec_of(deadline);
	bool open;

	pthread_mutex_lock(&queue->lock);
	while (!queue->length && !queue->closed &&
	       !pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &until))
		;
	*chunk = queue->first;
	if (*chunk) {
		queue->first = (*chunk)->next;
		queue->length--;
		pthread_cond_broadcast(&queue->changed);
	}
	open = *chunk || !queue->closed;
	pthread_mutex_unlock(&queue->lock);
	return open;
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}
