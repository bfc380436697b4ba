/* SPDX-License-Identifier: GPL-2.0-only */
/* Values as people type them. Blanks around a value or before its unit are ignored. */
#ifndef UTIL_PARSE_H
#define UTIL_PARSE_H

#include "util/util.h"

/* These return 0, -EINVAL, or -ERANGE for a value that a u64 cannot hold. */

/* Decimal, or hexadecimal after 0x. */
int parse_number(const char *text, uint64_t *value);
/* "1.5", "250ms", "2m", "1h30m": ns, us, ms, s, m, h, d. A bare number counts in unit_ns. */
int parse_time(const char *text, uint64_t unit_ns, uint64_t *ns);
/* "4096", "64K", "1.5MiB": B, K, M, G, T in either case, all powers of 1024. */
int parse_size(const char *text, uint64_t *bytes);

#define PARSE_MAX_CPUS 8192

/* "0-3,8". Sets the elements for the CPUs listed, and leaves the others. */
int parse_cpus(const char *text, bool cpus[PARSE_MAX_CPUS]);

/* The same for an option's argument. A bad one is a usage error that names the option. */
uint64_t option_number(const char *option, const char *text, uint64_t min, uint64_t max);
uint64_t option_time(const char *option, const char *text, uint64_t unit_ns, uint64_t min,
		     uint64_t max);
uint64_t option_size(const char *option, const char *text, uint64_t min, uint64_t max);
void option_cpus(const char *option, const char *text, bool cpus[PARSE_MAX_CPUS]);

/* Cuts the next item, trimmed, off a list with commas between. NULL after the last. */
char *list_next(char **list);

#endif /* UTIL_PARSE_H */
