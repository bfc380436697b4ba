// SPDX-License-Identifier: GPL-2.0-only
/* The frame source for code that is in no binary, which a jitdump or a perf map may name. */
#include "resolve/jit.h"
#include "resolve/object.h"

#define FORGET_AFTER_NS (60 * NSEC_PER_SEC)
#define CROWDED_BYTES	(16 << 20)
#define CROWDED_COUNT	256
/* Processes without a map or a dump that are kept, in case they write one later. */
#define MAX_COUNT 1024
#define MAX_SITES 100000
/* While recording, a trace is hardly ever this much older than the newest. */
#define HISTORY_NS	  (30 * NSEC_PER_SEC)
#define MIN_HISTORY_BYTES (4 << 20)

/* An address, for as long as it holds one function. */
struct jit_site {
	struct number frame;
	struct jit_object *object;
	uint64_t file; /* the ID of what was mapped there */
	uint64_t first, last; /* the times of its traces */
	struct kprof_name *name; /* NULL while it has none */
	uint64_t map_version, dump_version; /* when that was last checked */
	uint64_t settled; /* with those versions, it holds for any trace from this time on */
};

static void free_sites(struct jit *jit)
{
	for (struct map_entry *e = NULL; (e = map_next(&jit->sites, e));)
		free(((struct jit_site *)e->ptr)->name);
	map_free_all(&jit->sites);
}

static void free_jit(struct jits *all, struct jit *jit)
{
	jit_free_files(all, jit);
	free_sites(jit);
	for (struct map_entry *e = NULL; (e = map_next(&jit->objects, e));)
		free(((struct jit_object *)e->ptr)->path);
	map_free_all(&jit->objects);
	free(jit);
}

static bool is_process(const struct jit *jit, const struct kprof_task *task)
{
	return jit && jit->task.pid == task->pid && jit->task.image == task->image;
}

struct jit *jit_of_task(struct jits *all, const struct kprof_task *task)
{
	struct map_entry *entry = map_at(&all->by_process, process_key(task));
	struct jit *jit = entry->ptr;

	if (!is_process(jit, task)) {
		if (jit)
			free_jit(all, jit);
		jit = xcalloc(1, sizeof(*jit));
		jit->task = *task;
		jit->map_reader.handle = -1;
		jit->dump_reader.handle = -1;
		jit->looks = -1;
		entry->ptr = jit;
		all->env->wants_flush |= !(all->by_process.count % CROWDED_COUNT);
	}
	if (task->tid == task->pid)
		jit->born = task->born;
	jit->task.uid = task->uid;
	jit->used = all->env->now;
	return jit;
}

/* Reads its files up to the time of the trace. */
static struct jit *jit_of_walk(struct jits *all, const struct walk *walk)
{
	const struct kprof_task *task = descriptions_task(all->env->descriptions, walk->trace);
	struct jit *jit = jit_of_task(all, task	 ?:
						   &(struct kprof_task){ .pid = walk->trace->pid,
									 .image = UINT64_MAX });

	jit->newest = MAX(jit->newest, walk->trace->time);
	if (emit_once(all->env->out, &jit->is_in_output))
		jit_find_runtime(all, jit, walk);
	jit_find_dump(all, jit, walk);
	if (!jit_is_current(all, jit, walk->trace->time))
		jit_read(all, jit, walk->trace->time);
	return jit;
}

static void find_rule(const struct jits *all, struct walk *walk, struct unwind_frame *frame)
{
	const struct kprof_task *task = descriptions_task(all->env->descriptions, walk->trace);
	uint64_t time = walk->trace->time;
	struct jit_match match;
	const struct jit *jit;
	struct rule *rule;

	if (!task || !map_find(&all->dump_pids, task->ns_pid))
		return;
	jit = map_get_ptr(&all->by_process, process_key(task));
	if (!is_process(jit, task) || jit->maps != walk->trace->maps ||
	    !jit_is_current(all, jit, time)) {
		if (!walk_has_loaded(walk))
			walk_miss(walk, frame->pc);
		return;
	}
	match = jit_code_find(&jit->dump.file.code, frame->pc, time, time);
	if (!match.function || !match.function->details)
		return;
	rule = walk_new_rule(walk);
	jitdump_rule(&jit->dump, &match, frame->pc, rule);
	frame->rule = rule;
}

/* It takes what elf.c has left: anonymous memory, and files that are no binaries. */
static bool jit_claim(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		      struct unwind_frame *frame)
{
	const struct jits *all = self;

	if (mapping->kind == KPROF_MAPPING_FILE ? !walk->object :
						  mapping->kind != KPROF_MAPPING_ANON)
		return false;
	frame->code = (void *)walk->object;
	if (all->dump_pids.count)
		find_rule(all, walk, frame);
	return true;
}

static void jit_load(void *self, const struct walk *walk, uint64_t addr)
{
	jit_of_walk(self, walk);
}

