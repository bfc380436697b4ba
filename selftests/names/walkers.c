// SPDX-License-Identifier: GPL-2.0-only
/*
 * walkers <RAW >RESOLVED: resolves a copy of /dev/kprof as a recorder does that is far behind, under
 * ThreadSanitizer. Prints how many walks were finished on other threads, and how many there were.
 */
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "put.h"
#include "resolve/walk.h"

#define THREADS 4
#define CHUNK	(1 << 18)

static atomic_size_t elsewhere, total;

__typeof__(walk_find_stack) __real_walk_find_stack, __wrap_walk_find_stack;

size_t __wrap_walk_find_stack(struct walker *walker, const struct walk *walk, size_t count,
			      uint32_t *stack)
{
	/* Relaxed, so as to hide no race. The pause gives the others a turn on a busy machine. */
	if (gettid() != getpid())
		atomic_fetch_add_explicit(&elsewhere, 1, memory_order_relaxed);
	else
		usleep(100);
	atomic_fetch_add_explicit(&total, 1, memory_order_relaxed);
	return __real_walk_find_stack(walker, walk, count, stack);
}

static void feed(struct resolver *resolver, const char *at, const char *end)
{
	resolver_look_ahead(resolver, end, THREADS);
	for (; at < end; at += ((const struct kprof_record *)at)->size)
		resolver_feed(resolver, (const struct kprof_record *)at);
}

int main(void)
{
	struct kprof_output *out = kprof_output_open(STDOUT_FILENO, &error);
	struct kprof_input *in = kprof_input_open(STDIN_FILENO, &error);
	struct resolver *resolver =
		resolver_new(&(struct resolver_options){ .device = -1, .sink = put, .ctx = out });
	const struct kprof_record *rec;
	ARRAY(char) chunk = { 0 };
	int got = -1;

	while (in && out && (got = kprof_input_next(in, &rec, &error)) > 0) {
		array_append(&chunk, (const char *)rec, rec->size);
		if (chunk.n < CHUNK)
			continue;
		feed(resolver, chunk.v, chunk.v + chunk.n);
		chunk.n = 0;
	}
	if (got)
		errx(1, "%s", error.text);
	feed(resolver, chunk.v, chunk.v + chunk.n);
	resolver_finish(resolver);
	resolver_free(resolver);
	kprof_input_close(in);
	array_free(&chunk);
	fprintf(stderr, "%zu %zu\n", (size_t)elsewhere, (size_t)total);
	return kprof_output_close(out, &error);
}
