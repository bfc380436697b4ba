// SPDX-License-Identifier: GPL-2.0-only
/*
 * live [-n] [-l NAME] <RAW >RESOLVED: resolves records as they come, and as late as the recorder
 * gets them. -n is --no-runtimes. With -l, from the first thread of that name on it falls behind
 * until the checkpoint, and says so.
 */
#include <stdio.h>
#include <unistd.h>

#include "../names/put.h"
#include "util/array.h"

#define BATCH_NS (200 * NSEC_PER_MSEC)

static ARRAY(char) batch;

static void feed_batch(struct resolver *resolver)
{
	for (size_t at = 0; at < batch.n; at += ((struct kprof_record *)(batch.v + at))->size)
		resolver_feed(resolver, (struct kprof_record *)(batch.v + at));
	batch.n = 0;
}

int main(int argc, char **argv)
{
	struct kprof_output *out = kprof_output_open(STDOUT_FILENO, &error);
	struct resolver_options opts = { .device = -1, .sink = put, .ctx = out, .live = true };
	const struct kprof_record *rec;
	struct resolver *resolver;
	const char *late = NULL;
	struct kprof_input *in;
	uint64_t due = 0;
	int got = -1;

	for (int option; (option = getopt(argc, argv, "nl:")) > 0;) {
		opts.no_runtimes |= option == 'n';
		late = option == 'l' ? optarg : late;
	}
	resolver = resolver_new(&opts);
	in = kprof_input_open(STDIN_FILENO, &error);
	for (int count = 0; in && out && (got = kprof_input_next(in, &rec, &error)) > 0;) {
		if (rec->type == KPROF_RECORD_CHECKPOINT)
			break;
		array_append(&batch, (const char *)rec, rec->size);
		if (late && rec->type == KPROF_RECORD_TASK &&
		    !strcmp(((const struct kprof_task *)rec)->comm, late)) {
			fputs("behind\n", stderr);
			due = UINT64_MAX;
		}
		if (now_ns() < due)
			continue;
		feed_batch(resolver);
		if (!(++count % 5))
			resolver_flush(resolver, false);
		due = now_ns() + BATCH_NS;
	}
	if (got <= 0)
		errx(1, "%s", got ? error.text : "the input has no checkpoint");
	feed_batch(resolver);
	resolver_finish(resolver);
	put(out, rec);
	resolver_free(resolver);
	kprof_input_close(in);
	array_free(&batch);
	return kprof_output_close(out, &error);
}
