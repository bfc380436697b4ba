/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries chunks of records from one thread to another, and holds a bounded number. */
#ifndef RECORDER_QUEUE_H
#define RECORDER_QUEUE_H

#include "util/thread.h"
#include "util/util.h"

#define CHUNK_SIZE   (1 << 20)
#define QUEUE_LENGTH 16

struct chunk {
	struct chunk *next;
	size_t used;

	_Alignas(8) char data[CHUNK_SIZE];
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct chunk *first, *last, *spares;
	size_t length, nr_spares;
	bool closed;
};

void queue_init(struct queue *queue);
void queue_destroy(struct queue *queue);

/* An empty chunk, to push or to give back. */
struct chunk *queue_borrow(struct queue *queue);
void queue_give_back(struct queue *queue, struct chunk *chunk);

/* Waits while the queue is full. Once it is closed, the chunk is dropped. */
void queue_push(struct queue *queue, struct chunk *chunk);
size_t queue_length(struct queue *queue);

/* Gives the oldest chunk, or NULL at the deadline. Returns false once closed and empty. */
bool queue_pop(struct queue *queue, uint64_t deadline, struct chunk **chunk);

/* Either side may close it. */
void queue_close(struct queue *queue);

#endif /* RECORDER_QUEUE_H */
