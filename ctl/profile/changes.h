/* SPDX-License-Identifier: GPL-2.0-only */
/* Why threads waited in two profiles, side by side. Times of before are scaled to after. */
#ifndef PROFILE_CHANGES_H
#define PROFILE_CHANGES_H

#include "profile/profile.h"
#include "util/intern.h"

struct profile_change {
	const char *name;
	unsigned int cause;
	uint64_t before, after;
};

/* Each list has what grew the most first. */
struct profile_changes {
	ARRAY(struct profile_change) causes;
	/* They add up to the causes. The name is empty for time with no object to compare. */
	ARRAY(struct profile_change) objects;
	ARRAY(struct profile_change) throttled; /* by cgroup, from cpu.stat */
	struct interner names;
};

void profile_changes_find(struct profile_changes *changes, const struct profile *before,
			  const struct profile *after);
void profile_changes_free(struct profile_changes *changes);

#endif /* PROFILE_CHANGES_H */
