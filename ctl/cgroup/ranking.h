/* SPDX-License-Identifier: GPL-2.0-only */
/* Ranks the cgroups of a cgroup2 tree by the CPU time that their own threads have lately had. */
#ifndef CGROUP_RANKING_H
#define CGROUP_RANKING_H

#include "util/map.h"

struct ranking;

/* Takes the first reading. Returns NULL, with errno set, if the tree cannot be read. */
struct ranking *ranking_new(const char *mount);
void ranking_free(struct ranking *ranking);

/* Takes another reading. It skips subtrees that have not run, and keeps no descriptor open. */
void ranking_update(struct ranking *ranking);

/*
 * Gives the IDs of up to n cgroups, the busiest first, and returns how many. The root is never
 * among them. A cgroup in incumbents is displaced only by one that is 10% busier.
 */
size_t ranking_best(const struct ranking *ranking, const struct map *incumbents, uint64_t *ids,
		    size_t n);

#endif /* CGROUP_RANKING_H */
