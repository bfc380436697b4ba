/* SPDX-License-Identifier: GPL-2.0-only */
/* Qualified names from a Python source file, for the versions whose code objects have none. */
#ifndef SYMBOLS_PYTHON_OUTLINE_H
#define SYMBOLS_PYTHON_OUTLINE_H

#include "symbols/helper.h"
#include "symbols/python.h"

/* Has a helper read the file, as the process sees it. The result's data is an outline. */
struct helper_job *python_outline_submit(struct helpers *pool, const struct kprof_trace *trace,
					 const char *path);

/* A newline, the first line's number, a blank and the qualified name, for each def and class. */
void python_outline_make(struct helper_call *call, const char *source, size_t size);

/* Changes the name only if the outline has a function of that name on that line. */
void python_outline_qualify(const char *outline, struct python_function *function);

#endif /* SYMBOLS_PYTHON_OUTLINE_H */
