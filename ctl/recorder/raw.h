/* SPDX-License-Identifier: GPL-2.0-only */
/* --post-unwind: remembers the descriptions in use, so that each raw window can repeat them. */
#ifndef RECORDER_RAW_H
#define RECORDER_RAW_H

#include "resolve/resolver.h"
#include "util/map.h"

/* All zeros is an empty one. */
struct raw {
	struct map descriptions;
};

/* Takes any record. */
void raw_note(struct raw *raw, const struct kprof_record *rec);
/* Gives each description to the sink, after those that it refers to. */
int raw_repeat(const struct raw *raw, resolver_sink sink, void *ctx);
void raw_free(struct raw *raw);

#endif /* RECORDER_RAW_H */
