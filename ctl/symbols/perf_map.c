// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "symbols/name.h"
#include "symbols/perf_map.h"

#define CHUNK		65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool parse_hex(char **text, uint64_t *value)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, text, 16);
	return !errno && isblank((unsigned char)**text);
}

static void parse_line(struct perf_map *map, char *line, struct jit_span span)
{
	uint64_t start, size;
	size_t length;

	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	if (!line[strspn(line, " \t")])
		return;
	if (!parse_hex(&line, &start) || !parse_hex(&line, &size)) {
		map->file.skipped++;
		return;
	}
	if (!size || size - 1 > UINT64_MAX - start)
		return;
	line += strspn(line, " \t");
	length = strnlen(line, NAME_MAX_TEXT - 1);
	while (length && isblank((unsigned char)line[length - 1]))
		length--;
	line[length] = 0;
	if (length)
		jit_code_add(&map->file.code, start, size, jit_function_new(line, NULL), span);
}

/* Returns how many bytes were used. An unfinished line may hold half a name, so it waits. */
static size_t parse_chunk(struct perf_map *map, char *chunk, size_t size, struct jit_span span,
			  struct jit_span last)
{
	size_t used = 0;

	for (size_t at = 0; at < size; at++) {
		if (chunk[at] != '\n' && chunk[at] != '\r')
			continue;
		chunk[at] = 0;
		if (!map->in_long_line)
			parse_line(map, chunk + used, at + 2 < size ? span : last);
		map->in_long_line = false;
		used = at + 1;
	}
	if (used || size < CHUNK)
		return used;
	/* The name is cut anyway. */
	chunk[size - 1] = 0;
	if (!map->in_long_line)
		parse_line(map, chunk, span);
	map->in_long_line = true;
	return size;
}

/* last is the span of a line that ends at the end. */
static void parse_up_to(struct perf_map *map, int copy, uint64_t end, struct jit_span span,
			struct jit_span last)
{
	struct jit_file *file = &map->file;
	uint64_t *at = &file->cursor.offset;
	char *chunk = xmalloc(CHUNK);

	for (size_t used = 1; used && *at < end && !file->too_large; *at += used) {
		ssize_t got = pread(copy, chunk, MIN(CHUNK, end - *at), *at);

		used = got > 0 ? parse_chunk(map, chunk, got, span, *at + got < end ? span : last) :
				 0;
		file->too_large = file->code.bytes > JIT_FILE_MAX_BYTES;
	}
	free(chunk);
}

static void parse_appended(struct perf_map *map, int copy, const struct jit_look *look,
			   const struct jit_look *earlier, size_t count)
{
	struct jit_look old = map->file.cursor.look;
	struct jit_span span, last;

	for (size_t i = 0; i <= count; i++) {
		const struct jit_look *next = i < count ? &earlier[i] : look;

		if (next->ino != look->ino || next->size <= old.size || next->size > look->size)
			continue;
		span = jit_file_span(&map->file, &old, next, &last);
		parse_up_to(map, copy, next->size, span, last);
		old = *next;
	}
}

void perf_map_read(struct perf_map *map, int copy, const struct jit_change *change,
		   const struct jit_look *earlier, size_t count)
{
	const struct jit_look *look = &change->cursor.look;
	struct jit_file *file = &map->file;
	bool is_first = !file->cursor.look.size;

	if (!jit_file_begin(file, copy, change)) {
		jit_file_end(file, change);
		return;
	}
	if (is_first || change->is_rewritten) {
		struct jit_span span = jit_file_span_of(file, change);

		if (is_first) {
			span.is_blind = change->was_reopened && !map->is_appended;
			span.earliest = 0;
			map->unseen_until = file->cursor.look.before ? 0 : span.latest;
		}
		map->in_long_line = false;
		parse_up_to(map, copy, look->size, span, span);
	} else {
		parse_appended(map, copy, look, earlier, count);
	}
	jit_file_end(file, change);
}

void perf_map_update(struct perf_map *map, int fd)
{
	struct jit_change change;
	int copy = jit_file_copy(&map->file.cursor, fd, &change);

	perf_map_read(map, copy, &change, NULL, 0);
	if (copy >= 0)
		close(copy);
}
