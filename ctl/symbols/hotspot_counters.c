// SPDX-License-Identifier: GPL-2.0-only
/* The JVM's performance counters, which jstat reads too. Their format is version 2 of jvmstat's. */
#include "symbols/elf_file.h"
#include "symbols/hotspot.h"

#define MAX_BYTES (2 << 20)

struct perf_prologue {
	uint8_t magic[4], byte_order, major, minor, accessible;
	uint32_t used, overflow;
	uint64_t modified;
	uint32_t entry_offset, nr_entries;
};

struct perf_counter {
	uint32_t length, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

struct sums {
	struct hotspot_counters *c;
	uint64_t began_ms, last_tick;
};

/* Collector 0 is that of the young generation, which frees neither classes nor code. */
static void add_collector(struct sums *sums, bool is_young, const char *name, uint64_t value)
{
	if (!strcmp(name, "time"))
		sums->c->pauses.collection_ns += value;
	else if (!strcmp(name, "invocations"))
		sums->c->pauses.collections += value;
	if (is_young || (strcmp(name, "lastEntryTime") && strcmp(name, "lastExitTime")))
		return;
	sums->c->code_frees += value;
	sums->last_tick = MAX(sums->last_tick, value);
}

/* On Linux a tick is a nanosecond. */
static void add_counter(struct sums *sums, const char *name, uint64_t value)
{
	static const char collector[] = "sun.gc.collector.";
	const size_t length = sizeof(collector) - 1;
	struct hotspot_counters *c = sums->c;

	if (!strncmp(name, collector, length) && name[length] && name[length + 1] == '.')
		add_collector(sums, name[length] == '0', name + length + 2, value);
	else if (!strcmp(name, "java.cls.unloadedClasses") ||
		 !strcmp(name, "java.cls.sharedUnloadedClasses"))
		c->class_frees += value;
	else if (!strcmp(name, "sun.rt.safepoints"))
		c->pauses.safepoints = value;
	else if (!strcmp(name, "sun.rt.safepointTime"))
		c->pauses.safepoint_ns = value;
	else if (!strcmp(name, "sun.rt.safepointSyncTime"))
		c->pauses.sync_ns = value;
	else if (!strcmp(name, "sun.rt.createVmBeginTime"))
		sums->began_ms = value;
}

void hotspot_read_counters(const struct hotspot *vm, struct memory *m, struct hotspot_counters *c)
{
	uint64_t start = memory_word(m, vm->at[HS_COUNTERS]);
	struct sums sums = { .c = c };
	struct perf_prologue head;
	struct perf_counter entry;
	uint8_t *all = NULL;

	*c = (struct hotspot_counters){ 0 };
	if (start && memory_read(m, &head, start, sizeof(head)) && head.major == 2)
		all = memory_copy(m, start, head.used, MAX_BYTES);
	if (!all) {
		/* Any collection may have been one that frees. */
		c->class_frees =
			memory_number(m,
				      memory_word(m, vm->at[HS_HEAP]) + vm->at[HS_HEAP_COLLECTIONS],
				      4);
		c->code_frees = c->class_frees;
		return;
	}
	for (uint64_t at = head.entry_offset; at + sizeof(entry) <= head.used; at += entry.length) {
		memcpy(&entry, all + at, sizeof(entry));
		if (entry.length < sizeof(entry) || at + entry.length > head.used)
			break;
		if (entry.type == 'J' && !entry.vector_length && entry.name_offset < entry.length &&
		    entry.data_offset <= entry.length - 8)
			add_counter(&sums, (const char *)all + at + entry.name_offset,
				    load_le(all + at + entry.data_offset, 8));
	}
	c->has_pauses = true;
	if (sums.last_tick)
		c->last_free = sums.began_ms * NSEC_PER_MSEC + sums.last_tick;
	free(all);
}
