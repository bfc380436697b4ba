/* SPDX-License-Identifier: GPL-2.0-only */
/* One step from a frame to its caller, within a stack copy. */
#ifndef SYMBOLS_STEP_H
#define SYMBOLS_STEP_H

#include "symbols/rule.h"

#define MAX_STACK_PARTS 8

struct stack_part {
	const uint8_t *data;
	uint64_t start, size;
};

struct stack_copy {
	const struct arch *arch;
	const uint8_t *data;
	uint64_t start;
	uint64_t size;
	uint64_t overrun; /* an address past the end that a step wanted, or 0 */
	size_t nr_parts;
	const struct stack_part *parts; /* outside the copy */
};

struct registers {
	uint64_t known; /* a bit for each */
	uint64_t value[ARCH_MAX_REGS];
	uint64_t pc;
	bool sp_is_floor; /* the stack pointer is only known to be no lower */
};

static inline bool register_known(const struct registers *regs, unsigned int reg)
{
	return regs->known >> reg & 1;
}

static inline void register_set(struct registers *regs, unsigned int reg, uint64_t value)
{
	regs->value[reg] = value;
	regs->known |= 1ULL << reg;
}

bool stack_read_part(struct stack_copy *stack, uint64_t addr, uint64_t *value);

static inline bool stack_read(struct stack_copy *stack, uint64_t addr, uint64_t *value)
{
	uint64_t at = addr - stack->start;

	if (at >= stack->size || stack->size - at < stack->arch->word)
		return stack_read_part(stack, addr, value);
	*value = stack->arch->word == 8 ? load_le(stack->data + at, 8) :
					  load_le(stack->data + at, 4);
	return true;
}

/* These fill in the caller's registers, or fail. */
bool step_by_rule(struct stack_copy *stack, const struct rule *rule, const struct registers *regs,
		  struct registers *caller);
bool step_by_frame_pointer(struct stack_copy *stack, const struct registers *regs,
			   struct registers *caller);
bool step_by_sigframe(struct stack_copy *stack, const struct registers *regs,
		      struct registers *caller);

#endif /* SYMBOLS_STEP_H */
