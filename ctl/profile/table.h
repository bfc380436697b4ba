/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A growing array that holds no key twice. An element's key is its first bytes, which must have
 * no padding. All zeros is an empty table.
 */
#ifndef PROFILE_TABLE_H
#define PROFILE_TABLE_H

#include "util/array.h"

struct table_index {
	uint64_t *slots; /* 32 bits of hash, and the element's position + 1 */
	size_t size;
};

#define TABLE(type)                       \
	struct {                          \
		type *v;                  \
		size_t n, cap;            \
		struct table_index index; \
	}

/* Looks up the key of elements[count]. Returns its position, which is count if it is new. */
uint32_t table_place(struct table_index *index, const void *elements, size_t count,
		     size_t element_size, size_t key_size);

/* Prefetches what adding a batch of elements will touch, so that the cache misses overlap. */
#define TABLE_BATCH 32
void table_prefetch(const struct table_index *index, const void *elements, const void *batch,
		    size_t count, size_t element_size, size_t key_size);

/* The position of the element with this one's key. If there was none, it is added. */
#define table_add_keyed(t, element, key_size)                                                   \
	({                                                                                      \
		uint32_t place_;                                                                \
		array_add(t, element);                                                          \
		place_ = table_place(&(t)->index, (t)->v, --(t)->n, sizeof(*(t)->v), key_size); \
		(t)->n += place_ == (t)->n;                                                     \
		place_;                                                                         \
	})

/* The same where all of an element is its key. */
#define table_add(t, element) table_add_keyed(t, element, sizeof(*(t)->v))

/* Frees the hash index. The array may then be reordered, but nothing may be added. */
#define table_seal(t) (free((t)->index.slots), (t)->index = (struct table_index){ 0 })

#define table_free(t)          \
	do {                   \
		table_seal(t); \
		array_free(t); \
	} while (0)

#endif /* PROFILE_TABLE_H */
