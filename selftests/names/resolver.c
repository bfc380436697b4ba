// SPDX-License-Identifier: GPL-2.0-only
/* resolver <RAW >RESOLVED: names a copy of /dev/kprof here and now, as the recorder would have. */
#include <err.h>
#include <unistd.h>

#include "put.h"

int main(void)
{
	struct kprof_output *out = kprof_output_open(STDOUT_FILENO, &error);
	struct kprof_input *in = kprof_input_open(STDIN_FILENO, &error);
	struct resolver *resolver =
		resolver_new(&(struct resolver_options){ .device = -1, .sink = put, .ctx = out });
	const struct kprof_record *rec;
	int got = -1;

	while (in && out && (got = kprof_input_next(in, &rec, &error)) > 0)
		resolver_feed(resolver, rec);
	if (got)
		errx(1, "%s", error.text);
	resolver_flush(resolver, true);
	resolver_free(resolver);
	kprof_input_close(in);
	return kprof_output_close(out, &error);
}
