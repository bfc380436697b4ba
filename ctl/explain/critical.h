/* SPDX-License-Identifier: GPL-2.0-only */
/* What a recorded command's duration was made of: the threads that its end had to wait for. */
#ifndef EXPLAIN_CRITICAL_H
#define EXPLAIN_CRITICAL_H

#include "explain/activity.h"

/* One process's time on the path. */
struct critical_step {
	uint32_t process;
	uint64_t start, end; /* other steps may lie between */
	uint64_t ns;
	struct activity activity; /* the heaviest; its ns is 0 if nothing is known */
};

struct critical_path {
	uint32_t process; /* the command */
	uint64_t start, end;
	struct critical_step *steps; /* in order of start; they add up to end - start */
	size_t nr_steps;
};

/*
 * The command is the process that the most others descend from, of those that ended if any did.
 * Returns false if the view has no process. The caller frees path->steps.
 */
bool critical_path_find(struct explainer *e, struct critical_path *path);

#endif /* EXPLAIN_CRITICAL_H */
