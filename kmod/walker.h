/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_WALKER_H
#define _KPROF_WALKER_H

#include "kprof_walker.h"
#include "space.h"
#include "ustack.h"

struct kprof_draft;

/* A reader's. It only grows, and is read under RCU or with interrupts off. */
struct kprof_walkers {
	unsigned int nr;
	const struct kprof_walker *all[KPROF_MAX_WALKERS];
};

int kprof_walkers_add(struct kprof_walkers *walkers, const struct kprof_walker *walker);
void kprof_walkers_free(struct kprof_walkers *walkers);
void kprof_walkers_use(struct kprof_capture *cap, const struct kprof_walkers *walkers);

void kprof_walkers_see_file(struct kprof_capture *cap, struct kprof_space *space,
			    const struct kprof_file_entry *file);
void kprof_walkers_match(struct kprof_capture *cap, struct kprof_space *space);

u64 *kprof_walker_write(struct kprof_draft *draft, struct kprof_ustack *stack,
			struct kprof_trace *trace, u64 *out, size_t room);

/* The most that a walker may add to a trace of this size. */
static inline size_t kprof_walker_room(size_t size)
{
	return min_t(size_t, KPROF_WALKER_MAX_BYTES, KPROF_MAX_RECORD - size);
}

static inline bool kprof_walker_wanted(const struct kprof_ustack *stack)
{
	return stack->view.space && unlikely(READ_ONCE(stack->view.space->walker));
}

#endif /* _KPROF_WALKER_H */
