// SPDX-License-Identifier: GPL-2.0-only
#include "explain/explain.h"
#include "cmd/cmd.h"
#include "cmd/view.h"
#include "sink/outfile.h"

static const struct usage usage = {
	"Usage: profctl why [FILE...] [OPTION...]\n\n"
	"Follows the worst stall in a recording from culprit to culprit, and shows what\n"
	"each did meanwhile. Filters choose the stall; its culprits need not pass them.\n",

	"  profctl why web.kprof\n"
	"  profctl why web.kprof --comm worker --cause lock\n"
	"  profctl why build.kprof --critical-path\n",
};

static const struct output_format format = { "why", .write = output_why, .shows_notes = true };

int cmd_why(int argc, char **argv)
{
	struct profile *p = NULL, *whole = NULL;
	struct profile_view unfiltered, *view;
	int status = EXIT_FAILURE;
	struct request req;
	bool twice;

	request_parse(&req, argc, argv, &usage, REQUEST_WHY);
	if (!req.files.n)
		array_add(&req.files, KPROF_DEFAULT_FILE);
	req.format = &format;
	view = &req.view;
	view->keep = EXPLAIN_KEEP;
	view->roots_only = false;
	unfiltered = (struct profile_view){ .keep = EXPLAIN_KEEP, .debug_dirs = view->debug_dirs };
	twice = !req.options.critical_path && (explain_is_partial(view) || view->nr_filters ||
					       view->from || view->to || view->clock);

	if (!twice || !request_keep_pipes(&req))
		p = request_load(&req, 0, req.files.n);
	if (p && twice) {
		req.options.narrowed = p;
		whole = request_load_view(&req, &unfiltered, 0, req.files.n);
	}
	if (twice ? whole : p)
		status = request_write(&req, NULL, whole ?: p);
	profile_free(whole);
	profile_free(p);
	request_free(&req);
	return status;
}
