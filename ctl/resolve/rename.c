// SPDX-License-Identifier: GPL-2.0-only
/* Gives the frames of a resolved recording better names, from debug files found afterwards. */
#include <unistd.h>

#include "resolve/internal.h"

struct old_frame {
	uint64_t offset, start;
	uint32_t next; /* of the same object */
	bool named, has_lines;
};

struct old_object {
	struct build_id build_id; /* empty if nothing can be done for it */
	char *path;
	bool has_bias;
	int64_t bias;
	uint32_t first_frame;
};

/* Both are indexed by ID - 1. */
struct renamer {
	ARRAY(struct old_object) objects;
	ARRAY(struct old_frame) frames;
};

static void see_object(struct renamer *renamer, const struct kprof_object *rec)
{
	struct old_object *object;

	if (rec->id != renamer->objects.n + 1)
		return;
	object = array_push(&renamer->objects);
	if (rec->kind != KPROF_OBJECT_FILE && rec->kind != KPROF_OBJECT_VDSO)
		return;
	build_id_set(&object->build_id, rec->build_id, rec->build_id_size);
	object->path = xstrdup(rec->path_offset ? (const char *)rec + rec->path_offset : "");
	object->has_bias = rec->bias_offset && rec->bias_offset <= rec->rec.size - sizeof(int64_t);
	if (object->has_bias)
		object->bias = load_le((const char *)rec + rec->bias_offset, sizeof(int64_t));
}

static void see_frame(struct renamer *renamer, const struct kprof_frame *rec)
{
	struct old_frame *frame;

	if (rec->id != renamer->frames.n + 1)
		return;
	frame = array_push(&renamer->frames);
	frame->offset = rec->offset;
	frame->start = rec->offset;
	if (rec->kind != KPROF_FRAME_CODE || !rec->object || rec->object > renamer->objects.n)
		return;
	frame->next = renamer->objects.v[rec->object - 1].first_frame;
	renamer->objects.v[rec->object - 1].first_frame = rec->id;
}

static void see_name(struct renamer *renamer, const struct kprof_name *rec)
{
	struct old_frame *frame;

	if (!rec->frame || rec->frame > renamer->frames.n)
		return;
	frame = &renamer->frames.v[rec->frame - 1];
	frame->start = rec->start;
	frame->named = rec->nr_functions;
	frame->has_lines = name_has_lines(rec);
}

void renamer_see(struct resolver *resolver, const struct kprof_record *rec)
{
	if (!resolver->renamer)
		resolver->renamer = xcalloc(1, sizeof(*resolver->renamer));
	if (rec->type == KPROF_RECORD_OBJECT)
		see_object(resolver->renamer, (const struct kprof_object *)rec);
	else if (rec->type == KPROF_RECORD_FRAME)
		see_frame(resolver->renamer, (const struct kprof_frame *)rec);
	else
		see_name(resolver->renamer, (const struct kprof_name *)rec);
}

/* The binary itself tells where offsets load, if the recorder never had it. */
static int open_binary(struct resolver *resolver, const struct old_object *object,
		       struct binary *binary)
{
	struct kprof_file file = { .build_id_size = object->build_id.size };
	struct wanted_file wanted = { .file = &file, .path = object->path };
	struct elf_file elf;
	int fd;

	memcpy(file.build_id, object->build_id.bytes, object->build_id.size);
	fd = locate_binary(&resolver->locator, &wanted);
	if (fd >= 0 && elf_file_open(&elf, fd)) {
		binary_load(binary, &elf, false);
		elf_file_close(&elf);
	}
	return fd;
}

static void add_queries(struct resolver *resolver, struct name_job *job,
			const struct old_object *object, const struct binary *binary)
{
	struct old_frame *frame;

	for (uint32_t id = object->first_frame; id; id = frame->next) {
		struct name_query query = { .frame = id };
		struct kprof_name *name = NULL;
		struct rule rule = { 0 };

		frame = &resolver->renamer->frames.v[id - 1];
		if (!frame->named && binary->loaded)
			name = binary_describe(binary, frame->offset, &rule);
		resolver_emit_name(resolver, id, name);
		if (name)
			see_name(resolver->renamer, name);
		free(name);
		free(rule.program);

		query.offset = frame->offset;
		query.addr = frame->offset + object->bias;
		if (frame->has_lines ||
		    (!object->has_bias && !elf_code_address(binary->segments, binary->nr_segments,
							    frame->offset, &query.addr)))
			continue;
		query.function_start = query.addr - (frame->offset - frame->start);
		array_add(&job->queries, query);
	}
}

/* Whether it is worth a download. */
static bool lacks_much(const struct resolver *resolver, const struct old_object *object)
{
	const struct old_frame *frame;

	for (uint32_t id = object->first_frame; id; id = frame->next) {
		frame = &resolver->renamer->frames.v[id - 1];
		if (resolver->opts.lines ? !frame->has_lines : !frame->named)
			return true;
	}
	return false;
}

static void submit(struct resolver *resolver, struct old_object *object)
{
	struct binary binary = { 0 };
	struct name_job *job;
	char *found = NULL;
	int own = open_binary(resolver, object, &binary), fd = -1;

	binary.build_id = object->build_id;
	if (!binary.has_dwarf)
		fd = locate_debug(&resolver->locator, &binary, object->path, 0, &found);
	if (fd < 0 && (binary.has_dwarf || binary.has_more_symbols))
		fd = own;
	else if (own >= 0)
		close(own);

	job = debug_job(resolver, &object->build_id, fd, found);
	job->owner = object;
	add_queries(resolver, job, object, &binary);
	if (job->queries.n &&
	    (fd >= 0 || (lacks_much(resolver, object) && namer_has_server(resolver->namer))))
		namer_submit(resolver->namer, job);
	else
		name_job_free(job);
	object->first_frame = 0;
	binary_free(&binary);
	free(found);
}

static void finish(struct resolver *resolver, struct name_job *job)
{
	struct kprof_name *name;

	for (size_t at = 0; (name = name_job_next(job, &at));)
		resolver_emit_name(resolver, job->queries.v[name->frame].frame, name);
	if (job->outcome == NAME_JOB_TIMED_OUT)
		debug_report_late(resolver, ((struct old_object *)job->owner)->path);
	name_job_free(job);
}

void renamer_flush(struct resolver *resolver)
{
	struct renamer *renamer = resolver->renamer;
	struct namer *shared = resolver->namer;
	struct name_job *job;

	if (!renamer)
		return;
	/* A namer of its own, so that every job that comes back is one of these. */
	resolver->namer = namer_new(resolver->opts.debug_dirs, RESOLVER_PATIENCE_NS);
	for (size_t i = 0; i < renamer->objects.n; i++) {
		struct old_object *object = &renamer->objects.v[i];

		if (!object->build_id.size || !object->first_frame ||
		    (!resolver->opts.debug_dirs && !lacks_much(resolver, object)))
			continue;
		submit(resolver, object);
		job = namer_collect(resolver->namer, now_ns() + 2 * RESOLVER_PATIENCE_NS);
		if (job)
			finish(resolver, job);
	}
	namer_free(resolver->namer);
	resolver->namer = shared;
}

void renamer_clear(struct resolver *resolver)
{
	struct renamer *renamer = resolver->renamer;

	if (!renamer)
		return;
	for (size_t i = 0; i < renamer->objects.n; i++)
		free(renamer->objects.v[i].path);
	array_free(&renamer->objects);
	array_free(&renamer->frames);
	free(renamer);
	resolver->renamer = NULL;
}
