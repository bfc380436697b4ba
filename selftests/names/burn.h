/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NAMES_BURN_H
#define NAMES_BURN_H

#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define INLINED __attribute__((always_inline))

static inline INLINED long long clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

struct budget {
	long long left, used, check;
};

/* Of CPU time. */
static inline INLINED struct budget budget_of(long ms)
{
	return (struct budget){ 1000LL * ms, 0, 0 };
}

/* Reading the CPU clock invites preemption, which would draw samples to it, so it is rare. */
static inline INLINED int has_time(struct budget *budget)
{
	long long used;

	if (clock_us(CLOCK_MONOTONIC) < budget->check)
		return 1;
	used = clock_us(CLOCK_THREAD_CPUTIME_ID);
	budget->left -= budget->check ? used - budget->used : 0;
	budget->used = used;
	budget->check = clock_us(CLOCK_MONOTONIC) + budget->left;
	return budget->left > 0;
}

static inline INLINED void count_to(long limit)
{
	for (long i = 0; i < limit; i++)
		__asm__ __volatile__("" : "+r"(i));
}

#define ROUND 200000

/* So that the runs of one program can be told apart in one recording. */
static inline INLINED void take_name(void)
{
	if (getenv("PROCESS_NAME"))
		prctl(PR_SET_NAME, getenv("PROCESS_NAME"));
}

#endif /* NAMES_BURN_H */
