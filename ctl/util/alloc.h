/* SPDX-License-Identifier: GPL-2.0-only */
/* These never return NULL: if memory runs out, they print a message and exit. */
#ifndef UTIL_ALLOC_H
#define UTIL_ALLOC_H

#include <stdlib.h>

#include "util/util.h"

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *old, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
void *xmemdup(const void *data, size_t size);
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t most);
__printf(1, 2) char *xasprintf(const char *format, ...);

#endif /* UTIL_ALLOC_H */
