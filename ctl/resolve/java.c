// SPDX-License-Identifier: GPL-2.0-only
/* The frame source for the code that a running HotSpot JVM has made, and for what it interprets. */
#include <stdio.h>
#include <unistd.h>

#include "resolve/jvm.h"
#include "symbols/name.h"
#include "util/clock.h"

#define IDLE_POLL_NS	(30 * NSEC_PER_SEC)
#define FORGET_AFTER_NS (10 * NSEC_PER_SEC)
#define UNUSED_NS	(600 * NSEC_PER_SEC)
#define CROWDED_BYTES	(64 << 20)
/* Each frame may need its own code, and a few guesses at its caller's. */
#define MAX_LOADS (2 * KPROF_MAX_DEPTH)

struct jvms {
	struct resolve_env *env;
	bool redacts;
	struct map libraries; /* the IDs of the FILEs that are a JVM */
	struct map by_mapset; /* its ID, to an address in such a file */
	struct map by_process; /* and image */
	struct map thread_names; /* by the ID of a TASK; NULL if it has no longer one */
	uint64_t last_time; /* of the trace that was last loaded for, and how often */
	uint32_t nr_loads;
};

/* The trace's JVM, if its code can be read. Misses if what is known of it is older than the trace. */
static const struct jvm *find_jvm(const struct jvms *all, struct walk *walk)
{
	const struct kprof_task *task;
	const struct jvm *jvm;
	uint64_t time;

	if (!map_find(&all->by_mapset, walk->trace->maps))
		return NULL;
	task = descriptions_task(all->env->descriptions, walk->trace);
	if (!task)
		return NULL;
	jvm = map_get_ptr(&all->by_process, process_key(task));
	time = local_time_of(walk->trace->time);
	if (!jvm || (jvm->state == JVM_STARTING && time > jvm->retry) ||
	    (jvm_may_ask(jvm, time) && time > jvm->polled)) {
		walk_miss(walk, 0);
		return NULL;
	}
	return jvm->state == JVM_LIVE || jvm->state == JVM_GONE ? jvm : NULL;
}

/* A scrubbed copy has no Method in it. */
static bool java_claim(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		       struct unwind_frame *frame)
{
	const struct jvm *jvm = find_jvm(self, walk);

	if (!jvm || !hotspot_heap_of(&jvm->vm, frame->pc) ||
	    walk->trace->stack_flags & KPROF_STACK_SCRUBBED)
		return false;
	java_step(jvm, walk, frame);
	return true;
}

/* A thread that runs no Java code shows that there is a JVM too. */
static void java_extend(const void *self, struct walk *walk)
{
	find_jvm(self, walk);
}

static void tell_trouble(struct resolve_env *env, struct jvm *jvm)
{
	if (jvm->trouble && emit_once(env->out, &jvm->noted))
		report_given_up(env, false, "%s", jvm->trouble);
	if (jvm->state != JVM_UNREADABLE) {
		free(jvm->trouble);
		jvm->trouble = NULL;
	}
}

static void java_load(void *self, const struct walk *walk, uint64_t addr)
{
	struct jvms *all = self;
	struct resolve_env *env = all->env;
	const struct kprof_task *task = descriptions_task(all->env->descriptions, walk->trace);
	struct map_entry *entry = map_at(&all->by_process, process_key(task));
	uint64_t time = local_time_of(walk->trace->time);
	struct jvm *jvm = entry->ptr;

	if (!jvm) {
		jvm = xmemdup(&(struct jvm){ .task = *task, .memory = -1 }, sizeof(*jvm));
		entry->ptr = jvm;
	}
	all->nr_loads = all->last_time == time ? all->nr_loads + 1 : 0;
	all->last_time = time;
	jvm->used = now_ns();
	if (jvm->state == JVM_STARTING) {
		jvm_attach(env, jvm, map_get(&all->by_mapset, walk->trace->maps), time);
	} else if (all->nr_loads > MAX_LOADS) {
		jvm->refused = time;
	} else if (addr) {
		jvm_fetch(env, jvm, addr, time);
	} else {
		jvm_poll(env, jvm, time);
		jvm_read_ahead(env, jvm);
	}
	env->wants_flush |= jvm->bytes > 2 * CROWDED_BYTES;
	tell_trouble(env, jvm);
}

static struct kprof_name *name_of(const struct hotspot_code *is, uint32_t scope, uint64_t state)
{
	const struct hotspot_scope *scopes = hotspot_scopes(is);
	struct function functions[NAME_MAX_FUNCTIONS];
	const char *strings = hotspot_strings(is);
	size_t count = 0, depth = 0;

