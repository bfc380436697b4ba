/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is known of a function's registers and frame before one of its instructions, whichever
 * way that was reached. The CFA is the caller's stack pointer, as in unwind tables.
 */
#ifndef SYMBOLS_FRAME_STATE_H
#define SYMBOLS_FRAME_STATE_H

#include "symbols/insn.h"
#include "symbols/rule.h"

enum value_base {
	BASE_UNKNOWN,
	BASE_ZERO,
	BASE_CFA,
	BASE_MOVED, /* the stack pointer when it last moved by an unknown amount */
	BASE_CALLER, /* the offset is an index into arch.saved[]: what the caller had in that */
};

struct value {
	unsigned int base : 3;
	signed int offset : 29;
};

/* It has no padding, so memcmp() compares two. */
struct frame_state {
	struct value regs[32];
	int32_t saved[ARCH_MAX_SAVED]; /* as in a rule */
	/* A function that aligns its stack pointer may keep the old one in its frame. */
	struct value spill_slot, spill;
	uint32_t compared; /* 1 + the register that the stack pointer was just compared with */
};

void frame_state_init(struct frame_state *state, const struct arch *arch);
/* False if no function would run the instruction in this state. A call's effect is on its return. */
bool frame_state_apply(struct frame_state *state, const struct arch *arch, const struct insn *insn);
/* Keeps what both agree on. False if they cannot be of one function. */
bool frame_state_merge(struct frame_state *state, const struct arch *arch,
		       const struct frame_state *other, bool in_loop);

/* Whether the stack and the return address are as at a function's start, and so at its end. */
bool frame_state_is_bare(const struct frame_state *state, const struct arch *arch);
/* Compiled code only saves and restores what its caller left in the preserved registers. */
bool frame_state_uses_callers(const struct frame_state *state, const struct insn *insn);
/* Whether more was popped than was pushed. */
bool frame_state_is_overdrawn(const struct frame_state *state, const struct arch *arch);
bool frame_state_has_return_address(const struct frame_state *state, const struct arch *arch);
/* Leaves the rule all zeros if the state does not tell where the caller is. */
void frame_state_rule(const struct frame_state *state, const struct arch *arch, struct rule *rule);

#endif /* SYMBOLS_FRAME_STATE_H */
