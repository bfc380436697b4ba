// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/walk.h"

/* A user frame of the last stack, and the stack that ends in it. */
struct path_step {
	const void *code;
	uint32_t stack;
	uint8_t source;
};

struct walker {
	const struct walk_context *context;
	struct walk *walk;
	const struct kprof_mapping *last_mapping;
	uint64_t path_flushes; /* the path lasts until the next */

	ARRAY(struct path_step) path; /* root first */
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

static struct walk_frame mark_frame(unsigned int mark)
{
	return (struct walk_frame){ .addr = mark, .source = WALK_MARK };
}

void walk_add_mark(struct walk *walk, enum kprof_frame_kind kind)
{
	array_add(&walk->frames, mark_frame(kind));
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
	frame->in_file = false;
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
			frame->in_file = frame_sources[i]->check_call;
			return true;
		}
	}
	frame->in_file = mapping->kind == KPROF_MAPPING_FILE;
	return true;
}

static enum call_fit check_call(void *ctx, const struct unwind_frame *caller, uint64_t callee_start,
				uint64_t callee_pc)
{
	struct walker *walker = ctx;
	struct walk *walk = walker->walk;

	if (caller->source == WALK_MARK)
		return CALL_UNREADABLE;
	walk->source = caller->source;
	return frame_sources[caller->source]->check_call(walker->context->states[caller->source],
							 walk,
							 mapset_find(walk->mapset, caller->pc),
							 caller->pc, callee_start, callee_pc);
}

static void derive(void *ctx, struct unwind_frame *frame)
{
	struct walker *walker = ctx;
	struct walk *walk = walker->walk;
	struct rule *rule = walk_new_rule(walk);

	frame->rule = rule;
	walk->source = frame->source;
	frame_sources[frame->source]->derive(walker->context->states[frame->source], walk,
					     mapset_find(walk->mapset, frame->pc), frame->pc, rule);
}

struct walker *walker_new(void)
{
	struct walker *walker = xcalloc(1, sizeof(*walker));

	walker->unwinder.find = find_code;
	walker->unwinder.check_call = check_call;
	walker->unwinder.derive = derive;
	walker->unwinder.ctx = walker;
	walker->unwinder.shortcuts = shortcuts_new();
	return walker;
}

void walker_free(struct walker *walker)
{
	if (!walker)
		return;
	array_free(&walker->path);
	array_free(&walker->rules);
	free(walker->unwinder.shortcuts);
	free(walker);
}

static enum unwind_end run_unwinder(struct walker *walker)
{
	struct unwinder *u = &walker->unwinder;

	u->machine = walker->context->machine;
	u->max_depth = walker->context->max_depth;
	u->pointer_auth_mask = walker->context->pointer_auth_mask;
	shortcuts_select(u->shortcuts, walker->walk->trace->maps, walker->context->env->epoch);
	walker->last_mapping = NULL;
	return unwind(u, walker->walk->trace);
}

static void free_rules(struct walker *walker)
{
	while (walker->rules.n) {
		struct rule *rule = walker->rules.v[--walker->rules.n];

		free(rule->program);
		free(rule);
	}
}

/* The stack of an Erlang process ends in generated code. Another JIT's null may be a number. */
static bool ends_in_erlang(const struct walker *walker)
{
	const struct mapset *mapset = walker->walk->mapset;
	const struct unwinder *u = &walker->unwinder;

	if (!mapset || !u->ends_in_null || u->frames[u->nr_frames - 1].in_file)
		return false;
	for (size_t i = 0; i < mapset->count; i++) {
		const struct kprof_file *file = descriptions_find(&walker->context->descriptions,
								  mapset->mappings[i].file,
								  KPROF_RECORD_FILE);

		if (file && !strncmp(basename(file_path(file)), "beam.", strlen("beam.")))
			return true;
	}
	return false;
}

