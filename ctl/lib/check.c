// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Checks that a record can be used without reading outside it. A structure that gains a member
 * needs no change here, unless the member is an offset: add that to its row.
 */
#include <string.h>

#include "layout.h"

#define AS(type)	  ((const struct kprof_##type *)rec)
#define TERMINATED(field) (strnlen(field, sizeof(field)) < sizeof(field))

static bool bytes_fit(const struct kprof_record *rec, __u32 from, __u32 offset, __u64 bytes,
		      __u32 align)
{
	if (offset > rec->size || offset % align)
		return false;
	return !bytes || (offset >= from && bytes <= rec->size - offset);
}

static bool header_valid(const struct kprof_record *rec)
{
	const struct kprof_header *header = AS(header);

	return !memcmp(header->magic, KPROF_MAGIC, sizeof(header->magic)) &&
	       header->nr_events <= KPROF_MAX_EVENTS && TERMINATED(header->name) &&
	       TERMINATED(header->boot_id) && TERMINATED(header->release) &&
	       TERMINATED(header->hostname);
}

static bool extras_valid(const char *extras, __u32 size)
{
	__u64 at = 0;

	while (at + sizeof(struct kprof_extra) <= size)
		at += sizeof(struct kprof_extra) +
		      ((((const struct kprof_extra *)(extras + at))->size + 7ULL) & ~7ULL);
	return at == size;
}

static bool trace_valid(const struct kprof_record *rec)
{
	const struct kprof_trace *trace = AS(trace);
	__u64 size = 8ULL * (trace->nr_kernel + trace->nr_user + trace->nr_regs) + trace->copy_size;

	return bytes_fit(rec, kprof_layout_of(rec)->fixed.size, trace->data_offset,
			 size + trace->extras_size, 8) &&
	       !(trace->copy_size % 8) && trace->event < KPROF_MAX_EVENTS &&
	       trace->state < KPROF_NR_STATES &&
	       extras_valid((const char *)rec + trace->data_offset + size, trace->extras_size);
}

static bool command_valid(const struct kprof_record *rec)
{
	__u32 offset = AS(command)->args_offset, size = AS(command)->args_size;

	return bytes_fit(rec, sizeof(*AS(command)), offset, size, 1) &&
	       (!size || !((const char *)rec)[offset + size - 1]);
}

static bool site_valid(const struct kprof_record *rec)
{
	return AS(site)->event < KPROF_MAX_EVENTS && AS(site)->state < KPROF_NR_STATES;
}

static bool task_valid(const struct kprof_record *rec)
{
	return TERMINATED(AS(task)->comm) && TERMINATED(AS(task)->process);
}

static bool file_valid(const struct kprof_record *rec)
{
	return AS(file)->build_id_size <= KPROF_BUILD_ID_SIZE;
}

static bool object_valid(const struct kprof_record *rec)
{
	return AS(object)->build_id_size <= KPROF_BUILD_ID_SIZE;
}

/* These start or fill other structures, whose later members would move. */
_Static_assert(sizeof(struct kprof_trace) == 72 && sizeof(struct kprof_site) == 40 &&
		       sizeof(struct kprof_event) == 24 && sizeof(struct kprof_event_stats) == 48,
	       "this structure cannot grow: add to those that hold it");

