/* SPDX-License-Identifier: GPL-2.0-only */
/* Source lines and inlined functions, from DWARF. Runs in the namer's child alone. */
#ifndef SYMBOLS_INLINES_H
#define SYMBOLS_INLINES_H

#include "symbols/debug_info.h"
#include "symbols/name.h"

/* An address to look up. All but addr starts as zeros. */
struct source_point {
	uint64_t addr;
	uint64_t start; /* of the range of the function that holds it */
	Dwarf_Die unit;

	ARRAY(Dwarf_Die) scopes; /* the function, then what is inlined, outermost first */
	ARRAY(Dwarf_Die) folded; /* other functions that have the address too */
	const char *lacks; /* a file with part of its DWARF that was not found, or NULL */
};

/* The points are sorted by address. */
void inlines_search(struct debug_info *info, struct source_point *points, size_t count);

/*
 * Gives a point's functions, innermost first, with their linkage names. There is one at
 * least, which may have a line but no name.
 */
size_t inlines_functions(struct debug_info *info, struct source_point *point,
			 struct function functions[NAME_MAX_FUNCTIONS]);

#endif /* SYMBOLS_INLINES_H */
