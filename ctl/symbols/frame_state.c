// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "symbols/frame_state.h"

#define MAX_OFFSET (1 << 27)
#define NR_REGS	   ((int)ARRAY_SIZE(((struct frame_state *)0)->regs))

static const struct value unknown;

static bool same(struct value a, struct value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static struct value callers(int index)
{
	return (struct value){ BASE_CALLER, index };
}

static struct value plus(struct value a, int64_t n)
{
	if (!n)
		return a;
	if (a.base == BASE_UNKNOWN || a.base == BASE_CALLER || llabs(a.offset + n) > MAX_OFFSET)
		return unknown;
	return (struct value){ a.base, a.offset + n };
}

static int entry_offset(const struct arch *arch)
{
	return arch->link_register ? 0 : -arch->word;
}

void frame_state_init(struct frame_state *state, const struct arch *arch)
{
	memset(state, 0, sizeof(*state));
	for (int i = arch->link_register ? SAVED_RA : SAVED_FP; i < arch->nr_saved; i++)
		state->regs[arch->saved[i]] = callers(i);
	state->regs[arch->sp] = (struct value){ BASE_CFA, entry_offset(arch) };
	state->saved[SAVED_RA] = entry_offset(arch);
}

static void set_stack_pointer(struct frame_state *state, const struct arch *arch,
			      struct value value)
{
	if (value.base != BASE_CFA && value.base != BASE_MOVED) {
		for (int reg = 0; reg < NR_REGS; reg++)
			if (state->regs[reg].base == BASE_MOVED)
				state->regs[reg] = unknown;
		if (state->spill_slot.base == BASE_MOVED)
			state->spill_slot = state->spill = unknown;
		value = (struct value){ BASE_MOVED, 0 };
	}
	state->regs[arch->sp] = value;
}

static void set(struct frame_state *state, const struct arch *arch, int reg, struct value value)
{
	if (reg == arch->sp)
		set_stack_pointer(state, arch, value);
	else
		state->regs[reg] = value;
}

static struct value load(const struct frame_state *state, const struct arch *arch,
			 struct value addr)
{
	for (int i = 0; i < arch->nr_saved && addr.base == BASE_CFA; i++)
		if (state->saved[i] && state->saved[i] == addr.offset)
			return callers(i);
	return same(addr, state->spill_slot) ? state->spill : unknown;
}

static void store(struct frame_state *state, const struct arch *arch, struct value addr,
		  struct value value)
{
	if (same(addr, state->spill_slot))
		state->spill_slot = state->spill = unknown;
	if (addr.base == BASE_CFA && value.base == BASE_CALLER && !state->saved[value.offset] &&
	    addr.offset < 0)
		state->saved[value.offset] = addr.offset;
	if (addr.base == BASE_MOVED && value.base == BASE_CFA && !state->spill.base) {
		state->spill_slot = addr;
		state->spill = value;
	}
}

static void apply_effect(struct frame_state *state, const struct arch *arch, const struct effect *e)
{
	struct value base = state->regs[e->base], other = state->regs[e->other];

	switch (e->kind) {
	case EFFECT_ADD:
		set(state, arch, e->reg, plus(base, e->n));
		break;
	case EFFECT_ADD_REG:
		set(state, arch, e->reg,
		    other.base == BASE_ZERO ? plus(base, (int64_t)e->n * other.offset) : unknown);
		break;
	case EFFECT_CONSTANT:
		set(state, arch, e->reg, (struct value){ BASE_ZERO, e->n });
		break;
	case EFFECT_LOAD:
		set(state, arch, e->reg, load(state, arch, plus(base, e->n)));
		break;
	case EFFECT_STORE:
		store(state, arch, plus(base, e->n), state->regs[e->reg]);
		break;
	case EFFECT_COMPARE:
		state->compared = e->reg + 1;
		break;
	}
}

/* Saving the link register with the frame pointer, or by a push, is how a function starts. */
static bool is_prologue(const struct arch *arch, const struct insn *insn)
{
	bool saves_link = false, makes_frame = false;

	for (const struct effect *e = insn->effects; e < insn->effects + insn->nr_effects; e++) {
		saves_link |= e->kind == EFFECT_STORE && e->reg == arch->saved[SAVED_RA];
		makes_frame |= e->reg ==
			       (e->kind == EFFECT_STORE ? arch->saved[SAVED_FP] : arch->sp);
	}
	return saves_link && makes_frame;
}

static uint32_t clobbered_by_call(const struct arch *arch)
{
	uint32_t kept = 1U << arch->sp;

	for (int i = SAVED_FP; i < arch->nr_saved; i++)
		kept |= 1U << arch->saved[i];
	return ~kept;
}

bool frame_state_apply(struct frame_state *state, const struct arch *arch, const struct insn *insn)
{
	uint32_t clobbers = insn->flow == FLOW_CALL ? clobbered_by_call(arch) : insn->clobbers;
	struct value before = state->regs[arch->sp], after;
	uint32_t compared = state->compared;

	if (state->saved[SAVED_RA] && is_prologue(arch, insn))
		return false;
	state->compared = 0;
	/* The end of a loop that touches each page of a large frame. */
	if (compared && insn->if_unequal && state->regs[compared - 1].base == BASE_CFA)
		state->regs[arch->sp] = state->regs[compared - 1];
	for (int i = 0; i < insn->nr_effects; i++)
		apply_effect(state, arch, &insn->effects[i]);
	for (; clobbers; clobbers &= clobbers - 1)
		set(state, arch, __builtin_ctz(clobbers), unknown);

	after = state->regs[arch->sp];
	if (after.base != BASE_CFA || same(before, after))
		return true;
	/* What was popped is no longer in its slot. A leaf may save below the stack pointer. */
	for (int i = 0; i < arch->nr_saved; i++)
		if (state->saved[i] < after.offset &&
		    (before.base == BASE_CFA ? state->saved[i] >= before.offset :
					       same(state->regs[arch->saved[i]], callers(i))))
			state->saved[i] = 0;
	if (state->spill_slot.base == BASE_MOVED)
		state->spill_slot = state->spill = unknown;
	return true;
}

/* Prefers those that a callee must preserve. -1 if there is none. */
static int register_with_base(const struct frame_state *state, const struct arch *arch,
			      enum value_base base)
{
	if (state->regs[arch->sp].base == base)
		return arch->sp;
	for (int i = SAVED_FP; i < arch->nr_saved; i++)
		if (state->regs[arch->saved[i]].base == base)
			return arch->saved[i];
	for (int reg = 0; reg < NR_REGS; reg++)
		if (state->regs[reg].base == base)
			return reg;
	return -1;
}

static bool has_frame_record(const struct frame_state *state, const struct arch *arch)
{
	struct value fp = state->regs[arch->saved[SAVED_FP]];

	return fp.base == BASE_CFA && fp.offset && state->saved[SAVED_FP] == fp.offset &&
	       state->saved[SAVED_RA] == fp.offset + arch->word;
}

bool frame_state_merge(struct frame_state *state, const struct arch *arch,
		       const struct frame_state *other, bool in_loop)
{
	struct value ours = state->regs[arch->sp], theirs = other->regs[arch->sp];

	for (int reg = 0; reg < NR_REGS; reg++)
		if (!same(state->regs[reg], other->regs[reg]))
			state->regs[reg] = unknown;
	for (int i = 0; i < arch->nr_saved; i++)
		if (state->saved[i] != other->saved[i])
			state->saved[i] = 0;
	if (!same(state->spill_slot, other->spill_slot) || !same(state->spill, other->spill))
		state->spill_slot = state->spill = unknown;
	if (state->compared != other->compared)
		state->compared = 0;

	/* The stack pointer may differ only where something else finds the frame. */
	return ours.base != BASE_CFA || theirs.base != BASE_CFA || same(ours, theirs) ||
	       has_frame_record(state, arch) ||
	       (in_loop && register_with_base(state, arch, BASE_CFA) >= 0);
}

static int register_with(const struct frame_state *state, const struct arch *arch, int index)
{
	if (same(state->regs[arch->saved[index]], callers(index)))
		return arch->saved[index];
	for (int reg = 0; reg < NR_REGS; reg++)
		if (same(state->regs[reg], callers(index)))
			return reg;
	return -1;
}

bool frame_state_is_bare(const struct frame_state *state, const struct arch *arch)
{
	return same(state->regs[arch->sp], (struct value){ BASE_CFA, entry_offset(arch) }) &&
	       (arch->link_register ? register_with(state, arch, SAVED_RA) >= 0 :
				      state->saved[SAVED_RA] == entry_offset(arch));
}

bool frame_state_uses_callers(const struct frame_state *state, const struct insn *insn)
{
	for (uint32_t uses = insn->uses; uses; uses &= uses - 1) {
		struct value value = state->regs[__builtin_ctz(uses)];

		if (value.base == BASE_CALLER && value.offset != SAVED_RA)
			return true;
	}
	return false;
}

bool frame_state_is_overdrawn(const struct frame_state *state, const struct arch *arch)
{
	return state->regs[arch->sp].base == BASE_CFA &&
	       state->regs[arch->sp].offset > entry_offset(arch);
}

bool frame_state_has_return_address(const struct frame_state *state, const struct arch *arch)
{
	return state->saved[SAVED_RA] || register_with(state, arch, SAVED_RA) >= 0;
}

static bool set_cfa(const struct frame_state *state, const struct arch *arch, struct rule *rule)
{
	int reg = register_with_base(state, arch, BASE_CFA);

	if (has_frame_record(state, arch)) {
		rule->flags |= RULE_KEEPS_FP;
		/* On x86 a callee may pop its arguments, as a JIT's do. */
		if (!arch->link_register)
			reg = arch->saved[SAVED_FP];
	} else if (!same(state->regs[arch->saved[SAVED_FP]], callers(SAVED_FP))) {
		rule->flags |= RULE_SPOILS_FP;
	}
	/* A register that a callee need not preserve is only known in a leaf. */
	if (state->spill.base && state->regs[arch->sp].base == BASE_MOVED &&
	    !(rule->flags & RULE_KEEPS_FP) && (reg < 0 || clobbered_by_call(arch) >> reg & 1)) {
		rule->cfa_reg = arch->nr_regs;
		rule_add_op(rule, DW_OP_bregx, arch->sp,
			    state->spill_slot.offset - state->regs[arch->sp].offset);
		rule_add_op(rule, DW_OP_deref, 0, 0);
		rule_add_op(rule, DW_OP_plus_uconst, 0, -state->spill.offset);
		rule_add_op(rule, RULE_OP_SET_CFA, 0, 0);
		return true;
	}
	if (reg < 0)
		return false;
	rule->cfa_reg = reg;
	rule->cfa_offset = -state->regs[reg].offset;
	return true;
}

void frame_state_rule(const struct frame_state *state, const struct arch *arch, struct rule *rule)
{
	memset(rule, 0, sizeof(*rule));
	if (!frame_state_has_return_address(state, arch) || !set_cfa(state, arch, rule)) {
		rule->flags = 0;
		return;
	}
	rule->flags |= RULE_KNOWN | RULE_DERIVED;
	for (int i = 0; i < arch->nr_saved; i++) {
		int reg = state->saved[i] ? -1 : register_with(state, arch, i);

		if (state->saved[i] && state->saved[i] >= INT16_MIN) {
			rule->saved[i] = state->saved[i];
			continue;
		}
		if (reg == arch->saved[i])
			continue;
		if (state->saved[i]) {
			rule_add_op(rule, DW_OP_call_frame_cfa, 0, 0);
			rule_add_op(rule, DW_OP_plus_uconst, 0, state->saved[i]);
			rule_add_op(rule, DW_OP_deref, 0, 0);
		} else if (reg >= 0) {
			rule_add_op(rule, DW_OP_bregx, reg, 0);
		}
		/* After no expression, this leaves the register unknown. */
		rule_add_op(rule, RULE_OP_SET_REG, 0, arch->saved[i]);
	}
}
