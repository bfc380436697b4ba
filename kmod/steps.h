/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_STEPS_H
#define _KPROF_STEPS_H

#include <linux/types.h>

#include "kprof_walker.h"

#define KPROF_SEEN_BITS 6
/* What a fault takes from a walk's steps. */
#define KPROF_FAULT_STEPS 64

/* One run of a walker. The caller zeroes it, and sets the inputs, out and end. */
struct kprof_walk {
	u64 regs[KPROF_WALKER_REGS];
	u64 *out, *end;
	unsigned int steps; /* taken */
	bool is_lock;
	u32 owner;
	u64 seen[1 << KPROF_SEEN_BITS];
};

bool kprof_steps_valid(const struct kprof_walker *walker);
void kprof_steps_run(const struct kprof_walker *walker, struct kprof_walk *walk);

/* The caller's. Reads whole words, within one page. After a failure, to may hold anything. */
bool kprof_walk_read(struct kprof_walk *walk, u64 *to, u64 addr, size_t nr_words);

#endif /* _KPROF_STEPS_H */
