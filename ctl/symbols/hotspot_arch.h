/* SPDX-License-Identifier: GPL-2.0-only */
/* What unwinding must know of the machine code that HotSpot makes. Offsets are from code->start. */
#ifndef SYMBOLS_HOTSPOT_ARCH_H
#define SYMBOLS_HOTSPOT_ARCH_H

#include "symbols/hotspot.h"

/* How much of a compiled method's frame there is. */
struct hotspot_depth {
	uint32_t bytes; /* from the stack pointer up to the caller's */
	bool has_record; /* the top 16 of them are the caller's frame pointer and the return address */
	bool is_partial; /* the code is making the frame, or has undone it */
};

/* Where the interpreter is with the frame of the method that it runs. */
enum hotspot_phase {
	HOTSPOT_IN_FRAME,
	HOTSPOT_ENTERING, /* the frame pointer is still the caller's */
	HOTSPOT_FILLING, /* it is the method's, but the slots below it may not be written yet */
	HOTSPOT_LEAVING, /* it is the caller's again */
};

/* Registers go by their DWARF numbers. */
struct hotspot_arch {
	uint8_t method; /* at a method's entry */
	uint8_t sender_sp[2]; /* likewise; before JDK 20, and from then on */
	uint8_t bytecode;
	uint8_t entry_return, exit_return; /* where the interpreter holds the return address */
	uint8_t exit_sp[2];
	int slot_bytecode, slot_monitors; /* from the frame pointer */

	/* At an instruction where the thread was interrupted. */
	struct hotspot_depth (*depth_at)(const struct hotspot_code *code, uint32_t offset);
	/* In the interpreter. The method's entry is from start to end, which are equal elsewhere. */
	enum hotspot_phase (*phase_at)(const struct hotspot_code *code, uint32_t offset,
				       uint32_t start, uint32_t end);
	/* In its exception handling: whether it has removed the frame. NULL if that is not known. */
	bool (*has_unwound)(const struct hotspot_code *code, uint32_t offset);
	uint8_t throw_return; /* then holds the return address, and is pushed after the exception */
	/*
	 * Whether a return address follows a call. Sets where that goes, or 0 if that is not in the
	 * code, and how many bytes were pushed for it.
	 */
	bool (*call_before)(const struct hotspot_code *code, uint32_t offset, uint64_t *target,
			    uint32_t *pushed);
};

extern const struct hotspot_arch hotspot_x86_64, hotspot_arm64;

#endif /* SYMBOLS_HOTSPOT_ARCH_H */
