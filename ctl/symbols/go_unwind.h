/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unwinds Go code by the frame sizes in its table. A thread has a stack for the goroutine that it
 * runs, one for the scheduler and C, and one for signals; a few functions pass between them.
 */
#ifndef SYMBOLS_GO_UNWIND_H
#define SYMBOLS_GO_UNWIND_H

#include "symbols/go_table.h"
#include "symbols/step.h"

/* rule.go */
#define GO_CODE	     0x01
#define GO_SWITCHED  0x02 /* the stack pointer may be on another stack than the frame */
#define GO_TO_SYSTEM 0x04 /* systemstack */
#define GO_TO_C	     0x08 /* asmcgocall */
#define GO_FROM_C    0x10 /* cgocallback */
#define GO_C_STUB    0x20 /* what cgo makes for each C function that Go calls */
#define GO_HANDLER   0x40 /* the outermost function of the signal handler */
#define GO_WRAPPER   0x80

/* Of the KPROF_EXTRA_BYTES that hold the stack which a thread has left, from where it left it. */
#define GO_GOROUTINE_TAG 0x60
#define GO_SYSTEM_TAG	 0x61

/* What only the runtime's instructions tell. All zeros if the program cannot call C. */
struct go_cgo {
	uint64_t call; /* the address in runtime.cgocall of its call of asmcgocall */
	int32_t tls_offset; /* of the pointer to the running goroutine */
	int32_t curg_offset; /* in a thread's structure, of its goroutine; 0 if it is unknown */
};

/* These two are in go_rule.c. */
void go_study_cgo(struct go_cgo *cgo, const struct go_table *table, const struct elf_file *elf);
/* Fills in a rule of all zeros, unless the address is in the padding after the function. */
bool go_rule(struct rule *rule, const struct arch *arch, const struct go_table *table,
	     const struct go_cgo *cgo, const struct go_function *function, uint64_t addr);

struct kprof_walker;

/* In go_walker.c. The file and its inode are those of the program. */
void go_describe(struct kprof_walker *walker, const struct go_cgo *cgo);
void go_add_walker(int device, const struct go_cgo *cgo, const char *file, uint64_t ino);

/* What one trace's steps through Go frames share. */
struct go_walk {
	const struct kprof_trace *trace;
	bool is_met; /* there is a Go frame */
	size_t nr_stepped; /* the frames up to the last Go frame that was not taken from the chain */
	size_t link; /* the next of the chain, or 0 if the steps have parted from it */
	uint64_t goroutine_sp; /* where the thread left the goroutine's stack, or 0 */
};

/*
 * A leaf may be at any instruction, and any other frame is at a call. If this fails, the chain
 * goes on from walk->link.
 */
bool go_step(struct go_walk *walk, struct stack_copy *stack, const struct rule *rule, bool is_leaf,
	     const struct registers *regs, struct registers *caller);

struct unwinder;

/* Makes the frames those that Go would print. Returns false if it had to drop the outer ones. */
bool go_tidy(const struct go_walk *walk, struct unwinder *u);

#endif /* SYMBOLS_GO_UNWIND_H */
