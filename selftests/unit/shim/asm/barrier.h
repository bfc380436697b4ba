/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_BARRIER_H
#define SHIM_BARRIER_H

#include <linux/compiler.h>

/* A barrier here pairs with what its caller says. */
#define smp_load_acquire(p)	  (shim_step(), __atomic_load_n(p, __ATOMIC_ACQUIRE))
#define smp_store_release(p, val) shim_store(p, val, __ATOMIC_RELEASE) /* likewise */

#endif
