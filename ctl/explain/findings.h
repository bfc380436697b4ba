/* SPDX-License-Identifier: GPL-2.0-only */
/* What stands out in a profile, the worst first. docs/findings.md has the rules. */
#ifndef EXPLAIN_FINDINGS_H
#define EXPLAIN_FINDINGS_H

#include "explain/explain.h"

#define FINDINGS_MAX 5

/* The view that shows more. Members that are 0 or NULL do not narrow it. */
struct finding_view {
	enum profile_mode mode; /* CPU or OFFCPU */
	const char *cause; /* as profile_cause_name() gives it */
	const char *object;
	const char *process;
	const char *function;
	uint32_t tid;
	uint64_t start, end;
	uint32_t wait; /* the single wait whose chain shows it best, or PROFILE_NONE */
};

struct finding {
	const char *kind; /* "deadlock", "stall", "quota", "neighbour", "lock", ... */
	const char *title; /* "Contended lock" */
	char *text; /* whole sentences */
	char *code; /* "lookup_config < worker"; may be empty */
	char *command; /* "profctl why web.kprof --tid 7", quoted for a shell */
	uint64_t ns; /* what it cost */
	struct finding_view view;
};

struct findings {
	struct finding v[FINDINGS_MAX];
	size_t n;
	char *all_clear; /* what to say if there are none: "Nothing stands out. ..."; else NULL */
};

void findings_find(struct explainer *e, struct findings *findings);
void findings_free(struct findings *findings);

#endif /* EXPLAIN_FINDINGS_H */
