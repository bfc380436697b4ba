// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "cgroup/cpu_stat.h"
#include "util/file.h"

int cpu_stat_read(const char *mount, const char *path, struct cpu_stat *stat)
{
	char text[1024], *rest = text;

	*stat = (struct cpu_stat){ 0 };
	if (file_read(text, sizeof(text), "%s%s/cpu.stat", mount, path))
		return -1;

	/* Each line is "KEY VALUE". Kernels add keys, and not only at the end. */
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *key = strsep(&line, " ");
		uint64_t value = line ? strtoull(line, NULL, 10) : 0;

		if (!strcmp(key, "usage_usec")) {
			stat->usage_ns = value * NSEC_PER_USEC;
		} else if (!strcmp(key, "nr_periods")) {
			stat->nr_periods = value;
		} else if (!strcmp(key, "nr_throttled")) {
			stat->nr_throttled = value;
		} else if (!strcmp(key, "throttled_usec")) {
			stat->throttled_ns = value * NSEC_PER_USEC;
			stat->has_controller = true;
		}
	}
	return 0;
}
