/* SPDX-License-Identifier: GPL-2.0-only */
/* The pieces of reports for a terminal. */
#ifndef OUTPUT_TERMINAL_H
#define OUTPUT_TERMINAL_H

#include "output/output.h"
#include "profile/tree.h"
#include "util/array.h"

struct rank {
	uint64_t weight;
	size_t index;
};

struct top_list {
	struct rank *v;
	size_t n, cap;
};

/* Leaves out what weighs nothing. */
void top_list_add(struct top_list *ranking, uint64_t weight, size_t index);
/* Puts the heaviest first, and returns how many to show. */
size_t top_list_sort(struct top_list *ranking, size_t limit);

/* Prints text, then blanks up to the width. */
void terminal_pad(FILE *out, const char *text, size_t width);
/* The rest of a line: a function, marked if it is the kernel's, as a program may have its name. */
void terminal_function(FILE *out, const struct profile_frame *frame);
/* The rest of a line: a node's --by frames and state. Then its stack and its waker's, leaf first. */
void terminal_stack(FILE *out, const struct profile_tree *tree, uint32_t node);
/* The same from frames, the leaf first, with a remark at the end of the first line. */
void terminal_frames(FILE *out, const struct profile_frame *const *frames, size_t count,
		     const char *remark);
/* Wraps text after a line that has reached this column, which may be 0. */
void terminal_paragraph(FILE *out, size_t column, size_t indent, const char *text);
/* A column of 11, with a dash for 0. */
void terminal_time(FILE *out, uint64_t ns);
/* The label, which may be NULL, says whose notes they are. */
void terminal_notes(FILE *out, const struct profile *p, const char *label);

#endif /* OUTPUT_TERMINAL_H */
