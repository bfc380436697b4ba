/* SPDX-License-Identifier: GPL-2.0-only */
/* The dimension that extended.mk adds: whether a wait is below a function called lock_something. */
#ifndef EXTENDED_H
#define EXTENDED_H

#include "profile/dimension.h"

static const char *const reasons[] = { "lock", "other", "running", NULL };

static inline struct profile_value reason_value(const struct profile_subject *s)
{
	const struct profile *p = s->p;

	if (s->row->state == KPROF_STATE_RUNNING)
		return (struct profile_value){ .text = reasons[2] };
	for (uint32_t stack = s->row->stack; stack; stack = p->stacks[stack].caller)
		if (!strncmp(p->lines[p->locations[p->stacks[stack].location].lines].function,
			     "lock_", 5))
			return (struct profile_value){ .text = reasons[0] };
	return (struct profile_value){ .text = reasons[1] };
}

/* clang-format off */
#define EXTRA_DIMENSION \
	{ "reason", reason_value, PROFILE_SCOPE_ROW, BY | MENU | LABEL, .prefix = "", \
	  .menu = "All reasons", .filter = { "reason", 0, "LIST", "why", .choices = reasons } }
/* clang-format on */

#endif /* EXTENDED_H */
