/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where each type of record has its offsets, and how short its structure has ever been. */
#ifndef LIB_LAYOUT_H
#define LIB_LAYOUT_H

#include "internal.h"

#define KPROF_MAX_OFFSETS 4

/* A __u16 or __u32 member of a structure. A size of 0 stands for none. */
struct kprof_member {
	__u16 at;
	__u8 size;
	bool string; /* it is the offset of one */
};

struct kprof_shape {
	__u16 first_size; /* in format 1. Never change it */
	__u16 size; /* in this build */
	/* Those that hold an offset from the start of the record, in the structure's order. */
	struct kprof_member offsets[KPROF_MAX_OFFSETS];
};

/* The record gives the size of its elements, so that they can grow too. */
struct kprof_array {
	struct kprof_member offset, count, stride;
	__u8 align;
	struct kprof_shape element;
};

struct kprof_layout {
	struct kprof_shape fixed;
	bool (*valid)(const struct kprof_record
			      *rec); /* what the offsets do not cover; may be NULL */
	const struct kprof_array *array; /* may be NULL */
};

/* NULL for a type that is not known. */
const struct kprof_layout *kprof_layout_of(const struct kprof_record *rec);

/* Whether the record's array lies within it, from this offset on. */
bool kprof_array_fits(const struct kprof_record *rec, const struct kprof_array *array, __u32 from);

/* A sample may leave out all that follows its period. It is passed on as it is. */
static inline bool kprof_is_short_sample(const struct kprof_record *rec)
{
	return rec->type == KPROF_RECORD_RESOLVED_SAMPLE &&
	       rec->size == offsetof(struct kprof_resolved_sample, addr);
}

#define for_each_offset(member, shape)                               \
	for (const struct kprof_member *(member) = (shape)->offsets; \
	     (member) < (shape)->offsets + KPROF_MAX_OFFSETS && (member)->size; (member)++)

static inline __u32 kprof_member_get(const void *base, const struct kprof_member *member)
{
	return member->size == 2 ? *(const __u16 *)(base + member->at) :
				   *(const __u32 *)(base + member->at);
}

#endif /* LIB_LAYOUT_H */
