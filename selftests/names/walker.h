/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NAMES_WALKER_H
#define NAMES_WALKER_H

#include <sys/types.h>

/* Writes the extras that the module would for Python 3.minor, and returns their size. */
size_t walk_python(pid_t tid, int minor, void *out);
/* Likewise for a Go program that calls C. */
size_t walk_go(pid_t tid, const char *program, void *out);

#endif /* NAMES_WALKER_H */
