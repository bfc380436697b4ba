// SPDX-License-Identifier: GPL-2.0-only
/* Decodes Go's table. The layouts are those of runtime/symtab.go and runtime/runtime2.go. */
#include <stdio.h>

#include "symbols/go_table.h"

#define HEADER_SIZE 72
/* Far more than the largest function has. It bounds the time that a crafted table can take. */
#define MAX_RUNS  65536
#define MAX_TREES (64 << 20)
/* A tree does not say how long it is, so this much is read after the start of the last. */
#define LAST_TREE (128 << 10)

/* In a function's record. Go 1.20 added a word before its last four bytes. */
enum {
	FUNC_NAME = 4,
	FUNC_FRAME_SIZES = 16,
	FUNC_FILES = 20,
	FUNC_LINES = 24,
	FUNC_NR_TABLES = 28,
	FUNC_UNIT = 32,
};

#define TABLE_INLINED	 2
#define DATA_INLINE_TREE 3
#define NONE		 UINT32_MAX

/* One of the functions at an address, which has several if some were inlined. */
struct go_call {
	const char *name;
	uint64_t addr; /* has the file and the line */
	bool is_wrapper;
};

/* NONE outside the part. */
static uint32_t word_at(const struct go_table *t, struct go_part part, uint64_t at)
{
	return at + 4 <= part.size ? load_le(t->bytes.data + part.start + at, 4) : NONE;
}

/* NULL unless a string starts there. The blob ends in a NUL. */
static const char *string_at(const struct go_table *t, struct go_part part, uint32_t at)
{
	const char *strings = (const char *)t->bytes.data + part.start;

	return at < part.size && (!at || !strings[at - 1]) && strings[at] ? strings + at : NULL;
}

static uint32_t field(const struct go_table *t, const struct go_function *f, uint64_t at)
{
	return word_at(t, t->functions, f->record + at);
}

static uint32_t fixed_size(const struct go_table *t)
{
	return t->magic == GO_MAGIC_1_18 ? 40 : 44;
}

/* The bytes are the function's ID, its flags, padding, and how many data it has. */
static uint32_t last_field(const struct go_table *t, const struct go_function *f)
{
	return field(t, f, fixed_size(t) - 4);
}

static uint32_t inline_tree(const struct go_table *t, const struct go_function *f)
{
	if (last_field(t, f) >> 24 <= DATA_INLINE_TREE)
		return NONE;
	return field(t, f,
		     fixed_size(t) +
			     4 * ((uint64_t)field(t, f, FUNC_NR_TABLES) + DATA_INLINE_TREE));
}

/* The functions start with an index: pairs of an entry and a record, and then the end. */
static uint32_t entry_of(const struct go_table *t, uint64_t index)
{
	return word_at(t, t->functions, 8 * index);
}

static bool function_of(const struct go_table *t, uint64_t index, struct go_function *f)
{
	uint32_t entry = entry_of(t, index), next = entry_of(t, index + 1);

	f->record = word_at(t, t->functions, 8 * index + 4);
	f->start = t->text + entry;
	f->size = next - entry;
	f->name = string_at(t, t->names, field(t, f, FUNC_NAME));
	f->flags = last_field(t, f) >> 8;
	/* C code that Go's own linker took in is listed too, without frame sizes. */
	return entry < next && f->name && field(t, f, 0) == entry && last_field(t, f) != NONE &&
	       field(t, f, FUNC_FRAME_SIZES);
}

static bool is_wrapper(const struct go_table *t, const struct go_function *f)
{
	return t->wrapper_id && (uint8_t)last_field(t, f) == t->wrapper_id;
}

bool go_function_at(const struct go_table *t, uint64_t addr, struct go_function *f)
{
	uint32_t low = 0, high = t->nr_functions;

	if (addr - t->text >= t->text_size)
		return false;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (entry_of(t, middle) <= addr - t->text)
			low = middle;
		else
			high = middle;
	}
	return function_of(t, low, f) && addr - f->start < f->size;
}

