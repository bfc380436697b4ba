// SPDX-License-Identifier: GPL-2.0-only
/* The cache of mapped files: their tables, and what is known of each instruction seen. */
#include "resolve/object.h"

/* Over the first, idle objects are unloaded. Over the second, those in use are too. */
#define SOFT_BYTES	(12 << 20)
#define HARD_BYTES	(160 << 20)
#define FLUSH_BYTES	(8 << 20)
#define MAX_SITE_BYTES	(16 << 20)
#define UNLOAD_AFTER_NS (5 * NSEC_PER_SEC)
#define DROP_AFTER_NS	(30 * NSEC_PER_SEC)
#define RETRY_NS	NSEC_PER_SEC
/* The map's entry, and the allocator's share. */
#define SITE_OVERHEAD 64

/* Gives the key that it has, or is to have. */
static struct object *find_object(const struct objects *all, const struct kprof_file *file,
				  uint64_t *key)
{
	struct object *object;

	for (*key = file_hash(file); (object = map_get_ptr(&all->by_key, *key)); ++*key)
		if (file_is_same(object->file, file))
			break;
	return object;
}

struct object *object_get(struct objects *all, const struct kprof_file *file)
{
	uint64_t key;
	struct object *object = find_object(all, file, &key);

	if (object)
		return object;
	object = xcalloc(1, sizeof(*object));
	object->file = xmemdup(file, file->rec.size);
	object->key = key;
	object->may_hold_jit_code = file_may_hold_jit_code(file);
	map_insert(&all->by_key, key)->ptr = object;
	return object;
}

void object_wanted(const struct objects *all, const struct object *object,
		   struct wanted_file *wanted)
{
	wanted_file_init(wanted, object->file, all->env->same_boot);
	wanted->pid = object->pid;
	wanted->start = object->start;
	wanted->end = object->end;
}

static size_t name_bytes(const struct kprof_name *name)
{
	return name ? name->rec.size : 0;
}

void site_rename(struct site *site, struct kprof_name *name)
{
	site->object->site_bytes += name_bytes(name) - name_bytes(site->name);
	free(site->name);
	site->name = name;
}

static void describe_site(struct objects *all, struct site *site)
{
	struct object *object = site->object;

	if (site->described || !object->binary.loaded)
		return;
	site->described = true;
	site_rename(site, binary_describe(&object->binary, site->offset, &site->rule));
	object->site_bytes += site->rule.nr_ops * sizeof(struct rule_op);
	emit_name(all->env->out, number_get(all->env->out, site->frame), site->name);
	if (!site->rule.go)
		debug_ask(all, site);
}

struct site *object_site(struct objects *all, struct object *object, uint64_t offset)
{
	struct map_entry *entry = map_at(&object->sites, offset);
	struct site *site = entry->ptr;

	if (!site) {
		site = xcalloc(1, sizeof(*site));
		site->object = object;
		site->offset = offset;
		entry->ptr = site;
		object->site_bytes += sizeof(*site) + SITE_OVERHEAD;
	}
	describe_site(all, site);
	return site;
}

static void drop_copy(struct object *object)
{
	helper_job_free(object->copy);
	object->copy = NULL;
}

static bool load_tables(struct objects *all, struct object *object,
			const struct helper_result *result)
{
	if (!binary_load_copy(&object->binary, result, object->is_vdso))
		return false;
	all->loaded_bytes += binary_bytes(&object->binary);
	all->env->wants_flush |= all->loaded_bytes > FLUSH_BYTES;
	/* Those that were seen while it could not be read. */
	for (struct map_entry *e = NULL; (e = map_next(&object->sites, e));)
		describe_site(all, e->ptr);
	return true;
}

static bool take_copy(struct objects *all, struct object *object,
		      const struct helper_result *result)
{
	bool loaded;

	object->is_late = !result;
	if (!result)
		return false;
	object->copied_at = all->env->now;
	object->is_not_elf = binary_copy_reply(result).is_not_elf;
	loaded = load_tables(all, object, result);
	if (!loaded || !binary_copy_reply(result).has_debug)
		drop_copy(object);
	return loaded;
}

void object_load(struct objects *all, struct object *object)
{
	struct wanted_file wanted;

	object->used = all->env->now;
	drop_copy(object);
	object->copy = prefetcher_take(all->prefetcher, object->file);
	if (object->copy && (take_copy(all, object, helper_await(object->copy)) ||
			     object->is_late || object->is_not_elf))
		return;
	if (!object->is_vdso || all->env->same_boot) {
		object_wanted(all, object, &wanted);
		object->copy = binary_copy_submit(all->env->helpers, &wanted,
						  object->is_vdso ? BINARY_COPY_VDSO :
								    BINARY_COPY_NEEDED);
		if (take_copy(all, object, helper_await(object->copy)) || object->is_late)
			return;
	}
	object->retry = all->env->now + RETRY_NS;
	prefetcher_give_back(all->prefetcher, object->file);
}