	if (state & JAVA_DISPATCHING)
		return name_new(is->start, &(struct function){ .name = "inline cache check" }, 1);
	if (state & JAVA_LOCKING)
		functions[count++] = (struct function){ .name = "monitorenter" };
	for (uint32_t i = scope + 1; i; i = scopes[i - 1].caller)
		depth++;
	/* If they do not all fit, the stack ends early rather than skips a call. */
	for (uint32_t i = scope + 1; i; i = scopes[i - 1].caller) {
		const struct hotspot_scope *s = &scopes[i - 1];

		if (depth-- < NAME_MAX_FUNCTIONS)
			functions[count++] = (struct function){ strings + s->name,
								s->file ? strings + s->file : NULL,
								s->line };
	}
	return name_new(is->start, functions, count);
}

/* All addresses in one scope share a frame. */
static uint32_t java_number(void *self, const struct walk *walk, const struct walk_frame *frame)
{
	struct jvms *all = self;
	struct emitter *out = all->env->out;
	const struct kprof_task *task = descriptions_task(all->env->descriptions, walk->trace);
	struct jvm *jvm = map_get_ptr(&all->by_process, process_key(task));
	uint64_t addr = frame->addr & ~JAVA_STATES;
	struct java_code *code = frame->code;
	const struct hotspot_site *site;
	struct map_entry *entry;
	struct kprof_name *name;
	struct number number;

	if (!code)
		return emit_mark(out, KPROF_FRAME_CODE);
	java_code_use(jvm, code, local_time_of(walk->trace->time), all->env->now);
	site = addr && code->is->kind != HOTSPOT_INTERPRETER ? hotspot_site_at(code->is, addr) :
							       NULL;
	entry = map_at(&code->frames, (site ? site->scope : 0) | (frame->addr & JAVA_STATES));
	number.packed = entry->value;
	if (number_get(out, number))
		return number_get(out, number);

	if (!number_get(out, jvm->object))
		number_set(out, &jvm->object,
			   emit_object(out, KPROF_OBJECT_JIT, KPROF_RUNTIME_JAVA, "java", NULL,
				       NULL));
	name = name_of(code->is, site ? site->scope : 0, frame->addr & JAVA_STATES);
	number_set(out, &number,
		   emit_frame(out, KPROF_FRAME_CODE, number_get(out, jvm->object),
			      code->is->start + (site ? site->end - 1 : 0)));
	emit_name(out, number_get(out, number), name);
	free(name);
	entry->value = number.packed;
	return number_get(out, number);
}

static void java_introduce(void *self, const struct kprof_task *task)
{
	struct jvms *all = self;
	struct jvm *jvm = map_get_ptr(&all->by_process, process_key(task));
	struct {
		struct kprof_thread_name head;
		char text[HOTSPOT_MAX_NAME];
	} made = { .head = { .rec.type = KPROF_RECORD_THREAD_NAME,
			     .task = task->id,
			     .name_offset = sizeof(made.head) } };
	const char *name;

	if (!jvm || all->redacts || strlen(task->comm) < KPROF_COMM_SIZE - 1)
		return;
	if (!map_find(&all->thread_names, task->id)) {
		name = jvm_thread_name(all->env, jvm, task);
		map_insert(&all->thread_names, task->id)->ptr = name ? xstrdup(name) : NULL;
	}
	name = map_get_ptr(&all->thread_names, task->id);
	if (!name)
		return;
	snprintf(made.text, sizeof(made.text), "%s", name);
	made.head.rec.size = ALIGN8(sizeof(made.head) + strlen(made.text) + 1);
	emit(all->env->out, &made.head.rec);
}

static uint64_t gain(uint64_t value, uint64_t before)
{
	return value - MIN(before, value);
}

static void send_pauses(struct resolve_env *env, struct jvm *jvm)
{
	const struct hotspot_pauses *now = &jvm->pauses, *sent = &jvm->pauses_sent;
	struct kprof_pauses rec = {
		.rec = { .type = KPROF_RECORD_PAUSES, .size = sizeof(rec) },
		.time = host_now_ns() - gain(now_ns(), jvm->polled),
		.started = jvm->task.started,
		.pid = jvm->task.pid,
		.safepoints = gain(now->safepoints, sent->safepoints),
		.safepoint_ns = gain(now->safepoint_ns, sent->safepoint_ns),
		.sync_ns = gain(now->sync_ns, sent->sync_ns),
		.collections = gain(now->collections, sent->collections),
		.collection_ns = gain(now->collection_ns, sent->collection_ns),
	};

	if (memcmp(now, sent, sizeof(*now)))
		emit(env->out, &rec.rec);
	jvm->pauses_sent = *now;
}

