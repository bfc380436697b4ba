/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's .eh_frame or .debug_frame, searchable by address. All zeros is an empty one. */
#ifndef SYMBOLS_CFI_H
#define SYMBOLS_CFI_H

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"
#include "util/array.h"

struct cfi_entry {
	int32_t start; /* from cfi.base */
	uint32_t offset; /* of the FDE */
};

struct cfi {
	struct blob frames;
	bool is_eh_frame;
	bool is32;
	uint64_t base;

	ARRAY(struct cfi_entry) index; /* by start */
};

/* One function's description. */
struct fde {
	uint64_t start;
	uint64_t size;
	bool is_signal;
	Dwarf_CIE cie;
	const uint8_t *program, *program_end;
};

void cfi_load_eh_frame(struct cfi *cfi, const struct elf_file *elf);
void cfi_load_debug_frame(struct cfi *cfi, const struct elf_file *elf);
/* For a table that is in no ELF file, once all but the index is set. */
void cfi_index(struct cfi *cfi);
void cfi_free(struct cfi *cfi);

/* The function that covers the address. */
bool cfi_find(const struct cfi *cfi, uint64_t addr, struct fde *fde);
/* The last function that starts at or before the address. */
bool cfi_find_before(const struct cfi *cfi, uint64_t addr, struct fde *fde);

static inline size_t cfi_bytes(const struct cfi *cfi)
{
	return cfi->frames.size + cfi->index.cap * sizeof(struct cfi_entry);
}

/* Each of these moves *p past a number, or fails. */
static inline bool cfi_read_leb(const uint8_t **p, const uint8_t *end, uint64_t *value)
{
	*value = 0;
	for (unsigned int shift = 0; *p < end && shift < 64; shift += 7) {
		uint8_t byte = *(*p)++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

bool cfi_read_signed_leb(const uint8_t **p, const uint8_t *end, int64_t *value);
bool cfi_read_number(const uint8_t **p, const uint8_t *end, int size, bool is_signed,
		     uint64_t *value);

#endif /* SYMBOLS_CFI_H */