void object_load_text(struct objects *all, struct object *object, uint64_t offset)
{
	struct binary *binary = &object->binary;
	size_t before = text_bytes(&binary->text);
	struct wanted_file wanted;
	uint64_t addr;

	if (!elf_code_address(binary->segments, binary->nr_segments, offset, &addr))
		return;
	object->used = all->env->now;
	object_wanted(all, object, &wanted);
	binary_fetch_text(binary, all->env->helpers, &wanted, addr);
	all->loaded_bytes += text_bytes(&binary->text) - before;
	all->env->wants_flush |= all->loaded_bytes > FLUSH_BYTES;
}

static void free_sites(struct objects *all, struct object *object)
{
	all->env->epoch += !!object->sites.count;
	for (struct map_entry *e = NULL; (e = map_next(&object->sites, e));) {
		struct site *site = e->ptr;

		free(site->rule.program);
		free(site->name);
	}
	map_free_all(&object->sites);
	object->site_bytes = 0;
}

static void free_object(struct objects *all, struct object *object)
{
	prefetcher_give_back(all->prefetcher, object->file);
	debug_free(all, object);
	drop_copy(object);
	free_sites(all, object);
	binary_free(&object->binary);
	free(object->file);
	free(object);
}

void objects_clear(struct objects *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->by_key, e));)
		free_object(all, e->ptr);
	map_free(&all->by_key);
	map_free(&all->by_id);
	moved_clear(all);
}

static size_t object_bytes(const struct object *object)
{
	return sizeof(*object) + object->file->rec.size + binary_bytes(&object->binary) +
	       object->site_bytes;
}

/* Those that nothing maps come first, then the longest unused. */
static int compare_worth(const void *a, const void *b)
{
	const struct object *x = *(struct object *const *)a, *y = *(struct object *const *)b;

	return !!x->nr_ids - !!y->nr_ids ?: (x->used > y->used) - (x->used < y->used);
}

static bool is_worth_keeping(const struct object *object, uint64_t now, size_t total)
{
	uint64_t idle = now - object->used;

	if (!object->nr_ids)
		return total <= SOFT_BYTES && idle < DROP_AFTER_NS;
	return total <= (idle < UNLOAD_AFTER_NS ? HARD_BYTES : SOFT_BYTES);
}

/* A name that is still to come needs its site. One that has not come in this long is dropped. */
static bool awaits_names(const struct object *object, uint64_t now)
{
	return debug_is_pending(object) && now - object->used < 2 * HELPER_COMPUTE_NS;
}

/* Returns the bytes that are left. */
static size_t shrink(struct objects *all)
{
	ARRAY(struct object *) sorted = { 0 };
	uint64_t now = all->env->now;
	size_t total = 0;

	for (struct map_entry *e = NULL; (e = map_next(&all->by_key, e));) {
		struct object *object = e->ptr;

		if (object->site_bytes >
		    (awaits_names(object, now) ? 2 * MAX_SITE_BYTES : MAX_SITE_BYTES))
			free_sites(all, object);
		total += object_bytes(object);
		if (object->used || !object->nr_ids)
			array_add(&sorted, object);
	}
	if (sorted.n)
		qsort(sorted.v, sorted.n, sizeof(*sorted.v), compare_worth);
	for (size_t i = 0; i < sorted.n && !is_worth_keeping(sorted.v[i], now, total); i++) {
		struct object *object = sorted.v[i];

		total -= object_bytes(object);
		if (!object->nr_ids && !awaits_names(object, now)) {
			map_remove(&all->by_key, object->key);
			free_object(all, object);
			continue;
		}
		if (object->binary.loaded)
			prefetcher_give_back(all->prefetcher, object->file);
		binary_unload(&object->binary);
		if (!awaits_names(object, now))
			free_sites(all, object);
		total += object_bytes(object);
	}
	array_free(&sorted);
	return total;
}

struct offer_room {
	struct objects *all;
	size_t bytes;
};

/* A container may be gone by the time that this library's first sample is read. */
static void load_if_room(void *ctx, const struct kprof_file *file, struct helper_job *job)
{
	struct offer_room *room = ctx;
	struct objects *all = room->all;
	struct object *object = find_object(all, file, &(uint64_t){ 0 });

	if (!object || !object->nr_ids || object->binary.nr_segments || object->is_late ||
	    all->loaded_bytes >= room->bytes || !load_tables(all, object, helper_poll(job)))
		return;
	object->used = MAX(object->used, 1);
	helper_job_free(prefetcher_take(all->prefetcher, file));
}

void objects_flush(struct objects *all, const struct flush *flush)
{
	struct offer_room room = { all, SOFT_BYTES };
	size_t total;
	uint64_t now = all->env->now;

	for (struct map_entry *e = NULL; (e = map_next(&all->by_key, e));) {
		struct object *object = e->ptr;

		if (object->is_late)
			take_copy(all, object,
				  helper_wait(object->copy, flush->is_last ? flush->deadline : 0));
	}
	debug_flush(all, flush);
	for (struct map_entry *e = NULL; (e = map_next(&all->by_key, e));) {
		struct object *object = e->ptr;

		/* While the namer may need it, it counts against the room for more copies. */
		if (!object->is_late && !object->local.job &&
		    object->copied_at + RESOLVER_IDLE_NS < now)
			drop_copy(object);
	}
	total = shrink(all);
	room.bytes -= MIN(total, room.bytes);
	all->loaded_bytes = 0;
	prefetcher_expire(all->prefetcher, now, load_if_room, &room);
}
