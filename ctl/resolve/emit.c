// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>

#include "resolve/emit.h"
#include "symbols/name.h"

#define MAX_TEXT 4096
/* Past this many, the table starts again. The output then repeats some stacks. */
#define MAX_STACKS 200000

void emitter_restart(struct emitter *out)
{
	out->output++;
	out->nr_objects = 0;
	out->nr_frames = 0;
	out->nr_stacks = 0;
	map_free(&out->stacks);
}

/* Emits a record whose text starts at this offset, in a buffer that is otherwise zero. */
static void emit_with_text(struct emitter *out, struct kprof_record *rec, size_t offset)
{
	rec->size = ALIGN8(offset + strlen((char *)rec + offset) + 1);
	emit(out, rec);
}

static uint32_t put_object(struct emitter *out, uint16_t kind, enum kprof_runtime runtime,
			   const char *path, const struct build_id *build_id, const int64_t *bias,
			   uint64_t task)
{
	struct {
		struct kprof_object object;
		int64_t bias;
		char path[MAX_TEXT];
	} made = { .object = {
			   .rec.type = KPROF_RECORD_OBJECT,
			   .id = ++out->nr_objects,
			   .kind = kind,
			   .runtime = runtime,
			   .task = task,
			   .path_offset = offsetof(__typeof__(made), path),
		   } };

	if (build_id) {
		made.object.build_id_size = build_id->size;
		memcpy(made.object.build_id, build_id->bytes, build_id->size);
	}
	if (bias) {
		made.object.bias_offset = offsetof(__typeof__(made), bias);
		made.bias = *bias;
	}
	snprintf(made.path, sizeof(made.path), "%s", path);
	emit_with_text(out, &made.object.rec, made.object.path_offset);
	return made.object.id;
}

uint32_t emit_object(struct emitter *out, uint16_t kind, enum kprof_runtime runtime,
		     const char *path, const struct build_id *build_id, const int64_t *bias)
{
	return put_object(out, kind, runtime, path, build_id, bias, 0);
}

uint32_t emit_jit_object(struct emitter *out, const char *path, int64_t bias, uint64_t task)
{
	return put_object(out, path ? KPROF_OBJECT_FILE : KPROF_OBJECT_JIT, KPROF_RUNTIME_NONE,
			  path ?: "jit", NULL, path ? &bias : NULL, task);
}

uint32_t emit_frame(struct emitter *out, uint32_t kind, uint32_t object, uint64_t offset)
{
	struct kprof_frame frame = {
		.rec = { .type = KPROF_RECORD_FRAME, .size = sizeof(frame) },
		.id = ++out->nr_frames,
		.object = object,
		.offset = offset,
		.kind = kind,
	};

	emit(out, &frame.rec);
	return frame.id;
}

uint32_t emit_mark(struct emitter *out, unsigned int mark)
{
	unsigned int kind = mark & 0xff, gap = mark >> 8;

	return peek_mark(out, mark) ?:
		       number_set(out, &out->marks[kind][gap], emit_frame(out, kind, 0, gap));
}

uint32_t emit_new_stack(struct emitter *out, uint32_t caller, uint32_t frame)
{
	struct kprof_stack stack = {
		.rec = { .type = KPROF_RECORD_STACK, .size = sizeof(stack) },
		.id = ++out->nr_stacks,
		.caller = caller,
		.frame = frame,
	};

	map_insert(&out->stacks, (uint64_t)caller << 32 | frame)->value = stack.id;
	emit(out, &stack.rec);
	return stack.id;
}

void emit_name(struct emitter *out, uint32_t frame, struct kprof_name *name)
{
	if (!frame || !name)
		return;
	name->frame = frame;
	emit(out, &name->rec);
}

void emit_function(struct emitter *out, uint32_t frame, uint64_t start, const char *text)
{
	struct kprof_name *name = name_new(start, &(struct function){ .name = text }, 1);

	emit_name(out, frame, name);
	free(name);
}

