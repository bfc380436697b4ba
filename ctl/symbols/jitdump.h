/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A JIT's jit-PID.dump, as in the kernel's tools/perf/Documentation/jitdump-specification.txt:
 * when each function was loaded or moved, with its source lines and its unwind table.
 */
#ifndef SYMBOLS_JITDUMP_H
#define SYMBOLS_JITDUMP_H

#include "symbols/jit_file.h"
#include "symbols/name.h"
#include "symbols/rule.h"

/* All zeros is an empty one. */
struct jitdump {
	struct jit_file file;
	uint64_t born; /* of the process, or 0: no record is older */
	int64_t clock_offset; /* of its time namespace */

	bool is_damaged; /* the rest cannot be read */
	bool is_untimed; /* its times are from another clock */
	bool is_v8;
	const struct arch *arch; /* or NULL */
	struct jit_details *pending; /* for the next function */
};

/* Reads the records that were finished since the last call, from what jit_file_copy() gave. */
void jitdump_read(struct jitdump *dump, int copy, const struct jit_change *change);
void jitdump_free(struct jitdump *dump);

/* The PID in a path that ends in "/jit-PID.dump", or 0. */
uint32_t jitdump_pid(const char *path);

/* These take a match with a function. The strings are the match's. */
struct function jitdump_source(const struct jit_match *match, uint64_t addr);
/* Leaves the rule as it is if there is none. Its program is the caller's to free. */
void jitdump_rule(const struct jitdump *dump, const struct jit_match *match, uint64_t addr,
		  struct rule *rule);

#endif /* SYMBOLS_JITDUMP_H */
