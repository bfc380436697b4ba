/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A survey is all the work on a trace that only reads: its walk, and the part of its stack that has
 * a number already. So while the resolver is behind, the next traces are surveyed on several threads.
 */
#ifndef RESOLVE_SURVEY_H
#define RESOLVE_SURVEY_H

#include "resolve/walk.h"

struct trace_survey {
	struct walk walk; /* without the user frames, if they were remembered */
	uint32_t stack;
	size_t nr_numbered; /* of the walk's frames, in that stack */
	uint8_t flags; /* KPROF_SITE_* */
	uint64_t key; /* if the user frames are to be remembered; no others are numbered then */
};

struct surveyor;

struct surveyor *surveyor_new(struct walk_context *context);
void surveyor_free(struct surveyor *surveyor);
/* See resolver_look_ahead(). */
void surveyor_look_ahead(struct surveyor *surveyor, const void *end, unsigned int threads);
/* Before a flush or a restart. */
void surveyor_forget(struct surveyor *surveyor);

/* It lasts until the next of these calls. */
struct trace_survey *survey_take(struct surveyor *surveyor, const struct kprof_trace *trace);
/* After a load for an incomplete walk. */
void survey_again(struct surveyor *surveyor, struct trace_survey *survey);
/* Once its user frames are numbered. */
void survey_remember(struct surveyor *surveyor, const struct trace_survey *survey);

/* The WAIT, if the trace is one that is for a lock with an address. */
static inline const struct kprof_wait *lock_wait_of(const struct kprof_trace *trace)
{
	const struct kprof_wait *wait = (const void *)trace;

	return trace->rec.type == KPROF_RECORD_WAIT && wait->lock ? wait : NULL;
}

#endif /* RESOLVE_SURVEY_H */
