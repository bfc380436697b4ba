/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a trace's frames by asking the frame sources. It writes no state that threads share. */
#ifndef RESOLVE_WALK_H
#define RESOLVE_WALK_H

#include "resolve/sources.h"

/* What a walk reads. */
struct walk_context {
	void *states[NR_SOURCES];
	struct descriptions descriptions;
	uint16_t machine;
	uint32_t max_depth;
	uint64_t pointer_auth_mask;
	uint64_t epoch; /* rises whenever a source may have freed a frame's code */
};

/* Fills in a walk of walk->trace. Without with_user, only frames that extend a stack are found. */
void walk_trace(const struct walk_context *context, struct walker *walker, struct walk *walk,
		bool with_user);

#endif /* RESOLVE_WALK_H */
