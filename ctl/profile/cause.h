/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells a wait's cause from the module's facts and from its stack; private to this directory. */
#ifndef PROFILE_CAUSE_H
#define PROFILE_CAUSE_H

#include "profile/profile.h"
#include "util/map.h"

/* What is known of one part of a wait before its stack has names. It has no padding. */
struct clue {
	const char *name; /* of the resource; for a share, of the cgroup. NULL for none */
	const char *symbol; /* the variable that holds the lock, or NULL */
	uint64_t lock;
	uint32_t offset; /* of the lock in that variable */
	uint32_t owner, woken_by; /* a task + 1; for a share, the owner had the CPU */
	uint32_t split; /* a split wait + 1, if its other parts have something to add */
	uint8_t call, lock_kind, share;
	uint8_t resource; /* enum kprof_resource_kind + 1 */
	bool inbound, memstall, by_irq, reserved;
};

/* What the innermost user frames say that a thread is waiting for. */
enum primitive {
	PRIMITIVE_NONE,
	PRIMITIVE_MUTEX, /* these four are glibc's, whose owners the module reads */
	PRIMITIVE_TIMED_MUTEX,
	PRIMITIVE_RWLOCK,
	PRIMITIVE_TIMED_RWLOCK,
	PRIMITIVE_LOCK, /* any other lock */
	PRIMITIVE_CONDITION_LOCK, /* one that a runtime has made of a condition */
	PRIMITIVE_CONDITION,
	PRIMITIVE_UNNAMED, /* libc's own code, in a function that it does not export */
};

struct cause_verdict {
	uint8_t cause; /* enum profile_cause */
	uint8_t call; /* enum kprof_call */
	uint8_t primitive;
	bool owned; /* the clue's owner is known to hold the lock */
};

/* Remembers what it has found in the stacks of one profile, whose locations must have names. */
struct cause_finder {
	const struct profile *p;
	uint8_t *rules; /* for each stack, the first rule that one of its kernel frames matches */
	uint8_t *primitives; /* for each stack, its primitive + 1 once known */
	struct map user_rules; /* a function's name to its rule + 1 */
};

void cause_finder_init(struct cause_finder *finder, const struct profile *p);
void cause_finder_free(struct cause_finder *finder);

/* For the blocked part of a wait. */
struct cause_verdict cause_find(struct cause_finder *finder, const struct clue *clue,
				uint32_t stack, unsigned int state);
/* For time of which only the state is known. */
enum profile_cause cause_of_state(unsigned int state);
/* Whether a running thread's stack shows it reclaiming or compacting memory. */
bool cause_is_reclaim(const struct cause_finder *finder, uint32_t stack);

#endif /* PROFILE_CAUSE_H */
