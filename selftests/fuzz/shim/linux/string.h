/* SPDX-License-Identifier: GPL-2.0-only */
/* What kmod/build_id.c needs of the kernel's headers, beyond those of ../../../unit/shim. */
#include <linux/types.h>
#include <string.h>

typedef __u8 u8;
