/* SPDX-License-Identifier: GPL-2.0-only */
/* READER options, with -o and -d. */
#ifndef SINK_READING_H
#define SINK_READING_H

#include "sink/push.h"
#include "sink/trigger.h"
#include "recorder/copiers.h"
#include "util/options.h"

/* An amount of recording, as a time or as a size. The other member is 0. */
struct extent {
	uint64_t ns, bytes;
};

/* All zeros is the defaults. */
struct reading {
	const char *path; /* after reading_check(), NULL only with --push */
	uint64_t duration_ns;
	bool post_unwind;
	bool no_runtimes;
	struct copier_plan copiers;
	bool rotate;
	struct extent rotate_after;
	uint64_t max_files;
	bool overwrite;
	struct extent keep;
	struct trigger_options dump_on_wait;
	struct push_options push;
	uint64_t push_interval_ns;
	bool any; /* one of reader_options was given */
	bool any_for_push; /* one of reader_push_options was given */
};

/* These fill in a struct reading. */
extern const struct option_row duration_options[], duration_abbreviations[], reader_file_options[];
extern const struct option_row reader_options[], reader_push_options[];
option_setter reading_set_path;

/* The groups of a command that reads a capture, without -d. */
/* clang-format off */
#define READER_GROUPS(reading) OPTION_GROUPS(				\
	{ reader_file_options, (reading), .title = "Reader" },		\
	{ reader_options, (reading), .given = &(reading)->any },	\
	{ reader_push_options, (reading), .given = &(reading)->any_for_push })
/* clang-format on */

/* Call it after the last option. Options that conflict are a usage error. */
void reading_check(struct reading *reading);
void reading_free(struct reading *reading);

/* As in perf, "10m" is a time and "10M" a size. Returns 0 or -1. */
int extent_parse(const char *text, struct extent *extent);

#endif /* SINK_READING_H */
