/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_CHECKPOINT_H
#define _KPROF_CHECKPOINT_H

#include "trace.h"

enum kprof_checkpoint_phase {
	KPROF_CHECKPOINT_IDLE,
	KPROF_CHECKPOINT_VISITING, /* slots are being reported */
	KPROF_CHECKPOINT_CLOSING, /* the rings are to be read once more */
	KPROF_CHECKPOINT_OVER, /* the final one is in the queue */
};

struct kprof_checkpoint_state {
	/* Under stream.mutex. */
	enum kprof_checkpoint_phase phase;
	bool final;
	u64 time; /* written under slots_lock too */
	u64 last_time; /* of the last that closed, or 0 */

	/* Under report_mutex. */
	struct list_head *cursor; /* the next slot to visit; NULL between checkpoints */
	struct work_struct stepper;
	struct kprof_draft draft;
	void *scratch;
	struct kprof_resource_entry *spare;
	u64 waits, stacks_missed, stacks_contended;
};

void kprof_checkpoint_init(struct kprof_capture *cap);
void kprof_checkpoint_begin(struct kprof_capture *cap);
void kprof_checkpoint_step(struct kprof_capture *cap);
int kprof_checkpoint_close(struct kprof_capture *cap);
void kprof_checkpoint_retire(struct kprof_slot *slot);

#endif /* _KPROF_CHECKPOINT_H */
