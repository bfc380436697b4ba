// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as the code of a file without unwind tables, and the rules derived from them. */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/binary.h"
#include "symbols/step.h"

#define PROBES 32
#define BASE   0x10000

struct image {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	uint8_t code[];
};

static void load(struct binary *binary, uint16_t machine, const uint8_t *data, size_t size)
{
	struct image *image = xcalloc(1, sizeof(*image) + size);
	struct elf_file elf;
	int fd;

	image->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_entry = BASE + data[size - 1],
		.e_phoff = sizeof(image->file),
		.e_ehsize = sizeof(image->file),
		.e_phentsize = sizeof(image->segment),
		.e_phnum = 1,
	};
	image->segment = (Elf64_Phdr){ PT_LOAD, PF_X, sizeof(*image), BASE, BASE, size, size, 1 };
	memcpy(image->code, data, size);
	fd = elf_memory_fd(image, sizeof(*image) + size);
	require(elf_file_open(&elf, fd));
	binary_load(binary, &elf, false);
	elf_file_close(&elf);
	close(fd);
	free(image);
}

static void probe(const struct binary *binary, uint64_t addr, const uint8_t *data, size_t size)
{
	struct stack_copy stack = { .arch = binary->arch,
				    .data = data,
				    .start = BASE,
				    .size = size };
	struct registers regs = { .known = UINT32_MAX }, caller;
	struct rule rule;
	uint64_t start = text_rule(binary, addr, &rule);

	require(start >= BASE && start <= addr && !(rule.flags & RULE_NEEDS_TEXT));
	require(text_call_before(binary, addr + 1, start, addr) <= CALL_ABSENT);
	for (size_t reg = 0; reg < ARCH_MAX_REGS; reg++)
		regs.value[reg] = stack.start + 8 * reg;
	if (rule.flags & RULE_KNOWN)
		step_by_rule(&stack, &rule, &regs, &caller);
	free(rule.program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64 };

	elf_version(EV_CURRENT);
	for (size_t i = 0; size && i < ARRAY_SIZE(machines); i++) {
		struct binary binary = { 0 };

		load(&binary, machines[i], data, size);
		for (size_t at = 0; at < size; at += 1 + size / PROBES)
			probe(&binary, BASE + at, data, size);
		binary_free(&binary);
	}
	return 0;
}
