// SPDX-License-Identifier: GPL-2.0-only
#include "util/alloc.h"
#include "util/map.h"

static struct map_entry *free_entry(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	if (!key)
		return &map->entries[map->size];
	while (map->entries[i].key)
		i = (i + 1) & (map->size - 1);
	return &map->entries[i];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->size = old.size ? 2 * old.size : 16;
	map->shift = 64 - __builtin_ctzll(map->size);
	map->entries = xcalloc(map->size + 1, sizeof(*map->entries));
	for (struct map_entry *e = NULL; (e = map_next(&old, e));)
		*free_entry(map, e->key) = *e;
	free(old.entries);
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
	struct map_entry *entry;

	if (map->count >= map->size / 8 * 5)
		grow(map);
	entry = free_entry(map, key);
	*entry = (struct map_entry){ .key = key };
	map->has_zero |= !key;
	map->count++;
	return entry;
}

bool map_remove(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	size_t mask = map->size - 1, hole;

	if (!entry)
		return false;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return true;
	}

	/* Move up each later entry whose search passes through the hole. */
	hole = entry - map->entries;
	for (size_t i = (hole + 1) & mask; map->entries[i].key; i = (i + 1) & mask) {
		if (((i - map_home(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].key = 0;
	return true;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	size_t i = previous ? previous - map->entries + 1 : 0;

	for (; i < map->size; i++)
		if (map->entries[i].key)
			return &map->entries[i];
	return i == map->size && map->has_zero ? &map->entries[i] : NULL;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

void map_free_all(struct map *map)
{
	for (struct map_entry *e = NULL; (e = map_next(map, e));)
		free(e->ptr);
	map_free(map);
}
