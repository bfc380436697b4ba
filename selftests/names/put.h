/* SPDX-License-Identifier: GPL-2.0-only */
/* A resolver_sink that writes a recording to a struct kprof_output, or exits. */
#ifndef NAMES_PUT_H
#define NAMES_PUT_H

#include <err.h>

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

#endif /* NAMES_PUT_H */
