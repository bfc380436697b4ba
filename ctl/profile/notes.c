// SPDX-License-Identifier: GPL-2.0-only
/* A profile's notes: what is missing from it, and why. */
#include <inttypes.h>

#include "profile/builder.h"
#include "profile/warnings.h"
#include "util/daytime.h"
#include "util/event.h"
#include "util/text.h"

#define warn(b, ...)   builder_note(b, true, __VA_ARGS__)
#define report(b, ...) builder_note(b, false, __VA_ARGS__)

static void warn_and_free(struct builder *b, char *text)
{
	warn(b, "%s", text);
	free(text);
}

static void note_losses(struct builder *b)
{
	const struct profile *p = &b->profile;

	if (p->lost_records || p->lost_ns)
		warn_and_free(b, warning_of_lost_records(p->lost_records, p->lost_ns));
	if (b->undescribed)
		warn(b,
		     "Some records refer to a thread, stack or event that the recording does not describe: see [unknown].");
}

static void note_warning(void *b, const struct warning *warning)
{
	builder_note(b, warning->level == WARNING_LOSS, "%s", warning->text);
}

/* The counts are since the capture's start, which may be before its first file here. */
static void note_capture(struct builder *b, const struct recorded_capture *capture)
{
	const struct kprof_checkpoint *last = &capture->checkpoint;
	struct kprof_stats stats = last->stats;

	/* Later recordings mark the stacks that did lose frames: see gaps.c. */
	if (b->has_facts)
		stats.stacks_contended = 0;
	b->profile.threads_missed += stats.threads_missed;
	profile_cost_add(&b->profile.cost, &stats,
			 last->time - MIN(last->time, capture->header.start));
	warnings_of_capture(&capture->header, &stats, last->time, note_warning, b);
}

static bool has_event(const struct kprof_header *header, const char *name)
{
	for (uint32_t i = 0; i < header->nr_events; i++)
		if (!strcmp(EVENT_NAME(&header->events[i]), name))
			return true;
	return false;
}

static void note_merging(struct builder *b)
{
	const struct profile *p = &b->profile;

	for (size_t i = 0; i < b->captures.n; i++) {
		const struct kprof_header *header = &b->captures.v[i].header;

		if (p->event != PROFILE_NONE && !has_event(header, p->events[p->event].name))
			warn(b,
			     "Only some of the recordings have %s: choose another with --event to see the rest on CPU.",
			     p->events[p->event].name);
		if (b->off_cpu && header->flags & KPROF_CAPTURE_NO_OFF_CPU)
			warn(b,
			     "Some of the recordings were made with --no-off-cpu, and have no stacks of waits.");
	}
	for (size_t i = 0; i < p->nr_threads && b->windows.n > 1; i++) {
		if (!p->threads[i].estimated &&
		    profile_wall(p->threads[i].ns) > 1.01 * p->duration) {
			warn(b,
			     "The recordings overlap: a thread's time counts once for each that holds it.");
			break;
		}
	}
}

static bool is_filtered(const struct profile_view *view)
{
	return view->nr_filters || filter_picks_samples(view) || view->from || view->to;
}

/* p->waits can be 0 although there are waits: a pattern may drop the part that is counted. */
static bool has_waits(const struct profile *p)
{
	for (size_t i = 0; i < p->nr_rows && p->view->mode != PROFILE_MODE_CPU; i++)
		if (p->rows[i].state != KPROF_STATE_RUNNING &&
		    !(p->rows[i].flags & PROFILE_ROW_LOST))
			return true;
	return false;
}

static void note_emptiness(struct builder *b)
{
	const struct profile *p = &b->profile;
	uint64_t running = p->ns[KPROF_STATE_RUNNING];
	bool waits = has_waits(p);

	if (!b->off_cpu && p->mode != PROFILE_MODE_CPU)
		warn(b, "There are no off-CPU samples: the recording was made with --no-off-cpu.");
	if (p->samples || (waits && p->mode != PROFILE_MODE_CPU))
		return;

	if ((p->view->from || p->view->to) && !p->duration)
		warn(b,
		     "There are no samples: --time is outside the recording, which runs from %s to %s, or from %.3f to %.3f seconds after the capture's start.",
		     TEXT_DATE_CLOCK(p->first), TEXT_DATE_CLOCK(p->last),
		     (p->first - p->origin) / 1e9, (p->last - p->origin) / 1e9);
	else if (waits)
		warn(b,
		     "There are no samples on CPU: the threads ran for %s in all. --mode offcpu shows where they waited.",
		     TEXT_TIME(running));
	else if (is_filtered(p->view))
		warn(b,
		     "There are no samples that match the filters: '--format threads' without them lists what was recorded.");
	else if (p->lost_records)
		warn(b, "There are no samples: all were lost.");
	else if (!p->nr_threads && p->cut)
		warn(b, "There are no samples before the cut.");
	else if (!p->nr_threads || p->mode != PROFILE_MODE_OFFCPU)
		warn_and_free(b, warning_of_no_samples(p->nr_threads, true, running));
	else if (b->off_cpu)
		warn_and_free(b, warning_of_no_samples(true, false, profile_wall(p->ns) - running));
}

static void note_estimates(struct builder *b)
{
	const struct profile *p = &b->profile;
	size_t count = 0;

	for (size_t i = 0; i < p->nr_threads; i++)
		count += p->threads[i].estimated;
	if (count)
		report(b, "The totals of %zu thread%s are estimated from samples, %s.", count,
		       text_plural(count),
		       filter_picks_samples(p->view) || p->view->from || p->view->to ?
			       "since the filters take only part of the time" :
			       "since the exact ones are not in the recording");
	for (size_t i = 0; i < p->nr_cgroups && (p->view->from || p->view->to); i++)
		if (p->cgroups[i].listed && p->cgroups[i].throttled_ns)
			report(b,
			       "Throttled time is that of the whole recording, whatever --time says.");
}

static void note_goroutines(struct builder *b)
{
	const struct profile *p = &b->profile;

	if (p->view->mode == PROFILE_MODE_CPU || !b->off_cpu || !profile_has_runtimes(p))
		return;
	for (size_t i = 0; i < p->nr_rows; i++) {
		for (uint32_t at = p->rows[i].stack; at; at = p->stacks[at].caller) {
			if (p->locations[p->stacks[at].location].runtime != KPROF_RUNTIME_GO)
				continue;
			report(b,
			       "Parked goroutines are not threads, and are not seen: a wait for a channel, a sync.Mutex, a timer or the network shows only as an idle thread. Go's own block profile has those waits.");
			return;
		}
	}
}

void notes_make(struct builder *b)
{
	note_emptiness(b);
	note_losses(b);
	for (size_t i = 0; i < b->captures.n; i++)
		note_capture(b, &b->captures.v[i]);
	note_merging(b);
	gaps_note(b);
	unnamed_make_notes(b);
	note_estimates(b);
	note_goroutines(b);
}
