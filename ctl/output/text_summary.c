// SPDX-License-Identifier: GPL-2.0-only
/* The text report's first screens: findings, then time by cause and by process. */
#include <inttypes.h>

#include "explain/findings.h"
#include "explain/words.h"
#include "output/text.h"
#include "util/daytime.h"
#include "util/text.h"

/* So many fit on a screen. The others are only named, unless --limit is 0. */
#define FULL_FINDINGS 3
#define INDENT	      3

static void put_finding(FILE *out, const struct finding *f, size_t number)
{
	char *code = xasprintf("in %s", f->code);

	fputc('\n', out);
	terminal_paragraph(out, fprintf(out, "%zu. %s:", number, f->title), INDENT, f->text);
	if (*f->code)
		terminal_paragraph(out, 0, INDENT + 2, code);
	fprintf(out, "%*s$ %s\n", INDENT + 2, "", f->command);
	free(code);
}

void text_findings(FILE *out, struct explainer *e, size_t limit)
{
	const struct profile *p = e->p;
	struct findings findings;
	size_t shown;

	fprintf(out, "%s of %zu thread%s on %s, from %s\n", TEXT_TIME(p->duration), p->nr_threads,
		text_plural(p->nr_threads), p->hostname, TEXT_DATE_CLOCK(p->start));
	findings_find(e, &findings);
	shown = limit == SIZE_MAX ? findings.n : MIN(findings.n, FULL_FINDINGS);
	for (size_t i = 0; i < shown; i++)
		put_finding(out, &findings.v[i], i + 1);
	for (size_t i = shown; i < findings.n; i++)
		fprintf(out, "%s%s, %s%s", i == shown ? "\nAlso, with --limit 0: " : "",
			findings.v[i].title, TEXT_TIME(findings.v[i].ns),
			i + 1 < findings.n ? "; " : "\n");
	if (findings.all_clear) {
		fputc('\n', out);
		terminal_paragraph(out, 0, 0, findings.all_clear);
	}
	findings_free(&findings);
}

/* The weights of some waits, which say how to split their exact total. */
struct wait_split {
	uint64_t all, idle;
};

static void add_to_split(struct wait_split *split, const struct explainer *e, size_t row)
{
	split->all += e->p->rows[row].weight;
	split->idle += e->idle[row] ? e->p->rows[row].weight : 0;
}

static uint64_t idle_part(const struct wait_split *split, uint64_t ns)
{
	return split->all ? (__uint128_t)ns * split->idle / split->all : 0;
}

/* For each cause, the object that has the most of its time in the middle of work. */
static void find_chief_objects(const struct explainer *e, const char **objects)
{
	struct map sums[PROFILE_NR_CAUSES] = { 0 };
	uint64_t most[PROFILE_NR_CAUSES] = { 0 };

	for (size_t i = 0; i < e->p->nr_rows; i++) {
		const struct profile_reason *r = &e->p->reasons[e->p->rows[i].reason];
		uint64_t ns;

		if (e->idle[i] || !r->cause)
			continue;
		ns = map_at(&sums[r->cause], (uintptr_t)r->object)->value += e->p->rows[i].weight;
		if (ns > most[r->cause]) {
			most[r->cause] = ns;
			objects[r->cause] = *r->object ? r->object : NULL;
		}
	}
	for (int cause = 0; cause < PROFILE_NR_CAUSES; cause++)
		map_free(&sums[cause]);
}

