/* SPDX-License-Identifier: GPL-2.0-only */
/* Small files, such as those of /proc, /sys and cgroups, and what messages call an output. */
#ifndef UTIL_FILE_H
#define UTIL_FILE_H

#include "util/util.h"

/* Reads up to size - 1 bytes as a string, less trailing blanks. Returns 0, or -1 with errno. */
__printf(3, 4) int file_read(char *text, size_t size, const char *path_format, ...);

/* "standard output" for "-". */
const char *file_display_name(const char *path);

#endif /* UTIL_FILE_H */
