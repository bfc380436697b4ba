/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a trace's user frames, from its stack copy and the module's frame-pointer chain. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "kprof.h"
#include "symbols/shortcut.h"
#include "symbols/step.h"
#include "symbols/text.h"

struct unwind_frame {
	uint64_t pc; /* for a caller, the return address - 1 */
	const struct rule *rule; /* never NULL */
	void *code; /* this and the next are for the finder's own use */
	uint8_t source;
	bool in_file; /* it is not generated code, which is trusted to keep frame pointers */
	bool may_skip; /* there may be callers between it and the next */
	uint16_t python; /* the version of the interpreter that it is a call of, or 0 */
	uint32_t sp; /* of such a call: the low half of its stack pointer, or 0 */
};

/* Sets the rule, the code and in_file from the pc. False, with all set, outside executable memory. */
typedef bool (*unwind_finder)(void *ctx, struct unwind_frame *frame);

/* For a caller in a file. The callee is at its start, or further on; both are 0 if not known. */
typedef enum call_fit (*unwind_call_checker)(void *ctx, const struct unwind_frame *caller,
					     uint64_t callee_start, uint64_t callee_pc);

/* Gives a frame in a file the rule that its instructions call for, whatever its table says. */
typedef void (*unwind_deriver)(void *ctx, struct unwind_frame *frame);

enum unwind_end {
	UNWIND_WHOLE,
	UNWIND_TRUNCATED,
	UNWIND_BROKEN,
};

struct unwinder {
	uint16_t machine;
	uint32_t max_depth; /* at most KPROF_MAX_DEPTH */
	uint64_t pointer_auth_mask;
	unwind_finder find;
	unwind_call_checker check_call;
	unwind_deriver derive;
	void *ctx;
	/*
	 * Optional. A frame that is in a file and has code must then be the same for all traces with
	 * the same mappings, and its rule must last, until the epoch changes.
	 */
	struct shortcuts *shortcuts;

	/* For the finder: the frame's registers and the copy. regs is NULL if only the pc is known. */
	const struct registers *regs;
	const struct stack_copy *stack;

	/* The result, leaf first. */
	struct unwind_frame *frames;
	size_t nr_frames;
	uint64_t overrun; /* the address outside the stack copy that unwinding needed, or 0 */
	bool ends_in_null; /* the last frame was reached through a record that has no next one */

	struct unwind_frame room[2][KPROF_MAX_DEPTH + 1];
};

/* The trace has a user frame at least. */
enum unwind_end unwind(struct unwinder *u, const struct kprof_trace *trace);

static inline const __u64 *trace_kernel(const struct kprof_trace *trace)
{
	return (const __u64 *)((const char *)trace + trace->data_offset);
}

/* The extra after this one, or the first after NULL. NULL at the end. */
static inline const struct kprof_extra *trace_extra(const struct kprof_trace *trace,
						    const struct kprof_extra *extra)
{
	const __u64 *copy = trace_kernel(trace) + trace->nr_kernel + trace->nr_user +
			    trace->nr_regs;
	const char *first = (const char *)copy + trace->copy_size;
	const char *next = extra ? (const char *)(extra + 1) + ((extra->size + 7) & ~7U) : first;

	return next < first + trace->extras_size ? (const struct kprof_extra *)next : NULL;
}

#endif /* SYMBOLS_UNWIND_H */
