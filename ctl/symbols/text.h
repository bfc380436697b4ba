/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of a binary's code that unwinding has needed, and what was derived from them.
 * All zeros is none. Any number of threads may ask questions at once.
 */
#ifndef SYMBOLS_TEXT_H
#define SYMBOLS_TEXT_H

#include "symbols/rule.h"

struct binary;

struct binary_text {
	ARRAY(struct text_piece *) pieces;
};

/* What comes before a return address. */
enum call_fit {
	CALL_FITS, /* a call that may have led to the callee */
	CALL_ELSEWHERE,
	CALL_ABSENT,
	CALL_UNREADABLE,
	CALL_NEEDS_TEXT, /* ask again after text_load() */
};

/* Loads the code of a binary that is small, or has few tables: its file may be gone later. */
void text_load_early(struct binary *binary, const struct elf_file *elf);
/* Loads the code around an address. With no file, notes that it cannot be had. */
void text_load(struct binary *binary, const struct elf_file *elf, uint64_t addr);
bool text_is_wanted(const struct binary *binary, uint64_t addr);
void text_free(struct binary_text *text);
size_t text_bytes(const struct binary_text *text);

/*
 * Sets the rule, whose program is the caller's to free, or just RULE_NEEDS_TEXT. Returns where
 * the function starts, or the address if that is not known.
 */
uint64_t text_rule(const struct binary *binary, uint64_t addr, struct rule *rule);
/* The callee started at one address, and has got to the other. Both are 0 if it is elsewhere. */
enum call_fit text_call_before(const struct binary *binary, uint64_t return_address,
			       uint64_t callee_start, uint64_t callee_pc);

#endif /* SYMBOLS_TEXT_H */
