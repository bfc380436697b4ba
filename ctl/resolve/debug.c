// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides which sites go to the namer and when, and emits what comes back. Each site is looked
 * up locally, and then on the server if there is no local debug file.
 */
#include "resolve/object.h"
#include "resolve/rename.h"

/* Jobs are ever further apart while each has to parse the file anew, or fails. */
#define FIRST_INTERVAL_NS NSEC_PER_SEC
#define LAST_INTERVAL_NS  (64 * NSEC_PER_SEC)
#define LAST_RETRY_NS	  (3600 * NSEC_PER_SEC)
#define MAX_WAITING	  200000

static void add_queries(struct debug_lookup *lookup, const struct name_query *queries, size_t count)
{
	if (!lookup->is_off && lookup->waiting.n < MAX_WAITING)
		array_append(&lookup->waiting, queries, count);
}

static bool has_server(const struct objects *all, const struct object *object)
{
	return object->binary.build_id.size && !all->env->opts.no_server && namer_has_server();
}

static void submit(struct objects *all, struct object *object, struct debug_lookup *lookup)
{
	const struct helper_result *copy = object->copy && !object->is_late ?
						   helper_poll(object->copy) :
						   NULL;
	struct wanted_file wanted;
	struct name_job job = {
		.wanted = &wanted,
		.binary = &object->binary,
		.copy = copy && binary_copy_reply(copy).has_debug ? copy->fd : -1,
		.session = lookup->session ?: namer_new_session(),
		.from_server = lookup == &object->server,
		.lines = all->env->opts.lines,
		.live = all->env->opts.device >= 0,
	};

	object_wanted(all, object, &wanted);
	lookup->session = job.session;
	lookup->asked = lookup->waiting;
	lookup->waiting = (struct name_queries){ 0 };
	lookup->job = namer_submit(all->env->helpers, &job, &lookup->asked);
	lookup->was_late = false;
}

void debug_ask(struct objects *all, struct site *site)
{
	struct object *object = site->object;
	const struct binary *binary = &object->binary;
	struct name_query query = { .offset = site->offset };

	if (!elf_code_address(binary->segments, binary->nr_segments, site->offset, &query.addr))
		return;
	query.function_start = query.addr - (site->name ? site->offset - site->name->start : 0);
	add_queries(&object->local, &query, 1);
	if (object->local.is_off && object->needs_server)
		add_queries(&object->server, &query, 1);
	/* By the next flush, there may be no way left to the file. */
	if (!object->local.session && all->env->opts.device >= 0)
		submit(all, object, &object->local);
}

static void take_names(struct objects *all, struct object *object, struct debug_lookup *lookup,
		       const struct helper_result *result)
{
	struct emitter *out = all->env->out;
	struct kprof_name *name;

	for (size_t at = 0; (name = namer_next(result, lookup->asked.n, &at));) {
		struct site *site = map_get_ptr(&object->sites,
						lookup->asked.v[name->frame].offset);

		if (!site)
			continue;
		name->frame = site->name ? site->name->frame : 0;
		if (site->name && site->name->rec.size == name->rec.size &&
		    !memcmp(site->name, name, name->rec.size))
			continue;
		site_rename(site, xmemdup(name, name->rec.size));
		emit_name(out, number_get(out, site->frame), site->name);
	}
}

static void report(struct objects *all, struct object *object, struct debug_lookup *lookup,
		   enum name_outcome outcome, bool may_pass)
{
	if (emit_once(all->env->out, &lookup->noted))
		report_debug_failure(all->env, file_path(object->file), outcome,
				     lookup == &object->server, may_pass);
}

static void end_job(struct debug_lookup *lookup)
{
	helper_job_free(lookup->job);
	lookup->job = NULL;
	array_free(&lookup->asked);
}

static void schedule(struct objects *all, struct debug_lookup *lookup, uint64_t longest)
{
	lookup->interval = MIN(2 * lookup->interval ?: FIRST_INTERVAL_NS, longest);
	lookup->due = all->env->now + lookup->interval;
}

