// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "util/alloc.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/text.h"

struct unit {
	const char *names; /* each has a blank on both sides */
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ " ns nsec ", 1 },
	{ " us usec ", NSEC_PER_USEC },
	{ " ms msec ", NSEC_PER_MSEC },
	{ " s sec secs second seconds ", NSEC_PER_SEC },
	{ " m min mins minute minutes ", 60 * NSEC_PER_SEC },
	{ " h hr hour hours ", 3600 * NSEC_PER_SEC },
	{ " d day days ", 86400 * NSEC_PER_SEC },
	{ 0 },
};

static const struct unit size_units[] = {
	{ " b ", 1 },
	{ " k kb kib ", 1ULL << 10 },
	{ " m mb mib ", 1ULL << 20 },
	{ " g gb gib ", 1ULL << 30 },
	{ " t tb tib ", 1ULL << 40 },
	{ 0 },
};

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

int parse_number(const char *text, uint64_t *value)
{
	char *end;

	text = skip_blanks(text);
	if (!isdigit((unsigned char)*text))
		return -EINVAL;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return *skip_blanks(end) ? -EINVAL : -errno;
}

/* Consumes a unit from *text. Returns its scale: bare if there is none, 0 if it is unknown. */
static uint64_t take_unit(const char **text, const struct unit *units, uint64_t bare)
{
	char word[16] = " ";
	size_t length = 1;

	for (; isalpha((unsigned char)**text) && length < sizeof(word) - 2; (*text)++)
		word[length++] = tolower((unsigned char)**text);
	if (length == 1)
		return bare;
	word[length] = ' ';
	while (units->names && !strstr(units->names, word))
		units++;
	return units->scale;
}

/* Consumes "1.5 unit" from *text. Not strtod(), which follows the locale and takes "inf". */
static int take_quantity(const char **text, const struct unit *units, uint64_t bare,
			 uint64_t *value)
{
	const char *s = skip_blanks(*text);
	bool point = false, digits = false;
	double number = 0, divisor = 1;
	uint64_t scale;

	for (; isdigit((unsigned char)*s) || (*s == '.' && !point); s++) {
		if (*s == '.') {
			point = true;
			continue;
		}
		number = number * 10 + (*s - '0');
		divisor *= point ? 10 : 1;
		digits = true;
	}
	s = skip_blanks(s);
	scale = take_unit(&s, units, bare);
	if (!digits || !scale)
		return -EINVAL;
	number = number * scale / divisor + 0.5;
	if (!(number < 0x1p64))
		return -ERANGE;
	*value = number;
	*text = skip_blanks(s);
	return 0;
}

int parse_time(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	*ns = 0;
	do {
		uint64_t part;
		int err = take_quantity(&text, time_units, unit_ns, &part);

		if (err)
			return err;
		if (__builtin_add_overflow(*ns, part, ns))
			return -ERANGE;
		/* In "1h30m" each part has a unit; "1 2" and "1.2.3" are mistakes. */
		if (*text && !isalpha((unsigned char)text[-1]) &&
		    !(text[-1] == ' ' && isalpha((unsigned char)text[-2])))
			return -EINVAL;
		unit_ns = 0;
	} while (*text);
	return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
	return take_quantity(&text, size_units, 1, bytes) ?: *text ? -EINVAL : 0;
}

char *list_next(char **list)
{
	char *item = strsep(list, ","), *end;

	if (!item)
		return NULL;
	item += skip_blanks(item) - item;
	for (end = item + strlen(item); end > item && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return item;
}

int parse_cpus(const char *text, bool cpus[PARSE_MAX_CPUS])
{
	char *copy = xstrdup(text), *list = copy, *item;
	int err = 0;

	while (!err && (item = list_next(&list))) {
		const char *from = strsep(&item, "-");
		uint64_t first = 0, last = 0;

		err = parse_number(from, &first) ?: parse_number(item ?: from, &last);
		if (!err && first > last)
			err = -EINVAL;
		if (!err && last >= PARSE_MAX_CPUS)
			err = -ERANGE;
		while (!err && first <= last)
			cpus[first++] = true;
	}
	free(copy);
	return err;
}

uint64_t option_number(const char *option, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value = 0;

	if (parse_number(text, &value) || value < min || value > max)
		die_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			  option, min, max, text);
	return value;
}

uint64_t option_time(const char *option, const char *text, uint64_t unit_ns, uint64_t min,
		     uint64_t max)
{
	uint64_t ns = 0;
	int err = parse_time(text, unit_ns, &ns);

	if (err == -EINVAL)
		die_usage("%s takes %s, or a time with a unit such as 250ms or 2m, not '%s'",
			  option, unit_ns == NSEC_PER_MSEC ? "milliseconds" : "seconds", text);
	if (err || ns > max)
		die_usage("%s takes at most %s, not '%s'", option, TEXT_TIME(max), text);
	if (ns < min)
		die_usage("%s takes at least %s, not '%s'", option, TEXT_TIME(min), text);
	return ns;
}

uint64_t option_size(const char *option, const char *text, uint64_t min, uint64_t max)
{
	uint64_t bytes = 0;
	int err = parse_size(text, &bytes);

	if (err == -EINVAL)
		die_usage("%s takes a size such as 64K or 16M, not '%s'", option, text);
	if (err || bytes < min || bytes > max)
		die_usage("%s takes from %s to %s, not '%s'", option, TEXT_SIZE(min),
			  TEXT_SIZE(max), text);
	return bytes;
}

void option_cpus(const char *option, const char *text, bool cpus[PARSE_MAX_CPUS])
{
	if (parse_cpus(text, cpus))
		die_usage("%s takes CPU numbers below %d, as in 0-3,8, not '%s'", option,
			  PARSE_MAX_CPUS, text);
}
