// SPDX-License-Identifier: GPL-2.0-only
#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "symbols/elf_file.h"
#include "symbols/helper.h"
#include "util/alloc.h"

#define MAX_SEGMENTS	   256
#define MAX_SECTIONS	   4096
#define MAX_SECTION_NAMES  (1 << 20)
#define MAX_NOTES	   (1 << 16)
#define CHUNK		   (256 << 10)
#define ZDEBUG_HEADER_SIZE 12
#define COMPRESS_ZSTD	   2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 */

void blob_free(struct blob *blob)
{
	free(blob->data);
	*blob = (struct blob){ 0 };
}

static void blob_alloc(struct blob *blob, size_t size)
{
	*blob = (struct blob){ .data = xmalloc(size + 1), .size = size };
	blob->data[size] = 0;
}

static bool fits_copy(struct elf_copy *copy, uint64_t size)
{
	if (copy && size > copy->room - copy->bytes)
		copy->failed = true;
	return !copy || !copy->failed;
}

static bool read_bytes(const struct elf_file *elf, void *data, size_t size, uint64_t offset)
{
	struct elf_copy *copy = elf->copy;

	for (size_t done = 0; done < size; done += CHUNK) {
		ssize_t part = MIN(size - done, CHUNK);
		char *at = (char *)data + done;

		if (!fits_copy(copy, part) || pread(elf->fd, at, part, offset + done) != part ||
		    (copy && pwrite(copy->fd, at, part, offset + done) != part)) {
			if (copy)
				copy->failed = true;
			return false;
		}
		if (copy)
			copy->bytes += part;
		helper_progress();
	}
	return true;
}

static bool read_range(const struct elf_file *elf, uint64_t offset, uint64_t size, size_t limit,
		       struct blob *blob)
{
	*blob = (struct blob){ 0 };
	if (size > limit || offset > elf->size || size > elf->size - offset ||
	    !fits_copy(elf->copy, size))
		return false;
	blob_alloc(blob, size);
	if (read_bytes(elf, blob->data, size, offset))
		return true;
	blob_free(blob);
	return false;
}

static Elf64_Phdr widen_segment(const Elf32_Phdr *p)
{
	return (Elf64_Phdr){ p->p_type,	 p->p_flags,  p->p_offset, p->p_vaddr,
			     p->p_paddr, p->p_filesz, p->p_memsz,  p->p_align };
}

static Elf64_Shdr widen_section(const Elf32_Shdr *s)
{
	return (Elf64_Shdr){ s->sh_name, s->sh_type, s->sh_flags, s->sh_addr,	   s->sh_offset,
			     s->sh_size, s->sh_link, s->sh_info,  s->sh_addralign, s->sh_entsize };
}

static void read_segments(struct elf_file *elf, uint64_t offset, size_t count)
{
	size_t size = elf->is32 ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
	struct blob raw;

	if (!read_range(elf, offset, count * size, MAX_SEGMENTS * size, &raw))
		return;
	elf->segments = xcalloc(count, sizeof(*elf->segments));
	elf->nr_segments = count;
	for (size_t i = 0; i < count; i++)
		elf->segments[i] = elf->is32 ? widen_segment((Elf32_Phdr *)raw.data + i) :
					       ((Elf64_Phdr *)raw.data)[i];
	blob_free(&raw);
}

static void read_sections(struct elf_file *elf, uint64_t offset, size_t count, size_t names)
{
	size_t size = elf->is32 ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
	struct blob raw;

	if (!read_range(elf, offset, count * size, MAX_SECTIONS * size, &raw))
		return;
	elf->sections = xcalloc(count, sizeof(*elf->sections));
	elf->nr_sections = count;
	for (size_t i = 0; i < count; i++)
		elf->sections[i] = elf->is32 ? widen_section((Elf32_Shdr *)raw.data + i) :
					       ((Elf64_Shdr *)raw.data)[i];
	blob_free(&raw);
	if (names < count)
		read_range(elf, elf->sections[names].sh_offset, elf->sections[names].sh_size,
			   MAX_SECTION_NAMES, &elf->names);
}

