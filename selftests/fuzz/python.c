// SPDX-License-Identifier: GPL-2.0-only
/* The decoder of what CPython's walker keeps, and the scanner of Python source. */
#include <string.h>

#include "fuzz.h"
#include "symbols/python_outline.h"

static void decode(const struct kprof_trace *trace, const char *outline, bool is_entering)
{
	struct python_calls calls = { is_entering, 0x1000, 0x2000 };
	struct python_function function;
	struct python_stack stack;

	python_decode(&stack, trace, &calls);
	for (size_t i = 0; stack.version && stack.end != PYTHON_TORN && i < stack.frames.n; i++) {
		if (!stack.frames.v[i].code)
			continue;
		python_frame_hash(trace, &stack.frames.v[i], stack.version);
		python_frame_function(trace, &stack.frames.v[i], stack.version, &function);
		python_outline_qualify(outline, &function);
		require(strlen(function.name) < NAME_MAX_TEXT);
		require(strlen(function.file) < NAME_MAX_TEXT);
	}
	array_free(&stack.frames);
}

/* libkprof refuses a trace that ends within an extra. */
static size_t whole_extras(const uint8_t *data, size_t size)
{
	struct kprof_extra extra;
	size_t at = 0;

	for (; size - at >= sizeof(extra); at += sizeof(extra) + ALIGN8((size_t)extra.size)) {
		memcpy(&extra, data + at, sizeof(extra));
		if (ALIGN8((size_t)extra.size) > size - at - sizeof(extra))
			break;
	}
	return at;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct helper_call call = { 0 };
	struct kprof_trace *trace;

	python_outline_make(&call, (const char *)data, size);
	array_add(&call.reply, '\0');

	size = whole_extras(data, size);
	trace = xmalloc(sizeof(*trace) + size);
	*trace = (struct kprof_trace){ .rec.size = sizeof(*trace) + size,
				       .data_offset = sizeof(*trace),
				       .extras_size = size };
	memcpy(trace + 1, data, size);
	decode(trace, (char *)call.reply.v, false);
	decode(trace, (char *)call.reply.v, true);
	free(trace);
	array_free(&call.reply);
	return 0;
}
