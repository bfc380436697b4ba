/* SPDX-License-Identifier: GPL-2.0-only */
/* Which frames of a stack are the program's own, and which say nothing to a reader. */
#ifndef EXPLAIN_CODE_H
#define EXPLAIN_CODE_H

#include "profile/profile.h"
#include "profile/table.h"

/* The scheduler, the entry of a system call or interrupt, libc's start-up, or an interpreter. */
bool frame_is_plumbing(const struct profile_frame *frame);

/*
 * A call in the program's own code: not the kernel's, libc's or a language runtime's. In a stack
 * with Python or Java frames, only those count. Node 0 has no function and is its own parent. A
 * parent precedes its children.
 */
struct code_node {
	const char *function;
	uint32_t parent;
	uint32_t inlined;

	uint32_t depth;
	uint32_t calls; /* the depth without inlined functions */
};

/* The stacks that were asked for, cut down to such calls. Start with { .p = p }. */
struct code_tree {
	const struct profile *p;

	TABLE(struct code_node) nodes;
	uint32_t *of_stack; /* its node + 1, once known */
	int8_t *own_lines; /* 1 for a line of the program's own, -1 for another, once known */

	ARRAY(uint32_t) callers;
};

void code_tree_free(struct code_tree *tree);

/* The node of a stack's innermost call. It may move tree->nodes. */
uint32_t code_node_of(struct code_tree *tree, uint32_t stack);

/*
 * The code concerned, as "parse < serve < main": the innermost calls of the program's own that have
 * a name, or failing that any others. It may be empty. The caller frees it.
 */
char *code_text(struct code_tree *tree, uint32_t stack, unsigned int max_calls);
/* The first of those, as one of the profile's strings; or "". */
const char *code_function(struct code_tree *tree, uint32_t stack);

/* Whether one of a stack's kernel frames has a name that holds this text. */
bool code_in_kernel(const struct profile *p, uint32_t stack, const char *text);

#endif /* EXPLAIN_CODE_H */
