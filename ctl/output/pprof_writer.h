/* SPDX-License-Identifier: GPL-2.0-only */
/* Encodes and compresses pprof's samples, and whatever they refer to. Private to pprof.c. */
#ifndef OUTPUT_PPROF_WRITER_H
#define OUTPUT_PPROF_WRITER_H

#include "output/pprof.h"

struct pprof_writer;

/* binary is the object that gets the first mapping, or PROFILE_NONE. */
struct pprof_writer *pprof_writer_new(const struct profile *p, const struct pprof_options *opts,
				      uint32_t binary);

/*
 * Adds a sample with the row's stack and labels, and a value for each type. Rows with one number
 * for their labels must have the same labels; keep those numbers small. Returns as pprof_encode().
 */
int pprof_writer_add(struct pprof_writer *w, const struct profile_row *row, uint32_t labels,
		     const uint64_t *values);

/* Emits the last part, unless ret is the result of an earlier failure, and frees the writer. */
int pprof_writer_close(struct pprof_writer *w, int ret);

#endif /* OUTPUT_PPROF_WRITER_H */
