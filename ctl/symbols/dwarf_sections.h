/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sections of DWARF that names and lines come from. libdw is given these and not their file:
 * before 0.189 it cannot unpack zstd, and it would find split DWARF by opening paths itself.
 */
#ifndef SYMBOLS_DWARF_SECTIONS_H
#define SYMBOLS_DWARF_SECTIONS_H

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

enum dwarf_part {
	PART_INFO,
	PART_TYPES,
	PART_ABBREV,
	PART_STR,
	PART_STR_OFFSETS,
	PART_LINE,
	PART_LINE_STR,
	PART_ADDR,
	PART_RANGES,
	PART_RNGLISTS,
	PART_CU_INDEX,
	NR_PARTS
};

/* The bytes last until the process exits. */
struct dwarf_sections {
	struct blob parts[NR_PARTS];
	enum packing packings[NR_PARTS];
	bool is_split; /* from a .dwo or .dwp file */
	bool is_mapped;
};

/* Copies them as they are stored, or maps the file. Either way it may then be closed. */
bool dwarf_sections_read(struct dwarf_sections *sections, const struct elf_file *elf, bool is_split,
			 bool maps);
bool dwarf_sections_unpack(struct dwarf_sections *sections);

/* Once they are unpacked. May give NULL. */
Dwarf *dwarf_sections_open(const struct dwarf_sections *sections);
void dwarf_sections_close(Dwarf *dwarf);

#endif /* SYMBOLS_DWARF_SECTIONS_H */
