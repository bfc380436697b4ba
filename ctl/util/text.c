// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

/* The length of the character at s if it may be shown, else 0. */
static size_t printable_length(const unsigned char *s)
{
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	size_t length;
	uint32_t c;

	if (*s < 0x80)
		return *s >= ' ' && *s != 0x7f;
	if (*s < 0xc0 || *s > 0xf4)
		return 0;

	length = *s < 0xe0 ? 2 : *s < 0xf0 ? 3 : 4;
	c = *s & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (s[i] & 0x3f);
	}
	/* Overlong forms and C1 controls; surrogates; what XML forbids. */
	if (c < lowest[length] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff) || c == 0xfffe ||
	    c == 0xffff)
		return 0;
	/* Line separators, and what reorders the text around it. */
	if ((c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069))
		return 0;
	return length;
}

char *text_safe(char *out, size_t size, const char *name)
{
	const unsigned char *s = (const unsigned char *)name;
	size_t used = 0;

	while (*s) {
		size_t length = printable_length(s);

		if (used + (length ?: 4) >= size)
			break;
		if (length) {
			memcpy(out + used, s, length);
			used += length;
			s += length;
		} else {
			used += sprintf(out + used, "\\x%02x", *s++);
		}
	}
	out[used] = '\0';
	return out;
}

char *text_safe_dup(const char *name)
{
	size_t size = 4 * strlen(name) + 1;
	char *safe = text_safe(xmalloc(size), size, name);

	return xrealloc(safe, strlen(safe) + 1);
}

void text_safe_print(FILE *file, const char *name)
{
	char *safe = text_safe_dup(name);

	fputs(safe, file);
	free(safe);
}

void text_append(char **text, const char *format, ...)
{
	size_t used = *text ? strlen(*text) : 0, more;
	va_list args;

	va_start(args, format);
	more = vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);
	*text = xrealloc(*text, used + more);
	va_start(args, format);
	vsnprintf(*text + used, more, format, args);
	va_end(args);
}

char *text_time(char out[32], uint64_t ns)
{
	if (ns >= 9995 * NSEC_PER_SEC / 10000)
		snprintf(out, 32, "%.2f s", ns / 1e9);
	else if (ns >= 9995 * NSEC_PER_MSEC / 10000 || !ns)
		snprintf(out, 32, "%.3g ms", ns / 1e6);
	else
		snprintf(out, 32, "%.3g us", ns / 1e3);
	return out;
}

char *text_size(char out[32], uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double value = bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit < ARRAY_SIZE(units) - 1; unit++)
		value /= 1024;
	snprintf(out, 32, "%.*f %s", value != (uint64_t)value, value, units[unit]);
	return out;
}
