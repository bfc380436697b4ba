// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/helper.h"
#include "symbols/name.h"
#include "symbols/perf_map.h"

#define CHUNK		65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* The tree's node, and the allocator's share. */
#define ENTRY_OVERHEAD 48

/* Entries never overlap, so a search finds one that overlaps the key. */
static int compare_ranges(const void *a, const void *b)
{
	const struct perf_entry *x = a, *y = b;

	return (x->first > y->last) - (x->last < y->first);
}

static struct perf_entry *find_overlap(const struct perf_map *map, uint64_t first, uint64_t last)
{
	struct perf_entry key = { .first = first, .last = last };
	struct perf_entry **node = tfind(&key, &map->tree, compare_ranges);

	return node ? *node : NULL;
}

const struct perf_entry *perf_map_find(const struct perf_map *map, uint64_t addr)
{
	return find_overlap(map, addr, addr);
}

static size_t entry_bytes(const char *name)
{
	return sizeof(struct perf_entry) + strlen(name) + 1;
}

static void insert(struct perf_map *map, uint64_t first, uint64_t last, uint64_t start,
		   const char *name)
{
	struct perf_entry *entry = xmalloc(entry_bytes(name));

	*entry = (struct perf_entry){ first, last, start };
	memcpy(entry->name, name, strlen(name) + 1);
	map->bytes += entry_bytes(name) + ENTRY_OVERHEAD;
	if (!tsearch(entry, &map->tree, compare_ranges)) {
		free(entry);
		map->too_large = true;
	}
}

static void define(struct perf_map *map, uint64_t first, uint64_t last, const char *name)
{
	struct perf_entry *old;

	while ((old = find_overlap(map, first, last))) {
		tdelete(old, &map->tree, compare_ranges);
		map->bytes -= entry_bytes(old->name) + ENTRY_OVERHEAD;
		if (old->first < first)
			insert(map, old->first, first - 1, old->start, old->name);
		if (old->last > last)
			insert(map, last + 1, old->last, old->start, old->name);
		free(old);
	}
	insert(map, first, last, first, name);
	map->version++;
}

static bool parse_hex(char **text, uint64_t *value)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, text, 16);
	return !errno && isblank((unsigned char)**text);
}

static void parse_line(struct perf_map *map, char *line)
{
	uint64_t start, size;
	size_t length;

	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	if (!line[strspn(line, " \t")])
		return;
	if (!parse_hex(&line, &start) || !parse_hex(&line, &size)) {
		map->bad_lines++;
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
		define(map, start, start + (size - 1), line);
}

/* Returns how many bytes were used. An unfinished line may hold half a name, so it waits. */
static size_t parse_chunk(struct perf_map *map, char *chunk, size_t size)
{
	size_t used = 0;

	for (size_t at = 0; at < size; at++) {
		if (chunk[at] != '\n' && chunk[at] != '\r')
			continue;
		chunk[at] = 0;
		if (!map->in_long_line)
			parse_line(map, chunk + used);
		map->in_long_line = false;
		used = at + 1;
	}
	if (used || size < CHUNK)
		return used;
	/* The name is cut anyway. */
	chunk[size - 1] = 0;
	if (!map->in_long_line)
		parse_line(map, chunk);
	map->in_long_line = true;
	return size;
}

static uint64_t read_tail(int fd, uint64_t offset)
{
	size_t size = MIN(offset, sizeof(uint64_t));
	uint64_t tail = 0;

	return pread(fd, &tail, size, offset - size) < 0 ? 0 : tail;
}

void perf_map_free(struct perf_map *map)
{
	tdestroy(map->tree, free);
	*map = (struct perf_map){ .version = map->version + 1 };
}

static bool is_rewritten(const struct perf_map_cursor *cursor, int fd,
			 const struct perf_map_stamp *stamp)
{
	return stamp->ino != cursor->stamp.ino || stamp->size <= cursor->stamp.size ||
	       read_tail(fd, cursor->offset) != cursor->tail;
}

static bool copy_range(int to, int from, uint64_t at, uint64_t end)
{
	char *chunk = xmalloc(CHUNK);

	while (at < end) {
		ssize_t got = pread(from, chunk, MIN(CHUNK, end - at), at);

		if (got <= 0 || pwrite(to, chunk, got, at) != got)
			break;
		at += got;
		helper_progress();
	}
	free(chunk);
	return at == end;
}

int perf_map_copy(const struct perf_map_cursor *cursor, int fd, struct perf_map_stamp *stamp)
{
	uint64_t from, end;
	struct stat st;
	int copy;

	if (fstat(fd, &st))
		return -1;
	*stamp = (struct perf_map_stamp){ st.st_ino, st.st_size,
					  st.st_mtim.tv_sec * NSEC_PER_SEC + st.st_mtim.tv_nsec };
	if (!memcmp(stamp, &cursor->stamp, sizeof(*stamp)))
		return -1;
	from = is_rewritten(cursor, fd, stamp) ? 0 : cursor->offset;
	end = stamp->size - from > PERF_MAP_MAX_UNREAD ? from : stamp->size;
	copy = memfd_create("perf-map", MFD_CLOEXEC);
	if (copy < 0 || copy_range(copy, fd, from - MIN(from, sizeof(cursor->tail)), end))
		return copy;
	close(copy);
	return -1;
}

void perf_map_read(struct perf_map *map, int copy, const struct perf_map_stamp *stamp)
{
	struct perf_map_cursor *at = &map->cursor;
	char *chunk;

	if (map->too_large)
		return;
	if (is_rewritten(at, copy, stamp))
		perf_map_free(map);
	at->stamp = *stamp;
	map->too_large = stamp->size - at->offset > PERF_MAP_MAX_UNREAD;

	chunk = xmalloc(CHUNK);
	for (size_t used = 1; used && at->offset < stamp->size && !map->too_large;
	     at->offset += used) {
		ssize_t got = pread(copy, chunk, MIN(CHUNK, stamp->size - at->offset), at->offset);

		used = got > 0 ? parse_chunk(map, chunk, got) : 0;
		map->too_large |= map->bytes > PERF_MAP_MAX_BYTES;
	}
	free(chunk);
	at->tail = read_tail(copy, at->offset);
	if (map->too_large) {
		perf_map_free(map);
		map->too_large = true;
	}
}

void perf_map_update(struct perf_map *map, int fd)
{
	struct perf_map_stamp stamp;
	int copy = perf_map_copy(&map->cursor, fd, &stamp);

	if (copy < 0)
		return;
	perf_map_read(map, copy, &stamp);
	close(copy);
}
