// SPDX-License-Identifier: GPL-2.0-only
/*
 * The frame source for CPython. Each call of the interpreter in the native stack runs one or more
 * Python frames, which become its callees. The module's walker has put them in the trace.
 */
#include <errno.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/source.h"
#include "symbols/python_outline.h"

#define MAX_FRAMES 200000
/* Source files are read again after this long, and left alone for as long after one has hung. */
#define OUTLINES_NS (60 * NSEC_PER_SEC)
/* Before the interpreter links its first frame, it calls no deeper than this. */
#define PROLOGUE_DEPTH 3
#define LINE_BITS      16

struct pythons {
	struct resolve_env *env;
	struct number object;
	struct map frames; /* to a number, by the hash of a position and by that of a line */
	struct map noted; /* to a number, by the ID of an interpreter's FILE */
	struct map added; /* to the result of adding its walker + 1, by the hash of that FILE */
	struct map outlines; /* by the hash of a cgroup and a path */
	uint64_t outlines_since;
	bool outlines_hang;
};

static struct number *number_at(struct map *map, uint64_t key)
{
	return (struct number *)&map_at(map, key)->value;
}

static uint64_t file_at(const struct walk *walk, uint64_t addr)
{
	return mapset_find(walk->mapset, addr)->file;
}

static size_t count_entries(const struct python_stack *stack)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->frames.n; i++)
		count += stack->frames.v[i].is_entry;
	return count;
}

/* The places of the frame's extras go in the two words of a walk_frame. */
static struct walk_frame pack(const struct walk *walk, const struct python_frame *frame,
			      uint16_t version)
{
	return (struct walk_frame){
		.addr = frame->code | (uint64_t)frame->name << 16 | (uint64_t)frame->file << 32 |
			(uint64_t)frame->lines << 48,
		.code = (uint64_t *)walk->trace + frame->frame,
		.source = walk->source,
		.python = version,
	};
}

static struct python_frame unpack(const struct walk *walk, const struct walk_frame *frame)
{
	return (struct python_frame){
		.frame = (const uint64_t *)frame->code - (const uint64_t *)walk->trace,
		.code = frame->addr,
		.name = frame->addr >> 16,
		.file = frame->addr >> 32,
		.lines = frame->addr >> 48,
	};
}

/*
 * Works from the leaf, since either stack may lack its root. Python frames that are left when the
 * calls run out go under the outermost call, or under the mark of a native stack that is cut.
 */
static void interleave(struct walk *walk, const struct python_stack *stack, size_t nr_calls,
		       bool in_prologue)
{
	const struct python_frame *python = stack->frames.v, *last = python + stack->frames.n;
	size_t room = walk->frames.n + stack->frames.n + 1, i = walk->frames.n;
	struct walk_frame *merged = xmalloc(room * sizeof(*merged)), *out = merged + room;
	bool is_whole = walk->flags & KPROF_SITE_WHOLE;

	while (i--) {
		const struct walk_frame *native = &walk->frames.v[i];
		bool takes_rest = is_whole ? native->python && nr_calls == 1 : !i;
		bool is_open = takes_rest || (native->python && !in_prologue);

		for (; is_open && python < last; python++) {
			if (python->code)
				*--out = pack(walk, python, stack->version);
			is_open = takes_rest || !python->is_entry;
		}
		if (stack->end == PYTHON_CUT && python == last && (takes_rest || native->python)) {
			*--out = (struct walk_frame){ .addr = KPROF_FRAME_TRUNCATED,
						      .source = WALK_MARK };
			walk->flags &= ~KPROF_SITE_WHOLE;
			break;
		}
		in_prologue &= !native->python;
		nr_calls -= !!native->python;
		*--out = *native;
	}
	walk->frames.n = 0;
	array_append(&walk->frames, out, merged + room - out);
	free(merged);
}

/* The native frames alone would pass for the whole story. */
static void mark_torn(struct walk *walk)
{
	if (!(walk->flags & KPROF_SITE_WHOLE))
		return;
	walk_add_mark(walk, KPROF_FRAME_BROKEN);
	memmove(walk->frames.v + 1, walk->frames.v, (walk->frames.n - 1) * sizeof(*walk->frames.v));
	walk->frames.v[0] = (struct walk_frame){ .addr = KPROF_FRAME_BROKEN, .source = WALK_MARK };
	walk->flags &= ~KPROF_SITE_WHOLE;
}

