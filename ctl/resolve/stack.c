// SPDX-License-Identifier: GPL-2.0-only
/* Turns a trace's user and kernel frames into one interned stack. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/internal.h"

/* Past this many, the table starts again. The output then repeats some stacks. */
#define MAX_STACKS	   200000
#define MAX_UNNAMED_KERNEL 65536

static const struct rule no_rule;

/* An unwind_frame's code is a site, NULL for what is unknown, or this. */
static char jit_code;

static struct mapping *find_mapping(struct resolver *resolver, uint64_t pc)
{
	struct mapping *mapping = resolver->last_mapping;
	size_t low = 0, high = resolver->mapset ? resolver->mapset->count : 0;

	if (mapping && pc >= mapping->raw.start && pc < mapping->raw.end)
		return mapping;
	while (low < high) {
		size_t middle = (low + high) / 2;

		mapping = &resolver->mapset->mappings[middle];
		if (pc < mapping->raw.start) {
			high = middle;
		} else if (pc >= mapping->raw.end) {
			low = middle + 1;
		} else {
			resolver->last_mapping = mapping;
			return mapping;
		}
	}
	return NULL;
}

bool resolver_find_code(void *ctx, struct unwind_frame *frame)
{
	struct resolver *resolver = ctx;
	struct mapping *mapping = find_mapping(resolver, frame->pc);
	struct site *site;

	frame->rule = &no_rule;
	frame->code = NULL;
	if (!mapping)
		return false;
	if (mapping->raw.kind == KPROF_MAPPING_ANON)
		frame->code = &jit_code;
	if (!mapping->object && !object_of_mapping(resolver, mapping))
		return true;
	site = object_site(resolver, mapping, frame->pc - mapping->raw.start + mapping->raw.offset);
	if (site) {
		frame->rule = &site->rule;
		frame->code = site;
	} else {
		frame->code = &jit_code;
	}
	return true;
}

static uint32_t push_frame(struct resolver *resolver, uint32_t caller, uint32_t frame)
{
	struct map_entry *entry = map_at(&resolver->stacks, (uint64_t)caller << 32 | frame);

	if (!entry->value) {
		struct kprof_stack stack = {
			.rec = { .type = KPROF_RECORD_STACK, .size = sizeof(stack) },
			.id = ++resolver->nr_stacks,
			.caller = caller,
			.frame = frame,
		};

		entry->value = stack.id;
		resolver_emit(resolver, &stack.rec);
	}
	return entry->value;
}

static uint32_t mark_frame(struct resolver *resolver, enum kprof_frame_kind kind)
{
	return number_get(resolver, resolver->marks[kind]) ?:
		       number_set(resolver, &resolver->marks[kind],
				  resolver_emit_frame(resolver, kind, 0, 0));
}

static uint32_t user_frame(struct resolver *resolver, const struct unwind_frame *frame)
{
	struct site *site = frame->code;

	if (!frame->code)
		return mark_frame(resolver, KPROF_FRAME_CODE);
	if (frame->code == &jit_code)
		return jit_frame(resolver, frame->pc);
	return number_get(resolver, site->frame) ?: site_frame(resolver, site);
}

static void add_user_frames(struct resolver *resolver, struct kprof_site *site)
{
	const struct kprof_trace *trace = resolver->trace;
	struct unwinder *u = &resolver->unwinder;
	enum unwind_end end = UNWIND_BROKEN;

	u->nr_frames = 0;
	if (trace->nr_user)
		end = unwind(u, trace);
	else if (!(trace->stack_flags & (KPROF_STACK_USER_MISSING | KPROF_STACK_CONTENDED)))
		return;

	site->flags |= KPROF_SITE_USER;
	if (trace->copy_size && !(trace->stack_flags & KPROF_STACK_SCRUBBED))
		site->flags |= KPROF_SITE_COPIED;
	if (end == UNWIND_WHOLE)
		site->flags |= KPROF_SITE_WHOLE;
	else if (end == UNWIND_TRUNCATED)
		site->stack = push_frame(resolver, 0, mark_frame(resolver, KPROF_FRAME_TRUNCATED));
	else
		site->stack = push_frame(resolver, 0, mark_frame(resolver, KPROF_FRAME_BROKEN));
	for (size_t i = u->nr_frames; i--;)
		site->stack = push_frame(resolver, site->stack,
					 user_frame(resolver, &u->frames[i]));
}

/* A JIT's frames change their names, and a file that is missing may yet be found. */
static bool is_settled(const struct unwinder *u)
{
	for (size_t i = 0; i < u->nr_frames; i++) {
		if (!u->frames[i].code || u->frames[i].code == &jit_code)
			return false;
	}
	return true;
}

