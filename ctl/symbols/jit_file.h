/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows a file that a JIT writes: what is new in it, and when that was written. A helper makes
 * the copy, and the caller parses it. Times are the host's CLOCK_MONOTONIC.
 */
#ifndef SYMBOLS_JIT_FILE_H
#define SYMBOLS_JIT_FILE_H

#include <sys/stat.h>

#include "symbols/jit_code.h"

/* Past either limit a file gives no names, since what was not read may redefine any of them. */
#define JIT_FILE_MAX_UNREAD (256 << 20)
#define JIT_FILE_MAX_BYTES  (128 << 20)

/* One look at a file. */
struct jit_look {
	uint64_t ino, size;
	int64_t mtime;
	uint64_t before, after;
	int64_t realtime_offset; /* at that time */
};

/* How far a file has been read. */
struct jit_cursor {
	struct jit_look look; /* the last; before the first, only realtime_offset is set */
	uint64_t hash; /* of its contents then, to notice that it was written anew */
	uint64_t offset;
};

/* What a copy holds. */
struct jit_change {
	struct jit_cursor cursor; /* its offset is where the new part begins */
	bool is_rewritten;
	bool was_reopened; /* it was written well after it was made, so perhaps anew */
};

/* All zeros is one that was not read yet. */
struct jit_file {
	struct jit_code code;
	struct jit_cursor cursor;
	bool too_large;
	size_t skipped; /* lines or records that do not parse */
	/*
	 * A file that ends in the middle of an entry is written through a buffer, so what comes
	 * next was listed at any time since the last write. This is that time, or 0.
	 */
	uint64_t buffered_since;
};

/* CLOCK_REALTIME less the host's CLOCK_MONOTONIC. It changes when the wall clock is set. */
int64_t jit_realtime_offset(void);
/* Completes a look that began at the given time. */
struct jit_look jit_look_of(const struct stat *st, uint64_t before);

/*
 * Gives a sparse memfd with what is new, or -1. If nothing is, the change still has the time of
 * this look. If the file could not be read, the change is the old cursor.
 */
int jit_file_copy(const struct jit_cursor *cursor, int fd, struct jit_change *change);

/* When the bytes that came between two looks were written; and when the last of them were. */
struct jit_span jit_file_span(const struct jit_file *file, const struct jit_look *old,
			      const struct jit_look *look, struct jit_span *last);
/* The same for all of a change. */
struct jit_span jit_file_span_of(const struct jit_file *file, const struct jit_change *change);

/*
 * A parser's first and last steps. The first returns whether there is anything to parse, and
 * leaves the cursor's look as it was.
 */
bool jit_file_begin(struct jit_file *file, int copy, const struct jit_change *change);
void jit_file_end(struct jit_file *file, const struct jit_change *change);
void jit_file_free(struct jit_file *file);

#endif /* SYMBOLS_JIT_FILE_H */
