/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps one copy of each distinct string or run of bytes, and numbers them 1, 2,
 * 3, ... in the order first seen. The empty one is always 0. All zeros is an empty
 * interner. A copy never moves, is aligned to 8 bytes and is followed by a NUL.
 */
#ifndef UTIL_INTERN_H
#define UTIL_INTERN_H

#include "util/array.h"
#include "util/map.h"

struct interned {
	const char *data;
	size_t size;
};

struct interner {
	ARRAY(struct interned) items;
	struct map by_hash;

	ARRAY(char *) blocks;
	char *spare;
	size_t spare_size;
};

uint32_t intern_bytes(struct interner *in, const void *data, size_t size);

static inline uint32_t intern(struct interner *in, const char *text)
{
	return intern_bytes(in, text, strlen(text));
}

static inline const char *intern_get(const struct interner *in, uint32_t id)
{
	return id && in->items.n ? in->items.v[id - 1].data : "";
}

static inline size_t intern_size(const struct interner *in, uint32_t id)
{
	return id ? in->items.v[id - 1].size : 0;
}

/* The highest ID + 1. */
static inline uint32_t intern_count(const struct interner *in)
{
	return in->items.n + 1;
}

/* Leaves it empty, and ready for reuse. */
void intern_free(struct interner *in);

#endif /* UTIL_INTERN_H */
