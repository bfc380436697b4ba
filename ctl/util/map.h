/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A hash map from any u64 to a u64 or a pointer. All zeros is an empty one.
 * Adding or removing a key moves the entries.
 */
#ifndef UTIL_MAP_H
#define UTIL_MAP_H

#include "util/util.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *ptr;
	};
};

struct map {
	/* Open addressing. Key 0 marks a free entry, so the real key 0 is kept in entries[size]. */
	struct map_entry *entries;
	size_t size; /* a power of two */
	size_t count;
	unsigned int shift;
	bool has_zero;
};

/* Where the search for a key starts. The shift mixes in the high half of a key made of two IDs. */
static inline size_t map_home(const struct map *map, uint64_t key)
{
	key *= 0x9e3779b97f4a7c15ULL;
	return ((key ^ key >> 32) * 0xd6e8feb86659fd93ULL) >> map->shift;
}

/* The key's entry, or NULL. */
static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	if (!key)
		return map->has_zero ? &map->entries[map->size] : NULL;
	for (size_t i = map_home(map, key);; i = (i + 1) & (map->size - 1)) {
		if (map->entries[i].key == key)
			return &map->entries[i];
		if (!map->entries[i].key)
			return NULL;
	}
}

/* Adds a key that is absent, with the value 0. */
struct map_entry *map_insert(struct map *map, uint64_t key);

/* The key's entry, made with the value 0 if it was absent. */
static inline struct map_entry *map_at(struct map *map, uint64_t key)
{
	return map_find(map, key) ?: map_insert(map, key);
}

/* The key's value, or 0. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->value : 0;
}

/* The key's pointer, or NULL. */
static inline void *map_get_ptr(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);

	return entry ? entry->ptr : NULL;
}

/* Numbers the keys from 1, in the order in which they are first seen. */
static inline uint64_t map_number(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_at(map, key);

	if (!entry->value)
		entry->value = map->count;
	return entry->value;
}

/* Whether the key was there. */
bool map_remove(struct map *map, uint64_t key);

/*
 * Walks the entries in no order. No key may be added or removed meanwhile.
 *
 *	for (struct map_entry *e = NULL; (e = map_next(map, e));)
 */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

/* Both leave it empty, and ready for reuse. The second calls free() on each pointer first. */
void map_free(struct map *map);
void map_free_all(struct map *map);

#endif /* UTIL_MAP_H */