/* clang-format off */
#define MEMBER(type, name, is_string) \
	{ offsetof(struct kprof_##type, name), sizeof(((struct kprof_##type *)0)->name), is_string }
#define NUMBER(type, name) MEMBER(type, name, false)
#define STRING(type, name) MEMBER(type, name, true)
#define SHAPE(type, first, ...) \
	{ .first_size = (first), .size = sizeof(struct kprof_##type), .offsets = { __VA_ARGS__ } }
#define ROW(TYPE, type, first, check, ...) \
	[KPROF_RECORD_##TYPE] = { .fixed = SHAPE(type, first, __VA_ARGS__), .valid = (check) }

static const struct kprof_array mappings = {
	NUMBER(maps, mappings_offset), NUMBER(maps, nr_mappings), NUMBER(maps, mapping_size), 8,
	SHAPE(mapping, 40),
};

static const struct kprof_array shares = {
	NUMBER(wait, shares_offset), NUMBER(wait, nr_shares), NUMBER(wait, share_size), 8,
	SHAPE(share, 24),
};

static const struct kprof_array resolved_shares = {
	NUMBER(resolved_wait, shares_offset), NUMBER(resolved_wait, nr_shares),
	NUMBER(resolved_wait, share_size), 8, SHAPE(resolved_share, 16),
};

static const struct kprof_array functions = {
	NUMBER(name, functions_offset), NUMBER(name, nr_functions), NUMBER(name, function_size), 4,
	SHAPE(function, 16, STRING(function, name_offset), STRING(function, file_offset)),
};

static const struct kprof_layout layouts[] = {
	ROW(HEADER, header, 512, header_valid),
	ROW(SAMPLE, sample, 104, trace_valid, NUMBER(trace, data_offset)),
	[KPROF_RECORD_WAIT] = {
		SHAPE(wait, 112, NUMBER(trace, data_offset), NUMBER(wait, shares_offset)),
		trace_valid, &shares,
	},
	ROW(WAKER, waker, 80, trace_valid, NUMBER(trace, data_offset)),
	ROW(LOST, lost, 48, NULL),
	ROW(THREAD, thread, 136, NULL),
	ROW(CHECKPOINT, checkpoint, 592, NULL),
	ROW(TASK, task, 96, task_valid),
	ROW(PARTY, task, 120, task_valid),
	ROW(CGROUP, cgroup, 32, NULL, STRING(cgroup, path_offset)),
	[KPROF_RECORD_MAPS] = { SHAPE(maps, 24, NUMBER(maps, mappings_offset)), NULL, &mappings },
	ROW(FILE, file, 96, file_valid, STRING(file, path_offset)),
	ROW(FORGET, forget, 16, NULL),
	ROW(RESOURCE, resource, 24, NULL, STRING(resource, name_offset)),
	ROW(COMMAND, command, 24, command_valid, NUMBER(command, args_offset)),

	ROW(INFO, info, 16, NULL, STRING(info, command_offset)),
	ROW(OBJECT, object, 56, object_valid, STRING(object, path_offset),
	    NUMBER(object, bias_offset)),
	ROW(FRAME, frame, 32, NULL),
	[KPROF_RECORD_NAME] = { SHAPE(name, 32, NUMBER(name, functions_offset)), NULL, &functions },
	ROW(STACK, stack, 24, NULL),
	ROW(RESOLVED_SAMPLE, resolved_sample, 48, site_valid),
	[KPROF_RECORD_RESOLVED_WAIT] = {
		SHAPE(resolved_wait, 80, NUMBER(resolved_wait, shares_offset)),
		site_valid, &resolved_shares,
	},
	ROW(RESOLVED_WAKER, resolved_waker, 48, site_valid),
	ROW(THROTTLE, throttle, 32, NULL, STRING(throttle, path_offset)),
	ROW(NOTE, note, 16, NULL, STRING(note, text_offset)),
	ROW(FACTS, facts, 56, NULL, STRING(facts, symbol_offset)),
	ROW(THREAD_NAME, thread_name, 24, NULL, STRING(thread_name, name_offset)),
	ROW(PAUSES, pauses, 72, NULL),
	ROW(POD, pod, 24, NULL, STRING(pod, path_offset), STRING(pod, namespace_offset),
	    STRING(pod, name_offset), STRING(pod, container_offset)),
};
/* clang-format on */

const struct kprof_layout *kprof_layout_of(const struct kprof_record *rec)
{
	if (rec->type >= sizeof(layouts) / sizeof(*layouts) || !layouts[rec->type].fixed.size)
		return NULL;
	return &layouts[rec->type];
}

bool kprof_array_fits(const struct kprof_record *rec, const struct kprof_array *array, __u32 from)
{
	__u64 count = kprof_member_get(rec, &array->count);
	__u32 stride = kprof_member_get(rec, &array->stride);

	if (count && (stride < array->element.first_size || stride % array->align))
		return false;
	return bytes_fit(rec, from, kprof_member_get(rec, &array->offset), count * stride,
			 array->align);
}

/* The strings of one structure, which is the record's fixed part or an element of its array. */
static bool strings_fit(const struct kprof_record *rec, __u32 from, const void *base,
			const struct kprof_shape *shape)
{
	for_each_offset(member, shape) {
		__u32 offset = kprof_member_get(base, member);

		if (member->string && offset &&
		    (offset < from || offset >= rec->size ||
		     !memchr((const char *)rec + offset, '\0', rec->size - offset)))
			return false;
	}
	return true;
}

static bool array_valid(const struct kprof_record *rec, const struct kprof_array *array, __u32 from)
{
	__u32 count = kprof_member_get(rec, &array->count);
	size_t stride = kprof_member_get(rec, &array->stride);
	size_t offset = kprof_member_get(rec, &array->offset);

	if (!kprof_array_fits(rec, array, from) || (count && stride < array->element.size))
		return false;
	for (size_t i = 0; i < count && array->element.offsets[0].size; i++)
		if (!strings_fit(rec, from, (const void *)rec + offset + i * stride,
				 &array->element))
			return false;
	return true;
}

const char *kprof_record_fault(const struct kprof_record *rec)
{
	const struct kprof_layout *layout = kprof_layout_of(rec);
	__u32 fixed;

	if (!layout)
		return NULL;
	fixed = layout->fixed.size;
	if (rec->size < fixed && !kprof_is_short_sample(rec))
		return "is too short for its type";
	if ((rec->size >= fixed && !strings_fit(rec, fixed, rec, &layout->fixed)) ||
	    (layout->array && !array_valid(rec, layout->array, fixed)) ||
	    (layout->valid && !layout->valid(rec)))
		return "has a field that is out of range";
	return NULL;
}
