/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_DEVICE_H
#define _KPROF_DEVICE_H

#include <linux/fs.h>

struct kprof_reader *kprof_device_reader(struct file *file);
int kprof_device_init(void);
void kprof_device_exit(void);

#endif /* _KPROF_DEVICE_H */
