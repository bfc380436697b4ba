// SPDX-License-Identifier: GPL-2.0-only
#include "symbols/symtab.h"

/* How many symbols before an address are tried: aliases, and labels within a function. */
#define LOOK_BACK   32
#define MAX_COMMENT 4096

bool symtab_entry(const struct elf_file *elf, const struct blob *entries, size_t index,
		  Elf64_Sym *sym)
{
	const Elf32_Sym *s;

	if (index >= entries->size / (elf->is32 ? sizeof(*s) : sizeof(*sym)))
		return false;
	if (!elf->is32) {
		*sym = ((const Elf64_Sym *)entries->data)[index];
		return true;
	}
	s = (const Elf32_Sym *)entries->data + index;
	*sym = (Elf64_Sym){ s->st_name,	 s->st_info,  s->st_other,
			    s->st_shndx, s->st_value, s->st_size };
	return true;
}

static bool is_function(const struct elf_file *elf, const Elf64_Sym *sym)
{
	int type = ELF64_ST_TYPE(sym->st_info);

	if (sym->st_shndx >= elf->nr_sections || sym->st_size > UINT32_MAX ||
	    !(elf->sections[sym->st_shndx].sh_flags & SHF_EXECINSTR))
		return false;
	/* Assembly often leaves the type out. Its local labels have no size either. */
	if (type == STT_NOTYPE)
		return sym->st_size || ELF64_ST_BIND(sym->st_info) != STB_LOCAL;
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

/* One that a lock may be in. C++ has many tables of virtual functions, which it may not. */
static bool is_variable(const struct elf_file *elf, const Elf64_Sym *sym, const char *name)
{
	return ELF64_ST_TYPE(sym->st_info) == STT_OBJECT && sym->st_shndx < elf->nr_sections &&
	       (elf->sections[sym->st_shndx].sh_flags & (SHF_WRITE | SHF_EXECINSTR)) == SHF_WRITE &&
	       sym->st_size >= sizeof(int) && sym->st_size <= UINT32_MAX && strncmp(name, "_ZT", 3);
}

static bool is_mold_stub(const char *name)
{
	const char *suffix = strrchr(name, '$');

	return suffix && (!strcmp(suffix, "$plt") || !strcmp(suffix, "$pltgot"));
}

void symtab_keep(struct symtab *table, const struct blob *strings)
{
	array_add(&table->strings, strings->data);
	table->bytes += strings->size;
}

static bool load_section(struct symtab *table, const struct elf_file *elf,
			 const Elf64_Shdr *section, size_t limit)
{
	const Elf64_Shdr *linked = elf_file_section_at(elf, section->sh_link);
	struct blob entries, strings;
	Elf64_Sym sym;

	if (section->sh_size > limit || (linked && linked->sh_size > limit))
		return false;
	if (!elf_file_read_section(elf, linked, limit, &strings))
		return true;
	symtab_keep(table, &strings);
	elf_file_read_section(elf, section, limit, &entries);
	for (size_t i = 0; symtab_entry(elf, &entries, i, &sym); i++) {
		const char *name = (char *)strings.data + MIN(sym.st_name, strings.size);
		bool variable = is_variable(elf, &sym, name);

		/* mold's names for PLT stubs are left to plt.c, which names them as any linker's. */
		if (!*name || !(variable || is_function(elf, &sym)) ||
		    (ELF64_ST_BIND(sym.st_info) == STB_LOCAL && is_mold_stub(name)))
			continue;
		*array_push(&table->symbols) = (struct symbol){
			.start = sym.st_value,
			.size = sym.st_size,
			.binding = ELF64_ST_BIND(sym.st_info),
			.is_variable = variable,
			.name = name,
		};
		table->bytes += sizeof(struct symbol);
	}
	blob_free(&entries);
	return true;
}

/* A radix sort: qsort() would be most of the cost of loading a binary. */
void symtab_sort(struct symtab *table)
{
	size_t count = table->symbols.n;
	uint64_t varying = 0;

	for (size_t i = 1; i < count; i++)
		varying |= table->symbols.v[i].start ^ table->symbols.v[0].start;
	for (int shift = 0; shift < 64 && varying >> shift; shift += 8) {
		struct symbol *from = table->symbols.v, *to = xmalloc(count * sizeof(*to));
		size_t next[UINT8_MAX + 2] = { 0 };

		for (size_t i = 0; i < count; i++)
			next[(uint8_t)(from[i].start >> shift) + 1]++;
		for (size_t digit = 1; digit <= UINT8_MAX; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[next[(uint8_t)(from[i].start >> shift)]++] = from[i];
		free(from);
		table->symbols.v = to;
		table->symbols.cap = count;
	}
}

static bool linker_can_fold(const struct elf_file *elf)
{
	struct blob comment;
	bool can = elf_file_section(elf, ".note.gnu.gold-version");

	if (elf_file_read_section(elf, elf_file_section(elf, ".comment"), MAX_COMMENT, &comment))
		can |= memmem(comment.data, comment.size, "LLD ", 4) ||
		       memmem(comment.data, comment.size, "mold ", 5);
	blob_free(&comment);
	return can;
}

bool symtab_load(struct symtab *table, const struct elf_file *elf, size_t limit)
{
	const Elf64_Shdr *full = elf_file_section(elf, ".symtab");
	const Elf64_Shdr *exported = elf_file_section(elf, ".dynsym");
	bool complete = !full || load_section(table, elf, full, limit);

	/* .symtab repeats .dynsym, unless it was pruned. */
	if (exported && (!full || !complete || full->sh_size < exported->sh_size))
		complete &= load_section(table, elf, exported, limit);
	table->linker_can_fold |= linker_can_fold(elf);
	symtab_sort(table);
	return complete;
}

void symtab_free(struct symtab *table)
{
	for (size_t i = 0; i < table->strings.n; i++)
		free(table->strings.v[i]);
	array_free(&table->strings);
	array_free(&table->symbols);
	table->bytes = 0;
}

/* Lower is better: a function before a bare label, an exported name, the one that programs call. */
static uint64_t alias_rank(const struct symbol *symbol)
{
	return (uint64_t)!symbol->size << 61 | (uint64_t)(symbol->binding == STB_LOCAL) << 60 |
	       (uint64_t)MIN(strspn(symbol->name, "_"), 3) << 56 |
	       (uint64_t)(symbol->binding == STB_WEAK) << 52 | strcspn(symbol->name, "@");
}

static bool is_better(const struct symbol *a, const struct symbol *b)
{
	uint64_t x = alias_rank(a), y = alias_rank(b);

	return x != y ? x < y : strcmp(a->name, b->name) < 0;
}

const struct symbol *symtab_find(const struct symtab *table, uint64_t addr, uint64_t function_start)
{
	const struct symbol *best = NULL;
	size_t low = 0, high = table->symbols.n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->symbols.v[middle].start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= MIN(low, LOOK_BACK); back++) {
		const struct symbol *symbol = &table->symbols.v[low - back];

		if (best && symbol->start != best->start)
			break;
		if (symbol->size ? addr - symbol->start >= symbol->size :
				   symbol->start != function_start)
			continue;
		if (!best || is_better(symbol, best))
			best = symbol;
	}
	return best;
}

const struct symbol *symtab_named(const struct symtab *table, const char *name)
{
	for (size_t i = 0; i < table->symbols.n; i++) {
		const struct symbol *symbol = &table->symbols.v[i];

		if (symbol->name[0] == name[0] && !symbol->is_plt && !symbol->is_variable &&
		    !strcmp(symbol->name, name))
			return symbol;
	}
	return NULL;
}
