// SPDX-License-Identifier: GPL-2.0-only
/*
 * walkers <RAW >RESOLVED: resolves a copy of /dev/kprof with the walks on several threads, under
 * ThreadSanitizer. Prints how many walks were finished on those threads, and how many there were.
 */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "put.h"
#include "resolve/source.h"
#include "util/thread.h"

#define THREADS 4
#define BATCH	64

static struct resolver *resolver;
static struct kprof_trace *traces[BATCH];
static struct walk *walks[BATCH];
static size_t count, complete, total;

static void *walk_some(void *first)
{
	struct walker *walker = walker_new();

	for (size_t i = (uintptr_t)first; i < count; i += THREADS)
		walks[i] = resolver_walk(resolver, walker, traces[i]);
	walker_free(walker);
	return NULL;
}

static void resolve_batch(void)
{
	pthread_t threads[THREADS];

	if (!count)
		return;
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = thread_spawn(walk_some, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (size_t i = 0; i < count; i++) {
		complete += !walks[i]->is_incomplete;
		resolver_feed_walk(resolver, walks[i]);
		free(traces[i]);
	}
	total += count;
	count = 0;
}

int main(void)
{
	struct kprof_output *out = kprof_output_open(STDOUT_FILENO, &error);
	struct kprof_input *in = kprof_input_open(STDIN_FILENO, &error);
	const struct kprof_record *rec;
	int got = -1;

	resolver =
		resolver_new(&(struct resolver_options){ .device = -1, .sink = put, .ctx = out });
	while (in && out && (got = kprof_input_next(in, &rec, &error)) > 0) {
		if (rec->type != KPROF_RECORD_SAMPLE || count == BATCH)
			resolve_batch();
		if (rec->type == KPROF_RECORD_SAMPLE)
			traces[count++] = xmemdup(rec, rec->size);
		else
			resolver_feed(resolver, rec);
	}
	if (got)
		errx(1, "%s", error.text);
	resolve_batch();
	resolver_finish(resolver);
	resolver_free(resolver);
	kprof_input_close(in);
	fprintf(stderr, "%zu %zu\n", complete, total);
	return kprof_output_close(out, &error);
}
