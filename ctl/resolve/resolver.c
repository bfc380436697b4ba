// SPDX-License-Identifier: GPL-2.0-only
/* The resolver's calls: routes each record, and takes a trace from its walk to its stack. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/facts.h"
#include "resolve/rename.h"
#include "resolve/walk.h"
#include "symbols/helper.h"
#include "symbols/kernel.h"
#include "util/log.h"

/* A caller that reads a file may never flush. */
#define FLUSH_TRACES 16384
/* Further ones are only in the recording. */
#define MAX_WARNINGS 100
/* A live reader's queue fills while it waits. */
#define WINDOW_WAIT_NS NSEC_PER_SEC
#define LAST_WAIT_NS   (8 * NSEC_PER_SEC)

/* A user frame of the last stack, and the stack that ends in it. */
struct path_step {
	const void *code;
	uint32_t stack;
	uint8_t source;
};

struct resolver {
	struct resolve_env env;
	struct walk_context context;
	struct emitter out;
	struct fact_sender facts;
	struct number cut_noted;
	struct renamer *renamer; /* NULL if resolved frames keep their names */
	struct walker *walker;
	struct walk walk;
	struct map recent; /* hash of a user half, to its flags and stack; until the next flush */
	ARRAY(struct path_step) last_path; /* root first; also until then */
	uint32_t nr_traces; /* since then */
	bool long_samples;
};

