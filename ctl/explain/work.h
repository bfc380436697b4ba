/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells waiting for work from waiting in the middle of work. docs/findings.md has the rules. */
#ifndef EXPLAIN_WORK_H
#define EXPLAIN_WORK_H

#include "explain/code.h"

/*
 * Returns, for each of the profile's rows, whether it is idle: time in which the thread waited for
 * work. The caller frees it. It needs no PROFILE_KEEP_* and takes time in proportion to the rows.
 */
bool *work_find_idle(struct code_tree *code);

#endif /* EXPLAIN_WORK_H */
