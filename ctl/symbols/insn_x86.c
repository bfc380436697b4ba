// SPDX-License-Identifier: GPL-2.0-only
/* x86-64, by Zydis. */
#include <Zydis/Zydis.h>

#include "symbols/insn.h"

#define RBP	    6
#define RSP	    7
#define NO_REGISTER (-1)

/* Of a 64-bit general register. */
static int dwarf_number(ZydisRegister reg)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

	if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[reg - ZYDIS_REGISTER_RAX];
}

static int register_of(const ZydisDecodedOperand *op)
{
	return op->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(op->reg.value) : NO_REGISTER;
}

/* Of an address that is a register plus a constant. */
static int base_of(const ZydisDecodedOperand *op)
{
	if (op->type != ZYDIS_OPERAND_TYPE_MEMORY || op->mem.index != ZYDIS_REGISTER_NONE ||
	    op->mem.segment == ZYDIS_REGISTER_FS || op->mem.segment == ZYDIS_REGISTER_GS)
		return NO_REGISTER;
	return dwarf_number(op->mem.base);
}

static enum insn_flow flow_of(const ZydisDecodedInstruction *raw)
{
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_NOP;
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		break;
	}
	/* Two zero bytes would be an addition. */
	if (raw->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    raw->meta.category == ZYDIS_CATEGORY_IO || raw->meta.category == ZYDIS_CATEGORY_RET ||
	    raw->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
	    (raw->length == 2 && raw->mnemonic == ZYDIS_MNEMONIC_ADD && !raw->opcode &&
	     !raw->raw.modrm.mod && !raw->raw.modrm.reg && !raw->raw.modrm.rm))
		return FLOW_INVALID;
	return raw->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
}

static bool add_move(struct insn *insn, const ZydisDecodedOperand *to,
		     const ZydisDecodedOperand *from)
{
	if (register_of(to) >= 0 && register_of(from) >= 0)
		insn_add(insn, EFFECT_ADD, register_of(to), register_of(from), 0);
	else if (register_of(to) >= 0 && base_of(from) >= 0)
		insn_add(insn, EFFECT_LOAD, register_of(to), base_of(from), from->mem.disp.value);
	else if (base_of(to) >= 0 && register_of(from) >= 0)
		insn_add(insn, EFFECT_STORE, register_of(from), base_of(to), to->mem.disp.value);
	return insn->nr_effects;
}

/* Returns whether the effects tell all that it does to the registers. */
static bool add_effects(struct insn *insn, ZydisMnemonic mnemonic, const ZydisDecodedOperand *ops)
{
	int first = register_of(&ops[0]), second = register_of(&ops[1]);

	switch (mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		if (first >= 0 && mnemonic == ZYDIS_MNEMONIC_PUSH)
			insn_add(insn, EFFECT_STORE, first, RSP, -8);
		insn_add(insn, EFFECT_ADD, RSP, RSP, -8);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		insn_add(insn, EFFECT_ADD, RSP, RBP, 8);
		insn_add(insn, EFFECT_LOAD, RBP, RSP, -8);
		return true;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		if (first >= 0 && mnemonic == ZYDIS_MNEMONIC_POP)
			insn_add(insn, EFFECT_LOAD, first, RSP, 0);
		if (first != RSP || mnemonic != ZYDIS_MNEMONIC_POP)
			insn_add(insn, EFFECT_ADD, RSP, RSP, 8);
		return true;
	case ZYDIS_MNEMONIC_MOV:
		return add_move(insn, &ops[0], &ops[1]);
	case ZYDIS_MNEMONIC_LEA:
		if (first >= 0 && base_of(&ops[1]) >= 0)
			insn_add(insn, EFFECT_ADD, first, base_of(&ops[1]), ops[1].mem.disp.value);
		return insn->nr_effects;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (first >= 0 && ops[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			insn_add(insn, EFFECT_ADD, first, first,
				 mnemonic == ZYDIS_MNEMONIC_ADD ? ops[1].imm.value.s :
								  -ops[1].imm.value.s);
		return insn->nr_effects;
	case ZYDIS_MNEMONIC_CMP:
		if (first >= 0 && second >= 0 && (first == RSP) != (second == RSP))
			insn_add(insn, EFFECT_COMPARE, first == RSP ? second : first, 0, 0);
		return true;
	default:
		return false;
	}
}

static uint32_t bit_of(ZydisRegister reg)
{
	int number =
		dwarf_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg));

	return number < 0 ? 0 : 1U << number;
}

static void add_uses(struct insn *insn, const ZydisDecodedInstruction *raw,
		     const ZydisDecodedOperand *ops)
{
	for (const ZydisDecodedOperand *op = ops; op < ops + raw->operand_count_visible; op++) {
		if (op->type == ZYDIS_OPERAND_TYPE_MEMORY)
			insn->uses |= bit_of(op->mem.base) | bit_of(op->mem.index);
		else if (op->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			 (raw->mnemonic == ZYDIS_MNEMONIC_CMP ||
			  raw->mnemonic == ZYDIS_MNEMONIC_TEST ||
			  (raw->mnemonic == ZYDIS_MNEMONIC_MOV && op != ops &&
			   ops->type == ZYDIS_OPERAND_TYPE_REGISTER)))
			insn->uses |= bit_of(op->reg.value);
	}
}

static void add_clobbers(struct insn *insn, const ZydisDecodedOperand *ops, size_t count)
{
	for (const ZydisDecodedOperand *op = ops; op < ops + count; op++)
		if (op->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    op->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			insn->clobbers |= bit_of(op->reg.value);
}

void insn_decode_x86(struct insn *insn, const uint8_t *bytes, size_t size, uint64_t addr)
{
	ZydisDecodedOperand ops[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &raw, ops)))
		return;
	insn->size = raw.length;
	insn->flow = flow_of(&raw);
	if (insn->flow == FLOW_NEXT) {
		add_uses(insn, &raw, ops);
		if (raw.operand_width != 64 || !add_effects(insn, raw.mnemonic, ops))
			add_clobbers(insn, ops, raw.operand_count);
	} else if (insn->flow == FLOW_SYSCALL) {
		insn->clobbers = 1U << 0 | 1U << 2 | 1U << 11; /* rax, rcx and r11 */
	} else if (insn->flow >= FLOW_BRANCH && insn->flow <= FLOW_JUMP) {
		insn->is_direct = raw.raw.imm[0].is_relative;
		insn->target = addr + raw.length + raw.raw.imm[0].value.u;
		insn->is_by_pointer = ops[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
				      ops[0].mem.base == ZYDIS_REGISTER_RIP;
		insn->if_unequal = raw.mnemonic == ZYDIS_MNEMONIC_JNZ;
	}
}
