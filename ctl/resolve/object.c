// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cache of mapped files: their tables, and what is known of each instruction seen.
 * Anyone can copy a build ID into a file, so the key is the inode as well.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/internal.h"

/* Over the first, idle objects are unloaded. Over the second, those in use are too. */
#define SOFT_BYTES	(12 << 20)
#define HARD_BYTES	(160 << 20)
#define MAX_SITE_BYTES	(16 << 20)
#define UNLOAD_AFTER_NS (5 * NSEC_PER_SEC)
#define DROP_AFTER_NS	(30 * NSEC_PER_SEC)
#define RETRY_NS	NSEC_PER_SEC
#define MAX_VDSO	(1 << 20)
/* The map's entry, and the allocator's share. */
#define SITE_OVERHEAD 64

/* What is left of a FILE when all that may differ for the same contents is taken out. */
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

static struct object *get_object(struct resolver *resolver, const struct kprof_file *file,
				 const char *path)
{
	struct kprof_file identity = identity_of(file), other;
	uint64_t key = XXH3_64bits(&identity, sizeof(identity)) ^ XXH3_64bits(path, strlen(path));
	struct object *object;

	for (; (object = map_get_ptr(&resolver->objects, key)); key++) {
		other = identity_of(&object->file);
		if (!memcmp(&identity, &other, sizeof(other)) && !strcmp(path, object->path))
			break;
	}
	if (!object) {
		object = xcalloc(1, sizeof(*object));
		object->file = *file;
		object->path = xstrdup(path);
		object->key = key;
		object->debug_fd = -1;
		map_insert(&resolver->objects, key)->ptr = object;
	}
	object->users++;
	return object;
}

void object_put(struct object *object)
{
	if (object)
		object->users--;
}

static struct object *object_of_file(struct resolver *resolver, uint64_t id)
{
	struct description *description = resolver_description(resolver, id, KPROF_RECORD_FILE);
	const struct kprof_file *file;

	if (!description)
		return NULL;
	file = (const struct kprof_file *)description->record;
	if (!description->object) {
		description->object =
			get_object(resolver, file,
				   file->path_offset ? (char *)file + file->path_offset : "");
		description->object->file.id = id;
		description->object->retry = 0;
	}
	return description->object;
}

struct object *object_of_mapping(struct resolver *resolver, struct mapping *mapping)
{
	if (mapping->raw.kind == KPROF_MAPPING_VDSO) {
		/* There is one for each size of word. */
		struct kprof_file file = { .ino = mapping->raw.end <= UINT32_MAX ? 4 : 8 };

		mapping->object = get_object(resolver, &file, "vdso");
		mapping->object->is_vdso = true;
	} else if (mapping->raw.kind == KPROF_MAPPING_FILE) {
		mapping->object = object_of_file(resolver, mapping->raw.file);
		if (!mapping->object)
			return NULL;
		mapping->object->users++;
		mapping->object->retry = 0;
	}
	return mapping->object;
}

/* This process has the same vDSO as any other of its kind. A 32-bit one is asked for its own. */
static int open_vdso(struct resolver *resolver, const struct object *object,
		     const struct mapping *mapping)
{
	bool native = object->file.ino == sizeof(long);
	struct iovec ours, theirs;
	ssize_t size;
	int fd;

	if (!resolver->same_boot || !mapping || mapping->raw.offset)
		return -1;
	theirs.iov_base = (void *)(native ? getauxval(AT_SYSINFO_EHDR) : mapping->raw.start);
	theirs.iov_len = MIN(mapping->raw.end - mapping->raw.start, MAX_VDSO);
	ours = (struct iovec){ xmalloc(theirs.iov_len), theirs.iov_len };
	size = process_vm_readv(native ? getpid() : (pid_t)resolver->trace->pid, &ours, 1, &theirs,
				1, 0);
	fd = size > 0 ? elf_memory_fd(ours.iov_base, size) : -1;
	free(ours.iov_base);
	return fd;
}

static struct wanted_file wanted_of(const struct resolver *resolver, const struct object *object)
{
	return (struct wanted_file){
		.file = &object->file,
		.path = object->path,
		.same_boot = resolver->same_boot,
	};
}

