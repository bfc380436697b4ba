// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbols/helper.h"
#include "symbols/jit_file.h"
#include "util/clock.h"

#define CHUNK 65536
/* A file's times are from a clock that only moves at a tick. */
#define TICK_NS (20 * (int64_t)NSEC_PER_MSEC)
/* Writing a file once takes no longer than this. */
#define WRITE_NS(size) (50 * NSEC_PER_MSEC + (size)*NSEC_PER_USEC)
/* A file that was written anew while nobody looked for this long may have been so twice. */
#define BLIND_NS NSEC_PER_SEC

static int64_t ns_of(int64_t seconds, int64_t ns)
{
	return (uint64_t)seconds * NSEC_PER_SEC + ns;
}

int64_t jit_realtime_offset(void)
{
	struct timespec real;
	uint64_t before;

	do {
		before = host_now_ns();
		clock_gettime(CLOCK_REALTIME, &real);
	} while (host_now_ns() - before > NSEC_PER_MSEC);
	return ns_of(real.tv_sec, real.tv_nsec) - before;
}

struct jit_look jit_look_of(const struct stat *st, uint64_t before)
{
	return (struct jit_look){
		.ino = st->st_ino,
		.size = st->st_size,
		.mtime = ns_of(st->st_mtim.tv_sec, st->st_mtim.tv_nsec),
		.before = before,
		.after = host_now_ns(),
		.realtime_offset = jit_realtime_offset(),
	};
}

/* Of the first and the last part of so many bytes: a busy map is too large to read each time. */
static uint64_t hash_ends(int fd, uint64_t size)
{
	size_t head = MIN(size, CHUNK), tail = MIN(size - head, CHUNK);
	char *ends = xcalloc(1, head + tail + 1);
	uint64_t hash = 0;

	if (pread(fd, ends, head, 0) >= 0 && pread(fd, ends + head, tail, size - tail) >= 0)
		hash = XXH3_64bits(ends, head + tail);
	free(ends);
	return hash;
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

/* tmpfs keeps no time of birth before Linux 5.18. Until a file is read, its atime is that too. */
static bool was_reopened(int fd, const struct jit_look *look)
{
	struct statx_timestamp made;
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_ATIME, &st))
		return false;
	made = st.stx_mask & STATX_BTIME ? st.stx_btime : st.stx_atime;
	return ns_of(made.tv_sec, made.tv_nsec + WRITE_NS(look->size)) < look->mtime;
}

int jit_file_copy(const struct jit_cursor *cursor, int fd, struct jit_change *change)
{
	const struct jit_look *old = &cursor->look;
	uint64_t before = host_now_ns(), end;
	struct jit_change new = { .cursor = *cursor };
	struct jit_look *look = &new.cursor.look;
	struct stat st;
	int copy;

	*change = new;
	if (fstat(fd, &st))
		return -1;
	*look = jit_look_of(&st, before);
	if (look->ino == old->ino && look->size == old->size && look->mtime == old->mtime) {
		*change = new;
		return -1;
	}
	if (!old->size)
		new.was_reopened = was_reopened(fd, look);
	new.cursor.hash = hash_ends(fd, look->size);
	new.is_rewritten = old->size && (look->ino != old->ino || look->size <= old->size ||
					 hash_ends(fd, old->size) != cursor->hash);
	if (new.is_rewritten)
		new.cursor.offset = 0;
	end = look->size - new.cursor.offset > JIT_FILE_MAX_UNREAD ? new.cursor.offset : look->size;
	copy = memfd_create("jit", MFD_CLOEXEC);
	if (copy < 0)
		return -1;
	if (!copy_range(copy, fd, new.cursor.offset, end) ||
	    hash_ends(fd, look->size) != new.cursor.hash) {
		close(copy);
		return -1;
	}
	*change = new;
	return copy;
}

struct jit_span jit_file_span(const struct jit_file *file, const struct jit_look *old,
			      const struct jit_look *look, struct jit_span *last)
{
	struct jit_span span = { .earliest = old->before, .latest = look->after };
	/* If the wall clock was set between the looks, the write was on either side of that. */
	int64_t from = (uint64_t)look->mtime - MAX(old->realtime_offset, look->realtime_offset);
	int64_t to = (uint64_t)look->mtime - MIN(old->realtime_offset, look->realtime_offset) +
		     TICK_NS;
	/* Some file systems keep whole seconds. */
	bool is_plausible = look->mtime % (int64_t)NSEC_PER_SEC && to > (int64_t)span.earliest &&
			    from <= (int64_t)span.latest;

	if (is_plausible)
		span.latest = MIN(span.latest, (uint64_t)to);
	if (file->buffered_since)
		span.earliest = file->buffered_since;
	*last = span;
	if (is_plausible && old->size && !file->buffered_since)
		last->earliest = MAX((int64_t)span.earliest, from);
	return span;
}

struct jit_span jit_file_span_of(const struct jit_file *file, const struct jit_change *change)
{
	struct jit_span last,
		span = jit_file_span(file, &file->cursor.look, &change->cursor.look, &last);

	span.is_blind = change->is_rewritten && span.latest - span.earliest > BLIND_NS;
	return span;
}

bool jit_file_begin(struct jit_file *file, int copy, const struct jit_change *change)
{
	const struct jit_look *look = &change->cursor.look;

	if (copy < 0 || file->too_large)
		return false;
	if (change->is_rewritten) {
		file->buffered_since = 0;
		jit_code_end_all(&file->code, jit_file_span_of(file, change));
		file->skipped = 0;
	}
	file->cursor.offset = change->cursor.offset;
	file->too_large = look->size - file->cursor.offset > JIT_FILE_MAX_UNREAD;
	return !file->too_large;
}

void jit_file_end(struct jit_file *file, const struct jit_change *change)
{
	const struct jit_look *look = &change->cursor.look;

	if (look->size != file->cursor.look.size &&
	    (file->buffered_since || file->cursor.offset < look->size))
		file->buffered_since = file->cursor.look.before ?: 1;
	file->cursor.look = *look;
	file->cursor.hash = change->cursor.hash;
	if (file->too_large)
		jit_code_free(&file->code);
}

void jit_file_free(struct jit_file *file)
{
	jit_code_free(&file->code);
}