/* Files that may be out of date name nothing. */
static struct jit_match look_up(struct jits *all, struct jit *jit, uint64_t addr, uint64_t first,
				uint64_t last)
{
	struct jit_match match = { JIT_UNLISTED }, other;

	if (!jit_is_current(all, jit, last))
		return match;
	match = jit_code_find(&jit->dump.file.code, addr, first, last);
	if (match.verdict != JIT_UNLISTED)
		return match;
	other = jit_code_find(&jit->map.file.code, addr, first, last);
	other.is_settled &= match.is_settled;
	if (other.function && first + NSEC_PER_SEC < jit->map.unseen_until)
		jit_note_assumption(all, jit);
	return other;
}

static struct kprof_name *name_of(const struct jit_match *match, const struct jit_site *site,
				  uint64_t addr)
{
	struct function function;

	if (!match->function)
		return NULL;
	function = jitdump_source(match, addr);
	return name_new(match->start - site->object->bias, &function, 1);
}

static bool same_name(const struct kprof_name *a, struct kprof_name *b)
{
	if (!a || !b)
		return a == b;
	b->frame = a->frame;
	return a->rec.size == b->rec.size && !memcmp(a, b, a->rec.size);
}

static bool was_revised(const struct jit *jit, const struct jit_site *site, uint64_t addr)
{
	return jit_code_was_revised(&jit->map.file.code, addr, site->map_version, site->last) ||
	       jit_code_was_revised(&jit->dump.file.code, addr, site->dump_version, site->last);
}

/* A runtime that buffers its file tells late what was at an address, or that it was replaced. */
static void check_site(struct jits *all, struct jit *jit, struct jit_site *site, uint64_t addr)
{
	struct emitter *out = all->env->out;
	uint32_t frame = number_get(out, site->frame);
	bool in_doubt = frame && (!site->name || was_revised(jit, site, addr));
	struct kprof_name *name;
	struct jit_match match;

	site->map_version = jit->map.file.code.version;
	site->dump_version = jit->dump.file.code.version;
	site->settled = UINT64_MAX;
	if (!in_doubt)
		return;
	match = look_up(all, jit, addr, site->first, site->last);
	name = name_of(&match, site, addr);
	if (match.verdict == JIT_UNSURE || (site->name && !name)) {
		/* A NAME with no function also keeps a report from naming the frame. */
		name = name_new(addr - site->object->bias, NULL, 0);
		site->frame = (struct number){ 0 };
		emit_once(out, &site->object->has_unnamed);
		jit->has_retracted = true;
	}
	if (!same_name(site->name, name))
		emit_name(out, frame, name);
	free(site->name);
	site->name = name;
}

static bool is_checked(const struct jit *jit, const struct jit_site *site)
{
	return site->map_version == jit->map.file.code.version &&
	       site->dump_version == jit->dump.file.code.version;
}

/* Shared memory is shown as anonymous memory is. Another file keeps its name and offsets. */
static struct jit_object *object_of(struct jit *jit, const struct object *file,
				    const struct kprof_mapping *mapping)
{
	bool is_named = file && !file->may_hold_jit_code;
	uint64_t bias = is_named ? mapping->start - mapping->offset : 0;
	struct map_entry *entry = map_at(&jit->objects, is_named ? file->key + bias : 0);
	struct jit_object *object = entry->ptr;

	if (!object) {
		object = xcalloc(1, sizeof(*object));
		object->path = is_named ? xstrdup(file_path(file->file)) : NULL;
		object->bias = bias;
		entry->ptr = object;
	}
	object->is_not_elf = is_named && file->is_not_elf;
	return object;
}

static void emit_site(struct emitter *out, const struct walk *walk, struct jit_site *site,
		      uint64_t addr)
{
	struct jit_object *object = site->object;
	uint32_t number = number_get(out, object->number);

	if (!number)
		number = number_set(out, &object->number,
				    emit_jit_object(out, object->path, object->bias,
						    walk->trace->task));
	number = emit_frame(out, KPROF_FRAME_CODE, number, addr - object->bias);
	emit_name(out, number_set(out, &site->frame, number), site->name);
	if (!site->name)
		emit_once(out, &object->has_unnamed);
}

/* One frame stands for all code of the process that may have been either of two functions. */
static uint32_t unsure_frame(struct emitter *out, struct jit *jit)
{
	if (emit_once(out, &jit->unsure_frame)) {
		uint32_t object = emit_jit_object(out, NULL, 0, 0);

		number_set(out, &jit->unsure_object, object);
		number_set(out, &jit->unsure_frame, emit_frame(out, KPROF_FRAME_CODE, object, 0));
	}
	return number_get(out, jit->unsure_frame);
}

