// SPDX-License-Identifier: GPL-2.0-only
/* The findings, and the waits that the page can open, each with its chain put into words. */
#include "explain/findings.h"
#include "explain/words.h"
#include "output/html_pack.h"
#include "output/terminal.h"
#include "util/daytime.h"

#define MAX_WAITS 1000
#define MAX_CALLS 4

/* Added to the rank of a wait in the middle of work, and of one that a finding refers to. */
#define RANK_WORK    (1ULL << 61)
#define RANK_FINDING (1ULL << 62)

json_t *page_words(char *text)
{
	json_t *string = json_string(text);

	free(text);
	return string;
}

/* As the timeline counts. A wait may have begun before the capture. */
static double page_time(const struct profile *p, uint64_t time)
{
	return (int64_t)(time - MIN(p->origin, p->start));
}

static uint64_t rank_of(struct explainer *e, const struct findings *findings, uint32_t index)
{
	const struct profile_wait *wait = &e->p->single_waits[index];
	uint64_t work;

	for (size_t i = 0; i < findings->n; i++)
		if (findings->v[i].view.wait == index)
			return RANK_FINDING;
	/* Nearly every wait for work ends in a moment on the run queue. */
	if (explain_wait_row(e, wait, &work) != PROFILE_NONE && work > wait_length(wait) / 10)
		return RANK_WORK + MIN(work, wait_length(wait));
	return wait_length(wait);
}

static void choose_waits(struct explainer *e, const struct findings *findings,
			 struct top_list *chosen)
{
	uint64_t least = 0;

	for (size_t i = 0; i < e->p->nr_single_waits; i++) {
		uint64_t rank = rank_of(e, findings, i);

		if (rank > least)
			top_list_add(chosen, rank, i);
		if (chosen->n == 4UL * MAX_WAITS) {
			chosen->n = top_list_sort(chosen, MAX_WAITS);
			least = chosen->v[MAX_WAITS - 1].weight;
		}
	}
	chosen->n = top_list_sort(chosen, MAX_WAITS);
}

static json_t *describe_step(struct explainer *e, const struct chain *chain, size_t index)
{
	const struct chain_step *step = &chain->steps[index];
	const struct profile *p = e->p;
	uint32_t stack = step->nr_activities ? p->rows[step->activities[0].row].stack : 0;
	json_t *others = json_array();

	for (const struct activity *a = step->activities + 1;
	     a < step->activities + step->nr_activities; a++)
		json_array_append_new(others, page_words(words_activity(e, a->row, a->ns)));
	return json_pack("{s:I, s:f, s:f, s:o, s:o, s:o}", "tid",
			 (json_int_t)p->tasks[step->task].tid, "start", page_time(p, step->start),
			 "end", page_time(p, step->end), "text",
			 page_words(words_step(e, chain, index)), "code",
			 page_words(code_text(&e->code, stack, MAX_CALLS)), "others", others);
}

static json_t *describe_wait(struct explainer *e, uint32_t index)
{
	const struct profile *p = e->p;
	const struct profile_wait *wait = &p->single_waits[index];
	const struct profile_reason *reason = profile_wait_reason(p, wait);
	json_t *steps = json_array();
	struct chain chain;

	chain_follow(e, &index, 1, &chain);
	for (size_t i = 0; i < chain.nr_steps; i++)
		json_array_append_new(steps, describe_step(e, &chain, i));
	return json_pack("{s:f, s:s, s:i, s:b, s:s, s:s, s:o, s:o, s:o}", "woken",
			 page_time(p, wait->woken), "clock", TEXT_CLOCK(wait->start), "state",
			 p->rows[wait->row].state, "idle", e->idle[wait->row], "cause",
			 profile_cause_name(reason->cause), "object", reason->object, "text",
			 page_words(words_chain(e, &chain)), "steps", steps, "ending",
			 page_words(words_end(e, &chain)));
}

static json_t *describe_finding(const struct profile *p, const struct finding *f,
				const struct top_list *waits)
{
	const struct finding_view *v = &f->view;
	json_t *range = NULL;
	int wait = -1;

	for (size_t i = 0; i < waits->n; i++)
		if (waits->v[i].index == v->wait)
			wait = i;
	if (v->end)
		range = json_pack("[f, f]", page_time(p, v->start), page_time(p, v->end));
	return json_pack("{s:s, s:s, s:s, s:s, s:{s:s, s:s*, s:s*, s:s*, s:s*, s:I, s:o*, s:i}}",
			 "title", f->title, "text", f->text, "code", f->code, "command", f->command,
			 "view", "mode", profile_mode_name(v->mode), "cause", v->cause, "object",
			 v->object, "process", v->process, "function", v->function, "tid",
			 (json_int_t)v->tid, "range", range, "wait", wait);
}

json_t *page_explain(struct explainer *e)
{
	json_t *list = json_array(), *waits = json_array(), *object;
	struct top_list chosen = { 0 };
	struct findings findings;

	findings_find(e, &findings);
	choose_waits(e, &findings, &chosen);
	for (size_t i = 0; i < findings.n; i++)
		json_array_append_new(list, describe_finding(e->p, &findings.v[i], &chosen));
	for (size_t i = 0; i < chosen.n; i++)
		json_array_append_new(waits, describe_wait(e, chosen.v[i].index));
	object = json_pack("{s:o, s:s?, s:o, s:I, s:o}", "findings", list, "allClear",
			   findings.all_clear, "waits", waits, "waitCount",
			   (json_int_t)e->p->nr_single_waits, "graph", page_graph(e));
	array_free(&chosen);
	findings_free(&findings);
	return object;
}