static void read_notes(struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t align)
{
	struct blob notes;
	Elf64_Nhdr note;

	if (elf->build_id.size || !read_range(elf, offset, size, MAX_NOTES, &notes))
		return;
	align = align == 8 ? 8 : 4;
	for (uint64_t at = 0; at + sizeof(note) <= notes.size;) {
		uint64_t name = at + sizeof(note), desc;

		memcpy(&note, notes.data + at, sizeof(note));
		desc = roundup(name + note.n_namesz, align);
		if (desc + note.n_descsz > notes.size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(notes.data + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			build_id_set(&elf->build_id, notes.data + desc, note.n_descsz);
			break;
		}
		at = roundup(desc + note.n_descsz, align);
	}
	blob_free(&notes);
}

static void read_build_id(struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section(elf, ".note.gnu.build-id");

	if (section)
		read_notes(elf, section->sh_offset, section->sh_size, section->sh_addralign);
	for (size_t i = 0; i < elf->nr_segments; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];

		if (segment->p_type == PT_NOTE)
			read_notes(elf, segment->p_offset, segment->p_filesz, segment->p_align);
	}
}

static bool read_headers(struct elf_file *elf)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} h;
	struct stat st;

	if (fstat(elf->fd, &st) || !read_bytes(elf, &h, sizeof(h), 0) ||
	    memcmp(h.wide.e_ident, ELFMAG, SELFMAG) || h.wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	elf->size = st.st_size;
	elf->is32 = h.wide.e_ident[EI_CLASS] == ELFCLASS32;
	elf->machine = h.wide.e_machine;
	if (elf->is32) {
		elf->entry = h.narrow.e_entry;
		read_segments(elf, h.narrow.e_phoff, h.narrow.e_phnum);
		read_sections(elf, h.narrow.e_shoff, h.narrow.e_shnum, h.narrow.e_shstrndx);
	} else {
		elf->entry = h.wide.e_entry;
		read_segments(elf, h.wide.e_phoff, h.wide.e_phnum);
		read_sections(elf, h.wide.e_shoff, h.wide.e_shnum, h.wide.e_shstrndx);
	}
	read_build_id(elf);
	return true;
}

bool elf_file_open(struct elf_file *elf, int fd)
{
	*elf = (struct elf_file){ .fd = fd };
	return read_headers(elf);
}

bool elf_is_other_file(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG);
}

bool elf_file_open_copying(struct elf_file *elf, int fd, struct elf_copy *copy, size_t room)
{
	*copy = (struct elf_copy){ .fd = memfd_create("elf", MFD_CLOEXEC), .room = room };
	*elf = (struct elf_file){ .fd = fd, .copy = copy };
	if (copy->fd < 0)
		return false;
	if (!read_headers(elf)) {
		close(copy->fd);
		return false;
	}
	copy->failed |= !!ftruncate(copy->fd, elf->size);
	return true;
}

void elf_file_close(struct elf_file *elf)
{
	free(elf->segments);
	free(elf->sections);
	blob_free(&elf->names);
}

const Elf64_Shdr *elf_file_section_at(const struct elf_file *elf, size_t index)
{
	if (index >= elf->nr_sections || elf->sections[index].sh_type == SHT_NOBITS ||
	    !elf->sections[index].sh_size)
		return NULL;
	return &elf->sections[index];
}

static const char *section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
	return section->sh_name < elf->names.size ? (char *)elf->names.data + section->sh_name : "";
}

const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name)
{
	for (size_t i = 0; i < elf->nr_sections; i++)
		if (!strcmp(section_name(elf, &elf->sections[i]), name))
			return elf_file_section_at(elf, i);
	return NULL;
}

const Elf64_Shdr *elf_file_debug_section(const struct elf_file *elf, const char *kind)
{
	char plain[32], packed[32];

	snprintf(plain, sizeof(plain), ".debug_%s", kind);
	snprintf(packed, sizeof(packed), ".zdebug_%s", kind);
	return elf_file_section(elf, plain) ?: elf_file_section(elf, packed);
}

static bool is_for_namer(const struct elf_file *elf, const Elf64_Shdr *section)
{
	/* Large, and of no use for names or lines. */
	static const char *const unused[] = { "debug_loc",     "debug_mac",   "debug_pub",
					      "debug_gnu_pub", "debug_names", "gdb_index" };
	const char *name = section_name(elf, section);

	if (section->sh_type == SHT_NOBITS || section->sh_offset > elf->size ||
	    section->sh_size > elf->size - section->sh_offset)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
		if (strstr(name, unused[i]))
			return false;
	return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM ||
	       section->sh_type == SHT_STRTAB || strstr(name, "debug") || !strcmp(name, ".comment");
}

uint64_t elf_file_debug_bytes(const struct elf_file *elf)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < elf->nr_sections; i++)
		if (is_for_namer(elf, &elf->sections[i]))
			bytes += MIN(elf->sections[i].sh_size, UINT64_MAX / MAX_SECTIONS);
	return bytes;
}