void text_causes(FILE *out, struct explainer *e)
{
	struct wait_split splits[PROFILE_NR_CAUSES] = { 0 };
	const char *objects[PROFILE_NR_CAUSES] = { 0 };
	uint64_t idle[PROFILE_NR_CAUSES], work = 0;
	struct top_list ranking = { 0 };
	const struct profile *p = e->p;

	for (size_t i = 0; i < p->nr_rows; i++)
		add_to_split(&splits[p->reasons[p->rows[i].reason].cause], e, i);
	find_chief_objects(e, objects);
	for (int cause = 0; cause < PROFILE_NR_CAUSES; cause++) {
		idle[cause] = idle_part(&splits[cause], p->cause_ns[cause]);
		work += p->cause_ns[cause] - idle[cause];
		if (p->cause_ns[cause])
			top_list_add(&ranking, p->cause_ns[cause] - idle[cause] + 1, cause);
	}
	if (top_list_sort(&ranking, SIZE_MAX))
		fprintf(out, "\nTime by cause\n%19s %10s  %s\n", "at work", "idle", "cause");
	for (size_t i = 0; i < ranking.n; i++) {
		size_t cause = ranking.v[i].index;
		uint64_t ns = ranking.v[i].weight - 1;

		fprintf(out, ns ? "%7.1f%%" : "        ", output_percent(ns, work));
		terminal_time(out, ns);
		terminal_time(out, idle[cause]);
		fprintf(out, "  %s%s%s\n", profile_cause_name(cause),
			objects[cause] ? ", chiefly " : "", objects[cause] ?: "");
	}
	array_free(&ranking);
}

struct process_time {
	const char *name;
	uint64_t running, runnable, blocked, idle;
	size_t threads, processes;
};

static uint64_t work_of(const struct process_time *t)
{
	return t->threads ? t->running + t->runnable + t->blocked + 1 : 0;
}

static struct process_time *add_up_processes(const struct explainer *e)
{
	const struct profile *p = e->p;
	struct process_time *times = xcalloc(p->nr_processes, sizeof(*times));
	struct wait_split *splits = xcalloc(p->nr_threads, sizeof(*splits));

	for (size_t i = 0; i < p->nr_rows; i++) {
		uint32_t thread = p->tasks[p->rows[i].task].thread;

		if (thread != PROFILE_NONE && p->rows[i].state > KPROF_STATE_RUNNABLE)
			add_to_split(&splits[thread], e, i);
	}
	for (size_t i = 0; i < p->nr_threads; i++) {
		const struct profile_thread *thread = &p->threads[i];
		uint64_t idle = idle_part(&splits[i], profile_blocked(thread->ns));
		struct process_time *t;

		if (thread->proc == PROFILE_NONE)
			continue;
		t = &times[thread->proc];
		t->running += thread->ns[KPROF_STATE_RUNNING];
		t->runnable += thread->ns[KPROF_STATE_RUNNABLE];
		t->blocked += profile_blocked(thread->ns) - idle;
		t->idle += idle;
		t->threads++;
	}
	free(splits);
	return times;
}

static void put_process_time(FILE *out, const struct process_time *t)
{
	fprintf(out, "%8zu", t->threads);
	terminal_time(out, t->running);
	terminal_time(out, t->runnable);
	terminal_time(out, t->blocked);
	terminal_time(out, t->idle);
}

static void add_process_time(struct process_time *sum, const struct process_time *t)
{
	sum->running += t->running;
	sum->runnable += t->runnable;
	sum->blocked += t->blocked;
	sum->idle += t->idle;
	sum->threads += t->threads;
	sum->processes += t->processes ?: 1;
}

/* A build's time is in its many short processes, so those past the limit are added up by name. */
static void put_other_processes(FILE *out, const struct profile *p,
				const struct process_time *times, const struct rank *others,
				size_t count, size_t limit)
{
	TABLE(struct process_time) names = { 0 };
	struct process_time rest = { 0 };
	struct top_list ranking = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct process_time new = { .name = p->processes[others[i].index].name };
		uint32_t at = table_add_keyed(&names, new, sizeof(new.name));

		add_process_time(&names.v[at], &times[others[i].index]);
	}
	for (size_t i = 0; i < names.n; i++)
		top_list_add(&ranking, work_of(&names.v[i]), i);
	limit = top_list_sort(&ranking, limit);
	for (size_t i = 0; i < ranking.n; i++) {
		const struct process_time *t = &names.v[ranking.v[i].index];

		if (i >= limit) {
			add_process_time(&rest, t);
			continue;
		}
		put_process_time(out, t);
		fprintf(out, " %7s  %zu more of %s\n", "", t->processes, t->name);
	}
	if (rest.threads) {
		put_process_time(out, &rest);
		fprintf(out, " %7s  %zu more (--limit)\n", "", rest.processes);
	}
	table_free(&names);
	array_free(&ranking);
}

