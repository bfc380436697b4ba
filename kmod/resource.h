/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_RESOURCE_H
#define _KPROF_RESOURCE_H

#include <linux/limits.h>
#include <linux/workqueue.h>

#include "table.h"

#define KPROF_DISK_NAME_SIZE 16

struct kprof_resource_entry;

struct kprof_resources {
	struct kprof_recent recent;
	struct llist_head unnamed;
	char name[PATH_MAX]; /* the namer's */
	struct work_struct namer;
};

void kprof_resources_init(struct kprof_capture *cap);
void kprof_resources_describe(struct kprof_capture *cap);
void kprof_resources_destroy(struct kprof_capture *cap);
void kprof_resource_refill(struct kprof_capture *cap, struct kprof_resource_entry **spare,
			   gfp_t gfp);
struct kprof_entry *kprof_resource_of_fd(struct kprof_capture *cap,
					 struct kprof_resource_entry **spare,
					 struct task_struct *task, unsigned int fd, bool io);
struct kprof_entry *kprof_resource_of_disk(struct kprof_capture *cap,
					   struct kprof_resource_entry **spare, const char *disk);

#endif /* _KPROF_RESOURCE_H */
