/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Compilers and linkers fold functions that have the same code into one. A sample cannot tell
 * which of them was called, so the code is named "a or b".
 */
#ifndef SYMBOLS_FOLDED_H
#define SYMBOLS_FOLDED_H

#include "symbols/name.h"

#define FOLDED_SHOWN 3

/* The first of the different names, in alphabetical order. Starts with a count of 0. */
struct folded {
	size_t count;
	char names[FOLDED_SHOWN + 1][NAME_MAX_TEXT];
};

void folded_add(struct folded *folded, const char *linkage_name);
/* Adds the symbol, which is in the table, and those at its address that are no mere aliases. */
void folded_add_symbols(struct folded *folded, const struct symtab *table,
			const struct symbol *symbol);
/* False, with nothing written, unless there are several names. */
bool folded_name(const struct folded *folded, char out[NAME_MAX_TEXT]);

#endif /* SYMBOLS_FOLDED_H */
