// SPDX-License-Identifier: GPL-2.0-only
/*
 * arm64, by the encoding classes of the Arm manual. The class alone tells which general
 * registers an instruction writes, so extensions that came later need no row.
 */
#include "symbols/insn.h"

/* Depending on the instruction, this is the stack pointer or the zero register. */
#define SP 31

static uint32_t field(uint32_t word, int low, int width)
{
	return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, int low, int width)
{
	return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static void clobber(struct insn *insn, uint32_t reg, bool may_be_sp)
{
	if (reg != SP || may_be_sp)
		insn->clobbers |= 1U << reg;
}

static void go_to(struct insn *insn, enum insn_flow flow, uint64_t addr, int32_t words)
{
	insn->flow = flow;
	insn->is_direct = true;
	insn->target = addr + 4 * (int64_t)words;
}

static void decode_control(struct insn *insn, uint32_t word, uint64_t addr)
{
	static const uint8_t by_register[8] = { FLOW_JUMP,    FLOW_CALL,    FLOW_RETURN,
						FLOW_INVALID, FLOW_INVALID, FLOW_INVALID,
						FLOW_INVALID, FLOW_INVALID };

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		go_to(insn, word >> 31 ? FLOW_CALL : FLOW_JUMP, addr, signed_field(word, 0, 26));
	} else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		go_to(insn, FLOW_BRANCH, addr, signed_field(word, 5, 19));
		insn->if_unequal = (word & 0xff00000f) == 0x54000001;
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		go_to(insn, FLOW_BRANCH, addr, signed_field(word, 5, 14));
	} else if (word >> 25 == 0x6b) { /* br, blr, ret. PLT stubs jump through x17. */
		insn->flow = by_register[field(word, 21, 3)];
		insn->is_by_pointer = field(word, 5, 5) == 17;
	} else if (word >> 24 == 0xd4) { /* svc, brk */
		insn->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSCALL : FLOW_TRAP;
		clobber(insn, 0, false);
	} else if (word == 0xd503201f) {
		insn->flow = FLOW_NOP;
	} else if (word >> 24 != 0xd5) {
		insn->flow = FLOW_INVALID;
	} else if (field(word, 21, 1)) { /* mrs */
		clobber(insn, field(word, 0, 5), false);
	}
}

static void decode_arithmetic(struct insn *insn, uint32_t word)
{
	uint32_t to = field(word, 0, 5), from = field(word, 5, 5), other = field(word, 16, 5);
	int sign = field(word, 30, 1) ? -1 : 1;
	bool sets_flags = field(word, 29, 1);

	if ((word & 0xbf800000) == 0x91000000) { /* add, sub of a constant */
		insn_add(insn, EFFECT_ADD, to, from,
			 sign * (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1)));
	} else if ((word & 0xbfe0fc00) == 0x8b206000 && other != SP) { /* and of a register */
		insn_add(insn, EFFECT_ADD_REG, to, from, sign);
		insn->effects[0].other = other;
	} else if ((word & 0xffe0ffff) == 0xeb2063ff && other != SP) { /* cmp sp */
		insn_add(insn, EFFECT_COMPARE, other, 0, 0);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != SP && other != SP) { /* mov */
		insn_add(insn, EFFECT_ADD, to, other, 0);
		insn->uses = 1U << other;
	} else if ((word & 0xffe00000) == 0xd2800000 && to != SP) { /* movz */
		insn_add(insn, EFFECT_CONSTANT, to, 0, field(word, 5, 16));
	} else if ((word & 0x1f800000) == 0x12000000) { /* and, orr, eor of a constant */
		clobber(insn, to, field(word, 29, 2) != 3);
	} else {
		clobber(insn, to,
			!sets_flags && ((word & 0x1f000000) == 0x11000000 ||
					(word & 0x1fe00000) == 0x0b200000));
	}
}

/* Of one register at an offset from the base. */
static void transfer(struct insn *insn, uint32_t word, uint32_t reg, int32_t offset, bool is_load,
		     bool is_whole)
{
	uint32_t base = field(word, 5, 5);

	if (field(word, 26, 1) || reg == SP) /* a vector register, or zero */
		return;
	if (is_whole && !(is_load && reg == base))
		insn_add(insn, is_load ? EFFECT_LOAD : EFFECT_STORE, reg, base, offset);
	else if (is_load)
		clobber(insn, reg, false);
}

static void decode_memory(struct insn *insn, uint32_t word)
{
	uint32_t reg = field(word, 0, 5), base = field(word, 5, 5), size = word >> 30;
	bool is_load = field(word, 22, 1);
	/* 1 and 3 add the offset to the base, after and before the access. */
	uint32_t mode = 0;
	int32_t offset = 0;

	if ((word & 0x38000000) == 0x28000000) { /* ldp, stp */
		mode = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (4 << (field(word, 26, 1) ? size : size / 2));
		transfer(insn, word, reg, mode == 1 ? 0 : offset, is_load, size == 2);
		transfer(insn, word, field(word, 10, 5), (mode == 1 ? 0 : offset) + 8, is_load,
			 size == 2);
	} else if ((word & 0xffc00000) == 0xf9800000) { /* prfm */
		return;
	} else if ((word & 0x39000000) == 0x39000000) { /* ldr, str with a scaled offset */
		transfer(insn, word, reg, field(word, 10, 12) << size, field(word, 22, 2),
			 size == 3);
	} else if ((word & 0x39200000) == 0x38000000) { /* and with a signed one */
		mode = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
		transfer(insn, word, reg, mode == 1 ? 0 : offset, field(word, 22, 2), size == 3);
	} else if ((word & 0xbe800000) == 0x0c800000) { /* ld1, st1 that move the base */
		clobber(insn, base, true);
	} else { /* a load by an index or of a literal, or an atomic operation */
		transfer(insn, word, reg, 0,
			 field(word, 22, 2) || (word & 0x3b000000) == 0x18000000 ||
				 (word & 0x3b200c00) == 0x38200000,
			 false);
	}
	if ((word & 0x3b000000) != 0x18000000)
		insn->uses = 1U << base;
	if (mode & 1)
		insn_add(insn, EFFECT_ADD, base, base, offset);
}

/* umov, smov; and fmov and the conversions, but for those to a vector register. */
static bool leaves_vector(uint32_t word)
{
	return (word & 0xbfe0ec00) == 0x0e002c00 ||
	       ((word & 0x5f20fc00) == 0x1e200000 && !(0x8c >> field(word, 16, 3) & 1));
}

void insn_decode_arm64(struct insn *insn, const uint8_t *bytes, size_t size, uint64_t addr)
{
	uint32_t word;

	if (size < 4 || addr % 4)
		return;
	word = load_le(bytes, 4);
	insn->size = 4;
	insn->flow = FLOW_NEXT;
	if (!(word & 0x1a000000))
		insn->flow = field(word, 26, 1) ? FLOW_NEXT : word ? FLOW_INVALID : FLOW_TRAP;
	if ((word & 0x1c000000) == 0x14000000)
		decode_control(insn, word, addr);
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		decode_arithmetic(insn, word);
	else if ((word & 0x0a000000) == 0x08000000)
		decode_memory(insn, word);
	else if (leaves_vector(word))
		clobber(insn, field(word, 0, 5), false);
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
		clobber(insn, field(word, 0, 5), true);
}