/* The module also copies the top of a stack, which tells how large it is. */
static enum kprof_gap gap_of_overrun(const struct kprof_trace *trace, uint64_t overrun)
{
	uint64_t sp = trace_kernel(trace)[trace->nr_kernel + trace->nr_user + KPROF_REG_SP];

	for (const struct kprof_extra *e = NULL; (e = trace_extra(trace, e));)
		if (e->kind == KPROF_EXTRA_STACK)
			overrun = MAX(overrun, e->addr);
	return overrun - sp < KPROF_MAX_STACK_COPY ? KPROF_GAP_SHORT_COPY : KPROF_GAP_LARGE_STACK;
}

/* Why a frame's caller was not found, or not for sure. */
static enum kprof_gap gap_after(const struct walker *walker, const struct unwind_frame *frame)
{
	const struct kprof_trace *trace = walker->walk->trace;
	unsigned int flags = frame->rule->flags;

	if (!frame->in_file && !(flags & RULE_KNOWN))
		return frame->source == WALK_MARK ? KPROF_GAP_UNKNOWN : KPROF_GAP_GENERATED;
	if (frame->rule == &no_rule)
		return KPROF_GAP_NO_FILE;
	if (!(flags & (RULE_KNOWN | RULE_SIGFRAME | RULE_GO)))
		return KPROF_GAP_NO_RULE;
	if (!(walker->walk->flags & KPROF_SITE_COPIED))
		return KPROF_GAP_NO_COPY;
	if (walker->unwinder.overrun)
		return gap_of_overrun(trace, walker->unwinder.overrun);
	if (!frame->in_file)
		return KPROF_GAP_GENERATED;
	return flags & RULE_DERIVED ? KPROF_GAP_NO_RULE : KPROF_GAP_BAD_RULE;
}

/* What stands for the missing root. */
static unsigned int root_mark(const struct walker *walker, enum unwind_end end)
{
	const struct unwinder *u = &walker->unwinder;

	if (walker->walk->trace->stack_flags & KPROF_STACK_SWAPPED)
		return KPROF_FRAME_SWAPPED;
	if (!u->nr_frames)
		return MARK(KPROF_FRAME_BROKEN, KPROF_GAP_MISSED);
	if (end == UNWIND_TRUNCATED && (u->nr_frames >= u->max_depth || !u->overrun))
		return MARK(KPROF_FRAME_TRUNCATED, KPROF_GAP_DEPTH);
	return MARK(end == UNWIND_TRUNCATED ? KPROF_FRAME_TRUNCATED : KPROF_FRAME_BROKEN,
		    gap_after(walker, &u->frames[u->nr_frames - 1]));
}

/* Of a run of frames about which nothing is known, only the innermost has the mark. */
static bool needs_mark(const struct unwinder *u, size_t index)
{
	const struct unwind_frame *frame = &u->frames[index];

	return frame->may_skip && index + 1 < u->nr_frames &&
	       (!index || frame->rule->flags || !frame[-1].may_skip || frame[-1].rule->flags);
}

