/* SPDX-License-Identifier: GPL-2.0-only */
/* One mode of a profile, or of two that are compared, as a call tree below the --by frames. */
#ifndef PROFILE_TREE_H
#define PROFILE_TREE_H

#include "profile/profile.h"

/* Node 0 is the root, "all". Nodes are in depth-first order, and siblings in order of name. */
struct profile_node {
	uint32_t parent;
	uint32_t frame;
	uint32_t depth;
	uint64_t self, total;
	uint64_t base_self, base_total; /* in a diff: before, scaled to the duration of after */
};

/* Its names are those of the profiles, which must outlast it. */
struct profile_tree {
	struct profile_node *nodes;
	struct profile_frame *frames;
	size_t nr_nodes, nr_frames;
	uint32_t max_depth;
};

/* A function, or any other frame, wherever it is in a tree. Recursion counts once in a total. */
struct profile_function {
	const struct profile_frame *frame;
	uint64_t self, total;
	uint64_t base_self, base_total;
};

typedef bool (*profile_row_filter)(const struct profile *p, const struct profile_row *row,
				   const void *ctx);

/* The filter may be NULL. */
void profile_tree_build(struct profile_tree *tree, const struct profile *p, enum profile_mode mode,
			profile_row_filter filter, const void *ctx);
void profile_tree_diff(struct profile_tree *tree, const struct profile *before,
		       const struct profile *after, enum profile_mode mode);
void profile_tree_free(struct profile_tree *tree);

/* Returns one entry for each of the tree's frames, for the caller to free. */
struct profile_function *profile_tree_functions(const struct profile_tree *tree);

/* Scales a weight of before to the duration of after. */
uint64_t profile_diff_scale(const struct profile *before, const struct profile *after,
			    uint64_t weight);

#endif /* PROFILE_TREE_H */
