/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a trace's frames by asking the frame sources. It writes no state that threads share. */
#ifndef RESOLVE_WALK_H
#define RESOLVE_WALK_H

#include "resolve/sources.h"

/* What a walk reads. */
struct walk_context {
	const struct resolve_env *env;
	void *states[NR_SOURCES];
	struct descriptions descriptions;
	uint16_t machine;
	uint32_t max_depth;
	uint64_t pointer_auth_mask;
	uint64_t flushes; /* also counts restarts */
};

/* One thread's scratch space and caches. */
struct walker *walker_new(void);
void walker_free(struct walker *walker);

/* Fills in a walk of walk->trace. Without with_user, only frames that extend a stack are found. */
void walk_trace(const struct walk_context *context, struct walker *walker, struct walk *walk,
		bool with_user);

/* Whether, until the next flush, the same user words give the same frames. */
bool walk_is_stable(const struct walk *walk);

/*
 * Puts up to count frames of a complete walk on a stack, for as long as that gives one that has
 * been emitted. Returns how many.
 */
size_t walk_find_stack(struct walker *walker, const struct walk *walk, size_t count,
		       uint32_t *stack);

#endif /* RESOLVE_WALK_H */