void elf_file_copy_debug(const struct elf_file *elf)
{
	void *buffer = xmalloc(CHUNK);

	for (size_t i = 0; i < elf->nr_sections; i++) {
		const Elf64_Shdr *section = &elf->sections[i];
		uint64_t size = is_for_namer(elf, section) ? section->sh_size : 0;

		for (uint64_t at = 0; at < size && !elf->copy->failed; at += CHUNK)
			read_bytes(elf, buffer, MIN(size - at, CHUNK), section->sh_offset + at);
	}
	free(buffer);
}

enum packing elf_file_packing(const struct elf_file *elf, const Elf64_Shdr *section)
{
	if (section->sh_flags & SHF_COMPRESSED)
		return elf->is32 ? PACKING_ELF32 : PACKING_ELF64;
	return strncmp(section_name(elf, section), ".zdebug", 7) ? PACKING_NONE : PACKING_ZDEBUG;
}

bool blob_unpack(struct blob *blob, const struct blob *packed, enum packing packing, size_t limit)
{
	/* ELF's header is three words, with the method in the first and the size in the second. */
	size_t word = packing == PACKING_ELF32 ? 4 : 8;
	size_t header = packing == PACKING_ZDEBUG ? ZDEBUG_HEADER_SIZE : 3 * word;
	uint32_t method;
	uLongf size;
	bool done;

	*blob = (struct blob){ 0 };
	if (packed->size <= header)
		return false;
	method = packing == PACKING_ZDEBUG ? ELFCOMPRESS_ZLIB : load_le(packed->data, 4);
	size = packing == PACKING_ZDEBUG ? be64toh(load_le(packed->data + 4, 8)) :
					   load_le(packed->data + word, word);
	if (size > limit)
		return false;
	blob_alloc(blob, size);
	if (method == COMPRESS_ZSTD)
		done = ZSTD_decompress(blob->data, size, packed->data + header,
				       packed->size - header) == size;
	else
		done = method == ELFCOMPRESS_ZLIB &&
		       !uncompress(blob->data, &size, packed->data + header,
				   packed->size - header) &&
		       size == blob->size;
	if (!done)
		blob_free(blob);
	return done;
}

bool elf_file_read_packed(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit,
			  struct blob *blob)
{
	*blob = (struct blob){ 0 };
	if (!section || !read_range(elf, section->sh_offset, section->sh_size, limit, blob))
		return false;
	blob->addr = section->sh_addr;
	return true;
}

bool elf_file_read_section(const struct elf_file *elf, const Elf64_Shdr *section, size_t limit,
			   struct blob *blob)
{
	struct blob packed;

	if (!elf_file_read_packed(elf, section, limit, blob))
		return false;
	if (elf_file_packing(elf, section) == PACKING_NONE)
		return true;
	packed = *blob;
	blob_unpack(blob, &packed, elf_file_packing(elf, section), limit);
	blob_free(&packed);
	return blob->data;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *elf, uint64_t addr)
{
	for (size_t i = 0; i < elf->nr_segments; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];

		if (segment->p_type == PT_LOAD && addr - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool elf_file_read_memory(const struct elf_file *elf, uint64_t addr, size_t size, struct blob *blob)
{
	const Elf64_Phdr *segment = elf_file_segment(elf, addr);

	*blob = (struct blob){ 0 };
	if (!segment ||
	    !read_range(elf, addr - segment->p_vaddr + segment->p_offset, size, size, blob))
		return false;
	blob->addr = addr;
	return true;
}

bool elf_file_has_code(const struct elf_file *elf)
{
	for (size_t i = 0; i < elf->nr_sections; i++)
		if (elf->sections[i].sh_flags & SHF_EXECINSTR)
			return elf->sections[i].sh_type != SHT_NOBITS;
	return elf->nr_segments;
}

bool elf_code_address(const Elf64_Phdr *segments, size_t count, uint64_t offset, uint64_t *addr)
{
	for (const Elf64_Phdr *p = segments; count--; p++) {
		if (p->p_type == PT_LOAD && (p->p_flags & PF_X) &&
		    offset - p->p_offset < p->p_filesz) {
			*addr = offset - p->p_offset + p->p_vaddr;
			return true;
		}
	}
	return false;
}

int elf_memory_fd(const void *data, size_t size)
{
	int fd = memfd_create("elf", MFD_CLOEXEC);

	if (fd < 0 || write(fd, data, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

void build_id_set(struct build_id *id, const void *bytes, size_t size)
{
	*id = (struct build_id){ 0 };
	if (size > sizeof(id->bytes))
		return;
	id->size = size;
	memcpy(id->bytes, bytes, size);
}

char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = 0;
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
