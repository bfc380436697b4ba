/* SPDX-License-Identifier: GPL-2.0-only */
/* shim/ has what kmod/ring.c needs of the kernel's headers, for ring_test. */
#ifndef SHIM_TYPES_H
#define SHIM_TYPES_H

#include_next <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#endif
