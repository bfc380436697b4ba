/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_RANDOM_H
#define _KPROF_RANDOM_H

#include <linux/math64.h>

/* Any context, unlike the kernel's generators. Good enough for jitter and nothing else. */
static inline u64 kprof_random_below(u64 *state, u64 limit)
{
	/* Knuth's MMIX generator, whose high bits are the good ones. */
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return mul_u64_u32_shr(limit, *state >> 32, 32);
}

#endif /* _KPROF_RANDOM_H */
