// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>

#include "symbols/binary.h"
#include "symbols/derive.h"
#include "util/map.h"

/* A piece answers for one stretch, and has a margin on each side for functions that cross. */
#define STRETCH	   (512 << 10)
#define MARGIN	   (256 << 10)
#define MAX_PIECES 32
/* Instructions that may be looked at, for each byte. Real code takes under a quarter of it. */
#define BUDGET 8
/* Code is loaded at once up to the first size; or the second, with this little of it in tables. */
#define SMALL_TEXT	(128 << 10)
#define BARE_TEXT	(2 << 20)
#define BYTES_PER_ENTRY 4096
#define MAX_X86_CALL	8
#define MAX_CALLS	16384

struct text_piece {
	uint64_t first, end; /* the stretch */
	size_t bytes;

	pthread_mutex_t lock; /* for the rest, which is filled in as it is asked for */
	struct code code; /* has no bytes if they could not be read */
	struct map derived; /* by the start before them */

	ARRAY(uint64_t) starts; /* in order */

	struct map calls; /* a target and a callee, to 1 + whether the one may reach the other */
};

static struct text_piece *piece_of(const struct binary *binary, uint64_t addr)
{
	for (size_t i = 0; i < binary->text.pieces.n; i++) {
		struct text_piece *piece = binary->text.pieces.v[i];

		if (addr >= piece->first && addr < piece->end)
			return piece;
	}
	return NULL;
}

static const Elf64_Phdr *code_segment(const struct binary *binary, uint64_t addr)
{
	for (size_t i = 0; i < binary->nr_segments; i++) {
		const Elf64_Phdr *p = &binary->segments[i];

		if (p->p_type == PT_LOAD && p->p_flags & PF_X && addr - p->p_vaddr < p->p_filesz &&
		    p->p_vaddr <= INT64_MAX && p->p_filesz <= INT64_MAX / 2)
			return p;
	}
	return NULL;
}

bool text_is_wanted(const struct binary *binary, uint64_t addr)
{
	return insn_can_decode(binary->arch) && binary->text.pieces.n < MAX_PIECES &&
	       !piece_of(binary, addr) && code_segment(binary, addr);
}

void text_load(struct binary *binary, const struct elf_file *elf, uint64_t addr)
{
	const Elf64_Phdr *p = code_segment(binary, addr);
	struct text_piece *piece;
	uint64_t at, from, to;

	if (!text_is_wanted(binary, addr))
		return;
	at = (addr - p->p_vaddr) / STRETCH * STRETCH;
	from = at - MIN(at, MARGIN);
	to = MIN(at + STRETCH + MARGIN, p->p_filesz);

	piece = xcalloc(1, sizeof(*piece));
	piece->first = p->p_vaddr + at;
	piece->end = p->p_vaddr + MIN(at + STRETCH, p->p_filesz);
	pthread_mutex_init(&piece->lock, NULL);
	if (elf)
		elf_file_read_memory(elf, p->p_vaddr + from, to - from, &piece->code.bytes);
	piece->code.arch = binary->arch;
	piece->code.budget = BUDGET * piece->code.bytes.size + STRETCH;
	piece->bytes = piece->code.bytes.size;
	array_add(&binary->text.pieces, piece);
}

void text_load_early(struct binary *binary, const struct elf_file *elf)
{
	size_t entries = binary->eh_frame.index.n + binary->debug_frame.index.n;
	uint64_t size = 0;

	for (size_t i = 0; i < binary->nr_segments; i++)
		if (binary->segments[i].p_type == PT_LOAD && binary->segments[i].p_flags & PF_X)
			size += MIN(binary->segments[i].p_filesz, BARE_TEXT + 1);
	if (binary->is_go || size > (entries < size / BYTES_PER_ENTRY ? BARE_TEXT : SMALL_TEXT))
		return;
	for (const Elf64_Phdr *p = binary->segments; p < binary->segments + binary->nr_segments;
	     p++)
		for (uint64_t at = 0; p->p_type == PT_LOAD && p->p_flags & PF_X && at < p->p_filesz;
		     at += STRETCH)
			text_load(binary, elf, p->p_vaddr + at);
}

void text_free(struct binary_text *text)
{
	for (size_t i = 0; i < text->pieces.n; i++) {
		struct text_piece *piece = text->pieces.v[i];

		for (struct map_entry *e = NULL; (e = map_next(&piece->derived, e));)
			derived_free(e->ptr);
		map_free_all(&piece->derived);
		map_free(&piece->calls);
		array_free(&piece->starts);
		blob_free(&piece->code.bytes);
		free(piece->code.starts);
		pthread_mutex_destroy(&piece->lock);
		free(piece);
	}
	array_free(&text->pieces);
}

