// SPDX-License-Identifier: GPL-2.0-only
/* An ELF file's headers, symbols and unwind tables, and the rules that come of them. */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/binary.h"
#include "symbols/step.h"

#define PROBES 48

static void probe(const struct binary *binary, uint64_t offset, const uint8_t *data, size_t size)
{
	struct stack_copy stack = { binary->arch, data, 0x1000, size, false };
	struct registers regs = { .known = UINT32_MAX }, caller;
	struct kprof_name *name;
	struct rule rule;

	name = binary_describe(binary, offset, &rule);
	require(!name || !name->nr_functions || name_is_sound(name, name->rec.size));
	for (size_t reg = 0; reg < ARCH_MAX_REGS; reg++)
		regs.value[reg] = stack.start + 8 * reg;
	if (rule.flags & RULE_KNOWN)
		step_by_rule(&stack, &rule, &regs, &caller);
	free(rule.program);
	free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = elf_memory_fd(data, size);
	struct binary binary = { 0 };
	struct elf_file elf;

	elf_version(EV_CURRENT);
	if (elf_file_open(&elf, fd)) {
		binary_load(&binary, &elf, data[EI_PAD]);
		elf_file_close(&elf);
	}
	for (size_t i = 0; i < MIN(binary.nr_segments, 8); i++) {
		const Elf64_Phdr *p = &binary.segments[i];

		for (size_t part = 0; (p->p_flags & PF_X) && part < PROBES; part++)
			probe(&binary, p->p_offset + p->p_filesz / PROBES * part, data, size);
	}
	binary_free(&binary);
	close(fd);
	return 0;
}
