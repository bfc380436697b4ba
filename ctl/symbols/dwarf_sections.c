// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/dwarf_sections.h"

#define MAX_UNPACKED (3U << 30)
#define NAME_SIZE    32

static const char *const kinds[NR_PARTS] = {
	[PART_INFO] = "info",
	[PART_TYPES] = "types",
	[PART_ABBREV] = "abbrev",
	[PART_STR] = "str",
	[PART_STR_OFFSETS] = "str_offsets",
	[PART_LINE] = "line",
	[PART_LINE_STR] = "line_str",
	[PART_ADDR] = "addr",
	[PART_RANGES] = "ranges",
	[PART_RNGLISTS] = "rnglists",
	[PART_CU_INDEX] = "cu_index",
};

static const char *suffix(bool is_split, enum dwarf_part part)
{
	return is_split && part != PART_CU_INDEX ? ".dwo" : "";
}

bool dwarf_sections_read(struct dwarf_sections *sections, const struct elf_file *elf, bool is_split,
			 bool maps)
{
	uint8_t *file = maps ? mmap(NULL, elf->size, PROT_READ, MAP_PRIVATE, elf->fd, 0) : NULL;

	*sections = (struct dwarf_sections){ .is_split = is_split };
	if (file == MAP_FAILED)
		return false;
	for (enum dwarf_part part = 0; part < NR_PARTS; part++) {
		const Elf64_Shdr *section;
		char kind[NAME_SIZE];

		snprintf(kind, sizeof(kind), "%s%s", kinds[part], suffix(is_split, part));
		section = elf_file_debug_section(elf, kind);
		if (!section)
			continue;
		if (section->sh_offset > elf->size ||
		    section->sh_size > elf->size - section->sh_offset)
			return false;
		sections->packings[part] = elf_file_packing(elf, section);
		if (maps)
			sections->parts[part] = (struct blob){ .data = file + section->sh_offset,
							       .size = section->sh_size };
		else if (!elf_file_read_packed(elf, section, SIZE_MAX, &sections->parts[part]))
			return false;
	}
	sections->is_mapped = maps;
	return true;
}

bool dwarf_sections_unpack(struct dwarf_sections *sections)
{
	for (enum dwarf_part part = 0; part < NR_PARTS; part++) {
		struct blob packed = sections->parts[part];

		if (sections->packings[part] == PACKING_NONE)
			continue;
		if (!blob_unpack(&sections->parts[part], &packed, sections->packings[part],
				 MAX_UNPACKED))
			return false;
		sections->packings[part] = PACKING_NONE;
		if (!sections->is_mapped)
			blob_free(&packed);
	}
	return true;
}

/* An ELF file with a section for each part, after the null one and the table of names. */
#define FIRST_PART 2

struct elf_outline {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_PART + PART_CU_INDEX];
	char names[PART_CU_INDEX][NAME_SIZE];
};

static Elf *open_outline(bool is_split)
{
	static struct elf_outline outlines[2];
	struct elf_outline *o = &outlines[is_split];
	Elf64_Shdr section = { .sh_name = NAME_SIZE - 1,
			       .sh_type = SHT_STRTAB,
			       .sh_offset = offsetof(struct elf_outline, names),
			       .sh_size = sizeof(o->names) };

	o->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_shoff = offsetof(struct elf_outline, sections),
		.e_shentsize = sizeof(section),
		.e_shnum = ARRAY_SIZE(o->sections),
		.e_shstrndx = 1,
	};
	o->sections[1] = section;
	section.sh_type = SHT_PROGBITS;
	for (enum dwarf_part part = 0; part < PART_CU_INDEX; part++) {
		snprintf(o->names[part], NAME_SIZE, ".debug_%s%s", kinds[part],
			 suffix(is_split, part));
		section.sh_name = part * NAME_SIZE;
		o->sections[FIRST_PART + part] = section;
	}
	elf_version(EV_CURRENT);
	return elf_memory((char *)o, sizeof(*o));
}

/* libdw reads a section's data, or in newer releases its raw data. It ignores an empty one. */
static bool fill_section(Elf_Scn *section, struct blob bytes)
{
	Elf_Data *both[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		if (!both[i])
			return false;
		both[i]->d_buf = bytes.data;
		both[i]->d_size = bytes.size;
	}
	return true;
}

Dwarf *dwarf_sections_open(const struct dwarf_sections *sections)
{
	static uint8_t no_info[4];
	Elf *elf = open_outline(sections->is_split);
	bool is_sound = elf;
	Dwarf *dwarf;

	for (enum dwarf_part part = 0; is_sound && part < PART_CU_INDEX; part++) {
		struct blob bytes = sections->parts[part];

		/* libdw refuses a file that has only strings. */
		if (part == PART_INFO && !bytes.size)
			bytes = (struct blob){ .data = no_info, .size = sizeof(no_info) };
		is_sound = fill_section(elf_getscn(elf, FIRST_PART + part), bytes);
	}
	dwarf = is_sound ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

void dwarf_sections_close(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}
