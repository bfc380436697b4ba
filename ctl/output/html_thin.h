/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses the moments that stand for all in the page of a very large recording. */
#ifndef OUTPUT_HTML_THIN_H
#define OUTPUT_HTML_THIN_H

#include "profile/profile.h"

/* A page holds no more moments than about this, and one more for each place. */
#define THIN_ABOVE 1500000

/* Each kind is sampled apart, so that idle threads cannot crowd out the others. */
enum thin_kind {
	THIN_RUNNING,
	THIN_WORKING,
	THIN_IDLE,
	NR_THIN_KINDS
};

struct thin_moments {
	struct profile_moment *v;
	size_t n, cap;
};

/* Rows whose place is PROFILE_NONE are left out. */
void thin_moments(const struct profile *p, const uint32_t *place_of_row,
		  const enum thin_kind *kind_of_place, size_t nr_places, struct thin_moments *kept);

#endif /* OUTPUT_HTML_THIN_H */
