/* SPDX-License-Identifier: GPL-2.0-only */
/* What unwinding needs to know of a machine. Registers go by their DWARF numbers. */
#ifndef SYMBOLS_ARCH_H
#define SYMBOLS_ARCH_H

#include "util/util.h"

#define ARCH_MAX_REGS  33
#define ARCH_MAX_SAVED 12

/* The first two of arch.saved[]. */
#define SAVED_RA 0
#define SAVED_FP 1

struct arch {
	uint16_t machine;
	uint8_t word;
	uint8_t nr_regs;
	uint8_t sp;
	bool link_register; /* a call leaves the return address in a register */
	uint8_t nr_saved;
	uint8_t saved[ARCH_MAX_SAVED]; /* the return address, and what a callee must preserve */
};

/* By EM_* number. NULL for a machine that cannot be unwound. */
const struct arch *arch_find(uint16_t machine);

#endif /* SYMBOLS_ARCH_H */
