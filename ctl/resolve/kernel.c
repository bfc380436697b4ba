// SPDX-License-Identifier: GPL-2.0-only
/* The frame source for the kernel, its modules and BPF programs. */
#include "resolve/source.h"
#include "symbols/kernel.h"
#include "symbols/name.h"

#define MAX_UNNAMED 65536

struct kernel_frames {
	struct resolve_env *env;
	struct kernel_names *names; /* NULL for the records of another boot */
	struct interner modules;
	struct map objects; /* by interned module, a struct number */
	struct map unnamed; /* by address, likewise */
	struct number noted;
};

static void clear(struct kernel_frames *kernel)
{
	kernel_names_free(kernel->names);
	kernel->names = NULL;
	intern_free(&kernel->modules);
	map_free(&kernel->objects);
	map_free(&kernel->unnamed);
}

static void *kernel_create(struct resolve_env *env)
{
	return xmemdup(&(struct kernel_frames){ .env = env }, sizeof(struct kernel_frames));
}

static void kernel_destroy(void *self)
{
	clear(self);
	free(self);
}

static void kernel_see(void *self, const struct kprof_record *rec)
{
	struct kernel_frames *kernel = self;

	if (rec->type != KPROF_RECORD_HEADER)
		return;
	clear(kernel);
	if (kernel->env->same_boot)
		kernel->names = kernel_names_new(kernel->env->opts.device);
}

static size_t depth_of(const struct kprof_trace *trace)
{
	return MIN(trace->nr_kernel, KPROF_MAX_KERNEL_DEPTH);
}

/* The address of frame i: a return address less 1, unless its callee interrupted it. */
static uint64_t address_of(const struct kprof_trace *trace, size_t i,
			   const struct kernel_symbol *callee)
{
	/* A thread that has never run is at the very start of its one function. */
	bool exact = i ? callee && callee->is_entry :
			 trace->rec.type == KPROF_RECORD_SAMPLE || trace->nr_kernel == 1;

	return trace_kernel(trace)[i] - !exact;
}

/*
 * Leaves the one frame that says which interrupt it was: the handler, or else the entry. The
 * rest is whatever it happened to interrupt, and would make a hundred stacks of one wait.
 */
static size_t name_interrupt(struct walk_frame *frames, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const struct kernel_symbol *symbol = frames[i].code;

		if (symbol && (symbol->calls_handler || symbol->is_entry)) {
			frames[0] = frames[i - symbol->calls_handler];
			return 1;
		}
	}
	return 0;
}

static void kernel_extend(const void *self, struct walk *walk)
{
	const struct kernel_frames *kernel = self;
	const struct kprof_trace *trace = walk->trace;
	bool in_probe = trace->rec.type == KPROF_RECORD_WAKER, stale = false;
	struct walk_frame frames[KPROF_MAX_KERNEL_DEPTH];
	struct kernel_symbol *symbol = NULL;
	size_t count = 0;

	for (size_t i = 0; i < depth_of(trace); i++) {
		uint64_t addr = address_of(trace, i, symbol);

		symbol = kernel->names ?
				 kernel_names_peek(kernel->names, addr, trace->time, &stale) :
				 NULL;
		in_probe = in_probe && symbol && symbol->is_probe;
		if (!in_probe)
			frames[count++] = (struct walk_frame){ .addr = addr,
							       .code = symbol,
							       .source = walk->source };
	}
	if (stale && !walk_has_loaded(walk))
		walk_miss(walk, 0);
	if (trace->rec.type == KPROF_RECORD_WAKER && trace->stack_flags & KPROF_STACK_IN_IRQ)
		count = name_interrupt(frames, count);
	else if (count && (trace->stack_flags & KPROF_STACK_KERNEL_CUT))
		walk_add_mark(walk, KPROF_FRAME_TRUNCATED);
	if (!count && (trace->stack_flags & KPROF_STACK_IN_KERNEL))
		walk_add_mark(walk, KPROF_FRAME_KERNEL);
	array_reserve(&walk->frames, walk->frames.n + count);
	while (count--)
		walk->frames.v[walk->frames.n++] = frames[count];
}

