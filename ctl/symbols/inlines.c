// SPDX-License-Identifier: GPL-2.0-only
/*
 * libdw finds a unit only through .debug_aranges, which clang leaves out, and walks it anew
 * for each address. Here a unit is walked once, when it first holds a point, to list its functions.
 */
#include <dwarf.h>

#include "symbols/die_name.h"
#include "symbols/inlines.h"

#define MAX_NESTING 256
#define MAX_FOLDED  8

/* An entry that has code, all of which is between these addresses. */
struct code_entry {
	Dwarf_Die die;
	uint64_t low, high;
};

struct code_unit {
	struct code_entry entry;
	bool is_listed;

	ARRAY(struct code_entry) functions;
};

struct inline_search {
	struct source_point *points;
	size_t count;
	Dwarf_Die unit;
	const struct split_unit *split; /* the rest of it, if it is a skeleton; or NULL */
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

/* Each unit has its copy of an inline function, and an assembler lists every alias. */
static void add_folded(const struct inline_search *search, struct source_point *point,
		       Dwarf_Die *die)
{
	const char *name = die_linkage_name(die), *first = die_linkage_name(point->scopes.v);
	Dwarf_Die unit = search->unit;

	if (name && first && strcmp(name, first) && point->folded.n < MAX_FOLDED &&
	    dwarf_srclang(&unit) != DW_LANG_Mips_Assembler)
		array_add(&point->folded, *die);
}

static void enter(const struct inline_search *search, struct source_point *point, Dwarf_Die *die,
		  const Dwarf_Die *outer, uint64_t start)
{
	size_t depth = point->scopes.n;

	if (die->addr == search->unit.addr) {
		if (!depth)
			point->unit = *die;
	} else if (!outer && !depth) {
		point->start = start;
		point->lacks = NULL;
		array_add(&point->scopes, *die);
	} else if (!outer && start == point->start) {
		add_folded(search, point, die);
	} else if (outer && depth && point->scopes.v[depth - 1].addr == outer->addr) {
		array_add(&point->scopes, *die);
	}
}

static ptrdiff_t next_range(const struct inline_search *search, Dwarf_Die *die, ptrdiff_t at,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	/* The linker leaves what it discarded at address 0 or 1. */
	do
		at = search->split ? split_ranges(search->split, die, at, base, start, end) :
				     dwarf_ranges(die, at, base, start, end);
	while (at > 0 && *start <= 1);
	return at;
}

static struct code_entry measure(const struct inline_search *search, Dwarf_Die *die)
{
	struct code_entry entry = { *die, UINT64_MAX, 0 };
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = next_range(search, die, at, &base, &start, &end)) > 0;) {
		entry.low = MIN(entry.low, start);
		entry.high = MAX(entry.high, end);
	}
	return entry;
}

static bool may_hold_point(const struct inline_search *search, const struct code_entry *entry)
{
	size_t first = first_at(search, entry->low);

	return first < search->count && search->points[first].addr < entry->high;
}

/* Enters the scope in each point that it covers, and tells whether there was one. */
static bool claim(const struct inline_search *search, Dwarf_Die *die, const Dwarf_Die *outer)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t at = 0; (at = next_range(search, die, at, &base, &start, &end)) > 0;) {
		for (size_t i = first_at(search, start);
		     i < search->count && search->points[i].addr < end; i++) {
			enter(search, &search->points[i], die, outer, start);
			any = true;
		}
	}
	return any;
}

static bool is_block(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static void find_inlined(const struct inline_search *search, Dwarf_Die *parent,
			 const Dwarf_Die *outer, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && claim(search, &die, outer))
			find_inlined(search, &die, &die, depth + 1);
		else if (is_block(tag))
			find_inlined(search, &die, outer, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* A function may hold others, as it does a lambda, even if it has no code itself. */
static void list_functions(const struct inline_search *search, struct code_unit *unit,
			   Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram) {
			struct code_entry entry = measure(search, &die);

			if (entry.high)
				array_add(&unit->functions, entry);
		}
		if (tag == DW_TAG_subprogram || is_block(tag) || tag == DW_TAG_namespace ||
		    tag == DW_TAG_module || tag == DW_TAG_class_type ||
		    tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
		    tag == DW_TAG_enumeration_type)
			list_functions(search, unit, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

/* clang may keep the inlined calls in the skeleton too. */
static void search_unit(struct inline_search *search, struct debug_info *info,
			struct code_unit *unit)
{
	const char *file = split_file_name(&search->unit);
	struct split_unit *split = file ? split_find(&info->split, &info->sections, &search->unit) :
					  NULL;

	for (size_t i = 0; file && !split && i < search->count; i++)
		if (search->points[i].unit.addr == search->unit.addr)
			search->points[i].lacks = file;
	search->split = split;
	if (!unit->is_listed)
		list_functions(search, unit, split ? &split->die : &search->unit, 0);
	unit->is_listed = true;
	for (size_t i = 0; i < unit->functions.n; i++) {
		struct code_entry *function = &unit->functions.v[i];

		if (may_hold_point(search, function) && claim(search, &function->die, NULL))
			find_inlined(search, &function->die, &function->die, 0);
	}
	search->split = NULL;
}

void inlines_search(struct debug_info *info, struct source_point *points, size_t count)
{
	struct inline_search search = { .points = points, .count = count };
	bool is_first = !info->units.n;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     is_first && !dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		if (die.addr)
			array_push(&info->units)->entry = measure(&search, &die);
	for (struct code_unit *unit = info->units.v; unit < info->units.v + info->units.n; unit++) {
		search.unit = unit->entry.die;
		if (may_hold_point(&search, &unit->entry) && claim(&search, &search.unit, NULL))
			search_unit(&search, info, unit);
	}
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

size_t inlines_functions(struct debug_info *info, struct source_point *point,
			 struct function functions[NAME_MAX_FUNCTIONS])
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

		functions[i].name = die_name(&info->names, scope);
		if (!functions[i].name && info->lacks_shared && i + 1 < count)
			point->lacks = info->link.name;
		if (i + 1 < count)
			find_call(&point->unit, scope, &functions[i + 1]);
	}
	return MAX(count, 1);
}