static void add_frames(struct walk *walk, const struct python_stack *stack, size_t nr_calls,
		       const struct walk_frame *innermost)
{
	bool is_whole = walk->flags & KPROF_SITE_WHOLE && stack->end == PYTHON_WHOLE;
	bool is_entering = innermost && innermost->python & PYTHON_ENTERING;
	size_t nr_entries = count_entries(stack);
	/* Without both roots there is no count to go by, but the prologue is mostly before the link. */
	bool has_none = !is_whole ? is_entering :
				    nr_calls == nr_entries + 1 &&
					    walk->frames.v + walk->frames.n - innermost <=
						    PROLOGUE_DEPTH;
	bool is_half_linked = is_entering ? nr_calls - nr_entries > 1 :
					    stack->is_calling && nr_calls < nr_entries;

	if (stack->end == PYTHON_TORN || (is_whole && is_half_linked))
		mark_torn(walk);
	else
		interleave(walk, stack, nr_calls, has_none);
}

void python_claim(struct walk *walk, struct unwind_frame *frame, uint16_t version)
{
	const struct stack_copy *stack;
	const struct registers *regs = walk_registers(walk, &stack);

	frame->python = version;
	frame->sp = regs && !regs->sp_is_floor ? regs->value[stack->arch->sp] : 0;
}

static uint64_t stack_pointer(const struct walk *walk, const struct walk_frame *call)
{
	const struct kprof_trace *trace = walk->trace;
	const __u64 *regs = trace_kernel(trace) + trace->nr_kernel + trace->nr_user;

	/* The stack is not 4 GiB deep, so the rest is as in the leaf's. */
	return call->sp && trace->nr_regs ?
		       regs[KPROF_REG_SP] + (uint32_t)(call->sp - regs[KPROF_REG_SP]) :
		       0;
}

static void python_extend(const void *self, struct walk *walk)
{
	const struct walk_frame *innermost = NULL;
	struct python_stack stack = { 0 };
	struct python_calls calls = { 0 };
	const struct pythons *all = self;
	size_t nr_calls = 0;

	for (size_t i = 0; walk->has_python && i < walk->frames.n; i++) {
		if (walk->frames.v[i].python) {
			innermost = &walk->frames.v[i];
			calls = (struct python_calls){ innermost->python & PYTHON_ENTERING,
						       stack_pointer(walk, innermost),
						       calls.inner };
			nr_calls++;
		}
	}
	/* With no call in a whole stack, there is no place for Python frames. */
	if (!walk->frames.n || (!nr_calls && walk->flags & KPROF_SITE_WHOLE) ||
	    all->env->opts.no_runtimes)
		return;
	if (walk->trace->extras_size)
		python_decode(&stack, walk->trace, &calls);
	walk->is_stable &= !stack.version && !innermost;

	if (innermost && stack.version != (innermost->python & ~PYTHON_ENTERING)) {
		struct number noted = { map_get(&all->noted, file_at(walk, innermost->addr)) };

		if (!number_get(all->env->out, noted))
			walk_miss(walk, innermost->addr);
	} else if (stack.version) {
		add_frames(walk, &stack, nr_calls, innermost);
	}
	walk->nr_user = walk->frames.n;
	array_free(&stack.frames);
}

/* Returns an errno value, or 0. */
static int add_walker(struct pythons *all, const struct kprof_file *file, uint16_t version)
{
	struct map_entry *added = map_at(&all->added, file_hash(file));

	if (!added->value)
		added->value = 1 + python_add_walker(all->env->opts.device, version,
						     basename(file_path(file)), file->ino);
	return (int)added->value - 1;
}

static const char *why_not_walked(struct pythons *all, const struct kprof_file *file,
				  uint16_t version)
{
	if (version & PYTHON_FREE_THREADED)
		return "it is a free-threaded build";
	if (version & PYTHON_32_BIT)
		return "it is a 32-bit build";
	if (!python_layout(version))
		return "only 3.9 to 3.14 are known";
	if (all->env->opts.device < 0)
		return "they were not recorded";
	switch (add_walker(all, file, version)) {
	case 0:
		return NULL;
	case EPERM:
		return "reading them takes CAP_SYS_PTRACE";
	case ENOSPC:
		return "too many different interpreters have been seen";
	}
	return "the module refused to read them; load the one that came with this profctl";
}

/* A trace runs an interpreter, and lacks its frames. Its file may just have an unusual name. */
static void python_load(void *self, const struct walk *walk, uint64_t addr)
{
	struct pythons *all = self;
	const struct kprof_file *file = descriptions_find(all->env->descriptions,
							  file_at(walk, addr), KPROF_RECORD_FILE);
	struct emitter *out = all->env->out;
	uint16_t version = 0;
	const char *reason;

	emit_once(out, number_at(&all->noted, file_at(walk, addr)));
	for (size_t i = 0; i < walk->nr_user; i++)
		version = walk->frames.v[i].python & ~PYTHON_ENTERING ?: version;
	if (!file)
		return;
	reason = why_not_walked(all, file, version);
	if (reason)
		emit_note(out, "%s is Python %d.%d, and has only native frames: %s",
			  file_path(file), version >> 8 & 15, version & 0xff, reason);
	else
		emit_note(
			out,
			"some stacks of %s have only native frames: they were taken before profctl was attached and knew it as Python, or a buffer was nearly full",
			file_path(file));
}

