/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Split DWARF. The binary keeps a skeleton of each unit, with its addresses and lines. The rest is
 * in a .dwo file, or in a .dwp package of many, under the same 64-bit ID.
 */
#ifndef SYMBOLS_DWARF_SPLIT_H
#define SYMBOLS_DWARF_SPLIT_H

#include "symbols/dwarf_sections.h"
#include "util/array.h"
#include "util/map.h"

struct split_unit {
	struct dwarf_sections sections;
	Dwarf *dwarf; /* once it is used */
	Dwarf_Die die;
	uint16_t version;
	uint64_t base; /* of its ranges */
};

/* All zeros is an empty one. */
struct split_units {
	struct map by_id;
};

/* The file with the rest of a unit, or NULL if that is no skeleton. */
const char *split_file_name(Dwarf_Die *unit);
/* Adds the units of a .dwo or .dwp file, whose sections are unpacked. */
void split_add(struct split_units *units, const struct dwarf_sections *file);
/* The rest of a skeleton that is in these sections, or NULL. */
struct split_unit *split_find(const struct split_units *units, const struct dwarf_sections *binary,
			      Dwarf_Die *skeleton);
/* dwarf_ranges() for an entry of the unit. */
ptrdiff_t split_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
		       Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);

#endif /* SYMBOLS_DWARF_SPLIT_H */
