// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "resolve/rename.h"
#include "symbols/binary_copy.h"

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

/* The arrays are indexed by ID - 1. */
struct renamer {
	struct resolve_env *env;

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

void renamer_see(struct renamer *renamer, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_OBJECT)
		see_object(renamer, (const struct kprof_object *)rec);
	else if (rec->type == KPROF_RECORD_FRAME)
		see_frame(renamer, (const struct kprof_frame *)rec);
	else
		see_name(renamer, (const struct kprof_name *)rec);
}

static bool has_server(const struct resolve_env *env)
{
	return !env->opts.no_server && namer_has_server();
}

static bool has_dirs(const struct resolve_env *env)
{
	return env->opts.debug_dirs && *env->opts.debug_dirs;
}

struct renamer *renamer_new(struct resolve_env *env)
{
	const struct resolver_options *opts = &env->opts;

	if (opts->live || !(opts->lines || has_server(env) || has_dirs(env)))
		return NULL;
	return xmemdup(&(struct renamer){ .env = env }, sizeof(struct renamer));
}

void report_debug_failure(struct resolve_env *env, const char *path, enum name_outcome outcome,
			  bool from_server, bool may_pass)
{
	const char *cause = helpers_delay_cause(env->helpers);

	if (outcome == NAMES_TOO_LARGE)
		report_given_up(
			env, may_pass,
			"the debug information of %s is too large to copy while recording: add it with report --lines",
			path);
	else if (outcome == NAMES_UNREADABLE)
		report_given_up(
			env, may_pass,
			"the debug information of %s is damaged, or compressed with neither zlib nor zstd, so it has no inlined functions or lines",
			path);
	else if (outcome == NAMES_CRASHED)
		report_given_up(
			env, may_pass,
			"the process that read the debug information of %s died: the file may be damaged, or memory short",
			path);
	else
		report_given_up(env, may_pass,
				"the debug information of %s did not come in time: %s%s", path,
				cause		    ?:
					from_server ? "check DEBUGINFOD_URLS" :
						      "check that its file system answers",
				has_dirs(env) ? "" : ", or add it with report --debug-dir");
}

void report_debug_lack(struct resolve_env *env, const char *path, const char *lacks,
		       bool has_build_id)
{
	const char *advice = has_build_id ? "give its directory to report --debug-dir" :
					    "put it beside the binary";

	emit_any_note(
		env->out, has_dirs(env) || !has_build_id ? 0 : KPROF_NOTE_DEBUG_DIR, 0,
		"%s lacks inlined functions and lines, because part of its debug information is in %s, which is missing or from another build: %s",
		path, lacks, has_dirs(env) ? "no --debug-dir has it" : advice);
}

static void add_queries(struct renamer *renamer, struct name_queries *queries,
			const struct old_object *object, const struct binary *binary)
{
	struct old_frame *frame;

	for (uint32_t id = object->first_frame; id; id = frame->next) {
		struct name_query query = { .frame = id };
		struct kprof_name *name = NULL;
		struct rule rule = { 0 };

		frame = &renamer->frames.v[id - 1];
		if (!frame->named && binary->loaded)
			name = binary_describe(binary, frame->offset, &rule);
		emit_name(renamer->env->out, id, name);
		if (name)
			see_name(renamer, name);
		free(name);
		free(rule.program);

		query.offset = frame->offset;
		query.addr = frame->offset + object->bias;
		if (frame->has_lines ||
		    (!object->has_bias && !elf_code_address(binary->segments, binary->nr_segments,
							    frame->offset, &query.addr)))
			continue;
		query.function_start = query.addr - (frame->offset - frame->start);
		array_add(queries, query);
	}
}

/* Whether it is worth a download. */
static bool lacks_much(const struct renamer *renamer, const struct old_object *object)
{
	const struct old_frame *frame;

	for (uint32_t id = object->first_frame; id; id = frame->next) {
		frame = &renamer->frames.v[id - 1];
		if (renamer->env->opts.lines ? !frame->has_lines : !frame->named)
			return true;
	}
	return false;
}

static enum name_outcome ask(struct renamer *renamer, struct name_job *job,
			     struct name_queries *queries)
{
	struct resolve_env *env = renamer->env;
	enum name_outcome outcome = NAMES_TIMED_OUT;
	const struct helper_result *result = NULL;
	struct helper_job *submitted = NULL;
	struct kprof_name *name;

	job->session = namer_new_session();
	if (!job->from_server || !namer_server_is_resting()) {
		submitted = namer_submit(env->helpers, job, queries);
		result = helper_wait(submitted, now_ns() + 2 * HELPER_COMPUTE_NS);
	}
	for (size_t at = 0; result && (name = namer_next(result, queries->n, &at));)
		emit_name(env->out, queries->v[name->frame].frame, name);
	if (result)
		outcome = namer_outcome(result);
	if (outcome == NAMES_TIMED_OUT || outcome == NAMES_CRASHED || outcome == NAMES_UNREADABLE)
		report_debug_failure(env, job->wanted->path, outcome, job->from_server, false);
	else if (result && namer_lacks(result))
		report_debug_lack(env, job->wanted->path, namer_lacks(result), true);
	if (outcome == NAMES_TIMED_OUT && job->from_server && submitted)
		namer_rest_server();
	helper_job_free(submitted);
	helper_end_session(env->helpers, job->session);
	return outcome;
}

/* The binary itself tells where offsets load, if the recorder never had it. */
static void load_binary(struct resolve_env *env, const struct wanted_file *wanted,
			struct binary *binary)
{
	struct helper_job *job = binary_copy_submit(env->helpers, wanted, BINARY_COPY_NEEDED);
	const struct helper_result *result = helper_await(job);

	if (!result)
		report_unread(env, "the binary", wanted->path);
	binary_load_copy(binary, result, false);
	helper_job_free(job);
}

static void rename_frames(struct renamer *renamer, const struct old_object *object)
{
	/* A recording does not say which file system a binary was on, so each stands alone. */
	struct wanted_file wanted = {
		.file = { .build_id_size = object->build_id.size,
			  .dev_minor = object->first_frame },
	};
	struct name_queries queries = { 0 };
	struct binary binary = { 0 };
	struct name_job job = { &wanted, &binary, .copy = -1, .lines = renamer->env->opts.lines };

	memcpy(wanted.file.build_id, object->build_id.bytes, object->build_id.size);
	snprintf(wanted.path, sizeof(wanted.path), "%s", object->path);
	load_binary(renamer->env, &wanted, &binary);
	binary.build_id = object->build_id;
	add_queries(renamer, &queries, object, &binary);
	if (queries.n && ask(renamer, &job, &queries) == NAMES_NONE &&
	    lacks_much(renamer, object) && has_server(renamer->env)) {
		job.from_server = true;
		ask(renamer, &job, &queries);
	}
	array_free(&queries);
	binary_free(&binary);
}

void renamer_flush(struct renamer *renamer)
{
	for (size_t i = 0; i < renamer->objects.n; i++) {
		struct old_object *object = &renamer->objects.v[i];

		if (!object->build_id.size || !object->first_frame ||
		    (!renamer->env->opts.debug_dirs && !lacks_much(renamer, object)))
			continue;
		rename_frames(renamer, object);
		object->first_frame = 0;
	}
}

void renamer_clear(struct renamer *renamer)
{
	for (size_t i = 0; i < renamer->objects.n; i++)
		free(renamer->objects.v[i].path);
	array_free(&renamer->objects);
	array_free(&renamer->frames);
}
