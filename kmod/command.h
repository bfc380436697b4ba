/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_COMMAND_H
#define _KPROF_COMMAND_H

#include <linux/workqueue.h>

#include "table.h"

struct kprof_commands {
	struct llist_head unread;
	struct work_struct reader;
};

void kprof_commands_init(struct kprof_capture *cap);
void kprof_commands_flush(struct kprof_capture *cap);
struct kprof_entry *kprof_command_get(struct kprof_capture *cap, struct task_struct *task,
				      bool fresh);

#endif /* _KPROF_COMMAND_H */
