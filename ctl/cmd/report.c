// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/cmd.h"
#include "cmd/view.h"
#include "sink/outfile.h"
#include "util/log.h"

static const struct usage usage = {
	"Usage: profctl report [FILE...] [OPTION...]\n\n"
	"Shows what stands out in a recording, and where the time went. FILE is\n"
	"kprof.data by default, or - for standard input. Several files are merged.\n",

	"  profctl report web.kprof\n"
	"  profctl report web.kprof -o web.html\n"
	"  profctl report --format threads --cgroup /web/api\n"
	"  profctl report --state io,uninterruptible --by cgroup,thread -o disk.svg\n"
	"  profctl report kprof.data.* --time 60,90 --mode wall --format folded\n",
};

int cmd_report(int argc, char **argv)
{
	const unsigned int running = 1U << KPROF_STATE_RUNNING;
	int status = EXIT_FAILURE;
	struct request req;
	struct profile *p;

	request_parse(&req, argc, argv, &usage, REQUEST_REPORT);
	if (!req.files.n)
		array_add(&req.files, KPROF_DEFAULT_FILE);
	if (req.format->on_cpu_only &&
	    (req.view.mode > PROFILE_MODE_CPU || req.view.states & ~running))
		die_usage(
			"the %s format cannot hold waits, since its readers ignore weights: use folded, pprof or firefox",
			req.format->name);
	req.view.keep = req.format->keep;
	req.view.uses = req.format->uses;
	req.view.sorts_rows = req.format->sorts_rows;

	p = request_load(&req, 0, req.files.n);
	if (p && req.format->on_cpu_only && p->event == PROFILE_NONE)
		log_error(
			"the %s format cannot hold waits, and %s has nothing else: use folded, pprof or firefox",
			req.format->name, p->name);
	else if (p)
		status = request_write(&req, NULL, p);
	profile_free(p);
	request_free(&req);
	return status;
}