void report_given_up(struct resolve_env *env, bool may_pass, const char *format, ...)
{
	uint32_t count = intern_count(&env->warned);
	char text[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	emit_note(env->out, "%s", text);
	if (env->opts.warns && !may_pass && count <= MAX_WARNINGS &&
	    intern(&env->warned, text) == count)
		log_warning("%s", text);
}

void report_unread(struct resolve_env *env, const char *what, const char *path)
{
	report_given_up(env, false,
			"%s %s was not read in time, so some frames lack their names: %s", what,
			path,
			helpers_delay_cause(env->helpers) ?: "check that its file system answers");
}

static void forget_recent(struct resolver *resolver)
{
	map_free(&resolver->recent);
	array_free(&resolver->last_path);
	resolver->context.epoch++;
}

static int flush_sources(struct resolver *resolver, bool wait, bool is_last)
{
	struct resolve_env *env = &resolver->env;
	struct flush flush = { .is_last = is_last || (wait && !env->opts.live) };

	env->now = now_ns();
	env->wants_flush = false;
	resolver->nr_traces = 0;
	forget_recent(resolver);
	if (wait && env->opts.live)
		flush.deadline = env->now + (is_last ? LAST_WAIT_NS : WINDOW_WAIT_NS);
	else if (wait)
		flush.deadline = env->now + 2 * HELPER_COMPUTE_NS;
	/* Last to first, since debug files may take all the time there is. */
	for (size_t i = NR_SOURCES; i--;)
		if (frame_sources[i]->flush)
			frame_sources[i]->flush(resolver->context.states[i], &flush);
	if (wait && resolver->renamer)
		renamer_flush(resolver->renamer);
	return resolver->out.error;
}

static void complete_walk(struct resolver *resolver, struct walk *walk, bool with_user)
{
	while (walk->is_incomplete) {
		size_t source = walk->missing_source;

		frame_sources[source]->load(resolver->context.states[source], walk,
					    walk->missing_addr);
		walk->loaded |= 1U << source;
		walk_trace(&resolver->context, resolver->walker, walk, with_user);
	}
}

static inline uint32_t push_frame(struct resolver *resolver, const struct walk *walk,
				  uint32_t stack, const struct walk_frame *frame)
{
	size_t source = frame->source;
	uint32_t number;

	if (source == WALK_MARK)
		number = emit_mark(&resolver->out, frame->addr);
	else
		number = frame_sources[source]->number(resolver->context.states[source], walk,
						       frame);
	return emit_stack(&resolver->out, stack, number);
}

/* One stack after another mostly begins alike, and that part is numbered already. */
static uint32_t push_user_frames(struct resolver *resolver, const struct walk *walk)
{
	const struct walk_frame *frames = walk->frames.v;
	size_t i = 0, most = MIN(resolver->last_path.n, walk->nr_user);
	struct path_step *path;
	uint32_t stack;

	array_reserve(&resolver->last_path, walk->nr_user);
	path = resolver->last_path.v;
	while (i < most && path[i].code == frames[i].code && path[i].code &&
	       path[i].source == frames[i].source)
		i++;
	for (stack = i ? path[i - 1].stack : 0; i < walk->nr_user; i++) {
		bool lasts = frames[i].source != WALK_MARK &&
			     frame_sources[frames[i].source]->is_stable;

		stack = push_frame(resolver, walk, stack, &frames[i]);
		path[i] = (struct path_step){ lasts ? frames[i].code : NULL, stack,
					      frames[i].source };
	}
	resolver->last_path.n = walk->nr_user;
	return stack;
}

/* The WAIT, if the trace is one that is for a lock with an address. */
static const struct kprof_wait *lock_wait_of(const struct kprof_trace *trace)
{
	const struct kprof_wait *wait = (const void *)trace;

	return trace->rec.type == KPROF_RECORD_WAIT && wait->lock ? wait : NULL;
}

/* Gives "config_lock", "server+0x1c0" or nothing. */
static void name_lock(struct resolver *resolver, const struct walk *walk, char *text, size_t size)
{
	const struct kprof_wait *wait = lock_wait_of(walk->trace);
	struct variable found;

	*text = '\0';
	for (size_t i = 0; wait && i < NR_SOURCES && !*text; i++) {
		if (!frame_sources[i]->find_lock ||
		    !frame_sources[i]->find_lock(resolver->context.states[i], walk, wait, &found))
			continue;
		snprintf(text, size, found.offset ? "%s+0x%" PRIx64 : "%s", found.name,
			 found.offset);
	}
}

static void finish_trace(struct resolver *resolver, const struct walk *walk, uint32_t stack,
			 uint8_t flags)
{
	char symbol[NAME_MAX_TEXT + 32];
	uint32_t facts = 0;

	for (size_t i = walk->nr_user; i < walk->frames.n; i++)
		stack = push_frame(resolver, walk, stack, &walk->frames.v[i]);
	facts_send_task(&resolver->facts, walk->trace->task);
	if (walk->trace->rec.type == KPROF_RECORD_WAIT) {
		name_lock(resolver, walk, symbol, sizeof(symbol));
		facts = facts_send(&resolver->facts, (const void *)walk->trace, symbol);
	}
	emit_trace(&resolver->out, walk->trace, stack, flags, resolver->long_samples, facts);
}

static uint64_t hash_user_half(const struct kprof_trace *trace)
{
	size_t size = (trace->nr_user + trace->nr_regs) * sizeof(uint64_t) + trace->copy_size;
	uint64_t shape[] = { trace->maps, trace->stack_flags, trace->nr_user, trace->nr_regs };

	return XXH3_64bits_withSeed(trace_kernel(trace) + trace->nr_kernel, size,
				    XXH3_64bits(shape, sizeof(shape)));
}

static void resolve_trace(struct resolver *resolver, const struct kprof_trace *trace)
{
	/* A scrubbed copy holds no data, so a hot path gives the same bytes again and again. */
	bool repeats = trace->stack_flags & KPROF_STACK_SCRUBBED && !trace->extras_size &&
		       !lock_wait_of(trace);
	uint64_t key = repeats ? hash_user_half(trace) : 0;
	uint64_t user = repeats ? map_get(&resolver->recent, key) : 0;
	struct walk *walk = &resolver->walk;

	walk->trace = trace;
	walk->loaded = 0;
	walk_trace(&resolver->context, resolver->walker, walk, !user);
	complete_walk(resolver, walk, !user);
	if (!user) {
		user = (uint64_t)walk->flags << 32 | push_user_frames(resolver, walk);
		if (repeats && walk->is_stable)
			map_at(&resolver->recent, key)->value = user;
	}
	finish_trace(resolver, walk, (uint32_t)user, user >> 32);
	if (++resolver->nr_traces > FLUSH_TRACES || resolver->env.wants_flush)
		flush_sources(resolver, false, false);
}

struct walk *resolver_walk(const struct resolver *resolver, struct walker *walker,
			   const struct kprof_trace *trace)
{
	struct walk *walk = xcalloc(1, sizeof(*walk));

	walk->trace = trace;
	walk_trace(&resolver->context, walker, walk, true);
	return walk;
}

int resolver_feed_walk(struct resolver *resolver, struct walk *walk)
{
	resolver->out.error = 0;
	/* An earlier walk's miss may have been the same. */
	if (walk->is_incomplete)
		walk_trace(&resolver->context, resolver->walker, walk, true);
	complete_walk(resolver, walk, true);
	finish_trace(resolver, walk, push_user_frames(resolver, walk), walk->flags);
	array_free(&walk->frames);
	free(walk);
	return resolver->out.error;
}

static void show_sources(struct resolver *resolver, const struct kprof_record *rec)
{
	for (size_t i = 0; i < NR_SOURCES; i++)
		if (frame_sources[i]->see)
			frame_sources[i]->see(resolver->context.states[i], rec);
}

static void introduce(void *ctx, const struct kprof_task *task)
{
	struct resolver *resolver = ctx;

	for (size_t i = 0; i < NR_SOURCES; i++)
		if (frame_sources[i]->introduce)
			frame_sources[i]->introduce(resolver->context.states[i], task);
}

static void see_description(struct resolver *resolver, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_COMMAND)
		facts_see_command(&resolver->facts, (const struct kprof_command *)rec);
	if (rec->type == KPROF_RECORD_MAPS && rec->flags & KPROF_MAPS_CUT &&
	    emit_once(&resolver->out, &resolver->cut_noted))
		report_given_up(
			&resolver->env, false,
			"a process has over %d executable mappings, or the kernel was short of memory: frames in those that were left out are [unknown]",
			KPROF_MAX_MAPPINGS);
	show_sources(resolver, rec);
}

