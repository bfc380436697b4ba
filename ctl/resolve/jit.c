// SPDX-License-Identifier: GPL-2.0-only
/* The frame source for code in anonymous memory, which is named from the process's perf map. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "resolve/source.h"
#include "symbols/perf_map_copy.h"
#include "util/clock.h"
#include "util/intern.h"
#include "util/text.h"

#define FORGET_AFTER_NS (60 * NSEC_PER_SEC)
#define CROWDED_BYTES	(16 << 20)
#define CROWDED_COUNT	256
#define MAX_SITES	100000

struct jit_site {
	struct number frame;
	uint64_t version; /* of the map when it was looked up */
	uint64_t start;
	uint32_t name; /* interned; 0 while it has none */
};

/* One program that one process ran. */
struct jit {
	struct kprof_task task;
	uint64_t born; /* of the process; 0 if unknown */
	int dir; /* its /tmp, if that is a container's; else -1 */
	struct helper_job *job;
	bool is_late; /* the job was waited for in vain, so the map may be out of date */
	uint64_t asked; /* when the last job was begun */
	uint64_t read; /* the map holds what was written before this */
	uint64_t used;
	uint64_t named_version;
	bool warned;
	struct perf_map map;
	struct number object, noted;
	struct map sites; /* by address */
	struct interner names;
};

struct jits {
	struct resolve_env *env;
	struct map by_process; /* and image */
};

static void ask_for_map(struct resolve_env *env, struct jit *jit)
{
	struct perf_map_request request = { jit->task, jit->born, env->realtime_offset,
					    jit->map.cursor };

	if (jit->job)
		return;
	jit->asked = now_ns();
	if (env->same_boot && !jit->map.too_large)
		jit->job = perf_map_submit(env->helpers, &request, jit->dir);
	else
		jit->read = jit->asked;
}

/* Returns whether there was a result. It may have begun another job. */
static bool take_map(struct resolve_env *env, struct jit *jit, const struct helper_result *result)
{
	struct perf_map_reply reply = { 0 };

	if (!result)
		return false;
	if (result->size == sizeof(reply))
		memcpy(&reply, result->data, sizeof(reply));
	jit->born = jit->born ?: reply.born;
	if (reply.is_dir && jit->dir < 0)
		jit->dir = fcntl(result->fd, F_DUPFD_CLOEXEC, 0);
	else if (!reply.is_dir && result->fd >= 0)
		perf_map_read(&jit->map, result->fd, &reply.stamp);
	helper_job_free(jit->job);
	jit->job = NULL;
	/* After a hang, what came may be old. */
	if ((reply.is_dir && jit->dir >= 0) || jit->is_late)
		ask_for_map(env, jit);
	else
		jit->read = jit->asked;
	jit->is_late = false;

	if (jit->map.too_large && !jit->warned) {
		jit->warned = true;
		emit_note(
			env->out,
			"/tmp/perf-%u.map of process %u is too large, so its JIT code has no names; have the runtime list only functions",
			jit->task.ns_pid, jit->task.pid);
	}
	return true;
}

static void give_up(struct resolve_env *env, struct jit *jit)
{
	char path[64];

	jit->is_late = true;
	if (!number_get(env->out, jit->object) || !emit_once(env->out, &jit->noted))
		return;
	snprintf(path, sizeof(path), "/tmp/perf-%u.map of process %u", jit->task.ns_pid,
		 jit->task.pid);
	report_unread(env, "the perf map", path);
}

/* Brings the map up to the time of a trace, or gives up. */
static void read_map(struct resolve_env *env, struct jit *jit, uint64_t time)
{
	uint64_t wanted = jit->job ? MIN(time, now_ns()) : 0;

	ask_for_map(env, jit);
	while (jit->job && !jit->is_late && take_map(env, jit, helper_await(jit->job)))
		if (jit->read < wanted)
			ask_for_map(env, jit);
	if (jit->job)
		give_up(env, jit);
}

static void close_dir(struct jit *jit)
{
	if (jit->dir >= 0)
		close(jit->dir);
	jit->dir = -1;
}

static void free_jit(struct jit *jit)
{
	close_dir(jit);
	helper_job_free(jit->job);
	perf_map_free(&jit->map);
	map_free_all(&jit->sites);
	intern_free(&jit->names);
	free(jit);
}

static struct jit *find_jit(struct jits *all, const struct kprof_trace *trace)
{
	struct kprof_task nobody = { .pid = trace->pid, .image = UINT64_MAX };
	const struct kprof_task *task =
		descriptions_find(all->env->descriptions, trace->task, KPROF_RECORD_TASK) ?:
											    &nobody;
	/* Process IDs are below 2^22. */
	struct map_entry *entry = map_at(&all->by_process, task->image << 22 ^ task->pid);
	struct jit *jit = entry->ptr;

	if (jit && (jit->task.pid != task->pid || jit->task.image != task->image)) {
		free_jit(jit);
		jit = NULL;
	}
	if (!jit) {
		jit = xcalloc(1, sizeof(*jit));
		jit->task = *task;
		jit->dir = -1;
		entry->ptr = jit;
		all->env->wants_flush |= !(all->by_process.count % CROWDED_COUNT);
	}
	if (task->tid == task->pid)
		jit->born = task->born;
	jit->task.uid = task->uid;
	return jit;
}

/* A map that may be out of date names nothing. */
static uint64_t version_of(const struct jit *jit)
{
	return jit->is_late ? UINT64_MAX : jit->map.version;
}

