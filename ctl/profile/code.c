// SPDX-License-Identifier: GPL-2.0-only
/* Objects, locations, their names, and stacks. */
#include <inttypes.h>
#include <stdio.h>

#include "profile/builder.h"

/* These limit the output that a small crafted file can cause. Real ones stay far below them. */
#define MAX_STACK_DEPTH (2 * (KPROF_MAX_DEPTH + KPROF_MAX_KERNEL_DEPTH))
#define MAX_INLINED	256

static void name_location(struct builder *b, struct profile_location *location, const char *name)
{
	struct profile_line line = { builder_string(b, name), builder_string(b, ""), 0 };

	location->lines = b->lines.n;
	location->nr_lines = 1;
	array_add(&b->lines, line);
}

static void add_stack(struct builder *b, uint32_t caller, uint32_t location)
{
	array_add(&b->depths, b->stacks.n ? b->depths.v[caller] + 1 : 0);
	array_add(&b->stacks, ((struct profile_stack){ caller, location }));
}

static void add_marker(struct builder *b, const char *name, enum profile_frame_kind kind)
{
	struct profile_location location = { .object = PROFILE_NONE, .kind = kind };

	name_location(b, &location, name);
	array_add(&b->locations, location);
}

static void add_gap(struct builder *b, const char *name, uint64_t gap)
{
	add_marker(b, name, PROFILE_FRAME_GAP);
	b->locations.v[b->locations.n - 1].gap = gap < KPROF_NR_GAPS ? gap : KPROF_GAP_UNKNOWN;
}

void code_init(struct builder *b)
{
	add_marker(b, "[unknown]", PROFILE_FRAME_USER);
	add_marker(b, "[lost]", PROFILE_FRAME_GAP);
	add_stack(b, STACK_EMPTY, 0);
	add_stack(b, STACK_EMPTY, 0);
	add_stack(b, STACK_EMPTY, 1);
}

const char *code_add_object(struct builder *b, const struct kprof_object *rec)
{
	char hex[2 * KPROF_BUILD_ID_SIZE + 1] = "";
	struct profile_object object = {
		.path = builder_string(b, record_string(&rec->rec, rec->path_offset)),
		.kind = rec->kind,
		.runtime = rec->runtime < PROFILE_NR_RUNTIMES ? rec->runtime : KPROF_RUNTIME_NONE,
	};

	if (rec->id != b->objects.n - b->stream.object_base + 1)
		return "an object is out of sequence";
	if (b->profile.view->no_runtimes && !profile_runtime_is_hosted(object.runtime))
		object.runtime = KPROF_RUNTIME_NONE;
	for (size_t i = 0; i < rec->build_id_size; i++)
		sprintf(hex + 2 * i, "%02x", rec->build_id[i]);
	object.build_id = builder_string(b, hex);
	array_add(&b->objects, object);
	return NULL;
}

const char *code_add_frame(struct builder *b, const struct kprof_frame *rec)
{
	struct profile_location location = { .object = PROFILE_NONE, .kind = PROFILE_FRAME_USER };
	const struct stream *s = &b->stream;

	if (rec->id != b->locations.n - s->location_base + 1)
		return "a frame is out of sequence";
	if (rec->object > b->objects.n - s->object_base)
		return "a frame is in an object that it lacks";

	if (rec->kind == KPROF_FRAME_TRUNCATED) {
		add_gap(b, "[truncated]", rec->offset);
	} else if (rec->kind == KPROF_FRAME_BROKEN) {
		add_gap(b, "[broken]", rec->offset);
	} else if (rec->kind == KPROF_FRAME_SWAPPED) {
		add_marker(b, "[swapped]", PROFILE_FRAME_GAP);
	} else if (rec->kind == KPROF_FRAME_KERNEL) {
		add_marker(b, "[kernel]", PROFILE_FRAME_KERNEL);
	} else {
		if (rec->object) {
			location.object = s->object_base + rec->object - 1;
			location.offset = rec->offset;
			if (b->objects.v[location.object].kind == KPROF_OBJECT_KERNEL)
				location.kind = PROFILE_FRAME_KERNEL;
			else
				location.runtime = b->objects.v[location.object].runtime;
		}
		array_add(&b->locations, location);
	}
	return NULL;
}

