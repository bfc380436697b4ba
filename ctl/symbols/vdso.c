// SPDX-License-Identifier: GPL-2.0-only
/* Makes up for the symbols and unwind tables that the kernel leaves out of the vDSO. */
#include "symbols/binary.h"

/* Where a function that is nothing but a jump leads, or 0. */
static uint64_t jump_target(const struct elf_file *elf, const struct symbol *symbol)
{
	uint64_t end = symbol->start + symbol->size, target = 0;
	struct blob code;

	if (symbol->size < 2 || symbol->size > 12 ||
	    !elf_file_read_memory(elf, symbol->start, symbol->size, &code))
		return 0;
	if (elf->machine == EM_AARCH64) {
		uint32_t last = code.size >= 4 ? load_le(code.data + code.size - 4, 4) : 0;

		if (last >> 26 == 5)
			target = end - 4 + ((int32_t)(last << 6) >> 4);
	} else if ((code.size == 5 || code.size == 9) && code.data[code.size - 5] == 0xe9) {
		target = end + (int32_t)load_le(code.data + code.size - 4, 4);
	} else if ((code.size == 2 || code.size == 6) && code.data[code.size - 2] == 0xeb) {
		target = end + (int8_t)code.data[code.size - 1];
	}
	blob_free(&code);
	return target;
}

/* The vDSO is stripped, and some of what it exports only jumps to the function's body. */
static void name_functions(struct binary *binary, const struct elf_file *elf)
{
	struct symtab *table = &binary->symtab;
	size_t kept = 0;
	struct fde fde;

	/* Its weak aliases would pass for libc's functions. */
	for (size_t i = 0; i < table->symbols.n; i++)
		if (table->symbols.v[i].binding != STB_WEAK)
			table->symbols.v[kept++] = table->symbols.v[i];
	table->symbols.n = kept;
	for (size_t i = 0; i < kept; i++) {
		struct symbol body = table->symbols.v[i];

		body.start = jump_target(elf, &body);
		if (!cfi_find(&binary->eh_frame, body.start, &fde) || fde.start != body.start)
			continue;
		body.size = fde.size;
		body.binding = STB_LOCAL;
		array_add(&table->symbols, body);
	}
	symtab_sort(table);
}

/* Whether an arm64 function leaves the link register and the stack pointer as it found them. */
static bool is_frameless(const struct elf_file *elf, const struct symbol *symbol)
{
	static const struct {
		uint32_t mask, value;
	} changers[] = {
		{ 0xfc000000, 0x94000000 }, /* bl */
		{ 0xfffffc1f, 0xd63f0000 }, /* blr */
		{ 0xff8003ff, 0xd10003ff }, /* sub sp, sp, #n */
		{ 0xffc003e0, 0xa98003e0 }, /* stp x, x, [sp, #n]! */
		{ 0xffe00fe0, 0xf8000fe0 }, /* str x, [sp, #n]! */
	};
	bool changes = false;
	struct blob code;

	if (!elf_file_read_memory(elf, symbol->start, symbol->size, &code))
		return false;
	for (size_t at = 0; at + 4 <= code.size; at += 4) {
		uint32_t instruction = load_le(code.data + at, 4);

		for (size_t i = 0; i < ARRAY_SIZE(changers); i++)
			changes |= (instruction & changers[i].mask) == changers[i].value;
	}
	blob_free(&code);
	return !changes;
}

/* arm64's has no unwind table, and frame pointers alone would skip the caller of a leaf. */
static void find_arm64_rules(struct binary *binary, const struct elf_file *elf)
{
	const struct symbol *sigreturn = symtab_named(&binary->symtab, "__kernel_rt_sigreturn");

	for (size_t i = 0; i < binary->symtab.symbols.n; i++) {
		const struct symbol *symbol = &binary->symtab.symbols.v[i];

		if (is_frameless(elf, symbol))
			*array_push(&binary->stubs) = (struct range){ symbol->start, symbol->size,
								      0 };
	}
	/* Two instructions, and the nop before them that a return address - 1 falls in. */
	if (sigreturn)
		binary->sigreturn = (struct range){ .start = sigreturn->start - 4, .size = 12 };
}

void binary_study_vdso(struct binary *binary, const struct elf_file *elf)
{
	name_functions(binary, elf);
	if (elf->machine == EM_AARCH64)
		find_arm64_rules(binary, elf);
}
