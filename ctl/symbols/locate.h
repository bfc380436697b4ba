/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and opens binaries and debug files. Only a regular file is ever opened. For helpers. */
#ifndef SYMBOLS_LOCATE_H
#define SYMBOLS_LOCATE_H

#include <limits.h>

#include "symbols/binary.h"

#define LOCATE_SYSTEM_DIR "/usr/lib/debug"

struct located {
	struct build_id build_id;
	char *path;
};

/* All but dirs starts as zeros. */
struct locator {
	const char *const *dirs; /* ends with NULL; may be NULL */
	bool indexed;

	ARRAY(struct located) index; /* every ELF file under dirs */
};

/* A file that was mapped, and where to look for it. */
struct wanted_file {
	struct kprof_file file;
	bool same_boot;
	uint32_t pid; /* of a process that may still map it, or 0 */
	uint64_t start, end;
	char path[PATH_MAX];
};

/* These give a descriptor to read from, or -1. */

/* The file behind an O_PATH descriptor, which is closed. */
int locate_reopen(int path_fd);
int locate_open(const char *path);
/* The path as the process sees it, as an O_PATH descriptor. It may hold no link, and no "..". */
int locate_in_root(uint32_t pid, const char *path);
/* Tries first an O_PATH descriptor from the device, which may be -1 and is closed. */
int locate_binary(struct locator *locator, const struct wanted_file *wanted, int path_fd);

/* Whether a file that was once the mapped one has not been written over since. */
bool locate_still_matches(const struct wanted_file *wanted, int fd);

/*
 * The file with the most debug information for a binary at this path, other than the binary.
 * If it is one of this machine's rather than of the process's root, *found is set to its
 * allocated path. A match by name only has yet to pass the link's checksum.
 */
int locate_debug(struct locator *locator, const struct binary *binary, const char *path,
		 uint32_t pid, char **found);

/* Whether a path, which may be NULL, is in LOCATE_SYSTEM_DIR. */
bool locate_is_system(const char *path);

/* Fills in the index, once. */
void locator_index(struct locator *locator);
void locator_free(struct locator *locator);

#endif /* SYMBOLS_LOCATE_H */