static void finish(struct objects *all, struct object *object, struct debug_lookup *lookup,
		   const struct helper_result *result)
{
	enum name_outcome outcome = namer_outcome(result);
	bool is_local = lookup == &object->local;

	take_names(all, object, lookup, result);
	lookup->failed = outcome == NAMES_TIMED_OUT || outcome == NAMES_CRASHED;
	if (lookup->failed || outcome == NAMES_TOO_LARGE || outcome == NAMES_UNREADABLE)
		report(all, object, lookup, outcome, false);
	else if (namer_lacks(result) && emit_once(all->env->out, &lookup->noted))
		report_debug_lack(all->env, file_path(object->file), namer_lacks(result),
				  object->binary.build_id.size);
	if (outcome == NAMES_TIMED_OUT && !is_local)
		namer_rest_server();
	else if (outcome == NAMES_TIMED_OUT)
		lookup->interval = MAX(lookup->interval, LAST_INTERVAL_NS);

	if (lookup->failed) {
		add_queries(lookup, lookup->asked.v, lookup->asked.n);
		schedule(all, lookup, LAST_RETRY_NS);
	} else {
		if (!namer_parsed_anew(result))
			lookup->interval = 0;
		schedule(all, lookup, LAST_INTERVAL_NS);
	}
	if (is_local && (outcome == NAMES_NONE || outcome == NAMES_SYMBOLS_ONLY) &&
	    has_server(all, object)) {
		object->needs_server = true;
		add_queries(&object->server, lookup->asked.v, lookup->asked.n);
		if (outcome == NAMES_NONE)
			add_queries(&object->server, lookup->waiting.v, lookup->waiting.n);
	}
	if (outcome == NAMES_NONE) {
		lookup->is_off = true;
		array_free(&lookup->waiting);
		helper_end_session(all->env->helpers, lookup->session);
	}
	end_job(lookup);
}

static void submit_if_due(struct objects *all, struct object *object, struct debug_lookup *lookup,
			  const struct flush *flush)
{
	if (lookup->job || !lookup->waiting.n ||
	    (lookup == &object->server && namer_server_is_resting()))
		return;
	if (lookup->due <= all->env->now || (flush->deadline && !lookup->failed))
		submit(all, object, lookup);
}

/* Takes what has come by the deadline, and asks for the rest. */
static void advance(struct objects *all, struct object *object, struct debug_lookup *lookup,
		    const struct flush *flush, uint64_t deadline)
{
	const struct helper_result *result;

	submit_if_due(all, object, lookup, flush);
	while (lookup->job) {
		/* One time-out stands for all that the server has yet to answer. */
		bool resting = lookup == &object->server && namer_server_is_resting();
		bool waits = !resting && (flush->is_last || !lookup->was_late);

		result = helper_wait(lookup->job, waits ? deadline : 0);
		if (!result && resting) {
			add_queries(lookup, lookup->asked.v, lookup->asked.n);
			end_job(lookup);
		}
		if (!result)
			break;
		finish(all, object, lookup, result);
		submit_if_due(all, object, lookup, flush);
	}
	if (!deadline || (!lookup->job && !lookup->waiting.n))
		return;
	if (number_get(all->env->out, object->number))
		report(all, object, lookup,
		       lookup->job || !lookup->failed ? NAMES_TIMED_OUT : NAMES_CRASHED,
		       !lookup->was_late && !flush->is_last);
	lookup->was_late = true;
}

void debug_flush(struct objects *all, const struct flush *flush)
{
	bool waits = flush->deadline && !all->env->opts.no_debug_wait;

	/* First all are begun. Then the local ones are waited for, so that no server holds them up. */
	for (int round = 0; round < (waits ? 3 : 1); round++) {
		for (struct map_entry *e = NULL; (e = map_next(&all->by_key, e));) {
			struct object *object = e->ptr;

			advance(all, object, &object->local, flush,
				round == 1 ? flush->deadline : 0);
			advance(all, object, &object->server, flush,
				round == 2 ? flush->deadline : 0);
		}
	}
}

bool debug_is_pending(const struct object *object)
{
	return object->local.job || object->local.waiting.n || object->server.job ||
	       object->server.waiting.n;
}

static void free_lookup(struct objects *all, struct debug_lookup *lookup)
{
	end_job(lookup);
	array_free(&lookup->waiting);
	helper_end_session(all->env->helpers, lookup->session);
}

void debug_free(struct objects *all, struct object *object)
{
	free_lookup(all, &object->local);
	free_lookup(all, &object->server);
}
