// SPDX-License-Identifier: GPL-2.0-only
/* Makes a rule from a row of an unwind table. */
#include <dwarf.h>

#include "symbols/cfi_row.h"
#include "symbols/rule.h"

#define MAX_OPS 512

void rule_add_op(struct rule *rule, uint8_t atom, uint64_t reg, uint64_t number)
{
	rule->program = xreallocarray(rule->program, rule->nr_ops + 1, sizeof(struct rule_op));
	rule->program[rule->nr_ops++] = (struct rule_op){ atom, MIN(reg, UINT32_MAX), number };
}

/* Any other operation than these and the step's own fails when it is run, whatever follows it. */
static bool add_operation(struct rule *rule, const uint8_t **p, const uint8_t *end)
{
	uint8_t atom = *(*p)++;
	uint64_t reg = atom - DW_OP_breg0, number = 0;
	int64_t offset = 0;
	bool ok = true;

	if (atom == DW_OP_bregx || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)) {
		ok = (atom != DW_OP_bregx || cfi_read_leb(p, end, &reg)) &&
		     cfi_read_signed_leb(p, end, &offset);
		rule_add_op(rule, DW_OP_bregx, reg, offset);
	} else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		rule_add_op(rule, DW_OP_constu, 0, atom - DW_OP_lit0);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_const8s) {
		ok = cfi_read_number(p, end, 1 << (atom - DW_OP_const1u) / 2,
				     (atom - DW_OP_const1u) % 2, &number);
		rule_add_op(rule, DW_OP_constu, 0, number);
	} else if (atom == DW_OP_consts) {
		ok = cfi_read_signed_leb(p, end, &offset);
		rule_add_op(rule, DW_OP_constu, 0, offset);
	} else if (atom != DW_OP_stack_value) {
		if (atom == DW_OP_constu || atom == DW_OP_plus_uconst)
			ok = cfi_read_leb(p, end, &number);
		rule_add_op(rule, atom, 0, number);
	}
	return ok && atom > RULE_OP_SET_REG && rule->nr_ops <= MAX_OPS;
}

static bool add_expression(struct rule *rule, const struct fde *fde, struct cfi_column column)
{
	const uint8_t *p = fde->program + column.number;
	const uint8_t *end = p >= fde->program && p < fde->program_end ?
				     fde->program_end :
				     fde->cie.initial_instructions_end;
	uint64_t size;
	bool ok = cfi_read_leb(&p, end, &size);

	for (end = p + size; ok && p < end;)
		ok = add_operation(rule, &p, end);
	return ok;
}

static bool compile_cfa(struct rule *rule, const struct arch *arch, const struct fde *fde,
			const struct cfi_row *row)
{
	if (row->cfa.how == CFI_IN_REGISTER) {
		rule->cfa_reg = row->cfa.number;
		rule->cfa_offset = row->cfa_offset;
		return rule->cfa_reg < arch->nr_regs;
	}
	rule->cfa_reg = arch->nr_regs;
	if (!add_expression(rule, fde, row->cfa))
		return false;
	rule_add_op(rule, RULE_OP_SET_CFA, 0, 0);
	return true;
}

/* Finds the caller's register "to". Slot is its place in saved[], if it has one. */
static bool compile_register(struct rule *rule, const struct fde *fde, struct cfi_column column,
			     int to, int16_t *slot)
{
	if (column.how == CFI_SAME || column.how == CFI_UNDEFINED)
		return true;
	if (slot && column.how == CFI_AT_OFFSET && column.number &&
	    column.number == (int16_t)column.number) {
		*slot = (int16_t)column.number;
		return true;
	}
	if (column.how == CFI_IN_REGISTER)
		rule_add_op(rule, DW_OP_bregx, column.number, 0);
	else
		rule_add_op(rule, DW_OP_call_frame_cfa, 0, 0);
	if (column.how >= CFI_AT_EXPRESSION && !add_expression(rule, fde, column))
		return false;
	if (column.how < CFI_IN_REGISTER && column.number)
		rule_add_op(rule, DW_OP_plus_uconst, 0, column.number);
	if (column.how == CFI_AT_OFFSET || column.how == CFI_AT_EXPRESSION)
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

/* glibc's lazy binding on arm64 leaves out of its frame the two words that the PLT has pushed. */
static void include_plt_frame(const struct arch *arch, struct cfi_row *row)
{
	struct cfi_column ra = row->columns[arch->saved[SAVED_RA]];

	if (!arch->link_register || ra.how != CFI_AT_OFFSET || ra.number != 8 ||
	    row->cfa.how != CFI_IN_REGISTER || row->cfa.number != arch->sp ||
	    row->cfa_offset > INT16_MAX)
		return;
	row->cfa_offset += 16;
	for (int reg = 0; reg < arch->nr_regs; reg++)
		if (row->columns[reg].how == CFI_AT_OFFSET && row->columns[reg].number >= INT16_MIN)
			row->columns[reg].number -= 16;
}

static bool compile_row(struct rule *rule, const struct arch *arch, const struct fde *fde,
			struct cfi_row *row)
{
	unsigned int ra = fde->cie.return_address_register;
	struct cfi_column *columns = row->columns;
	int16_t *saved = rule->saved;

	include_plt_frame(arch, row);
	if (!compile_cfa(rule, arch, fde, row))
		return false;
	if (columns[ra].how == CFI_UNDEFINED)
		rule->flags |= RULE_OUTERMOST;
	/* Assembly may be called with its return address in another register. */
	if (columns[ra].how == CFI_SAME && ra != arch->saved[SAVED_RA])
		columns[arch->saved[SAVED_RA]] = (struct cfi_column){ (int32_t)ra,
								      CFI_IN_REGISTER };
	else
		columns[arch->saved[SAVED_RA]] = columns[ra];
	/* A step does this unasked. */
	if (columns[arch->sp].how == CFI_IS_OFFSET && !columns[arch->sp].number)
		columns[arch->sp].how = CFI_SAME;

	for (int i = 0; i < arch->nr_saved; i++)
		if (!compile_register(rule, fde, columns[arch->saved[i]], arch->saved[i],
				      &saved[i]))
			return false;
	/* A signal frame restores every register, and longjmp() moves to another frame's stack. */
	for (int reg = 0; reg < arch->nr_regs; reg++)
		if ((fde->is_signal || reg == arch->sp) &&
		    !memchr(arch->saved, reg, arch->nr_saved) &&
		    !compile_register(rule, fde, columns[reg], reg, NULL))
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
	struct cfi_row row;

	*rule = (struct rule){ 0 };
	if (fde->cie.return_address_register < arch->nr_regs && cfi_row_at(&row, fde, addr) &&
	    compile_row(rule, arch, fde, &row))
		return;
	free(rule->program);
	*rule = (struct rule){ 0 };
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
