// SPDX-License-Identifier: GPL-2.0-only
#include "profile/cost.h"
#include "util/alloc.h"
#include "util/text.h"

void profile_cost_add(struct profile_cost *cost, const struct kprof_stats *stats, uint64_t duration)
{
	cost->module_ns += stats->module_ns;
	cost->recorder_ns += stats->reader_ns;
	cost->cpu_ns += (double)stats->online_cpus * duration;
}

double profile_cost_percent(const struct profile_cost *cost)
{
	return cost->cpu_ns ? 100 * ((double)cost->module_ns + cost->recorder_ns) / cost->cpu_ns :
			      0;
}

double profile_cost_limit(const struct kprof_stats *stats)
{
	return 100.0 * stats->max_overhead / KPROF_MAX_OVERHEAD;
}

char *profile_cost_text(const struct profile_cost *cost)
{
	return xasprintf("%.2f%% of all CPUs: %s in the module, %s in the recorder",
			 profile_cost_percent(cost), TEXT_TIME(cost->module_ns),
			 TEXT_TIME(cost->recorder_ns));
}
