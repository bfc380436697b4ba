// SPDX-License-Identifier: GPL-2.0-only
/* Turns a trace's user and kernel frames into one interned stack. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "record/cook_internal.h"

/* Past this many, the table starts again. The output then repeats some stacks. */
#define MAX_STACKS	   200000
#define MAX_UNNAMED_KERNEL 65536

static const struct rule no_rule;

/* An unwind_frame's code is a site, NULL for what is unknown, or this. */
static char jit_code;

static struct region *find_region(struct cook *cook, uint64_t pc)
{
	struct region *region = cook->last_region;
	size_t low = 0, high = cook->space ? cook->space->count : 0;

	if (region && pc >= region->mapping.start && pc < region->mapping.end)
		return region;
	while (low < high) {
		size_t middle = (low + high) / 2;

		region = &cook->space->regions[middle];
		if (pc < region->mapping.start) {
			high = middle;
		} else if (pc >= region->mapping.end) {
			low = middle + 1;
		} else {
			cook->last_region = region;
			return region;
		}
	}
	return NULL;
}

bool cook_find_code(void *ctx, struct unwind_frame *frame)
{
	struct cook *cook = ctx;
	struct region *region = find_region(cook, frame->pc);
	struct site *site;

	frame->rule = &no_rule;
	frame->code = NULL;
	if (!region)
		return false;
	if (region->mapping.kind == KPROF_MAPPING_ANON)
		frame->code = &jit_code;
	if (!region->object && !object_of_region(cook, region))
		return true;
	site = object_site(cook, region,
			   frame->pc - region->mapping.start + region->mapping.offset);
	if (site) {
		frame->rule = &site->rule;
		frame->code = site;
	} else {
		frame->code = &jit_code;
	}
	return true;
}

static uint32_t push_frame(struct cook *cook, uint32_t caller, uint32_t frame)
{
	struct map_entry *entry = map_at(&cook->stacks, (uint64_t)caller << 32 | frame);

	if (!entry->value) {
		struct kprof_stack stack = {
			.rec = { .type = KPROF_RECORD_STACK, .size = sizeof(stack) },
			.id = ++cook->nr_stacks,
			.caller = caller,
			.frame = frame,
		};

		entry->value = stack.id;
		cook_emit(cook, &stack.rec);
	}
	return entry->value;
}

static uint32_t mark_frame(struct cook *cook, enum kprof_frame_kind kind)
{
	return number_get(cook, cook->marks[kind]) ?:
		       number_set(cook, &cook->marks[kind], cook_emit_frame(cook, kind, 0, 0));
}

static uint32_t user_frame(struct cook *cook, const struct unwind_frame *frame)
{
	struct site *site = frame->code;

	if (!frame->code)
		return mark_frame(cook, KPROF_FRAME_CODE);
	if (frame->code == &jit_code)
		return jit_frame(cook, frame->pc);
	return number_get(cook, site->frame) ?: site_frame(cook, site);
}

