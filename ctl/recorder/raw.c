// SPDX-License-Identifier: GPL-2.0-only
#include "recorder/raw.h"
#include "util/alloc.h"

static const __u16 description_types[] = {
	KPROF_RECORD_CGROUP, KPROF_RECORD_COMMAND, KPROF_RECORD_RESOURCE, KPROF_RECORD_TASK,
	KPROF_RECORD_PARTY,  KPROF_RECORD_FILE,	   KPROF_RECORD_MAPS,
};

/* Every description has its ID at the same offset as a FORGET record. */
static uint64_t id_of(const struct kprof_record *rec)
{
	return ((const struct kprof_forget *)rec)->id;
}

static void forget(struct raw *raw, uint64_t id)
{
	free(map_get_ptr(&raw->descriptions, id));
	map_remove(&raw->descriptions, id);
}

void raw_note(struct raw *raw, const struct kprof_record *rec)
{
	if (rec->type == KPROF_RECORD_FORGET)
		forget(raw, id_of(rec));
	for (size_t i = 0; i < ARRAY_SIZE(description_types); i++) {
		if (rec->type == description_types[i]) {
			forget(raw, id_of(rec));
			map_at(&raw->descriptions, id_of(rec))->ptr = xmemdup(rec, rec->size);
		}
	}
}

int raw_repeat(const struct raw *raw, resolver_sink sink, void *ctx)
{
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(description_types); i++) {
		for (struct map_entry *e = NULL; !ret && (e = map_next(&raw->descriptions, e));) {
			const struct kprof_record *rec = e->ptr;

			if (rec->type == description_types[i])
				ret = sink(ctx, rec);
		}
	}
	return ret;
}

void raw_free(struct raw *raw)
{
	map_free_all(&raw->descriptions);
}
