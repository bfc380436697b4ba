/* SPDX-License-Identifier: GPL-2.0-only */
/* What report and diff share: their options, their input and their output. */
#ifndef CMD_VIEW_H
#define CMD_VIEW_H

#include "output/output.h"
#include "util/array.h"
#include "util/daytime.h"
#include "util/options.h"

struct request {
	ARRAY(const char *) files;
	ARRAY(const char *) debug_dirs;
	struct profile_view view;
	struct daytime_range clock_times; /* with view.clock: --time, until a load places it */
	struct output_options options;
	const struct output_format *format;
	const char *output; /* NULL for standard output */
	bool by_given;
};

/* Ends the program after --help or on wrong usage. A diff has fewer formats to choose from. */
void request_parse(struct request *req, int argc, char **argv, const struct usage *usage,
		   bool diff);
void request_free(struct request *req);

/* Merges some of the request's files. Returns NULL after printing an error. */
struct profile *request_load(struct request *req, size_t first, size_t count);
/* before is NULL unless it is a diff. Returns the exit status. */
int request_write(const struct request *req, const struct profile *before,
		  const struct profile *after);

#endif /* CMD_VIEW_H */