size_t text_bytes(const struct binary_text *text)
{
	size_t bytes = 0;

	for (size_t i = 0; i < text->pieces.n; i++)
		bytes += text->pieces.v[i]->bytes;
	return bytes;
}

static void add_start(struct code *code, uint64_t addr, enum start_kind kind)
{
	uint64_t at = addr - code->bytes.addr;

	if (at < code->bytes.size)
		code->starts[at] = MAX(code->starts[at], kind);
}

/* Any bytes may look like a call, but hardly ever like two calls of one address. */
static void add_call_target(struct code *code, uint8_t *called, uint64_t at)
{
	if (at >= code->bytes.size)
		return;
	if (called[at / 8] >> at % 8 & 1)
		add_start(code, code->bytes.addr + at, START_FUNCTION);
	called[at / 8] |= 1 << at % 8;
}

/* These are x86's call and arm64's bl. A decoder would take ten times as long to say so. */
static void add_call_targets(struct code *code)
{
	const uint8_t *data = code->bytes.data, *end = data + code->bytes.size;
	uint8_t *called = xcalloc(code->bytes.size / 8 + 1, 1);

	if (code->arch->machine == EM_AARCH64) {
		for (const uint8_t *p = data; end - p >= 4; p += 4)
			if (p[3] >> 2 == 0x25)
				add_call_target(code, called,
						p - data + ((int32_t)(load_le(p, 4) << 6) >> 4));
	} else {
		for (const uint8_t *p = data; end - p > 4 && (p = memchr(p, 0xe8, end - p - 4));
		     p++)
			add_call_target(code, called, p + 5 - data + (int32_t)load_le(p + 1, 4));
	}
	free(called);
}

static void find_starts(struct text_piece *piece, const struct binary *binary)
{
	const struct cfi *cfi = &binary->eh_frame;
	struct code *code = &piece->code;

	code->starts = xcalloc(ALIGN8(code->bytes.size), 1);
	for (size_t i = 0; i < binary->symtab.symbols.n; i++) {
		const struct symbol *symbol = &binary->symtab.symbols.v[i];

		if (!code_holds(&code->bytes, symbol->start))
			continue;
		if (strstr(symbol->name, ".cold"))
			add_start(code, symbol->start, START_BLOCK);
		else
			add_start(code, symbol->start,
				  symbol->size ? START_SYMBOL : START_FUNCTION);
		add_start(code, symbol->start + symbol->size, START_BLOCK);
	}
	for (size_t i = 0; i < cfi->index.n; i++)
		add_start(code, cfi->base + cfi->index.v[i].start, START_BLOCK);
	add_call_targets(code);
	add_start(code, binary->entry, START_PROGRAM);
	add_start(code, code->bytes.addr, START_BLOCK);

	for (size_t word = 0; word < code->bytes.size; word += 8) {
		if (!load_le(code->starts + word, 8))
			continue;
		for (size_t at = word; at < word + 8; at++)
			if (code->starts[at])
				array_add(&piece->starts, code->bytes.addr + at);
	}
	array_add(&piece->starts, code->bytes.addr + code->bytes.size);
	piece->bytes += code->bytes.size + piece->starts.cap * sizeof(uint64_t);
}

static void lock_piece(struct text_piece *piece, const struct binary *binary)
{
	pthread_mutex_lock(&piece->lock);
	if (!piece->code.starts)
		find_starts(piece, binary);
}

/* The last of some structures, which begin with their addresses, that is not past an address. */
static const void *find_last(const void *items, size_t count, size_t size, uint64_t addr)
{
	while (count > 1) {
		size_t half = count / 2;
		bool is_past = *(const uint64_t *)(items + half * size) > addr;

		items += is_past ? 0 : half * size;
		count = is_past ? half : count - half;
	}
	return items;
}

static const struct derived_row *find_row(struct text_piece *piece, uint64_t addr)
{
	const uint64_t *start = find_last(piece->starts.v, piece->starts.n, sizeof(*start), addr);
	struct map_entry *entry = map_at(&piece->derived, *start);
	struct derived *derived = entry->ptr;

	if (!derived) {
		derived = xcalloc(1, sizeof(*derived));
		entry->ptr = derived;
		derive_rules(derived, &piece->code, start[0], start[1]);
		piece->bytes += derived->rows.cap * sizeof(struct derived_row);
	}
	return find_last(derived->rows.v, derived->rows.n, sizeof(struct derived_row), addr);
}

