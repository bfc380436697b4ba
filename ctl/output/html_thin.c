// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bounds the size of a page by sampling its moments. Those of a place are gathered until they weigh
 * a quantum. One of them is then kept, chosen at random in proportion to its weight, and takes on
 * the weight of all. So each place's total stays exact, and only its split by stack and by time is
 * estimated. A moment that weighs a quantum by itself is kept as it is.
 */
#include "output/html_thin.h"
#include "profile/order.h"

/* Of each kind. */
#define KEPT_MOMENTS (THIN_ABOVE / NR_THIN_KINDS)

struct batch {
	uint64_t quantum, weight;
	size_t chosen;
};

static void keep_batch(const struct profile *p, struct thin_moments *kept, struct batch *batch)
{
	struct profile_moment moment = p->moments[batch->chosen];

	moment.weight = batch->weight;
	array_add(kept, moment);
	batch->weight = 0;
}

void thin_moments(const struct profile *p, const uint32_t *place_of_row,
		  const enum thin_kind *kind_of_place, size_t nr_places, struct thin_moments *kept)
{
	struct batch *batches = xcalloc(nr_places, sizeof(*batches));
	uint64_t totals[NR_THIN_KINDS] = { 0 };
	unsigned short seed[3] = { 1, 2, 3 }; /* the same recording gives the same page */

	for (size_t i = 0; i < p->nr_rows; i++)
		if (place_of_row[i] != PROFILE_NONE)
			totals[kind_of_place[place_of_row[i]]] += p->rows[i].weight;
	for (size_t i = 0; i < nr_places; i++)
		batches[i].quantum = totals[kind_of_place[i]] / KEPT_MOMENTS;

	for (size_t i = 0; i < p->nr_moments; i++) {
		uint32_t place = place_of_row[p->moments[i].row];
		struct batch *batch;

		if (i + ORDER_LOOKAHEAD < p->nr_moments)
			__builtin_prefetch(&place_of_row[p->moments[i + ORDER_LOOKAHEAD].row]);
		if (place == PROFILE_NONE)
			continue;
		batch = &batches[place];
		if (p->moments[i].weight >= batch->quantum) {
			array_add(kept, p->moments[i]);
			continue;
		}
		batch->weight += p->moments[i].weight;
		if (erand48(seed) * batch->weight < p->moments[i].weight)
			batch->chosen = i;
		if (batch->weight >= batch->quantum)
			keep_batch(p, kept, batch);
	}
	for (size_t i = 0; i < nr_places; i++)
		if (batches[i].weight)
			keep_batch(p, kept, &batches[i]);
	free(batches);
}