static void kernel_load(void *self, const struct walk *walk, uint64_t addr)
{
	const struct kprof_trace *trace = walk->trace;
	struct kernel_frames *kernel = self;
	struct kernel_symbol *symbol = NULL;

	for (size_t i = 0; i < depth_of(trace); i++)
		symbol = kernel_names_find(kernel->names, address_of(trace, i, symbol),
					   trace->time);
}

/* Gives a frame a number, and keeps that in *packed. */
static uint32_t new_frame(struct kernel_frames *kernel, const char *module, uint64_t addr,
			  uint64_t *packed)
{
	struct map_entry *entry = map_at(&kernel->objects, intern(&kernel->modules, module));
	struct number object = { entry->value }, frame;
	struct emitter *out = kernel->env->out;

	if (!number_get(out, object))
		number_set(out, &object,
			   emit_object(out, KPROF_OBJECT_KERNEL, KPROF_RUNTIME_NONE, module, NULL,
				       NULL));
	entry->value = object.packed;
	number_set(out, &frame, emit_frame(out, KPROF_FRAME_CODE, number_get(out, object), addr));
	*packed = frame.packed;
	return number_get(out, frame);
}

static void explain_unnamed(struct kernel_frames *kernel)
{
	struct emitter *out = kernel->env->out;

	if ((kernel->names && !kernel_names_refused(kernel->names)) ||
	    !emit_once(out, &kernel->noted))
		return;
	emit_note(
		out, "kernel frames have no names: %s",
		kernel->names ?
			"reading them takes CAP_SYSLOG, and kernel.kptr_restrict below 2" :
			"they are from another boot; use profctl record or drain, which name them as they record");
}

static uint32_t unnamed_frame(struct kernel_frames *kernel, uint64_t addr)
{
	struct map_entry *entry;
	uint32_t frame;

	if (kernel->unnamed.count > MAX_UNNAMED)
		map_free(&kernel->unnamed);
	entry = map_at(&kernel->unnamed, addr);
	frame = number_get(kernel->env->out, (struct number){ entry->value });
	if (!frame) {
		frame = new_frame(kernel, "kernel", addr, &entry->value);
		explain_unnamed(kernel);
	}
	return frame;
}

/* Another walk's load may have found newer code there since. */
static bool has_name(const struct kernel_symbol *symbol, const struct walk *walk)
{
	return symbol && symbol->name && walk->trace->time >= symbol->from;
}

static uint32_t kernel_peek(const void *self, const struct walk *walk,
			    const struct walk_frame *frame)
{
	const struct kernel_symbol *symbol = frame->code;
	const struct kernel_frames *kernel = self;

	if (!has_name(symbol, walk))
		return 0;
	return number_get(kernel->env->out, (struct number){ symbol->cookie });
}

static uint32_t kernel_number(void *self, const struct walk *walk, const struct walk_frame *frame)
{
	uint32_t number = kernel_peek(self, walk, frame);
	struct kernel_symbol *symbol = frame->code;
	struct kernel_frames *kernel = self;
	char text[NAME_MAX_TEXT];

	if (!has_name(symbol, walk))
		return unnamed_frame(kernel, frame->addr);
	if (!number) {
		number = new_frame(kernel, symbol->module, frame->addr, &symbol->cookie);
		emit_function(kernel->env->out, number, symbol->start,
			      name_demangle(text, symbol->name, false));
	}
	return number;
}

static bool kernel_find_lock(void *self, const struct walk *walk, const struct kprof_wait *wait,
			     struct variable *found)
{
	struct kernel_frames *kernel = self;
	const struct kernel_symbol *symbol;

	if (wait->lock_kind != KPROF_LOCK_KERNEL || !kernel->names)
		return false;
	symbol = kernel_names_find(kernel->names, wait->lock, wait->trace.time);
	if (symbol)
		*found = (struct variable){ symbol->name, wait->lock - symbol->start };
	return symbol;
}

static void kernel_flush(void *self, const struct flush *flush)
{
	struct kernel_frames *kernel = self;

	if (kernel->names)
		kernel_names_trim(kernel->names);
}

const struct frame_source kernel_source = {
	.create = kernel_create,
	.destroy = kernel_destroy,
	.peek = kernel_peek,
	.extend = kernel_extend,
	.load = kernel_load,
	.number = kernel_number,
	.find_lock = kernel_find_lock,
	.see = kernel_see,
	.flush = kernel_flush,
};
