/* SPDX-License-Identifier: GPL-2.0-only */
/* A binary's DWARF, with the other files that hold parts of it. For the namer's child alone. */
#ifndef SYMBOLS_DEBUG_INFO_H
#define SYMBOLS_DEBUG_INFO_H

#include "symbols/dwarf_split.h"
#include "symbols/locate.h"

#define MAX_SUP_CHECKSUM 64

/* What names the file into which dwz has moved the common part of several. */
struct shared_link {
	char name[PATH_MAX];
	struct build_id build_id; /* from .gnu_debugaltlink; or this, from .debug_sup */
	uint8_t checksum[MAX_SUP_CHECKSUM];
	size_t checksum_size;
};

/* Where the other files may be. */
struct debug_places {
	struct locator *locator;
	uint32_t pid; /* of a process under whose root to look too, or 0 */
	const char *paths[2]; /* of the file with the DWARF, and of the binary */
	bool live; /* a target's files are copied, not mapped */
	int (*download)(const struct build_id *id); /* or NULL */
	void (*give_up_rights)(void);
};

/* All zeros is one that has none. */
struct debug_info {
	struct dwarf_sections sections, shared;
	struct shared_link link;
	ARRAY(struct dwarf_sections) split_files;
	size_t copied_bytes;
	bool too_large; /* some files were left out */

	Dwarf *dwarf;
	bool lacks_shared;
	struct split_units split;
	struct map names; /* die_name()'s */

	ARRAY(struct code_unit) units; /* inlines_search()'s */
};

/* Takes what it needs of the file, which may then be closed. */
bool debug_info_read(struct debug_info *info, const struct elf_file *elf, bool maps);
/* Reads the other files, gives up the process's rights, and only then parses any DWARF in it. */
bool debug_info_open(struct debug_info *info, const struct debug_places *places);

/* Parses a .debug_sup. The name is empty in the shared file itself. */
bool shared_link_parse(struct shared_link *link, const struct blob *sup);

#endif /* SYMBOLS_DEBUG_INFO_H */
