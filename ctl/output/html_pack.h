/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files that make the page's data share. html/data.js reads it. */
#ifndef OUTPUT_HTML_PACK_H
#define OUTPUT_HTML_PACK_H

#include <jansson.h>

#include "explain/explain.h"
#include "output/output.h"
#include "util/map.h"

struct packer {
	FILE *out;
	const struct profile *p;
	json_t *strings;
	struct map string_ids; /* by address, + 1 */
	struct code_tree *code;
	const bool *idle; /* for each row, whether the thread was waiting for work */
};

/* A table is a member of the profile's object, and its value is a string of numbers. */
static inline void packer_begin_table(struct packer *k, const char *name)
{
	fprintf(k->out, "\"%s\":\"", name);
}

static inline void packer_end_table(struct packer *k)
{
	fputs("\",", k->out);
}

/* Five bits a character, the lowest first. The sixth says that more follow. */
static inline void packer_number(struct packer *k, uint64_t number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (; number >= 32; number /= 32)
		putc_unlocked(digits[32 + number % 32], k->out);
	putc_unlocked(digits[number], k->out);
}

/* The values of the page's dimensions that depend only on the task, or of all the others. */
void packer_values(struct packer *k, const struct profile_subject *subject, bool of_task);

/* Whether the page can group or filter by it. A diff does not keep every detail. */
static inline bool page_has_dimension(const struct profile *p, const struct profile_dimension *d)
{
	return d->uses & PROFILE_USE_PAGE && !(d->keep & ~p->keep);
}

/*
 * Writes the table "paths", of those that have a row (its index + 1) and their parents. Returns the
 * number that each has in the page, for the caller to free.
 */
uint32_t *packer_add_paths(struct packer *k, const uint32_t *row_of_path);

/* Writes the tables "places", "paths" and "cells", and describes them in the object. */
void packer_add_cells(struct packer *k, json_t *object);

/* What html/explained.js reads, and the part of it that says who waited for whom. */
json_t *page_explain(struct explainer *e);
json_t *page_graph(struct explainer *e);
/* Frees the text. */
json_t *page_words(char *text);

#endif /* OUTPUT_HTML_PACK_H */