bool object_is(const struct resolver *resolver, const struct object *object, int fd)
{
	struct wanted_file wanted = wanted_of(resolver, object);

	return object->is_vdso || locate_matches(&wanted, fd, true);
}

int object_open(struct resolver *resolver, struct object *object, const struct mapping *mapping)
{
	struct wanted_file wanted = wanted_of(resolver, object);
	int fd;

	if (object->retry > resolver->now)
		return -1;
	if (object->is_vdso) {
		fd = open_vdso(resolver, object, mapping);
		goto out;
	}
	fd = open_files_open(&resolver->files, mapping ? mapping->raw.file : object->file.id);
	if (fd >= 0 && object_is(resolver, object, fd))
		return fd;
	if (fd >= 0)
		close(fd);
	if (mapping) {
		wanted.pid = resolver->trace->pid;
		wanted.start = mapping->raw.start;
		wanted.end = mapping->raw.end;
	}
	fd = locate_binary(&resolver->locator, &wanted);
out:
	if (fd < 0)
		object->retry = resolver->now + RETRY_NS;
	return fd;
}

static void load(struct resolver *resolver, struct object *object, const struct mapping *mapping)
{
	int fd = object_open(resolver, object, mapping);
	struct elf_file elf;

	if (fd < 0)
		return;
	if (elf_file_open(&elf, fd)) {
		binary_load(&object->binary, &elf, object->is_vdso);
		elf_file_close(&elf);
		resolver->loaded_bytes += binary_bytes(&object->binary);
		if (!object_is(resolver, object, fd))
			binary_free(&object->binary);
	}
	if (!object->binary.loaded)
		object->retry = resolver->now + RETRY_NS;
	close(fd);
}

