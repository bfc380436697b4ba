// SPDX-License-Identifier: GPL-2.0-only
/*
 * libdw interprets the call frame instructions. It allocates by the register numbers in
 * them and keeps all that it reads, so it is shown one vetted function at a time, as the
 * whole of a small ELF file.
 */
#include <dwarf.h>

#include "symbols/rule.h"

#define MAX_PROGRAM    (1 << 20)
#define MAX_REGISTER   127
#define MAX_REMEMBERED 64
#define MAX_OPS	       512

/* r: register, n: number, b: block, digits: that many bytes. Any other is refused. */
static const char *const operands[0x40] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_AARCH64_negate_ra_state] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static bool skip_operand(char kind, const uint8_t **p, const uint8_t *end)
{
	uint64_t value = kind - '0';

	if (kind > '9' && !cfi_read_leb(p, end, &value))
		return false;
	if (kind == 'r' || kind == 'n')
		return kind == 'n' || value <= MAX_REGISTER;
	if (value > MAX_OPS || value > (size_t)(end - *p))
		return false;
	*p += value;
	return true;
}

/* How many bytes of the instructions lead up to an offset in the function; -1 if unsafe. */
static ssize_t vet(const uint8_t *start, const uint8_t *end, uint64_t code_factor, uint64_t offset)
{
	const uint8_t *p = start;
	uint64_t location = 0;
	int remembered = 0;

	while (p < end && p - start < MAX_PROGRAM) {
		const uint8_t *instruction = p;
		uint8_t op = *p++;
		const char *kinds = op < 0x40			 ? operands[op] :
				    (op & 0xc0) == DW_CFA_offset ? "n" :
								   "";

		remembered += (op == DW_CFA_remember_state) - (op == DW_CFA_restore_state);
		if (!kinds || remembered < 0 || remembered > MAX_REMEMBERED)
			return -1;
		for (; *kinds; kinds++)
			if (!skip_operand(*kinds, &p, end))
				return -1;
		if ((op & 0xc0) == DW_CFA_advance_loc)
			location += (op & 0x3f) * code_factor;
		else if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
			location += load_le(instruction + 1, p - instruction - 1) * code_factor;
		if (location > offset)
			return instruction - start;
	}
	return p == end ? p - start : -1;
}

struct wrapper {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
	uint8_t frames[];
};

/* The fixed parts of the two entries, with no augmentation. */
struct wrapped_cie {
	uint32_t length;
	uint32_t id;
	uint8_t version, augmentation, code_factor, data_factor, ra;
} __attribute__((packed));

struct wrapped_fde {
	uint32_t length;
	uint32_t cie;
	uint64_t start, size;
};

/* An ELF file in which the function starts at address 0. NULL if it is unsafe. */
static struct wrapper *wrap(const struct arch *arch, const struct fde *fde, uint64_t offset,
			    size_t *size)
{
	const Dwarf_CIE *cie = &fde->cie;
	ssize_t common = vet(cie->initial_instructions, cie->initial_instructions_end, 1, 0);
	ssize_t own = vet(fde->program, fde->program_end, cie->code_alignment_factor, offset);
	size_t cie_size = sizeof(struct wrapped_cie) + common;
	size_t fde_size = sizeof(struct wrapped_fde) + own;
	struct wrapped_cie head = {
		.length = cie_size - 4,
		.version = 1,
		.code_factor = cie->code_alignment_factor,
		.data_factor = cie->data_alignment_factor & 0x7f,
		.ra = cie->return_address_register,
	};
	struct wrapped_fde body = { fde_size - 4, cie_size + 4, 0, fde->size };
	struct wrapper *w;
	uint8_t *p;

	if (common < 0 || own < 0 || cie->code_alignment_factor > 8 ||
	    cie->data_alignment_factor < -8 || cie->data_alignment_factor > 8 ||
	    cie->return_address_register >= arch->nr_regs)
		return NULL;
	*size = sizeof(*w) + cie_size + fde_size + 4;
	w = xcalloc(1, *size);
	*w = (struct wrapper){
		.header = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_machine = arch->machine,
			.e_shoff = offsetof(struct wrapper, sections),
			.e_shentsize = sizeof(Elf64_Shdr),
			.e_shnum = ARRAY_SIZE(w->sections),
			.e_shstrndx = 1,
		},
		.sections[1] = {
			.sh_type = SHT_STRTAB,
			.sh_offset = offsetof(struct wrapper, names),
			.sh_size = sizeof(w->names),
		},
		.sections[2] = {
			.sh_name = 1,
			.sh_type = SHT_PROGBITS,
			.sh_offset = sizeof(*w),
			.sh_size = *size - sizeof(*w),
		},
		.names = "\0.eh_frame",
	};
	p = mempcpy(w->frames, &head, sizeof(head));
	p = mempcpy(p, cie->initial_instructions, common);
	p = mempcpy(p, &body, sizeof(body));
	memcpy(p, fde->program, own);
	return w;
}

void rule_add_op(struct rule *rule, uint8_t atom, uint64_t reg, uint64_t number)
{
	rule->program = xreallocarray(rule->program, rule->nr_ops + 1, sizeof(struct rule_op));
	rule->program[rule->nr_ops++] = (struct rule_op){ atom, MIN(reg, UINT32_MAX), number };
}

