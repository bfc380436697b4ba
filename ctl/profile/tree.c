// SPDX-License-Identifier: GPL-2.0-only
/* Call trees, of one profile or of two. */
#include "profile/builder.h"
#include "profile/tree.h"

#define LOOKAHEAD 8

enum diff_side {
	AFTER,
	BEFORE
};

struct draft_node {
	uint32_t parent, frame;

	uint64_t self[2];
};

struct leaf {
	uint64_t weight;
	uint32_t path, node;
};

/* A cache: the node where a path ended when it was last added, and below which node that was. */
struct path_end {
	uint32_t top, node;
};

struct tree_builder {
	struct profile_tree *tree;
	const struct profile *profiles[2];
	enum profile_mode mode;
	profile_row_filter filter;
	const void *ctx;
	uint32_t *frames[2]; /* the tree's frame for each of a profile's */
	struct path_end *path_ends; /* for each path of the profile that is being added */

	TABLE(struct draft_node) drafts; /* a parent precedes its children */
	ARRAY(uint32_t) to_add;
};

struct frame_ref {
	const struct profile_frame *frame;
	uint32_t *rank;
};

/* A Go function is the same in a recording that does not say that it is Go's. */
static int hosted_in(const struct profile_frame *frame)
{
	return profile_runtime_is_hosted(frame->runtime) ? frame->runtime : KPROF_RUNTIME_NONE;
}

static int compare_frames(const void *left, const void *right)
{
	const struct profile_frame *l = ((const struct frame_ref *)left)->frame;
	const struct profile_frame *r = ((const struct frame_ref *)right)->frame;

	return strcmp(l->name, r->name)		   ?:
		       (int)l->kind - (int)r->kind ?:
						     hosted_in(l) - hosted_in(r);
}

/* Numbers the frames of both profiles in order of name, so that equal frames get one number. */
static void rank_frames(struct tree_builder *t)
{
	ARRAY(struct frame_ref) refs = { 0 };
	struct profile_tree *tree = t->tree;

	array_reserve(&refs, 1);
	for (int side = AFTER; side <= (t->profiles[BEFORE] ? BEFORE : AFTER); side++) {
		const struct profile *p = t->profiles[side];

		t->frames[side] = xcalloc(p->nr_frames, sizeof(*t->frames[side]));
		for (size_t i = 0; i < p->nr_frames; i++)
			array_add(&refs,
				  ((struct frame_ref){ &p->frames[i], &t->frames[side][i] }));
	}
	qsort(refs.v, refs.n, sizeof(*refs.v), compare_frames);

	tree->frames = xcalloc(refs.n + 1, sizeof(*tree->frames));
	for (size_t i = 0; i < refs.n; i++) {
		if (!i || compare_frames(&refs.v[i - 1], &refs.v[i]))
			tree->frames[tree->nr_frames++] = *refs.v[i].frame;
		*refs.v[i].rank = tree->nr_frames - 1;
	}
	tree->frames[tree->nr_frames++] = (struct profile_frame){ "all",
								  .kind = PROFILE_FRAME_GROUP };
	array_free(&refs);
}

static uint32_t add_draft(struct tree_builder *t, uint32_t parent, uint32_t frame)
{
	struct draft_node draft = { .parent = parent, .frame = frame };

	/* One profile's paths are distinct already. */
	if (t->profiles[BEFORE])
		return table_add_keyed(&t->drafts, draft, offsetof(struct draft_node, self));
	array_add(&t->drafts, draft);
	return t->drafts.n - 1;
}

static uint32_t add_path(struct tree_builder *t, enum diff_side side, uint32_t top, uint32_t path)
{
	const struct profile_path *paths = t->profiles[side]->paths;
	uint32_t node;

	for (; path && !(t->path_ends[path].node && t->path_ends[path].top == top);
	     path = paths[path].parent)
		array_add(&t->to_add, path);
	node = path ? t->path_ends[path].node : top;
	while (t->to_add.n) {
		path = t->to_add.v[--t->to_add.n];
		node = add_draft(t, node, t->frames[side][paths[path].frame]);
		t->path_ends[path] = (struct path_end){ top, node };
	}
	return node;
}

static bool is_wanted(const struct tree_builder *t, const struct profile *p,
		      const struct profile_row *row)
{
	return profile_weight(p, row, t->mode) && (!t->filter || t->filter(p, row, t->ctx));
}

/* A counting sort of the rows by root. A root's leaves stop at ends[root]. */
static struct leaf *sort_leaves(const struct tree_builder *t, const struct profile *p,
				uint32_t *ends)
{
	struct leaf *leaves;
	uint32_t count = 0;

	for (const struct profile_row *row = p->rows; row != p->rows + p->nr_rows; row++)
		ends[row->root] += is_wanted(t, p, row);
	for (size_t root = 0; root < p->nr_paths; root++) {
		count += ends[root];
		ends[root] = count - ends[root];
	}
	leaves = xcalloc(count + LOOKAHEAD, sizeof(*leaves));
	for (const struct profile_row *row = p->rows; row != p->rows + p->nr_rows; row++)
		if (is_wanted(t, p, row))
			leaves[ends[row->root]++] = (struct leaf){ row->weight, .path = row->path };
	return leaves;
}

