// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <sys/mman.h>

#include "symbols/jitdump.h"

#define MAGIC	       0x4a695444
#define V8_PADDING     0xdeadbeef
#define ARCH_TIMESTAMP 0x1
/* V8 and LLVM add this to the address of each line, for the sake of an old perf. */
#define LINE_SHIFT 0x40
#define MAX_DETAIL (1 << 20)
/* A process's start is known only to a tick. */
#define BIRTH_SLACK_NS (100 * NSEC_PER_MSEC)

enum {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	CODE_DEBUG_INFO = 2,
	CODE_UNWINDING_INFO = 4,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t type, size;
	uint64_t time;
};

struct dump_load {
	uint32_t pid, tid;
	uint64_t vma, addr, size, index;
};

struct dump_move {
	uint32_t pid, tid;
	uint64_t vma, from, to, size, index;
};

struct dump_lines {
	uint64_t addr, count;
};

/* The name of a file follows. */
struct dump_line {
	uint64_t addr;
	uint32_t line, column;
};

struct dump_unwinding {
	uint64_t size, header_size, mapped_size;
};

struct bytes {
	const uint8_t *data;
	size_t size;
};

static bool take(struct bytes *from, void *to, size_t size)
{
	if (from->size < size)
		return false;
	memcpy(to, from->data, size);
	from->data += size;
	from->size -= size;
	return true;
}

static const char *take_text(struct bytes *from)
{
	const uint8_t *text = from->data, *end = memchr(text, 0, from->size);

	if (!end)
		return NULL;
	from->data = end + 1;
	from->size -= from->data - text;
	return (const char *)text;
}

static bool is_range(uint64_t start, uint64_t size)
{
	return size && size - 1 <= UINT64_MAX - start;
}

static void drop_pending(struct jitdump *dump)
{
	jit_details_free(dump->pending);
	dump->pending = NULL;
}

static struct jit_details *pending(struct jitdump *dump)
{
	if (!dump->pending)
		dump->pending = xcalloc(1, sizeof(*dump->pending));
	return dump->pending;
}

static void keep(struct blob *blob, const uint8_t *data, size_t size, uint64_t addr)
{
	blob_free(blob);
	*blob = (struct blob){ xcalloc(1, size + 1), size, addr };
	memcpy(blob->data, data, size);
}

/* Lines are the first to go when memory is short. */
static bool read_lines(struct jitdump *dump, struct bytes body)
{
	struct dump_lines lines;

	if (!take(&body, &lines, sizeof(lines)))
		return false;
	if (lines.count && body.size <= MAX_DETAIL &&
	    dump->file.code.bytes < JIT_FILE_MAX_BYTES / 4)
		keep(&pending(dump)->lines, body.data, body.size, lines.addr);
	return true;
}

static bool read_unwinding(struct jitdump *dump, struct bytes body)
{
	struct dump_unwinding head;
	size_t size;

	if (!take(&body, &head, sizeof(head)) || head.size > body.size ||
	    head.header_size > head.size)
		return false;
	size = head.size - head.header_size;
	if (!size || size > MAX_DETAIL)
		return true;
	/* The specification has .eh_frame_hdr first, which starts with a 1. perf wants it last. */
	keep(&pending(dump)->unwind.frames, body.data + (*body.data == 1 ? head.header_size : 0),
	     size, 0);
	return true;
}

static void complete_details(struct jitdump *dump, const struct dump_load *load)
{
	struct jit_details *details = dump->pending;
	struct cfi *unwind = &details->unwind;
	struct blob *lines = &details->lines;

	details->origin = load->addr;
	details->file_is_in_name = dump->is_v8;
	if (lines->addr != load->addr || lines->size < sizeof(struct dump_line))
		blob_free(lines);
	else if (dump->is_v8 || load_le(lines->data, 8) == load->addr + LINE_SHIFT)
		lines->addr += LINE_SHIFT;

	/* Where perf puts the table, in the ELF file that it makes of a function. */
	unwind->frames.addr = load->addr + ALIGN8(load->size);
	unwind->base = load->addr;
	unwind->is_eh_frame = true;
	unwind->is32 = dump->arch && dump->arch->word == 4;
	cfi_index(unwind);
}

static bool read_load(struct jitdump *dump, struct bytes body, struct jit_span span)
{
	char cut[NAME_MAX_TEXT];
	struct dump_load load;
	const char *name = take(&body, &load, sizeof(load)) ? take_text(&body) : NULL;

	if (name && is_range(load.addr, load.size)) {
		*(char *)mempcpy(cut, name, strnlen(name, sizeof(cut) - 1)) = 0;
		if (*cut && dump->pending)
			complete_details(dump, &load);
		jit_code_add(&dump->file.code, load.addr, load.size,
			     *cut ? jit_function_new(cut, dump->pending) : NULL, span);
		if (*cut)
			dump->pending = NULL;
	}
	drop_pending(dump);
	return name;
}

static bool read_move(struct jitdump *dump, struct bytes body, struct jit_span span)
{
	struct dump_move move;

	if (!take(&body, &move, sizeof(move)))
		return false;
	if (is_range(move.from, move.size) && is_range(move.to, move.size))
		jit_code_move(&dump->file.code, move.from, move.to, move.size, span);
	return true;
}

