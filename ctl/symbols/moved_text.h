/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A process may copy a binary's text to huge pages or other anonymous memory, and put that in
 * the place of the file's pages. The other segments stay, and tell whose text belongs there.
 */
#ifndef SYMBOLS_MOVED_TEXT_H
#define SYMBOLS_MOVED_TEXT_H

#include <limits.h>

#include "symbols/elf_file.h"
#include "symbols/helper.h"

/* Where a live process has the text of a binary, of which some is not mapped from the file. */
struct moved_text {
	uint64_t start, end, offset;
	struct kprof_file file; /* with no ID */
	char path[PATH_MAX];
};

/* Whether a mapping holds the range of text, and beyond it at most the rest of a huge page. */
bool moved_text_fits(uint64_t start, uint64_t end, const struct kprof_mapping *mapping);

/* The reply is an array of struct moved_text. */
struct helper_job *moved_text_submit(struct helpers *pool, uint32_t pid);

#endif /* SYMBOLS_MOVED_TEXT_H */
