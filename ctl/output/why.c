// SPDX-License-Identifier: GPL-2.0-only
/* What "profctl why" prints: the chain of the worst stall, or a critical path. */
#include "explain/critical.h"
#include "explain/findings.h"
#include "explain/words.h"
#include "output/terminal.h"
#include "util/daytime.h"
#include "util/text.h"

#define CODE_CALLS 8
/* Lesser activities are shown if they have one part in this many of a step's time. */
#define MINOR_PART 20

static void put_activity(FILE *out, struct explainer *e, const struct activity *activity)
{
	char *doing = words_activity(e, activity->row, 0);
	char *code = code_text(&e->code, e->p->rows[activity->row].stack, CODE_CALLS);

	terminal_paragraph(out, fprintf(out, "%13s ", TEXT_TIME(activity->ns)), 15, doing);
	if (*code)
		terminal_paragraph(out, 0, 17, code);
	free(doing);
	free(code);
}

static void put_step(FILE *out, struct explainer *e, const struct chain *chain, size_t index)
{
	const struct chain_step *step = &chain->steps[index];
	const struct profile_task *task = &e->p->tasks[step->task];
	char *name = words_task(e->p, step->task);

	if (task->tid != task->pid)
		text_append(&name, " of %s (%u)", task->process, task->pid);
	fprintf(out, "\n%zu. %s in %s, from %s to %s%s\n", index + 1, name,
		e->p->cgroups[task->cgroup].title, TEXT_CLOCK(step->start), TEXT_CLOCK(step->end),
		step->queued ? ", ahead of other waiters" : "");
	for (size_t i = 0; i < step->nr_activities; i++)
		if (!i || step->activities[i].ns >= step->ns / MINOR_PART)
			put_activity(out, e, &step->activities[i]);
	free(name);
}

static void write_chain(FILE *out, struct explainer *e, uint32_t wait)
{
	struct chain chain;
	char *text;

	chain_follow(e, &wait, 1, &chain);
	text = xasprintf("At %s, ", TEXT_DATE_CLOCK(chain.steps[0].start));
	words_add(&text, words_chain(e, &chain));
	terminal_paragraph(out, 0, 0, text);
	free(text);

	for (size_t i = 0; i < chain.nr_steps; i++)
		put_step(out, e, &chain, i);
	fputc('\n', out);
	text = words_end(e, &chain);
	terminal_paragraph(out, 0, 0, text);
	free(text);
}

struct program_time {
	const char *name;
	uint64_t ns;
	size_t processes;
};

static void write_programs(FILE *out, const struct profile *p, const struct critical_path *path,
			   size_t limit)
{
	TABLE(struct program_time) programs = { 0 };
	uint64_t all = path->end - path->start, rest = all;
	struct top_list ranking = { 0 };

	array_reserve(&programs, 1);
	for (size_t i = 0; i < path->nr_steps; i++) {
		struct program_time new = { .name = p->processes[path->steps[i].process].name };
		uint32_t at = table_add_keyed(&programs, new, sizeof(new.name));

		programs.v[at].ns += path->steps[i].ns;
		programs.v[at].processes++;
	}
	for (size_t i = 0; i < programs.n; i++)
		top_list_add(&ranking, programs.v[i].ns, i);
	limit = top_list_sort(&ranking, limit);

	fprintf(out, "\nBy program\n");
	for (size_t i = 0; i < limit; i++) {
		const struct program_time *t = &programs.v[ranking.v[i].index];

		fprintf(out, "%7.1f%% %10s  %s", output_percent(t->ns, all), TEXT_TIME(t->ns),
			t->name);
		fprintf(out, t->processes > 1 ? ", %zu processes\n" : "\n", t->processes);
		rest -= t->ns;
	}
	if (rest)
		fprintf(out, "%7.1f%% %10s  in %zu more (--limit)\n", output_percent(rest, all),
			TEXT_TIME(rest), ranking.n - limit);
	table_free(&programs);
	array_free(&ranking);
}

static void put_path_step(FILE *out, struct explainer *e, const struct critical_path *path,
			  const struct critical_step *step)
{
	char *text = words_process(e->p, step->process);

	fprintf(out, "%7.1f%% %10s %8.2f s  %s\n",
		output_percent(step->ns, path->end - path->start), TEXT_TIME(step->ns),
		(step->start - path->start) / 1e9, text);
	free(text);
	if (!step->activity.ns)
		return;
	text = words_activity(e, step->activity.row, step->activity.ns);
	terminal_paragraph(out, 0, 34, text);
	free(text);
}

