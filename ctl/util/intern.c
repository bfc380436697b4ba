// SPDX-License-Identifier: GPL-2.0-only
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "util/intern.h"

#define BLOCK_SIZE 32768

static const char *keep(struct interner *in, const void *data, size_t size)
{
	size_t room = ALIGN8(size + 1);
	char *copy;

	if (room > in->spare_size) {
		in->spare_size = MAX(room, BLOCK_SIZE);
		in->spare = xmalloc(in->spare_size);
		array_add(&in->blocks, in->spare);
	}
	copy = memcpy(in->spare, data, size);
	copy[size] = '\0';
	in->spare += room;
	in->spare_size -= room;
	return copy;
}

uint32_t intern_bytes(struct interner *in, const void *data, size_t size)
{
	if (!size)
		return 0;

	/* If two items have the same hash, the later one is stored under the next key. */
	for (uint64_t key = XXH3_64bits(data, size);; key++) {
		struct map_entry *entry = map_at(&in->by_hash, key);

		if (!entry->value) {
			struct interned item = { keep(in, data, size), size };

			array_add(&in->items, item);
			entry->value = in->items.n;
			return entry->value;
		}
		if (intern_size(in, entry->value) == size &&
		    !memcmp(intern_get(in, entry->value), data, size))
			return entry->value;
	}
}

void intern_free(struct interner *in)
{
	for (size_t i = 0; i < in->blocks.n; i++)
		free(in->blocks.v[i]);
	array_free(&in->blocks);
	array_free(&in->items);
	map_free(&in->by_hash);
	in->spare = NULL;
	in->spare_size = 0;
}
