// SPDX-License-Identifier: GPL-2.0-only
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "resolve/survey.h"
#include "util/team.h"

/* Fewer traces are not worth a wake-up. */
#define MIN_AHEAD 16
#define MAX_AHEAD 1024

struct surveyor {
	struct walk_context *context;
	struct map recent; /* hash of a user half, to its flags and stack */
	struct trace_survey single;

	struct team *team;
	struct walker *walkers[TEAM_MAX_THREADS];
	const void *end;
	unsigned int threads;
	bool has_begun; /* a trace has been taken since the last look */
	size_t next, nr_ahead;

	ARRAY(struct trace_survey) ahead;
};

static uint64_t hash_user_half(const struct kprof_trace *trace)
{
	size_t size = (trace->nr_user + trace->nr_regs) * sizeof(uint64_t) + trace->copy_size;
	uint64_t shape[] = { trace->maps, trace->stack_flags, trace->nr_user, trace->nr_regs };

	return XXH3_64bits_withSeed(trace_kernel(trace) + trace->nr_kernel, size,
				    XXH3_64bits(shape, sizeof(shape)));
}

static void make(const struct surveyor *surveyor, struct walker *walker,
		 struct trace_survey *survey)
{
	struct walk *walk = &survey->walk;
	const struct kprof_trace *trace = walk->trace;
	/* A scrubbed copy holds no data, so a hot path gives the same bytes again and again. */
	bool repeats = trace->stack_flags & KPROF_STACK_SCRUBBED && !trace->extras_size &&
		       !lock_wait_of(trace);
	uint64_t key = repeats ? hash_user_half(trace) : 0;
	uint64_t user = repeats ? map_get(&surveyor->recent, key) : 0;

	walk_trace(surveyor->context, walker, walk, !user);
	survey->key = key && !user && walk_is_stable(walk) ? key : 0;
	survey->flags = user ? user >> 32 : walk->flags;
	survey->stack = (uint32_t)user;
	if (!walk->is_incomplete)
		survey->nr_numbered = walk_find_stack(walker, walk,
						      survey->key ? walk->nr_user : walk->frames.n,
						      &survey->stack);
}

static void make_ahead(void *ctx, unsigned int thread, size_t index)
{
	struct surveyor *surveyor = ctx;

	if (!surveyor->walkers[thread])
		surveyor->walkers[thread] = walker_new();
	make(surveyor, surveyor->walkers[thread], &surveyor->ahead.v[index]);
}

static void begin(struct trace_survey *survey, const struct kprof_trace *trace)
{
	survey->walk.trace = trace;
	survey->walk.loaded = 0;
}

/* A description may change what a walk reads, so it ends the row of traces. */
static void survey_ahead(struct surveyor *surveyor, const struct kprof_record *rec)
{
	size_t count = 0;

	for (; (const void *)rec < surveyor->end && count < MAX_AHEAD;
	     rec = (const void *)rec + rec->size) {
		if (rec->type == KPROF_RECORD_PAD || rec->type == KPROF_RECORD_LOST)
			continue;
		if (rec->type != KPROF_RECORD_SAMPLE && rec->type != KPROF_RECORD_WAIT &&
		    rec->type != KPROF_RECORD_WAKER)
			break;
		if (count == surveyor->ahead.n)
			array_push(&surveyor->ahead);
		begin(&surveyor->ahead.v[count++], (const void *)rec);
	}
	surveyor->next = 0;
	surveyor->nr_ahead = count < MIN_AHEAD ? 0 : count;
	if (surveyor->nr_ahead)
		team_run(surveyor->team, surveyor->threads, count);
}

struct trace_survey *survey_take(struct surveyor *surveyor, const struct kprof_trace *trace)
{
	struct trace_survey *survey = &surveyor->single;

	/* The first goes alone: it has the sources catch up, for lack of which all would miss. */
	if (surveyor->threads > 1 && surveyor->next == surveyor->nr_ahead && surveyor->has_begun)
		survey_ahead(surveyor, &trace->rec);
	surveyor->has_begun = true;
	if (surveyor->next < surveyor->nr_ahead) {
		survey = &surveyor->ahead.v[surveyor->next++];
		/* What it has missed may have been loaded for an earlier trace. */
		if (!survey->walk.is_incomplete)
			return survey;
	}
	begin(survey, trace);
	survey_again(surveyor, survey);
	return survey;
}

void survey_again(struct surveyor *surveyor, struct trace_survey *survey)
{
	make(surveyor, surveyor->walkers[0], survey);
}

void survey_remember(struct surveyor *surveyor, const struct trace_survey *survey)
{
	map_at(&surveyor->recent, survey->key)->value = (uint64_t)survey->flags << 32 |
							survey->stack;
}

void surveyor_look_ahead(struct surveyor *surveyor, const void *end, unsigned int threads)
{
	surveyor->end = end;
	surveyor->threads = threads;
	surveyor->has_begun = false;
	surveyor->next = 0;
	surveyor->nr_ahead = 0;
}

void surveyor_forget(struct surveyor *surveyor)
{
	for (size_t i = 0; i < surveyor->ahead.n; i++)
		array_free(&surveyor->ahead.v[i].walk.frames);
	array_free(&surveyor->ahead);
	surveyor_look_ahead(surveyor, surveyor->end, surveyor->threads);
	map_free(&surveyor->recent);
	surveyor->context->flushes++;
}

struct surveyor *surveyor_new(struct walk_context *context)
{
	struct surveyor *surveyor = xcalloc(1, sizeof(*surveyor));

	surveyor->context = context;
	surveyor->team = team_new(make_ahead, surveyor);
	surveyor->walkers[0] = walker_new();
	return surveyor;
}

void surveyor_free(struct surveyor *surveyor)
{
	surveyor_forget(surveyor);
	team_free(surveyor->team);
	for (size_t i = 0; i < TEAM_MAX_THREADS; i++)
		walker_free(surveyor->walkers[i]);
	array_free(&surveyor->single.walk.frames);
	free(surveyor);
}
