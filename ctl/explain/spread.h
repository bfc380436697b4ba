/* SPDX-License-Identifier: GPL-2.0-only */
/* How long single waits are. A sampled wait counts for all those that it stands for. */
#ifndef EXPLAIN_SPREAD_H
#define EXPLAIN_SPREAD_H

#include "profile/profile.h"

struct spread {
	double count;
	bool estimated; /* some of the waits were sampled */
	uint64_t median, p99, max;
};

/*
 * Of single waits, given by index. With runnable, only the part after the wake-up is measured.
 * All zeros if there are none.
 */
struct spread spread_of(const struct profile *p, const uint32_t *waits, size_t count,
			bool runnable);

#endif /* EXPLAIN_SPREAD_H */
