// SPDX-License-Identifier: GPL-2.0-only
/* The text of "perf script". Its readers count samples and ignore periods, so it has no waits. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "output/output.h"
#include "util/util.h"

/* The most samples that are written for one stretch of lost time. */
#define MAX_STAND_INS 100000

/* Readers find the end of the name by the number after it, and skip lines that start with "#". */
static void put_comm(FILE *out, const char *comm)
{
	if (!*comm)
		fputs("[unnamed]", out);
	for (const char *c = comm; *c; c++) {
		bool misleads = c == comm ?
					*c == ' ' || *c == '#' :
					*c == ' ' && (!c[1] || c[1] == '[' || isdigit(c[1] & 0xff));

		fputc(misleads ? '_' : *c, out);
	}
}

static void put_access(FILE *out, const struct profile_access *access)
{
	uint64_t size = access->code_page_size;
	const char *unit = "BKMG";

	if (access->addr || access->data_src)
		fprintf(out, " %16" PRIx64 " %16" PRIx64, access->addr, access->data_src);
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	if (size)
		fprintf(out, " %" PRIu64 "%c", size, *unit);
}

/*
 * Readers tell a frame's type by its file: one in brackets is the kernel, unless it is [unknown],
 * and a perf map is JIT code. They skip a frame whose file has a blank.
 */
static void put_file(FILE *out, const struct profile *p, const struct profile_row *row,
		     const struct profile_location *location)
{
	const struct profile_object *object = location->object == PROFILE_NONE ?
						      NULL :
						      &p->objects[location->object];

	if (location->kind == PROFILE_FRAME_KERNEL)
		fputs("[kernel.kallsyms]", out);
	else if (object && object->kind == KPROF_OBJECT_JIT)
		fprintf(out, "/tmp/perf-%u.map", p->tasks[row->task].pid);
	else if (!object || !*object->path)
		fputs("[unknown]", out);
	else
		for (const char *c = object->path; *c; c++)
			if (*c == ' ')
				fputs("\\x20", out);
			else
				fputc(*c, out);
}

static void put_stack(FILE *out, const struct profile *p, const struct profile_row *row)
{
	const struct profile_view *view = p->view;

	for (uint32_t stack = row->stack; stack; stack = p->stacks[stack].caller) {
		const struct profile_location *location = &p->locations[p->stacks[stack].location];

		for (uint32_t i = 0; i < location->nr_lines; i++) {
			const struct profile_line *line = &p->lines[location->lines + i];

			fprintf(out, "\t%16" PRIx64 " %s (", location->offset, line->function);
			if (i + 1 < location->nr_lines)
				fputs("inlined", out);
			else
				put_file(out, p, row, location);
			fputs(")\n", out);
			if (view->lines && *line->file)
				fprintf(out, "  %s:%u\n", basename(line->file), line->line);
		}
	}

	/* Readers of this format add the process's name as the root frame themselves. */
	if (view->nr_by == 1 && !strcmp(view->by[0]->name, "process"))
		return;
	for (uint32_t path = row->root; path; path = p->paths[path].parent)
		fprintf(out, "\t%16d %s ([unknown])\n", 0, p->frames[p->paths[path].frame].name);
}

static void put_sample(FILE *out, const struct profile *p, const struct profile_row *row,
		       uint64_t time, uint64_t period)
{
	const struct profile_task *task = &p->tasks[row->task];
	uint64_t since = time - MIN(time, p->origin);

	put_comm(out, task->comm);
	fprintf(out, " %7u/%-7u", task->pid, task->tid);
	if (row->cpu != PROFILE_NONE)
		fprintf(out, " [%03u]", row->cpu);
	fprintf(out, " %5llu.%06llu: %10" PRIu64 " %s:", since / NSEC_PER_SEC,
		since % NSEC_PER_SEC / NSEC_PER_USEC, period, p->events[row->event].name);
	if (row->access != PROFILE_NONE)
		put_access(out, &p->accesses[row->access]);
	fputc('\n', out);
	put_stack(out, p, row);
	fputc('\n', out);
}

/* The mean period of the samples that were kept; 0 if there are none. */
static uint64_t mean_period(const struct profile *p)
{
	uint64_t weight = 0, count = 0;

	for (const struct profile_row *row = p->rows; row < p->rows + p->nr_rows; row++) {
		if (row->count && profile_weight(p, row, PROFILE_MODE_CPU)) {
			weight += row->weight;
			count += row->count;
		}
	}
	return count ? weight / count : 0;
}

int output_perf_script(FILE *out, const struct profile *p, const struct output_options *opts)
{
	uint64_t period = mean_period(p);

	for (const struct profile_moment *m = p->moments; m < p->moments + p->nr_moments; m++) {
		const struct profile_row *row = &p->rows[m->row];
		uint64_t count = 1;

		if (!profile_weight(p, row, PROFILE_MODE_CPU))
			continue;
		/* Readers count samples, so lost time is written as that many mean periods. */
		if (row->flags & PROFILE_ROW_LOST && period)
			count = MIN(MAX((m->weight + period / 2) / period, 1), MAX_STAND_INS);
		for (uint64_t i = 0; i < count; i++)
			put_sample(out, p, row, m->time,
				   m->weight / count + (i < m->weight % count));
	}
	return 0;
}
