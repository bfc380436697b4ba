// SPDX-License-Identifier: GPL-2.0-only
/* A flame graph as a plain picture, with no script, so that it can be embedded anywhere. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "output/output.h"
#include "profile/tree.h"
#include "util/alloc.h"
#include "util/text.h"

#define WIDTH	   1200
#define MARGIN	   10
#define ROW	   17
#define GLYPH	   6.7 /* the width of a character */
#define PADDING	   3
#define MIN_WIDTH  0.2
#define LINE_CHARS 175

struct picture {
	FILE *out;
	const struct profile_tree *tree;
	const struct profile *before, *after; /* before is NULL unless it is a diff */
	bool time;
	double scale; /* pixels for a unit of weight */
	unsigned int y;
};

/* Prints at most that many characters, and returns what is left. */
static const char *put_text(FILE *out, const char *text, size_t most)
{
	for (; *text && ((*text & 0xc0) == 0x80 || most--); text++) {
		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
	return text;
}

/* In a diff both sides count, so that what has vanished can still be seen. */
static double width_of(const struct picture *pic, const struct profile_node *node)
{
	return ((double)node->total + node->base_total) * pic->scale;
}

static uint32_t colour_of_kind(const struct profile_frame *frame)
{
	static const uint32_t colours[] = {
		[PROFILE_FRAME_GROUP] = 0xd0d0d0,  [PROFILE_FRAME_USER] = 0xf0b860,
		[PROFILE_FRAME_KERNEL] = 0x90c890, [PROFILE_FRAME_STATE] = 0x88b4e8,
		[PROFILE_FRAME_GAP] = 0xf08080,	   [PROFILE_FRAME_WAKER] = 0xc8a0e0,
	};
	uint32_t colour = frame->runtime ? 0x70d0c0 : colours[frame->kind], hash = 0;

	/* The shade is a hash of the name: neighbours differ, and pictures agree. */
	for (const char *c = frame->name; *c; c++)
		hash = hash * 31 + *c;
	return colour + hash % 24 * 0x0101 - 0x000808;
}

static uint32_t colour_of_change(const struct profile_node *node)
{
	double change = ((double)node->total - node->base_total) /
			MAX(node->total, node->base_total);
	uint32_t fade = 0xe8 - (uint32_t)(0x80 * fabs(change));

	return change > 0 ? 0xe80000 | fade << 8 | fade :
			    fade << 16 | (fade + 0xe8) / 2 << 8 | 0xe8;
}

static void put_node(const struct picture *pic, const struct profile_node *node, double x,
		     unsigned int y)
{
	const struct profile_frame *frame = &pic->tree->frames[node->frame];
	double width = width_of(pic, node);
	size_t room = MAX(width - 2 * PADDING, 0) / GLYPH;
	FILE *out = pic->out;

	fprintf(out, "<g data-weight=\"%" PRIu64 "\"><title>", node->total);
	put_text(out, frame->name, SIZE_MAX);
	if (pic->before)
		fprintf(out, " (%s before, %s after)",
			output_amount(node->base_total, pic->time).text,
			output_amount(node->total, pic->time).text);
	else
		fprintf(out, " (%s, %.2f%%)", output_amount(node->total, pic->time).text,
			output_percent(node->total, pic->tree->nodes[0].total));
	fprintf(out,
		"</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>",
		x, y, width, ROW - 1, pic->before ? colour_of_change(node) : colour_of_kind(frame));

	if (room >= 3) {
		bool fits = output_width(frame->name) <= room;

		fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW - 5);
		put_text(out, frame->name, fits ? room : room - 1);
		fprintf(out, "%s</text>", fits ? "" : "&#8230;");
	}
	fputs("</g>\n", out);
}

