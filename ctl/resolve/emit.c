// SPDX-License-Identifier: GPL-2.0-only
/* Lays out the records that the resolver makes. */
#include <stdarg.h>
#include <stdio.h>

#include "resolve/internal.h"

#define MAX_TEXT 4096

/* Emits a record whose text starts at this offset, in a buffer that is otherwise zero. */
static void emit_with_text(struct resolver *resolver, struct kprof_record *rec, size_t offset)
{
	rec->size = ALIGN8(offset + strlen((char *)rec + offset) + 1);
	resolver_emit(resolver, rec);
}

uint32_t resolver_emit_object(struct resolver *resolver, uint16_t kind, const char *path,
			      const struct build_id *build_id, const int64_t *bias)
{
	struct {
		struct kprof_object object;
		int64_t bias;
		char path[MAX_TEXT];
	} out = { .object = {
			  .rec.type = KPROF_RECORD_OBJECT,
			  .id = ++resolver->nr_objects,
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
	emit_with_text(resolver, &out.object.rec, out.object.path_offset);
	return out.object.id;
}

uint32_t resolver_emit_frame(struct resolver *resolver, uint32_t kind, uint32_t object,
			     uint64_t offset)
{
	struct kprof_frame frame = {
		.rec = { .type = KPROF_RECORD_FRAME, .size = sizeof(frame) },
		.id = ++resolver->nr_frames,
		.object = object,
		.offset = offset,
		.kind = kind,
	};

	resolver_emit(resolver, &frame.rec);
	return frame.id;
}

void resolver_emit_name(struct resolver *resolver, uint32_t frame, struct kprof_name *name)
{
	if (!frame || !name)
		return;
	name->frame = frame;
	resolver_emit(resolver, &name->rec);
}

void resolver_emit_function(struct resolver *resolver, uint32_t frame, uint64_t start,
			    const char *text)
{
	struct kprof_name *name = name_new(start, &(struct function){ .name = text }, 1);

	resolver_emit_name(resolver, frame, name);
	free(name);
}

void resolver_emit_note(struct resolver *resolver, const char *format, ...)
{
	struct {
		struct kprof_note note;
		char text[MAX_TEXT];
	} out = { .note = { .rec.type = KPROF_RECORD_NOTE, .text_offset = sizeof(out.note) } };
	va_list args;

	va_start(args, format);
	vsnprintf(out.text, sizeof(out.text), format, args);
	va_end(args);
	emit_with_text(resolver, &out.note.rec, out.note.text_offset);
}
