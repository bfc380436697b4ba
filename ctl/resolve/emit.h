/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers the objects, frames and stacks of one output, and lays out the records that say so. */
#ifndef RESOLVE_EMIT_H
#define RESOLVE_EMIT_H

#include "resolve/resolver.h"
#include "symbols/elf_file.h"
#include "util/map.h"

/*
 * The number that something has in an output, with that output's serial number above it,
 * so that a restart need not visit everything. 0 if it has none.
 */
struct number {
	uint64_t packed;
};

/* An enum kprof_frame_kind and an enum kprof_gap in one number. A kind alone is one too. */
#define MARK(kind, gap) ((kind) | (gap) << 8)

struct emitter {
	resolver_sink sink;
	void *ctx;
	int error; /* the sink's first, in this call */
	uint32_t output;
	uint32_t nr_objects, nr_frames, nr_stacks;
	struct map stacks; /* caller and frame, to the stack */
	struct number marks[KPROF_FRAME_SWAPPED + 1]
			   [KPROF_NR_GAPS]; /* frames that stand for no code */
};

static inline uint32_t number_get(const struct emitter *out, struct number number)
{
	return number.packed >> 32 == out->output ? (uint32_t)number.packed : 0;
}

static inline uint32_t number_set(const struct emitter *out, struct number *number, uint32_t value)
{
	number->packed = (uint64_t)out->output << 32 | value;
	return value;
}

/* True the first time in each output. */
static inline bool emit_once(const struct emitter *out, struct number *done)
{
	return !number_get(out, *done) && number_set(out, done, 1);
}

static inline void emit(struct emitter *out, const struct kprof_record *rec)
{
	if (!out->error) {
		int ret = out->sink(out->ctx, rec);

		out->error = MIN(ret, 0);
	}
}

/* Also frees what it holds. */
void emitter_restart(struct emitter *out);

/* These give a number. emit_mark() and emit_stack() emit a record only if it is new. */
uint32_t emit_object(struct emitter *out, uint16_t kind, enum kprof_runtime runtime,
		     const char *path, const struct build_id *build_id, const int64_t *bias);
/* For code that the task's perf map may name: in a file with this path, or with NULL in memory. */
uint32_t emit_jit_object(struct emitter *out, const char *path, int64_t bias, uint64_t task);
uint32_t emit_frame(struct emitter *out, uint32_t kind, uint32_t object, uint64_t offset);
uint32_t emit_mark(struct emitter *out, unsigned int mark);
uint32_t emit_new_stack(struct emitter *out, uint32_t caller, uint32_t frame);

/* These two give 0 for what has not been emitted. */
static inline uint32_t peek_mark(const struct emitter *out, unsigned int mark)
{
	return number_get(out, out->marks[mark & 0xff][mark >> 8]);
}

static inline uint32_t peek_stack(const struct emitter *out, uint32_t caller, uint32_t frame)
{
	return map_get(&out->stacks, (uint64_t)caller << 32 | frame);
}

static inline uint32_t emit_stack(struct emitter *out, uint32_t caller, uint32_t frame)
{
	return peek_stack(out, caller, frame) ?: emit_new_stack(out, caller, frame);
}

/* These do nothing for frame 0. */
void emit_name(struct emitter *out, uint32_t frame, struct kprof_name *name);
void emit_function(struct emitter *out, uint32_t frame, uint64_t start, const char *name);

__printf(4, 5) void emit_any_note(struct emitter *out, uint16_t flags, uint32_t object,
				  const char *format, ...);
/* A warning; and a note that is none. */
#define emit_note(out, ...) emit_any_note(out, 0, 0, __VA_ARGS__)
#define emit_info(out, ...) emit_any_note(out, KPROF_NOTE_INFO, 0, __VA_ARGS__)
/* Ends "N% of the time has frames without names, in". A report shows it if the object has any. */
#define emit_explanation(out, object, ...) emit_any_note(out, 0, object, __VA_ARGS__)

/*
 * The resolved form of a SAMPLE, WAIT or WAKER. A long sample has the fields after its period.
 * facts is the number of a wait's FACTS.
 */
void emit_trace(struct emitter *out, const struct kprof_trace *trace, uint32_t stack, uint8_t flags,
		bool long_sample, uint32_t facts);

static inline const struct kprof_share *wait_share(const struct kprof_wait *wait, size_t index)
{
	return (const void *)wait + wait->shares_offset + index * wait->share_size;
}

#endif /* RESOLVE_EMIT_H */
