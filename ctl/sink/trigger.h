/* SPDX-License-Identifier: GPL-2.0-only */
/* --dump-on-wait: finds long waits in each window, and says when the flight recorder should dump. */
#ifndef SINK_TRIGGER_H
#define SINK_TRIGGER_H

#include "util/map.h"
#include "util/options.h"

struct trigger_options {
	uint64_t min_ns; /* 0 if there is no trigger */
	unsigned int causes; /* a bit for each enum profile_cause; 0 for all */
};

/* For the option's row: these read TIME[,CAUSE...] into trigger_options, and list the causes. */
void trigger_parse(void *options, const struct option_row *row, const char *text);
const char *trigger_cause_at(size_t index);

/* The caller sets the first two members, and the rest start as zero. */
struct trigger {
	struct trigger_options opts;
	uint64_t spacing_ns; /* the least time between two dumps that it asks for */

	struct map open_waits; /* those of the last window that count, by TID */
	struct map open_stalls; /* the keys of those among them that are long enough */

	/* What has happened since the last dump. */
	char *reason;
	uint64_t longest_ns;
	size_t nr_waits;

	uint64_t quiet_until; /* in the records' time */
};

/* How long a window may be, if an unfinished wait is to be seen in time. */
uint64_t trigger_window_ns(const struct trigger_options *opts);

/* Reads a resolved window from fd's position. If it cannot, it warns. */
void trigger_scan(struct trigger *trigger, int fd);

/* Whether a dump is wanted at this time of the records. One that comes too soon stays wanted. */
static inline bool trigger_is_due(const struct trigger *trigger, uint64_t time)
{
	return trigger->reason && time >= trigger->quiet_until;
}

/* Call it for any dump. Returns a clause on the waits since the last, allocated; or NULL. */
char *trigger_take_reason(struct trigger *trigger, uint64_t time);

void trigger_free(struct trigger *trigger);

#endif /* SINK_TRIGGER_H */
