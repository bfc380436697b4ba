/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's small macros, and the clock. */
#ifndef UTIL_UTIL_H
#define UTIL_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */
#include <time.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define ALIGN8(n)     (((n) + 7) & ~(size_t)7)

#define __printf(text, first) __attribute__((format(printf, text, first)))
#define __noreturn	      __attribute__((noreturn))

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC  1000000000ULL

struct scratch {
	char text[48];
};

/* A buffer for a short text, which lasts until the end of the enclosing block. */
#define SCRATCH (((struct scratch){ "" }).text)

/* CLOCK_MONOTONIC. */
static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
}

#endif /* UTIL_UTIL_H */
