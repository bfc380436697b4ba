/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The headers and sections of an ELF file whose owner may change it while it is read.
 * libelf would allocate whatever the headers ask for.
 */
#ifndef SYMBOLS_ELF_FILE_H
#define SYMBOLS_ELF_FILE_H

#include <elf.h>
#include <string.h>

#include "kprof.h"
#include "util/util.h"

struct build_id {
	uint8_t size;
	uint8_t bytes[KPROF_BUILD_ID_SIZE];
};

#define BUILD_ID_TEXT_SIZE (2 * KPROF_BUILD_ID_SIZE + 1)

/* Bytes of the file, allocated and followed by a NUL, and the address that they load at. */
struct blob {
	uint8_t *data;
	size_t size;
	uint64_t addr;
};

/* Which header a compressed section has. */
enum packing {
	PACKING_NONE,
	PACKING_ELF32,
	PACKING_ELF64,
	PACKING_ZDEBUG,
};

/* A sparse memfd that gets each part of a file that is read, at the same offset. */
struct elf_copy {
	int fd;
	size_t room, bytes;
	bool failed; /* a part did not fit, or could not be read */
};

/* A 32-bit file's headers are widened. */
struct elf_file {
	int fd;
	struct elf_copy *copy;
	uint64_t size;
	bool is32;
	uint16_t machine;
	uint64_t entry;
	Elf64_Phdr *segments;
	size_t nr_segments;
	Elf64_Shdr *sections;
	size_t nr_sections;
	struct blob names;
	struct build_id build_id;
};

/* The descriptor stays the caller's. After a failure there is nothing to close. */
bool elf_file_open(struct elf_file *elf, int fd);
void elf_file_close(struct elf_file *elf);

/* Whether it can be read, and is no ELF file. */
bool elf_is_other_file(int fd);

/* Also makes copy->fd, which is the caller's to close if this succeeds. */
bool elf_file_open_copying(struct elf_file *elf, int fd, struct elf_copy *copy, size_t room);
/* The size of the symbols and DWARF that the namer reads; and a copy of them. */
uint64_t elf_file_debug_bytes(const struct elf_file *elf);
void elf_file_copy_debug(const struct elf_file *elf);

/* These give NULL for a section that is absent, or has no bytes in the file. */
const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name);
const Elf64_Shdr *elf_file_section_at(const struct elf_file *elf, size_t index);
/* "info" finds .debug_info or .zdebug_info. */
const Elf64_Shdr *elf_file_debug_section(const struct elf_file *elf, const char *kind);

/* These fail, leaving the blob empty, past the limit. A NULL section fails too. */
bool elf_file_read_section(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit,
			   struct blob *blob);
bool elf_file_read_memory(const struct elf_file *elf, uint64_t addr, size_t size,
			  struct blob *blob);
void blob_free(struct blob *blob);

/* The two steps of elf_file_read_section(). The second is for zlib and zstd. */
bool elf_file_read_packed(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit,
			  struct blob *blob);
bool blob_unpack(struct blob *blob, const struct blob *packed, enum packing packing, size_t limit);
enum packing elf_file_packing(const struct elf_file *elf, const Elf64_Shdr *section);

/* The segment whose bytes in the file load at the address, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *elf, uint64_t addr);
/* False for a separate debug file, whose code was left behind. */
bool elf_file_has_code(const struct elf_file *elf);

/* Where an offset in the file's code loads. */
bool elf_code_address(const Elf64_Phdr *segments, size_t count, uint64_t offset, uint64_t *addr);

/* A descriptor of a copy of the bytes, or -1. */
int elf_memory_fd(const void *data, size_t size);

void build_id_set(struct build_id *id, const void *bytes, size_t size);
char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

/* A little-endian number of up to 8 bytes, aligned or not. */
static inline uint64_t load_le(const void *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

#endif /* SYMBOLS_ELF_FILE_H */
