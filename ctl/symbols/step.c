// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "symbols/step.h"

#define MAX_VALUES 16

/* Where the registers are in a signal's frame, once the handler has returned. */
#define ARM64_SIGFRAME_REGS 312
#define X86_SIGFRAME_REGS   40

#define X86_RED_ZONE 128

/* Runs a rule's program. */
struct machine {
	struct stack_copy *stack;
	const struct registers *regs;
	uint64_t cfa;
	uint64_t values[MAX_VALUES];
	size_t depth;
};

bool stack_read_part(struct stack_copy *stack, uint64_t addr, uint64_t *value)
{
	bool is_above = addr >= stack->start;

	for (size_t i = 0; i < stack->nr_parts; i++) {
		const struct stack_part *part = &stack->parts[i];
		uint64_t at = addr - part->start;

		if (at < part->size && part->size - at >= stack->arch->word) {
			*value = load_le(part->data + at, stack->arch->word);
			return true;
		}
		is_above |= addr >= part->start && part->start + part->size != stack->start;
	}
	if (is_above)
		stack->overrun = addr;
	return false;
}

static bool push(struct machine *m, uint64_t value)
{
	if (m->depth == MAX_VALUES)
		return false;
	m->values[m->depth++] = m->stack->arch->word == 4 ? (uint32_t)value : value;
	return true;
}

static bool run_binary(struct machine *m, uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_and:
		return push(m, a & b);
	case DW_OP_or:
		return push(m, a | b);
	case DW_OP_xor:
		return push(m, a ^ b);
	case DW_OP_plus:
		return push(m, a + b);
	case DW_OP_minus:
		return push(m, a - b);
	case DW_OP_mul:
		return push(m, a * b);
	case DW_OP_shl:
		return b < 64 && push(m, a << b);
	case DW_OP_shr:
		return b < 64 && push(m, a >> b);
	case DW_OP_eq:
		return push(m, a == b);
	case DW_OP_ne:
		return push(m, a != b);
	case DW_OP_ge:
		return push(m, (int64_t)a >= (int64_t)b);
	case DW_OP_gt:
		return push(m, (int64_t)a > (int64_t)b);
	case DW_OP_le:
		return push(m, (int64_t)a <= (int64_t)b);
	case DW_OP_lt:
		return push(m, (int64_t)a < (int64_t)b);
	case DW_OP_swap:
		return push(m, b) && push(m, a);
	}
	return false;
}

static bool run_op(struct machine *m, const struct rule_op *op)
{
	uint64_t top;

	switch (op->atom) {
	case DW_OP_constu:
		return push(m, op->number);
	case DW_OP_call_frame_cfa:
		return push(m, m->cfa);
	case DW_OP_bregx:
		if (op->reg >= ARCH_MAX_REGS || !register_known(m->regs, op->reg) ||
		    (op->reg == m->stack->arch->sp && m->regs->sp_is_floor))
			return false;
		return push(m, m->regs->value[op->reg] + op->number);
	}
	if (!m->depth)
		return false;
	top = m->values[--m->depth];
	switch (op->atom) {
	case DW_OP_deref:
		return stack_read(m->stack, top, &top) && push(m, top);
	case DW_OP_plus_uconst:
		return push(m, top + op->number);
	case DW_OP_drop:
		return true;
	case DW_OP_dup:
		m->depth++;
		return push(m, top);
	}
	return m->depth && run_binary(m, op->atom, m->values[--m->depth], top);
}

/* Runs the expression at *next and moves to the operation that takes its value. */
static bool run_expression(struct machine *m, const struct rule_op **next, uint64_t *value)
{
	bool ok = true;

	for (m->depth = 0; (*next)->atom > RULE_OP_SET_REG; ++*next)
		ok = ok && run_op(m, *next);
	if (!ok || !m->depth)
		return false;
	*value = m->values[m->depth - 1];
	return true;
}

static bool find_cfa(struct machine *m, const struct rule *rule, const struct rule_op **next)
{
	const struct arch *arch = m->stack->arch;
	const struct registers *regs = m->regs;
	unsigned int reg = rule->cfa_reg;
	int64_t offset = rule->cfa_offset;

	if (reg == arch->nr_regs)
		return run_expression(m, next, &m->cfa) && (*next)++;
	if (reg == arch->sp && regs->sp_is_floor) {
		if (!(rule->flags & RULE_KEEPS_FP))
			return false;
		reg = arch->saved[SAVED_FP];
		offset = -rule->saved[SAVED_FP];
	}
	if (!register_known(regs, reg))
		return false;
	m->cfa = regs->value[reg] + offset;
	return true;
}

