// SPDX-License-Identifier: GPL-2.0-only
#include <linux/perf_event.h>
#include <stdio.h>

#include "cmd/cmd.h"
#include "capture/capture.h"
#include "capture/event_probe.h"
#include "util/event.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl list\n\n"
	"Tries each event that perf has a generic name for, and lists those that work on\n"
	"this machine. Add :u or :k to one for only user or only kernel code. Where there\n"
	"are hardware counters, -e also takes a raw code such as r01c2.\n",

	"  profctl list\n"
	"  profctl record -e page-faults -c 1 -- ./server\n",
};

static const char *kind_of(const struct kprof_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return event->config <= PERF_COUNT_SW_TASK_CLOCK ? "software, counts time" :
								   "software";
	return event->type == PERF_TYPE_HW_CACHE ? "hardware cache" : "hardware";
}

static bool passed(enum probe_result result, const struct kprof_error *err)
{
	if (result == PROBE_FAILED)
		die("%s", err->text);
	return result != PROBE_REFUSED && result != PROBE_SILENT;
}

/*
 * Ending a capture waits for an RCU grace period or two, so try all the events in one capture
 * first, and one by one only if that fails.
 */
static void list_group(struct kprof_control *control, const struct kprof_event *events, size_t nr)
{
	struct kprof_error err;
	bool all = passed(probe_open(control, events, nr, &err), &err);

	for (size_t i = 0; i < nr; i++)
		if (all || passed(probe_open(control, &events[i], 1, &err), &err))
			printf("%-28s%s\n", EVENT_NAME(&events[i]), kind_of(&events[i]));
}

int cmd_list(int argc, char **argv)
{
	struct kprof_event group[KPROF_MAX_EVENTS], cycles;
	struct capture capture = { 0 };
	enum probe_result counters;
	struct kprof_error err;
	size_t nr = 0;
	bool hardware;

	options_parse_none(argc, argv, &usage);
	if (capture_connect(&capture))
		return EXIT_FAILURE;

	/* If cycles fails, there is no PMU, or the hypervisor offers one that never fires. */
	event_parse("cycles", &cycles);
	counters = probe_fire(capture.control, &cycles, &err);
	hardware = passed(counters, &err);

	for (size_t i = 0; event_at(i, &group[nr]); i++) {
		if (hardware || group[nr].type == PERF_TYPE_SOFTWARE)
			nr++;
		if (nr == KPROF_MAX_EVENTS) {
			list_group(capture.control, group, nr);
			nr = 0;
		}
	}
	if (nr)
		list_group(capture.control, group, nr);

	fflush(stdout);
	if (!hardware)
		log_info(
			"note: no hardware events work here: the CPU's counter %s, as is usual in a virtual machine",
			counters == PROBE_SILENT ? "opens but never fires" : "is not available");
	capture_free(&capture);
	return EXIT_SUCCESS;
}
