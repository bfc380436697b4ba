/* SPDX-License-Identifier: GPL-2.0-only */
/* What a capture missed, and the cure: the one wording, for the recorder, status and reports. */
#ifndef PROFILE_WARNINGS_H
#define PROFILE_WARNINGS_H

#include "kprof.h"
#include "util/util.h"

enum warning_level {
	WARNING_DETAIL, /* routine on a busy machine: the recorder does not print it */
	WARNING_NOTE, /* the totals are right, but some stacks are poorer */
	WARNING_LOSS, /* time or names are missing */
};

struct warning {
	unsigned int id; /* of its row: the same in each call for one capture */
	enum warning_level level;
	const char *text; /* whole sentences; valid only during the call */
};

typedef void (*warning_fn)(void *ctx, const struct warning *warning);

/*
 * Calls fn with each warning that these counters call for. An event that has not fired is
 * reported only if the recording has ended.
 */
void warnings_of_capture(const struct kprof_header *header, const struct kprof_stats *stats,
			 bool ended, warning_fn fn, void *ctx);

/* The same for what the kernel does not let the module see: lacks is KPROF_LACKS_*. */
void warnings_of_kernel(uint64_t lacks, warning_fn fn, void *ctx);

/* These two are about a recording, which may be part of a capture. The caller frees the text. */
char *warning_of_lost_records(uint64_t records, uint64_t ns);
/* ns is how long the threads ran or, without on_cpu, how long they waited. */
char *warning_of_no_samples(bool had_threads, bool on_cpu, uint64_t ns);

#endif /* PROFILE_WARNINGS_H */
