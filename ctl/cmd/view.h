/* SPDX-License-Identifier: GPL-2.0-only */
/* What report, diff and why share: their options, their input and their output. */
#ifndef CMD_VIEW_H
#define CMD_VIEW_H

#include "output/output.h"
#include "util/array.h"
#include "util/daytime.h"
#include "util/options.h"

struct request {
	ARRAY(const char *) files;
	ARRAY(int) copies; /* for each file, a descriptor of its copy or -1; may be empty */
	ARRAY(const char *) debug_dirs;
	struct profile_view view;
	struct daytime_range clock_times; /* with view.clock: --time, until a load places it */
	struct output_options options;
	const struct output_format *format;
	const char *output; /* NULL for standard output */
	bool by_given;
};

enum request_kind {
	REQUEST_REPORT,
	REQUEST_DIFF,
	REQUEST_WHY,
};

/* Ends the program after --help or on wrong usage. */
void request_parse(struct request *req, int argc, char **argv, const struct usage *usage,
		   enum request_kind kind);
void request_free(struct request *req);

/* Merges some of the request's files. Returns NULL after printing an error. */
struct profile *request_load(struct request *req, size_t first, size_t count);
/* The same with another view, which must outlast the profile and have no clock times. */
struct profile *request_load_view(struct request *req, const struct profile_view *view,
				  size_t first, size_t count);
/* Copies the files that are pipes, so that they can be loaded twice. Returns 0 or -1. */
int request_keep_pipes(struct request *req);
/* before is NULL unless it is a diff. Returns the exit status. */
int request_write(const struct request *req, const struct profile *before,
		  const struct profile *after);

#endif /* CMD_VIEW_H */
