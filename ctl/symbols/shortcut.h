/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A cache of the plain frames that an unwinder has met: those of x86-64 files whose table gives the
 * caller by offsets alone. From one such frame to the next takes no search and no interpreter.
 */
#ifndef SYMBOLS_SHORTCUT_H
#define SYMBOLS_SHORTCUT_H

#include "symbols/step.h"

struct unwind_frame;
struct shortcuts;

struct shortcuts *shortcuts_new(void);

/* Says whose frames follow. Nothing that was learnt in another epoch, which is never 0, is used. */
void shortcuts_select(struct shortcuts *all, uint64_t maps, uint64_t epoch);

/* Fills in a frame from its pc, as the finder would, if it has been learnt. */
bool shortcuts_find(struct shortcuts *all, struct unwind_frame *frame);

/*
 * Learns a frame, whose registers these are. Adds up to room callers after it, exactly as rules and
 * the finder would give them, and returns how many. The registers are then those of the last,
 * unless that is a root.
 */
size_t shortcuts_follow(struct shortcuts *all, struct unwind_frame *frame, size_t room,
			const struct stack_copy *stack, struct registers *regs);

#endif /* SYMBOLS_SHORTCUT_H */
