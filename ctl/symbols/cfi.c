// SPDX-License-Identifier: GPL-2.0-only
/* libdw splits the table into entries, but does not tell where a function starts. */
#include <dwarf.h>

#include "symbols/cfi.h"

#define MAX_TABLE (48 << 20)

/* What every linker starts .eh_frame_hdr with: a version and three encodings. */
static const uint8_t usual_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
#define HEADER_SIZE 12

static int64_t extend_sign(uint64_t value, ptrdiff_t bits)
{
	int spare = (int)MAX(64 - bits, 0);

	return (int64_t)(value << spare) >> spare;
}

bool cfi_read_signed_leb(const uint8_t **p, const uint8_t *end, int64_t *value)
{
	const uint8_t *start = *p;
	uint64_t bits;
	bool ok = cfi_read_leb(p, end, &bits);

	*value = ok ? extend_sign(bits, 7 * (*p - start)) : 0;
	return ok;
}

bool cfi_read_number(const uint8_t **p, const uint8_t *end, int size, bool is_signed,
		     uint64_t *value)
{
	if (!size || end - *p < size)
		return false;
	*value = load_le(*p, size);
	if (is_signed)
		*value = extend_sign(*value, 8L * size);
	*p += size;
	return true;
}

static bool read_pointer(const struct cfi *cfi, uint8_t encoding, const uint8_t **p,
			 const uint8_t *end, uint64_t *value)
{
	static const uint8_t
		sizes[8] = { [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8 };
	int size = encoding & 7 ? sizes[encoding & 7] : cfi->is32 ? 4 : 8;
	uint64_t place = cfi->frames.addr + (*p - cfi->frames.data);

	if ((encoding & 0x70) > DW_EH_PE_pcrel ||
	    !cfi_read_number(p, end, size, encoding & DW_EH_PE_signed, value))
		return false;
	if (encoding & DW_EH_PE_pcrel)
		*value += place;
	return true;
}

/* 0 for an entry, 1 at the end, -1 for a bad one. */
static int read_entry(const struct cfi *cfi, uint64_t offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	const unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = cfi->is32 ? ELFCLASS32 : ELFCLASS64,
		[EI_DATA] = ELFDATA2LSB,
	};
	Elf_Data data = { .d_buf = cfi->frames.data, .d_size = cfi->frames.size };

	if (offset >= cfi->frames.size)
		return 1;
	return dwarf_next_cfi(ident, &data, cfi->is_eh_frame, offset, next, entry);
}

/* Finds how the FDE's addresses are encoded, and whether it is a signal frame. */
static bool read_augmentation(const struct cfi *cfi, struct fde *fde, uint8_t *encoding)
{
	const char *letter = fde->cie.augmentation;
	const uint8_t *p = fde->cie.augmentation_data, *end;
	uint64_t ignored;

	*encoding = DW_EH_PE_absptr;
	fde->is_signal = strchr(letter, 'S');
	if (*letter != 'z')
		return !*letter || !strcmp(letter, "S");
	end = p + fde->cie.augmentation_data_size;
	for (letter++; *letter; letter++) {
		uint8_t byte;

		if (!strchr("LPR", *letter))
			continue;
		if (p >= end)
			return false;
		byte = *p++;
		if (*letter == 'R')
			*encoding = byte;
		if (*letter == 'P' && !read_pointer(cfi, byte & 0x0f, &p, end, &ignored))
			return false;
	}
	return true;
}

