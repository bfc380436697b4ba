/* SPDX-License-Identifier: GPL-2.0-only */
/* TARGET options, and what they stand for on this machine. */
#ifndef CAPTURE_TARGETS_H
#define CAPTURE_TARGETS_H

#include "lib/libkprof.h"
#include "cgroup/tree.h"
#include "util/array.h"
#include "util/parse.h"

/* A subcommand's own long options take values from 256 up to these. */
enum {
	OPT_UNIT = 1000,
	OPT_CONTAINER,
	OPT_TOP_CGROUPS,
};

/* clang-format off */
#define TARGET_OPTIONS OPTIONS(						\
	{ "all", no_argument, NULL, 'a' },				\
	{ "cgroup", required_argument, NULL, 'G' },			\
	{ "pid", required_argument, NULL, 'p' },			\
	{ "tid", required_argument, NULL, 't' },			\
	{ "unit", required_argument, NULL, OPT_UNIT },			\
	{ "container", required_argument, NULL, OPT_CONTAINER },	\
	{ "top-cgroups", required_argument, NULL, OPT_TOP_CGROUPS },	\
	{ "cpu", required_argument, NULL, 'C' })
/* clang-format on */

/* For --help: the options that name tasks, and the two that a running capture cannot take. */
extern const char target_help[];
extern const char target_start_help[];

struct target_word {
	int option;
	const char *text;
};

/* All zeros is an empty set. */
struct targets {
	ARRAY(struct target_word) words; /* cgroups, units and containers, as typed */
	ARRAY(struct kprof_target) list; /* the rest; and those too, once resolved */
	unsigned int top_cgroups;
	char *cpus;
};

/* Takes a result of option_next(), or returns false. A bad value is a usage error. */
bool targets_option(struct targets *targets, int option, const char *arg);
void targets_add(struct targets *targets, enum kprof_target_kind kind, uint64_t id);

/* Whether no task was named. -C names none. */
bool targets_empty(const struct targets *targets);

/* Finds the words' cgroups in tree. Returns 0, or -1 after printing an error. */
int targets_resolve(struct targets *targets, struct cgroup_tree *tree);
/* Likewise, sees that the processes and threads exist. */
int targets_check_tasks(const struct targets *targets);

/* "cgroup /web", "process 7 and 3 more". The caller frees it. */
char *targets_describe(const struct targets *targets);
char *target_describe(const struct kprof_target *target);

void targets_free(struct targets *targets);

#endif /* CAPTURE_TARGETS_H */
