/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module stamps records with the host's clock, from which now_ns() differs in a time
 * namespace. Compare a record's time only with these, and time your own waits with now_ns().
 */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include "util/util.h"

/* CLOCK_MONOTONIC and CLOCK_BOOTTIME, as they read outside any time namespace. */
uint64_t host_now_ns(void);
uint64_t host_boottime_ns(void);

/* What now_ns() read at the time of a record. */
uint64_t local_time_of(uint64_t host_time);

#endif /* UTIL_CLOCK_H */
