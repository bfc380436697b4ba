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

static bool add_section(Elf *elf, uint32_t name, uint32_t type, void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = elf_newdata(section);

	if (!header || !data)
		return false;
	*header = (Elf64_Shdr){ .sh_name = name, .sh_type = type, .sh_size = size };
	data->d_buf = bytes;
	data->d_size = size;
	return true;
}

Dwarf *dwarf_sections_open(const struct dwarf_sections *sections)
{
	static char names[2][NR_PARTS][NAME_SIZE], no_info[4];
	Elf64_Ehdr *header;
	Dwarf *dwarf = NULL;
	bool is_sound;
	Elf *elf;

	elf_version(EV_CURRENT);
	/* It is never written, but libelf wants a descriptor. */
	elf = elf_begin(STDERR_FILENO, ELF_C_WRITE, NULL);
	header = elf64_newehdr(elf);
	/* The table of names has an empty name itself. */
	is_sound = header && add_section(elf, NAME_SIZE - 1, SHT_STRTAB, names, sizeof(names));
	for (enum dwarf_part part = 0; is_sound && part < PART_CU_INDEX; part++) {
		const struct blob *bytes = &sections->parts[part];
		char *name = names[sections->is_split][part];

		snprintf(name, NAME_SIZE, ".debug_%s%s", kinds[part],
			 suffix(sections->is_split, part));
		if (bytes->size)
			is_sound = add_section(elf, name - (char *)names, SHT_PROGBITS, bytes->data,
					       bytes->size);
		else if (part == PART_INFO) /* libdw refuses a file that has only strings */
			is_sound = add_section(elf, name - (char *)names, SHT_PROGBITS, no_info,
					       sizeof(no_info));
	}
	if (is_sound) {
		header->e_ident[EI_CLASS] = ELFCLASS64;
		header->e_ident[EI_DATA] = ELFDATA2LSB;
		header->e_shstrndx = 1;
		dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	}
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
