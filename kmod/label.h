/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_LABEL_H
#define _KPROF_LABEL_H

#include <linux/types.h>

/* Leaves room for the rest of a description, within 1 KiB. */
#define KPROF_LABEL_SIZE 880

struct task_struct;

/* What tells a resource from others, and is enough to name it once the file is closed. */
struct kprof_label {
	struct vfsmount *mount; /* a path within this one follows; no reference */
	u16 size; /* in use, from the start of the structure */
	u8 kind; /* enum kprof_resource_kind */
	u8 flags;
	u16 family, protocol; /* of an IP socket, whose address follows */
	char data[KPROF_LABEL_SIZE]; /* or else the name */
};

__printf(3, 4) void kprof_label_print(struct kprof_label *label, u8 kind, const char *format, ...);
void kprof_label_redact(struct kprof_label *label);
bool kprof_label_fd(struct kprof_label *label, struct task_struct *task, unsigned int fd);
int kprof_label_name(const struct kprof_label *label, char *name, size_t size);

#endif /* _KPROF_LABEL_H */
