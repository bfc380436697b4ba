/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of events, as perf spells them. */
#ifndef UTIL_EVENT_H
#define UTIL_EVENT_H

#include "kprof.h"
#include "util/util.h"

#define EVENT_NAME_SIZE 48

/* "cycles", "LLC-load-misses:u", "r01c2". Leaves the rate 0. Returns 0 or -EINVAL. */
int event_parse(const char *name, struct kprof_event *event);

/* The name that event_parse() takes, with any :u or :k. Returns out. */
char *event_name(char out[EVENT_NAME_SIZE], const struct kprof_event *event);
/* The same, lasting until the end of the enclosing block. */
#define EVENT_NAME(event) event_name(SCRATCH, event)

/* A name with _ for all but letters and digits, as servers need: "page_faults". */
void event_identifier(char out[EVENT_NAME_SIZE], const char *name);

/* The events that have a name, for index 0, 1, 2, ...; false past the last. */
bool event_at(size_t index, struct kprof_event *event);
/* The name of that event, until the next call; NULL past the last. */
const char *event_name_at(size_t index);

/* Whether it shared its counter, and so missed over 1% of the time. */
static inline bool event_was_multiplexed(const struct kprof_event_stats *stats)
{
	return stats->running_ns < stats->enabled_ns - stats->enabled_ns / 100;
}

#endif /* UTIL_EVENT_H */
