// SPDX-License-Identifier: GPL-2.0-only
/* Turns each row's --by values, stack, waker and state into the frames that reports show. */
#include <inttypes.h>

#include "profile/builder.h"
#include "profile/groups.h"

struct path_builder {
	struct builder *b;
	uint32_t *line_frames; /* for each line, its frame + 1 once known */
	uint32_t *stack_paths; /* for each stack, its path once known */
	struct profile_groups groups; /* of the --by dimensions */
	struct map woken; /* by path and waker */
	uint32_t state_frames[KPROF_NR_STATES];

	ARRAY(uint32_t) roots; /* for each group, its path once known */
	ARRAY(uint32_t) callers;
};

static uint32_t add_frame(struct builder *b, struct profile_frame frame)
{
	uint32_t index;

	if (!*frame.name)
		frame.name = builder_string(b, "[unnamed]");
	index = table_add_keyed(&b->frames, frame, offsetof(struct profile_frame, interpreter));
	b->frames.v[index].interpreter |= frame.interpreter;
	return index;
}

static uint32_t frame_of(struct builder *b, const char *name, enum profile_frame_kind kind)
{
	return add_frame(b, (struct profile_frame){ .name = name, .kind = kind });
}

static uint32_t extend(struct builder *b, uint32_t parent, uint32_t frame)
{
	return table_add(&b->paths, ((struct profile_path){ parent, frame }));
}

static uint32_t line_frame(struct path_builder *n, uint32_t index,
			   const struct profile_location *at)
{
	const struct profile_line *line = &n->b->lines.v[index];
	const char *name = line->function;

	if (n->line_frames[index])
		return n->line_frames[index] - 1;
	if (n->b->profile.view->lines && *line->file && line->line)
		name = builder_format(n->b, "%s (%s:%u)", name, basename(line->file), line->line);
	n->line_frames[index] = 1 +
				add_frame(n->b, (struct profile_frame){ name, at->kind, at->runtime,
									at->interpreter });
	return n->line_frames[index] - 1;
}

/* Appends a stack's frames to a path. Results for the empty path are cached, callers' too. */
static uint32_t extend_by_stack(struct path_builder *n, uint32_t path, uint32_t stack)
{
	struct builder *b = n->b;
	bool top = !path;

	for (; stack && !(top && n->stack_paths[stack]); stack = b->stacks.v[stack].caller)
		array_add(&n->callers, stack);
	if (stack)
		path = n->stack_paths[stack];

	while (n->callers.n) {
		const struct profile_location *location;

		stack = n->callers.v[--n->callers.n];
		location = &b->locations.v[b->stacks.v[stack].location];
		for (uint32_t i = location->nr_lines; i--;)
			path = extend(b, path, line_frame(n, location->lines + i, location));
		if (top)
			n->stack_paths[stack] = path;
	}
	return path;
}

static uint32_t extend_by_waker(struct path_builder *n, uint32_t path, uint32_t index)
{
	struct map_entry *known = map_at(&n->woken, (uint64_t)path << 32 | index);
	struct builder *b = n->b;
	const struct profile_waker *waker = &b->wakers.v[index];
	const char *who;

	if (known->value)
		return known->value;
	who = waker->task == PROFILE_NONE ? builder_string(b, "[interrupt]") :
					    b->tasks.v[waker->task].process;
	path = extend(b, path, frame_of(b, builder_string(b, "[woken by]"), PROFILE_FRAME_WAKER));
	path = extend(b, path, frame_of(b, who, PROFILE_FRAME_WAKER));
	known->value = extend_by_stack(n, path, waker->stack);
	return known->value;
}

static uint32_t group_frame(struct builder *b, const struct profile_row *row,
			    const struct profile_dimension *d)
{
	struct profile_value value = profile_value(&b->profile, d, row);
	const char *name = value.text ? builder_string(b, value.text) :
					builder_format(b, "%" PRIu64, value.number);

	if (d->prefix)
		name = builder_format(b, "[%s%s]", d->prefix, name);
	return frame_of(b, name, PROFILE_FRAME_GROUP);
}

static uint32_t root_of(struct path_builder *n, const struct profile_row *row)
{
	struct builder *b = n->b;
	const struct profile_view *view = b->profile.view;
	uint32_t group, path = 0;

	/* Lost time that no thread accounts for is in no group. */
	if (row->flags & PROFILE_ROW_LOST && !b->tasks.v[row->task].tid)
		return 0;
	group = profile_group_of(&n->groups, &b->profile, row);
	if (group >= n->roots.n)
		array_resize(&n->roots, group + 1);
	if (n->roots.v[group])
		return n->roots.v[group];
	for (unsigned int i = 0; i < view->nr_by; i++)
		path = extend(b, path, group_frame(b, row, view->by[i]));
	n->roots.v[group] = path;
	return path;
}

void paths_make(struct builder *b)
{
	struct path_builder n = {
		.b = b,
		.line_frames = xcalloc(b->lines.n, sizeof(*n.line_frames)),
		.stack_paths = xcalloc(b->stacks.n, sizeof(*n.stack_paths)),
	};

	for (unsigned int i = 0; i < b->profile.view->nr_by; i++)
		profile_groups_add(&n.groups, b->profile.view->by[i]);
	/* Path 0 is empty. Its frame is used nowhere else, so no real path can equal it. */
	extend(b, 0, frame_of(b, builder_string(b, "all"), PROFILE_FRAME_GAP));
	for (int state = KPROF_STATE_RUNNABLE; state < KPROF_NR_STATES; state++)
		n.state_frames[state] =
			frame_of(b, builder_format(b, "[%s]", profile_state_name(state)),
				 PROFILE_FRAME_STATE);

	for (size_t i = 0; i < b->rows.n; i++) {
		struct profile_row *row = &b->rows.v[i];

		row->root = root_of(&n, row);
		row->path = extend_by_stack(&n, 0, row->stack);
		if (row->waker != PROFILE_NONE)
			row->path = extend_by_waker(&n, row->path, row->waker);
		if (row->state != KPROF_STATE_RUNNING && row->state != PROFILE_STATE_WAITING)
			row->path = extend(b, row->path, n.state_frames[row->state]);
	}

	table_seal(&b->paths);
	table_seal(&b->frames);
	free(n.line_frames);
	free(n.stack_paths);
	profile_groups_free(&n.groups);
	array_free(&n.roots);
	map_free(&n.woken);
	array_free(&n.callers);
}