void text_processes(FILE *out, struct explainer *e, size_t limit)
{
	struct process_time *times = add_up_processes(e);
	struct top_list ranking = { 0 };
	const struct profile *p = e->p;
	size_t shown;

	for (size_t i = 0; i < p->nr_processes; i++)
		top_list_add(&ranking, work_of(&times[i]), i);
	shown = top_list_sort(&ranking, limit);
	if (shown)
		fprintf(out, "\nTime by process\n%8s %10s %10s %10s %10s %7s  %s\n", "threads",
			"running", "runnable", "blocked", "idle", "parent", "process");
	for (size_t i = 0; i < shown; i++) {
		uint32_t ppid = p->processes[ranking.v[i].index].ppid;
		char *name = words_process(p, ranking.v[i].index);

		put_process_time(out, &times[ranking.v[i].index]);
		fprintf(out, " %7.0u  %s\n", ppid, name);
		free(name);
	}
	if (ranking.n > shown)
		put_other_processes(out, p, times, ranking.v + shown, ranking.n - shown,
				    limit - limit / 2);
	array_free(&ranking);
	free(times);
}

void text_pauses(FILE *out, const struct profile *p, size_t limit)
{
	struct top_list ranking = { 0 };

	for (size_t i = 0; i < p->nr_processes; i++)
		if (p->processes[i].listed && p->processes[i].pauses.safepoints)
			top_list_add(&ranking, p->processes[i].pauses.safepoint_ns + 1, i);
	limit = top_list_sort(&ranking, limit);
	if (limit)
		fprintf(out, "\nJVM pauses\n%12s %10s %10s %10s %10s  %s\n", "safepoints", "paused",
			"stopping", "GC pauses", "in GC", "process");
	for (size_t i = 0; i < limit; i++) {
		const struct profile_pauses *pauses = &p->processes[ranking.v[i].index].pauses;
		char *name = words_process(p, ranking.v[i].index);

		fprintf(out, "%12" PRIu64, pauses->safepoints);
		terminal_time(out, pauses->safepoint_ns);
		terminal_time(out, pauses->sync_ns);
		fprintf(out, " %10" PRIu64, pauses->collections);
		terminal_time(out, pauses->collection_ns);
		fprintf(out, "  %s\n", name);
		free(name);
	}
	array_free(&ranking);
}

void text_longest_waits(FILE *out, struct explainer *e, size_t limit)
{
	bool partial = explain_is_partial(e->p->view);
	struct top_list ranking = { 0 };
	const struct profile *p = e->p;
	uint64_t ns;

	for (size_t i = 0; i < p->nr_single_waits; i++) {
		const struct profile_wait *wait = &p->single_waits[i];

		explain_wait_row(e, wait, &ns);
		if (!(wait->flags & PROFILE_WAIT_SAMPLED))
			top_list_add(&ranking, partial ? wait_length(wait) : ns, i);
	}
	limit = top_list_sort(&ranking, limit);
	if (limit)
		fprintf(out, "\nLongest waits%s\n", partial ? "" : " in the middle of work");
	for (size_t i = 0; i < limit; i++) {
		const struct profile_wait *wait = &p->single_waits[ranking.v[i].index];
		uint32_t row = partial ? wait->row : explain_wait_row(e, wait, &ns);
		char *text = words_task(p, wait->task);

		text_append(&text, " ");
		words_add(&text, words_activity(e, row, 0));
		fprintf(out, "  %s %10s  %s\n",
			TEXT_CLOCK(!partial && e->idle[wait->row] ? wait->woken : wait->start),
			TEXT_TIME(ranking.v[i].weight), text);
		free(text);
	}
	array_free(&ranking);
}
