// SPDX-License-Identifier: GPL-2.0-only
/* Call trees, of one profile or of two. */
#include "profile/builder.h"
#include "profile/tree.h"

#define LOOKAHEAD 8

enum diff_side {
	AFTER,
	BEFORE
};

struct sprout {
	uint32_t parent, frame;

	uint64_t self[2];
};

struct leaf {
	uint64_t weight;
	uint32_t path, node;
};

/* Where a path ends below the node that it was last hung from. */
struct tip {
	uint32_t top, node;
};

struct grower {
	struct profile_tree *tree;
	const struct profile *profiles[2];
	enum profile_mode mode;
	profile_row_filter filter;
	const void *ctx;
	uint32_t *frames[2]; /* the tree's frame for each of a profile's */
	struct tip *tips; /* for each path of the profile that is being added */

	TABLE(struct sprout) sprouts; /* a parent precedes its children */
	ARRAY(uint32_t) trail;
};

struct frame_ref {
	const struct profile_frame *frame;
	uint32_t *rank;
};

static int compare_frames(const void *left, const void *right)
{
	const struct profile_frame *l = ((const struct frame_ref *)left)->frame;
	const struct profile_frame *r = ((const struct frame_ref *)right)->frame;

	return strcmp(l->name, r->name) ?: (int)l->kind - (int)r->kind;
}

/* Numbers the frames of both profiles in order of name, which is what makes them comparable. */
static void rank_frames(struct grower *g)
{
	ARRAY(struct frame_ref) refs = { 0 };
	struct profile_tree *tree = g->tree;

	array_reserve(&refs, 1);
	for (int side = AFTER; side <= (g->profiles[BEFORE] ? BEFORE : AFTER); side++) {
		const struct profile *p = g->profiles[side];

		g->frames[side] = xcalloc(p->nr_frames, sizeof(*g->frames[side]));
		for (size_t i = 0; i < p->nr_frames; i++)
			array_add(&refs,
				  ((struct frame_ref){ &p->frames[i], &g->frames[side][i] }));
	}
	qsort(refs.v, refs.n, sizeof(*refs.v), compare_frames);

	tree->frames = xcalloc(refs.n + 1, sizeof(*tree->frames));
	for (size_t i = 0; i < refs.n; i++) {
		if (!i || compare_frames(&refs.v[i - 1], &refs.v[i]))
			tree->frames[tree->nr_frames++] = *refs.v[i].frame;
		*refs.v[i].rank = tree->nr_frames - 1;
	}
	tree->frames[tree->nr_frames++] = (struct profile_frame){ "all", PROFILE_FRAME_GROUP };
	array_free(&refs);
}

static uint32_t add_sprout(struct grower *g, uint32_t parent, uint32_t frame)
{
	struct sprout sprout = { .parent = parent, .frame = frame };

	/* One profile's paths are distinct already. */
	if (g->profiles[BEFORE])
		return table_add_keyed(&g->sprouts, sprout, offsetof(struct sprout, self));
	array_add(&g->sprouts, sprout);
	return g->sprouts.n - 1;
}

static uint32_t graft(struct grower *g, enum diff_side side, uint32_t top, uint32_t path)
{
	const struct profile_path *paths = g->profiles[side]->paths;
	uint32_t node;

	for (; path && !(g->tips[path].node && g->tips[path].top == top); path = paths[path].parent)
		array_add(&g->trail, path);
	node = path ? g->tips[path].node : top;
	while (g->trail.n) {
		path = g->trail.v[--g->trail.n];
		node = add_sprout(g, node, g->frames[side][paths[path].frame]);
		g->tips[path] = (struct tip){ top, node };
	}
	return node;
}

static bool is_wanted(const struct grower *g, const struct profile *p,
		      const struct profile_row *row)
{
	return profile_weight(p, row, g->mode) && (!g->filter || g->filter(p, row, g->ctx));
}

/* A counting sort of the rows by root. A root's leaves stop at ends[root]. */
static struct leaf *sort_leaves(const struct grower *g, const struct profile *p, uint32_t *ends)
{
	struct leaf *leaves;
	uint32_t count = 0;

	for (const struct profile_row *row = p->rows; row != p->rows + p->nr_rows; row++)
		ends[row->root] += is_wanted(g, p, row);
	for (size_t root = 0; root < p->nr_paths; root++) {
		count += ends[root];
		ends[root] = count - ends[root];
	}
	leaves = xcalloc(count + LOOKAHEAD, sizeof(*leaves));
	for (const struct profile_row *row = p->rows; row != p->rows + p->nr_rows; row++)
		if (is_wanted(g, p, row))
			leaves[ends[row->root]++] = (struct leaf){ row->weight, .path = row->path };
	return leaves;
}

/* Takes all rows of one root together, so that one tip for each path is enough. */
static void add_rows(struct grower *g, enum diff_side side)
{
	const struct profile *p = g->profiles[side];
	uint32_t *ends = xcalloc(p->nr_paths, sizeof(*ends));
	struct leaf *leaves = sort_leaves(g, p, ends);

	g->tips = xcalloc(p->nr_paths, sizeof(*g->tips));
	for (uint32_t root = 0, i = 0; root < p->nr_paths; root++) {
		for (; i < ends[root]; i++) {
			__builtin_prefetch(&g->tips[leaves[i + LOOKAHEAD].path]);
			leaves[i].node = graft(g, side, graft(g, side, 0, root), leaves[i].path);
		}
	}
	/* Apart, so that these cache misses overlap. */
	for (uint32_t i = 0; i < ends[p->nr_paths - 1]; i++)
		g->sprouts.v[leaves[i].node].self[side] += leaves[i].weight;
	free(g->tips);
	free(leaves);
	free(ends);
}

