// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Gives a record from an older kprof the members that its structures have gained since, as zeros.
 * What followed a structure is moved up, and the offsets with it:
 *
 *	old	| fixed | element | element | strings |
 *	new	| fixed 0 | element 0 | element 0 | strings |
 */
#include <string.h>

#include "layout.h"

#define ALIGN8(n) (((n) + 7) & ~7ULL)

/* What is where in the old record, and how much the two parts grow. */
struct widening {
	__u32 fixed_size;
	__u32 array_start, array_end, count, stride;
	__u64 fixed_gain, array_gain;
};

/* A structure's size is not recorded. It ends where the first thing that it points to begins. */
static void find_fixed_size(struct widening *w, const struct kprof_layout *layout, const void *base,
			    const struct kprof_shape *shape, const __u32 *size)
{
	for_each_offset(member, shape) {
		__u32 offset = member->at + member->size <= *size ? kprof_member_get(base, member) :
								    0;

		if (offset >= layout->fixed.first_size && offset < w->fixed_size)
			w->fixed_size = offset;
	}
}

/* Returns whether the record is narrow, and sound enough to be widened. */
static bool measure(struct widening *w, const struct kprof_record *rec,
		    const struct kprof_layout *layout)
{
	const struct kprof_array *array = layout->array;

	*w = (struct widening){ rec->size, rec->size, .array_end = rec->size };
	find_fixed_size(w, layout, rec, &layout->fixed, &w->fixed_size);

	/* The array itself may be newer than the record. */
	if (array && array->count.at < w->fixed_size && kprof_member_get(rec, &array->count)) {
		if (!kprof_array_fits(rec, array, layout->fixed.first_size))
			return false;
		w->count = kprof_member_get(rec, &array->count);
		w->stride = kprof_member_get(rec, &array->stride);
		w->array_start = kprof_member_get(rec, &array->offset);
		w->array_end = w->array_start + w->count * w->stride;
		for (__u32 at = w->array_start; at < w->array_end; at += w->stride)
			find_fixed_size(w, layout, (const void *)rec + at, &array->element,
					&w->stride);
		if (w->stride < array->element.size)
			w->array_gain = ALIGN8((__u64)w->count * (array->element.size - w->stride));
	}
	if (w->fixed_size < layout->fixed.size)
		w->fixed_gain = ALIGN8(layout->fixed.size - w->fixed_size);
	return w->fixed_gain || w->array_gain;
}

/* Returns whether the value fits. */
static bool member_set(void *base, const struct kprof_member *member, __u64 value)
{
	if (member->size == 2)
		*(__u16 *)(base + member->at) = value;
	else
		*(__u32 *)(base + member->at) = value;
	return kprof_member_get(base, member) == value;
}

static bool move_offsets(const struct widening *w, void *base, const struct kprof_shape *shape)
{
	for_each_offset(member, shape) {
		__u64 offset = kprof_member_get(base, member);
		__u64 gain = w->fixed_gain + (offset >= w->array_end ? w->array_gain : 0);

		if (offset >= w->fixed_size && !member_set(base, member, offset + gain))
			return false;
	}
	return true;
}

static bool copy_array(const struct widening *w, const struct kprof_array *array, const void *from,
		       void *to)
{
	size_t stride = w->array_gain ? array->element.size : w->stride;
	void *element = to + w->array_start + w->fixed_gain;

	for (__u32 at = w->array_start; at < w->array_end; at += w->stride, element += stride) {
		memcpy(element, from + at, w->stride);
		if (!move_offsets(w, element, &array->element))
			return false;
	}
	return member_set(to, &array->stride, stride);
}

const struct kprof_record *kprof_record_widen(const struct kprof_record *rec, void *buffer)
{
	const struct kprof_layout *layout = kprof_layout_of(rec);
	struct kprof_record *wide = buffer;
	const void *from = rec;
	struct widening w;
	__u64 size;

	if (!layout || rec->size < layout->fixed.first_size || kprof_is_short_sample(rec) ||
	    !measure(&w, rec, layout))
		return rec;
	size = rec->size + w.fixed_gain + w.array_gain;
	if (size > KPROF_MAX_RECORD)
		return NULL;

	memset(buffer, 0, size);
	memcpy(buffer, from, w.fixed_size);
	memcpy(buffer + w.fixed_size + w.fixed_gain, from + w.fixed_size,
	       w.array_start - w.fixed_size);
	memcpy(buffer + size - (rec->size - w.array_end), from + w.array_end,
	       rec->size - w.array_end);
	wide->size = size;
	if (!move_offsets(&w, buffer, &layout->fixed) ||
	    (w.count && !copy_array(&w, layout->array, from, buffer)))
		return NULL;
	return wide;
}
