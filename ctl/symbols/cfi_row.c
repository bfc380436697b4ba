// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs call frame instructions. libdw does too, but allocates as much as a table tells it to, and
 * took over half of the recorder's time on a large program.
 */
#include <dwarf.h>

#include "symbols/cfi_row.h"

#define MAX_PROGRAM    (1 << 20)
#define MAX_REGISTER   127
#define MAX_REMEMBERED 64
#define MAX_FACTOR     8
#define LOW_BITS       0x3f

struct cfi_run {
	const struct fde *fde;
	const uint8_t *next, *end;
	bool failed;
	uint64_t location; /* from the function's start */
	struct cfi_row *row;
	const struct cfi_row *initial;
	size_t depth;
	struct cfi_row remembered[MAX_REMEMBERED];
};

static int32_t narrow(struct cfi_run *r, int64_t value)
{
	r->failed |= value != (int32_t)value;
	return (int32_t)value;
}

static int64_t read_unsigned(struct cfi_run *r)
{
	uint64_t value;

	r->failed |= !cfi_read_leb(&r->next, r->end, &value) || value > INT32_MAX;
	return (int64_t)(value & INT32_MAX);
}

static int64_t read_signed(struct cfi_run *r)
{
	int64_t value;

	r->failed |= !cfi_read_signed_leb(&r->next, r->end, &value);
	return narrow(r, value);
}

static int64_t read_register(struct cfi_run *r)
{
	int64_t reg = read_unsigned(r);

	r->failed |= reg > MAX_REGISTER;
	return reg;
}

static const uint8_t *skip(struct cfi_run *r, int64_t size)
{
	const uint8_t *start = r->next;

	r->failed |= size > r->end - r->next;
	r->next += r->failed ? 0 : size;
	return start;
}

static int64_t read_block(struct cfi_run *r)
{
	int64_t place = r->next - r->fde->program;

	skip(r, read_unsigned(r));
	return place;
}

static void advance(struct cfi_run *r, int size)
{
	const uint8_t *delta = skip(r, size);

	if (!r->failed)
		r->location += load_le(delta, size) * r->fde->cie.code_alignment_factor;
}

/* Vector registers and the like are of no use to an unwinder. */
static void set(struct cfi_run *r, int64_t reg, enum cfi_how how, int64_t number)
{
	if (reg < ARCH_MAX_REGS)
		r->row->columns[reg] = (struct cfi_column){ narrow(r, number), how };
}

static void restore(struct cfi_run *r, int64_t reg)
{
	if (reg < ARCH_MAX_REGS)
		r->row->columns[reg] = r->initial->columns[reg];
}

static void set_cfa_register(struct cfi_run *r)
{
	r->row->cfa = (struct cfi_column){ (int32_t)read_register(r), CFI_IN_REGISTER };
}

/* The instructions whose first operand is the register that they describe. */
static void describe(struct cfi_run *r, uint8_t op)
{
	int64_t reg = read_register(r), factor = r->fde->cie.data_alignment_factor;

	switch (op) {
	case DW_CFA_offset_extended:
		return set(r, reg, CFI_AT_OFFSET, read_unsigned(r) * factor);
	case DW_CFA_offset_extended_sf:
		return set(r, reg, CFI_AT_OFFSET, read_signed(r) * factor);
	case DW_CFA_GNU_negative_offset_extended:
		return set(r, reg, CFI_AT_OFFSET, -read_unsigned(r) * factor);
	case DW_CFA_val_offset:
		return set(r, reg, CFI_IS_OFFSET, read_unsigned(r) * factor);
	case DW_CFA_val_offset_sf:
		return set(r, reg, CFI_IS_OFFSET, read_signed(r) * factor);
	case DW_CFA_register:
		return set(r, reg, CFI_IN_REGISTER, read_register(r));
	case DW_CFA_expression:
		return set(r, reg, CFI_AT_EXPRESSION, read_block(r));
	case DW_CFA_val_expression:
		return set(r, reg, CFI_IS_EXPRESSION, read_block(r));
	case DW_CFA_undefined:
		return set(r, reg, CFI_UNDEFINED, 0);
	case DW_CFA_same_value:
		return set(r, reg, CFI_SAME, 0);
	case DW_CFA_restore_extended:
		return restore(r, reg);
	}
	r->failed = true;
}

static void execute(struct cfi_run *r, uint8_t op)
{
	const Dwarf_CIE *cie = &r->fde->cie;
	struct cfi_row *row = r->row;

	switch (op > LOW_BITS ? op & ~LOW_BITS : op) {
	case DW_CFA_advance_loc:
		r->location += (op & LOW_BITS) * cie->code_alignment_factor;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(r, 1 << (op - DW_CFA_advance_loc1));
		break;
	case DW_CFA_offset:
		set(r, op & LOW_BITS, CFI_AT_OFFSET, read_unsigned(r) * cie->data_alignment_factor);
		break;
	case DW_CFA_restore:
		restore(r, op & LOW_BITS);
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(r);
		row->cfa_offset = (int32_t)read_unsigned(r);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(r);
		row->cfa_offset = narrow(r, read_signed(r) * cie->data_alignment_factor);
		break;
	case DW_CFA_def_cfa_register:
		r->failed |= row->cfa.how == CFI_IS_EXPRESSION;
		set_cfa_register(r);
		break;
	case DW_CFA_def_cfa_offset:
		r->failed |= row->cfa.how == CFI_IS_EXPRESSION;
		row->cfa_offset = (int32_t)read_unsigned(r);
		break;
	case DW_CFA_def_cfa_offset_sf:
		r->failed |= row->cfa.how == CFI_IS_EXPRESSION;
		row->cfa_offset = narrow(r, read_signed(r) * cie->data_alignment_factor);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa = (struct cfi_column){ narrow(r, read_block(r)), CFI_IS_EXPRESSION };
		break;
	case DW_CFA_remember_state:
		r->failed |= r->depth == MAX_REMEMBERED;
		if (!r->failed)
			r->remembered[r->depth++] = *row;
		break;
	case DW_CFA_restore_state:
		r->failed |= !r->depth;
		if (!r->failed)
			*row = r->remembered[--r->depth];
		break;
	case DW_CFA_GNU_args_size:
		read_unsigned(r);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state:
		break;
	default:
		describe(r, op);
	}
}

static bool run_until(struct cfi_run *r, const uint8_t *start, const uint8_t *end, uint64_t offset)
{
	r->next = start;
	r->end = start + MIN(end - start, MAX_PROGRAM);
	r->failed = false;
	r->location = 0;
	r->depth = 0;
	while (r->next < r->end && r->location <= offset && !r->failed)
		execute(r, *r->next++);
	return !r->failed && (r->location > offset || r->next == end);
}

bool cfi_row_at(struct cfi_row *row, const struct fde *fde, uint64_t addr)
{
	const Dwarf_CIE *cie = &fde->cie;
	struct cfi_row initial = { 0 };
	struct cfi_run r;

	if (cie->code_alignment_factor > MAX_FACTOR || cie->data_alignment_factor < -MAX_FACTOR ||
	    cie->data_alignment_factor > MAX_FACTOR)
		return false;
	r.fde = fde;
	r.initial = &initial;
	r.row = &initial;
	if (!run_until(&r, cie->initial_instructions, cie->initial_instructions_end, 0))
		return false;
	*row = initial;
	r.row = row;
	return run_until(&r, fde->program, fde->program_end, addr - fde->start) &&
	       row->cfa.how != CFI_SAME;
}