static void free_jvm(struct jvm *jvm)
{
	if (jvm->memory >= 0)
		close(jvm->memory);
	helper_job_free(jvm->late);
	java_code_trim(jvm, UINT64_MAX);
	map_free(&jvm->methods);
	array_free(&jvm->blobs);
	map_free_all(&jvm->thread_names);
	free(jvm->trouble);
	free(jvm);
}

static void tend(struct resolve_env *env, struct jvm *jvm, const struct flush *flush)
{
	bool is_active = jvm->used + RESOLVER_IDLE_NS > env->now;

	if (flush->deadline || jvm->polled + IDLE_POLL_NS < env->now)
		jvm_poll(env, jvm, 0);
	if (is_active && !flush->is_last)
		jvm_read_ahead(env, jvm);
	send_pauses(env, jvm);
	tell_trouble(env, jvm);
}

static void java_flush(void *self, const struct flush *flush)
{
	struct jvms *all = self;
	struct resolve_env *env = all->env;
	uint64_t before = gain(env->now, UNUSED_NS);
	ARRAY(uint64_t) gone = { 0 };
	size_t bytes = 0;

	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));)
		bytes += ((struct jvm *)e->ptr)->bytes;
	if (bytes > CROWDED_BYTES)
		before = bytes > 2 * CROWDED_BYTES ? UINT64_MAX : env->now - RESOLVER_IDLE_NS;
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));) {
		struct jvm *jvm = e->ptr;

		tend(env, jvm, flush);
		java_code_trim(jvm, before);
		/* One that is unreadable is tried again, and so is told of in later windows too. */
		if (jvm->state != JVM_LIVE && jvm->used + FORGET_AFTER_NS < env->now) {
			free_jvm(jvm);
			array_add(&gone, e->key);
		}
	}
	for (size_t i = 0; i < gone.n; i++)
		map_remove(&all->by_process, gone.v[i]);
	array_free(&gone);
}

static void clear(struct jvms *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));)
		free_jvm(e->ptr);
	map_free(&all->by_process);
	map_free(&all->by_mapset);
	map_free(&all->libraries);
	map_free_all(&all->thread_names);
}

static void look_for_library(struct jvms *all, uint64_t id, const struct mapset *mapset)
{
	for (size_t i = 0; all->libraries.count && i < mapset->count; i++)
		if (map_find(&all->libraries, mapset->mappings[i].file))
			map_at(&all->by_mapset, id)->value = mapset->mappings[i].start;
}

static void see_file(struct jvms *all, const struct kprof_file *file)
{
	const struct map *mapsets = &all->env->descriptions->mapsets;

	if (!all->env->opts.live || all->env->opts.no_runtimes || !all->env->same_boot ||
	    strncmp(basename(file_path(file)), HOTSPOT_LIBRARY, strlen(HOTSPOT_LIBRARY)))
		return;
	map_at(&all->libraries, file->id);
	for (struct map_entry *e = NULL; (e = map_next(mapsets, e));)
		look_for_library(all, e->key, e->ptr);
}

static void java_see(void *self, const struct kprof_record *rec)
{
	struct jvms *all = self;
	uint64_t id;

	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		clear(all);
		all->redacts = ((const struct kprof_header *)rec)->flags & KPROF_CAPTURE_REDACT;
		break;
	case KPROF_RECORD_FILE:
		see_file(all, (const struct kprof_file *)rec);
		break;
	case KPROF_RECORD_MAPS:
		id = ((const struct kprof_maps *)rec)->id;
		look_for_library(all, id, map_get_ptr(&all->env->descriptions->mapsets, id));
		break;
	case KPROF_RECORD_FORGET:
		id = ((const struct kprof_forget *)rec)->id;
		map_remove(&all->libraries, id);
		map_remove(&all->by_mapset, id);
		free(map_get_ptr(&all->thread_names, id));
		map_remove(&all->thread_names, id);
		break;
	}
}

static void *java_create(struct resolve_env *env)
{
	return xmemdup(&(struct jvms){ .env = env }, sizeof(struct jvms));
}

static void java_destroy(void *self)
{
	clear(self);
	free(self);
}

const struct frame_source java_source = {
	.create = java_create,
	.destroy = java_destroy,
	.claim = java_claim,
	.extend = java_extend,
	.load = java_load,
	.number = java_number,
	.introduce = java_introduce,
	.see = java_see,
	.flush = java_flush,
};
