/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Numbers the combinations of values that rows have in some dimensions. There may be millions of
 * rows and only a few combinations, so what is made of the values is made once for each number.
 */
#ifndef PROFILE_GROUPS_H
#define PROFILE_GROUPS_H

#include "profile/dimension.h"
#include "profile/table.h"
#include "util/map.h"

/* A combination is a smaller one and one more value. */
struct profile_group {
	uint64_t value;
	uint32_t parent;
	uint32_t dimension;
};

/* All zeros has no dimension. */
struct profile_groups {
	TABLE(struct profile_group) all;
	struct map by_cpu; /* a group + 1 by task, CPU and policy, before PROFILE_SCOPE_ROW */

	ARRAY(const struct profile_dimension *) of_cpu, of_row;
};

void profile_groups_add(struct profile_groups *groups, const struct profile_dimension *d);
void profile_groups_free(struct profile_groups *groups);

/* Two rows get one number if and only if their values agree. It is at most groups->all.n. */
uint32_t profile_group_of(struct profile_groups *groups, const struct profile *p,
			  const struct profile_row *row);

#endif /* PROFILE_GROUPS_H */