static bool read_fde(const struct cfi *cfi, const Dwarf_FDE *raw, struct fde *fde)
{
	const uint8_t *p = raw->start;
	Dwarf_CFI_Entry entry;
	uint64_t skipped = 0;
	uint8_t encoding;
	Dwarf_Off next;

	if (read_entry(cfi, raw->CIE_pointer, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return false;
	fde->cie = entry.cie;
	if (!read_augmentation(cfi, fde, &encoding) ||
	    !read_pointer(cfi, encoding, &p, raw->end, &fde->start) ||
	    !read_pointer(cfi, encoding & 0x0f, &p, raw->end, &fde->size))
		return false;
	if (fde->cie.augmentation[0] == 'z' &&
	    (!cfi_read_leb(&p, raw->end, &skipped) || skipped > (uint64_t)(raw->end - p)))
		return false;
	fde->program = p + skipped;
	fde->program_end = raw->end;
	return true;
}

static int compare_entries(const void *a, const void *b)
{
	const struct cfi_entry *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

void cfi_index(struct cfi *cfi)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	struct fde fde;

	for (Dwarf_Off at = 0; !read_entry(cfi, at, &next, &entry) && next > at; at = next) {
		/* The linker leaves what it discarded at address 0. */
		if (dwarf_cfi_cie_p(&entry) || !read_fde(cfi, &entry.fde, &fde) || !fde.start ||
		    !fde.size)
			continue;
		*array_push(&cfi->index) = (struct cfi_entry){ fde.start - cfi->base, at };
	}
	if (cfi->index.n)
		qsort(cfi->index.v, cfi->index.n, sizeof(struct cfi_entry), compare_entries);
}

static void index_by_scanning(struct cfi *cfi, const struct elf_file *elf)
{
	for (size_t i = 0; i < elf->nr_segments && !cfi->base; i++)
		if (elf->segments[i].p_type == PT_LOAD)
			cfi->base = elf->segments[i].p_vaddr;
	cfi_index(cfi);
}

static void index_by_header(struct cfi *cfi, const struct blob *header)
{
	size_t count = MIN(load_le(header->data + 8, 4),
			   (header->size - HEADER_SIZE) / sizeof(struct cfi_entry));

	cfi->base = header->addr;
	array_append(&cfi->index, header->data + HEADER_SIZE, count);
	for (size_t i = 0; i < count; i++)
		cfi->index.v[i].offset += header->addr - cfi->frames.addr;
}

static bool read_header(const struct elf_file *elf, struct blob *header)
{
	for (size_t i = 0; i < elf->nr_segments; i++) {
		const Elf64_Phdr *p = &elf->segments[i];

		if (p->p_type == PT_GNU_EH_FRAME && p->p_filesz <= MAX_TABLE)
			return elf_file_read_memory(elf, p->p_vaddr, p->p_filesz, header) &&
			       header->size >= HEADER_SIZE &&
			       !memcmp(header->data, usual_header, sizeof(usual_header));
	}
	return false;
}

/* Without section headers, all that is known is where the table starts. */
static void read_unsized(struct cfi *cfi, const struct elf_file *elf, const struct blob *header)
{
	uint64_t addr = header->addr + 4 + (int32_t)load_le(header->data + 4, 4);
	const Elf64_Phdr *p = elf_file_segment(elf, addr);

	if (p)
		elf_file_read_memory(elf, addr, MIN(p->p_filesz - (addr - p->p_vaddr), MAX_TABLE),
				     &cfi->frames);
}

void cfi_load_eh_frame(struct cfi *cfi, const struct elf_file *elf)
{
	const Elf64_Shdr *section = elf_file_section(elf, ".eh_frame");
	struct blob header = { 0 };
	bool indexed = read_header(elf, &header);

	*cfi = (struct cfi){ .is_eh_frame = true, .is32 = elf->is32 };
	if (section)
		elf_file_read_section(elf, section, MAX_TABLE, &cfi->frames);
	else if (indexed)
		read_unsized(cfi, elf, &header);
	if (indexed && cfi->frames.size)
		index_by_header(cfi, &header);
	else
		index_by_scanning(cfi, elf);
	blob_free(&header);
}

void cfi_load_debug_frame(struct cfi *cfi, const struct elf_file *elf)
{
	*cfi = (struct cfi){ .is32 = elf->is32 };
	if (elf_file_read_section(elf, elf_file_debug_section(elf, "frame"), MAX_TABLE,
				  &cfi->frames))
		index_by_scanning(cfi, elf);
}

void cfi_free(struct cfi *cfi)
{
	blob_free(&cfi->frames);
	array_free(&cfi->index);
}

bool cfi_find_before(const struct cfi *cfi, uint64_t addr, struct fde *fde)
{
	size_t low = 0, high = cfi->index.n;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (cfi->index.v[middle].start <= (int64_t)(addr - cfi->base))
			low = middle + 1;
		else
			high = middle;
	}
	return low && !read_entry(cfi, cfi->index.v[low - 1].offset, &next, &entry) &&
	       !dwarf_cfi_cie_p(&entry) && read_fde(cfi, &entry.fde, fde);
}

bool cfi_find(const struct cfi *cfi, uint64_t addr, struct fde *fde)
{
	return cfi_find_before(cfi, addr, fde) && addr - fde->start < fde->size;
}
