// SPDX-License-Identifier: GPL-2.0-only
/* What profctl parses of debug files by itself: compressed sections, .debug_sup, a .dwp's index. */
#include <unistd.h>

#include "fuzz.h"
#include "symbols/debug_info.h"

#define MAX_UNPACKED (1 << 20)

static void unpack_sections(const struct blob *bytes)
{
	int fd = elf_memory_fd(bytes->data, bytes->size);
	struct elf_file elf;
	struct blob blob;

	if (elf_file_open(&elf, fd)) {
		for (size_t i = 0; i < MIN(elf.nr_sections, 32); i++) {
			elf_file_read_section(&elf, elf_file_section_at(&elf, i), MAX_UNPACKED,
					      &blob);
			require(blob.size <= MAX_UNPACKED);
			blob_free(&blob);
		}
		elf_file_close(&elf);
	}
	close(fd);
}

static void index_package(const struct blob *bytes)
{
	struct dwarf_sections package = { .is_split = true };
	struct split_units units = { 0 };

	for (size_t part = 0; part < NR_PARTS; part++)
		package.parts[part] = *bytes;
	split_add(&units, &package);
	for (struct map_entry *e = NULL; (e = map_next(&units.by_id, e));) {
		const struct blob *parts = ((struct split_unit *)e->ptr)->sections.parts;

		for (const struct blob *p = parts; p < parts + NR_PARTS; p++)
			require(!p->size || (p->data >= bytes->data &&
					     p->data + p->size <= bytes->data + bytes->size));
	}
	map_free_all(&units.by_id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct blob bytes = { .data = (uint8_t *)data, .size = size };
	struct shared_link link;

	if (!size)
		return 0;
	unpack_sections(&bytes);
	index_package(&bytes);
	if (shared_link_parse(&link, &bytes))
		require(link.checksum_size && link.checksum_size <= sizeof(link.checksum));
	return 0;
}
