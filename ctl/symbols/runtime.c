// SPDX-License-Identifier: GPL-2.0-only
/* Finds the functions that start a program or a thread, where a frame-pointer chain may end. */
#include "symbols/binary.h"

#define MAX_FUNCTION 4096
#define MAX_PADDING  64
/* How long a program's entry code is taken to be if nothing says. */
#define ENTRY_SIZE 80

static const struct {
	const char *name;
	uint8_t flags;
} starters[] = {
	{ "_start", RULE_RUNTIME },
	/* glibc */
	{ "__libc_start_main", RULE_RUNTIME },
	{ "__libc_start_call_main", RULE_RUNTIME },
	{ "start_thread", RULE_RUNTIME },
	/* musl */
	{ "libc_start_main_stage2", RULE_RUNTIME },
	/* Go's signal handler fakes a call to this, from any instruction. */
	{ "runtime.asyncPreempt.abi0", RULE_SIGNAL },
	/* Go. The last two leave a goroutine for good, which may then run elsewhere. */
	{ "runtime.rt0_go.abi0", RULE_RUNTIME },
	{ "runtime.mstart.abi0", RULE_RUNTIME },
	{ "runtime.systemstack.abi0", RULE_RUNTIME },
	{ "runtime.morestack.abi0", RULE_OUTERMOST },
	{ "runtime.mcall", RULE_OUTERMOST },
};

static void add(struct binary *binary, uint64_t start, uint64_t size, uint8_t flags)
{
	*array_push(&binary->runtime) = (struct range){ start, size, flags };
}

static bool calls_a_pointer(const struct elf_file *elf, const struct fde *fde)
{
	bool found = false;
	struct blob code;

	if (fde->size > MAX_FUNCTION || !elf_file_read_memory(elf, fde->start, fde->size, &code))
		return false;
	for (size_t at = 0; at + 4 <= code.size && !found; at++) {
		if (elf->machine == EM_AARCH64) /* blr */
			found = !(at % 4) &&
				(load_le(code.data + at, 4) & 0xfffffc1f) == 0xd63f0000;
		else /* call * */
			found = code.data[at] == 0xff && (code.data[at + 1] & 0x38) == 0x10;
	}
	blob_free(&code);
	return found;
}

/*
 * glibc calls main() and a thread's routine from static functions, which stripping leaves
 * nameless. Each comes just before the exported function of its source file.
 */
static void add_before(struct binary *binary, const struct elf_file *elf, const char *exported)
{
	const struct symbol *next = symtab_named(&binary->symtab, exported);
	struct fde fde;

	if (next && cfi_find_before(&binary->eh_frame, next->start - 1, &fde) &&
	    next->start - (fde.start + fde.size) <= MAX_PADDING &&
	    !symtab_find(&binary->symtab, fde.start, fde.start) && calls_a_pointer(elf, &fde))
		add(binary, fde.start, fde.size, RULE_RUNTIME);
}

void binary_find_runtime(struct binary *binary, const struct elf_file *elf)
{
	const struct symbol *gogo;
	struct fde fde;

	for (size_t i = 0; i < ARRAY_SIZE(starters); i++) {
		const struct symbol *symbol = symtab_named(&binary->symtab, starters[i].name);

		if (symbol)
			add(binary, symbol->start, symbol->size, starters[i].flags);
	}
	if (symtab_named(&binary->symtab, "gnu_get_libc_version")) {
		add_before(binary, elf, "__libc_start_main");
		add_before(binary, elf, "pthread_create");
	}

	/* It changes stacks half-way. Unlike the others, its name could be a C function's. */
	gogo = binary->is_go ? symtab_named(&binary->symtab, "gogo") : NULL;
	if (gogo)
		add(binary, gogo->start, gogo->size, RULE_OUTERMOST);

	/* The dynamic linker's entry code runs the constructors, and has no table. */
	if (symtab_named(&binary->symtab, "_dl_debug_state") &&
	    !cfi_find(&binary->eh_frame, elf->entry, &fde) &&
	    !symtab_find(&binary->symtab, elf->entry + ENTRY_SIZE / 2, 0))
		add(binary, elf->entry, ENTRY_SIZE, RULE_RUNTIME);
}
