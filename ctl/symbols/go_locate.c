// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds Go's table in a file. An external linker may merge its section with others, and the table
 * does not say where the code or the inline trees are. So it is found as the runtime finds it,
 * from the structure that describes the module, which is among the writable data.
 */
#include "symbols/go_table.h"
#include "util/alloc.h"

#define MAX_TABLE	  (128 << 20)
#define MAX_DATA	  (32 << 20)
#define MAX_RELOCATIONS	  (64 << 20)
#define MAX_DYNAMIC	  (64 << 10)
#define MAX_TEXT_SECTIONS 64
#define MAX_RELEASE	  64

/* The words of runtime.moduledata. A slice is a pointer, a length and a capacity. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_FUNCTIONS = 13,
	MODULE_INDEX = 16,
	MODULE_TEXT = 22,
	MODULE_TEXT_END = 23,
	MODULE_VARYING = 37, /* from here on, the layout depends on the release */
	MODULE_WORDS = 56,
};

bool elf_file_is_go(const struct elf_file *elf)
{
	return elf_file_section(elf, ".gopclntab") || elf_file_section(elf, ".go.buildinfo") ||
	       elf_file_section(elf, ".note.go.buildid");
}

char *go_release(const struct elf_file *elf)
{
	char *release = NULL;
	struct blob info;

	/* Since Go 1.18 it follows a header of 32 bytes, after its length. Before, it is pointed to. */
	if (!elf_file_read_section(elf, elf_file_section(elf, ".go.buildinfo"), MAX_DATA, &info) ||
	    info.size < 32) {
		blob_free(&info);
	} else if (info.data[15] & 2) {
		release = xstrndup((char *)info.data + MIN(33, info.size),
				   MIN(info.data[32], MAX_RELEASE));
	} else {
		size_t word = elf->is32 ? 4 : 8;
		struct blob string, text = { 0 };

		if (elf_file_read_memory(elf, load_le(info.data + 16, word), 2 * word, &string))
			elf_file_read_memory(elf, load_le(string.data, word),
					     MIN(load_le(string.data + word, word), MAX_RELEASE),
					     &text);
		blob_free(&string);
		release = (char *)text.data;
	}
	blob_free(&info);
	return release ?: xstrdup("an unknown Go release");
}

static bool is_module(const uint64_t *words)
{
	if (words[MODULE_NAMES] - words[MODULE_HEADER] - 1 >= 256 ||
	    words[MODULE_FUNCTIONS] != words[MODULE_INDEX] ||
	    words[MODULE_TEXT] >= words[MODULE_TEXT_END])
		return false;
	for (int i = MODULE_NAMES; i <= MODULE_INDEX; i += 3)
		if (words[i] <= words[MODULE_HEADER] || !words[i + 1] ||
		    words[i + 1] != words[i + 2] || words[i + 1] > MAX_TABLE)
			return false;
	return true;
}

/* An external linker may move a large program's later text sections. Those get no names. */
static void limit_text(struct go_table *table, const struct elf_file *elf, const uint64_t *slice)
{
	struct blob map;

	if (slice[1] < 2 || !elf_file_read_memory(elf, slice[0], 24 * slice[1], &map))
		return;
	for (const uint8_t *at = map.data; at < map.data + map.size; at += 24)
		if (load_le(at + 16, 8) != table->text + load_le(at, 8))
			table->text_size = MIN(table->text_size, load_le(at, 8));
	blob_free(&map);
}

