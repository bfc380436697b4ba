// SPDX-License-Identifier: GPL-2.0-only
/* A line for each exactly recorded wait, the longest first. */
#include "explain/explain.h"
#include "output/terminal.h"
#include "util/daytime.h"

#define CODE_CALLS 3

static void put_wait(FILE *out, struct code_tree *code, const struct profile_wait *wait)
{
	const struct profile *p = code->p;
	const struct profile_task *task = &p->tasks[wait->task];
	const struct profile_reason *r = profile_wait_reason(p, wait);
	char *where = code_text(code, p->rows[wait->row].stack, CODE_CALLS);

	fprintf(out, "%s %12.3f %12.3f %7u %7u  ", text_clock(SCRATCH, "%FT%T", wait->start),
		wait_length(wait) / 1e6, (wait->end - wait->woken) / 1e6, task->pid, task->tid);
	terminal_pad(out, *task->comm ? task->comm : "[unnamed]", KPROF_COMM_SIZE - 1);
	fprintf(out, "  %-7s ", profile_cause_name(r->cause));
	if (r->culprit == PROFILE_NONE)
		fprintf(out, "%7s  ", "-");
	else
		fprintf(out, "%7u  ", p->tasks[r->culprit].tid);
	terminal_pad(out, *r->object ? r->object : "-", 20);
	fprintf(out, "  %s%s\n", *where ? where : "-",
		wait->flags & PROFILE_WAIT_OPEN ? "  (had not ended)" : "");
	free(where);
}

int output_waits(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct top_list ranking = { 0 };
	struct code_tree code = { .p = p };

	for (size_t i = 0; i < p->nr_single_waits; i++)
		if (!(p->single_waits[i].flags & PROFILE_WAIT_SAMPLED))
			top_list_add(&ranking, wait_length(&p->single_waits[i]), i);
	top_list_sort(&ranking, SIZE_MAX);

	fprintf(out, "%-23s %12s %12s %7s %7s  %-15s  %-7s %7s  %-20s  %s\n", "START", "LENGTH_MS",
		"RUNNABLE_MS", "PID", "TID", "COMM", "CAUSE", "CULPRIT", "OBJECT", "CODE");
	for (size_t i = 0; i < ranking.n; i++)
		put_wait(out, &code, &p->single_waits[ranking.v[i].index]);
	code_tree_free(&code);
	array_free(&ranking);
	return 0;
}
