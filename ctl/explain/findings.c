// SPDX-License-Identifier: GPL-2.0-only
/* Ranks the suspects, and leaves out those that the chain of another has already named. */
#include "explain/deadlock.h"
#include "explain/verdict.h"

/* Only this many of the worst are followed. */
#define MAX_CANDIDATES 32

struct listed_suspect {
	struct suspect *suspect;
	struct chain chain; /* without steps, if it has none to follow */
	bool told;
};

struct shortlist {
	struct explainer *e;
	struct suspects suspects;
	struct listed_suspect *v;
	size_t n;
};

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *l = *(struct suspect *const *)left;
	const struct suspect *r = *(struct suspect *const *)right;

	return l->rank != r->rank ? (l->rank < r->rank ? 1 : -1) : (l > r) - (l < r);
}

static int compare_candidates(const void *left, const void *right)
{
	return compare_suspects(&((const struct listed_suspect *)left)->suspect,
				&((const struct listed_suspect *)right)->suspect);
}

static const char *process_of(const struct profile *p, uint32_t row)
{
	return p->tasks[p->rows[row].task].process;
}

/* Whether a row is part of what a suspect is about. */
static bool covers(const struct shortlist *r, const struct suspect *s, uint32_t row)
{
	const struct profile *p = r->e->p;

	if (s->kind < SUSPECT_HOT)
		return r->suspects.of_row[row] == s - r->suspects.v + 1;
	return p->rows[row].state == KPROF_STATE_RUNNING &&
	       process_of(p, row) == process_of(p, s->row);
}

/* Whether some thread of a chain, after the first, did that as one of its first few activities. */
static bool is_on_chain(const struct shortlist *r, const struct chain *chain,
			const struct suspect *s, size_t few)
{
	for (size_t i = 1; i < chain->nr_steps; i++)
		for (size_t j = 0; j < MIN(few, chain->steps[i].nr_activities); j++)
			if (covers(r, s, chain->steps[i].activities[j].row))
				return true;
	return false;
}

static bool is_cause_of(const struct shortlist *r, const struct suspect *s,
			const struct listed_suspect *c)
{
	const struct profile *p = r->e->p;
	uint32_t culprit = p->reasons[p->rows[c->suspect->row].reason].culprit;

	if (s->kind <= SUSPECT_STOPPED)
		return is_on_chain(r, &c->chain, s, CHAIN_MAX_ACTIVITIES);
	if (s->kind == SUSPECT_STEP)
		return c->suspect->kind == SUSPECT_HOT && covers(r, c->suspect, s->row);
	return s->kind == SUSPECT_HOT && c->suspect->kind == SUSPECT_SATURATION &&
	       culprit != PROFILE_NONE && p->tasks[culprit].process == process_of(p, s->row);
}

static bool has_exited(const struct profile *p, uint32_t row)
{
	uint32_t thread = p->tasks[p->rows[row].task].thread;

	return thread != PROFILE_NONE && p->threads[thread].exited;
}

static void follow(struct shortlist *r, struct listed_suspect *c)
{
	const struct suspect *s = c->suspect;

	if (s->kind <= SUSPECT_WAKEUP || s->longest == PROFILE_NONE)
		return;
	if (s->stall)
		chain_follow(r->e, &s->longest, 1, &c->chain);
	if (!s->stall || (c->chain.end == CHAIN_NO_CULPRIT && c->chain.nr_steps == 1))
		chain_follow(r->e, s->waits.v, s->waits.n, &c->chain);
	/* In a command's pipeline, all but the slowest program wait. */
	c->told = s->kind == SUSPECT_FULL && has_exited(r->e->p, s->row) &&
		  r->e->p->rows[chain_root(&c->chain)->row].state <= KPROF_STATE_RUNNABLE;
}

static void rank(struct shortlist *r)
{
	struct suspect **order = xcalloc(r->suspects.n, sizeof(void *));

	for (size_t i = 0; i < r->suspects.n; i++)
		order[i] = &r->suspects.v[i];
	qsort(order, r->suspects.n, sizeof(void *), compare_suspects);
	r->n = MIN(r->suspects.n, MAX_CANDIDATES);
	r->v = xcalloc(r->n, sizeof(*r->v));
	for (size_t i = 0; i < r->n; i++) {
		r->v[i].suspect = order[i];
		follow(r, &r->v[i]);
	}
	free(order);

	for (size_t i = 0; i < r->n; i++)
		for (size_t j = 0; j < i; j++)
			if (is_cause_of(r, r->v[i].suspect, &r->v[j]))
				r->v[i].suspect->rank = MAX(r->v[i].suspect->rank,
							    r->v[j].suspect->rank + 1);
	qsort(r->v, r->n, sizeof(*r->v), compare_candidates);
}

static bool repeats(const struct shortlist *r, const struct suspect *s,
		    const struct listed_suspect *told)
{
	if (s->kind == SUSPECT_BURST && told->suspect->kind >= SUSPECT_HOT)
		return s->function == told->suspect->function;
	/* A peer is a program of its own, whatever its name. */
	if (told->suspect->kind == SUSPECT_PEER)
		return false;
	return process_of(r->e->p, s->row) == process_of(r->e->p, told->suspect->row) &&
	       is_on_chain(r, &told->chain, s, 1);
}

static void tell_deadlocks(struct shortlist *r, struct findings *findings)
{
	struct deadlocks deadlocks;

	deadlocks_find(r->e->p, &deadlocks);
	for (const struct deadlock *d = deadlocks.v; d < deadlocks.v + deadlocks.n; d++) {
		if (findings->n < FINDINGS_MAX)
			verdict_of_deadlock(r->e, d->waits, d->nr_waits,
					    &findings->v[findings->n++]);
		for (size_t i = 0; i < r->n; i++)
			for (size_t j = 0; j < d->nr_waits; j++)
				r->v[i].told |= covers(r, r->v[i].suspect,
						       r->e->p->single_waits[d->waits[j]].row);
	}
	deadlocks_free(&deadlocks);
}

void findings_find(struct explainer *e, struct findings *findings)
{
	struct shortlist r = { .e = e };

	*findings = (struct findings){ 0 };
	if (explain_is_partial(e->p->view)) {
		findings->all_clear = xstrdup(
			"No findings are made under filters that leave out some of a thread's stacks.");
		return;
	}
	suspects_find_waits(e, &r.suspects);
	suspects_find_hot(e, &r.suspects);
	suspects_find_step(e, &r.suspects);
	rank(&r);

	tell_deadlocks(&r, findings);
	for (size_t i = 0; i < r.n && findings->n < FINDINGS_MAX; i++) {
		if (r.v[i].told)
			continue;
		verdict_of_suspect(e, r.v[i].suspect, &r.v[i].chain, &findings->v[findings->n++]);
		for (size_t j = i + 1; j < r.n; j++)
			r.v[j].told |= repeats(&r, r.v[j].suspect, &r.v[i]);
	}
	if (!findings->n)
		findings->all_clear = verdict_all_clear(e);

	for (size_t i = 0; i < r.suspects.n; i++)
		array_free(&r.suspects.v[i].waits);
	free(r.suspects.v);
	free(r.suspects.of_row);
	free(r.v);
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->n; i++) {
		free(findings->v[i].text);
		free(findings->v[i].code);
		free(findings->v[i].command);
	}
	free(findings->all_clear);
}
