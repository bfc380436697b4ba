/* SPDX-License-Identifier: GPL-2.0-only */
/* An ELF file's functions and writable variables by address. All zeros is an empty table. */
#ifndef SYMBOLS_SYMTAB_H
#define SYMBOLS_SYMTAB_H

#include "symbols/elf_file.h"
#include "util/array.h"

struct symbol {
	uint64_t start;
	uint32_t size;
	uint8_t binding;
	bool is_plt; /* the stub that calls the function of this name */
	bool is_variable;
	const char *name;
};

struct symtab {
	ARRAY(struct symbol) symbols; /* by start; aliases are all kept */
	ARRAY(uint8_t *) strings;
	size_t bytes;
	bool linker_can_fold; /* it was not GNU ld */
};

/* Takes .symtab and .dynsym. False if it left out one for being larger than the limit. */
bool symtab_load(struct symtab *table, const struct elf_file *elf, size_t limit);
/* Adds the stubs of the procedure linkage table, after symtab_load(). */
void symtab_load_plt(struct symtab *table, const struct elf_file *elf);
void symtab_free(struct symtab *table);

/* Takes over a string table that names will point into. */
void symtab_keep(struct symtab *table, const struct blob *strings);
/* Needed after adding to the symbols. */
void symtab_sort(struct symtab *table);

/*
 * The symbol that covers the address, under its best name, or NULL. A symbol with no
 * size only counts if it is at function_start, where the unwind table says that one begins.
 */
const struct symbol *symtab_find(const struct symtab *table, uint64_t addr,
				 uint64_t function_start);
/* A function, by any of its names. This scans the table. */
const struct symbol *symtab_named(const struct symtab *table, const char *name);

/* An entry of a symbol section, widened. False past the end. */
bool symtab_entry(const struct elf_file *elf, const struct blob *entries, size_t index,
		  Elf64_Sym *sym);

#endif /* SYMBOLS_SYMTAB_H */