/* Takes all rows of one root together, so that one cached end for each path is enough. */
static void add_rows(struct tree_builder *t, enum diff_side side)
{
	const struct profile *p = t->profiles[side];
	uint32_t *ends = xcalloc(p->nr_paths, sizeof(*ends));
	struct leaf *leaves = sort_leaves(t, p, ends);

	t->path_ends = xcalloc(p->nr_paths, sizeof(*t->path_ends));
	for (uint32_t root = 0, i = 0; root < p->nr_paths; root++) {
		for (; i < ends[root]; i++) {
			__builtin_prefetch(&t->path_ends[leaves[i + LOOKAHEAD].path]);
			leaves[i].node = add_path(t, side, add_path(t, side, 0, root),
						  leaves[i].path);
		}
	}
	/* A separate loop, so that these cache misses overlap. */
	for (uint32_t i = 0; i < ends[p->nr_paths - 1]; i++)
		t->drafts.v[leaves[i].node].self[side] += leaves[i].weight;
	free(t->path_ends);
	free(leaves);
	free(ends);
}

/* Each node's place in depth-first order. Takes linear time, since frames are ranked. */
static uint32_t *order_drafts(const struct tree_builder *t)
{
	const struct draft_node *drafts = t->drafts.v;
	size_t count = t->drafts.n;
	uint32_t *starts = xcalloc(t->tree->nr_frames + 1, sizeof(*starts));
	uint32_t *sorted = xcalloc(count, sizeof(*sorted)), *below = xcalloc(count, sizeof(*below));
	uint32_t *used = xcalloc(count, sizeof(*used)), *place = xcalloc(count, sizeof(*place));

	for (size_t i = count - 1; i; i--) {
		below[drafts[i].parent] += below[i] + 1;
		starts[drafts[i].frame + 1]++;
	}
	for (size_t frame = 1; frame < t->tree->nr_frames; frame++)
		starts[frame] += starts[frame - 1];
	for (size_t i = 1; i < count; i++)
		sorted[starts[drafts[i].frame]++] = i;
	for (size_t n = 0; n < count - 1; n++) {
		uint32_t i = sorted[n], parent = drafts[i].parent;

		place[i] = used[parent] + 1;
		used[parent] += below[i] + 1;
	}
	for (size_t i = 1; i < count; i++)
		place[i] += place[drafts[i].parent];

	free(starts);
	free(sorted);
	free(below);
	free(used);
	return place;
}

static void lay_out(struct tree_builder *t)
{
	struct profile_tree *tree = t->tree;
	uint32_t *place = order_drafts(t);

	tree->nr_nodes = t->drafts.n;
	tree->nodes = xcalloc(tree->nr_nodes, sizeof(*tree->nodes));
	for (size_t i = 0; i < tree->nr_nodes; i++) {
		const struct draft_node *draft = &t->drafts.v[i];
		struct profile_node *node = &tree->nodes[place[i]];

		node->parent = place[draft->parent];
		node->frame = draft->frame;
		node->depth = i ? tree->nodes[node->parent].depth + 1 : 0;
		node->self = draft->self[AFTER];
		if (t->profiles[BEFORE])
			node->base_self = profile_diff_scale(t->profiles[BEFORE],
							     t->profiles[AFTER],
							     draft->self[BEFORE]);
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

static void build(struct tree_builder *t)
{
	memset(t->tree, 0, sizeof(*t->tree));
	rank_frames(t);
	add_draft(t, 0, t->tree->nr_frames - 1);
	for (int side = AFTER; side <= (t->profiles[BEFORE] ? BEFORE : AFTER); side++) {
		add_rows(t, side);
		free(t->frames[side]);
	}
	table_seal(&t->drafts);
	lay_out(t);
	array_free(&t->drafts);
	array_free(&t->to_add);
}

void profile_tree_build(struct profile_tree *tree, const struct profile *p, enum profile_mode mode,
			profile_row_filter filter, const void *ctx)
{
	build(&(struct tree_builder){ tree, { p }, mode, filter, .ctx = ctx });
}

void profile_tree_diff(struct profile_tree *tree, const struct profile *before,
		       const struct profile *after, enum profile_mode mode)
{
	build(&(struct tree_builder){ tree, { after, before }, .mode = mode });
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
static uint32_t waiting_frame(const struct profile_tree *tree, const uint32_t *stack,
			      uint32_t depth)
{
	uint32_t frame = stack[depth];
	bool user = false;

	for (uint32_t i = 1; i < depth && tree->frames[stack[i]].kind != PROFILE_FRAME_WAKER; i++) {
		if (user && tree->frames[stack[i]].kind == PROFILE_FRAME_KERNEL)
			break;
		user = tree->frames[stack[i]].kind == PROFILE_FRAME_USER;
		frame = stack[i];
	}
	return frame;
}

struct profile_function *profile_tree_functions(const struct profile_tree *tree)
{
	struct profile_function *functions = xcalloc(tree->nr_frames, sizeof(*functions));
	uint32_t *on_stack = xcalloc(tree->nr_frames, sizeof(*on_stack));
	uint32_t *stack = xcalloc(tree->max_depth + 1, sizeof(*stack));
	uint32_t length = 0;

	for (size_t i = 0; i < tree->nr_frames; i++)
		functions[i].frame = &tree->frames[i];
	for (size_t i = 0; i < tree->nr_nodes; i++) {
		const struct profile_node *node = &tree->nodes[i];
		uint32_t frame = node->frame;

		while (length > node->depth)
			on_stack[stack[--length]]--;
		stack[length++] = frame;
		if (!on_stack[frame]++) {
			functions[frame].total += node->total;
			functions[frame].base_total += node->base_total;
		}
		if (tree->frames[frame].kind == PROFILE_FRAME_STATE)
			frame = waiting_frame(tree, stack, node->depth);
		functions[frame].self += node->self;
		functions[frame].base_self += node->base_self;
	}
	free(on_stack);
	free(stack);
	return functions;
}
