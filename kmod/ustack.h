/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_USTACK_H
#define _KPROF_USTACK_H

#include "arch.h"
#include "kprof.h"
#include "view.h"

struct kprof_settings;

/* The user half of one trace. */
struct kprof_ustack {
	struct kprof_view view;
	struct task_struct *task; /* current, or a sleeper whose mm a work item has loaded */
	struct pt_regs *regs;
	bool full; /* copy the stack as it is */

	struct kprof_user_frame frame;
	u32 copy_size;
	bool with_parts; /* of the stack that lie outside the copy */
	u32 parts_size; /* their most bytes, without the red zone */
	unsigned long top;
	unsigned long lower; /* the first frame record in a stack below, if that is to be copied */
	bool bounded; /* the top of the stack is known */
	bool copy_cut;
	bool swapped; /* a page of it is not in memory */
};

size_t kprof_ustack_max_size(const struct kprof_settings *set);
size_t kprof_ustack_plan(struct kprof_ustack *stack);
u64 *kprof_ustack_write(struct kprof_ustack *stack, struct kprof_trace *trace, u64 *out);

#endif /* _KPROF_USTACK_H */