static bool load_module(struct go_table *table, const struct elf_file *elf, const uint64_t *words)
{
	uint64_t start = words[MODULE_HEADER];
	uint64_t end = words[MODULE_FUNCTIONS] + words[MODULE_FUNCTIONS + 1];

	table->text = words[MODULE_TEXT];
	table->text_size = words[MODULE_TEXT_END] - table->text;
	/*
	 * The address of the functions' data comes just before the slice of text sections. Since
	 * Go 1.26 that data follows the table, and its end comes between the two.
	 */
	for (const uint64_t *slice = words + MODULE_VARYING; slice + 3 <= words + MODULE_WORDS;
	     slice++) {
		if (slice[1] != slice[2] || slice[1] - 1 >= MAX_TEXT_SECTIONS)
			continue;
		table->data = slice[-2] >= end && slice[-2] < slice[-1] ? slice[-2] : slice[-1];
		limit_text(table, elf, slice);
		break;
	}
	if (end - start <= MAX_TABLE &&
	    elf_file_read_memory(elf, start, end - start, &table->bytes) &&
	    go_table_parse(table, elf))
		return true;
	go_table_free(table);
	return false;
}

static const uint64_t *find_module(const struct blob *data)
{
	const uint64_t *words = (const uint64_t *)data->data;

	for (size_t i = 0; i + MODULE_WORDS <= data->size / 8; i++)
		if (is_module(words + i))
			return words + i;
	return NULL;
}

static bool read_relocations(const struct elf_file *elf, struct blob *relocations)
{
	uint64_t addr = 0, size = 0;
	struct blob tags = { 0 };

	for (const Elf64_Phdr *p = elf->segments; p < elf->segments + elf->nr_segments; p++)
		if (p->p_type == PT_DYNAMIC && !tags.data)
			elf_file_read_memory(elf, p->p_vaddr, MIN(p->p_filesz, MAX_DYNAMIC), &tags);
	for (size_t i = 0; i < tags.size / sizeof(Elf64_Dyn); i++) {
		const Elf64_Dyn *tag = (const Elf64_Dyn *)tags.data + i;

		if (tag->d_tag == DT_RELA)
			addr = tag->d_un.d_ptr;
		else if (tag->d_tag == DT_RELASZ)
			size = tag->d_un.d_val;
	}
	blob_free(&tags);
	return size && elf_file_read_memory(elf, addr, MIN(size, MAX_RELOCATIONS), relocations);
}

/* In a position-independent file, some linkers leave 0 where the loader will put a pointer. */
static void relocate(const struct elf_file *elf, struct blob *data)
{
	uint32_t relative = elf->machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
	struct blob relocations;

	if (data->size < 8 || !read_relocations(elf, &relocations))
		return;
	for (size_t i = 0; i < relocations.size / sizeof(Elf64_Rela); i++) {
		const Elf64_Rela *r = (const Elf64_Rela *)relocations.data + i;

		if (ELF64_R_TYPE(r->r_info) == relative &&
		    r->r_offset - data->addr <= data->size - 8)
			memcpy(data->data + (r->r_offset - data->addr), &r->r_addend, 8);
	}
	blob_free(&relocations);
}

static bool search(struct go_table *table, const struct elf_file *elf, uint64_t addr, uint64_t size)
{
	const uint64_t *module;
	struct blob data;
	bool found;

	if (!elf_file_read_memory(elf, addr & ~7ULL, MIN(size, MAX_DATA), &data))
		return false;
	module = find_module(&data);
	if (!module) {
		relocate(elf, &data);
		module = find_module(&data);
	}
	found = module && load_module(table, elf, module);
	blob_free(&data);
	return found;
}

bool go_table_load(struct go_table *table, const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section(elf, ".go.module") ?:
					    elf_file_section(elf, ".noptrdata");
	int searched = 0;

	*table = (struct go_table){ 0 };
	/* A file that has lost the names of its sections may be Go's too. */
	if (elf->is32 || (!elf_file_is_go(elf) && elf_file_section(elf, ".text")))
		return false;
	if (section && search(table, elf, section->sh_addr, section->sh_size))
		return true;
	for (const Elf64_Phdr *p = elf->segments + elf->nr_segments;
	     p > elf->segments && searched < 2;) {
		if ((--p)->p_type != PT_LOAD || !(p->p_flags & PF_W))
			continue;
		if (search(table, elf, p->p_vaddr, p->p_filesz))
			return true;
		searched++;
	}
	return false;
}
