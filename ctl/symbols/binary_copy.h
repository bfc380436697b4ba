/* SPDX-License-Identifier: GPL-2.0-only */
/* Has a helper copy the parts of a binary that binary_load() reads, and close the file at once. */
#ifndef SYMBOLS_BINARY_COPY_H
#define SYMBOLS_BINARY_COPY_H

#include "symbols/helper.h"
#include "symbols/locate.h"

enum binary_copy_kind {
	BINARY_COPY_NEEDED,
	/* In case it is needed once it has gone: with its debug information, if there is room. */
	BINARY_COPY_AHEAD,
	BINARY_COPY_VDSO, /* file.ino is the size of a word */
};

/* The reply. Its descriptor is the copy, or -1. */
struct binary_copy_reply {
	bool has_debug;
	bool is_not_elf;
	bool may_vanish; /* it is deleted, new, or not at its path in this mount namespace */
};

struct helper_job *binary_copy_submit(struct helpers *pool, const struct wanted_file *wanted,
				      enum binary_copy_kind kind);
struct binary_copy_reply binary_copy_reply(const struct helper_result *result);
/* Leaves the binary as it is if there is no copy. */
bool binary_load_copy(struct binary *binary, const struct helper_result *result, bool is_vdso);
/* Waits a bounded time for the code around an address, which is then no longer wanted. */
void binary_fetch_text(struct binary *binary, struct helpers *pool,
		       const struct wanted_file *wanted, uint64_t addr);

/* The group of the jobs that read this file. */
static inline uint64_t file_system_of(const struct kprof_file *file)
{
	return (uint64_t)file->dev_major << 32 | file->dev_minor;
}

#endif /* SYMBOLS_BINARY_COPY_H */
