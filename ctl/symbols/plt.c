// SPDX-License-Identifier: GPL-2.0-only
/*
 * PLT stubs have no symbols. Linkers lay them out in many ways, so each is decoded for
 * the GOT slot that it jumps through, and named from that slot's relocation.
 */
#include "symbols/symtab.h"
#include "util/map.h"

#define MAX_PLT		(1 << 20)
#define MAX_RELOCATIONS (4 << 20)
#define MAX_DYNAMIC	(16 << 20)

struct stubs {
	const struct elf_file *elf;
	uint64_t got; /* what %ebx holds on i386 */

	ARRAY(struct symbol) found;
	struct map by_slot; /* to an index in found, + 1 */
};

/* These give the stub's size and its slot, or 0 if none starts at the offset. */
static size_t decode_x86(const struct stubs *stubs, const struct blob *plt, size_t at,
			 uint64_t *slot)
{
	const uint8_t *stub = plt->data + at, *p = stub;
	size_t left = plt->size - at;
	int32_t operand;

	if (left >= 16 && !memcmp(p, "\xf3\x0f\x1e", 3)) /* endbr */
		p += 4;
	if (*p == 0xf2) /* bnd */
		p++;
	else if (left >= 16 && !memcmp(p, "\x41\xbb", 2)) /* mold: mov $INDEX, %r11d */
		p += 6;
	else if (left >= 16 && *p == 0xb9) /* the same for %ecx */
		p += 5;
	if (p[0] != 0xff || (p[1] != 0x25 && p[1] != 0xa3))
		return 0;
	operand = load_le(p + 2, 4);
	if (stubs->elf->machine == EM_X86_64)
		*slot = plt->addr + (p + 6 - plt->data) + operand;
	else
		*slot = (uint32_t)((p[1] == 0xa3 ? stubs->got : 0) + operand);
	/* The short form ends in a nop, or with mold in an int3. */
	return p - stub < 2 && (stub[7] == 0x90 || (stub[6] == 0xcc && stub[7] == 0xcc)) ? 8 : 16;
}

static size_t decode_arm64(const struct blob *plt, size_t at, uint64_t *slot)
{
	uint32_t adrp = load_le(plt->data + at, 4), ldr = load_le(plt->data + at + 4, 4);
	int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >> 11;

	/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	*slot = ((plt->addr + at) & ~0xfffULL) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
	return 16;
}

static void find_stubs(struct stubs *stubs, const char *section)
{
	bool arm64 = stubs->elf->machine == EM_AARCH64;
	struct blob plt;

	elf_file_read_section(stubs->elf, elf_file_section(stubs->elf, section), MAX_PLT, &plt);
	for (size_t at = 0, size; at + 8 <= plt.size; at += size ?: arm64 ? 4 : 8) {
		uint64_t slot;

		size = arm64 ? decode_arm64(&plt, at, &slot) : decode_x86(stubs, &plt, at, &slot);
		if (!size)
			continue;
		*array_push(&stubs->found) = (struct symbol){
			.start = plt.addr + at,
			.size = size,
			.is_plt = true,
		};
		map_at(&stubs->by_slot, slot)->value = stubs->found.n;
	}
	blob_free(&plt);
}

static void name_stubs(struct stubs *stubs, const struct symtab *table, const char *section,
		       const struct blob *entries, const struct blob *strings)
{
	const struct elf_file *elf = stubs->elf;
	size_t word = elf->is32 ? 4 : 8, words = elf->machine == EM_386 ? 2 : 3;
	struct blob relocations;

	elf_file_read_section(elf, elf_file_section(elf, section), MAX_RELOCATIONS, &relocations);
	for (size_t at = 0; at + words * word <= relocations.size; at += words * word) {
		const uint8_t *relocation = relocations.data + at;
		uint64_t stub = map_get(&stubs->by_slot, load_le(relocation, word));
		uint64_t index = load_le(relocation + word, word) >> (elf->is32 ? 8 : 32);
		Elf64_Sym sym;

		if (!stub)
			continue;
		if (index && symtab_entry(elf, entries, index, &sym) &&
		    sym.st_name < strings->size) {
			stubs->found.v[stub - 1].name = (char *)strings->data + sym.st_name;
		} else if (!index && words == 3) {
			/* An indirect function of the same file: its symbol is at the resolver. */
			uint64_t resolver = load_le(relocation + 2 * word, word);
			const struct symbol *symbol = symtab_find(table, resolver, resolver);

			if (symbol && symbol->start == resolver)
				stubs->found.v[stub - 1].name = symbol->name;
		}
	}
	blob_free(&relocations);
}

/* Copies the names, which are a small part of the string table. */
static void add_stubs(struct symtab *table, const struct stubs *stubs)
{
	struct blob names = { 0 };
	char *next;

	for (size_t i = 0; i < stubs->found.n && names.size <= MAX_DYNAMIC; i++)
		names.size += strlen(stubs->found.v[i].name ?: "") + 1;
	if (names.size > MAX_DYNAMIC)
		return;
	names.data = xmalloc(names.size);
	next = (char *)names.data;
	for (size_t i = 0; i < stubs->found.n; i++) {
		struct symbol stub = stubs->found.v[i];
		size_t size = strlen(stub.name ?: "") + 1;

		if (size == 1)
			continue;
		stub.name = memcpy(next, stub.name, size);
		next += size;
		array_add(&table->symbols, stub);
	}
	symtab_keep(table, &names);
	symtab_sort(table);
}

void symtab_load_plt(struct symtab *table, const struct elf_file *elf)
{
	const Elf64_Shdr *got = elf_file_section(elf, ".got.plt") ?: elf_file_section(elf, ".got");
	struct stubs stubs = { .elf = elf, .got = got ? got->sh_addr : 0 };
	bool rel = elf->machine == EM_386;
	struct blob entries, strings;

	find_stubs(&stubs, ".plt");
	find_stubs(&stubs, ".plt.sec");
	find_stubs(&stubs, ".plt.got");
	find_stubs(&stubs, ".iplt");
	if (!stubs.found.n)
		return;

	elf_file_read_section(elf, elf_file_section(elf, ".dynsym"), MAX_DYNAMIC, &entries);
	elf_file_read_section(elf, elf_file_section(elf, ".dynstr"), MAX_DYNAMIC, &strings);
	name_stubs(&stubs, table, rel ? ".rel.plt" : ".rela.plt", &entries, &strings);
	name_stubs(&stubs, table, rel ? ".rel.dyn" : ".rela.dyn", &entries, &strings);
	add_stubs(table, &stubs);

	blob_free(&entries);
	blob_free(&strings);
	array_free(&stubs.found);
	map_free(&stubs.by_slot);
}
