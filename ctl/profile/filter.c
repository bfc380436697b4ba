// SPDX-License-Identifier: GPL-2.0-only
/* What a view lets through. */
#include "profile/builder.h"
#include "util/text.h"

#define INCLUDED 0x01
#define EXCLUDED 0x02

bool filter_has(const struct profile_set *set, uint32_t value)
{
	for (size_t i = 0; i < set->nr; i++)
		if (value >= set->ranges[i].first && value <= set->ranges[i].last)
			return true;
	return !set->nr;
}

static bool in_subtrees(const struct profile_names *subtrees, const char *path)
{
	bool found = !subtrees->nr;

	for (size_t i = 0; i < subtrees->nr && !found; i++) {
		char *top = text_safe_dup(subtrees->names[i]);
		size_t length = strlen(top);

		found = !strncmp(path, top, length) && (!path[length] || path[length] == '/');
		free(top);
	}
	return found;
}

/* A name may be given as reports show it, or as it was before the kernel cut it. */
static bool is_named(const struct profile_names *comms, const char *comm)
{
	for (size_t i = 0; i < comms->nr; i++) {
		char cut[KPROF_COMM_SIZE], safe[4 * KPROF_COMM_SIZE];

		snprintf(cut, sizeof(cut), "%s", comms->names[i]);
		if (!strcmp(*comm ? comm : "[unnamed]", comms->names[i]) ||
		    !strcmp(comm, text_safe(safe, sizeof(safe), cut)))
			return true;
	}
	return !comms->nr;
}

bool filter_task(const struct profile_view *view, const struct profile_task *task,
		 const char *cgroup)
{
	return filter_has(&view->pids, task->pid) && filter_has(&view->tids, task->tid) &&
	       (is_named(&view->comms, task->comm) || is_named(&view->comms, task->process)) &&
	       in_subtrees(&view->cgroups, cgroup);
}

bool filter_groups_by(const struct profile_view *view, enum profile_by by)
{
	for (unsigned int i = 0; i < view->nr_by; i++)
		if (view->by[i] == by)
			return true;
	return false;
}

bool filter_picks_tasks(const struct profile_view *view)
{
	return view->pids.nr || view->tids.nr || view->comms.nr || view->cgroups.nr;
}

bool filter_picks_samples(const struct profile_view *view)
{
	return view->cpus.nr || view->include.nr || view->exclude.nr;
}

/* Keeps the rows whose entry in places is not PROFILE_NONE, and their moments. Frees places. */
static void drop_rows(struct builder *b, uint32_t *places)
{
	size_t kept = 0;

	for (size_t i = 0; i < b->rows.n; i++) {
		if (places[i] == PROFILE_NONE)
			continue;
		places[i] = kept;
		b->rows.v[kept++] = b->rows.v[i];
	}
	b->rows.n = kept;

	kept = 0;
	for (size_t i = 0; i < b->moments.n; i++) {
		b->moments.v[kept] = b->moments.v[i];
		b->moments.v[kept].row = places[b->moments.v[i].row];
		kept += b->moments.v[kept].row != PROFILE_NONE;
	}
	b->moments.n = kept;
	free(places);
}

static bool matches(const struct profile_patterns *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->nr; i++)
		if (!regexec(&patterns->patterns[i], name, 0, NULL, 0))
			return true;
	return false;
}

void filter_rows_by_pattern(struct builder *b)
{
	const struct profile_view *view = b->profile.view;
	uint8_t *frames, *paths;
	uint32_t *places;

	if (!view->include.nr && !view->exclude.nr)
		return;
	frames = xmalloc(b->frames.n);
	paths = xcalloc(b->paths.n, 1);
	places = xcalloc(b->rows.n, sizeof(*places));

	for (size_t i = 0; i < b->frames.n; i++)
		frames[i] = (matches(&view->include, b->frames.v[i].name) ? INCLUDED : 0) |
			    (matches(&view->exclude, b->frames.v[i].name) ? EXCLUDED : 0);
	paths[0] = view->include.nr ? 0 : INCLUDED;
	for (size_t i = 1; i < b->paths.n; i++)
		paths[i] = paths[b->paths.v[i].parent] | frames[b->paths.v[i].frame];
	for (size_t i = 0; i < b->rows.n; i++)
		if ((paths[b->rows.v[i].root] | paths[b->rows.v[i].path]) != INCLUDED)
			places[i] = PROFILE_NONE;

	drop_rows(b, places);
	free(paths);
	free(frames);
}

void filter_rows_by_state(struct builder *b)
{
	const unsigned int waits = (1U << KPROF_NR_STATES) - (1U << KPROF_STATE_RUNNABLE);
	unsigned int states = b->profile.view->states;
	uint32_t *places;

	if (!states)
		return;
	if ((states & waits) == waits)
		states |= 1U << PROFILE_STATE_WAITING;
	places = xcalloc(b->rows.n, sizeof(*places));
	for (size_t i = 0; i < b->rows.n; i++)
		if (!(states & 1U << b->rows.v[i].state))
			places[i] = PROFILE_NONE;
	drop_rows(b, places);
}