static void put_nodes(const struct picture *pic, unsigned int bottom)
{
	const struct profile_tree *tree = pic->tree;
	double *next_x = xcalloc(tree->max_depth + 2, sizeof(*next_x));

	next_x[0] = MARGIN;
	for (const struct profile_node *n = tree->nodes; n < tree->nodes + tree->nr_nodes; n++) {
		double x = next_x[n->depth];

		next_x[n->depth] += width_of(pic, n);
		next_x[n->depth + 1] = x;
		if (width_of(pic, n) >= MIN_WIDTH)
			put_node(pic, n, x, bottom - ROW * (n->depth + 1));
	}
	free(next_x);
}

static void put_line(struct picture *pic, const char *class, const char *text)
{
	while (*text) {
		size_t most = LINE_CHARS;

		/* Break at a blank. Bytes are counted, which can only make a line shorter. */
		while (strnlen(text, LINE_CHARS + 1) > LINE_CHARS && most && text[most] != ' ')
			most--;
		pic->y += ROW;
		fprintf(pic->out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", class, MARGIN, pic->y);
		text = put_text(pic->out, text, most ?: LINE_CHARS);
		fputs("</text>\n", pic->out);
	}
}

static void put_warnings(struct picture *pic, const struct profile *p)
{
	for (size_t i = 0; p && i < p->nr_notes; i++)
		if (p->notes[i].warning)
			put_line(pic, "warning", p->notes[i].text);
}

static void put_heading(struct picture *pic)
{
	const struct profile *p = pic->after;
	char *title = xasprintf("%s%s%s: %s%s%s %s in %s", pic->before ? pic->before->name : "",
				pic->before ? " to " : "", p->name,
				output_amount(pic->tree->nodes[0].total, pic->time).text,
				pic->time ? "" : " ", pic->time ? "" : p->events[p->event].name,
				output_mode_title(p->mode), TEXT_TIME(p->duration));

	put_line(pic, "title", title);
	put_line(
		pic, "legend",
		pic->before ?
			"Red grew and blue shrank, with before scaled to the same duration. Width is before and after together." :
			"Yellow is user code, green the kernel, blue a wait, purple its waker, and red a gap in the data.");
	put_warnings(pic, pic->before);
	put_warnings(pic, p);
	free(title);
}

static int draw(FILE *out, const struct profile_tree *tree, const struct profile *before,
		const struct profile *after)
{
	struct picture pic = { .tree = tree, .before = before, .after = after, .y = MARGIN / 2 };
	double weight = (double)tree->nodes[0].total + tree->nodes[0].base_total;
	unsigned int rows = 0, height;
	char *heading;
	size_t size;

	pic.time = profile_is_time(after, after->mode);
	pic.scale = weight ? (WIDTH - 2 * MARGIN) / weight : 0;
	for (size_t i = 0; i < tree->nr_nodes; i++)
		if (width_of(&pic, &tree->nodes[i]) >= MIN_WIDTH)
			rows = MAX(rows, tree->nodes[i].depth + 1);

	/* The picture's height comes first, and depends on the heading's. */
	pic.out = open_memstream(&heading, &size);
	if (!pic.out)
		return -1;
	put_heading(&pic);
	if (fclose(pic.out))
		return -1;
	height = pic.y + ROW * rows + 2 * MARGIN;

	pic.out = out;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n"
		"<style>text { font: 11px monospace; pointer-events: none }\n"
		"g rect { stroke: #fff; stroke-width: 0.3 } g:hover rect { stroke: #000 }\n"
		".title { font-weight: bold } .legend { fill: #555 } .warning { fill: #b00000 }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s",
		WIDTH, height, WIDTH, height, heading);
	put_nodes(&pic, height - MARGIN);
	fputs("</svg>\n", out);
	free(heading);
	return 0;
}

int output_svg(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct profile_tree tree;
	int ret;

	profile_tree_build(&tree, p, p->mode, NULL, NULL);
	ret = draw(out, &tree, NULL, p);
	profile_tree_free(&tree);
	return ret;
}

int output_svg_diff(FILE *out, const struct profile *before, const struct profile *after,
		    const struct output_options *opts)
{
	struct profile_tree tree;
	int ret;

	profile_tree_diff(&tree, before, after, after->mode);
	ret = draw(out, &tree, before, after);
	profile_tree_free(&tree);
	return ret;
}
