/* SPDX-License-Identifier: GPL-2.0-only */
/* The larger per-CPU variables. Static ones would come out of 8 KiB that all modules share. */
#ifndef _KPROF_SCRATCH_H
#define _KPROF_SCRATCH_H

#include "packet.h"
#include "trace.h"

#define KPROF_MAX_INSTANTS 128

/* Those of one runnable wait, which are too many for the stack. */
struct kprof_instants {
	u64 times[KPROF_MAX_INSTANTS];
	int levels[KPROF_MAX_INSTANTS];
	u64 random;
};

struct kprof_scratch {
	struct kprof_draft draft; /* for a wait that can only be counted as lost */
	struct kprof_instants instants;
	struct kprof_packets packets;
};

extern struct kprof_scratch __percpu *kprof_scratch;

#endif /* _KPROF_SCRATCH_H */
