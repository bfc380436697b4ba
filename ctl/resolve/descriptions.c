// SPDX-License-Identifier: GPL-2.0-only
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/descriptions.h"
#include "util/array.h"

struct description {
	uint32_t sent; /* in this output */
	struct kprof_record record[] __attribute__((aligned(8)));
};

static void replace(struct map *map, uint64_t id, void *value)
{
	free(map_get_ptr(map, id));
	if (value)
		map_at(map, id)->ptr = value;
	else
		map_remove(map, id);
}

static void add_record(struct descriptions *all, uint64_t id, const struct kprof_record *rec)
{
	struct description *description = xcalloc(1, sizeof(*description) + rec->size);

	memcpy(description->record, rec, rec->size);
	/* A recording tells its targets by their THREAD records. */
	if (rec->type == KPROF_RECORD_PARTY)
		description->record->type = KPROF_RECORD_TASK;
	replace(&all->records, id, description);
}

static void add_mapset(struct descriptions *all, const struct kprof_maps *maps)
{
	struct mapset *mapset =
		xmalloc(sizeof(*mapset) + maps->nr_mappings * sizeof(*mapset->mappings));
	const char *next = (const char *)maps + maps->mappings_offset;

	for (mapset->count = 0; mapset->count < maps->nr_mappings; next += maps->mapping_size)
		mapset->mappings[mapset->count++] = *(const struct kprof_mapping *)next;
	replace(&all->mapsets, maps->id, mapset);
}

bool descriptions_see(struct descriptions *all, const struct kprof_record *rec)
{
	switch (rec->type) {
	case KPROF_RECORD_TASK:
	case KPROF_RECORD_PARTY:
		add_record(all, ((const struct kprof_task *)rec)->id, rec);
		return true;
	case KPROF_RECORD_CGROUP:
		add_record(all, ((const struct kprof_cgroup *)rec)->id, rec);
		return true;
	case KPROF_RECORD_COMMAND:
		add_record(all, ((const struct kprof_command *)rec)->id, rec);
		return true;
	case KPROF_RECORD_RESOURCE:
		add_record(all, ((const struct kprof_resource *)rec)->id, rec);
		return true;
	case KPROF_RECORD_FILE:
		add_record(all, ((const struct kprof_file *)rec)->id, rec);
		return true;
	case KPROF_RECORD_MAPS:
		add_mapset(all, (const struct kprof_maps *)rec);
		return true;
	case KPROF_RECORD_FORGET:
		replace(&all->records, ((const struct kprof_forget *)rec)->id, NULL);
		replace(&all->mapsets, ((const struct kprof_forget *)rec)->id, NULL);
		return true;
	}
	return false;
}

void descriptions_free(struct descriptions *all)
{
	map_free_all(&all->records);
	map_free_all(&all->mapsets);
}

const void *descriptions_find(const struct descriptions *all, uint64_t id, uint16_t type)
{
	const struct description *found = map_get_ptr(&all->records, id);

	return found && found->record->type == type ? found->record : NULL;
}

const void *descriptions_unsent(struct descriptions *all, uint64_t id, uint16_t type,
				uint32_t output)
{
	struct description *found = map_get_ptr(&all->records, id);

	if (!found || found->record->type != type || found->sent == output)
		return NULL;
	found->sent = output;
	return found->record;
}

const struct kprof_mapping *mapset_find(const struct mapset *mapset, uint64_t addr)
{
	size_t low = 0, high = mapset ? mapset->count : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct kprof_mapping *mapping = &mapset->mappings[middle];

		if (addr < mapping->start)
			high = middle;
		else if (addr >= mapping->end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}

/* Leaves out all that may differ for the same contents. A build ID can be forged; the inode stays. */
static struct kprof_file identity_of(const struct kprof_file *file)
{
	struct kprof_file identity = *file;

	identity.rec = (struct kprof_record){ 0 };
	identity.id = 0;
	identity.path_offset = 0;
	if (file->build_id_size)
		identity.ctime_ns = 0;
	return identity;
}

bool file_is_same(const struct kprof_file *a, const struct kprof_file *b)
{
	struct kprof_file x = identity_of(a), y = identity_of(b);

	return !memcmp(&x, &y, sizeof(x)) && !strcmp(file_path(a), file_path(b));
}

uint64_t file_hash(const struct kprof_file *file)
{
	struct kprof_file identity = identity_of(file);

	return XXH3_64bits(&identity, sizeof(identity)) ^
	       XXH3_64bits(file_path(file), strlen(file_path(file)));
}

bool file_may_hold_jit_code(const struct kprof_file *file)
{
	static const char *const prefixes[] = { "/memfd:",	  "memfd:", "/dev/zero",
						"/anon_hugepage", "/SYSV",  "/dev/shm/" };

	for (size_t i = 0; !file->build_id_size && i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(file_path(file), prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}