static void begin(struct resolver *resolver, const struct kprof_header *header)
{
	struct walk_context *context = &resolver->context;
	struct resolve_env *env = &resolver->env;

	descriptions_free(&context->descriptions);
	context->machine = header->machine;
	context->max_depth = MIN(header->max_depth ?: KPROF_DEFAULT_DEPTH, KPROF_MAX_DEPTH);
	context->pointer_auth_mask = header->pointer_auth_mask;
	env->same_boot = env->opts.device >= 0 || kernel_is_this_boot(header->boot_id);
	env->realtime_offset = header->realtime_offset;
	env->start = header->window_start;
	resolver->long_samples = header->flags &
				 (KPROF_CAPTURE_MEM_INFO | KPROF_CAPTURE_CODE_PAGE_SIZE);
	resolver_restart(resolver);
	show_sources(resolver, &header->rec);
}

int resolver_feed(struct resolver *resolver, const struct kprof_record *rec)
{
	resolver->out.error = 0;
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		flush_sources(resolver, true, false);
		begin(resolver, (const struct kprof_header *)rec);
		break;
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAIT:
	case KPROF_RECORD_WAKER:
		resolve_trace(resolver, (const struct kprof_trace *)rec);
		return resolver->out.error;
	case KPROF_RECORD_PAD:
		return 0;
	case KPROF_RECORD_THREAD:
		facts_send_task(&resolver->facts, ((const struct kprof_thread *)rec)->task);
		break;
	case KPROF_RECORD_FACTS:
		facts_send_for_facts(&resolver->facts, (const struct kprof_facts *)rec);
		break;
	case KPROF_RECORD_RESOLVED_WAIT:
		facts_send_for_wait(&resolver->facts, (const struct kprof_resolved_wait *)rec);
		facts_send_task(&resolver->facts, ((const struct kprof_site *)rec)->task);
		break;
	case KPROF_RECORD_RESOLVED_SAMPLE:
	case KPROF_RECORD_RESOLVED_WAKER:
		facts_send_task(&resolver->facts, ((const struct kprof_site *)rec)->task);
		break;
	case KPROF_RECORD_OBJECT:
	case KPROF_RECORD_FRAME:
	case KPROF_RECORD_NAME:
		if (resolver->renamer)
			renamer_see(resolver->renamer, rec);
		show_sources(resolver, rec);
		break;
	default:
		if (!descriptions_see(&resolver->context.descriptions, rec))
			break;
		see_description(resolver, rec);
		return resolver->out.error;
	}
	emit(&resolver->out, rec);
	return resolver->out.error;
}

void resolver_prefetch(struct resolver *resolver, const struct kprof_record *rec)
{
	for (size_t i = 0; i < NR_SOURCES; i++)
		if (frame_sources[i]->prefetch)
			frame_sources[i]->prefetch(resolver->context.states[i], rec);
}

int resolver_flush(struct resolver *resolver, bool wait)
{
	resolver->out.error = 0;
	return flush_sources(resolver, wait, false);
}

int resolver_finish(struct resolver *resolver)
{
	resolver->out.error = 0;
	return flush_sources(resolver, true, true);
}

void resolver_restart(struct resolver *resolver)
{
	emitter_restart(&resolver->out);
	facts_restart(&resolver->facts);
	forget_recent(resolver);
	if (resolver->renamer)
		renamer_clear(resolver->renamer);
}

struct resolver *resolver_new(const struct resolver_options *opts)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));
	struct resolve_env *env = &resolver->env;

	elf_version(EV_CURRENT);
	resolver->out = (struct emitter){ .sink = opts->sink, .ctx = opts->ctx };
	resolver->facts.out = &resolver->out;
	resolver->facts.descriptions = &resolver->context.descriptions;
	resolver->facts.introduce = introduce;
	resolver->facts.ctx = resolver;
	env->opts = *opts;
	env->opts.live |= opts->device >= 0;
	env->out = &resolver->out;
	env->helpers = helpers_new(opts->device, opts->debug_dirs, env->opts.live);
	env->descriptions = &resolver->context.descriptions;
	env->now = now_ns();
	for (size_t i = 0; i < NR_SOURCES; i++)
		resolver->context.states[i] = frame_sources[i]->create(env);
	resolver->renamer = renamer_new(env);
	resolver->walker = walker_new();
	begin(resolver, &(struct kprof_header){ .rec.type = KPROF_RECORD_HEADER });
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	resolver_restart(resolver);
	for (size_t i = 0; i < NR_SOURCES; i++)
		frame_sources[i]->destroy(resolver->context.states[i]);
	helpers_free(resolver->env.helpers);
	descriptions_free(&resolver->context.descriptions);
	intern_free(&resolver->env.warned);
	walker_free(resolver->walker);
	array_free(&resolver->walk.frames);
	free(resolver->renamer);
	free(resolver);
}
