/* SPDX-License-Identifier: GPL-2.0-only */
/* What an instruction does to the flow of control and to the stack, on any machine. */
#ifndef SYMBOLS_INSN_H
#define SYMBOLS_INSN_H

#include "symbols/arch.h"
#include "symbols/elf_file.h"

enum insn_flow {
	FLOW_NEXT,
	FLOW_NOP,
	FLOW_SYSCALL,
	FLOW_BRANCH, /* to the target, or the next */
	FLOW_CALL,
	/* The next instruction does not follow these. */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
	FLOW_INVALID, /* nothing that a program would run, so it is data */
};

enum effect_kind {
	EFFECT_ADD, /* reg = base + n */
	EFFECT_ADD_REG, /* reg = base + n * other */
	EFFECT_CONSTANT, /* reg = n */
	EFFECT_LOAD, /* reg = *(base + n) */
	EFFECT_STORE, /* *(base + n) = reg */
	EFFECT_COMPARE, /* reg with the stack pointer */
};

/* On whole registers, by their DWARF numbers. */
struct effect {
	uint8_t kind, reg, base, other;
	int32_t n;
};

struct insn {
	uint8_t size;
	uint8_t flow;
	bool is_direct; /* target is set */
	bool is_by_pointer; /* a jump through one variable, as to another library: no switch */
	bool if_unequal; /* a branch's condition */
	uint8_t nr_effects;
	uint32_t clobbers; /* a bit for each register that changes in another way, afterwards */
	uint32_t uses; /* and for some whose values surely matter: as an address, or in a copy */
	struct effect effects[3];
	uint64_t target;
};

static inline void insn_add(struct insn *insn, enum effect_kind kind, int reg, int base, int32_t n)
{
	insn->effects[insn->nr_effects++] = (struct effect){ kind, reg, base, 0, n };
}

/* For insn_decode(). The instruction starts as a FLOW_INVALID of one byte. */
void insn_decode_x86(struct insn *insn, const uint8_t *bytes, size_t size, uint64_t addr);
void insn_decode_arm64(struct insn *insn, const uint8_t *bytes, size_t size, uint64_t addr);

static inline bool insn_can_decode(const struct arch *arch)
{
	return arch && arch->word == 8;
}

static inline bool code_holds(const struct blob *code, uint64_t addr)
{
	return addr - code->addr < code->size;
}

static inline void insn_decode(struct insn *insn, const struct arch *arch, const struct blob *code,
			       uint64_t addr)
{
	size_t at = addr - code->addr;

	*insn = (struct insn){ .size = 1, .flow = FLOW_INVALID };
	if (at >= code->size)
		return;
	if (arch->machine == EM_AARCH64)
		insn_decode_arm64(insn, code->data + at, code->size - at, addr);
	else
		insn_decode_x86(insn, code->data + at, code->size - at, addr);
}

#endif /* SYMBOLS_INSN_H */