static uint32_t jit_number(void *self, const struct walk *walk, const struct walk_frame *frame)
{
	const struct kprof_mapping *mapping = mapset_find(walk->mapset, frame->addr);
	uint64_t time = walk->trace->time, addr = frame->addr;
	struct jits *all = self;
	struct emitter *out = all->env->out;
	struct jit *jit = jit_of_walk(all, walk);
	struct map_entry *entry = map_at(&jit->sites, addr);
	struct jit_site *site = entry->ptr ?: xcalloc(1, sizeof(*site));

	entry->ptr = site;
	if (!is_checked(jit, site))
		check_site(all, jit, site, addr);
	if (site->file != mapping->file)
		site->frame = (struct number){ 0 };
	if (!number_get(out, site->frame) || time < site->settled ||
	    !jit_is_current(all, jit, time)) {
		struct jit_match match = look_up(all, jit, addr, time, time);
		struct kprof_name *name;

		if (match.verdict == JIT_UNSURE)
			return unsure_frame(out, jit);
		site->object = object_of(jit, frame->code, mapping);
		site->file = mapping->file;
		site->settled = match.is_settled ? time : UINT64_MAX;
		name = name_of(&match, site, addr);
		if (!same_name(site->name, name))
			site->frame = (struct number){ 0 };
		free(site->name);
		site->name = name;
	}
	if (!number_get(out, site->frame)) {
		emit_site(out, walk, site, addr);
		site->first = time;
		site->last = time;
	}
	site->first = MIN(site->first, time);
	site->last = MAX(site->last, time);
	return number_get(out, site->frame);
}

static void check_sites(struct jits *all, struct jit *jit)
{
	bool is_current = jit_is_current(all, jit, jit->newest);

	if (jit->checked == jit_version(jit) && is_current && !jit->was_behind)
		return;
	jit->checked = jit_version(jit);
	jit->was_behind = !is_current;
	for (struct map_entry *e = NULL; (e = map_next(&jit->sites, e));)
		check_site(all, jit, e->ptr, e->key);
}

static size_t trim(struct jits *all, struct jit *jit)
{
	struct jit_code *map = &jit->map.file.code, *dump = &jit->dump.file.code;

	if (jit->sites.count > MAX_SITES)
		free_sites(jit);
	if (all->env->opts.device >= 0 && jit->newest > HISTORY_NS &&
	    map->bytes + dump->bytes > jit->kept_bytes + MIN_HISTORY_BYTES) {
		jit_code_forget(map, jit->newest - HISTORY_NS);
		jit_code_forget(dump, jit->newest - HISTORY_NS);
		jit->kept_bytes = map->bytes + dump->bytes;
	}
	return map->bytes + dump->bytes;
}

static void jit_flush(void *self, const struct flush *flush)
{
	struct jits *all = self;
	uint64_t now = all->env->now;
	ARRAY(uint64_t) gone = { 0 };
	size_t bytes = 0, count = 0;

	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));)
		jit_begin_reading(all, e->ptr, flush);
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));) {
		struct jit *jit = e->ptr;
		bool crowded = ++count >= CROWDED_COUNT, idle = jit->used + RESOLVER_IDLE_NS < now;
		bool ends;
		size_t own;

		jit_finish_reading(all, jit, flush);
		check_sites(all, jit);
		own = trim(all, jit);
		if (idle || crowded)
			jit_let_go(all, jit);
		ends = (idle && (crowded || bytes + own > CROWDED_BYTES)) ||
		       (own ? jit->used + FORGET_AFTER_NS < now : count > MAX_COUNT);
		if (flush->deadline || ends)
			jit_explain(all, jit);
		if (ends) {
			free_jit(all, jit);
			array_add(&gone, e->key);
		} else {
			bytes += own;
		}
	}
	for (size_t i = 0; i < gone.n; i++)
		map_remove(&all->by_process, gone.v[i]);
	array_free(&gone);
	if (flush->deadline)
		jit_later_name(all);
}

static void clear(struct jits *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));)
		free_jit(all, e->ptr);
	map_free(&all->by_process);
	map_free(&all->dump_pids);
	jit_later_clear(all);
}

static void jit_see(void *self, const struct kprof_record *rec)
{
	struct jits *all = self;

	if (rec->type == KPROF_RECORD_HEADER) {
		clear(all);
	} else if (rec->type == KPROF_RECORD_FILE) {
		uint32_t pid = jitdump_pid(file_path((const struct kprof_file *)rec));

		if (pid)
			map_at(&all->dump_pids, pid);
	} else if (!all->env->opts.live && all->env->same_boot) {
		jit_later_see(all, rec);
	}
}

static void *jit_create(struct resolve_env *env)
{
	return xmemdup(&(struct jits){ .env = env }, sizeof(struct jits));
}

static void jit_destroy(void *self)
{
	clear(self);
	free(self);
}

const struct frame_source jit_source = {
	.create = jit_create,
	.destroy = jit_destroy,
	.claim = jit_claim,
	.load = jit_load,
	.number = jit_number,
	.see = jit_see,
	.flush = jit_flush,
};
