/* SPDX-License-Identifier: GPL-2.0-only */
/* The sentences of findings and chains, the same in all outputs. The caller frees each. */
#ifndef EXPLAIN_WORDS_H
#define EXPLAIN_WORDS_H

#include "explain/chain.h"

/* Adds to an allocated string, which may be NULL, and frees what it added. */
void words_add(char **text, char *more);
/* As one word of a shell's command. */
char *words_quote(const char *word);

/* "reloader (4711)" */
char *words_task(const struct profile *p, uint32_t task);
/* "cc -c main.c (4712)". A long command line loses its middle. */
char *words_process(const struct profile *p, uint32_t process);
/* "waited 300 ms for config_lock", "slept", "ran for 20 ms". The time is left out if ns is 0. */
char *words_doing(struct explainer *e, uint32_t row, uint64_t ns);
/* "slept 300 ms in resolve_dns" */
char *words_activity(struct explainer *e, uint32_t row, uint64_t ns);

/* ", held by reloader (4711), which slept in resolve_dns": what follows the first step; or "". */
char *words_culprits(struct explainer *e, const struct chain *chain);
/* "worker (4712) waited 300 ms for config_lock, held by reloader (4711), which slept in ...." */
char *words_chain(struct explainer *e, const struct chain *chain);
/* One step as a sentence: "reloader (4711) slept 300 ms in resolve_dns." */
char *words_step(struct explainer *e, const struct chain *chain, size_t step);
/* Why the chain ends where it does, as a sentence. */
char *words_end(struct explainer *e, const struct chain *chain);

#endif /* EXPLAIN_WORDS_H */
