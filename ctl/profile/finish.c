// SPDX-License-Identifier: GPL-2.0-only
/* The steps from the last record to a profile that can be read. */
#include <errno.h>

#include "profile/builder.h"
#include "profile/order.h"
#include "util/event.h"

/* Up to this many rows, sorting them would save less than a second. */
#define SORT_ABOVE (1 << 20)

static int compare_times(const void *left, const void *right)
{
	uint64_t l = *(const uint64_t *)left, r = *(const uint64_t *)right;

	return (l > r) - (l < r);
}

/* The duration is the union of the windows: rotated files add up, concurrent ones overlap. */
static void measure_windows(struct builder *b)
{
	struct profile *p = &b->profile;

	qsort(b->windows.v, b->windows.n, sizeof(*b->windows.v), compare_times);
	for (size_t i = 0; i < b->windows.n; i++) {
		const struct span *window = &b->windows.v[i];

		if (!p->duration) {
			p->start = window->start;
			p->end = window->start;
		}
		if (window->end > MAX(p->end, window->start)) {
			p->duration += window->end - MAX(p->end, window->start);
			p->end = window->end;
		}
	}
}

static int choose_named_event(struct builder *b, const char *name, struct kprof_error *err)
{
	char canonical[EVENT_NAME_SIZE];
	const char *recorded = "no event";
	struct profile *p = &b->profile;
	struct kprof_event event;
	size_t length;

	if (!event_parse(name, &event))
		name = event_name(canonical, &event);
	length = strlen(name);

	/* "cycles" also matches "cycles:u", unless plain "cycles" was recorded too. */
	for (size_t i = 0; i < b->events.n; i++) {
		const char *have = b->events.v[i].name;

		if (!strncmp(have, name, length) &&
		    (!have[length] || (have[length] == ':' && p->event == PROFILE_NONE)))
			p->event = i;
		recorded = i ? builder_format(b, "%s, %s", recorded, have) : have;
	}
	if (p->event != PROFILE_NONE)
		return 0;
	return builder_fail(err, ENOENT, "%s was not recorded: %s has %s", name, p->name, recorded);
}

static int choose_mode(struct builder *b, struct kprof_error *err)
{
	const unsigned int running = 1U << KPROF_STATE_RUNNING; /* and the cause of that name */
	struct profile *p = &b->profile;
	const struct profile_view *view = p->view;
	bool none, time;

	p->event = view->event ? PROFILE_NONE : builder_clock(b);
	if (view->event && choose_named_event(b, view->event, err))
		return -1;
	if (p->event == PROFILE_NONE && b->events.n)
		p->event = 0;
	none = p->event == PROFILE_NONE;
	time = !none && b->events.v[p->event].time;

	if (view->mode != PROFILE_MODE_ALL)
		p->mode = view->mode;
	else if (none || view->min_wait ||
		 !((view->states ?: ~0U) & (view->causes ?: ~0U) & running))
		p->mode = PROFILE_MODE_OFFCPU;
	else if (time && (view->states | view->causes) & ~running)
		p->mode = PROFILE_MODE_WALL;
	else
		p->mode = PROFILE_MODE_CPU;

	if (none && p->mode != PROFILE_MODE_OFFCPU)
		return builder_fail(
			err, EINVAL,
			"--mode %s needs an event%s, and %s was recorded with -e none: use --mode offcpu",
			profile_mode_name(p->mode),
			p->mode == PROFILE_MODE_WALL ? " that is time" : "", p->name);
	if (!time && p->mode == PROFILE_MODE_WALL)
		return builder_fail(
			err, EINVAL,
			"--mode wall needs an event that is time, and %s is a count: %s",
			b->events.v[p->event].name,
			builder_clock(b) == PROFILE_NONE ? "record with -e cpu-clock" :
							   "leave out --event");
	return 0;
}

static void count_samples(struct builder *b)
{
	struct profile *p = &b->profile;

	for (size_t i = 0; i < b->rows.n; i++) {
		const struct profile_row *row = &b->rows.v[i];
		bool running = row->state == KPROF_STATE_RUNNING;

		if (running) {
			b->events.v[row->event].samples += row->count;
			b->events.v[row->event].weight += row->weight;
		}
		if (!row_is_in_view(p, row))
			continue;
		*(running ? &p->samples : &p->waits) += row->count;
		p->user_stacks += row->flags & PROFILE_ROW_USER ? row->count : 0;
		p->whole_stacks += row->flags & PROFILE_ROW_WHOLE ? row->count : 0;
	}
}

#define PUBLISH(b, array) \
	((b)->profile.array = (b)->array.v, (b)->profile.nr_##array = (b)->array.n)

static void publish(struct builder *b)
{
	PUBLISH(b, rows);
	PUBLISH(b, moments);
	PUBLISH(b, paths);
	PUBLISH(b, frames);
	PUBLISH(b, stacks);
	PUBLISH(b, locations);
	PUBLISH(b, lines);
	PUBLISH(b, objects);
	PUBLISH(b, tasks);
	PUBLISH(b, threads);
	PUBLISH(b, cgroups);
	PUBLISH(b, wakers);
	PUBLISH(b, accesses);
	PUBLISH(b, events);
	PUBLISH(b, reasons);
	PUBLISH(b, processes);
	PUBLISH(b, cause_totals);
	PUBLISH(b, single_waits);
	PUBLISH(b, shares);
}

int profile_finish(struct profile *p, struct kprof_error *err)
{
	struct builder *b = builder_of(p);

	stream_end(b);
	if (!b->windows.n)
		return builder_fail(err, ENODATA, "there is no recording to report");
	if (choose_mode(b, err))
		return -1;
	measure_windows(b);
	samples_add_unowned_losses(b);
	table_seal(&b->rows);
	filter_rows_by_length(b);
	p->rows_sorted = p->view->sorts_rows && b->rows.n > SORT_ABOVE && !b->moments.n &&
			 !b->pieces.n;
	if (p->rows_sorted)
		order_rows_by_stack(b->rows.v, b->rows.n, b->stacks.n);

	code_name_unnamed(b);
	processes_finish(b);
	publish(b);
	runtimes_mark_hosts(b);
	reasons_make(b);
	/* Dimensions read the published arrays. Only paths and frames still move after this. */
	publish(b);
	paths_make(b);
	filter_rows_by_pattern(b);
	/* --state picks stacks and threads, but a thread's states still add up to its wall time. */
	totals_finish(b);
	filter_rows_by_value(b);
	waits_finish(b);
	count_samples(b);
	if (b->moments.n && p->keep & PROFILE_KEEP_ORDER)
		qsort(b->moments.v, b->moments.n, sizeof(*b->moments.v), compare_times);

	publish(b);
	notes_make(b);
	PUBLISH(b, notes);
	return 0;
}
