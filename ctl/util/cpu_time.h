/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The CPU time of profctl's own processes together: the recorder, its helpers and its output
 * process, but not a command that it runs. Each adds its own to a sum in shared memory.
 */
#ifndef UTIL_CPU_TIME_H
#define UTIL_CPU_TIME_H

#include "util/util.h"

/* Call it before the first fork or thread. Until then the others do nothing, and give 0. */
void cpu_time_init(void);

/* Adds what this process has used since its last call. One thread of each may call it. */
void cpu_time_add(void);

/* Does the same, and returns the sum in nanoseconds. */
uint64_t cpu_time_sum(void);

#endif /* UTIL_CPU_TIME_H */
