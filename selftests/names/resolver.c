// SPDX-License-Identifier: GPL-2.0-only
/* resolver <RAW >COOKED: names a copy of /dev/kprof here and now, as the recorder would have. */
#include <err.h>
#include <unistd.h>

#include "resolve/resolver.h"

static struct kprof_error error;

static int put(void *out, const struct kprof_record *rec)
{
	struct kprof_info info = { { KPROF_RECORD_INFO, 0, sizeof(info) },
				   KPROF_RECORDING_VERSION,
				   0 };

	if (kprof_output_write(out, rec, &error) ||
	    (rec->type == KPROF_RECORD_HEADER && kprof_output_write(out, &info.rec, &error)))
		errx(1, "%s", error.text);
	return 0;
}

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