static void add_user_frames(struct walker *walker, struct walk *walk)
{
	const struct kprof_trace *trace = walk->trace;
	struct unwinder *u = &walker->unwinder;
	enum unwind_end end = UNWIND_BROKEN;
	struct walk_frame *next;
	uint16_t python = 0;

	u->nr_frames = 0;
	if (trace->nr_user)
		end = run_unwinder(walker);
	else if (!(trace->stack_flags & (KPROF_STACK_USER_MISSING | KPROF_STACK_CONTENDED)))
		return;

	walk->flags |= KPROF_SITE_USER;
	if (trace->copy_size && !(trace->stack_flags & KPROF_STACK_SCRUBBED))
		walk->flags |= KPROF_SITE_COPIED;
	if (end == UNWIND_BROKEN && u->nr_frames && ends_in_erlang(walker))
		end = UNWIND_WHOLE;
	if (end == UNWIND_WHOLE)
		walk->flags |= KPROF_SITE_WHOLE;
	else
		array_add(&walk->frames, mark_frame(root_mark(walker, end)));
	if (end == UNWIND_BROKEN && trace->stack_flags & KPROF_STACK_CONTENDED)
		walk->flags |= KPROF_SITE_NO_MAPS;
	array_reserve(&walk->frames, walk->frames.n + 2 * u->nr_frames);
	next = walk->frames.v + walk->frames.n;
	for (size_t i = u->nr_frames; i--;) {
		const struct unwind_frame *frame = &u->frames[i];

		if (needs_mark(u, i)) {
			*next++ = mark_frame(MARK(KPROF_FRAME_BROKEN, gap_after(walker, frame)));
			walk->flags &= ~KPROF_SITE_WHOLE;
		}
		*next = (struct walk_frame){ frame->pc, frame->code, frame->source, frame->python,
					     frame->sp };
		if (frame->source == WALK_MARK)
			next->addr = KPROF_FRAME_CODE;
		next++;
		python |= frame->python;
	}
	walk->has_python = python;
	walk->frames.n = next - walk->frames.v;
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
	walk->has_python = false;
	walk->is_stable = true;
	walk->is_incomplete = false;
	if (with_user)
		add_user_frames(walker, walk);
	free_rules(walker);
	walk->nr_user = walk->frames.n;
#pragma GCC unroll 8
	for (size_t i = 0; i < NR_SOURCES; i++) {
		walk->source = i;
		if (frame_sources[i]->extend)
			frame_sources[i]->extend(context->states[i], walk);
	}
}

bool walk_is_stable(const struct walk *walk)
{
	for (const struct walk_frame *f = walk->frames.v; f < walk->frames.v + walk->nr_user; f++)
		/* An unknown frame's file may yet be described. */
		if (f->source == WALK_MARK ? f->addr == KPROF_FRAME_CODE :
					     !frame_sources[f->source]->is_stable)
			return false;
	return walk->is_stable;
}

/* One stack after another mostly begins alike. */
static size_t follow_path(struct walker *walker, const struct walk *walk)
{
	const struct walk_frame *frames = walk->frames.v;
	const struct path_step *path = walker->path.v;
	size_t i = 0, most = MIN(walker->path.n, walk->nr_user);

	if (walker->path_flushes != walker->context->flushes)
		most = 0;
	walker->path_flushes = walker->context->flushes;
	while (i < most && path[i].code == frames[i].code && path[i].source == frames[i].source)
		i++;
	return i;
}

static inline uint32_t peek_frame(const struct walk_context *context, const struct walk *walk,
				  const struct walk_frame *frame)
{
	if (frame->source == WALK_MARK)
		return peek_mark(context->env->out, frame->addr);
	if (!frame_sources[frame->source]->peek)
		return 0;
	return frame_sources[frame->source]->peek(context->states[frame->source], walk, frame);
}

size_t walk_find_stack(struct walker *walker, const struct walk *walk, size_t count,
		       uint32_t *stack)
{
	const struct walk_context *context = walker->context;
	const struct emitter *out = context->env->out;
	size_t i = follow_path(walker, walk), kept = i;
	uint32_t found = i ? walker->path.v[i - 1].stack : *stack;

	array_reserve(&walker->path, walk->nr_user);
	for (; i < count; i++) {
		const struct walk_frame *frame = &walk->frames.v[i];
		uint32_t number = peek_frame(context, walk, frame);

		number = number ? peek_stack(out, found, number) : 0;
		if (!number)
			break;
		found = number;
		if (kept == i && i < walk->nr_user && frame->source != WALK_MARK && frame->code &&
		    frame_sources[frame->source]->is_stable)
			walker->path.v[kept++] = (struct path_step){ frame->code, found,
								     frame->source };
	}
	walker->path.n = kept;
	*stack = found;
	return i;
}
