// SPDX-License-Identifier: GPL-2.0-only
/*
 * Renumbers the paths depth first. A path then needs only its depth and its last frame, and the
 * stacks below a frame lie side by side in the page's memory.
 */
#include "output/html_pack.h"

struct ordered_path {
	uint32_t depth, frame;
	uint32_t waiter; /* if the frame is a state: the frame of the function that waited */
};

/* With --lines, a frame's name goes on after the function's. */
static bool is_frame_of(const struct profile_frame *frame, const char *function, bool lines)
{
	size_t length = lines ? strlen(function) : 0;

	return frame->name == function || (length && !strncmp(frame->name, function, length) &&
					   !strncmp(frame->name + length, " (", 2));
}

/* Every wait ends in the scheduler, so it is charged to the function that findings would name. */
static uint32_t waiter_of(struct packer *k, const struct profile_row *row)
{
	const char *function = code_function(k->code, row->stack);
	const struct profile *p = k->p;

	for (uint32_t path = row->path; path; path = p->paths[path].parent)
		if (is_frame_of(&p->frames[p->paths[path].frame], function, p->view->lines))
			return p->paths[path].frame;
	return p->paths[row->path].frame;
}

static bool is_state(const struct profile *p, uint32_t frame)
{
	return p->frames[frame].kind == PROFILE_FRAME_STATE;
}

uint32_t *packer_add_paths(struct packer *k, const uint32_t *row_of_path)
{
	const struct profile *p = k->p;
	uint32_t *size = xcalloc(p->nr_paths, sizeof(*size));
	uint32_t *placed = xcalloc(p->nr_paths, sizeof(*placed));
	uint32_t *ids = xcalloc(p->nr_paths, sizeof(*ids));
	struct ordered_path *ordered;

	for (size_t i = p->nr_paths - 1; i; i--) {
		size[i] += size[i] || row_of_path[i];
		size[p->paths[i].parent] += size[i];
	}
	ordered = xcalloc(size[0] + 1, sizeof(*ordered));
	for (size_t i = 1; i < p->nr_paths; i++) {
		uint32_t parent = p->paths[i].parent, frame = p->paths[i].frame;

		if (!size[i])
			continue;
		ids[i] = ids[parent] + 1 + placed[parent];
		placed[parent] += size[i];
		ordered[ids[i]].depth = ordered[ids[parent]].depth + 1;
		ordered[ids[i]].frame = frame;
		if (row_of_path[i] && is_state(p, frame))
			ordered[ids[i]].waiter = waiter_of(k, &p->rows[row_of_path[i] - 1]);
	}

	packer_begin_table(k, "paths");
	for (size_t id = 1; id <= size[0]; id++) {
		packer_number(k, ordered[id].depth);
		packer_number(k, ordered[id].frame);
		if (is_state(p, ordered[id].frame))
			packer_number(k, ordered[id].waiter);
	}
	packer_end_table(k);
	free(ordered);
	free(placed);
	free(size);
	return ids;
}
