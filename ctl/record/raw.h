/* SPDX-License-Identifier: GPL-2.0-only */
/* --post-unwind: remembers the descriptions in use, so that each raw window can repeat them. */
#ifndef RECORD_RAW_H
#define RECORD_RAW_H

#include "record/cook.h"
#include "util/map.h"

/* All zeros is an empty one. */
struct raw {
	struct map descriptions;
};

/* Takes any record. */
void raw_note(struct raw *raw, const struct kprof_record *rec);
/* Gives each description to the sink, after those that it refers to. */
int raw_repeat(const struct raw *raw, cook_sink sink, void *ctx);
void raw_free(struct raw *raw);

#endif /* RECORD_RAW_H */
