/* SPDX-License-Identifier: GPL-2.0-only */
/* How to get from one instruction to its caller, in a form that is cheap to keep and apply. */
#ifndef SYMBOLS_RULE_H
#define SYMBOLS_RULE_H

#include "symbols/arch.h"
#include "symbols/cfi.h"

#define RULE_KNOWN	0x01 /* the fields below are set */
#define RULE_OUTERMOST	0x02 /* there is no caller */
#define RULE_SIGNAL	0x04 /* the caller was interrupted, and made no call */
#define RULE_KEEPS_FP	0x08 /* the frame pointer points at this frame's record */
#define RULE_SPOILS_FP	0x10 /* it was saved, to be used for something else */
#define RULE_RUNTIME	0x20 /* a function that starts a program or a thread */
#define RULE_GO		0x40 /* Go code whose own table cannot be read */
#define RULE_SIGFRAME	0x80 /* a signal trampoline that has no table */
#define RULE_CLONE	0x100 /* just after clone(2), where a new thread has no caller */
#define RULE_DERIVED	0x200 /* from the instructions, so the return address needs a check */
#define RULE_NEEDS_TEXT 0x400 /* there is no table, and the instructions are not loaded */
#define RULE_LAST_BYTE	0x800 /* of a function, and maybe no call: a return may be to the next one */
#define RULE_NO_CHAIN	0x8000 /* the frame pointer may skip callers here, so it is not followed */

/* A rule's program is DWARF expressions, each followed by one of these. */
#define RULE_OP_SET_CFA 0
#define RULE_OP_SET_REG 1 /* the caller's register "number" */

struct rule_op {
	uint8_t atom;
	uint32_t reg; /* of DW_OP_bregx */
	uint64_t number;
};

struct rule {
	uint16_t flags;
	uint16_t cfa_reg; /* with cfa_offset, unless the program sets the CFA */
	uint16_t nr_ops;
	uint8_t go; /* GO_*, if it is from Go's own table */
	int32_t cfa_offset;
	uint32_t into_function; /* of a derived rule: how far its address is from the start */
	int16_t saved[ARCH_MAX_SAVED]; /* where from the CFA arch.saved[] are; 0 if unchanged */
	int32_t go_caller; /* from here to a call that the frame-pointer chain skips, or 0 */
	struct rule_op *program; /* allocated; for what the above cannot say */
};

/* Leaves the rule all zeros if the description is bad. */
void rule_compile(struct rule *rule, const struct arch *arch, const struct fde *fde, uint64_t addr);
/* The rule at the first instruction of any function. */
void rule_at_entry(struct rule *rule, const struct arch *arch);
void rule_add_op(struct rule *rule, uint8_t atom, uint64_t reg, uint64_t number);
/* Whether both lead to the same caller in the same way. */
bool rule_equal(const struct rule *a, const struct rule *b);

#endif /* SYMBOLS_RULE_H */
