// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "cgroup/counters.h"
#include "util/file.h"

/* The last number of each line that starts with the key is added up. A file's rows are together. */
static const struct {
	const char *file, *key;
	uint64_t unit;
} sources[KPROF_NR_COUNTERS] = {
	[KPROF_COUNTER_MEMORY_HIGH] = { "memory.events", "high ", 1 },
	[KPROF_COUNTER_MEMORY_MAX] = { "memory.events", "max ", 1 },
	[KPROF_COUNTER_OOM] = { "memory.events", "oom ", 1 },
	[KPROF_COUNTER_OOM_KILL] = { "memory.events", "oom_kill ", 1 },
	[KPROF_COUNTER_REFAULTS] = { "memory.stat", "workingset_refault", 1 },
	[KPROF_COUNTER_CPU_SOME] = { "cpu.pressure", "some ", NSEC_PER_USEC },
	[KPROF_COUNTER_CPU_FULL] = { "cpu.pressure", "full ", NSEC_PER_USEC },
	[KPROF_COUNTER_MEMORY_SOME] = { "memory.pressure", "some ", NSEC_PER_USEC },
	[KPROF_COUNTER_MEMORY_FULL] = { "memory.pressure", "full ", NSEC_PER_USEC },
	[KPROF_COUNTER_IO_SOME] = { "io.pressure", "some ", NSEC_PER_USEC },
	[KPROF_COUNTER_IO_FULL] = { "io.pressure", "full ", NSEC_PER_USEC },
};

static uint64_t sum_lines(const char *text, const char *key)
{
	uint64_t sum = 0;

	for (const char *line = text, *end; *line; line = end + !!*end) {
		const char *number = strchrnul(line, '\n');

		end = number;
		if (strncmp(line, key, strlen(key)))
			continue;
		while (number > line && !strchr(" =", number[-1]))
			number--;
		sum += strtoull(number, NULL, 10);
	}
	return sum;
}

void counters_read(const char *mount, const char *path, uint64_t counters[KPROF_NR_COUNTERS])
{
	bool present = false;
	char text[4096];

	for (int i = 0; i < KPROF_NR_COUNTERS; i++) {
		if (!i || strcmp(sources[i].file, sources[i - 1].file))
			present = !file_read(text, sizeof(text), "%s%s/%s", mount, path,
					     sources[i].file);
		if (present)
			counters[i] = sum_lines(text, sources[i].key) * sources[i].unit;
	}
}
