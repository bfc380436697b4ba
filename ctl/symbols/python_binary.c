// SPDX-License-Identifier: GPL-2.0-only
/* Knows CPython by what it exports, so neither its file's name nor stripping matters. */
#include "symbols/binary.h"

#define MAX_FUNCTION (1 << 20)
#define MAX_SYMBOLS  (16 << 20)
/* Jumps from the interpreter into a function that make it a part. Tail calls are fewer. */
#define MIN_JUMPS    16
#define MAX_TRIED    64
#define MAX_PROLOGUE 384

/* The first that is exported gives the version. From 3.11, Py_Version does. */
static const struct {
	const char *function;
	uint16_t version;
} additions[] = {
	{ "PyModule_AddObjectRef", PYTHON_VERSION(10) },
	{ "PyFrame_GetCode", PYTHON_VERSION(9) },
	{ "PyConfig_Read", PYTHON_VERSION(8) },
	{ "PyThread_tss_create", PYTHON_VERSION(7) },
	{ "_PyEval_EvalFrameDefault", PYTHON_VERSION(6) },
	{ "PyString_FromString", 0x0207 },
};

/* The symbol table that is kept has no constants. */
static uint16_t stated_version(const struct elf_file *elf)
{
	const Elf64_Shdr *exported = elf_file_section(elf, ".dynsym");
	struct blob entries = { 0 }, strings = { 0 }, value;
	uint16_t version = 0;
	Elf64_Sym sym;

	if (elf_file_read_section(elf, exported, MAX_SYMBOLS, &entries))
		elf_file_read_section(elf, elf_file_section_at(elf, exported->sh_link), MAX_SYMBOLS,
				      &strings);
	for (size_t i = 0; !version && symtab_entry(elf, &entries, i, &sym); i++) {
		if (sym.st_name >= strings.size || !sym.st_shndx ||
		    strcmp((char *)strings.data + sym.st_name, "Py_Version") ||
		    !elf_file_read_memory(elf, sym.st_value, 4, &value))
			continue;
		version = load_le(value.data + 2, 2) & 0x0fff;
		blob_free(&value);
	}
	blob_free(&entries);
	blob_free(&strings);
	return version;
}

static uint16_t find_version(const struct binary *binary, const struct elf_file *elf)
{
	uint16_t version = stated_version(elf);

	for (size_t i = 0; !version && i < ARRAY_SIZE(additions); i++)
		if (symtab_named(&binary->symtab, additions[i].function))
			version = additions[i].version;
	if (version && symtab_named(&binary->symtab, "_Py_DecRefShared"))
		version |= PYTHON_FREE_THREADED;
	return version && elf->is32 ? version | PYTHON_32_BIT : version;
}

static void add_part(struct python_binary *python, const struct elf_file *elf, uint64_t addr,
		     uint64_t size)
{
	const Elf64_Phdr *segment = elf_file_segment(elf, addr);

	for (size_t i = 0; segment && i < PYTHON_MAX_PARTS; i++) {
		if (python->parts[i].size)
			continue;
		python->parts[i].start = addr - segment->p_vaddr + segment->p_offset;
		python->parts[i].size = size;
		return;
	}
}

/* Where the instruction jumps to, if it looks like a far jump. Else 0. */
static uint64_t jump_target(uint16_t machine, const struct blob *code, size_t at)
{
	const uint8_t *p = code->data + at;

	if (machine == EM_AARCH64 && !(at % 4) && p[3] >> 2 == 0x05)
		return code->addr + at + ((int32_t)(load_le(p, 4) << 6) >> 4);
	if (machine == EM_X86_64 && at && (*p == 0xe9 || (p[-1] == 0x0f && *p >> 4 == 8)))
		return code->addr + at + 5 + (int32_t)load_le(p + 1, 4);
	return 0;
}

/*
 * The compiler moves rare opcodes to a function of their own, which stripping leaves nameless.
 * Bytes that only look like jumps land all over, and so elect nothing. The prologue is what no
 * jump comes back to.
 */
static void follow_jumps(struct binary *binary, const struct elf_file *elf,
			 const struct symbol *hot)
{
	struct {
		uint64_t start;
		unsigned int jumps;
	} tried[MAX_TRIED] = { 0 };
	struct blob code;
	struct fde fde;

	if (hot->size > MAX_FUNCTION || !elf_file_read_memory(elf, hot->start, hot->size, &code))
		return;
	binary->python.prologue = MAX_PROLOGUE;
	for (size_t at = 0; at + 5 <= code.size; at++) {
		uint64_t target = jump_target(elf->machine, &code, at);
		size_t i = 0;

		if (target - hot->start < MIN(at, binary->python.prologue))
			binary->python.prologue = target - hot->start;
		if (!target || target - hot->start < hot->size ||
		    !cfi_find(&binary->eh_frame, target, &fde) || target == fde.start)
			continue;
		while (i < MAX_TRIED && tried[i].start && tried[i].start != fde.start)
			i++;
		if (i == MAX_TRIED)
			continue;
		tried[i].start = fde.start;
		if (++tried[i].jumps == MIN_JUMPS)
			add_part(&binary->python, elf, fde.start, fde.size);
	}
	blob_free(&code);
}

void binary_find_python(struct binary *binary, const struct elf_file *elf)
{
	const struct symbol *eval = symtab_named(&binary->symtab, "PyEval_EvalFrameEx");

	if (!eval)
		return;
	eval = symtab_named(&binary->symtab, "_PyEval_EvalFrameDefault") ?: eval;
	binary->python.version = find_version(binary, elf);
	add_part(&binary->python, elf, eval->start, eval->size);
	follow_jumps(binary, elf, eval);
}
