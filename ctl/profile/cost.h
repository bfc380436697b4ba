/* SPDX-License-Identifier: GPL-2.0-only */
/* What captures cost: the one wording, for status and reports. */
#ifndef PROFILE_COST_H
#define PROFILE_COST_H

#include "kprof.h"
#include "util/util.h"

/* All zeros is no cost, and so is what a module that did not count it gives. */
struct profile_cost {
	uint64_t module_ns, recorder_ns;
	double cpu_ns; /* what all of the machine's CPUs had to give in that time */
};

/* Adds a capture that has run for so long. */
void profile_cost_add(struct profile_cost *cost, const struct kprof_stats *stats,
		      uint64_t duration);
double profile_cost_percent(const struct profile_cost *cost);
/* --max-overhead, in percent; 0 for none. */
double profile_cost_limit(const struct kprof_stats *stats);
/* "0.42% of all CPUs: 12 ms in the module, 70 ms in the recorder". The caller frees it. */
char *profile_cost_text(const struct profile_cost *cost);

#endif /* PROFILE_COST_H */
