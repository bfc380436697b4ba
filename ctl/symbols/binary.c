// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>

#include "symbols/binary.h"
#include "symbols/folded.h"

/* A larger table is left to the namer, which need not keep it. */
#define MAX_SYMTAB    (16 << 20)
#define MAX_CLONE_GAP 16

static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

static bool covers(const struct range *range, uint64_t addr)
{
	return addr - range->start < range->size;
}

static void load_go(struct binary *binary, const struct elf_file *elf)
{
	binary->is_go = go_table_load(&binary->go, elf) || elf_file_is_go(elf);
	if (binary->go.nr_functions)
		go_study_cgo(&binary->cgo, &binary->go, elf);
	else if (binary->is_go && elf_file_has_code(elf))
		binary->unknown_go = go_release(elf);
}

static void read_debug_link(struct binary *binary, const struct elf_file *elf)
{
	struct blob link;

	if (!elf_file_read_section(elf, elf_file_section(elf, ".gnu_debuglink"), NAME_MAX, &link))
		return;
	if (link.size >= 8 && !strchr((char *)link.data, '/')) {
		binary->debug_link = xstrdup((char *)link.data);
		binary->debug_link_crc = load_le(link.data + link.size - 4, 4);
	}
	blob_free(&link);
}

void binary_load(struct binary *binary, const struct elf_file *elf, bool is_vdso)
{
	binary_free(binary);
	binary->arch = arch_find(elf->machine);
	if (binary->arch && elf->is32 != (binary->arch->word == 4))
		binary->arch = NULL;
	if (elf->nr_segments)
		binary->segments = xmemdup(elf->segments, elf->nr_segments * sizeof(Elf64_Phdr));
	binary->nr_segments = elf->nr_segments;
	binary->entry = elf->entry;
	binary->build_id = elf->build_id;
	load_go(binary, elf);
	binary->has_dwarf = elf_file_debug_section(elf, "info");
	read_debug_link(binary, elf);

	binary->loaded = true;
	binary->has_more_symbols = !symtab_load(&binary->symtab, elf, MAX_SYMTAB) ||
				   elf_file_section(elf, ".gnu_debugdata");
	cfi_load_eh_frame(&binary->eh_frame, elf);
	cfi_load_debug_frame(&binary->debug_frame, elf);
	if (!binary->arch)
		return;
	text_load_early(binary, elf);
	if (is_vdso) {
		binary_study_vdso(binary, elf);
		return;
	}
	symtab_load_plt(&binary->symtab, elf);
	binary_find_runtime(binary, elf);
	binary_find_python(binary, elf);
	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++) {
		const Elf64_Shdr *section = elf_file_section(elf, stub_sections[i]);

		if (section)
			*array_push(&binary->stubs) = (struct range){ section->sh_addr,
								      section->sh_size, 0 };
	}
}

void binary_unload(struct binary *binary)
{
	symtab_free(&binary->symtab);
	cfi_free(&binary->eh_frame);
	cfi_free(&binary->debug_frame);
	go_table_free(&binary->go);
	text_free(&binary->text);
	array_free(&binary->runtime);
	array_free(&binary->stubs);
	binary->loaded = false;
}

void binary_free(struct binary *binary)
{
	binary_unload(binary);
	free(binary->segments);
	free(binary->debug_link);
	free(binary->unknown_go);
	*binary = (struct binary){ 0 };
}

size_t binary_bytes(const struct binary *binary)
{
	return binary->go.bytes.size + binary->go.inline_trees.size + binary->symtab.bytes +
	       cfi_bytes(&binary->eh_frame) + cfi_bytes(&binary->debug_frame) +
	       text_bytes(&binary->text) + binary->nr_segments * sizeof(Elf64_Phdr);
}

bool binary_bias(const struct binary *binary, int64_t *bias)
{
	bool found = false;

	for (size_t i = 0; i < binary->nr_segments; i++) {
		const Elf64_Phdr *p = &binary->segments[i];

		if (p->p_type != PT_LOAD || !(p->p_flags & PF_X))
			continue;
		if (found && *bias != (int64_t)(p->p_vaddr - p->p_offset))
			return false;
		*bias = p->p_vaddr - p->p_offset;
		found = true;
	}
	return found;
}

bool binary_holds_data(const struct binary *binary, uint64_t addr)
{
	for (const Elf64_Phdr *p = binary->segments; p < binary->segments + binary->nr_segments;
	     p++)
		if (p->p_type == PT_LOAD && p->p_flags & PF_W && addr - p->p_vaddr < p->p_memsz)
			return true;
	return false;
}

