// SPDX-License-Identifier: GPL-2.0-only
/* The frame source for programs, libraries and the vDSO. */
#include "resolve/object.h"

/* The sizes of sem_t and pthread_rwlock_t. No variable in this range holds two such objects. */
#define MIN_PTHREAD_OBJECT 32
#define MAX_PTHREAD_OBJECT 56
/* A reader's walkers cannot be removed, and interpreters need some too. */
#define MAX_GO_WALKERS 32

static void *elf_create(struct resolve_env *env)
{
	struct objects *all = xcalloc(1, sizeof(*all));

	all->env = env;
	all->prefetcher = prefetcher_new(env->helpers);
	return all;
}

static void elf_destroy(void *self)
{
	struct objects *all = self;

	objects_clear(all);
	map_free(&all->go_walkers);
	prefetcher_free(all->prefetcher);
	free(all);
}

static void elf_prefetch(void *self, const struct kprof_record *rec)
{
	struct objects *all = self;

	if (all->env->opts.device >= 0)
		prefetcher_see(all->prefetcher, rec);
}

static struct object *new_vdso(struct objects *all, size_t word)
{
	struct {
		struct kprof_file file;
		char path[8];
	} vdso = { { .rec.size = sizeof(vdso), .ino = word, .path_offset = sizeof(vdso.file) },
		   "vdso" };
	struct object *object = object_get(all, &vdso.file);

	object->is_vdso = true;
	object->nr_ids++;
	return object;
}

static void forget(struct objects *all, uint64_t id)
{
	struct object *object = map_get_ptr(&all->by_id, id);

	if (object)
		object->nr_ids--;
	map_remove(&all->by_id, id);
}

static void describe(struct objects *all, const struct kprof_file *file)
{
	struct object *object = object_get(all, file);

	forget(all, file->id);
	map_insert(&all->by_id, file->id)->ptr = object;
	object->nr_ids++;
	object->file->id = file->id;
	object->retry = 0;
}

/* A HEADER leaves the prefetcher as it is: the draining thread is ahead. */
static void elf_see(void *self, const struct kprof_record *rec)
{
	struct objects *all = self;

	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		objects_clear(all);
		all->vdsos[0] = new_vdso(all, 4);
		all->vdsos[1] = new_vdso(all, 8);
		break;
	case KPROF_RECORD_FILE:
		describe(all, (const struct kprof_file *)rec);
		prefetcher_reached(all->prefetcher, rec);
		break;
	case KPROF_RECORD_MAPS:
		prefetcher_reached(all->prefetcher, rec);
		break;
	case KPROF_RECORD_FORGET:
		forget(all, ((const struct kprof_forget *)rec)->id);
		break;
	}
}

static struct object *object_of(const struct objects *all, const struct kprof_mapping *mapping)
{
	if (mapping->kind == KPROF_MAPPING_FILE)
		return map_get_ptr(&all->by_id, mapping->file);
	return mapping->kind == KPROF_MAPPING_VDSO ? all->vdsos[mapping->end > UINT32_MAX] : NULL;
}

static bool may_load(const struct objects *all, const struct object *object,
		     const struct walk *walk)
{
	return !object->is_late && !object->is_not_elf &&
	       (object->retry <= all->env->now || walk->trace->maps > object->retry_maps);
}

/* A file that cannot be read as a binary, and cannot be found later, may be a JIT's. */
static bool is_binary(const struct object *object)
{
	return object->binary.nr_segments || object->is_vdso || object->file->build_id_size ||
	       (object->is_late && !object->may_hold_jit_code);
}

/* Leaves a frame to the other sources, once its mapping is known to hold no moved text. */
static bool decline(struct walk *walk, const struct kprof_mapping *mapping, uint64_t addr)
{
	if (mapping->reserved != MAPPING_CHECKED)
		walk_miss(walk, addr);
	return false;
}

