// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/cmd.h"
#include "cmd/view.h"
#include "util/log.h"

static const struct usage usage = {
	"Usage: profctl diff BEFORE AFTER [OPTION...]\n\n"
	"Compares two recordings, with BEFORE scaled to the duration of AFTER. The folded\n"
	"format has two counts on each line.\n",

	"  profctl diff old.kprof new.kprof\n"
	"  profctl diff old.kprof new.kprof -o change.html\n"
	"  profctl diff old.kprof new.kprof --mode offcpu -o waits.svg\n",
};

static const char *event_of(const struct profile *p)
{
	return p->event == PROFILE_NONE ? "no event" : p->events[p->event].name;
}

/* Any two events that measure time can be compared. Counts must be of the same event. */
static bool same_unit(const struct profile *before, const struct profile *after)
{
	if (before->event == PROFILE_NONE || after->event == PROFILE_NONE)
		return before->event == after->event;
	return (before->events[before->event].time && after->events[after->event].time) ||
	       !strcmp(event_of(before), event_of(after));
}

static int check_comparable(const struct profile *before, const struct profile *after)
{
	const struct profile *empty = before->duration ? after : before;

	if (!empty->duration)
		return log_error(
			"%s covers no time%s, so it cannot be compared: it runs from %s to %s",
			empty->name, empty->last > empty->first ? " within --time" : "",
			TEXT_DATE_CLOCK(empty->first), TEXT_DATE_CLOCK(empty->last));
	if ((before->mode != PROFILE_MODE_OFFCPU || after->mode != PROFILE_MODE_OFFCPU) &&
	    !same_unit(before, after))
		return log_error(
			"%s has %s and %s has %s: choose one that both have with --event, or use --mode offcpu",
			before->name, event_of(before), after->name, event_of(after));
	return 0;
}

/* Wakers on one side only would make each of its waits look new. Returns 0 or -1. */
static int drop_lone_wakers(struct request *req, struct profile **before, struct profile **after)
{
	struct profile **with = (*before)->nr_wakers ? before : after;

	if (!(*before)->nr_wakers == !(*after)->nr_wakers)
		return 0;
	log_info("wakers are left out, since only %s has them", (*with)->name);
	profile_free(*with);
	req->view.no_wakers = true;
	*with = request_load(req, with == after, 1);
	return *with ? 0 : -1;
}

int cmd_diff(int argc, char **argv)
{
	struct profile *before = NULL, *after = NULL;
	int status = EXIT_FAILURE;
	struct request req;

	request_parse(&req, argc, argv, &usage, REQUEST_DIFF);
	if (req.files.n != 2)
		die_usage("diff takes two recordings, BEFORE and AFTER");

	if (!request_keep_pipes(&req))
		before = request_load(&req, 0, 1);
	if (before)
		after = request_load(&req, 1, 1);
	if (after && !check_comparable(before, after) && !drop_lone_wakers(&req, &before, &after))
		status = request_write(&req, before, after);
	profile_free(before);
	profile_free(after);
	request_free(&req);
	return status;
}
