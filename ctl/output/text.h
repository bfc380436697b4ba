/* SPDX-License-Identifier: GPL-2.0-only */
/* The sections of the text report. */
#ifndef OUTPUT_TEXT_H
#define OUTPUT_TEXT_H

#include "explain/explain.h"
#include "output/terminal.h"

void text_findings(FILE *out, struct explainer *e, size_t limit);
void text_causes(FILE *out, struct explainer *e);
void text_processes(FILE *out, struct explainer *e, size_t limit);
void text_pauses(FILE *out, const struct profile *p, size_t limit);
void text_longest_waits(FILE *out, struct explainer *e, size_t limit);
void text_stacks(FILE *out, struct explainer *e, const struct output_options *opts);

#endif /* OUTPUT_TEXT_H */
