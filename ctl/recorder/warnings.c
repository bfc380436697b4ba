// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "profile/warnings.h"
#include "recorder/warnings.h"
#include "util/log.h"

#define LOSS_PERIOD_NS (600 * NSEC_PER_SEC)

static void print_and_free(char *text)
{
	log_warning("%s", text);
	free(text);
}

static void print_loss(struct printed_warnings *printed, const struct window *window,
		       const struct recorder_totals *totals)
{
	uint64_t now = window->checkpoint->time;

	if (totals->lost_records == printed->lost_records ||
	    (!window->last && printed->lost_records &&
	     now < printed->loss_printed_at + LOSS_PERIOD_NS))
		return;
	printed->lost_records = totals->lost_records;
	printed->loss_printed_at = now;
	print_and_free(warning_of_lost_records(totals->lost_records, totals->lost_ns));
}

static void print_once(void *ctx, const struct warning *warning)
{
	struct printed_warnings *printed = ctx;

	if (warning->level > WARNING_DETAIL && !map_at(&printed->ids, warning->id)->value++)
		log_warning("%s", warning->text);
}

static void print_if_empty(const struct window *window, const struct recorder_totals *totals)
{
	const struct kprof_header *header = window->header;
	bool on_cpu = header->nr_events;

	if (totals->samples || totals->lost_records || (!on_cpu && totals->waits))
		return;
	print_and_free(warning_of_no_samples(totals->had_threads &&
						     window->checkpoint->time > header->start,
					     on_cpu,
					     on_cpu ? totals->running_ns : totals->waiting_ns));
}

void warnings_print(struct printed_warnings *printed, const struct window *window,
		    const struct recorder_totals *totals)
{
	if (!window->checkpoint) {
		log_warning(
			"the capture was ended without its last data, so the threads' totals are missing");
		return;
	}
	print_loss(printed, window, totals);
	warnings_of_capture(window->header, &window->checkpoint->stats, window->last, print_once,
			    printed);
	if (window->last)
		print_if_empty(window, totals);
}

void warnings_free(struct printed_warnings *printed)
{
	map_free(&printed->ids);
}
