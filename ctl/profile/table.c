// SPDX-License-Identifier: GPL-2.0-only
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "profile/table.h"
#include "util/log.h"

#define MAX_ELEMENTS (1U << 31)

static void grow(struct table_index *index)
{
	size_t size = index->size ? 2 * index->size : 64;
	uint64_t *slots = xcalloc(size, sizeof(*slots));

	for (size_t old = 0; old < index->size; old++) {
		size_t i = index->slots[old] >> 32;

		if (!index->slots[old])
			continue;
		while (slots[i & (size - 1)])
			i++;
		slots[i & (size - 1)] = index->slots[old];
	}
	free(index->slots);
	*index = (struct table_index){ slots, size };
}

uint32_t table_place(struct table_index *index, const void *elements, size_t count,
		     size_t element_size, size_t key_size)
{
	const void *key = elements + count * element_size;
	uint64_t hash = (uint32_t)XXH3_64bits(key, key_size);

	if (count >= MAX_ELEMENTS)
		die("the profile has too many distinct stacks: report fewer files at once");
	if (count >= index->size / 4 * 3)
		grow(index);

	for (size_t i = hash;; i++) {
		uint64_t *slot = &index->slots[i & (index->size - 1)];
		uint32_t place = *slot - 1;

		if (!*slot) {
			*slot = hash << 32 | (count + 1);
			return count;
		}
		if (*slot >> 32 == hash && !memcmp(elements + place * element_size, key, key_size))
			return place;
	}
}

void table_prefetch(const struct table_index *index, const void *elements, const void *batch,
		    size_t count, size_t element_size, size_t key_size)
{
	uint32_t hashes[TABLE_BATCH];
	size_t mask = index->size - 1;

	if (!index->size)
		return;
	for (size_t n = 0; n < count; n++) {
		hashes[n] = XXH3_64bits(batch + n * element_size, key_size);
		__builtin_prefetch(&index->slots[hashes[n] & mask]);
	}
	for (size_t n = 0; n < count; n++) {
		const uint64_t *slot;

		for (size_t i = hashes[n]; *(slot = &index->slots[i & mask]); i++) {
			if (*slot >> 32 == hashes[n]) {
				const void *element = elements +
						      (uint32_t)(*slot - 1) * element_size;

				__builtin_prefetch(element);
				__builtin_prefetch(element + element_size - 1);
				break;
			}
		}
	}
}