/* A frame that had no name gains one. Code that was replaced needs a new frame. */
static void look_up(struct resolve_env *env, struct jit *jit, struct jit_site *site, uint64_t addr)
{
	const struct perf_entry *entry = jit->is_late ? NULL : perf_map_find(&jit->map, addr);
	uint32_t name = entry ? intern(&jit->names, entry->name) : 0;

	site->version = version_of(jit);
	if (site->name && site->name != name)
		site->frame = (struct number){ 0 };
	else if (!site->name && entry)
		emit_function(env->out, number_get(env->out, site->frame), entry->start,
			      entry->name);
	site->name = name;
	site->start = entry ? entry->start : addr;
}

static bool jit_claim(const void *self, struct walk *walk, const struct kprof_mapping *mapping,
		      struct unwind_frame *frame)
{
	const struct jits *all = self;
	const struct kprof_file *file;

	if (mapping->kind != KPROF_MAPPING_FILE)
		return mapping->kind == KPROF_MAPPING_ANON;
	file = descriptions_find(all->env->descriptions, mapping->file, KPROF_RECORD_FILE);
	return file && file_may_hold_jit_code(file);
}

static uint32_t jit_number(void *self, const struct walk *walk, const struct walk_frame *frame)
{
	struct resolve_env *env = ((struct jits *)self)->env;
	struct jit *jit = find_jit(self, walk->trace);
	uint64_t time = local_time_of(walk->trace->time);
	struct emitter *out = env->out;
	struct map_entry *entry;
	struct jit_site *site;
	uint32_t number;

	jit->used = env->now;
	if (!number_get(out, jit->object))
		number_set(out, &jit->object,
			   emit_object(out, KPROF_OBJECT_JIT, KPROF_RUNTIME_NONE, "jit", NULL,
				       NULL));
	if (!jit->read || (env->opts.device >= 0 && time > jit->read))
		read_map(env, jit, time);
	entry = map_at(&jit->sites, frame->addr);
	if (!entry->ptr)
		entry->ptr = xcalloc(1, sizeof(*site));
	site = entry->ptr;
	if (site->version != version_of(jit))
		look_up(env, jit, site, frame->addr);
	if (number_get(out, site->frame))
		return number_get(out, site->frame);

	number = emit_frame(out, KPROF_FRAME_CODE, number_get(out, jit->object), frame->addr);
	if (site->name)
		emit_function(out, number, site->start, intern_get(&jit->names, site->name));
	return number_set(out, &site->frame, number);
}

/* A runtime may write its map late, or only as it exits. */
static void name_the_rest(struct resolve_env *env, struct jit *jit, const struct flush *flush)
{
	while (jit->job &&
	       take_map(env, jit,
			helper_wait(jit->job,
				    jit->is_late && !flush->is_last ? 0 : flush->deadline)))
		if (flush->deadline && jit->read < env->now)
			ask_for_map(env, jit);
	if (jit->job && flush->deadline)
		give_up(env, jit);
	if (jit->named_version == version_of(jit))
		return;
	jit->named_version = version_of(jit);
	for (struct map_entry *e = NULL; (e = map_next(&jit->sites, e));)
		if (!((struct jit_site *)e->ptr)->name)
			look_up(env, jit, e->ptr, e->key);
}

static void report_skipped_lines(struct resolve_env *env, struct jit *jit)
{
	size_t skipped = jit->map.bad_lines + (jit->map.cursor.offset < jit->map.cursor.stamp.size);

	for (struct map_entry *e = NULL; skipped && !jit->warned && (e = map_next(&jit->sites, e));)
		if (!((struct jit_site *)e->ptr)->name) {
			jit->warned = true;
			emit_note(
				env->out,
				"/tmp/perf-%u.map of process %u: %zu line%s skipped, so some JIT code may have no name; each must be START SIZE NAME and a newline",
				jit->task.ns_pid, jit->task.pid, skipped, text_plural(skipped));
		}
}

static bool is_idle(const struct resolve_env *env, const struct jit *jit)
{
	return jit->used + RESOLVER_IDLE_NS < env->now;
}

static void jit_flush(void *self, const struct flush *flush)
{
	struct jits *all = self;
	struct resolve_env *env = all->env;
	ARRAY(uint64_t) gone = { 0 };
	size_t bytes = 0, count = 0;

	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));) {
		struct jit *jit = e->ptr;

		if (jit->job)
			take_map(env, jit, helper_poll(jit->job));
		if (flush->deadline || jit->asked < jit->used + RESOLVER_IDLE_NS)
			ask_for_map(env, jit);
	}
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));) {
		bool crowded = ++count >= CROWDED_COUNT;
		struct jit *jit = e->ptr;

		name_the_rest(env, jit, flush);
		if (flush->deadline)
			report_skipped_lines(env, jit);
		bytes += jit->map.bytes;
		if (is_idle(env, jit) || crowded)
			close_dir(jit);
		if (jit->sites.count > MAX_SITES || intern_count(&jit->names) > MAX_SITES) {
			map_free_all(&jit->sites);
			intern_free(&jit->names);
		}
		if ((is_idle(env, jit) && (crowded || bytes > CROWDED_BYTES)) ||
		    (jit->map.tree && jit->used + FORGET_AFTER_NS < env->now)) {
			bytes -= jit->map.bytes;
			free_jit(jit);
			array_add(&gone, e->key);
		}
	}
	for (size_t i = 0; i < gone.n; i++)
		map_remove(&all->by_process, gone.v[i]);
	array_free(&gone);
}

static void clear(struct jits *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->by_process, e));)
		free_jit(e->ptr);
	map_free(&all->by_process);
}

static void jit_see(void *self, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_HEADER)
		clear(self);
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
	.number = jit_number,
	.see = jit_see,
	.flush = jit_flush,
};
