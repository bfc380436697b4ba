/* SPDX-License-Identifier: GPL-2.0-only */
/* The row of an unwind table that holds at one address: where the CFA and each register are. */
#ifndef SYMBOLS_CFI_ROW_H
#define SYMBOLS_CFI_ROW_H

#include "symbols/arch.h"
#include "symbols/cfi.h"

/* DWARF's register rules. An offset is from the CFA. */
enum cfi_how {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET,
	CFI_IS_OFFSET,
	CFI_IN_REGISTER,
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_column {
	int32_t number; /* an offset or a register; or how far a block is from fde.program */
	uint8_t how;
};

struct cfi_row {
	struct cfi_column cfa; /* CFI_IN_REGISTER, with cfa_offset; or CFI_IS_EXPRESSION */
	int32_t cfa_offset;
	struct cfi_column columns[ARCH_MAX_REGS];
};

/* False if the instructions up to there are bad. A block, with its length first, is in bounds. */
bool cfi_row_at(struct cfi_row *row, const struct fde *fde, uint64_t addr);

#endif /* SYMBOLS_CFI_ROW_H */
