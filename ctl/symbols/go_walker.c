// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stack copy holds the stack that a thread is on. Under cgo its callers are on two: the
 * goroutine's, and the system stack, where C runs. These steps have the module copy the other one.
 */
#include <sys/ioctl.h>

#include "kprof_walker.h"
#include "symbols/go_unwind.h"

/* In the runtime's structures for a goroutine and a thread. The system stack has a g of its own. */
#define G_THREAD   48
#define G_SAVED_SP 56
#define M_SYSTEM_G 0

#define GOROUTINE_BYTES 16384
#define SYSTEM_BYTES	8192

enum {
	TLS = KPROF_INPUT_TLS,
	ZERO = KPROF_INPUT_FUTEX + 1,
	G,
	M,
	GOROUTINE,
	T
};
enum {
	ON_GOROUTINE = 9,
	END = 12
};

void go_describe(struct kprof_walker *walker, const struct go_cgo *cgo)
{
	const struct kprof_step steps[END] = {
		{ KPROF_OP_LOAD, G, TLS, ZERO, cgo->tls_offset },
		{ KPROF_OP_LOAD, M, G, ZERO, G_THREAD },
		{ KPROF_OP_LOAD, GOROUTINE, M, ZERO, cgo->curg_offset },
		{ KPROF_OP_IF_BELOW, END, GOROUTINE, ZERO, 1 },
		{ KPROF_OP_SUB, T, G, GOROUTINE, 0 },
		{ KPROF_OP_IF_BELOW, ON_GOROUTINE, T, ZERO, 1 },

		{ KPROF_OP_LOAD, T, GOROUTINE, ZERO, G_SAVED_SP },
		{ KPROF_OP_COPY, GO_GOROUTINE_TAG, T, ZERO, GOROUTINE_BYTES },
		{ KPROF_OP_IF_BELOW, END, ZERO, ZERO, 1 },

		[ON_GOROUTINE] = { KPROF_OP_LOAD, T, M, ZERO, M_SYSTEM_G },
		{ KPROF_OP_LOAD, T, T, ZERO, G_SAVED_SP },
		{ KPROF_OP_COPY, GO_SYSTEM_TAG, T, ZERO, SYSTEM_BYTES },
	};

	memcpy(walker->steps, steps, sizeof(steps));
	walker->nr_steps = END;
}

/* If the module refuses it, the stacks are marked as broken where they change. */
void go_add_walker(int device, const struct go_cgo *cgo, const char *file, uint64_t ino)
{
	struct kprof_walker walker = { .ino = ino };

	memcpy(walker.file, file, strnlen(file, sizeof(walker.file) - 1));
	go_describe(&walker, cgo);
	ioctl(device, KPROF_IOC_ADD_WALKER, &walker);
}
