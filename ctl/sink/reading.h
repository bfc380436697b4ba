/* SPDX-License-Identifier: GPL-2.0-only */
/* READER options, with -o and -d. */
#ifndef SINK_READING_H
#define SINK_READING_H

#include "sink/push.h"
#include "recorder/copiers.h"
#include "util/parse.h"

enum {
	OPT_POST_UNWIND = 1200,
	OPT_THREADS,
	OPT_SWITCH_OUTPUT,
	OPT_SWITCH_MAX_FILES,
	OPT_OVERWRITE,
	OPT_PUSH,
	OPT_LABEL,
	OPT_PUSH_TOKEN_FILE,
	OPT_PUSH_USER,
	OPT_PUSH_TENANT,
	OPT_PUSH_CA_FILE,
	OPT_PUSH_SPOOL,
	OPT_PUSH_INTERVAL,
};

/* clang-format off */
#define READER_OPTIONS OPTIONS(							\
	{ "output", required_argument, NULL, 'o' },				\
	{ "post-unwind", no_argument, NULL, OPT_POST_UNWIND },			\
	{ "threads", optional_argument, NULL, OPT_THREADS },			\
	{ "switch-output", optional_argument, NULL, OPT_SWITCH_OUTPUT },	\
	{ "switch-max-files", required_argument, NULL, OPT_SWITCH_MAX_FILES },	\
	{ "overwrite", optional_argument, NULL, OPT_OVERWRITE },		\
	{ "push", required_argument, NULL, OPT_PUSH },				\
	{ "label", required_argument, NULL, OPT_LABEL },			\
	{ "push-token-file", required_argument, NULL, OPT_PUSH_TOKEN_FILE },	\
	{ "push-user", required_argument, NULL, OPT_PUSH_USER },		\
	{ "push-tenant", required_argument, NULL, OPT_PUSH_TENANT },		\
	{ "push-ca-file", required_argument, NULL, OPT_PUSH_CA_FILE },		\
	{ "push-spool", required_argument, NULL, OPT_PUSH_SPOOL },		\
	{ "push-interval", required_argument, NULL, OPT_PUSH_INTERVAL })
#define DURATION_OPTION { "duration", required_argument, NULL, 'd' }
/* clang-format on */

extern const char reading_help[];

/* A length of recording. One of the two is 0. */
struct extent {
	uint64_t ns, bytes;
};

/* All zeros is the defaults. */
struct reading {
	const char *path; /* after reading_check(), NULL only with --push */
	uint64_t duration_ns;
	bool post_unwind;
	struct copier_plan copiers;
	bool rotate;
	struct extent rotate_after;
	uint64_t max_files;
	bool overwrite;
	struct extent keep;
	struct push_options push;
	uint64_t push_interval_ns;
	bool any; /* option but -o and -d was given */
	bool any_for_push;
};

/* Takes a result of option_next(), or returns false. A bad value is a usage error. */
bool reading_option(struct reading *reading, int option, int argc, char **argv);
/* After the last option: what is contradictory is a usage error. */
void reading_check(struct reading *reading);
void reading_free(struct reading *reading);

/* As in perf, "10m" is a time and "10M" a size. Returns 0 or -1. */
int extent_parse(const char *text, struct extent *extent);

#endif /* SINK_READING_H */