static const char *outline_of(struct pythons *all, const struct kprof_trace *trace,
			      const char *path)
{
	uint64_t key = XXH3_64bits_withSeed(path, strlen(path), trace->cgroup_id);
	char *outline = map_get_ptr(&all->outlines, key);
	const struct helper_result *result;
	struct helper_job *job;

	/* Code that is made at run time has a file such as "<string>". */
	if (outline || all->outlines_hang || *path != '/')
		return outline ?: "";
	job = python_outline_submit(all->env->helpers, trace, path);
	result = helper_await(job);
	outline = result && result->size ? xstrndup((const char *)result->data, result->size) :
					   xstrdup("");
	helper_job_free(job);
	all->outlines_hang = !result;
	if (!result)
		report_given_up(all->env, false,
				"%s was not read in time, so some Python methods lack their class",
				path);
	map_insert(&all->outlines, key)->ptr = outline;
	return outline;
}

/* A function has no address that lasts, so it is given one, and each of its lines the next. */
static uint32_t number_line(struct pythons *all, const struct python_function *python)
{
	struct function function = { python->name, *python->file ? python->file : NULL,
				     python->line };
	uint64_t hash = XXH3_64bits_withSeed(python->file, strlen(python->file),
					     python->first_line);
	struct emitter *out = all->env->out;
	uint64_t start, offset;
	struct kprof_name *name;
	struct number *known;
	uint32_t number;

	hash = XXH3_64bits_withSeed(python->name, strlen(python->name), hash);
	start = hash >> (LINE_BITS + 1) << LINE_BITS;
	offset = start +
		 (python->line ? (uint16_t)(python->line - python->first_line) : UINT16_MAX);
	known = number_at(&all->frames, offset);
	if (number_get(out, *known))
		return number_get(out, *known);

	if (!number_get(out, all->object))
		number_set(out, &all->object,
			   emit_object(out, KPROF_OBJECT_JIT, KPROF_RUNTIME_PYTHON, "python", NULL,
				       NULL));
	number = emit_frame(out, KPROF_FRAME_CODE, number_get(out, all->object), offset);
	name = name_new(start, &function, 1);
	emit_name(out, number, name);
	free(name);
	return number_set(out, known, number);
}

static uint32_t python_number(void *self, const struct walk *walk, const struct walk_frame *packed)
{
	struct python_frame frame = unpack(walk, packed);
	uint64_t key = python_frame_hash(walk->trace, &frame, packed->python);
	struct pythons *all = self;
	struct emitter *out = all->env->out;
	uint32_t number = number_get(out, (struct number){ map_get(&all->frames, key) });
	struct python_function function;

	if (number)
		return number;
	python_frame_function(walk->trace, &frame, packed->python, &function);
	if (!*function.name)
		return emit_mark(out, KPROF_FRAME_CODE);
	if (packed->python < PYTHON_VERSION(11) && *function.name != '<')
		python_outline_qualify(outline_of(all, walk->trace, function.file), &function);
	number = number_line(all, &function);
	return number_set(out, number_at(&all->frames, key), number);
}

static bool python_find_lock(void *self, const struct walk *walk, const struct kprof_wait *wait,
			     struct variable *found)
{
	*found = (struct variable){ .name = "GIL" };
	return wait->lock_kind == KPROF_LOCK_RUNTIME;
}

static void python_flush(void *self, const struct flush *flush)
{
	struct pythons *all = self;

	if (all->frames.count > MAX_FRAMES)
		map_free(&all->frames);
	if (all->noted.count > MAX_FRAMES)
		map_free(&all->noted);
	if (all->env->now - all->outlines_since > OUTLINES_NS) {
		map_free_all(&all->outlines);
		all->outlines_since = all->env->now;
		all->outlines_hang = false;
	}
}

static void *python_create(struct resolve_env *env)
{
	return xmemdup(&(struct pythons){ .env = env, .outlines_since = env->now },
		       sizeof(struct pythons));
}

static void python_destroy(void *self)
{
	struct pythons *all = self;

	map_free(&all->frames);
	map_free(&all->noted);
	map_free(&all->added);
	map_free_all(&all->outlines);
	free(all);
}

const struct frame_source python_source = {
	.create = python_create,
	.destroy = python_destroy,
	.extend = python_extend,
	.load = python_load,
	.number = python_number,
	.find_lock = python_find_lock,
	.flush = python_flush,
};