static void add_user_frames(struct cook *cook, struct kprof_site *site)
{
	const struct kprof_trace *trace = cook->trace;
	struct unwinder *u = &cook->unwinder;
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
		site->stack = push_frame(cook, 0, mark_frame(cook, KPROF_FRAME_TRUNCATED));
	else
		site->stack = push_frame(cook, 0, mark_frame(cook, KPROF_FRAME_BROKEN));
	for (size_t i = u->nr_frames; i--;)
		site->stack = push_frame(cook, site->stack, user_frame(cook, &u->frames[i]));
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
static void recall_user_frames(struct cook *cook, struct kprof_site *site)
{
	const struct kprof_trace *trace = cook->trace;
	size_t size = (trace->nr_user + trace->nr_regs) * sizeof(uint64_t) + trace->copy_size;
	uint64_t shape[] = { trace->maps, trace->stack_flags, trace->nr_user, trace->nr_regs };
	uint64_t key, known;

	if (!(trace->stack_flags & KPROF_STACK_SCRUBBED)) {
		add_user_frames(cook, site);
		return;
	}
	key = XXH3_64bits_withSeed(trace_kernel(trace) + trace->nr_kernel, size,
				   XXH3_64bits(shape, sizeof(shape)));
	known = map_get(&cook->recent, key);
	if (known) {
		site->stack = (uint32_t)known;
		site->flags = known >> 32;
		return;
	}
	add_user_frames(cook, site);
	if (is_settled(&cook->unwinder))
		map_at(&cook->recent, key)->value = (uint64_t)site->flags << 32 | site->stack;
}

static uint32_t new_kernel_frame(struct cook *cook, const char *module, uint64_t addr)
{
	struct map_entry *object = map_at(&cook->module_numbers, intern(&cook->modules, module));

	if (!object->value)
		object->value = cook_emit_object(cook, KPROF_OBJECT_KERNEL, module, NULL, NULL);
	return cook_emit_frame(cook, KPROF_FRAME_CODE, object->value, addr);
}

static void explain_unnamed_kernel(struct cook *cook)
{
	if (number_get(cook, cook->kernel_note) ||
	    (cook->kernel && !kernel_names_refused(cook->kernel)))
		return;
	number_set(cook, &cook->kernel_note, 1);
	if (cook->kernel)
		cook_emit_note(
			cook,
			"kernel frames have no names: reading them takes CAP_SYSLOG, and kernel.kptr_restrict below 2");
	else
		cook_emit_note(
			cook,
			"kernel frames have no names: they are from another boot; use profctl record or drain, which name them as they record");
}

static uint32_t kernel_frame(struct cook *cook, uint64_t addr, struct kernel_symbol *symbol)
{
	char text[NAME_MAX_TEXT];
	struct map_entry *entry;
	struct number number;

	if (!symbol) {
		if (cook->unnamed_kernel.count > MAX_UNNAMED_KERNEL)
			map_free(&cook->unnamed_kernel);
		entry = map_at(&cook->unnamed_kernel, addr);
		if (!entry->value) {
			entry->value = new_kernel_frame(cook, "kernel", addr);
			explain_unnamed_kernel(cook);
		}
		return entry->value;
	}
	number.packed = symbol->cookie;
	if (!number_get(cook, number)) {
		number_set(cook, &number, new_kernel_frame(cook, symbol->module, addr));
		symbol->cookie = number.packed;
		cook_emit_function(cook, number_get(cook, number), symbol->start,
				   name_demangle(text, symbol->name, false));
	}
	return number_get(cook, number);
}

static void add_kernel_frames(struct cook *cook, struct kprof_site *site)
{
	const struct kprof_trace *trace = cook->trace;
	size_t total = MIN(trace->nr_kernel, KPROF_MAX_KERNEL_DEPTH), count = 0;
	bool in_probe = trace->rec.type == KPROF_RECORD_WAKER;
	/* A thread that has never run is at the very start of its one function. */
	bool exact = trace->rec.type == KPROF_RECORD_SAMPLE || total == 1;
	uint32_t frames[KPROF_MAX_KERNEL_DEPTH];

	for (size_t i = 0; i < total; i++) {
		uint64_t addr = trace_kernel(trace)[i] - !exact;
		struct kernel_symbol *symbol =
			cook->kernel ? kernel_names_find(cook->kernel, addr, trace->time) : NULL;

		exact = symbol && symbol->is_entry;
		in_probe = in_probe && symbol && symbol->is_probe;
		if (!in_probe)
			frames[count++] = kernel_frame(cook, addr, symbol);
	}
	if (count && (trace->stack_flags & KPROF_STACK_KERNEL_CUT))
		site->stack = push_frame(cook, site->stack,
					 mark_frame(cook, KPROF_FRAME_TRUNCATED));
	if (!count && (trace->stack_flags & KPROF_STACK_IN_KERNEL))
		site->stack = push_frame(cook, site->stack, mark_frame(cook, KPROF_FRAME_KERNEL));
	while (count--)
		site->stack = push_frame(cook, site->stack, frames[count]);
}

void cook_stack(struct cook *cook, struct kprof_site *site)
{
	if (cook->stacks.count > MAX_STACKS)
		map_free(&cook->stacks);
	if (cook->trace->stack_flags & KPROF_STACK_IN_IRQ)
		site->flags |= KPROF_SITE_IN_IRQ;
	recall_user_frames(cook, site);
	add_kernel_frames(cook, site);
}
