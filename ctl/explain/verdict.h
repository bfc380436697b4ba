/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts what was found into words, with the view and the command that show more. */
#ifndef EXPLAIN_VERDICT_H
#define EXPLAIN_VERDICT_H

#include "explain/chain.h"
#include "explain/findings.h"
#include "explain/suspect.h"

/* The chain has no steps if the suspect has none to follow. */
void verdict_of_suspect(struct explainer *e, const struct suspect *s, const struct chain *chain,
			struct finding *f);
/* Each wait is for the thread of the next. */
void verdict_of_deadlock(struct explainer *e, const uint32_t *waits, size_t count,
			 struct finding *f);
char *verdict_all_clear(struct explainer *e);

#endif /* EXPLAIN_VERDICT_H */
