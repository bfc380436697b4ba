/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * Walkers: reading an interpreter's frames with each trace
 * ========================================================
 *
 * Some runtimes keep their frames on the heap, where a stack copy does not reach. A reader
 * can describe how to find them, as a short list of steps. The module takes those steps for
 * each trace of a process that maps a matching file, while the thread is stopped, and appends
 * what they keep to the trace as kprof_extras. It knows nothing of any language.
 *
 * There are KPROF_WALKER_REGS registers of 64 bits. They start as 0, but for the inputs. The
 * target's memory is only read, and no page is faulted in. A walk ends after the last step,
 * after KPROF_WALKER_MAX_RUN steps, or when there is no room for what a step would keep. A
 * load that faults counts as 64 steps. 32-bit code is not walked.
 */
#ifndef _UAPI_KPROF_WALKER_H
#define _UAPI_KPROF_WALKER_H

#include "kprof.h"

#define KPROF_MAX_WALKERS      64
#define KPROF_WALKER_REGS      16
#define KPROF_WALKER_MAX_STEPS 255
#define KPROF_WALKER_MAX_RUN   20480
#define KPROF_WALKER_MAX_BYTES 49152
#define KPROF_WALKER_FILE_SIZE 32

/* The registers that are set at the start. */
enum kprof_walker_input {
	KPROF_INPUT_TLS = 0, /* the thread pointer: the FS base, or TPIDR_EL0 */
	KPROF_INPUT_FUTEX = 1, /* the futex that a WAIT was for, or 0 */
};

/* B is register b, and C is register c + imm. A jump goes to step a, which may be nr_steps. */
enum kprof_op {
	KPROF_OP_ADD = 0, /* register a = B + C */
	KPROF_OP_SUB = 1, /* register a = B - C */
	KPROF_OP_AND = 2, /* register a = B & C */
	KPROF_OP_LOAD = 3, /* register a = the bytes from B + C to a multiple of 8, or 0 */
	KPROF_OP_ROOM = 4, /* register a = the bytes that can still be kept */
	KPROF_OP_IF_BELOW = 5, /* jumps if B < C, without sign */
	KPROF_OP_IF_SEEN = 6, /* jumps if this op has had B before in this walk. It may forget */
	KPROF_OP_KEEP = 7, /* an extra of kind WORDS and tag a: registers b to c */
	KPROF_OP_COPY = 8, /* one of kind BYTES and tag a: up to C bytes at B, a multiple of 8 */
	KPROF_OP_OWNER = 9, /* the futex is a runtime's lock, and B is its owner's TID, or 0 */
};

struct kprof_step {
	__u8 op;
	__u8 a;
	__u8 b;
	__u8 c;
	__s32 imm;
};

/*
 * A file matches if its name, without its directory, is this one, or this one and then a dot.
 * Only a name's first KPROF_WALKER_FILE_SIZE - 1 bytes count. Of the walkers that match any
 * file that a process maps as code, the one that was added last is used.
 */
struct kprof_walker {
	char file[KPROF_WALKER_FILE_SIZE];
	__u64 ino; /* the file's must be this too, unless it is 0 */
	__u32 nr_steps;
	__u32 reserved;
	struct kprof_step steps[KPROF_WALKER_MAX_STEPS];
};

/*
 * Adds a walker to an open file, for as long as that is open. It may come before the file
 * is bound. Takes CAP_SYS_PTRACE; and once a walker has kept something, so does becoming
 * that capture's reader. Gives EINVAL for a bad step, and ENOSPC past KPROF_MAX_WALKERS.
 */
#define KPROF_IOC_ADD_WALKER _IOW(KPROF_IOC_MAGIC, 0x45, struct kprof_walker)

#endif /* _UAPI_KPROF_WALKER_H */
