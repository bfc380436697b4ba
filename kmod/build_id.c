// SPDX-License-Identifier: GPL-2.0-only
/* The build ID in the start of an ELF file, which anyone may have written. */
#include <linux/elf.h>
#include <linux/string.h>

#include "build_id.h"
#include "kprof.h"

#define NOTE_BUILD_ID 3
#define NOTE_OWNER    "GNU"

struct segment {
	u64 type;
	u64 offset;
	u64 size;
	u64 align;
};

static bool fetch(void *to, size_t len, const u8 *image, size_t size, u64 offset)
{
	if (offset > size || len > size - offset)
		return false;
	memcpy(to, image + offset, len);
	return true;
}

static bool fetch_segment(struct segment *seg, unsigned int i, const u8 *image, size_t size)
{
	Elf64_Ehdr e64;
	Elf64_Phdr p64;
	Elf32_Ehdr e32;
	Elf32_Phdr p32;

	if (image[EI_CLASS] == ELFCLASS64) {
		if (!fetch(&e64, sizeof(e64), image, size, 0) || i >= e64.e_phnum ||
		    e64.e_phoff > size ||
		    !fetch(&p64, sizeof(p64), image, size, e64.e_phoff + i * sizeof(p64)))
			return false;
		*seg = (struct segment){ p64.p_type, p64.p_offset, p64.p_filesz, p64.p_align };
		return true;
	}

	if (!fetch(&e32, sizeof(e32), image, size, 0) || i >= e32.e_phnum ||
	    !fetch(&p32, sizeof(p32), image, size, e32.e_phoff + i * sizeof(p32)))
		return false;
	*seg = (struct segment){ p32.p_type, p32.p_offset, p32.p_filesz, p32.p_align };
	return true;
}

static size_t search_notes(const u8 *notes, size_t size, u64 align, u8 *id)
{
	char owner[sizeof(NOTE_OWNER)];
	Elf32_Nhdr note;
	u64 pos = 0;

	while (fetch(&note, sizeof(note), notes, size, pos)) {
		u64 name = pos + sizeof(note);
		u64 desc = (name + note.n_namesz + align - 1) & ~(align - 1);

		if (note.n_type == NOTE_BUILD_ID && note.n_namesz == sizeof(owner) &&
		    fetch(owner, sizeof(owner), notes, size, name) &&
		    !memcmp(owner, NOTE_OWNER, sizeof(owner)) &&
		    note.n_descsz <= KPROF_BUILD_ID_SIZE &&
		    fetch(id, note.n_descsz, notes, size, desc))
			return note.n_descsz;
		pos = (desc + note.n_descsz + align - 1) & ~(align - 1);
	}
	return 0;
}

/* Any context. Fills up to KPROF_BUILD_ID_SIZE bytes of id, and returns how many. */
size_t kprof_build_id_parse(const u8 *image, size_t size, u8 *id)
{
	struct segment seg;
	unsigned int i;
	size_t len;

	if (size < EI_NIDENT || memcmp(image, ELFMAG, SELFMAG))
		return 0;

	for (i = 0; fetch_segment(&seg, i, image, size); i++) {
		if (seg.type != PT_NOTE || seg.offset > size)
			continue;
		if (seg.size > size - seg.offset)
			seg.size = size - seg.offset;
		len = search_notes(image + seg.offset, seg.size, seg.align == 8 ? 8 : 4, id);
		if (len)
			return len;
	}
	return 0;
}
