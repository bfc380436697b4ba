// SPDX-License-Identifier: GPL-2.0-only
/* A table of every thread's time by state. */
#include <inttypes.h>

#include "output/terminal.h"

static void put_times(FILE *out, const uint64_t *ns)
{
	fprintf(out, " %10.3f", profile_wall(ns) / 1e9);
	for (int state = 0; state < KPROF_NR_STATES; state++)
		fprintf(out, " %10.3f", ns[state] / 1e9);
}

int output_threads(FILE *out, const struct profile *p, const struct output_options *opts)
{
	uint64_t switches = 0;
	bool estimated = false;

	fprintf(out, "%7s %7s %10s %10s %10s %10s %10s %10s %10s %9s  %-15s  %s\n", "PID", "TID",
		"WALL", "RUNNING", "RUNNABLE", "SLEEP", "IO", "UNINTERR", "STOPPED", "SWITCHES",
		"COMM", "CGROUP");
	for (const struct profile_thread *t = p->threads; t < p->threads + p->nr_threads; t++) {
		fprintf(out, "%7u %7u", t->pid, t->tid);
		put_times(out, t->ns);
		fprintf(out, " %9" PRIu64 "%c ", t->switches, t->estimated ? '~' : ' ');
		terminal_pad(out, *t->comm ? t->comm : "[unnamed]", KPROF_COMM_SIZE - 1);
		fprintf(out, "  %s", p->cgroups[t->cgroup].path);
		if (*p->cgroups[t->cgroup].pod_name)
			fprintf(out, " (%s)", p->cgroups[t->cgroup].title);
		fputc('\n', out);
		switches += t->switches;
		estimated |= t->estimated;
	}
	fprintf(out, "%15s", "total");
	put_times(out, p->ns);
	fprintf(out, " %9" PRIu64 "\n\nTimes are in seconds, over %s.%s\n", switches,
		output_amount(p->duration, true).text,
		estimated ? " ~ marks those estimated from samples." : "");
	terminal_notes(out, p, NULL);
	return 0;
}
