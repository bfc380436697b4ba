// SPDX-License-Identifier: GPL-2.0-only
/* What a view lets through. */
#include "profile/builder.h"

#define INCLUDED 0x01
#define EXCLUDED 0x02

static bool value_passes(const struct profile_filter *filter, const struct profile_subject *subject)
{
	const struct profile_dimension *d = filter->dimension;
	struct profile_value value = d->value(subject);

	for (size_t i = 0; i < filter->ranges.n; i++)
		if (value.number >= filter->ranges.v[i].first &&
		    value.number <= filter->ranges.v[i].last)
			return true;
	for (size_t i = 0; i < filter->names.n; i++)
		if (d->filter.matches ? d->filter.matches(subject, filter->names.v[i]) :
					!strcmp(value.text, filter->names.v[i]))
			return true;
	return false;
}

static bool passes(const struct profile_subject *subject, enum profile_scope scope)
{
	const struct profile_view *view = subject->p->view;

	for (unsigned int i = 0; i < view->nr_filters; i++)
		if (view->filters[i].dimension->scope == scope &&
		    !value_passes(&view->filters[i], subject))
			return false;
	return true;
}

static bool has_filter(const struct profile_view *view, enum profile_scope scope)
{
	for (unsigned int i = 0; i < view->nr_filters; i++)
		if (view->filters[i].dimension->scope == scope)
			return true;
	return false;
}

bool filter_task(struct builder *b, const struct profile_task *task)
{
	struct profile_subject subject = { &b->profile, task,
					   .cgroup = &b->cgroups.v[task->cgroup] };

	return passes(&subject, PROFILE_SCOPE_TASK);
}

bool filter_cpu(struct builder *b, uint32_t cpu, uint8_t policy)
{
	struct profile_row row = { .cpu = cpu, .policy = policy };

	return passes(&(struct profile_subject){ &b->profile, .row = &row }, PROFILE_SCOPE_CPU);
}

bool filter_picks_tasks(const struct profile_view *view)
{
	return has_filter(view, PROFILE_SCOPE_TASK);
}

bool filter_picks_samples(const struct profile_view *view)
{
	return has_filter(view, PROFILE_SCOPE_CPU) || view->include.nr || view->exclude.nr ||
	       view->min_wait;
}

/* Keeps the rows whose entry in places is not PROFILE_NONE, with their moments and pieces. Frees places. */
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

	for (struct wait_piece *piece = b->pieces.v; piece < b->pieces.v + b->pieces.n; piece++)
		if (piece->row != PROFILE_NONE)
			piece->row = places[piece->row];
	free(places);
}

/* Whole waits were measured as they came. This is for the parts of split ones, and lost time. */
void filter_rows_by_length(struct builder *b)
{
	uint64_t min_wait = b->profile.view->min_wait;
	uint32_t *places;

	if (!min_wait)
		return;
	places = xcalloc(b->rows.n, sizeof(*places));
	for (size_t i = 0; i < b->rows.n; i++) {
		uint32_t split = b->clues.v[b->rows.v[i].reason].split;

		if (b->rows.v[i].flags & PROFILE_ROW_LOST ||
		    (split && b->splits.v[split - 1].end - b->splits.v[split - 1].began < min_wait))
			places[i] = PROFILE_NONE;
	}
	drop_rows(b, places);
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

void filter_rows_by_value(struct builder *b)
{
	uint32_t *places;

	if (!has_filter(b->profile.view, PROFILE_SCOPE_ROW))
		return;
	places = xcalloc(b->rows.n, sizeof(*places));
	for (size_t i = 0; i < b->rows.n; i++) {
		struct profile_subject subject = profile_subject(&b->profile, &b->rows.v[i]);

		if (!passes(&subject, PROFILE_SCOPE_ROW))
			places[i] = PROFILE_NONE;
	}
	drop_rows(b, places);
}
