/* SPDX-License-Identifier: GPL-2.0-only */
/* A cgroup's cpu.stat. */
#ifndef CGROUP_CPU_STAT_H
#define CGROUP_CPU_STAT_H

#include "util/util.h"

struct cpu_stat {
	uint64_t usage_ns; /* with its descendants' */

	/* The rest are there only if the cgroup has the cpu controller. */
	bool has_controller;
	uint64_t nr_periods;
	uint64_t nr_throttled;
	uint64_t throttled_ns;
};

/* Reads it from the directory whose name is mount + path. Returns 0, or -1 with errno. */
int cpu_stat_read(const char *mount, const char *path, struct cpu_stat *stat);

#endif /* CGROUP_CPU_STAT_H */