/* For code without a name. The offset is shown only if there is a file to look it up in. */
static const char *fallback_name(struct builder *b, const struct profile_location *location,
				 uint64_t start)
{
	const struct profile_object *object;

	if (location->object == PROFILE_NONE)
		return builder_string(b, "[unknown]");
	object = &b->objects.v[location->object];
	if (object->kind == KPROF_OBJECT_VDSO)
		return builder_format(b, "[vdso+0x%" PRIx64 "]", start);
	if (object->kind == KPROF_OBJECT_FILE && *basename(object->path))
		return builder_format(b, "[%s+0x%" PRIx64 "]", basename(object->path), start);
	return builder_string(b, "[unknown]");
}

const char *code_add_name(struct builder *b, const struct kprof_name *rec)
{
	const void *functions = (const void *)rec + rec->functions_offset;
	uint32_t first = rec->nr_functions - MIN(rec->nr_functions, MAX_INLINED);
	struct profile_location *location;

	if (!rec->frame || rec->frame > b->locations.n - b->stream.location_base)
		return "a name is for a frame that it lacks";
	location = &b->locations.v[b->stream.location_base + rec->frame - 1];
	if (!rec->nr_functions) {
		if (location->object != PROFILE_NONE)
			name_location(b, location, fallback_name(b, location, rec->start));
		return NULL;
	}

	location->lines = b->lines.n;
	location->nr_lines = rec->nr_functions - first;
	for (size_t i = first; i < rec->nr_functions; i++) {
		const struct kprof_function *function = functions + i * rec->function_size;
		const char *name = record_string(&rec->rec, function->name_offset);
		struct profile_line line = {
			.function = *name ? builder_string(b, name) :
					    fallback_name(b, location, rec->start),
			.file = builder_string(b, record_string(&rec->rec, function->file_offset)),
			.line = function->line,
		};

		array_add(&b->lines, line);
	}
	return NULL;
}

const char *code_add_stack(struct builder *b, const struct kprof_stack *rec)
{
	const struct stream *s = &b->stream;
	uint32_t caller = rec->caller ? s->stack_base + rec->caller - 1 : STACK_EMPTY;
	uint32_t location = s->location_base + rec->frame - 1;

	if (rec->id != b->stacks.n - s->stack_base + 1)
		return "a stack is out of sequence";
	if (rec->caller >= rec->id || !rec->frame || rec->frame > b->locations.n - s->location_base)
		return "a stack has a caller or a frame that it lacks";
	if (b->depths.v[caller] == MAX_STACK_DEPTH)
		return "a stack is deeper than any that kprof records";
	/* Without its last frame a stack is a copy of its caller, or [unknown] if it has none. */
	if (b->profile.view->no_runtimes && b->locations.v[location].runtime)
		add_stack(b, b->stacks.v[caller].caller, b->stacks.v[caller].location);
	else
		add_stack(b, caller, location);
	return NULL;
}

uint32_t code_stack(struct builder *b, uint32_t id)
{
	if (id > b->stacks.n - b->stream.stack_base) {
		b->undescribed++;
		return STACK_UNKNOWN;
	}
	return id ? b->stream.stack_base + id - 1 : STACK_UNKNOWN;
}

void code_name_unnamed(struct builder *b)
{
	for (struct profile_location *l = b->locations.v; l < b->locations.v + b->locations.n;
	     l++) {
		l->is_nameless = !l->nr_lines;
		if (l->is_nameless)
			name_location(b, l, fallback_name(b, l, l->offset));
	}
}