static bool elf_claim(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		      struct unwind_frame *frame)
{
	uint64_t offset = frame->pc - mapping->start + mapping->offset;
	const struct object *object = walk->object ?: object_of(self, mapping);
	struct site *site = object ? map_get_ptr(&object->sites, offset) : NULL;
	struct rule *rule;

	if (!object)
		return mapping->kind == KPROF_MAPPING_ANON && decline(walk, mapping, frame->pc);
	walk->object = object;
	if (site && site->described && !(site->rule.flags & RULE_NEEDS_TEXT)) {
		frame->rule = &site->rule;
		frame->code = site;
	} else if (object->binary.loaded) {
		rule = walk_new_rule(walk);
		binary_rule(&object->binary, offset, rule);
		frame->rule = rule;
		if (rule->flags & RULE_NEEDS_TEXT)
			walk_miss(walk, frame->pc);
	} else if (may_load(self, object, walk)) {
		walk_miss(walk, frame->pc);
	}
	if (object->binary.python.version)
		python_claim(walk, frame, python_runs_at(&object->binary.python, offset));
	return is_binary(object) || decline(walk, mapping, frame->pc);
}

static enum call_fit elf_check_call(const void *self, struct walk *walk,
				    const struct kprof_mapping *mapping, uint64_t caller_pc,
				    uint64_t callee_start, uint64_t callee_pc)
{
	const struct object *object = object_of(self, mapping);
	const struct binary *binary = &object->binary;
	bool is_near = callee_pc >= mapping->start && callee_pc < mapping->end;
	enum call_fit fit = CALL_UNREADABLE;
	uint64_t addr;

	if (binary->loaded && elf_code_address(binary->segments, binary->nr_segments,
					       caller_pc - mapping->start + mapping->offset, &addr))
		fit = text_call_before(binary, addr + 1,
				       is_near ? callee_start - caller_pc + addr : 0,
				       is_near ? callee_pc - caller_pc + addr : 0);
	if (fit == CALL_NEEDS_TEXT || (!binary->loaded && may_load(self, object, walk)))
		walk_miss(walk, caller_pc);
	return fit;
}

static void elf_derive(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		       uint64_t pc, struct rule *rule)
{
	const struct object *object = object_of(self, mapping);
	const struct binary *binary = &object->binary;
	uint64_t addr;

	if (binary->loaded && elf_code_address(binary->segments, binary->nr_segments,
					       pc - mapping->start + mapping->offset, &addr))
		text_rule(binary, addr, rule);
	if (rule->flags & RULE_NEEDS_TEXT || (!binary->loaded && may_load(self, object, walk)))
		walk_miss(walk, pc);
}

/* Also notes the process, through which the file and its debug file may be found. */
static struct object *object_at(struct objects *all, const struct walk *walk, uint64_t addr,
				uint64_t *offset)
{
	const struct kprof_mapping *mapping = mapset_find(walk->mapset, addr);
	struct object *object = object_of(all, mapping);

	*offset = addr - mapping->start + mapping->offset;
	object->pid = object->is_vdso && mapping->offset ? 0 : walk->trace->pid;
	object->start = mapping->start;
	object->end = object->is_vdso && mapping->offset ? mapping->start : mapping->end;
	return object;
}

static void elf_load(void *self, const struct walk *walk, uint64_t addr)
{
	struct object *object = object_of(self, mapset_find(walk->mapset, addr));
	uint64_t offset;

	if (!object || (!is_binary(object) && !may_load(self, object, walk))) {
		moved_check(self, walk, addr);
		return;
	}
	object_at(self, walk, addr, &offset);
	if (object->binary.loaded) {
		object_load_text(self, object, offset);
		return;
	}
	object->retry_maps = MAX(object->retry_maps, walk->trace->maps);
	object_load(self, object);
}

static void explain_unnamed(struct objects *all, struct object *object, uint32_t number)
{
	struct emitter *out = all->env->out;

	if (object->is_late && emit_once(out, &object->noted))
		report_unread(all->env, "the binary", file_path(object->file));
	if (!object->is_late && !object->binary.nr_segments && !object->is_vdso &&
	    emit_once(out, &object->explained))
		emit_explanation(
			out, number,
			"%s, which was gone, changed or unreadable when its frames were named",
			file_path(object->file));
}

static uint32_t object_number(struct objects *all, struct object *object, bool is_go)
{
	struct number *number = is_go ? &object->go_number : &object->number;
	uint16_t kind = object->is_vdso ? KPROF_OBJECT_VDSO : KPROF_OBJECT_FILE;
	struct build_id id = object->binary.build_id;
	struct emitter *out = all->env->out;
	int64_t bias;

	if (number_get(out, *number))
		return number_get(out, *number);
	if (object->binary.unknown_go)
		emit_note(
			out,
			"%s is from %s, and its function table could not be read, so it has only the names of its symbols: kprof reads those of 64-bit Go 1.18 to 1.26",
			file_path(object->file), object->binary.unknown_go);
	if (!id.size)
		build_id_set(&id, object->file->build_id, object->file->build_id_size);
	return number_set(out, number,
			  emit_object(out, kind, is_go ? KPROF_RUNTIME_GO : KPROF_RUNTIME_NONE,
				      file_path(object->file), &id,
				      binary_bias(&object->binary, &bias) ? &bias : NULL));
}