bool go_function_named(const struct go_table *t, const char *name, struct go_function *f)
{
	for (uint32_t i = 0; i < t->nr_functions; i++)
		if (function_of(t, i, f) && !is_wrapper(t, f) && !strcmp(f->name, name))
			return true;
	return false;
}

static bool read_varint(const struct go_table *t, uint32_t *at, uint32_t *number)
{
	*number = 0;
	for (int shift = 0; shift < 32 && *at < t->values.size; shift += 7) {
		uint8_t byte = t->bytes.data[t->values.start + (*at)++];

		*number |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

/* A table of values is pairs of varints: a change of the value, zigzagged, and a run's length. */
static bool find_run(const struct go_table *t, const struct go_function *f, uint32_t at,
		     uint64_t addr, struct go_run *run)
{
	uint32_t value = -1, change, length;

	run->end = f->start;
	for (int i = 0; at && i < MAX_RUNS; i++) {
		if (!read_varint(t, &at, &change) || (i && !change) ||
		    !read_varint(t, &at, &length))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		run->value = value;
		run->end += (uint64_t)length * t->quantum;
		if (addr < run->end)
			return true;
	}
	return false;
}

/* -1 if there is none. */
static int32_t value_at(const struct go_table *t, const struct go_function *f, uint32_t table,
			uint64_t addr)
{
	struct go_run run;

	return find_run(t, f, table, addr, &run) ? run.value : -1;
}

bool go_frame_size(const struct go_table *t, const struct go_function *f, uint64_t addr,
		   struct go_run *size)
{
	return find_run(t, f, field(t, f, FUNC_FRAME_SIZES), addr, size);
}

/* Reads a node of the inline tree, and moves addr to the place of that call in its caller. */
static bool read_inlined(const struct go_table *t, const struct go_function *f, uint32_t index,
			 struct go_call *call, uint64_t *addr)
{
	bool is_old = t->magic == GO_MAGIC_1_18;
	size_t size = is_old ? 20 : 16;
	uint64_t at = t->data + inline_tree(t, f) + index * size - t->inline_trees.addr, parent;
	const uint8_t *node;

	if (at > t->inline_trees.size || t->inline_trees.size - at < size)
		return false;
	node = t->inline_trees.data + at;
	call->name = string_at(t, t->names, load_le(node + (is_old ? 12 : 4), 4));
	call->is_wrapper = t->wrapper_id && node[is_old ? 2 : 0] == t->wrapper_id;
	call->addr = *addr;
	parent = load_le(node + (is_old ? 16 : 8), 4);
	*addr = f->start + parent;
	return call->name && parent < f->size;
}

/* Innermost first. Returns how many there are, or 0 if the tree is damaged. */
static size_t find_calls(const struct go_table *t, const struct go_function *f, uint64_t addr,
			 struct go_call calls[NAME_MAX_FUNCTIONS])
{
	uint32_t table = field(t, f, FUNC_NR_TABLES) > TABLE_INLINED ?
				 field(t, f, fixed_size(t) + 4 * TABLE_INLINED) :
				 0;

	for (size_t n = 0; n < NAME_MAX_FUNCTIONS; n++) {
		int32_t index = value_at(t, f, table, addr);

		if (index < 0) {
			calls[n] = (struct go_call){ f->name, addr, is_wrapper(t, f) };
			return n + 1;
		}
		if (!read_inlined(t, f, index, &calls[n], &addr))
			break;
	}
	return 0;
}

bool go_is_wrapper(const struct go_table *t, const struct go_function *f, uint64_t addr)
{
	struct go_call calls[NAME_MAX_FUNCTIONS];
	size_t n = is_wrapper(t, f) ? find_calls(t, f, addr, calls) : 0;

	for (size_t i = 0; i < n; i++)
		if (!calls[i].is_wrapper)
			return false;
	return n;
}

/* Go prints "[...]" for the shapes of a generic function. */
static const char *printed_name(char text[NAME_MAX_TEXT], const char *name)
{
	size_t length = strnlen(name, KPROF_MAX_RECORD);
	const char *open = memchr(name, '[', length), *close = memrchr(name, ']', length);

	if (!open || !close || close < open)
		return name;
	snprintf(text, NAME_MAX_TEXT, "%.*s[...]%.*s", (int)(open - name), name,
		 (int)(name + length - close - 1), close + 1);
	return text;
}

static void add_source(const struct go_table *t, const struct go_function *f, uint64_t addr,
		       struct function *out)
{
	int32_t file = value_at(t, f, field(t, f, FUNC_FILES), addr);
	int32_t line = value_at(t, f, field(t, f, FUNC_LINES), addr);

	if (file < 0 || line < 0)
		return;
	out->file = string_at(t, t->files,
			      word_at(t, t->units, 4 * ((uint64_t)field(t, f, FUNC_UNIT) + file)));
	out->line = line;
}

struct kprof_name *go_name(const struct go_table *t, const struct go_function *f, uint64_t addr,
			   uint64_t start)
{
	struct function functions[NAME_MAX_FUNCTIONS] = { 0 };
	char texts[NAME_MAX_FUNCTIONS][NAME_MAX_TEXT];
	struct go_call calls[NAME_MAX_FUNCTIONS];
	size_t count = find_calls(t, f, addr, calls), kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (calls[i].is_wrapper && (kept || i + 1 < count))
			continue;
		functions[kept].name = printed_name(texts[kept], calls[i].name);
		add_source(t, f, calls[i].addr, &functions[kept++]);
	}
	/* Without the tree, the line may be that of another function. */
	if (!kept)
		functions[kept++].name = printed_name(texts[0], f->name);
	return name_new(start, functions, kept);
}

/* The IDs of special functions vary from release to release, but that of wrappers is the last. */
static void study_functions(struct go_table *t, const struct elf_file *elf)
{
	uint64_t first = NONE, last = 0, size;
	const Elf64_Phdr *segment;
	struct go_function f;

	for (uint32_t i = 0; i < t->nr_functions; i++) {
		if (!function_of(t, i, &f))
			continue;
		t->wrapper_id = MAX(t->wrapper_id, (uint8_t)last_field(t, &f));
		if (inline_tree(t, &f) == NONE)
			continue;
		first = MIN(first, inline_tree(t, &f));
		last = MAX(last, inline_tree(t, &f));
	}
	segment = first == NONE ? NULL : elf_file_segment(elf, t->data + first);
	if (!segment)
		return;
	size = MIN(last - first + LAST_TREE,
		   segment->p_vaddr + segment->p_filesz - t->data - first);
	elf_file_read_memory(elf, t->data + first, MIN(size, MAX_TREES), &t->inline_trees);
}

bool go_table_parse(struct go_table *t, const struct elf_file *elf)
{
	struct go_part *parts[] = { &t->names, &t->units, &t->files, &t->values, &t->functions };
	const uint8_t *header = t->bytes.data;
	uint64_t end = t->bytes.size, count;

	if (end < HEADER_SIZE || end > INT32_MAX)
		return false;
	t->magic = load_le(header, 4);
	t->quantum = header[6];
	if ((t->magic != GO_MAGIC_1_18 && t->magic != GO_MAGIC_1_20) || header[7] != 8)
		return false;
	for (size_t i = ARRAY_SIZE(parts); i--;) {
		uint64_t start = load_le(header + 32 + 8 * i, 8);

		if (start > end)
			return false;
		*parts[i] = (struct go_part){ start, end - start };
		end = start;
	}
	count = load_le(header + 8, 8);
	if (!count || count >= t->functions.size / 8)
		return false;
	t->nr_functions = count;
	study_functions(t, elf);
	return true;
}

void go_table_free(struct go_table *t)
{
	blob_free(&t->bytes);
	blob_free(&t->inline_trees);
	*t = (struct go_table){ 0 };
}
