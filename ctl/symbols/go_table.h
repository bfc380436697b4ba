/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The table that the Go runtime prints its own stacks from, known as pclntab. Stripping leaves it
 * in place. Nothing in it is trusted: each offset is checked where it is used.
 */
#ifndef SYMBOLS_GO_TABLE_H
#define SYMBOLS_GO_TABLE_H

#include "symbols/name.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* Offsets in go_table.bytes. */
struct go_part {
	uint32_t start, size;
};

/* All zeros is no table. */
struct go_table {
	struct blob bytes;
	struct blob inline_trees;
	struct go_part names, units, files, values, functions;
	uint32_t nr_functions;
	uint32_t magic;
	uint64_t text, text_size; /* functions are at offsets from this address */
	uint64_t data; /* and their inline trees from this one */
	uint8_t quantum; /* of instruction addresses */
	uint8_t wrapper_id;
};

/* go_function.flags, as the runtime has them. */
#define GO_TOP_FRAME 0x01
#define GO_WRITES_SP 0x02

struct go_function {
	const char *name;
	uint64_t start, size;
	uint32_t record; /* its offset in the table's functions */
	uint8_t flags;
};

/* A value that holds for a run of instructions. */
struct go_run {
	int32_t value;
	uint64_t end;
};

/* In go_locate.c. False, with an empty table, if the file has none in a known format. */
bool go_table_load(struct go_table *table, const struct elf_file *elf);
/* Whether Go built it, by the names of its sections. */
bool elf_file_is_go(const struct elf_file *elf);
/* The release that built it, such as "go1.17.3", or "an unknown Go release". Allocated. */
char *go_release(const struct elf_file *elf);

/* Once bytes, text and data are set, reads the header, and the inline trees from the file. */
bool go_table_parse(struct go_table *table, const struct elf_file *elf);
void go_table_free(struct go_table *table);

bool go_function_at(const struct go_table *table, uint64_t addr, struct go_function *function);
/* This scans the table. Of a function and its wrapper, it finds the function. */
bool go_function_named(const struct go_table *table, const char *name,
		       struct go_function *function);

/* How far the stack pointer is below where it was at the function's entry. */
bool go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t addr,
		   struct go_run *size);
/* Whether all the functions at the address are wrappers, which Go leaves out of its stacks. */
bool go_is_wrapper(const struct go_table *table, const struct go_function *function, uint64_t addr);
/* Allocated. start is the function's offset in the file. */
struct kprof_name *go_name(const struct go_table *table, const struct go_function *function,
			   uint64_t addr, uint64_t start);

#endif /* SYMBOLS_GO_TABLE_H */
