/* SPDX-License-Identifier: GPL-2.0-only */
/* --threads: threads that each copy from some CPUs' rings, and run on those CPUs. */
#ifndef RECORDER_COPIERS_H
#define RECORDER_COPIERS_H

#include "lib/libkprof.h"
#include "util/array.h"

#define COPIERS_SYSFS "/sys/devices/system"

struct copier_plan {
	unsigned int nr_threads;

	ARRAY(unsigned int) thread_of_cpu;
};

/* spec is cpu, core, package, numa or a count. Returns 0, or -1 if it is none of them. */
int copier_plan_init(struct copier_plan *plan, const char *spec, const char *sysfs);

struct copiers;

struct copiers *copiers_new(const struct copier_plan *plan);
void copiers_free(struct copiers *copiers);

/*
 * Moves whole records from the front of each span into a buffer of at least
 * KPROF_MAX_RECORD bytes. Returns how many bytes: 0 once the spans are empty.
 */
size_t copiers_copy(struct copiers *copiers, struct kprof_span *spans, size_t nr_spans,
		    char *buffer, size_t size);

#endif /* RECORDER_COPIERS_H */
