// SPDX-License-Identifier: GPL-2.0-only
/*
 * resolver [MS] <RAW >RESOLVED: names a copy of /dev/kprof here and now, as the recorder would
 * have. With MS it is live: RAW is still being written, and is read every so many milliseconds.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "put.h"
#include "util/util.h"

int main(int argc, char **argv)
{
	struct kprof_output *out = kprof_output_open(STDOUT_FILENO, &error);
	struct kprof_input *in = kprof_input_open(STDIN_FILENO, &error);
	int device = argc > 1 ? open("/dev/null", O_RDONLY) : -1, got = -1;
	struct resolver *resolver = resolver_new(&(struct resolver_options){ .device = device,
									     .sink = put,
									     .ctx = out });
	const struct kprof_record *rec;
	uint64_t woken = 0;

	while (in && out && (got = kprof_input_next(in, &rec, &error)) > 0) {
		if (argc > 1 && rec->type == KPROF_RECORD_SAMPLE &&
		    ((const struct kprof_trace *)rec)->time > woken) {
			resolver_flush(resolver, false);
			usleep(atoi(argv[1]) * 1000);
			woken = now_ns();
		}
		resolver_feed(resolver, rec);
	}
	if (got)
		errx(1, "%s", error.text);
	resolver_finish(resolver);
	resolver_free(resolver);
	kprof_input_close(in);
	return kprof_output_close(out, &error);
}
