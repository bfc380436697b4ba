// SPDX-License-Identifier: GPL-2.0-only
#include "output/terminal.h"
#include "util/text.h"

#define WIDTH	     100
#define STACK_INDENT 8
/* A longer stack loses its middle. */
#define MAX_FRAMES 64

void top_list_add(struct top_list *ranking, uint64_t weight, size_t index)
{
	if (weight)
		array_add(ranking, ((struct rank){ weight, index }));
}

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *l = left, *r = right;

	if (l->weight != r->weight)
		return l->weight < r->weight ? 1 : -1;
	return (l->index > r->index) - (l->index < r->index);
}

size_t top_list_sort(struct top_list *ranking, size_t limit)
{
	if (ranking->n)
		qsort(ranking->v, ranking->n, sizeof(*ranking->v), compare_ranks);
	return MIN(ranking->n, limit);
}

void terminal_pad(FILE *out, const char *text, size_t width)
{
	fprintf(out, "%s%*s", text, (int)(width - MIN(width, output_width(text))), "");
}

void terminal_function(FILE *out, const struct profile_frame *frame)
{
	fprintf(out, "  %s%s\n", frame->name,
		frame->kind == PROFILE_FRAME_KERNEL && *frame->name != '[' ? " [kernel]" : "");
}

struct paragraph {
	FILE *out;
	size_t indent, column;
};

/* Prints a word that is never split, after a blank or on a new line. */
static void put_word(struct paragraph *par, const char *word)
{
	size_t width = output_width(word);

	if (par->column > par->indent && par->column + 1 + width > WIDTH) {
		fputc('\n', par->out);
		par->column = 0;
	}
	if (par->column)
		par->column += fprintf(par->out, " ");
	else
		par->column = fprintf(par->out, "%*s", (int)par->indent, "");
	fputs(word, par->out);
	par->column += width;
}

struct run {
	const struct profile_frame *frame;
	size_t count;
};

static void put_frames(struct paragraph *par, const struct run *runs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *arrow = i ? "< " : "";
		char *word;

		if (count > MAX_FRAMES && i == MAX_FRAMES / 2) {
			word = xasprintf("< (%zu more)", count - MAX_FRAMES);
			i += count - MAX_FRAMES - 1;
		} else if (runs[i].count > 1) {
			word = xasprintf("%s%s (x%zu)", arrow, runs[i].frame->name, runs[i].count);
		} else {
			word = xasprintf("%s%s", arrow, runs[i].frame->name);
		}
		put_word(par, word);
		free(word);
	}
	if (par->column)
		fputc('\n', par->out);
	par->column = 0;
}

void terminal_frames(FILE *out, const struct profile_frame *const *frames, size_t count,
		     const char *remark)
{
	ARRAY(struct run) runs = { 0 };
	struct paragraph par = { out, STACK_INDENT, 0 };
	size_t leaf, groups, waker = SIZE_MAX;

	array_reserve(&runs, 1);
	for (size_t i = 0; i < count; i++) {
		const struct profile_frame *frame = frames[i];
		bool code = frame->kind == PROFILE_FRAME_USER ||
			    frame->kind == PROFILE_FRAME_KERNEL;

		if (frame->kind == PROFILE_FRAME_WAKER && waker == SIZE_MAX)
			waker = runs.n;
		if (code && runs.n && runs.v[runs.n - 1].frame == frame)
			runs.v[runs.n - 1].count++;
		else
			array_add(&runs, ((struct run){ frame, 1 }));
	}

	leaf = runs.n && runs.v[0].frame->kind == PROFILE_FRAME_STATE;
	for (groups = runs.n; groups && runs.v[groups - 1].frame->kind == PROFILE_FRAME_GROUP;)
		fprintf(out, "  %s", runs.v[--groups].frame->name);
	fprintf(out, "%s%s%s\n", leaf ? "  " : "", leaf ? runs.v[0].frame->name : "", remark);

	if (waker == SIZE_MAX) {
		put_frames(&par, runs.v + leaf, groups - leaf);
	} else {
		/* From the leaf: the waker's stack, its name, [woken by], the waiter's stack. */
		put_frames(&par, runs.v + waker + 2, groups - waker - 2);
		par.column = fprintf(out, "%*swoken by %s%s", STACK_INDENT - 2, "",
				     runs.v[waker].frame->name, waker > leaf ? ":" : "");
		put_frames(&par, runs.v + leaf, waker - leaf);
	}
	array_free(&runs);
}

void terminal_stack(FILE *out, const struct profile_tree *tree, uint32_t node)
{
	ARRAY(const struct profile_frame *) frames = { 0 };

	for (; node; node = tree->nodes[node].parent)
		array_add(&frames, &tree->frames[tree->nodes[node].frame]);
	terminal_frames(out, frames.v, frames.n, "");
	array_free(&frames);
}

void terminal_paragraph(FILE *out, size_t column, size_t indent, const char *text)
{
	char *copy = xstrdup(text), *rest = copy, *word;
	struct paragraph par = { out, indent, column };

	while ((word = strsep(&rest, " ")))
		put_word(&par, word);
	fputc('\n', out);
	free(copy);
}

void terminal_notes(FILE *out, const struct profile *p, const char *label)
{
	for (size_t i = 0; i < p->nr_notes; i++) {
		int column = fprintf(out, "%s%s%s%s:", i ? "" : "\n",
				     p->notes[i].warning ? "Warning" : "Note", label ? ", " : "",
				     label ?: "");

		terminal_paragraph(out, column, 2, p->notes[i].text);
	}
}

void terminal_time(FILE *out, uint64_t ns)
{
	fprintf(out, " %10s", ns ? TEXT_TIME(ns) : "-");
}