/* Whether the address is in the two instructions that a signal handler returns to. */
static bool is_sigreturn(const struct code *code, uint64_t addr)
{
	static const struct {
		uint16_t machine;
		uint8_t size;
		const char *bytes;
	} forms[] = {
		{ EM_X86_64, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" },
		{ EM_X86_64, 7, "\xb8\x0f\0\0\0\x0f\x05" },
		{ EM_AARCH64, 8, "\x68\x11\x80\xd2\x01\0\0\xd4" },
	};
	size_t at = addr - code->bytes.addr;

	/* The end counts too: that is where a thread is during the system call. */
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		for (size_t back = 0; back <= MIN(forms[i].size, at); back++)
			if (forms[i].machine == code->arch->machine &&
			    at - back + forms[i].size <= code->bytes.size &&
			    (back < forms[i].size || !code->starts[at]) &&
			    !memcmp(code->bytes.data + at - back, forms[i].bytes, forms[i].size))
				return true;
	return false;
}

/* Whether the function has set up a frame pointer before this address, as V8's builtins do. */
static bool follows_prologue(const struct binary *binary, const struct blob *code, uint64_t addr)
{
	static const uint8_t prologue[] = { 0x55, 0x48, 0x89,
					    0xe5 }; /* push %rbp; mov %rsp, %rbp */
	const struct symbol *symbol = symtab_find(&binary->symtab, addr, 0);

	return binary->arch->machine == EM_X86_64 && symbol && code_holds(code, symbol->start) &&
	       memmem(code->data + (symbol->start - code->addr), addr - symbol->start, prologue,
		      sizeof(prologue));
}

uint64_t text_rule(const struct binary *binary, uint64_t addr, struct rule *rule)
{
	struct text_piece *piece = piece_of(binary, addr);
	const struct derived_row *row;
	uint64_t start;

	*rule = (struct rule){ .flags = text_is_wanted(binary, addr) ? RULE_NEEDS_TEXT : 0 };
	if (!piece || !piece->code.bytes.size)
		return addr;
	lock_piece(piece, binary);
	row = find_row(piece, addr);
	start = row->function ?: addr;
	if (is_sigreturn(&piece->code, addr)) {
		rule->flags = RULE_SIGFRAME;
	} else {
		*rule = row->rule;
		if (rule->program)
			rule->program = xmemdup(rule->program,
						rule->nr_ops * sizeof(struct rule_op));
		rule->into_function = addr - start;
		if (!rule->flags && follows_prologue(binary, &piece->code.bytes, addr))
			rule->flags = RULE_KEEPS_FP;
	}
	pthread_mutex_unlock(&piece->lock);
	return start;
}

/* A function may end by jumping to another, and a stub does nothing else. */
static bool may_reach(struct text_piece *piece, const struct binary *binary, uint64_t target,
		      uint64_t callee)
{
	struct map_entry *entry;
	bool found;

	if (!code_holds(&piece->code.bytes, callee))
		callee = UINT64_MAX;
	lock_piece(piece, binary);
	if (piece->calls.count > MAX_CALLS)
		map_free(&piece->calls);
	entry = map_at(&piece->calls, target << 32 | (uint32_t)callee);
	if (!entry->value)
		entry->value = 1 + code_may_reach(&piece->code, target, callee);
	found = entry->value - 1;
	pthread_mutex_unlock(&piece->lock);
	return found;
}

enum call_fit text_call_before(const struct binary *binary, uint64_t return_address,
			       uint64_t callee_start, uint64_t callee_pc)
{
	/* The most common first. x86 cannot be decoded backwards, so each size is tried. */
	static const uint8_t sizes[] = { 5, 2, 3, 6, 4, 7, MAX_X86_CALL };
	struct text_piece *piece = piece_of(binary, return_address - 1);
	enum call_fit fit = CALL_ABSENT;
	struct insn insn;

	if (!piece || !piece->code.bytes.size)
		return text_is_wanted(binary, return_address - 1) ? CALL_NEEDS_TEXT :
								    CALL_UNREADABLE;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		insn_decode(&insn, binary->arch, &piece->code.bytes, return_address - sizes[i]);
		if (insn.flow != FLOW_CALL || insn.size != sizes[i] ||
		    (insn.is_direct && !code_segment(binary, insn.target)))
			continue;
		if (!insn.is_direct || (insn.target >= callee_start && insn.target <= callee_pc) ||
		    may_reach(piece, binary, insn.target, callee_start))
			return CALL_FITS;
		fit = CALL_ELSEWHERE;
	}
	return fit;
}
