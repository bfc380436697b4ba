// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/event.h"

static const struct generic_event {
	__u32 type;
	__u32 config;
	const char *name;
	const char *alias;
} generic[] = {
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", "cpu-cycles" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "cache-references", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches",
	  "branch-instructions" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus-cycles", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend",
	  "idle-cycles-frontend" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend",
	  "idle-cycles-backend" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles", NULL },
};

/* By enum perf_hw_cache_id; and by perf_hw_cache_op_id and perf_hw_cache_op_result_id. */
static const char *const caches[] = {
	"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
};

static const char *const accesses[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

bool event_at(size_t index, struct kprof_event *event)
{
	size_t per_cache = 2 * ARRAY_SIZE(accesses);

	*event = (struct kprof_event){ 0 };
	if (index < ARRAY_SIZE(generic)) {
		event->type = generic[index].type;
		event->config = generic[index].config;
		return true;
	}
	index -= ARRAY_SIZE(generic);
	event->type = PERF_TYPE_HW_CACHE;
	event->config = index / per_cache | (index % per_cache / 2) << 8 | (index % 2) << 16;
	return index / per_cache < ARRAY_SIZE(caches);
}

char *event_name(char out[EVENT_NAME_SIZE], const struct kprof_event *event)
{
	__u64 cache = event->config & 0xff, op = event->config >> 8 & 0xff;
	__u64 result = event->config >> 16;
	const char *mode = "";

	if (event->flags & KPROF_EVENT_NO_KERNEL)
		mode = ":u";
	else if (event->flags & KPROF_EVENT_NO_USER)
		mode = ":k";

	for (size_t i = 0; i < ARRAY_SIZE(generic); i++) {
		if (generic[i].type == event->type && generic[i].config == event->config) {
			snprintf(out, EVENT_NAME_SIZE, "%s%s", generic[i].name, mode);
			return out;
		}
	}
	if (event->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(caches) &&
	    op < ARRAY_SIZE(accesses) && result < 2)
		snprintf(out, EVENT_NAME_SIZE, "%s-%s%s", caches[cache], accesses[op][result],
			 mode);
	else if (event->type == PERF_TYPE_RAW)
		snprintf(out, EVENT_NAME_SIZE, "r%llx%s", event->config, mode);
	else
		snprintf(out, EVENT_NAME_SIZE, "event-%u-%#llx%s", event->type, event->config,
			 mode);
	return out;
}

const char *event_name_at(size_t index)
{
	static char name[EVENT_NAME_SIZE];
	struct kprof_event event;

	return event_at(index, &event) ? event_name(name, &event) : NULL;
}

static int parse_base(const char *name, struct kprof_event *event)
{
	const char *code;

	for (size_t i = 0; event_at(i, event); i++) {
		const char *alias = i < ARRAY_SIZE(generic) ? generic[i].alias : NULL;

		if (!strcasecmp(name, EVENT_NAME(event)) || (alias && !strcasecmp(name, alias)))
			return 0;
	}

	if (*name != 'r')
		return -EINVAL;
	code = name + (strncasecmp(name, "r0x", 3) ? 1 : 3);
	if (!*code || strlen(code) > 16 || code[strspn(code, "0123456789abcdefABCDEF")])
		return -EINVAL;
	*event = (struct kprof_event){ .type = PERF_TYPE_RAW, .config = strtoull(code, NULL, 16) };
	return 0;
}

int event_parse(const char *name, struct kprof_event *event)
{
	const char *mode = strchrnul(name, ':');
	char base[EVENT_NAME_SIZE];

	snprintf(base, sizeof(base), "%.*s", (int)(mode - name), name);
	if (parse_base(base, event))
		return -EINVAL;
	if (!strcmp(mode, ":u"))
		event->flags = KPROF_EVENT_NO_KERNEL;
	else if (!strcmp(mode, ":k"))
		event->flags = KPROF_EVENT_NO_USER;
	else if (*mode && strcmp(mode, ":uk") && strcmp(mode, ":ku"))
		return -EINVAL;
	return 0;
}

void event_identifier(char out[EVENT_NAME_SIZE], const char *name)
{
	snprintf(out, EVENT_NAME_SIZE, "%s", name);
	for (char *c = out; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
}
