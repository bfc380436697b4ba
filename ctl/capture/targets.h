/* SPDX-License-Identifier: GPL-2.0-only */
/* TARGET options, and what they stand for on this machine. */
#ifndef CAPTURE_TARGETS_H
#define CAPTURE_TARGETS_H

#include "lib/libkprof.h"
#include "cgroup/pods.h"
#include "util/array.h"
#include "util/options.h"

enum target_word_kind {
	TARGET_WORD_CGROUP,
	TARGET_WORD_UNIT,
	TARGET_WORD_CONTAINER,
	TARGET_WORD_POD,
};

struct target_word {
	enum target_word_kind kind;
	const char *text;
};

/* All zeros is an empty set. */
struct targets {
	ARRAY(struct target_word) words; /* cgroups, units, containers and pods, as typed */
	ARRAY(struct kprof_target) list; /* the rest; and those too, once resolved */
	unsigned int top_cgroups;
	char *cpus;
	struct kubelet kubelet; /* while pods are looked up */
};

/* These fill in a struct targets. A capture that is already running cannot take the second. */
extern const struct option_row target_options[], target_start_options[];
#define TARGETS_TITLE "Targets (repeatable; a thread is profiled if it is in any of them)"

void targets_add(struct targets *targets, enum kprof_target_kind kind, uint64_t id);

/* Whether there is no target. -C only narrows other targets, so it does not count. */
bool targets_empty(const struct targets *targets);

/* Finds the words' cgroups in tree. Returns 0, or -1 after printing an error. */
int targets_resolve(struct targets *targets, struct cgroup_tree *tree);
/* Checks that the processes and threads exist. Returns the same. A name that none has gets a note. */
int targets_check_tasks(const struct targets *targets);

/* "cgroup /web", "process 7 and 3 more". The caller frees it. */
char *targets_describe(const struct targets *targets);
char *target_describe(const struct kprof_target *target);

void targets_free(struct targets *targets);

#endif /* CAPTURE_TARGETS_H */
