/* SPDX-License-Identifier: GPL-2.0-only */
/* Cycles of threads that each wait, with no time limit, for a lock that the next one holds. */
#ifndef EXPLAIN_DEADLOCK_H
#define EXPLAIN_DEADLOCK_H

#include "profile/profile.h"

struct deadlock {
	uint32_t *
		waits; /* single waits; each is for the thread of the next. The lowest TID is first */
	size_t nr_waits; /* 1 for a thread that waits for itself */
};

struct deadlocks {
	struct deadlock *v;
	size_t n, cap;
};

/* The profile must have been loaded with PROFILE_KEEP_WAITS. */
void deadlocks_find(const struct profile *p, struct deadlocks *found);
void deadlocks_free(struct deadlocks *found);

#endif /* EXPLAIN_DEADLOCK_H */