/* Some JITs map their code from shared memory, to write it through a second mapping. */
static bool is_shared_memory(const char *path)
{
	static const char *const prefixes[] = { "/memfd:",	  "memfd:", "/dev/zero",
						"/anon_hugepage", "/SYSV",  "/dev/shm/" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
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

/* NULL for code that a JIT made. */
struct site *object_site(struct resolver *resolver, struct mapping *mapping, uint64_t offset)
{
	struct object *object = mapping->object;
	struct site *site = map_get_ptr(&object->sites, offset);

	object->used = resolver->now;
	if (site && site->described)
		return site;
	if (!object->binary.loaded)
		load(resolver, object, mapping);
	if (!object->binary.nr_segments && !object->file.build_id_size &&
	    is_shared_memory(object->path))
		return NULL;
	if (!site) {
		site = xcalloc(1, sizeof(*site));
		site->object = object;
		site->offset = offset;
		map_insert(&object->sites, offset)->ptr = site;
		object->site_bytes += sizeof(*site) + SITE_OVERHEAD;
	}
	if (!object->binary.loaded)
		return site;
	site->described = true;
	site_rename(site, binary_describe(&object->binary, offset, &site->rule));
	object->site_bytes += site->rule.nr_ops * sizeof(struct rule_op);
	resolver_emit_name(resolver, number_get(resolver, site->frame), site->name);
	debug_ask(resolver, site, mapping);
	return site;
}

static uint32_t object_number(struct resolver *resolver, struct object *object)
{
	uint16_t kind = object->is_vdso ? KPROF_OBJECT_VDSO : KPROF_OBJECT_FILE;
	struct build_id id = object->binary.build_id;
	int64_t bias;

	if (number_get(resolver, object->number))
		return number_get(resolver, object->number);
	if (!object->binary.nr_segments && !object->is_vdso &&
	    !number_get(resolver, resolver->file_note)) {
		number_set(resolver, &resolver->file_note, 1);
		resolver_emit_note(
			resolver,
			"some binaries, such as %s, were gone, changed or unreadable when their frames were named: give them to report --debug-dir",
			object->path);
	}
	if (!id.size)
		build_id_set(&id, object->file.build_id, object->file.build_id_size);
	return number_set(resolver, &object->number,
			  resolver_emit_object(resolver, kind, object->path, &id,
					       binary_bias(&object->binary, &bias) ? &bias : NULL));
}

uint32_t site_frame(struct resolver *resolver, struct site *site)
{
	uint32_t object = object_number(resolver, site->object);
	uint32_t frame = resolver_emit_frame(resolver, KPROF_FRAME_CODE, object, site->offset);

	resolver_emit_name(resolver, frame, site->name);
	return number_set(resolver, &site->frame, frame);
}

static void free_sites(struct object *object)
{
	for (struct map_entry *e = NULL; (e = map_next(&object->sites, e));) {
		struct site *site = e->ptr;

		free(site->rule.program);
		free(site->name);
	}
	map_free_all(&object->sites);
	object->site_bytes = 0;
}

static void free_object(struct object *object)
{
	free_sites(object);
	binary_free(&object->binary);
	if (object->debug_fd >= 0)
		close(object->debug_fd);
	array_free(&object->unasked);
	free(object->debug_path);
	free(object->path);
	free(object);
}

void objects_clear(struct resolver *resolver)
{
	for (struct map_entry *e = NULL; (e = map_next(&resolver->objects, e));)
		free_object(e->ptr);
	map_free(&resolver->objects);
}

static size_t object_bytes(const struct object *object)
{
	return sizeof(*object) + strlen(object->path) + binary_bytes(&object->binary) +
	       object->site_bytes;
}

static bool awaits_names(const struct object *object)
{
	return object->jobs || object->unasked.n;
}

/* Those that nothing maps come first, then the longest unused. */
static int compare_worth(const void *a, const void *b)
{
	const struct object *x = *(struct object *const *)a, *y = *(struct object *const *)b;

	return !!x->users - !!y->users ?: (x->used > y->used) - (x->used < y->used);
}

static bool is_worth_keeping(const struct resolver *resolver, const struct object *object,
			     size_t total)
{
	uint64_t idle = resolver->now - object->used;

	if (!object->users)
		return total <= SOFT_BYTES && idle < DROP_AFTER_NS;
	return total <= (idle < UNLOAD_AFTER_NS ? HARD_BYTES : SOFT_BYTES);
}

/* Returns the bytes that are left. */
static size_t shrink(struct resolver *resolver)
{
	ARRAY(struct object *) all = { 0 };
	size_t total = 0;

	for (struct map_entry *e = NULL; (e = map_next(&resolver->objects, e));) {
		struct object *object = e->ptr;

		if (object->site_bytes > MAX_SITE_BYTES && !awaits_names(object))
			free_sites(object);
		total += object_bytes(object);
		array_add(&all, object);
	}
	if (all.n)
		qsort(all.v, all.n, sizeof(*all.v), compare_worth);
	for (size_t i = 0; i < all.n; i++) {
		struct object *object = all.v[i];

		if (is_worth_keeping(resolver, object, total))
			break;
		total -= object_bytes(object);
		if (!object->users && !awaits_names(object)) {
			map_remove(&resolver->objects, object->key);
			free_object(object);
			continue;
		}
		binary_unload(&object->binary);
		if (!awaits_names(object))
			free_sites(object);
		total += object_bytes(object);
	}
	array_free(&all);
	return total;
}

static bool is_at_its_path(const struct object *object)
{
	struct stat st;

	return !stat(object->path, &st) && (uint64_t)st.st_size == object->file.size &&
	       st.st_mtim.tv_sec == object->file.mtime_ns / (int64_t)NSEC_PER_SEC;
}

void objects_tidy(struct resolver *resolver)
{
	size_t total = shrink(resolver), count;
	uint64_t *ids;

	resolver->loaded_bytes = 0;
	count = open_files_overdue(&resolver->files, resolver->now, &ids);
	for (size_t i = 0; i < count; i++) {
		struct object *object = object_of_file(resolver, ids[i]);

		/* A container may be gone by the time that this library's first sample is read. */
		if (object && !object->binary.nr_segments &&
		    total + resolver->loaded_bytes < SOFT_BYTES && !is_at_its_path(object))
			load(resolver, object, NULL);
		open_files_close(&resolver->files, ids[i]);
	}
	free(ids);
}
