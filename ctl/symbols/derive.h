/* SPDX-License-Identifier: GPL-2.0-only */
/* Derives unwind rules from the instructions themselves, for code that has no table. */
#ifndef SYMBOLS_DERIVE_H
#define SYMBOLS_DERIVE_H

#include "symbols/insn.h"
#include "symbols/rule.h"

enum start_kind {
	START_NONE,
	START_BLOCK, /* no code runs into it, but it may be in the middle of a function */
	START_FUNCTION,
	START_SYMBOL, /* a function whose end is a start too */
	START_PROGRAM,
};

struct code {
	const struct arch *arch;
	struct blob bytes;
	uint8_t *starts; /* an enum start_kind for each byte */
	int64_t budget; /* how many more instructions may be looked at */
};

/* It holds from its address to the next one's. */
struct derived_row {
	uint64_t addr;
	uint64_t function; /* where that starts; 0 if unknown */
	struct rule rule;
};

struct derived {
	ARRAY(struct derived_row) rows;
};

/* For the code from one start up to the next. */
void derive_rules(struct derived *derived, struct code *code, uint64_t low, uint64_t high);
void derived_free(struct derived *derived);

/* Whether a call of one address may run another without a further call. True if in doubt. */
bool code_may_reach(struct code *code, uint64_t from, uint64_t to);

#endif /* SYMBOLS_DERIVE_H */
