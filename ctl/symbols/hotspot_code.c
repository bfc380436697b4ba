// SPDX-License-Identifier: GPL-2.0-only
/* Reads methods and blobs of machine code, and lays them out as a struct hotspot_code. */
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbols/hotspot.h"
#include "symbols/name.h"
#include "util/map.h"

#define MAX_BLOB       (16 << 20)
#define MAX_LINE_TABLE (1 << 19)
#define MAX_INLINED    256
#define MAX_SCOPES     (1 << 18)
#define MAX_SYMBOL     (NAME_MAX_TEXT / 2)

#define TAG_UTF8      1
#define FREE_SEGMENT  0xff
#define HAS_LINES     1
#define NOT_INSTALLED 0xff
#define NO_BCI	      UINT32_MAX

struct line {
	uint32_t bci, line;
};

struct method {
	uint64_t body, identity;
	uint32_t name, file, code_size;

	ARRAY(struct line) lines; /* by bci */
};

struct reader {
	const struct hotspot *vm;
	struct memory *m;
	struct hotspot_code head;
	uint8_t *bytes;
	struct map methods; /* by address */
	struct map known_scopes; /* an offset in scope_data, to the scope + 1 */
	struct hotspot_stream scope_data;
	uint64_t metadata;

	ARRAY(struct hotspot_site) sites;
	ARRAY(struct hotspot_scope) scopes;
	ARRAY(char) strings;
};

static uint64_t get(struct reader *r, uint64_t base, enum hotspot_key key, size_t size)
{
	return memory_number(r->m, base + r->vm->at[key], size);
}

static uint32_t add_string(struct reader *r, const char *text)
{
	array_append(&r->strings, text, strlen(text) + 1);
	return r->strings.n - strlen(text) - 1;
}

