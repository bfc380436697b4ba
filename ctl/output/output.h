/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The formats. A writer returns 0, or -1 with errno set; errors of the stream are left for the
 * caller to find. A diff shows after->mode, which both profiles have in the same unit.
 */
#ifndef OUTPUT_OUTPUT_H
#define OUTPUT_OUTPUT_H

#include <stdio.h>

#include "profile/dimension.h"

struct output_options {
	size_t limit; /* entries in each list of a text report */
	bool all_frames; /* a text report folds none away */
	bool critical_path; /* why shows that, and no chain */
	const struct profile
		*narrowed; /* why follows one of the waits that this has; may be NULL */
};

typedef int output_writer(FILE *out, const struct profile *p, const struct output_options *opts);
typedef int output_differ(FILE *out, const struct profile *before, const struct profile *after,
			  const struct output_options *opts);

output_writer output_text, output_threads, output_json, output_folded, output_html, output_svg;
output_writer output_pprof, output_firefox, output_perf_script, output_waits, output_why;
output_writer output_otlp;
output_differ output_text_diff, output_json_diff, output_folded_diff, output_html_diff;
output_differ output_svg_diff;

struct output_format {
	const char *name;
	const char *extensions[4];
	output_writer *write;
	output_differ *diff; /* may be NULL */
	unsigned int keep; /* PROFILE_KEEP_* that write needs */
	unsigned int uses; /* PROFILE_USE_* of the dimensions that it shows */
	bool roots_only, sorts_rows; /* as in a profile_view */
	bool binary;
	bool on_cpu_only;
	bool shows_notes; /* so a terminal need not get them on standard error too */
};

/* These give NULL if there is none. */
const struct output_format *output_format_at(size_t index);
const struct output_format *output_format_named(const char *name);
const struct output_format *output_format_of_file(const char *path);

/* For an encoder that hands over parts: writes each to the FILE. Returns 0. */
int output_emit(void *out, const void *data, size_t size);

struct output_amount {
	char text[32];
};

/* A weight for people, "1.25 s" or "3.40 M": printf("%s", output_amount(ns, true).text). */
struct output_amount output_amount(uint64_t weight, bool time);

/* 0 if whole is. */
double output_percent(uint64_t part, uint64_t whole);
const char *output_mode_title(enum profile_mode mode); /* "off CPU" */
/* In characters. */
size_t output_width(const char *text);

#endif /* OUTPUT_OUTPUT_H */
