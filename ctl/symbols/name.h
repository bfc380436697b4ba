/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds NAME records. */
#ifndef SYMBOLS_NAME_H
#define SYMBOLS_NAME_H

#include "lib/kprof_recording.h"
#include "symbols/symtab.h"

#define NAME_MAX_TEXT	   1024 /* longer names are cut */
#define NAME_MAX_FUNCTIONS 48

struct function {
	const char *name;
	const char *file; /* or NULL */
	uint32_t line;
};

/* Allocated. The functions go innermost first. */
struct kprof_name *name_new(uint64_t start, const struct function *functions, size_t count);
/* Whether this many bytes start with a sound record, as name_new() lays them out. */
bool name_is_sound(const struct kprof_name *name, size_t size);
bool name_has_lines(const struct kprof_name *name);

/* A linker's name as people write it: demangled, with no parameters or version. */
char *name_demangle(char out[NAME_MAX_TEXT], const char *linkage_name, bool is_go);
char *name_of_symbol(char out[NAME_MAX_TEXT], const struct symbol *symbol, bool is_go);

#endif /* SYMBOLS_NAME_H */