/* Each sprout's place in depth-first order. Takes linear time, since frames are ranked. */
static uint32_t *order_sprouts(const struct grower *g)
{
	const struct sprout *sprouts = g->sprouts.v;
	size_t count = g->sprouts.n;
	uint32_t *starts = xcalloc(g->tree->nr_frames + 1, sizeof(*starts));
	uint32_t *sorted = xcalloc(count, sizeof(*sorted)), *below = xcalloc(count, sizeof(*below));
	uint32_t *used = xcalloc(count, sizeof(*used)), *place = xcalloc(count, sizeof(*place));

	for (size_t i = count - 1; i; i--) {
		below[sprouts[i].parent] += below[i] + 1;
		starts[sprouts[i].frame + 1]++;
	}
	for (size_t frame = 1; frame < g->tree->nr_frames; frame++)
		starts[frame] += starts[frame - 1];
	for (size_t i = 1; i < count; i++)
		sorted[starts[sprouts[i].frame]++] = i;
	for (size_t n = 0; n < count - 1; n++) {
		uint32_t i = sorted[n], parent = sprouts[i].parent;

		place[i] = used[parent] + 1;
		used[parent] += below[i] + 1;
	}
	for (size_t i = 1; i < count; i++)
		place[i] += place[sprouts[i].parent];

	free(starts);
	free(sorted);
	free(below);
	free(used);
	return place;
}

static void lay_out(struct grower *g)
{
	struct profile_tree *tree = g->tree;
	uint32_t *place = order_sprouts(g);

	tree->nr_nodes = g->sprouts.n;
	tree->nodes = xcalloc(tree->nr_nodes, sizeof(*tree->nodes));
	for (size_t i = 0; i < tree->nr_nodes; i++) {
		const struct sprout *sprout = &g->sprouts.v[i];
		struct profile_node *node = &tree->nodes[place[i]];

		node->parent = place[sprout->parent];
		node->frame = sprout->frame;
		node->depth = i ? tree->nodes[node->parent].depth + 1 : 0;
		node->self = sprout->self[AFTER];
		if (g->profiles[BEFORE])
			node->base_self = profile_diff_scale(g->profiles[BEFORE],
							     g->profiles[AFTER],
							     sprout->self[BEFORE]);
		tree->max_depth = MAX(tree->max_depth, node->depth);
	}
	for (struct profile_node *node = tree->nodes + tree->nr_nodes; node-- > tree->nodes;) {
		node->total += node->self;
		node->base_total += node->base_self;
		if (node->depth) {
			tree->nodes[node->parent].total += node->total;
			tree->nodes[node->parent].base_total += node->base_total;
		}
	}
	free(place);
}

static void grow(struct grower *g)
{
	memset(g->tree, 0, sizeof(*g->tree));
	rank_frames(g);
	add_sprout(g, 0, g->tree->nr_frames - 1);
	for (int side = AFTER; side <= (g->profiles[BEFORE] ? BEFORE : AFTER); side++) {
		add_rows(g, side);
		free(g->frames[side]);
	}
	table_seal(&g->sprouts);
	lay_out(g);
	array_free(&g->sprouts);
	array_free(&g->trail);
}

void profile_tree_build(struct profile_tree *tree, const struct profile *p, enum profile_mode mode,
			profile_row_filter filter, const void *ctx)
{
	grow(&(struct grower){ tree, { p }, mode, filter, .ctx = ctx });
}

void profile_tree_diff(struct profile_tree *tree, const struct profile *before,
		       const struct profile *after, enum profile_mode mode)
{
	grow(&(struct grower){ tree, { after, before }, .mode = mode });
}

void profile_tree_free(struct profile_tree *tree)
{
	free(tree->nodes);
	free(tree->frames);
}

uint64_t profile_diff_scale(const struct profile *before, const struct profile *after,
			    uint64_t weight)
{
	return before->duration ? share_of(weight, after->duration, before->duration) : weight;
}

/* Every wait ends in the scheduler, so it is charged to the last function of the program. */
static uint32_t waiting_frame(const struct profile_tree *tree, const uint32_t *trail,
			      uint32_t depth)
{
	uint32_t frame = trail[depth];
	bool user = false;

	for (uint32_t i = 1; i < depth && tree->frames[trail[i]].kind != PROFILE_FRAME_WAKER; i++) {
		if (user && tree->frames[trail[i]].kind == PROFILE_FRAME_KERNEL)
			break;
		user = tree->frames[trail[i]].kind == PROFILE_FRAME_USER;
		frame = trail[i];
	}
	return frame;
}

struct profile_function *profile_tree_functions(const struct profile_tree *tree)
{
	struct profile_function *functions = xcalloc(tree->nr_frames, sizeof(*functions));
	uint32_t *on_trail = xcalloc(tree->nr_frames, sizeof(*on_trail));
	uint32_t *trail = xcalloc(tree->max_depth + 1, sizeof(*trail));
	uint32_t length = 0;

	for (size_t i = 0; i < tree->nr_frames; i++)
		functions[i].frame = &tree->frames[i];
	for (size_t i = 0; i < tree->nr_nodes; i++) {
		const struct profile_node *node = &tree->nodes[i];
		uint32_t frame = node->frame;

		while (length > node->depth)
			on_trail[trail[--length]]--;
		trail[length++] = frame;
		if (!on_trail[frame]++) {
			functions[frame].total += node->total;
			functions[frame].base_total += node->base_total;
		}
		if (tree->frames[frame].kind == PROFILE_FRAME_STATE)
			frame = waiting_frame(tree, trail, node->depth);
		functions[frame].self += node->self;
		functions[frame].base_self += node->base_self;
	}
	free(on_trail);
	free(trail);
	return functions;
}
