/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which function a JIT had at which address, and when. Times are the host's CLOCK_MONOTONIC.
 *
 * A function holds its addresses from when it is listed until another is listed there. A perf map
 * has no times, so all that is known is a span in which each line was written. Within that span
 * an address has a name only if the old and the new function have the same.
 */
#ifndef SYMBOLS_JIT_CODE_H
#define SYMBOLS_JIT_CODE_H

#include "symbols/cfi.h"

/* What a jitdump may tell beyond the name. */
struct jit_details {
	uint64_t origin; /* the start that the addresses in these assume */
	struct blob lines;
	bool file_is_in_name;
	struct cfi unwind;
};

struct jit_function {
	size_t refs;
	struct jit_details *details; /* allocated, or NULL */
	char name[];
};

/* When something was listed. */
struct jit_span {
	uint64_t earliest, latest;
	bool is_exact; /* the runtime gave the time, so the code did not run before it */
	bool is_blind; /* other functions may have come and gone unseen before latest */
};

/* All zeros is an empty one. */
struct jit_code {
	void *tree;
	size_t bytes; /* of memory */
	uint64_t version; /* goes up with each change */
	bool has_reuse; /* some address has had two names */
};

enum jit_verdict {
	JIT_UNLISTED,
	JIT_UNSURE, /* it is one of several */
	JIT_NAMED,
};

/* Valid until the next change. */
struct jit_match {
	enum jit_verdict verdict;
	const struct jit_function *function;
	uint64_t start;
	bool is_settled; /* the verdict also holds for all later times */
};

/* The function has no references, and takes over the details. */
struct jit_function *jit_function_new(const char *name, struct jit_details *details);
void jit_details_free(struct jit_details *details);

/* The size is not 0, and the range does not wrap. A NULL function says that the code has gone. */
void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size,
		  struct jit_function *function, struct jit_span span);
/* Moves the function that starts at from, if there is one. */
void jit_code_move(struct jit_code *code, uint64_t from, uint64_t to, uint64_t size,
		   struct jit_span span);
/* For a file that was written anew. */
void jit_code_end_all(struct jit_code *code, struct jit_span span);
/* Frees what had been replaced by this time. Earlier samples there are then unsure. */
void jit_code_forget(struct jit_code *code, uint64_t time);
void jit_code_free(struct jit_code *code);

/* What was at the address for the whole time from first to last. */
struct jit_match jit_code_find(const struct jit_code *code, uint64_t addr, uint64_t first,
			       uint64_t last);
/* Whether a change since that version may have happened at the address before this time. */
bool jit_code_was_revised(const struct jit_code *code, uint64_t addr, uint64_t version,
			  uint64_t time);

#endif /* SYMBOLS_JIT_CODE_H */
