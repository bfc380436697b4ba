// SPDX-License-Identifier: GPL-2.0-only
#include "profile/groups.h"

void profile_groups_add(struct profile_groups *groups, const struct profile_dimension *d)
{
	if (d->scope == PROFILE_SCOPE_ROW)
		array_add(&groups->of_row, d);
	else
		array_add(&groups->of_cpu, d);
}

void profile_groups_free(struct profile_groups *groups)
{
	table_free(&groups->all);
	map_free(&groups->by_cpu);
	array_free(&groups->of_cpu);
	array_free(&groups->of_row);
}

static uint32_t extend(struct profile_groups *groups, uint32_t parent,
		       const struct profile_dimension *d, struct profile_value value)
{
	struct profile_group group = { value.text ? (uintptr_t)value.text : value.number, parent,
				       d - profile_dimensions };

	return value.absent ? parent : table_add(&groups->all, group) + 1;
}

uint32_t profile_group_of(struct profile_groups *groups, const struct profile *p,
			  const struct profile_row *row)
{
	uint64_t key = (uint64_t)row->task << 32 | (uint32_t)(row->cpu << 8) | row->policy;
	struct map_entry *known = map_at(&groups->by_cpu, key);
	uint32_t group = 0;

	if (!known->value) {
		for (size_t i = 0; i < groups->of_cpu.n; i++)
			group = extend(groups, group, groups->of_cpu.v[i],
				       profile_value(p, groups->of_cpu.v[i], row));
		known->value = group + 1;
	}
	group = known->value - 1;
	for (size_t i = 0; i < groups->of_row.n; i++)
		group = extend(groups, group, groups->of_row.v[i],
			       profile_value(p, groups->of_row.v[i], row));
	return group;
}
