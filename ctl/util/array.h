/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Growing arrays. All zeros is an empty one. Growth moves the elements, and the
 * macros evaluate the array more than once.
 *
 *	ARRAY(int) primes = { 0 };
 *
 *	array_add(&primes, 2);
 *	for (size_t i = 0; i < primes.n; i++)
 *		use(primes.v[i]);
 *	array_free(&primes);
 */
#ifndef UTIL_ARRAY_H
#define UTIL_ARRAY_H

#include <string.h>

#include "util/alloc.h"

#define ARRAY(type)            \
	struct {               \
		type *v;       \
		size_t n, cap; \
	}

void *array_grow(void *elements, size_t *cap, size_t wanted, size_t element_size);

/* Makes room for count elements in all. */
#define array_reserve(a, count)                                                           \
	do {                                                                              \
		size_t wanted_ = (count);                                                 \
		if (wanted_ > (a)->cap)                                                   \
			(a)->v = array_grow((a)->v, &(a)->cap, wanted_, sizeof(*(a)->v)); \
	} while (0)

/* Sets the length. New elements are zero. */
#define array_resize(a, count)                                                            \
	do {                                                                              \
		size_t length_ = (count);                                                 \
		array_reserve(a, length_);                                                \
		if (length_ > (a)->n)                                                     \
			memset((a)->v + (a)->n, 0, (length_ - (a)->n) * sizeof(*(a)->v)); \
		(a)->n = length_;                                                         \
	} while (0)

/* Appends a zeroed element, and gives its address. */
#define array_push(a)                        \
	({                                   \
		array_resize(a, (a)->n + 1); \
		(a)->v + (a)->n - 1;         \
	})

#define array_add(a, value)                           \
	do {                                          \
		__typeof__(*(a)->v) value_ = (value); \
		array_reserve(a, (a)->n + 1);         \
		(a)->v[(a)->n++] = value_;            \
	} while (0)

/* Appends count elements, which must lie outside the array. */
#define array_append(a, elements, count)                                            \
	do {                                                                        \
		size_t more_ = (count);                                             \
		array_reserve(a, (a)->n + more_ + 1);                               \
		if (more_)                                                          \
			memcpy((a)->v + (a)->n, elements, more_ * sizeof(*(a)->v)); \
		(a)->n += more_;                                                    \
	} while (0)

/* Leaves it empty, and ready for reuse. */
#define array_free(a)                       \
	do {                                \
		free((void *)(a)->v);       \
		memset(a, 0, sizeof(*(a))); \
	} while (0)

#endif /* UTIL_ARRAY_H */