/* span is when the record was written to the file, which stands in for a time that is wrong. */
static bool read_record(struct jitdump *dump, const struct dump_record *record, struct bytes body,
			struct jit_span span, uint64_t now)
{
	uint64_t time = record->time - dump->clock_offset;

	if (record->type == CODE_DEBUG_INFO)
		return read_lines(dump, body);
	if (record->type == CODE_UNWINDING_INFO)
		return read_unwinding(dump, body);
	if (record->type != CODE_LOAD && record->type != CODE_MOVE)
		return true;
	dump->is_untimed |= time > now || time + BIRTH_SLACK_NS < dump->born;
	if (!dump->is_untimed)
		span = (struct jit_span){ time, time, .is_exact = true };
	return (record->type == CODE_LOAD ? read_load : read_move)(dump, body, span);
}

static void read_header(struct jitdump *dump, struct bytes all)
{
	struct dump_header header;
	size_t size = all.size;

	drop_pending(dump);
	dump->is_damaged = false;
	if (!take(&all, &header, sizeof(header)))
		return;
	dump->is_damaged = header.magic != MAGIC || header.size < sizeof(header);
	if (dump->is_damaged || header.size > size)
		return;
	dump->is_untimed = header.flags & ARCH_TIMESTAMP;
	dump->is_v8 = header.padding == V8_PADDING;
	dump->arch = arch_find(header.machine);
	dump->file.cursor.offset = header.size;
}

static void read_records(struct jitdump *dump, const uint8_t *data, const struct jit_change *change)
{
	const struct jit_look *look = &change->cursor.look;
	struct jit_file *file = &dump->file;
	struct jit_span span = jit_file_span_of(file, change);
	uint64_t *at = &file->cursor.offset;

	if (!*at)
		read_header(dump, (struct bytes){ data, look->size });
	while (*at && !dump->is_damaged && !file->too_large) {
		struct bytes body = { data + *at, look->size - *at };
		struct dump_record record;

		if (!take(&body, &record, sizeof(record)) || record.size > look->size - *at)
			break;
		dump->is_damaged = record.size < sizeof(record);
		if (dump->is_damaged)
			break;
		body.size = record.size - sizeof(record);
		file->skipped += !read_record(dump, &record, body, span, look->after);
		file->too_large = file->code.bytes > JIT_FILE_MAX_BYTES;
		*at += record.size;
	}
	/* What cannot be read may replace any function. */
	if (dump->is_damaged) {
		jit_code_end_all(&file->code, span);
		*at = look->size;
	}
}

void jitdump_read(struct jitdump *dump, int copy, const struct jit_change *change)
{
	size_t size = change->cursor.look.size;
	struct stat st;

	if (jit_file_begin(&dump->file, copy, change) && size && !fstat(copy, &st) &&
	    (uint64_t)st.st_size >= size) {
		void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, copy, 0);

		if (data == MAP_FAILED) {
			dump->file.too_large = true;
		} else {
			read_records(dump, data, change);
			munmap(data, size);
		}
	}
	jit_file_end(&dump->file, change);
}

void jitdump_free(struct jitdump *dump)
{
	drop_pending(dump);
	jit_file_free(&dump->file);
}

uint32_t jitdump_pid(const char *path)
{
	const char *name = strrchr(path, '/');
	unsigned long pid;
	char *rest;

	if (!name || strncmp(name, "/jit-", 5) || !isdigit((unsigned char)name[5]))
		return 0;
	pid = strtoul(name + 5, &rest, 10);
	return !strncmp(rest, ".dump", 5) && pid <= UINT32_MAX ? pid : 0;
}

struct function jitdump_source(const struct jit_match *match, uint64_t addr)
{
	const struct jit_details *details = match->function->details;
	struct function function = { .name = match->function->name };
	struct bytes entries = { 0 };
	const char *file = NULL, *text;
	struct dump_line entry;
	uint64_t nearest = 0;

	if (details) {
		entries = (struct bytes){ details->lines.data, details->lines.size };
		addr = addr - match->start + details->lines.addr;
	}
	while (take(&entries, &entry, sizeof(entry)) && (text = take_text(&entries))) {
		/* This stands for the file of the entry before. */
		if (strcmp(text, "\xff"))
			file = text;
		if (entry.addr > addr || entry.addr < MAX(nearest, details->origin))
			continue;
		nearest = entry.addr;
		function.file = file;
		function.line = entry.line;
	}
	/* Node.js 20 writes garbage for the file. V8 also has the right one in the name. */
	if (function.file && details->file_is_in_name &&
	    (strlen(function.file) < 3 || !strstr(function.name, function.file)))
		return (struct function){ .name = function.name };
	return function;
}

void jitdump_rule(const struct jitdump *dump, const struct jit_match *match, uint64_t addr,
		  struct rule *rule)
{
	const struct jit_details *details = match->function->details;
	const struct cfi *unwind = details ? &details->unwind : NULL;
	struct fde fde;

	if (!unwind || !unwind->index.n || !dump->arch)
		return;
	/* A lone description is the function's, wherever the runtime took the table to be. */
	addr = addr - match->start + details->origin;
	if (unwind->index.n == 1)
		addr += unwind->index.v[0].start;
	if (cfi_find(unwind, addr, &fde))
		rule_compile(rule, dump->arch, &fde, addr);
}