void emit_any_note(struct emitter *out, uint16_t flags, uint32_t object, const char *format, ...)
{
	struct {
		struct kprof_note note;
		char text[MAX_TEXT];
	} made = { .note = { .rec = { .type = KPROF_RECORD_NOTE, .flags = flags },
			     .text_offset = sizeof(made.note),
			     .object = object } };
	va_list args;

	va_start(args, format);
	vsnprintf(made.text, sizeof(made.text), format, args);
	va_end(args);
	emit_with_text(out, &made.note.rec, made.note.text_offset);
}

/* Rounds the running sum, so that shares that fill the wait still do. Returns their count. */
static uint32_t resolve_shares(const struct kprof_wait *wait, struct kprof_resolved_share *shares)
{
	uint32_t count = wait->runnable_ns ? MIN(wait->nr_shares, KPROF_MAX_SHARES) : 0, done = 0;
	__uint128_t sum = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct kprof_share *share = wait_share(wait, i);
		uint32_t upto;

		sum = MIN(sum + share->ns, wait->runnable_ns);
		upto = (sum * KPROF_SHARE_WHOLE + wait->runnable_ns / 2) / wait->runnable_ns;
		shares[i] = (struct kprof_resolved_share){ share->task, upto - done, share->kind,
							   share->level };
		done = upto;
	}
	return count;
}

void emit_trace(struct emitter *out, const struct kprof_trace *trace, uint32_t stack, uint8_t flags,
		bool long_sample, uint32_t facts)
{
	const struct kprof_sample *sample = (const void *)trace;
	const struct kprof_wait *wait = (const void *)trace;
	union {
		struct kprof_site site;
		struct kprof_resolved_sample sample;
		struct {
			struct kprof_resolved_wait wait;
			struct kprof_resolved_share shares[KPROF_MAX_SHARES];
		};
		struct kprof_resolved_waker waker;
	} made = { .site = {
			   .rec.flags = trace->rec.flags,
			   .time = trace->time,
			   .task = trace->task,
			   .stack = stack,
			   .cpu = trace->cpu,
			   .policy = trace->policy,
			   .event = trace->event,
			   .state = trace->state,
			   .flags = flags,
			   .tid = trace->tid,
		   } };

	if (trace->stack_flags & KPROF_STACK_IN_IRQ)
		made.site.flags |= KPROF_SITE_IN_IRQ;
	if (trace->rec.type == KPROF_RECORD_SAMPLE) {
		made.site.rec.type = KPROF_RECORD_RESOLVED_SAMPLE;
		made.site.rec.size = long_sample ? sizeof(made.sample) :
						   offsetof(struct kprof_resolved_sample, addr);
		made.sample.period = sample->period;
		made.sample.addr = sample->addr;
		made.sample.data_src = sample->data_src;
		made.sample.code_page_size = sample->code_page_size;
	} else if (trace->rec.type == KPROF_RECORD_WAIT) {
		made.site.rec.type = KPROF_RECORD_RESOLVED_WAIT;
		made.wait.length = trace->time - wait->start;
		made.wait.delay = trace->time - wait->woken;
		made.wait.blocked_ns = wait->blocked_ns;
		made.wait.runnable_ns = wait->runnable_ns;
		made.wait.waker = wait->waker;
		made.wait.age = wait->began ? wait->start - MIN(wait->began, wait->start) : 0;
		made.wait.facts = facts;
		made.wait.nr_shares = resolve_shares(wait, made.shares);
		made.wait.shares_offset = sizeof(made.wait);
		made.wait.share_size = sizeof(*made.shares);
		made.site.rec.size = sizeof(made.wait) + made.wait.nr_shares * sizeof(*made.shares);
	} else {
		made.site.rec.type = KPROF_RECORD_RESOLVED_WAKER;
		made.site.rec.size = sizeof(made.waker);
		made.waker.id = ((const struct kprof_waker *)trace)->id;
	}
	emit(out, &made.site.rec);
	if (out->stacks.count > MAX_STACKS)
		map_free(&out->stacks);
}
