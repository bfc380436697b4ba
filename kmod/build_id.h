/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_BUILD_ID_H
#define _KPROF_BUILD_ID_H

#include <linux/types.h>

size_t kprof_build_id_parse(const u8 *image, size_t size, u8 *id);

#endif /* _KPROF_BUILD_ID_H */