static bool is_stub(const struct binary *binary, uint64_t addr)
{
	for (size_t i = 0; i < binary->stubs.n; i++)
		if (covers(&binary->stubs.v[i], addr))
			return true;
	return false;
}

/*
 * x86-64 glibc's table for clone() stops before the system call, since two threads come out
 * of it, and starts again a few bytes on with the new one's root. Gives the first part.
 */
static bool in_clone_gap(const struct binary *binary, uint64_t addr, struct fde *fde)
{
	struct fde next;
	struct rule rule;

	if (!binary->arch || binary->arch->machine != EM_X86_64 ||
	    !cfi_find_before(&binary->eh_frame, addr, fde) ||
	    !cfi_find_before(&binary->eh_frame, fde->start + fde->size + MAX_CLONE_GAP, &next) ||
	    next.start <= addr)
		return false;
	rule_compile(&rule, binary->arch, &next, next.start);
	free(rule.program);
	return rule.flags & RULE_OUTERMOST;
}

/* Returns where the function starts, or the address if that is not known. */
static uint64_t find_rule(const struct binary *binary, uint64_t addr, struct rule *rule)
{
	uint64_t start = addr;
	struct fde fde;
	bool is_c = cfi_find(&binary->eh_frame, addr, &fde);
	bool found = is_c || cfi_find(&binary->debug_frame, addr, &fde);

	if (found && binary->arch) {
		rule_compile(rule, binary->arch, &fde, addr);
		/* Decided here if it can be: a call that never returns is often in every stack. */
		if (addr + 1 == fde.start + fde.size &&
		    text_call_before(binary, addr + 1, 0, UINT64_MAX) != CALL_FITS)
			rule->flags |= RULE_LAST_BYTE;
	} else if (is_stub(binary, addr)) {
		rule_at_entry(rule, binary->arch);
	} else if (in_clone_gap(binary, addr, &fde)) {
		rule_at_entry(rule, binary->arch);
		rule->flags |= RULE_CLONE;
		found = true;
	} else if (!binary->unknown_go) {
		start = text_rule(binary, addr, rule);
	}
	if (binary->unknown_go && !is_c && !is_stub(binary, addr))
		rule->flags = (rule->flags & RULE_KNOWN) | RULE_GO | RULE_KEEPS_FP;
	if (covers(&binary->sigreturn, addr))
		rule->flags = RULE_SIGFRAME;
	for (size_t i = 0; i < binary->runtime.n; i++)
		if (covers(&binary->runtime.v[i], addr))
			rule->flags |= binary->runtime.v[i].flags;
	/* A trampoline's description starts a byte early, for the sake of unwinders. */
	return found ? MIN(fde.start + fde.is_signal, addr) : start;
}

static bool find_go_rule(const struct binary *binary, uint64_t addr, struct rule *rule,
			 struct go_function *function)
{
	return binary->arch && go_function_at(&binary->go, addr, function) &&
	       go_rule(rule, binary->arch, &binary->go, &binary->cgo, function, addr);
}

void binary_rule(const struct binary *binary, uint64_t offset, struct rule *rule)
{
	struct go_function go;
	uint64_t addr;

	*rule = (struct rule){ 0 };
	if (elf_code_address(binary->segments, binary->nr_segments, offset, &addr) &&
	    !find_go_rule(binary, addr, rule, &go))
		find_rule(binary, addr, rule);
}

struct kprof_name *binary_describe(const struct binary *binary, uint64_t offset, struct rule *rule)
{
	const struct symbol *symbol;
	char text[NAME_MAX_TEXT];
	struct go_function go;
	uint64_t addr, start;

	*rule = (struct rule){ 0 };
	if (!elf_code_address(binary->segments, binary->nr_segments, offset, &addr))
		return NULL;
	if (find_go_rule(binary, addr, rule, &go))
		return go_name(&binary->go, &go, addr, offset - (addr - go.start));
	start = find_rule(binary, addr, rule);
	symbol = symtab_find(&binary->symtab, addr, start);
	if (symbol) {
		struct function function = { .name = name_of_symbol(text, symbol, binary->is_go) };
		struct folded folded;

		folded.count = 0;
		if (!binary->is_go)
			folded_add_symbols(&folded, &binary->symtab, symbol);
		folded_name(&folded, text);
		return name_new(offset - (addr - symbol->start), &function, 1);
	}
	return start == addr ? NULL : name_new(offset - (addr - start), NULL, 0);
}
