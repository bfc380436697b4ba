// SPDX-License-Identifier: GPL-2.0-only
/* Lays out the records that the cooker makes. */
#include <stdarg.h>
#include <stdio.h>

#include "record/cook_internal.h"

#define MAX_TEXT 4096

/* Emits a record whose text starts at this offset, in a buffer that is otherwise zero. */
static void emit_with_text(struct cook *cook, struct kprof_record *rec, size_t offset)
{
	rec->size = ALIGN8(offset + strlen((char *)rec + offset) + 1);
	cook_emit(cook, rec);
}

uint32_t cook_emit_object(struct cook *cook, uint16_t kind, const char *path,
			  const struct build_id *build_id, const int64_t *bias)
{
	struct {
		struct kprof_object object;
		int64_t bias;
		char path[MAX_TEXT];
	} out = { .object = {
			  .rec.type = KPROF_RECORD_OBJECT,
			  .id = ++cook->nr_objects,
			  .kind = kind,
			  .path_offset = offsetof(__typeof__(out), path),
		  } };

	if (build_id) {
		out.object.build_id_size = build_id->size;
		memcpy(out.object.build_id, build_id->bytes, build_id->size);
	}
	if (bias) {
		out.object.bias_offset = offsetof(__typeof__(out), bias);
		out.bias = *bias;
	}
	snprintf(out.path, sizeof(out.path), "%s", path);
	emit_with_text(cook, &out.object.rec, out.object.path_offset);
	return out.object.id;
}

uint32_t cook_emit_frame(struct cook *cook, uint32_t kind, uint32_t object, uint64_t offset)
{
	struct kprof_frame frame = {
		.rec = { .type = KPROF_RECORD_FRAME, .size = sizeof(frame) },
		.id = ++cook->nr_frames,
		.object = object,
		.offset = offset,
		.kind = kind,
	};

	cook_emit(cook, &frame.rec);
	return frame.id;
}

void cook_emit_name(struct cook *cook, uint32_t frame, struct kprof_name *name)
{
	if (!frame || !name)
		return;
	name->frame = frame;
	cook_emit(cook, &name->rec);
}

void cook_emit_function(struct cook *cook, uint32_t frame, uint64_t start, const char *text)
{
	struct kprof_name *name = name_new(start, &(struct function){ .name = text }, 1);

	cook_emit_name(cook, frame, name);
	free(name);
}

void cook_emit_note(struct cook *cook, const char *format, ...)
{
	struct {
		struct kprof_note note;
		char text[MAX_TEXT];
	} out = { .note = { .rec.type = KPROF_RECORD_NOTE, .text_offset = sizeof(out.note) } };
	va_list args;

	va_start(args, format);
	vsnprintf(out.text, sizeof(out.text), format, args);
	va_end(args);
	emit_with_text(cook, &out.note.rec, out.note.text_offset);
}
