// SPDX-License-Identifier: GPL-2.0-only
/* The resolver's calls: routes each record, and takes a trace from its walk to its stack. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "resolve/facts.h"
#include "resolve/rename.h"
#include "resolve/survey.h"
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

struct resolver {
	struct resolve_env env;
	struct walk_context context;
	struct emitter out;
	struct fact_sender facts;
	struct number cut_noted;
	struct renamer *renamer; /* NULL if resolved frames keep their names */
	struct surveyor *surveyor;
	uint32_t nr_traces; /* since the last flush */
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

static int flush_sources(struct resolver *resolver, bool wait, bool is_last)
{
	struct resolve_env *env = &resolver->env;
	struct flush flush = { .is_last = is_last || (wait && !env->opts.live) };

	env->now = now_ns();
	env->wants_flush = false;
	resolver->nr_traces = 0;
	surveyor_forget(resolver->surveyor);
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

static void complete_walk(struct resolver *resolver, struct trace_survey *survey)
{
	struct walk *walk = &survey->walk;

	while (walk->is_incomplete) {
		size_t source = walk->missing_source;

		frame_sources[source]->load(resolver->context.states[source], walk,
					    walk->missing_addr);
		walk->loaded |= 1U << source;
		survey_again(resolver->surveyor, survey);
	}
}

/* Numbers what the survey could not, up to this many frames. */
static void push_frames(struct resolver *resolver, struct trace_survey *survey, size_t count)
{
	const struct walk *walk = &survey->walk;

	for (; survey->nr_numbered < count; survey->nr_numbered++) {
		const struct walk_frame *frame = &walk->frames.v[survey->nr_numbered];
		size_t source = frame->source;
		uint32_t number;

		if (source == WALK_MARK)
			number = emit_mark(&resolver->out, frame->addr);
		else
			number = frame_sources[source]->number(resolver->context.states[source],
							       walk, frame);
		survey->stack = emit_stack(&resolver->out, survey->stack, number);
	}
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

static void resolve_trace(struct resolver *resolver, const struct kprof_trace *trace)
{
	struct trace_survey *survey = survey_take(resolver->surveyor, trace);
	char symbol[NAME_MAX_TEXT + 32];
	uint32_t facts = 0;

	complete_walk(resolver, survey);
	push_frames(resolver, survey, survey->walk.nr_user);
	if (survey->key)
		survey_remember(resolver->surveyor, survey);
	push_frames(resolver, survey, survey->walk.frames.n);
	facts_send_task(&resolver->facts, trace->task);
	if (trace->rec.type == KPROF_RECORD_WAIT) {
		name_lock(resolver, &survey->walk, symbol, sizeof(symbol));
		facts = facts_send(&resolver->facts, (const void *)trace, symbol);
	}
	emit_trace(&resolver->out, trace, survey->stack, survey->flags, resolver->long_samples,
		   facts);
	if (++resolver->nr_traces > FLUSH_TRACES || resolver->env.wants_flush)
		flush_sources(resolver, false, false);
}

void resolver_look_ahead(struct resolver *resolver, const void *end, unsigned int threads)
{
	surveyor_look_ahead(resolver->surveyor, end, threads);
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
	surveyor_forget(resolver->surveyor);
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
	env->epoch = 1;
	resolver->context.env = env;
	resolver->surveyor = surveyor_new(&resolver->context);
	for (size_t i = 0; i < NR_SOURCES; i++)
		resolver->context.states[i] = frame_sources[i]->create(env);
	resolver->renamer = renamer_new(env);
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
	surveyor_free(resolver->surveyor);
	free(resolver->renamer);
	free(resolver);
}
