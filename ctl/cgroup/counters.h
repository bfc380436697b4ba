/* SPDX-License-Identifier: GPL-2.0-only */
/* A cgroup's memory events, refaults and pressure. */
#ifndef CGROUP_COUNTERS_H
#define CGROUP_COUNTERS_H

#include "lib/kprof_recording.h"
#include "util/util.h"

/*
 * Reads them from the directory whose name is mount + path. Those whose file is absent, as
 * without the memory controller or with psi=0, are left as they are.
 */
void counters_read(const char *mount, const char *path, uint64_t counters[KPROF_NR_COUNTERS]);

#endif /* CGROUP_COUNTERS_H */
