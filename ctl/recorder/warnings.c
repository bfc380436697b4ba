// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "capture/event_probe.h"
#include "recorder/warnings.h"
#include "util/event.h"
#include "util/log.h"
#include "util/text.h"

#define LOSS_PERIOD_NS (600 * NSEC_PER_SEC)

enum kind {
	THREADS_MISSED,
	TOTALS_MISSED,
	NAMES_MISSED,
	COPIES_SKIPPED,
	THRESHOLD_ROSE,
	CPUS_FAILED,
	NO_KERNEL,
	MULTIPLEXED,
	THROTTLED = MULTIPLEXED + KPROF_MAX_EVENTS,
};

static bool is_news(struct warnings *warnings, unsigned int kind, bool happened)
{
	if (!happened || warnings->reported & 1U << kind)
		return false;
	warnings->reported |= 1U << kind;
	return true;
}

static void report_loss(struct warnings *warnings, const struct window *window,
			const struct recorder_totals *totals)
{
	uint64_t now = window->checkpoint->time;

	if (totals->lost_records == warnings->lost_records ||
	    (!window->last && warnings->lost_records &&
	     now < warnings->loss_reported_at + LOSS_PERIOD_NS))
		return;
	warnings->lost_records = totals->lost_records;
	warnings->loss_reported_at = now;
	log_warning(
		"the rings were full, and %" PRIu64
		" record%s lost; %s is shown under [lost]. Raise --buffer-size from %s, or have a reader attached throughout",
		totals->lost_records, totals->lost_records == 1 ? " was" : "s were",
		TEXT_TIME(totals->lost_ns), TEXT_SIZE(window->header->ring_size));
}

static void report_shortfalls(struct warnings *warnings, const struct kprof_header *header,
			      const struct kprof_stats *stats)
{
	if (is_news(warnings, THREADS_MISSED, stats->threads_missed))
		log_warning(
			"%llu thread%s not followed, past the limit of %u or for lack of memory: raise --max-threads",
			stats->threads_missed, stats->threads_missed == 1 ? " was" : "s were",
			header->max_threads);
	if (is_news(warnings, TOTALS_MISSED, stats->totals_missed))
		log_warning(
			"the totals of %llu thread%s were lost, unread for too long: have a reader attached, as with start -o",
			stats->totals_missed, text_plural(stats->totals_missed));
	if (is_news(warnings, NAMES_MISSED, stats->names_missed))
		log_warning(
			"the module had no room for %llu description%s, so some names are absent: have a reader attached, as with start -o",
			stats->names_missed, text_plural(stats->names_missed));
	if (is_news(warnings, COPIES_SKIPPED, stats->copies_skipped))
		log_warning(
			"a ring was nearly full, so %llu stack%s had only frame pointers to go by: raise --buffer-size from %s",
			stats->copies_skipped, text_plural(stats->copies_skipped),
			TEXT_SIZE(header->ring_size));
	if (is_news(warnings, THRESHOLD_ROSE, stats->thresh_max_ns > header->thresh_ns))
		log_warning(
			"the off-CPU threshold rose from %s to %s under load; totals stay right, and --off-cpu-thresh fixes it",
			TEXT_TIME(header->thresh_ns), TEXT_TIME(stats->thresh_max_ns));
	if (is_news(warnings, CPUS_FAILED, stats->cpus_failed))
		log_warning(
			"a CPU that came online got no event or ring, and its samples are missing: start the capture again");
	if (is_news(warnings, NO_KERNEL, header->flags & KPROF_CAPTURE_NO_KERNEL))
		log_warning(
			"there are no kernel frames: they need CAP_SYSLOG, kernel.kptr_restrict below 2, and no confidentiality lockdown");
}

static void report_events(struct warnings *warnings, const struct window *window)
{
	const struct kprof_header *header = window->header;

	for (unsigned int i = 0; i < header->nr_events; i++) {
		const struct kprof_event_stats *stats = &window->checkpoint->stats.events[i];
		const char *name = EVENT_NAME(&header->events[i]);

		if (window->last && !stats->overflows &&
		    !(header->events[i].flags & KPROF_EVENT_TIME))
			log_warning(
				"event %s never fired (it counted %llu): lower -c, record for longer, or use -e cpu-clock",
				name, stats->count);
		if (is_news(warnings, MULTIPLEXED + i, event_was_multiplexed(stats)))
			log_warning(
				"event %s was multiplexed, and counted for only %.0f%% of the time: ask for fewer hardware events at once",
				name, 100.0 * stats->running_ns / stats->enabled_ns);
		if (is_news(warnings, THROTTLED + i, stats->throttles))
			log_warning(
				"event %s was throttled %llu time%s, so samples are missing: lower the rate, or raise kernel.perf_event_max_sample_rate",
				name, stats->throttles, text_plural(stats->throttles));
	}
}

static void report_emptiness(const struct window *window, const struct recorder_totals *totals)
{
	const struct kprof_header *header = window->header;

	if (totals->samples || totals->lost_records || (!header->nr_events && totals->waits))
		return;
	if (window->checkpoint->time <= header->start)
		log_warning("no samples: the capture ended before its --delay did");
	else if (!totals->had_threads)
		log_warning(
			"no samples: the targets had no threads%s; see that they are the right ones",
			header->flags & KPROF_CAPTURE_SOME_CPUS ? " on those CPUs" : "");
	else if (!header->nr_events)
		log_warning(
			"no samples: the targets hardly waited; lower --off-cpu-thresh, or leave out -e none");
	else
		log_warning(
			"no samples on a CPU: the targets ran for %s in all%s; put them under load, record for longer, or raise the rate",
			TEXT_TIME(totals->running_ns),
			totals->waits ? ", and only their waits were recorded" : "");
}

void warnings_report(struct warnings *warnings, const struct window *window,
		     const struct recorder_totals *totals)
{
	if (!window->checkpoint) {
		log_warning(
			"the capture was ended without its last data, so the threads' totals are missing");
		return;
	}
	report_loss(warnings, window, totals);
	report_shortfalls(warnings, window->header, &window->checkpoint->stats);
	report_events(warnings, window);
	if (window->last)
		report_emptiness(window, totals);
}
