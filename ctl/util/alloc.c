// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/log.h"

static void *must(void *memory)
{
	if (!memory)
		die("out of memory");
	return memory;
}

void *xmalloc(size_t size)
{
	return must(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *old, size_t size)
{
	return must(realloc(old, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return must(reallocarray(old, count ?: 1, size ?: 1));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
	return must(strndup(text, most));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}