bool step_by_rule(struct stack_copy *stack, const struct rule *rule, const struct registers *regs,
		  struct registers *caller)
{
	const struct arch *arch = stack->arch;
	const struct rule_op *next = rule->program;
	unsigned int ra = arch->saved[SAVED_RA];
	uint64_t value, sp = regs->value[arch->sp];
	struct machine m;

	m.stack = stack;
	m.regs = regs;
	m.cfa = 0;
	if (!find_cfa(&m, rule, &next))
		return false;

	caller->known = 0;
	caller->sp_is_floor = false;
	register_set(caller, arch->sp, m.cfa);
	for (int i = 0; i < arch->nr_saved; i++) {
		unsigned int reg = arch->saved[i];
		uint64_t slot = m.cfa + rule->saved[i];

		/*
		 * GCC's epilogues do not say that what they pop is back in its register. A leaf
		 * may also save one below the stack pointer; the red zone has it either way.
		 */
		if (rule->saved[i] && (slot >= sp || i == SAVED_RA)) {
			if (stack_read(stack, slot, &value))
				register_set(caller, reg, value);
		} else if (rule->saved[i] && arch->machine == EM_X86_64 &&
			   sp - slot <= X86_RED_ZONE && stack_read(stack, slot, &value)) {
			register_set(caller, reg, value);
		} else if (register_known(regs, reg) && (i != SAVED_RA || arch->link_register)) {
			register_set(caller, reg, regs->value[reg]);
		}
	}
	for (; next && next < rule->program + rule->nr_ops; next++) {
		if (run_expression(&m, &next, &value))
			register_set(caller, next->number, value);
		else
			caller->known &= ~(1ULL << next->number);
	}

	if (!register_known(caller, ra) || !register_known(caller, arch->sp))
		return false;
	caller->pc = caller->value[ra];
	if (arch->link_register)
		caller->known &= ~(1ULL << ra);
	/* A handler may have its own stack. Otherwise the way is up, which rules out loops. */
	return (rule->flags & RULE_SIGNAL) || caller->value[arch->sp] > sp ||
	       (caller->value[arch->sp] == sp && sp == stack->start && caller->pc != regs->pc) ||
	       (caller->value[arch->sp] == sp && arch->link_register && register_known(regs, ra));
}

bool step_by_frame_pointer(struct stack_copy *stack, const struct registers *regs,
			   struct registers *caller)
{
	const struct arch *arch = stack->arch;
	unsigned int fp = arch->saved[SAVED_FP];
	uint64_t record, next;

	if (!register_known(regs, fp))
		return false;
	record = regs->value[fp];
	if (record < regs->value[arch->sp] || record % arch->word ||
	    !stack_read(stack, record, &next) ||
	    !stack_read(stack, record + arch->word, &caller->pc))
		return false;
	caller->known = 0;
	register_set(caller, fp, next);
	register_set(caller, arch->sp, record + 2 * arch->word);
	/* On arm64 the record may lie anywhere in its frame. */
	caller->sp_is_floor = arch->link_register;
	return true;
}

bool step_by_sigframe(struct stack_copy *stack, const struct registers *regs,
		      struct registers *caller)
{
	/* The place of each register in x86's struct sigcontext. arm64's are in order, then pc. */
	static const uint8_t places[] = {
		13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16
	};
	const struct arch *arch = stack->arch;
	bool is_x86 = arch->machine == EM_X86_64;
	uint64_t saved = regs->value[arch->sp] + (is_x86 ? X86_SIGFRAME_REGS : ARM64_SIGFRAME_REGS);
	int pc = is_x86 ? arch->saved[SAVED_RA] : arch->nr_regs;

	if (regs->sp_is_floor)
		return false;
	for (int reg = 0; reg <= pc; reg++)
		if (!stack_read(stack, saved + 8 * (is_x86 ? places[reg] : reg),
				&caller->value[reg]))
			return false;
	caller->known = (1ULL << arch->nr_regs) - 1;
	caller->pc = caller->value[pc];
	caller->sp_is_floor = false;
	return true;
}
