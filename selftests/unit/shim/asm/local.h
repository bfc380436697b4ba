/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_LOCAL_H
#define SHIM_LOCAL_H

#include <linux/compiler.h>

struct shim_local {
	long counter;
};

#define local_t struct shim_local

#define local_read(l) READ_ONCE((l)->counter)
#define local_cmpxchg(l, from, to) \
	(shim_step(), __sync_val_compare_and_swap(&(l)->counter, from, to))

#endif
