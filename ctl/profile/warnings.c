// SPDX-License-Identifier: GPL-2.0-only
/* To warn of a new counter, add one row() to capture_rows() or event_rows(). */
#include <inttypes.h>
#include <stdarg.h>

#include "profile/cost.h"
#include "profile/warnings.h"
#include "util/alloc.h"
#include "util/event.h"
#include "util/text.h"

#define ARGUMENTS(...) __VA_ARGS__
/* The two arguments for "%llu thing%s". */
#define COUNT(n) ARGUMENTS(n, text_plural(n))

struct rows {
	warning_fn fn;
	void *ctx;
	unsigned int next_id;
};

static __printf(4, 5) void row(struct rows *rows, enum warning_level level, bool applies,
			       const char *format, ...)
{
	char text[512];
	const struct warning warning = { rows->next_id++, level, text };
	va_list args;

	if (!applies)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	rows->fn(rows->ctx, &warning);
}

static void capture_rows(struct rows *rows, const struct kprof_header *header,
			 const struct kprof_stats *stats)
{
	unsigned int slowdown = MIN(stats->slowdown_max, KPROF_MAX_SLOWDOWN);

	row(rows, WARNING_LOSS, stats->threads_missed,
	    "The capture missed %llu thread%s, past its limit of %u or for lack of memory: raise --max-threads.",
	    COUNT(stats->threads_missed), header->max_threads);
	row(rows, WARNING_LOSS, stats->totals_missed,
	    "The capture dropped the exact totals of %llu thread%s that ended: read sooner (start -o, drain).",
	    COUNT(stats->totals_missed));
	row(rows, WARNING_LOSS, stats->names_missed,
	    "The capture dropped %llu description%s of threads or files, so some names are absent: read sooner (start -o, drain).",
	    COUNT(stats->names_missed));
	row(rows, WARNING_LOSS, stats->cpus_failed,
	    "A CPU that came online could not be sampled (%llu time%s).",
	    COUNT(stats->cpus_failed));
	row(rows, WARNING_DETAIL, stats->stacks_missed,
	    "The capture could not reach %llu user stack%s; the time is kept.",
	    COUNT(stats->stacks_missed));
	row(rows, WARNING_DETAIL, stats->stacks_contended,
	    "In %llu stack%s, frames were left out because the process was changing its mappings.",
	    COUNT(stats->stacks_contended));
	row(rows, WARNING_NOTE, stats->wakers_skipped,
	    "Some waits have no waker: %llu came after the 1,000 that one CPU records in a second. --off-cpu-thresh lifts that limit.",
	    stats->wakers_skipped);
	row(rows, WARNING_NOTE, stats->copies_skipped,
	    "For lack of buffer space, %llu stack%s had only frame pointers to go by: raise --buffer-size.",
	    COUNT(stats->copies_skipped));
	row(rows, WARNING_NOTE, stats->slowdown_max,
	    "To keep to --max-overhead %g, the capture lowered its rates, down to 1/%u, for %s since it began: there are fewer stacks, weighted to keep the totals right.",
	    profile_cost_limit(stats), 1U << slowdown, TEXT_TIME(stats->slowed_ns));
	row(rows, WARNING_NOTE, stats->overrun_ns,
	    "For %s the capture cost more than --max-overhead %g, and lower rates would not have helped: switches, new threads and new binaries cost the same at any rate.",
	    TEXT_TIME(stats->overrun_ns), profile_cost_limit(stats));
	row(rows, WARNING_NOTE, stats->thresh_max_ns > header->thresh_ns << slowdown,
	    "The off-CPU threshold rose from %s to %s under load: shorter waits were sampled, and weighted to keep the totals right. --off-cpu-thresh holds it still.",
	    TEXT_TIME(header->thresh_ns), TEXT_TIME(stats->thresh_max_ns));
}

