// SPDX-License-Identifier: LGPL-2.1-or-later
/* Checks that a record can be used without reading outside it. */
#include <stdbool.h>
#include <string.h>

#include "internal.h"

/* Of each type's fixed part; 0 for a type that is not known. */
static const __u16 fixed_sizes[] = {
	[KPROF_RECORD_HEADER] = sizeof(struct kprof_header),
	[KPROF_RECORD_SAMPLE] = sizeof(struct kprof_sample),
	[KPROF_RECORD_WAIT] = sizeof(struct kprof_wait),
	[KPROF_RECORD_WAKER] = sizeof(struct kprof_waker),
	[KPROF_RECORD_LOST] = sizeof(struct kprof_lost),
	[KPROF_RECORD_THREAD] = sizeof(struct kprof_thread),
	[KPROF_RECORD_CHECKPOINT] = sizeof(struct kprof_checkpoint),
	[KPROF_RECORD_TASK] = sizeof(struct kprof_task),
	[KPROF_RECORD_CGROUP] = sizeof(struct kprof_cgroup),
	[KPROF_RECORD_MAPS] = sizeof(struct kprof_maps),
	[KPROF_RECORD_FILE] = sizeof(struct kprof_file),
	[KPROF_RECORD_FORGET] = sizeof(struct kprof_forget),
	[KPROF_RECORD_INFO] = sizeof(struct kprof_info),
	[KPROF_RECORD_OBJECT] = sizeof(struct kprof_object),
	[KPROF_RECORD_FRAME] = sizeof(struct kprof_frame),
	[KPROF_RECORD_NAME] = sizeof(struct kprof_name),
	[KPROF_RECORD_STACK] = sizeof(struct kprof_stack),
	[KPROF_RECORD_RESOLVED_SAMPLE] = offsetof(struct kprof_resolved_sample, addr),
	[KPROF_RECORD_RESOLVED_WAIT] = sizeof(struct kprof_resolved_wait),
	[KPROF_RECORD_RESOLVED_WAKER] = sizeof(struct kprof_resolved_waker),
	[KPROF_RECORD_THROTTLE] = sizeof(struct kprof_throttle),
	[KPROF_RECORD_NOTE] = sizeof(struct kprof_note),
};

#define TERMINATED(field) (strnlen(field, sizeof(field)) < sizeof(field))

static bool string_fits(const struct kprof_record *rec, __u32 offset)
{
	if (!offset)
		return true;
	return offset >= fixed_sizes[rec->type] && offset < rec->size &&
	       memchr((const char *)rec + offset, '\0', rec->size - offset);
}

static bool array_fits(const struct kprof_record *rec, __u32 offset, __u64 bytes, __u32 align)
{
	if (offset > rec->size || offset % align)
		return false;
	return !bytes || (offset >= fixed_sizes[rec->type] && bytes <= rec->size - offset);
}

static bool header_valid(const struct kprof_header *header)
{
	return !memcmp(header->magic, KPROF_MAGIC, sizeof(header->magic)) &&
	       header->nr_events <= KPROF_MAX_EVENTS && TERMINATED(header->name) &&
	       TERMINATED(header->boot_id) && TERMINATED(header->release) &&
	       TERMINATED(header->hostname);
}

static bool trace_valid(const struct kprof_trace *trace)
{
	__u64 words = trace->nr_kernel + trace->nr_user + trace->nr_regs;

	return array_fits(&trace->rec, trace->data_offset, 8 * words + trace->copy_size, 8) &&
	       !(trace->copy_size % 8) && trace->event < KPROF_MAX_EVENTS &&
	       trace->state < KPROF_NR_STATES;
}

static bool site_valid(const struct kprof_site *site)
{
	return site->event < KPROF_MAX_EVENTS && site->state < KPROF_NR_STATES;
}

static bool task_valid(const struct kprof_task *task)
{
	return TERMINATED(task->comm) && TERMINATED(task->process);
}

static bool maps_valid(const struct kprof_maps *maps)
{
	if (maps->nr_mappings &&
	    (maps->mapping_size < sizeof(struct kprof_mapping) || maps->mapping_size % 8))
		return false;
	return array_fits(&maps->rec, maps->mappings_offset,
			  (__u64)maps->nr_mappings * maps->mapping_size, 8);
}

static bool file_valid(const struct kprof_record *rec, __u32 path_offset, __u16 build_id_size)
{
	return string_fits(rec, path_offset) && build_id_size <= KPROF_BUILD_ID_SIZE;
}

static bool name_valid(const struct kprof_name *name)
{
	const struct kprof_record *rec = &name->rec;

	if (name->nr_functions &&
	    (name->function_size < sizeof(struct kprof_function) || name->function_size % 4))
		return false;
	if (!array_fits(rec, name->functions_offset,
			(__u64)name->nr_functions * name->function_size, 4))
		return false;

	for (size_t i = 0; i < name->nr_functions; i++) {
		const struct kprof_function *function =
			(const void *)name + name->functions_offset + i * name->function_size;

		if (!string_fits(rec, function->name_offset) ||
		    !string_fits(rec, function->file_offset))
			return false;
	}
	return true;
}

#define AS(type) ((const struct kprof_##type *)rec)

static bool contents_valid(const struct kprof_record *rec)
{
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		return header_valid(AS(header));
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAIT:
	case KPROF_RECORD_WAKER:
		return trace_valid(AS(trace));
	case KPROF_RECORD_RESOLVED_SAMPLE:
	case KPROF_RECORD_RESOLVED_WAIT:
	case KPROF_RECORD_RESOLVED_WAKER:
		return site_valid(AS(site));
	case KPROF_RECORD_TASK:
		return task_valid(AS(task));
	case KPROF_RECORD_CGROUP:
		return string_fits(rec, AS(cgroup)->path_offset);
	case KPROF_RECORD_MAPS:
		return maps_valid(AS(maps));
	case KPROF_RECORD_FILE:
		return file_valid(rec, AS(file)->path_offset, AS(file)->build_id_size);
	case KPROF_RECORD_INFO:
		return string_fits(rec, AS(info)->command_offset);
	case KPROF_RECORD_OBJECT:
		return file_valid(rec, AS(object)->path_offset, AS(object)->build_id_size);
	case KPROF_RECORD_NAME:
		return name_valid(AS(name));
	case KPROF_RECORD_THROTTLE:
		return string_fits(rec, AS(throttle)->path_offset);
	case KPROF_RECORD_NOTE:
		return string_fits(rec, AS(note)->text_offset);
	default:
		return true;
	}
}

const char *kprof_record_fault(const struct kprof_record *rec)
{
	if (rec->type >= sizeof(fixed_sizes) / sizeof(*fixed_sizes))
		return NULL;
	if (rec->size < fixed_sizes[rec->type])
		return "is too short for its type";
	return contents_valid(rec) ? NULL : "has a field that is out of range";
}
