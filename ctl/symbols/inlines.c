// SPDX-License-Identifier: GPL-2.0-only
/*
 * libdw finds a unit only through .debug_aranges, which clang leaves out, and walks it anew
 * for each address. Here each unit that holds a point is walked once for all of them.
 */
#include <dwarf.h>

#include "symbols/inlines.h"

#define MAX_NESTING 256

struct inline_search {
	struct source_point *points;
	size_t count;
	Dwarf_Die unit;
};

static size_t first_at(const struct inline_search *search, uint64_t addr)
{
	size_t low = 0, high = search->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (search->points[middle].addr < addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Functions that the linker folded into one claim the same point. The first keeps it. */
static void enter(const struct inline_search *search, struct source_point *point, Dwarf_Die *die,
		  const Dwarf_Die *outer, uint64_t start)
{
	size_t depth = point->scopes.n;

	if (die->addr == search->unit.addr) {
		if (!depth)
			point->unit = *die;
	} else if (!outer && !depth) {
		point->start = start;
		array_add(&point->scopes, *die);
	} else if (outer && depth && point->scopes.v[depth - 1].addr == outer->addr) {
		array_add(&point->scopes, *die);
	}
}

/* Enters the scope in each point that it covers, and tells whether there was one. */
static bool claim(const struct inline_search *search, Dwarf_Die *die, const Dwarf_Die *outer)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* The linker leaves what it discarded at address 0 or 1. */
		if (start <= 1)
			continue;
		for (size_t i = first_at(search, start);
		     i < search->count && search->points[i].addr < end; i++) {
			enter(search, &search->points[i], die, outer, start);
			any = true;
		}
	}
	return any;
}

static void walk(const struct inline_search *search, Dwarf_Die *parent, const Dwarf_Die *outer,
		 int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			/* Even without a point, it may hold a lambda that has one. */
			walk(search, &die, claim(search, &die, NULL) ? &die : NULL, depth + 1);
			break;
		case DW_TAG_inlined_subroutine:
			if (outer && claim(search, &die, outer))
				walk(search, &die, &die, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
			walk(search, &die, outer, depth + 1);
			break;
		}
	} while (!dwarf_siblingof(&die, &die));
}

void inlines_search(Dwarf *dwarf, struct source_point *points, size_t count)
{
	struct inline_search search = { .points = points, .count = count };

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &search.unit, NULL);)
		if (search.unit.addr && claim(&search, &search.unit, NULL))
			walk(&search, &search.unit, NULL, 0);
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *die)
{
	const char *linkage = text_of(die, DW_AT_linkage_name) ?:
				      text_of(die, DW_AT_MIPS_linkage_name);

	/* In C a linkage name is an internal alias, such as __GI_memcpy. */
	if (linkage && (!strncmp(linkage, "_Z", 2) || !strncmp(linkage, "_R", 2)))
		return linkage;
	return text_of(die, DW_AT_name) ?: linkage;
}

/* Where an inlined function was called from. */
static void find_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct function *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	caller->file = dwarf_filesrc(files, file, NULL, NULL);
	caller->line = line;
}

size_t inlines_functions(struct source_point *point, struct function functions[NAME_MAX_FUNCTIONS])
{
	Dwarf_Line *line = point->unit.addr ? dwarf_getsrc_die(&point->unit, point->addr) : NULL;
	size_t count = MIN(point->scopes.n, NAME_MAX_FUNCTIONS);
	int number;

	memset(functions, 0, MAX(count, 1) * sizeof(*functions));
	if (line && count == point->scopes.n && !dwarf_lineno(line, &number) && number > 0) {
		functions[0].file = dwarf_linesrc(line, NULL, NULL);
		functions[0].line = number;
	}
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *scope = &point->scopes.v[count - 1 - i];

		functions[i].name = function_name(scope);
		if (i + 1 < count)
			find_call(&point->unit, scope, &functions[i + 1]);
	}
	return MAX(count, 1);
}
