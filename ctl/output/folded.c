// SPDX-License-Identifier: GPL-2.0-only
/* One line a stack, for flamegraph.pl and its kin. A diff has two counts: before, then after. */
#include <inttypes.h>

#include "output/output.h"
#include "profile/tree.h"
#include "util/array.h"

/* What rounding takes from one line goes to the next, so that the total stays right. */
struct rounder {
	uint64_t unit, carry;
};

static uint64_t round_weight(struct rounder *r, uint64_t weight)
{
	weight += r->carry;
	r->carry = weight % r->unit;
	return weight / r->unit;
}

/* The format has no escapes. A space and a number at the end would be read as a count. */
static char *fold_name(const char *name)
{
	char *folded = xstrdup(name), *space = strrchr(folded, ' ');

	for (char *at = folded; (at = strchr(at, ';')); at++)
		*at = ':';
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return folded;
}

static void write_tree(FILE *out, const struct profile_tree *tree, bool time, bool diff)
{
	ARRAY(char) line = { 0 };
	size_t *ends = xcalloc(tree->max_depth + 1, sizeof(*ends));
	char **names = xcalloc(tree->nr_frames, sizeof(*names));
	uint64_t unit = time ? NSEC_PER_USEC : 1;
	struct rounder after = { unit, unit / 2 }, before = after;

	array_reserve(&line, 1);
	for (size_t i = 1; i < tree->nr_nodes; i++) {
		const struct profile_node *node = &tree->nodes[i];
		uint64_t count = round_weight(&after, node->self);
		uint64_t base = round_weight(&before, node->base_self);

		if (!names[node->frame])
			names[node->frame] = fold_name(tree->frames[node->frame].name);
		line.n = ends[node->depth - 1];
		array_append(&line, ";", node->depth > 1);
		array_append(&line, names[node->frame], strlen(names[node->frame]));
		ends[node->depth] = line.n;

		if (!count && !base)
			continue;
		fwrite(line.v, 1, line.n, out);
		if (diff)
			fprintf(out, " %" PRIu64, base);
		fprintf(out, " %" PRIu64 "\n", count);
	}

	for (size_t i = 0; i < tree->nr_frames; i++)
		free(names[i]);
	free(names);
	free(ends);
	array_free(&line);
}

int output_folded(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct profile_tree tree;

	profile_tree_build(&tree, p, p->mode, NULL, NULL);
	write_tree(out, &tree, profile_is_time(p, p->mode), false);
	profile_tree_free(&tree);
	return 0;
}

int output_folded_diff(FILE *out, const struct profile *before, const struct profile *after,
		       const struct output_options *opts)
{
	struct profile_tree tree;

	profile_tree_diff(&tree, before, after, after->mode);
	write_tree(out, &tree, profile_is_time(after, after->mode), true);
	profile_tree_free(&tree);
	return 0;
}
