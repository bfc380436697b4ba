/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KPROF_SYMBOL_H
#define _KPROF_SYMBOL_H

#include "kprof.h"

int kprof_symbol_lookup(struct kprof_symbol *symbol);
int kprof_symbol_init(void);
void kprof_symbol_exit(void);

#endif /* _KPROF_SYMBOL_H */
