// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/walk.h"

/* One thread's scratch space. */
struct walker {
	const struct walk_context *context;
	struct walk *walk;
	const struct kprof_mapping *last_mapping;

	ARRAY(struct rule *) rules;

	struct unwinder unwinder;
};

static const struct rule no_rule;

void walk_miss(struct walk *walk, uint64_t addr)
{
	if (walk->is_incomplete)
		return;
	walk->is_incomplete = true;
	walk->missing_source = walk->source;
	walk->missing_addr = addr;
}

bool walk_has_loaded(const struct walk *walk)
{
	return walk->loaded >> walk->source & 1;
}

const struct registers *walk_registers(const struct walk *walk, const struct stack_copy **stack)
{
	*stack = walk->walker->unwinder.stack;
	return walk->walker->unwinder.regs;
}

struct rule *walk_new_rule(struct walk *walk)
{
	struct rule *rule = xcalloc(1, sizeof(*rule));

	array_add(&walk->walker->rules, rule);
	return rule;
}

void walk_add_mark(struct walk *walk, enum kprof_frame_kind kind)
{
	array_add(&walk->frames, ((struct walk_frame){ .addr = kind, .source = WALK_MARK }));
}

static bool find_code(void *ctx, struct unwind_frame *frame)
{
	struct walker *walker = ctx;
	const struct kprof_mapping *mapping = walker->last_mapping;
	struct walk *walk = walker->walk;

	frame->rule = &no_rule;
	frame->code = NULL;
	frame->source = WALK_MARK;
	frame->python = 0;
	if (!mapping || frame->pc < mapping->start || frame->pc >= mapping->end) {
		mapping = mapset_find(walk->mapset, frame->pc);
		if (!mapping)
			return false;
		walker->last_mapping = mapping;
		walk->object = NULL;
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < NR_SOURCES; i++) {
		walk->source = i;
		if (frame_sources[i]->claim &&
		    frame_sources[i]->claim(walker->context->states[i], walk, mapping, frame)) {
			frame->source = i;
			break;
		}
	}
	return true;
}

struct walker *walker_new(void)
{
	struct walker *walker = xcalloc(1, sizeof(*walker));

	walker->unwinder.find = find_code;
	walker->unwinder.ctx = walker;
	return walker;
}

void walker_free(struct walker *walker)
{
	array_free(&walker->rules);
	free(walker);
}

static enum unwind_end run_unwinder(struct walker *walker)
{
	struct unwinder *u = &walker->unwinder;
	enum unwind_end end;

	u->machine = walker->context->machine;
	u->max_depth = walker->context->max_depth;
	u->pointer_auth_mask = walker->context->pointer_auth_mask;
	walker->last_mapping = NULL;
	end = unwind(u, walker->walk->trace);
	while (walker->rules.n) {
		struct rule *rule = walker->rules.v[--walker->rules.n];

		free(rule->program);
		free(rule);
	}
	return end;
}

static void add_user_frames(struct walker *walker, struct walk *walk)
{
	const struct kprof_trace *trace = walk->trace;
	struct unwinder *u = &walker->unwinder;
	enum unwind_end end = UNWIND_BROKEN;
	struct walk_frame *next;

	u->nr_frames = 0;
	if (trace->nr_user)
		end = run_unwinder(walker);
	else if (!(trace->stack_flags & (KPROF_STACK_USER_MISSING | KPROF_STACK_CONTENDED)))
		return;

	walk->flags |= KPROF_SITE_USER;
	if (trace->copy_size && !(trace->stack_flags & KPROF_STACK_SCRUBBED))
		walk->flags |= KPROF_SITE_COPIED;
	if (end == UNWIND_WHOLE)
		walk->flags |= KPROF_SITE_WHOLE;
	else if (trace->stack_flags & KPROF_STACK_SWAPPED)
		walk_add_mark(walk, KPROF_FRAME_SWAPPED);
	else
		walk_add_mark(walk,
			      end == UNWIND_TRUNCATED ? KPROF_FRAME_TRUNCATED : KPROF_FRAME_BROKEN);
	if (end == UNWIND_BROKEN && trace->stack_flags & KPROF_STACK_CONTENDED)
		walk->flags |= KPROF_SITE_NO_MAPS;
	array_reserve(&walk->frames, walk->frames.n + u->nr_frames);
	next = walk->frames.v + walk->frames.n;
	walk->frames.n += u->nr_frames;
	for (size_t i = u->nr_frames; i--;) {
		const struct unwind_frame *frame = &u->frames[i];
		bool known = frame->source != WALK_MARK;

		*next++ = (struct walk_frame){ known ? frame->pc : KPROF_FRAME_CODE, frame->code,
					       frame->source, frame->python, frame->sp };
		/* An unknown frame's file may yet be described. */
		if (!known || !frame_sources[frame->source]->is_stable)
			walk->is_stable = false;
	}
}

void walk_trace(const struct walk_context *context, struct walker *walker, struct walk *walk,
		bool with_user)
{
	walker->context = context;
	walker->walk = walk;
	walk->walker = walker;
	walk->mapset = map_get_ptr(&context->descriptions.mapsets, walk->trace->maps);
	walk->frames.n = 0;
	walk->flags = 0;
	walk->is_stable = true;
	walk->is_incomplete = false;
	if (with_user)
		add_user_frames(walker, walk);
	walk->nr_user = walk->frames.n;
#pragma GCC unroll 8
	for (size_t i = 0; i < NR_SOURCES; i++) {
		walk->source = i;
		if (frame_sources[i]->extend)
			frame_sources[i]->extend(context->states[i], walk);
	}
}
