// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: grower <OLD >NEW
 *
 * Is built with structures that have a member more than today's (see grower.mk). Reads a recording
 * of today, fails unless each new member is zero, and writes it out with junk in them. The name
 * of each structure that it fills goes to standard error.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "kprof_recording.h"

#define GROWN_SIZE sizeof(((struct kprof_note *)0)->grown)

static void fill(const char *name, __u32 *grown)
{
	static const char zeros[GROWN_SIZE];

	if (memcmp(grown, zeros, GROWN_SIZE))
		errx(1, "the new member of kprof_%s is not zero", name);
	memset(grown, 0xa5, GROWN_SIZE);
	fprintf(stderr, "%s\n", name);
}

#define FILL(type, address) fill(#type, ((struct kprof_##type *)(address))->grown)
#define GROW(TYPE, name)                              \
	do {                                          \
		if (rec->type == KPROF_RECORD_##TYPE) \
			FILL(name, rec);              \
	} while (0)

static void grow(struct kprof_record *rec)
{
	const struct kprof_maps *maps = (void *)rec;
	const struct kprof_name *name = (void *)rec;

	GROW(HEADER, header);
	GROW(SAMPLE, sample);
	GROW(WAIT, wait);
	GROW(WAKER, waker);
	GROW(LOST, lost);
	GROW(THREAD, thread);
	GROW(CHECKPOINT, checkpoint);
	GROW(TASK, task);
	GROW(CGROUP, cgroup);
	GROW(MAPS, maps);
	GROW(FILE, file);
	GROW(FORGET, forget);
	GROW(INFO, info);
	GROW(OBJECT, object);
	GROW(FRAME, frame);
	GROW(NAME, name);
	GROW(STACK, stack);
	GROW(RESOLVED_WAIT, resolved_wait);
	GROW(RESOLVED_WAKER, resolved_waker);
	GROW(THROTTLE, throttle);
	GROW(NOTE, note);
	if (rec->size > offsetof(struct kprof_resolved_sample, addr))
		GROW(RESOLVED_SAMPLE, resolved_sample);

	for (size_t i = 0; rec->type == KPROF_RECORD_MAPS && i < maps->nr_mappings; i++)
		FILL(mapping, (char *)rec + maps->mappings_offset + i * maps->mapping_size);
	for (size_t i = 0; rec->type == KPROF_RECORD_NAME && i < name->nr_functions; i++)
		FILL(function, (char *)rec + name->functions_offset + i * name->function_size);
}

int main(void)
{
	_Alignas(8) static char copy[KPROF_MAX_RECORD];
	struct kprof_input *in = kprof_input_open(0, NULL);
	const struct kprof_record *rec;
	struct kprof_error error;
	int ret;

	while ((ret = kprof_input_next(in, &rec, &error)) > 0) {
		grow(memcpy(copy, rec, rec->size));
		fwrite(copy, 1, rec->size, stdout);
	}
	kprof_input_close(in);
	if (ret)
		errx(1, "%s", error.text);
	return 0;
}