/* A scrubbed copy holds no data, so a hot path gives the same bytes again and again. */
static void recall_user_frames(struct resolver *resolver, struct kprof_site *site)
{
	const struct kprof_trace *trace = resolver->trace;
	size_t size = (trace->nr_user + trace->nr_regs) * sizeof(uint64_t) + trace->copy_size;
	uint64_t shape[] = { trace->maps, trace->stack_flags, trace->nr_user, trace->nr_regs };
	uint64_t key, known;

	if (!(trace->stack_flags & KPROF_STACK_SCRUBBED)) {
		add_user_frames(resolver, site);
		return;
	}
	key = XXH3_64bits_withSeed(trace_kernel(trace) + trace->nr_kernel, size,
				   XXH3_64bits(shape, sizeof(shape)));
	known = map_get(&resolver->recent, key);
	if (known) {
		site->stack = (uint32_t)known;
		site->flags = known >> 32;
		return;
	}
	add_user_frames(resolver, site);
	if (is_settled(&resolver->unwinder))
		map_at(&resolver->recent, key)->value = (uint64_t)site->flags << 32 | site->stack;
}

static uint32_t new_kernel_frame(struct resolver *resolver, const char *module, uint64_t addr)
{
	struct map_entry *object = map_at(&resolver->module_numbers,
					  intern(&resolver->modules, module));

	if (!object->value)
		object->value = resolver_emit_object(resolver, KPROF_OBJECT_KERNEL, module, NULL,
						     NULL);
	return resolver_emit_frame(resolver, KPROF_FRAME_CODE, object->value, addr);
}

static void explain_unnamed_kernel(struct resolver *resolver)
{
	if (number_get(resolver, resolver->kernel_note) ||
	    (resolver->kernel && !kernel_names_refused(resolver->kernel)))
		return;
	number_set(resolver, &resolver->kernel_note, 1);
	if (resolver->kernel)
		resolver_emit_note(
			resolver,
			"kernel frames have no names: reading them takes CAP_SYSLOG, and kernel.kptr_restrict below 2");
	else
		resolver_emit_note(
			resolver,
			"kernel frames have no names: they are from another boot; use profctl record or drain, which name them as they record");
}

static uint32_t kernel_frame(struct resolver *resolver, uint64_t addr, struct kernel_symbol *symbol)
{
	char text[NAME_MAX_TEXT];
	struct map_entry *entry;
	struct number number;

	if (!symbol) {
		if (resolver->unnamed_kernel.count > MAX_UNNAMED_KERNEL)
			map_free(&resolver->unnamed_kernel);
		entry = map_at(&resolver->unnamed_kernel, addr);
		if (!entry->value) {
			entry->value = new_kernel_frame(resolver, "kernel", addr);
			explain_unnamed_kernel(resolver);
		}
		return entry->value;
	}
	number.packed = symbol->cookie;
	if (!number_get(resolver, number)) {
		number_set(resolver, &number, new_kernel_frame(resolver, symbol->module, addr));
		symbol->cookie = number.packed;
		resolver_emit_function(resolver, number_get(resolver, number), symbol->start,
				       name_demangle(text, symbol->name, false));
	}
	return number_get(resolver, number);
}

static void add_kernel_frames(struct resolver *resolver, struct kprof_site *site)
{
	const struct kprof_trace *trace = resolver->trace;
	size_t total = MIN(trace->nr_kernel, KPROF_MAX_KERNEL_DEPTH), count = 0;
	bool in_probe = trace->rec.type == KPROF_RECORD_WAKER;
	/* A thread that has never run is at the very start of its one function. */
	bool exact = trace->rec.type == KPROF_RECORD_SAMPLE || total == 1;
	uint32_t frames[KPROF_MAX_KERNEL_DEPTH];

	for (size_t i = 0; i < total; i++) {
		uint64_t addr = trace_kernel(trace)[i] - !exact;
		struct kernel_symbol *symbol =
			resolver->kernel ? kernel_names_find(resolver->kernel, addr, trace->time) :
					   NULL;

		exact = symbol && symbol->is_entry;
		in_probe = in_probe && symbol && symbol->is_probe;
		if (!in_probe)
			frames[count++] = kernel_frame(resolver, addr, symbol);
	}
	if (count && (trace->stack_flags & KPROF_STACK_KERNEL_CUT))
		site->stack = push_frame(resolver, site->stack,
					 mark_frame(resolver, KPROF_FRAME_TRUNCATED));
	if (!count && (trace->stack_flags & KPROF_STACK_IN_KERNEL))
		site->stack = push_frame(resolver, site->stack,
					 mark_frame(resolver, KPROF_FRAME_KERNEL));
	while (count--)
		site->stack = push_frame(resolver, site->stack, frames[count]);
}

void resolve_stack(struct resolver *resolver, struct kprof_site *site)
{
	if (resolver->stacks.count > MAX_STACKS)
		map_free(&resolver->stacks);
	if (resolver->trace->stack_flags & KPROF_STACK_IN_IRQ)
		site->flags |= KPROF_SITE_IN_IRQ;
	recall_user_frames(resolver, site);
	add_kernel_frames(resolver, site);
}
