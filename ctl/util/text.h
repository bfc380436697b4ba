/* SPDX-License-Identifier: GPL-2.0-only */
/* Text for people to read. */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include <stdio.h>

#include "util/util.h"

/*
 * Copies a name that may hold any byte as valid UTF-8 that cannot control a terminal:
 * each byte of a control character, of a bidirectional override or of a broken
 * sequence becomes \xNN. Cuts between characters to fit. Returns out.
 */
char *text_safe(char *out, size_t size, const char *name);
/* The same without a length limit: as an allocated string, and printed to a file. */
char *text_safe_dup(const char *name);
void text_safe_print(FILE *file, const char *name);

/* These last until the end of the enclosing block: "1.50 s", "250 ms"; "3.2 MiB". */
#define TEXT_TIME(ns)	 text_time(SCRATCH, ns)
#define TEXT_SIZE(bytes) text_size(SCRATCH, bytes)
char *text_time(char out[32], uint64_t ns);
char *text_size(char out[32], uint64_t bytes);

/* Adds to an allocated string, which may be NULL. */
__printf(2, 3) void text_append(char **text, const char *format, ...);

/* "s", unless count is 1. */
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif /* UTIL_TEXT_H */
