// SPDX-License-Identifier: GPL-2.0-only
/* Names a recording's frames from perf maps that were written after it. */
#include "resolve/jit.h"

struct old_code {
	uint64_t task, bias, addr;
};

void jit_later_see(struct jits *all, const struct kprof_record *rec)
{
	const struct kprof_object *object = (const void *)rec;
	const struct kprof_frame *frame = (const void *)rec;
	const struct kprof_name *name = (const void *)rec;
	struct old_code code, *found;

	if (rec->type == KPROF_RECORD_OBJECT && object->task &&
	    !map_find(&all->old_objects, object->id)) {
		code = (struct old_code){ .task = object->task };
		if (object->bias_offset && object->bias_offset <= rec->size - sizeof(code.bias))
			code.bias = load_le((const char *)rec + object->bias_offset,
					    sizeof(code.bias));
		map_insert(&all->old_objects, object->id)->ptr = xmemdup(&code, sizeof(code));
	} else if (rec->type == KPROF_RECORD_FRAME) {
		found = map_get_ptr(&all->old_objects, frame->object);
		if (!found || map_find(&all->old_frames, frame->id))
			return;
		code = (struct old_code){ found->task, found->bias, frame->offset + found->bias };
		map_insert(&all->old_frames, frame->id)->ptr = xmemdup(&code, sizeof(code));
	} else if (rec->type == KPROF_RECORD_NAME) {
		free(map_get_ptr(&all->old_frames, name->frame));
		map_remove(&all->old_frames, name->frame);
	}
}

void jit_later_name(struct jits *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->old_frames, e));) {
		const struct old_code *code = e->ptr;
		const struct kprof_task *task = descriptions_find(all->env->descriptions,
								  code->task, KPROF_RECORD_TASK);
		struct jit_match match;
		struct jit *jit;

		if (!task)
			continue;
		jit = jit_of_task(all, task);
		jit->born = jit->born ?: task->started;
		jit_read(all, jit, 0);
		/* A frame has no time, so its address must have had one name all along. */
		match = jit_code_find(&jit->map.file.code, code->addr, 0, UINT64_MAX);
		if (!match.function)
			continue;
		emit_function(all->env->out, e->key, match.start - code->bias,
			      match.function->name);
		jit_note_assumption(all, jit);
	}
	map_free_all(&all->old_frames);
}

void jit_later_clear(struct jits *all)
{
	map_free_all(&all->old_objects);
	map_free_all(&all->old_frames);
}
