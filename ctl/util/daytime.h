/* SPDX-License-Identifier: GPL-2.0-only */
/* Clock times, as reports print them and as people type them: local, unless a zone is given. */
#ifndef UTIL_DAYTIME_H
#define UTIL_DAYTIME_H

#include "util/util.h"

/* Of a CLOCK_REALTIME, until the end of the block: "14:03:10.120", "2025-03-01 14:03:10.120". */
#define TEXT_CLOCK(unix_ns)	 text_clock(SCRATCH, "%T", unix_ns)
#define TEXT_DATE_CLOCK(unix_ns) text_clock(SCRATCH, "%F %T", unix_ns)
char *text_clock(char out[48], const char *format, uint64_t unix_ns);

/* What a clock on the wall shows, in nanoseconds since it showed 1970-01-01 or else midnight. */
struct daytime {
	int64_t ns;
	bool given, has_date;
	bool has_zone;
	int64_t zone_ns; /* east of UTC */
};

/* One end may be left out. */
struct daytime_range {
	struct daytime from, to;
};

/* Whether text is meant as a clock time or a date, and not as a length of time. */
bool daytime_is_meant(const char *text);

/*
 * Each end is empty, or is [YYYY-MM-DD] [HH:MM[:SS[.FRACTION]]] [ZONE]. A date or a zone on one end
 * serves both. Returns 0, -EINVAL, or -ERANGE if the range does not end after it starts.
 */
int daytime_parse_range(const char *from, const char *to, struct daytime_range *range);

/*
 * Places a range at its first occurrence between first and last, or else at the nearest. An end that
 * was left out becomes 0. All four are CLOCK_REALTIME. Returns how often it occurs between them.
 */
unsigned int daytime_place(const struct daytime_range *range, uint64_t first, uint64_t last,
			   uint64_t *from, uint64_t *to);

#endif /* UTIL_DAYTIME_H */