static void write_steps(FILE *out, struct explainer *e, const struct critical_path *path,
			size_t limit)
{
	bool *shown = xcalloc(path->nr_steps, sizeof(*shown));
	uint64_t rest = path->end - path->start;
	struct top_list ranking = { 0 };

	for (size_t i = 0; i < path->nr_steps; i++)
		top_list_add(&ranking, path->steps[i].ns, i);
	limit = top_list_sort(&ranking, limit);
	for (size_t i = 0; i < limit; i++)
		shown[ranking.v[i].index] = true;

	fprintf(out, "\nThe longest steps, in order\n%19s %10s  %s\n", "on the path", "from",
		"process");
	for (size_t i = 0; i < path->nr_steps; i++) {
		if (!shown[i])
			continue;
		put_path_step(out, e, path, &path->steps[i]);
		rest -= path->steps[i].ns;
	}
	if (rest)
		fprintf(out, "%7.1f%% %10s %10s  in %zu more (--limit)\n",
			output_percent(rest, path->end - path->start), TEXT_TIME(rest), "",
			ranking.n - limit);
	array_free(&ranking);
	free(shown);
}

static void write_path(FILE *out, struct explainer *e, const struct critical_path *path,
		       size_t limit)
{
	char *text = words_process(e->p, path->process);

	text_append(&text, " %s %s. Its critical path goes through %zu process%s.",
		    e->p->processes[path->process].end ? "took" : "had not ended after",
		    TEXT_TIME(path->end - path->start), path->nr_steps,
		    path->nr_steps == 1 ? "" : "es");
	terminal_paragraph(out, 0, 0, text);
	free(text);
	write_programs(out, e->p, path, limit);
	write_steps(out, e, path, limit);
}

/* The same in two profiles of one recording. */
static uint64_t wait_key(const struct profile *p, const struct profile_wait *wait)
{
	return wait->start ^ (uint64_t)p->tasks[wait->task].tid << 42;
}

/* The longest in the middle of work. If the user has narrowed the view, any wait will do. */
static uint32_t longest_wait(struct explainer *e, const struct profile *narrowed)
{
	const struct profile *p = e->p;
	uint32_t at_work = PROFILE_NONE, any = PROFILE_NONE;
	uint64_t ns, most = 0, longest = 0;
	struct map keys = { 0 };

	for (size_t i = 0; narrowed && i < narrowed->nr_single_waits; i++)
		map_at(&keys, wait_key(narrowed, &narrowed->single_waits[i]));
	for (size_t i = 0; i < p->nr_single_waits; i++) {
		const struct profile_wait *wait = &p->single_waits[i];

		if (narrowed && !map_find(&keys, wait_key(p, wait)))
			continue;
		explain_wait_row(e, wait, &ns);
		ns = MIN(ns, wait_length(wait));
		if (ns > most && ns > wait_length(wait) / 10) {
			most = ns;
			at_work = i;
		}
		if (narrowed && wait_length(wait) > longest) {
			longest = wait_length(wait);
			any = i;
		}
	}
	map_free(&keys);
	return most >= NSEC_PER_MSEC || any == PROFILE_NONE ? at_work : any;
}

static uint32_t worst_wait(struct explainer *e, const struct profile *narrowed)
{
	uint32_t wait = PROFILE_NONE;
	struct findings findings;

	if (!narrowed) {
		findings_find(e, &findings);
		wait = findings.n ? findings.v[0].view.wait : PROFILE_NONE;
		findings_free(&findings);
	}
	return wait == PROFILE_NONE ? longest_wait(e, narrowed) : wait;
}

int output_why(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct explainer *e = explainer_new(p);
	struct critical_path path = { 0 };
	uint32_t wait;

	if (!opts->critical_path) {
		wait = worst_wait(e, opts->narrowed);
		if (wait != PROFILE_NONE)
			write_chain(out, e, wait);
		else
			fputs(opts->narrowed ? "No wait passes the filters.\n" :
					       "No thread waited in the middle of work.\n",
			      out);
	} else if (critical_path_find(e, &path)) {
		write_path(out, e, &path, opts->limit);
	} else {
		fputs("There is no critical path: the view has no process.\n", out);
	}
	terminal_notes(out, opts->narrowed ?: p, NULL);
	free(path.steps);
	explainer_free(e);
	return 0;
}
