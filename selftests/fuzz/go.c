// SPDX-License-Identifier: GPL-2.0-only
/*
 * Go's function table, and the rules and names that come of it. A real one is too large to fuzz
 * whole, so the input is a list of changes to a program that is read once.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "symbols/binary.h"

/* A byte to change: in the table, the inline trees, the module, or a function's record. */
struct change {
	uint32_t where;
	uint16_t near;
	uint8_t part;
	uint8_t flip;
};

static struct binary sound;
static struct elf_file elf;
static uint64_t module;
static uint8_t *file;

static uint64_t offset_of(uint64_t addr)
{
	const Elf64_Phdr *segment = elf_file_segment(&elf, addr);

	return addr - segment->p_vaddr + segment->p_offset;
}

static void read_program(void)
{
	int fd = open(GO_PROGRAM, O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);
	const uint8_t *found;
	uint64_t header[2];

	require(size > 0);
	fd = elf_memory_fd(mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), size);
	file = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(elf_file_open(&elf, fd));
	binary_load(&sound, &elf, false);
	header[0] = sound.go.bytes.addr;
	header[1] = sound.go.bytes.addr + sound.go.names.start;
	found = memmem(file, size, header, sizeof(header));
	require(sound.go.nr_functions && found);
	module = found - file;
}

/* The offset of the changed byte in the file. Sets an address that the change may bear on. */
static uint64_t place(const struct change *change, uint64_t *addr)
{
	const struct go_table *t = &sound.go;
	uint64_t table = offset_of(t->bytes.addr), functions = table + t->functions.start;
	struct go_function f = { 0 };

	*addr = t->text + change->where % t->text_size;
	go_function_at(t, *addr, &f);
	switch (change->part % 6) {
	case 0:
		return table + change->where % t->bytes.size;
	case 1:
		return table + change->near % t->names.start;
	case 2:
		return offset_of(t->inline_trees.addr) + change->where % t->inline_trees.size;
	case 3:
		return module + change->near % 448;
	case 4:
		return functions + f.record + change->near % 80;
	default:
		/* Its frame sizes, files or lines. */
		return table + t->values.start + change->near / 3 % 16 +
		       load_le(t->bytes.data + t->functions.start + f.record + 16 +
				       change->near % 3 * 4,
			       4) %
			       t->values.size;
	}
}

static void probe(const struct binary *binary, uint64_t addr, const uint8_t *data, size_t size)
{
	struct stack_copy stack = { .arch = binary->arch,
				    .data = data,
				    .start = 0x1000,
				    .size = size };
	struct go_walk walk = { .trace = &(struct kprof_trace){ 0 } };
	struct registers regs = { .known = UINT32_MAX }, caller;
	struct kprof_name *name;
	struct rule rule;

	name = binary_describe(binary, offset_of(addr), &rule);
	require(!name || !name->nr_functions || name_is_sound(name, name->rec.size));
	for (size_t reg = 0; reg < ARCH_MAX_REGS; reg++)
		regs.value[reg] = stack.start + 8 * reg;
	if (rule.go)
		go_step(&walk, &stack, &rule, addr % 2, &regs, &caller);
	free(rule.program);
	free(name);
}

static void flip(const struct change *changes, size_t count)
{
	uint64_t addr;

	for (size_t i = 0; i < count; i++)
		file[place(&changes[i], &addr)] ^= changes[i].flip;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct change *changes = (const void *)data;
	size_t count = MIN(size / sizeof(*changes), 256);
	struct binary binary = { 0 };
	uint64_t addr;

	if (!file)
		read_program();
	flip(changes, count);
	binary_load(&binary, &elf, false);
	flip(changes, count);
	for (size_t i = 0; i < count; i++) {
		place(&changes[i], &addr);
		probe(&binary, addr, data, size);
	}
	binary_free(&binary);
	return 0;
}
