/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_PROBES_H
#define _KPROF_PROBES_H

#include <linux/types.h>

#include <linux/types.h>

int kprof_probes_init(void);
void kprof_probes_exit(void);
u64 kprof_probes_lacking(void);
int kprof_probes_get(void);
void kprof_probes_put(void);

#endif /* _KPROF_PROBES_H */
