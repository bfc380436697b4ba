/* SPDX-License-Identifier: GPL-2.0-only */
/* The pieces of reports for a terminal. */
#ifndef OUTPUT_PROSE_H
#define OUTPUT_PROSE_H

#include "output/output.h"
#include "profile/tree.h"
#include "util/array.h"

struct rank {
	uint64_t weight;
	size_t index;
};

struct ranking {
	struct rank *v;
	size_t n, cap;
};

/* Leaves out what weighs nothing. */
void ranking_add(struct ranking *ranking, uint64_t weight, size_t index);
/* Puts the heaviest first, and returns how many to show. */
size_t ranking_sort(struct ranking *ranking, size_t limit);

/* Prints text, then blanks up to the width. */
void prose_pad(FILE *out, const char *text, size_t width);
/* The rest of a line: a function, marked if it is the kernel's, as a program may have its name. */
void prose_function(FILE *out, const struct profile_frame *frame);
/* The rest of a line: a node's --by frames and state. Then its stack and its waker's, leaf first. */
void prose_stack(FILE *out, const struct profile_tree *tree, uint32_t node);
/* The label, which may be NULL, tells whose notes they are. */
void prose_notes(FILE *out, const struct profile *p, const char *label);

#endif /* OUTPUT_PROSE_H */