static bool add_expression(struct rule *rule, const Dwarf_Op *ops, size_t count)
{
	if (rule->nr_ops + count > MAX_OPS)
		return false;
	for (const Dwarf_Op *op = ops; count--; op++) {
		if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			rule_add_op(rule, DW_OP_bregx, op->atom - DW_OP_breg0, op->number);
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			rule_add_op(rule, DW_OP_constu, 0, op->atom - DW_OP_lit0);
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			rule_add_op(rule, DW_OP_constu, 0, op->number);
		else if (op->atom == DW_OP_bregx)
			rule_add_op(rule, DW_OP_bregx, op->number, op->number2);
		else if (op->atom == DW_OP_regx)
			rule_add_op(rule, DW_OP_bregx, op->number, 0);
		else if (op->atom != DW_OP_stack_value)
			rule_add_op(rule, op->atom, 0, op->number);
	}
	return true;
}

static bool compile_cfa(struct rule *rule, const struct arch *arch, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number < arch->nr_regs) {
		rule->cfa_reg = ops->number;
		rule->cfa_offset = ops->number2;
		return true;
	}
	rule->cfa_reg = arch->nr_regs;
	if (!add_expression(rule, ops, count))
		return false;
	rule_add_op(rule, RULE_OP_SET_CFA, 0, 0);
	return true;
}

/* Finds the caller's register "to" by the table's column. Slot is its place in saved[], if any. */
static bool compile_register(struct rule *rule, const struct arch *arch, Dwarf_Frame *frame,
			     int column, int to, int16_t *slot)
{
	Dwarf_Op memory[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, column, memory, &ops, &count))
		return false;
	if (!count) {
		/* Undefined, to libdw, is also a register that the table does not mention. */
		if (ops && slot == &rule->saved[SAVED_RA])
			rule->flags |= RULE_OUTERMOST;
		if (column != to) {
			rule_add_op(rule, DW_OP_bregx, column, 0);
			rule_add_op(rule, RULE_OP_SET_REG, 0, to);
		}
		return true;
	}
	/* libdw says so of every frame, and a step does it unasked. */
	if (!slot && to == arch->sp && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	    ops[1].atom == DW_OP_stack_value)
		return true;
	if (slot && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	    ops[1].atom == DW_OP_plus_uconst && (int64_t)ops[1].number == (int16_t)ops[1].number) {
		*slot = ops[1].number;
		return true;
	}
	if (!add_expression(rule, ops, count))
		return false;
	if (ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx)
		rule_add_op(rule, DW_OP_deref, 0, 0);
	rule_add_op(rule, RULE_OP_SET_REG, 0, to);
	return true;
}

/* A function that aligns its stack pointer may load the CFA through its frame pointer. */
static unsigned int cfa_base(const struct rule *rule, const struct arch *arch)
{
	if (rule->cfa_reg == arch->nr_regs && rule->program[0].atom == DW_OP_bregx)
		return rule->program[0].reg;
	return rule->cfa_reg;
}

static bool compile_frame(struct rule *rule, const struct arch *arch, const struct fde *fde,
			  Dwarf_Frame *frame)
{
	int16_t *saved = rule->saved;

	if (!compile_cfa(rule, arch, frame))
		return false;
	for (int i = 0; i < arch->nr_saved; i++) {
		int column = i == SAVED_RA ? (int)fde->cie.return_address_register : arch->saved[i];

		if (!compile_register(rule, arch, frame, column, arch->saved[i], &saved[i]))
			return false;
	}
	/* A signal frame restores every register, and longjmp() moves to another frame's stack. */
	for (int reg = 0; reg < arch->nr_regs; reg++)
		if ((fde->is_signal || reg == arch->sp) &&
		    !memchr(arch->saved, reg, arch->nr_saved) &&
		    !compile_register(rule, arch, frame, reg, reg, NULL))
			return false;

	if (fde->is_signal)
		rule->flags |= RULE_SIGNAL;
	else if (cfa_base(rule, arch) == arch->saved[SAVED_FP] ||
		 (arch->link_register && saved[SAVED_FP] && saved[SAVED_RA] == saved[SAVED_FP] + 8))
		rule->flags |= RULE_KEEPS_FP;
	else if (saved[SAVED_FP])
		rule->flags |= RULE_SPOILS_FP;
	rule->flags |= RULE_KNOWN;
	return true;
}

void rule_compile(struct rule *rule, const struct arch *arch, const struct fde *fde, uint64_t addr)
{
	Dwarf_Frame *frame = NULL;
	struct wrapper *wrapper;
	Dwarf_CFI *cfi;
	size_t size;
	Elf *elf;

	*rule = (struct rule){ 0 };
	wrapper = wrap(arch, fde, addr - fde->start, &size);
	if (!wrapper)
		return;
	elf = elf_memory((char *)wrapper, size);
	cfi = dwarf_getcfi_elf(elf);
	if (dwarf_cfi_addrframe(cfi, addr - fde->start, &frame) ||
	    !compile_frame(rule, arch, fde, frame)) {
		free(rule->program);
		*rule = (struct rule){ 0 };
	}
	free(frame);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	free(wrapper);
}

void rule_at_entry(struct rule *rule, const struct arch *arch)
{
	int pushed = arch->link_register ? 0 : arch->word;

	*rule = (struct rule){
		.flags = RULE_KNOWN,
		.cfa_reg = arch->sp,
		.cfa_offset = pushed,
		.saved[SAVED_RA] = -pushed,
	};
}

bool rule_equal(const struct rule *a, const struct rule *b)
{
	if (a->flags != b->flags || a->cfa_reg != b->cfa_reg || a->cfa_offset != b->cfa_offset ||
	    a->nr_ops != b->nr_ops || memcmp(a->saved, b->saved, sizeof(a->saved)))
		return false;
	for (size_t i = 0; i < a->nr_ops; i++)
		if (a->program[i].atom != b->program[i].atom ||
		    a->program[i].reg != b->program[i].reg ||
		    a->program[i].number != b->program[i].number)
			return false;
	return true;
}
