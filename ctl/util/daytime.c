// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/daytime.h"

#define SECOND ((int64_t)NSEC_PER_SEC)
#define DAY    (86400 * SECOND)
/* In 2255, so that a few days more still fit. */
#define LATEST (9000000000 * SECOND)

char *text_clock(char out[48], const char *format, uint64_t unix_ns)
{
	time_t seconds = unix_ns / NSEC_PER_SEC;
	struct tm tm;
	size_t length = localtime_r(&seconds, &tm) ? strftime(out, 40, format, &tm) : 0;

	snprintf(out + length, 8, ".%03u", (unsigned int)(unix_ns % NSEC_PER_SEC / NSEC_PER_MSEC));
	return out;
}

bool daytime_is_meant(const char *text)
{
	return strchr(text, ':') || (isdigit((unsigned char)*text) && strchr(text, '-'));
}

/* These three return the rest of the text, or NULL. */
static const char *take_date(const char *text, struct daytime *time)
{
	struct tm tm = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &tm);
	int day = tm.tm_mday;
	time_t seconds;

	if (!rest)
		return text;
	/* timegm() turns 30 February into a day in March. */
	seconds = timegm(&tm);
	if (seconds < 0 || seconds > LATEST / SECOND || tm.tm_mday != day)
		return NULL;
	time->ns = seconds * SECOND;
	time->has_date = true;
	return rest + (toupper((unsigned char)*rest) == 'T');
}

static const char *take_clock(const char *text, struct daytime *time)
{
	struct tm tm = { 0 };
	const char *rest = strptime(text, "%H:%M", &tm);

	if (!rest)
		return time->has_date ? text : NULL;
	if (*rest == ':') {
		rest = strptime(rest, ":%S", &tm);
		if (rest && *rest == '.')
			for (int64_t unit = SECOND / 10; isdigit((unsigned char)*++rest);
			     unit /= 10)
				time->ns += (*rest - '0') * unit;
	}
	time->ns += ((tm.tm_hour * 60 + tm.tm_min) * 60 + tm.tm_sec) * SECOND;
	return rest;
}

static const char *take_zone(const char *text, struct daytime *time)
{
	struct tm tm = { 0 };

	text += strspn(text, " ");
	tzset();
	/* Reports print the name of the local zone. */
	if (!*text || !strcasecmp(text, tzname[0]) || !strcasecmp(text, tzname[1]))
		return "";
	text = strcasecmp(text, "UTC") ? strptime(text, "%z", &tm) : "";
	time->has_zone = true;
	time->zone_ns = tm.tm_gmtoff * SECOND;
	return text;
}

static bool parse(const char *text, struct daytime *time)
{
	*time = (struct daytime){ .given = *text };
	if (!time->given)
		return true;
	text = take_date(text, time);
	text = text ? take_clock(text, time) : NULL;
	text = text ? take_zone(text, time) : NULL;
	return text && !*text;
}

static void borrow(struct daytime *time, const struct daytime *other)
{
	if (!time->has_date)
		time->ns += other->ns / DAY * DAY * other->has_date;
	if (!time->has_zone) {
		time->has_zone = other->has_zone;
		time->zone_ns = other->zone_ns;
	}
}

int daytime_parse_range(const char *from_text, const char *to_text, struct daytime_range *range)
{
	struct daytime *from = &range->from, *to = &range->to;
	int64_t length;

	if (!parse(from_text, from) || !parse(to_text, to))
		return -EINVAL;
	if (!from->given || !to->given)
		return 0;
	borrow(from, to);
	borrow(to, from);
	length = (to->ns - to->zone_ns) - (from->ns - from->zone_ns);
	if (length > 0)
		return 0;

	/* 23:59,00:01 crosses midnight, but 14:05,14:03 is a slip. */
	if (length > -DAY / 2 || (from->has_date && to->has_date))
		return -ERANGE;
	if (to->has_date)
		from->ns -= DAY;
	else
		to->ns += DAY;
	return 0;
}

static int64_t local_zone_at(int64_t unix_ns)
{
	time_t seconds = unix_ns / SECOND;
	struct tm tm;

	return localtime_r(&seconds, &tm) ? tm.tm_gmtoff * SECOND : 0;
}

/* When clocks go back they show an hour twice: side is -1 for its first time, and 1 for its last. */
static int64_t instant_of(const struct daytime *time, int64_t day, int side)
{
	int64_t shown = time->ns + day * DAY;

	if (time->has_zone)
		return shown - time->zone_ns;
	return shown - local_zone_at(shown - local_zone_at(shown + side * DAY));
}

unsigned int daytime_place(const struct daytime_range *range, uint64_t first, uint64_t last,
			   uint64_t *from, uint64_t *to)
{
	const struct daytime *opens = range->from.given ? &range->from : &range->to;
	const struct daytime *closes = range->to.given ? &range->to : &range->from;
	int64_t begin = MIN(first, LATEST), finish = MIN(MAX(first, last), LATEST);
	bool dated = opens->has_date || closes->has_date;
	int64_t last_day = dated ? 0 : finish / DAY + 2;
	int64_t nearest = INT64_MAX, counted = INT64_MIN;
	unsigned int count = 0;

	for (int64_t day = dated ? 0 : begin / DAY - 2; day <= last_day; day++) {
		for (int side = -1; side <= 1; side += 2) {
			int64_t start = instant_of(opens, day, side);
			int64_t end = instant_of(closes, day, side);
			int64_t gap = MAX(start - finish, begin - end);

			if (!count && gap < nearest) {
				nearest = gap;
				*from = range->from.given ? MAX(start, 1) : 0;
				*to = range->to.given ? MAX(end, 1) : 0;
			}
			count += gap < 0 && start != counted;
			counted = start;
		}
	}
	return count;
}