static void event_rows(struct rows *rows, const char *name, const struct kprof_event_stats *stats,
		       bool ended)
{
	row(rows, WARNING_LOSS, ended && !stats->overflows,
	    "%s never fired: record for longer or at a higher rate, or see 'profctl list' for events that work there.",
	    name);
	row(rows, WARNING_LOSS, event_was_multiplexed(stats),
	    "%s was multiplexed, and counted only %.0f%% of the time, so its totals are low: record fewer events at once.",
	    name, 100.0 * stats->running_ns / MAX(stats->enabled_ns, 1));
	row(rows, WARNING_LOSS, stats->throttles,
	    "%s was throttled %llu time%s, so its totals are low: lower the rate, or raise kernel.perf_event_max_sample_rate.",
	    name, COUNT(stats->throttles));
}

static void lack_rows(struct rows *rows, uint64_t lacks)
{
	row(rows, WARNING_DETAIL, lacks & KPROF_LACKS_KERNEL_LOCKS,
	    "Waits for kernel locks have their stacks, but no address or owner: those need Linux 5.19.");
	row(rows, WARNING_NOTE, lacks & KPROF_LACKS_QUOTA,
	    "Waits for cpu.max cannot be told from other waits for a CPU: that needs a kprobe on unthrottle_cfs_rq.");
	row(rows, WARNING_NOTE, lacks & KPROF_LACKS_REFAULTS,
	    "Reading back evicted pages may be taken for plain disk I/O: telling them apart needs a kprobe on workingset_refault.");
	row(rows, WARNING_NOTE, lacks & KPROF_LACKS_MAPPINGS,
	    "Stacks cost more, and short-lived code may have no names: following it needs CONFIG_KPROBES, 1 in /sys/kernel/debug/kprobes/enabled, and a kernel without link-time optimisation.");
}

static void setting_rows(struct rows *rows, const struct kprof_header *header)
{
	row(rows, WARNING_NOTE, header->flags & KPROF_CAPTURE_NO_KERNEL,
	    "Kernel frames were withheld: they need CAP_SYSLOG, and kernel.kptr_restrict below 2.");
	row(rows, WARNING_DETAIL, header->flags & KPROF_CAPTURE_SOME_CPUS,
	    "Only some CPUs were recorded (--cpu), so a thread's time may be less than the duration.");
}

void warnings_of_capture(const struct kprof_header *header, const struct kprof_stats *stats,
			 bool ended, warning_fn fn, void *ctx)
{
	struct rows rows = { .fn = fn, .ctx = ctx };

	capture_rows(&rows, header, stats);
	for (uint32_t i = 0; i < header->nr_events; i++)
		event_rows(&rows, EVENT_NAME(&header->events[i]), &stats->events[i], ended);
	setting_rows(&rows, header);
	lack_rows(&rows, header->flags & KPROF_CAPTURE_NO_OFF_CPU ?
				 stats->lacks & KPROF_LACKS_MAPPINGS :
				 stats->lacks);
}

void warnings_of_kernel(uint64_t lacks, warning_fn fn, void *ctx)
{
	lack_rows(&(struct rows){ .fn = fn, .ctx = ctx }, lacks);
}

char *warning_of_lost_records(uint64_t records, uint64_t ns)
{
	return xasprintf(
		"%" PRIu64
		" record%s lost to full buffers, with the stacks of %s, which is shown under [lost]. Raise --buffer-size, or read sooner (start -o, drain).",
		records, records == 1 ? " was" : "s were", TEXT_TIME(ns));
}

char *warning_of_no_samples(bool had_threads, bool on_cpu, uint64_t ns)
{
	if (!had_threads)
		return xstrdup(
			"There are no samples: the targets had no threads while they were recorded, or --delay outlasted the capture.");
	if (on_cpu)
		return xasprintf(
			"There are no samples on CPU: the threads ran for %s in all. Record for longer, under load or at a higher rate (-F).",
			TEXT_TIME(ns));
	return xasprintf(
		"There are no samples off CPU: the threads waited for %s in all. --off-cpu-thresh 0 records every wait.",
		TEXT_TIME(ns));
}