static void add_go_walker(struct objects *all, const struct object *object)
{
	if (all->env->opts.device < 0 || !object->binary.cgo.curg_offset ||
	    all->go_walkers.count == MAX_GO_WALKERS || map_find(&all->go_walkers, object->key))
		return;
	map_insert(&all->go_walkers, object->key);
	go_add_walker(all->env->opts.device, &object->binary.cgo, basename(file_path(object->file)),
		      object->file->ino);
}

/* Once after each flush the answer is no, so that the object is seen to be in use. */
static uint32_t elf_peek(const void *self, const struct walk *walk, const struct walk_frame *frame)
{
	const struct resolve_env *env = ((const struct objects *)self)->env;
	const struct site *site = frame->code;

	return site && site->object->used == env->now ? number_get(env->out, site->frame) : 0;
}

static uint32_t elf_number(void *self, const struct walk *walk, const struct walk_frame *frame)
{
	struct objects *all = self;
	struct emitter *out = all->env->out;
	struct site *site = frame->code;
	uint32_t number, object;

	if (!site) {
		uint64_t offset;
		struct object *mapped = object_at(all, walk, frame->addr, &offset);

		site = object_site(all, mapped, offset);
	}
	site->object->used = all->env->now;
	number = number_get(out, site->frame);
	if (number)
		return number;
	if (site->rule.go & (GO_TO_C | GO_FROM_C) && !all->env->opts.no_runtimes)
		add_go_walker(all, site->object);
	object = object_number(all, site->object, site->rule.go && !all->env->opts.no_runtimes);
	number = emit_frame(out, KPROF_FRAME_CODE, object, site->offset);
	explain_unnamed(all, site->object, object);
	emit_name(out, number, site->name);
	return number_set(out, &site->frame, number);
}

/*
 * Data follows its file's code. Only the mappings of the frames are sure to be there still, so
 * the nearest of those below the lock is the one file that is asked.
 */
static bool elf_find_lock(void *self, const struct walk *walk, const struct kprof_wait *wait,
			  struct variable *found)
{
	const struct kprof_mapping *mapping;
	const struct symbol *symbol;
	struct objects *all = self;
	uint64_t nearest = 0, addr;
	struct object *object;
	int64_t bias;

	for (const struct walk_frame *f = walk->frames.v; f < walk->frames.v + walk->nr_user; f++)
		if (f->source != WALK_MARK && f->addr < wait->lock)
			nearest = MAX(nearest, f->addr);
	mapping = wait->lock_kind >= KPROF_LOCK_KERNEL ? NULL : mapset_find(walk->mapset, nearest);
	object = mapping ? object_of(all, mapping) : NULL;
	if (!object || !binary_bias(&object->binary, &bias))
		return false;
	addr = wait->lock - mapping->start + mapping->offset + bias;
	if (!binary_holds_data(&object->binary, addr))
		return false;
	if (!object->binary.loaded && may_load(all, object, walk))
		elf_load(all, walk, nearest);
	symbol = symtab_find(&object->binary.symtab, addr, 0);
	if (!symbol || !symbol->is_variable)
		return false;
	found->name = name_of_symbol(all->variable, symbol, object->binary.is_go);
	/* One of glibc's locks, whose futex need not be its first member. */
	found->offset = symbol->size >= MIN_PTHREAD_OBJECT && symbol->size <= MAX_PTHREAD_OBJECT ?
				0 :
				addr - symbol->start;
	return true;
}

static void elf_flush(void *self, const struct flush *flush)
{
	objects_flush(self, flush);
}

const struct frame_source elf_source = {
	.create = elf_create,
	.destroy = elf_destroy,
	.claim = elf_claim,
	.check_call = elf_check_call,
	.derive = elf_derive,
	.peek = elf_peek,
	.is_stable = true,
	.load = elf_load,
	.number = elf_number,
	.find_lock = elf_find_lock,
	.see = elf_see,
	.prefetch = elf_prefetch,
	.flush = elf_flush,
};
