// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "symbols/dwarf_split.h"

#define RNGLISTS_HEADER_SIZE 12
#define MAX_COLUMNS	     16

/* A package's .debug_cu_index. IDs and rows by slot follow, and then a row for each unit. */
struct package_index {
	uint16_t version, padding;
	uint32_t nr_columns, nr_units, nr_slots;
};

const char *split_file_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute) ?:
					dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
}

static void add_unit(struct split_units *units, uint64_t id, const struct dwarf_sections *sections)
{
	struct split_unit unit = { .sections = *sections };

	if (!map_find(&units->by_id, id))
		map_insert(&units->by_id, id)->ptr = xmemdup(&unit, sizeof(unit));
}

static struct blob slice(struct blob whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole.size)
		return (struct blob){ 0 };
	return (struct blob){ .data = whole.data + offset, .size = MIN(size, whole.size - offset) };
}

static enum dwarf_part part_of_column(uint32_t section, uint16_t version)
{
	switch (section) {
	case DW_SECT_INFO:
		return PART_INFO;
	case DW_SECT_ABBREV:
		return PART_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return PART_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version >= 5 ? PART_RNGLISTS : NR_PARTS;
	}
	return NR_PARTS;
}

static void add_package(struct split_units *units, const struct dwarf_sections *file)
{
	const struct blob *bytes = &file->parts[PART_CU_INDEX];
	const uint8_t *ids, *rows, *columns;
	struct package_index index;
	uint64_t row_size;

	if (bytes->size < sizeof(index))
		return;
	memcpy(&index, bytes->data, sizeof(index));
	row_size = 4ULL * index.nr_columns;
	if (index.nr_columns > MAX_COLUMNS ||
	    12ULL * index.nr_slots + row_size * (1 + 2ULL * index.nr_units) >
		    bytes->size - sizeof(index))
		return;
	ids = bytes->data + sizeof(index);
	rows = ids + 8ULL * index.nr_slots;
	columns = rows + 4ULL * index.nr_slots;
	for (size_t slot = 0; slot < index.nr_slots; slot++) {
		struct dwarf_sections own = { .parts[PART_STR] = file->parts[PART_STR],
					      .is_split = true };
		uint64_t row = load_le(rows + 4 * slot, 4);

		if (!row || row > index.nr_units)
			continue;
		for (const uint8_t *column = columns; column < columns + row_size; column += 4) {
			enum dwarf_part part = part_of_column(load_le(column, 4), index.version);
			uint64_t offset = load_le(column + row * row_size, 4);
			uint64_t size = load_le(column + (index.nr_units + row) * row_size, 4);

			if (part != NR_PARTS)
				own.parts[part] = slice(file->parts[part], offset, size);
		}
		add_unit(units, load_le(ids + 8 * slot, 8), &own);
	}
}

static uint64_t id_of(Dwarf_CU *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

void split_add(struct split_units *units, const struct dwarf_sections *file)
{
	Dwarf *dwarf;
	uint8_t type;

	if (file->parts[PART_CU_INDEX].size) {
		add_package(units, file);
		return;
	}
	dwarf = dwarf_sections_open(file);
	if (!dwarf)
		return;
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL);)
		if (type == DW_UT_split_compile)
			add_unit(units, id_of(unit), file);
	dwarf_sections_close(dwarf);
}

/* What the unit has of one of the binary's sections, from where the skeleton says. */
static struct blob share_of(struct blob whole, Dwarf_Die *skeleton, unsigned int name,
			    unsigned int older_name)
{
	Dwarf_Attribute base;
	uint8_t size = 4;

	if (!dwarf_attr(skeleton, name, &base) && !dwarf_attr(skeleton, older_name, &base))
		return whole;
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
	return slice(whole, load_le(base.valp, size), SIZE_MAX);
}

struct split_unit *split_find(const struct split_units *units, const struct dwarf_sections *binary,
			      Dwarf_Die *skeleton)
{
	struct split_unit *unit = map_get_ptr(&units->by_id, id_of(skeleton->cu));
	Dwarf_Die die;

	if (!unit || unit->dwarf)
		return unit && unit->die.addr ? unit : NULL;
	unit->sections.parts[PART_ADDR] = share_of(binary->parts[PART_ADDR], skeleton,
						   DW_AT_addr_base, DW_AT_GNU_addr_base);
	unit->sections.parts[PART_RANGES] = share_of(binary->parts[PART_RANGES], skeleton,
						     DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base);
	dwarf_lowpc(skeleton, &unit->base);
	unit->dwarf = dwarf_sections_open(&unit->sections);
	for (Dwarf_CU *cu = NULL;
	     unit->dwarf &&
	     !dwarf_get_units(unit->dwarf, cu, &cu, &unit->version, NULL, &die, NULL);) {
		if (id_of(cu) == id_of(skeleton->cu)) {
			unit->die = die;
			return unit;
		}
	}
	return NULL;
}

/* Where a list is in the unit's .debug_rnglists.dwo, or 0. */
static ptrdiff_t find_list(const struct split_unit *unit, Dwarf_Attribute *ranges)
{
	struct blob entry;
	Dwarf_Word index;

	if (dwarf_formudata(ranges, &index))
		return 0;
	if (dwarf_whatform(ranges) != DW_FORM_rnglistx)
		return (uint32_t)index;
	entry = slice(unit->sections.parts[PART_RNGLISTS], RNGLISTS_HEADER_SIZE + 4 * index, 4);
	return entry.size == 4 ? RNGLISTS_HEADER_SIZE + load_le(entry.data, 4) : 0;
}

/* libdw does not know the skeleton, and would take the unit's base address to be 0. */
ptrdiff_t split_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
		       Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute ranges;

	if (at || !dwarf_attr(die, DW_AT_ranges, &ranges))
		return dwarf_ranges(die, at, base, start, end);
	if (unit->version >= 5) {
		*base = unit->base;
		at = find_list(unit, &ranges);
		return at ? dwarf_ranges(die, at, base, start, end) : 0;
	}
	/* Before DWARF 5 every entry is relative to the base, and a list may be at offset 0. */
	at = dwarf_ranges(die, 0, base, start, end);
	if (at > 0 && !*base) {
		*base = unit->base;
		*start += unit->base;
		*end += unit->base;
	}
	return at;
}