/* UNSIGNED5, which from JDK 20 on has no zero byte. */
uint32_t hotspot_stream_next(struct hotspot_stream *s)
{
	uint32_t excluded = s->major >= 20, sum = 0;

	for (int i = 0; i < 5 && s->at < s->end; i++) {
		uint32_t byte = *s->at++;

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t next_signed(struct hotspot_stream *s)
{
	uint32_t value = hotspot_stream_next(s);

	return value >> 1 ^ -(value & 1);
}

void hotspot_utf8(char *to, size_t size, const uint16_t *units, size_t count)
{
	for (size_t i = 0; i < count && size > 4; i++) {
		uint32_t c = units[i];
		int more;

		if (c >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
			c = 0x10000 + ((c & 0x3ff) << 10 | (units[++i] & 0x3ff));
		more = (c > 0x7f) + (c > 0x7ff) + (c > 0xffff);
		size -= more + 1;
		*to++ = (char)(more ? 0xff80 >> more | c >> 6 * more : c);
		while (more--)
			*to++ = (char)(0x80 | (c >> 6 * more & 0x3f));
	}
	*to = '\0';
}

/* Symbols are in Java's own UTF-8, which encodes each half of a surrogate pair by itself. */
static char *symbol_string(const struct hotspot *vm, struct memory *m, uint64_t symbol, char *to,
			   size_t size)
{
	size_t length = memory_number(m, symbol + vm->at[HS_SYMBOL_LENGTH], 2), count = 0;
	uint16_t units[MAX_SYMBOL];
	uint8_t text[MAX_SYMBOL];

	length = MIN(length, sizeof(text));
	memory_read(m, text, symbol + vm->at[HS_SYMBOL_BODY], length);
	for (size_t i = 0; i < length; i++)
		if (text[i] >> 6 == 2 && count)
			units[count - 1] = units[count - 1] << 6 | (text[i] & 0x3f);
		else
			units[count++] = text[i] & (text[i] < 0x80 ? 0x7f : 0x1f);
	hotspot_utf8(to, size, units, count);
	return to;
}

char *hotspot_pool_string(const struct hotspot *vm, struct memory *m, uint64_t pool, uint32_t index,
			  char *to, size_t size)
{
	uint64_t tags = memory_word(m, pool + vm->at[HS_POOL_TAGS]);

	*to = '\0';
	if (index < memory_number(m, tags, 4) && memory_number(m, tags + 4 + index, 1) == TAG_UTF8)
		symbol_string(vm, m, memory_word(m, pool + vm->at[HS_POOL_SIZE] + 8ULL * index), to,
			      size);
	return to;
}

static int compare_lines(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	return (x->bci > y->bci) - (x->bci < y->bci);
}

static void read_lines(struct reader *r, struct method *method)
{
	uint64_t used = r->vm->at[HS_CONST_SIZE] + method->code_size;
	uint64_t size = get(r, method->body, HS_CONST_LENGTH, 4) * 8 - used;
	struct hotspot_stream s = { .major = r->vm->major };
	struct line line = { 0 };
	uint8_t *table;

	if (!(get(r, method->body, HS_CONST_FLAGS, 2) & HAS_LINES))
		return;
	size = MIN(size, MAX_LINE_TABLE);
	table = memory_copy(r->m, method->body + used, size, MAX_LINE_TABLE);
	if (!table)
		return;
	for (s.at = table, s.end = table + size; s.at < s.end && *s.at;) {
		uint8_t both = *s.at++;

		line.bci += both == 0xff ? next_signed(&s) : both >> 3;
		line.line += both == 0xff ? next_signed(&s) : both & 7;
		array_add(&method->lines, line);
	}
	if (method->lines.n)
		qsort(method->lines.v, method->lines.n, sizeof(line), compare_lines);
	free(table);
}

/* All but its lines. The identity stays 0 if this is no method. */
static void read_method(struct reader *r, uint64_t addr, struct method *method)
{
	char klass[MAX_SYMBOL], own[MAX_SYMBOL], source[MAX_SYMBOL], *hidden;
	char text[2 * MAX_SYMBOL];
	uint64_t body = get(r, addr, HS_METHOD_CONST, 8), pool = get(r, body, HS_CONST_POOL, 8);
	uint64_t holder = get(r, pool, HS_POOL_HOLDER, 8), name = get(r, holder, HS_KLASS_NAME, 8);
	/* A symbol starts with its count of references, and then two bytes that are random. */
	uint64_t parts[] = { body,
			     pool,
			     holder,
			     name,
			     memory_number(r->m, name + 2, 2),
			     get(r, holder, HS_KLASS_LOADER, 8) };
	const char *package_end;

	symbol_string(r->vm, r->m, name, klass, sizeof(klass));
	hotspot_pool_string(r->vm, r->m, pool, get(r, body, HS_CONST_NAME, 2), own, sizeof(own));
	hotspot_pool_string(r->vm, r->m, pool, get(r, pool, HS_POOL_SOURCE, 2), source,
			    sizeof(source));
	method->body = body;
	method->code_size = get(r, body, HS_CONST_CODE_SIZE, 2);
	if (r->m->failed || !*klass || !*own)
		return;

	/* A hidden class has its address in its name, which would differ from run to run. */
	hidden = strstr(klass, "+0x");
	if (hidden)
		*hidden = '\0';
	package_end = strrchr(klass, '/');
	snprintf(text, sizeof(text), "%.*s%s", package_end ? (int)(package_end + 1 - klass) : 0,
		 klass, source);
	method->file = *source ? add_string(r, text) : 0;
	for (char *slash = klass; (slash = strchr(slash, '/'));)
		*slash = '.';
	snprintf(text, sizeof(text), "%s.%s", klass, own);
	method->name = add_string(r, text);
	method->identity =
		XXH3_64bits_withSeed(text, strlen(text), XXH3_64bits(parts, sizeof(parts))) | 1;
}

static struct method *method_at(struct reader *r, uint64_t addr)
{
	struct map_entry *entry = map_at(&r->methods, addr);

	if (!entry->ptr) {
		entry->ptr = xcalloc(1, sizeof(struct method));
		read_method(r, addr, entry->ptr);
	}
	r->m->failed |= !((struct method *)entry->ptr)->identity;
	return entry->ptr;
}

static uint32_t add_scope(struct reader *r, uint32_t caller, struct method *method, uint32_t bci)
{
	struct hotspot_scope scope = { caller, method->name, method->file, 0 };
	size_t low = 0, high;

	if (bci != NO_BCI && !method->lines.n)
		read_lines(r, method);
	for (high = bci == NO_BCI ? 0 : method->lines.n; low < high;) {
		size_t middle = (low + high) / 2;

		if (method->lines.v[middle].bci <= bci)
			low = middle + 1;
		else
			high = middle;
	}
	scope.line = low ? method->lines.v[low - 1].line : 0;
	array_add(&r->scopes, scope);
	return r->scopes.n - 1;
}

static void read_bytecode(struct reader *r, struct method *method)
{
	r->head.kind = HOTSPOT_BYTECODE;
	r->head.start = method->body + r->vm->at[HS_CONST_SIZE];
	r->head.length = method->code_size;
	add_scope(r, 0, method, NO_BCI);
	read_lines(r, method);
	for (size_t i = 0; i < method->lines.n; i++) {
		struct hotspot_site site = {
			i + 1 < method->lines.n ? method->lines.v[i + 1].bci : method->code_size,
			add_scope(r, 0, method, method->lines.v[i].bci),
		};

		array_add(&r->sites, site);
	}
}

/* Returns the scope + 1, or 0 for the caller of the outermost. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static uint32_t read_scope(struct reader *r, uint32_t offset, int depth)
{
	struct hotspot_stream s = r->scope_data;
	uint32_t caller, index, bci, scope = map_get(&r->known_scopes, offset);

	if (!offset || scope)
		return scope;
	r->m->failed |= offset >= s.end - s.at || depth > MAX_INLINED || r->scopes.n > MAX_SCOPES;
	if (r->m->failed)
		return 0;
	s.at += offset;
	caller = hotspot_stream_next(&s);
	index = hotspot_stream_next(&s);
	bci = hotspot_stream_next(&s) - 1;
	caller = read_scope(r, caller, depth + 1);
	/* Before the first bytecode of a synchronized method, the bci is -1. */
	scope = add_scope(r, caller,
			  method_at(r, memory_word(r->m, r->metadata + 8ULL * index - 8)),
			  bci == NO_BCI ? 0 : bci);
	return map_at(&r->known_scopes, offset)->value = scope + 1;
}

static void read_sites(struct reader *r, uint64_t pcs, uint64_t pcs_size, uint64_t scopes,
		       uint64_t scopes_size)
{
	uint64_t stride = r->vm->at[HS_PC_SIZE];
	uint64_t pc = r->vm->at[HS_PC_OFFSET], scope = r->vm->at[HS_PC_SCOPE];
	uint8_t *table = memory_copy(r->m, pcs, pcs_size, MAX_BLOB);
	uint8_t *data = memory_copy(r->m, scopes, scopes_size, MAX_BLOB);

	r->m->failed |= stride < 8 || MAX(pc, scope) > stride - 4;
	r->scope_data = (struct hotspot_stream){ data, data ? data + scopes_size : NULL,
						 r->vm->major };
	for (uint64_t at = 0; !r->m->failed && stride <= pcs_size - at; at += stride) {
		uint32_t found = read_scope(r, load_le(table + at + scope, 4), 0);
		struct hotspot_site site = { load_le(table + at + pc, 4), found - 1 };

		if (found)
			array_add(&r->sites, site);
	}
	free(table);
	free(data);
}

/* JDK 23 moved an nmethod's tables out of the code cache, and made its addresses offsets. */
static bool has_offsets(const struct reader *r)
{
	return r->vm->at[HS_NM_IMMUTABLE] != HOTSPOT_ABSENT;
}

static uint64_t address_in(struct reader *r, uint64_t blob, enum hotspot_key key)
{
	if (r->vm->at[key] == HOTSPOT_ABSENT)
		return 0;
	return has_offsets(r) ? blob + get(r, blob, key, 4) : get(r, blob, key, 8);
}

static void read_tables(struct reader *r, uint64_t blob)
{
	uint64_t pcs = get(r, blob, HS_NM_PCS, 4), scopes, data;

	if (!has_offsets(r)) {
		scopes = get(r, blob, HS_NM_SCOPES, 8);
		r->metadata = blob + get(r, blob, HS_NM_METADATA, 4);
		read_sites(r, blob + pcs, get(r, blob, HS_NM_PCS_END, 4) - pcs, scopes,
			   blob + pcs - scopes);
		return;
	}
	if (r->vm->at[HS_BLOB_MUTABLE] == HOTSPOT_ABSENT)
		r->metadata = blob + get(r, blob, HS_BLOB_DATA, 4) +
			      get(r, blob, HS_NM_METADATA, 2);
	else
		r->metadata = get(r, blob, HS_BLOB_MUTABLE, 8) +
			      get(r, blob, HS_BLOB_RELOCATIONS, 4);
	data = get(r, blob, HS_NM_IMMUTABLE, 8);
	scopes = get(r, blob, HS_NM_SCOPES, 4);
	read_sites(r, data + pcs, scopes - pcs, data + scopes,
		   get(r, blob, HS_NM_IMMUTABLE_SIZE, 4) - scopes);
}

static void read_nmethod(struct reader *r, uint64_t blob)
{
	struct hotspot_code *head = &r->head;

	head->kind = HOTSPOT_COMPILED;
	head->entry = has_offsets(r) ? get(r, blob, HS_NM_ENTRY, 2) :
				       get(r, blob, HS_NM_ENTRY, 8) - head->start;
	head->osr_entry = get(r, blob, HS_NM_ENTRY_BCI, 4) == NO_BCI ?
				  head->entry :
				  get(r, blob, HS_NM_OSR_ENTRY, 8) - head->start;
	head->stubs = blob + get(r, blob, HS_NM_STUBS, 4) - head->start;
	head->deopt[0] = address_in(r, blob, HS_NM_DEOPT) - head->start;
	head->deopt[1] = address_in(r, blob, HS_NM_DEOPT_MH) - head->start;
	head->orig_pc = get(r, blob, HS_NM_ORIG_PC, 4);
	add_scope(r, 0, method_at(r, get(r, blob, HS_NM_METHOD, 8)), NO_BCI);
	read_tables(r, blob);
}

static uint32_t add_label(struct reader *r, const char *name)
{
	struct hotspot_scope scope = { .name = add_string(r, name) };

	array_add(&r->scopes, scope);
	return r->scopes.n - 1;
}

static void read_codelets(struct reader *r)
{
	uint64_t size;
	char name[80];

	r->head.kind = HOTSPOT_INTERPRETER;
	for (uint64_t at = r->vm->interpreter;
	     at < r->vm->interpreter_end && (size = get(r, at, HS_CODELET_SIZE, 4)); at += size) {
		uint64_t text = get(r, at, HS_CODELET_NAME, 8);
		struct hotspot_site site = {
			at + size - r->head.start,
			text ? add_label(r, memory_string(r->m, name, sizeof(name), text)) : 0,
		};

		array_add(&r->sites, site);
	}
}

/* Each byte of the segment map says how far back to go for the start of its block. */
static uint64_t find_blob(struct reader *r, const struct hotspot_heap *heap, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->shift, back, block;

	while ((back = memory_number(r->m, heap->segmap + segment, 1))) {
		if (back == FREE_SEGMENT || back > segment)
			return 0;
		segment -= back;
	}
	block = heap->start + (segment << heap->shift);
	return get(r, block, HS_BLOCK_USED, 1) ? block + r->vm->at[HS_BLOCK_SIZE] : 0;
}

static bool is_nmethod(const char *name)
{
	return !strcmp(name, "nmethod") || !strcmp(name, "native nmethod");
}

/* No two compilations have one ID. */
static uint64_t blob_identity(struct reader *r, uint64_t blob, char *name, size_t size)
{
	uint64_t parts[] = { blob, get(r, blob, HS_BLOB_SIZE, 4), get(r, blob, HS_BLOB_NAME, 8),
			     0 };

	if (is_nmethod(memory_string(r->m, name, size, parts[2]))) {
		r->m->failed |= get(r, blob, HS_NM_STATE, 1) == NOT_INSTALLED;
		parts[3] = get(r, blob, HS_NM_ID, 4);
	}
	return r->m->failed ? 0 : XXH3_64bits(parts, sizeof(parts)) | 1;
}

static void read_blob(struct reader *r, uint64_t blob, uint64_t pc, const char *name)
{
	struct hotspot_code *head = &r->head;
	int32_t words = get(r, blob, HS_BLOB_FRAME_SIZE, 4);

	head->kind = HOTSPOT_STUB;
	head->start = address_in(r, blob, HS_BLOB_CODE);
	head->length = blob + get(r, blob, HS_BLOB_DATA, 4) - head->start;
	head->frame_size = MAX(words, 0) * 8U;
	r->m->failed |= pc - head->start >= head->length;
	if (r->m->failed)
		return;
	r->bytes = memory_copy(r->m, head->start, head->length, MAX_BLOB);
	if (is_nmethod(name))
		read_nmethod(r, blob);
	else
		add_label(r, name);
	if (!strcmp(name, "Interpreter"))
		read_codelets(r);
}

static void *append(void *to, const void *from, size_t size)
{
	return size ? mempcpy(to, from, size) : to;
}

static struct hotspot_code *lay_out(struct reader *r)
{
	size_t sites = r->sites.n * sizeof(*r->sites.v), bytes = r->bytes ? r->head.length : 0;
	size_t scopes = r->scopes.n * sizeof(*r->scopes.v);
	size_t size = ALIGN8(sizeof(r->head) + sites + scopes + bytes + r->strings.n);
	struct hotspot_code *code = xcalloc(1, size);
	void *next = append(code->sites, r->sites.v, sites);

	next = append(next, r->scopes.v, scopes);
	append(append(next, r->bytes, bytes), r->strings.v, r->strings.n);
	*code = r->head;
	code->size = size;
	code->nr_sites = r->sites.n;
	code->nr_scopes = r->scopes.n;
	return code;
}

static void release(struct reader *r)
{
	for (struct map_entry *e = NULL; (e = map_next(&r->methods, e));)
		array_free(&((struct method *)e->ptr)->lines);
	map_free_all(&r->methods);
	map_free(&r->known_scopes);
	array_free(&r->sites);
	array_free(&r->scopes);
	array_free(&r->strings);
	free(r->bytes);
}

struct hotspot_code *hotspot_read_code(const struct hotspot *vm, struct memory *m, uint64_t addr,
				       uint64_t *identity)
{
	const struct hotspot_heap *heap = hotspot_heap_of(vm, addr);
	struct reader r = { .vm = vm, .m = m };
	struct hotspot_code *code = NULL;
	uint64_t blob = 0;
	char name[96];

	m->failed = false;
	add_string(&r, "");
	if (heap)
		blob = find_blob(&r, heap, addr);
	if (blob)
		r.head.identity = blob_identity(&r, blob, name, sizeof(name));
	else if (!heap)
		r.head.identity = method_at(&r, addr)->identity;

	if (r.head.identity && r.head.identity != *identity) {
		if (blob)
			read_blob(&r, blob, addr, name);
		else
			read_bytecode(&r, method_at(&r, addr));
		/* It may have been freed meanwhile. */
		if (!m->failed &&
		    (!blob || r.head.identity == blob_identity(&r, blob, name, sizeof(name))))
			code = lay_out(&r);
		else
			r.head.identity = 0;
	}
	*identity = r.head.identity;
	release(&r);
	return code;
}

const struct hotspot_site *hotspot_site_at(const struct hotspot_code *code, uint64_t addr)
{
	size_t low = 0, high = code->nr_sites;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (code->sites[middle].end <= addr - code->start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < code->nr_sites ? &code->sites[low] : NULL;
}

bool hotspot_code_is_sound(const struct hotspot_code *code, size_t size)
{
	const struct hotspot_scope *scopes;
	uint64_t fixed;

	if (size < sizeof(*code) || code->size > size || code->size % 8 || !code->nr_scopes)
		return false;
	fixed = sizeof(*code) + (uint64_t)code->nr_sites * sizeof(*code->sites) +
		(uint64_t)code->nr_scopes * sizeof(*scopes) +
		(code->kind == HOTSPOT_BYTECODE ? 0 : code->length);
	if (fixed >= code->size || ((const char *)code)[code->size - 1])
		return false;
	scopes = hotspot_scopes(code);
	for (size_t i = 0; i < code->nr_scopes; i++)
		if (scopes[i].caller > i ||
		    MAX(scopes[i].name, scopes[i].file) >= code->size - fixed)
			return false;
	for (size_t i = 0; i < code->nr_sites; i++)
		if (code->sites[i].scope >= code->nr_scopes)
			return false;
	return true;
}
