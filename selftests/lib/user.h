/* SPDX-License-Identifier: GPL-2.0-only */
/* Having less privilege than root, and what is then kept from one. */
#ifndef SELFTESTS_USER_H
#define SELFTESTS_USER_H

#include <linux/capability.h>

#include "stream.h"

#define NOBODY	  65534
#define CAP(name) (1ULL << CAP_##name)

/* Makes the caller NOBODY, with just these capabilities in effect. It can be called again. */
void become(uint64_t caps);
/* Changes only which capabilities are in effect. */
void use_caps(uint64_t caps);
/* Whether any word of any record lies in the kernel's text, modules or data. */
bool has_kernel_address(const struct stream *s);
/* Captures the caller in system calls and asleep, with stack copies, and reads to the end. */
struct stream *capture_self(void);

#endif
