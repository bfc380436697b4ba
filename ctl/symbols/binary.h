/* SPDX-License-Identifier: GPL-2.0-only */
/* The symbols and unwind tables of a program or library. Once loaded, it needs its file no more. */
#ifndef SYMBOLS_BINARY_H
#define SYMBOLS_BINARY_H

#include "symbols/go_unwind.h"
#include "symbols/python.h"
#include "symbols/text.h"

struct range {
	uint64_t start, size;
	uint8_t flags; /* for the rules within it */
};

/* All zeros is one that was never loaded. */
struct binary {
	/* These outlive binary_unload(). */
	const struct arch *arch; /* NULL for a machine that cannot be unwound */
	Elf64_Phdr *segments;
	size_t nr_segments;
	uint64_t entry;
	struct build_id build_id;
	char *debug_link; /* the name of its debug file, or NULL */
	uint32_t debug_link_crc;
	bool is_go;
	char *unknown_go; /* its release, if its table cannot be read */
	struct python_binary python;
	bool has_dwarf;
	bool has_more_symbols; /* MiniDebugInfo, or a table too large to keep */

	bool loaded;
	struct symtab symtab;
	struct cfi eh_frame, debug_frame;
	struct go_table go;
	struct go_cgo cgo;
	struct binary_text text;

	ARRAY(struct range) runtime; /* the functions that start a program or a thread */
	ARRAY(struct range) stubs; /* code with no frame: PLT sections, and leaves of a vDSO */
	struct range sigreturn;
};

void binary_load(struct binary *binary, const struct elf_file *elf, bool is_vdso);
void binary_unload(struct binary *binary);
void binary_free(struct binary *binary);
size_t binary_bytes(const struct binary *binary);

/* The rule at an offset in the file. Its program is the caller's to free. */
void binary_rule(const struct binary *binary, uint64_t offset, struct rule *rule);
/* Takes an offset in the file. The name is allocated, or NULL if there is none. */
struct kprof_name *binary_describe(const struct binary *binary, uint64_t offset, struct rule *rule);

/* Sets what turns an offset into an address, if that is the same for all of the code. */
bool binary_bias(const struct binary *binary, int64_t *bias);

/* Whether an address is in a writable segment. */
bool binary_holds_data(const struct binary *binary, uint64_t addr);

/* In runtime.c and vdso.c, for binary_load(). */
void binary_find_runtime(struct binary *binary, const struct elf_file *elf);
void binary_study_vdso(struct binary *binary, const struct elf_file *elf);

#endif /* SYMBOLS_BINARY_H */
