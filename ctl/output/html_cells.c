// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page filters and groups by itself, so it is given no tree. It is given cells: how much one
 * stack weighs in one place at one time. A place is a task, a state and a value in each dimension.
 * Time is divided into the buckets of the timeline.
 */
#include "output/html_pack.h"
#include "profile/groups.h"
#include "profile/order.h"

#define MAX_BUCKETS 500

/* A cell's first number. Most cells have one bucket and weigh what the last did, and omit both. */
#define CELL_COUNT  1
#define CELL_WEIGHT 2
#define CELL_STEP   4 /* times the distance from the last cell's path */

struct place {
	uint32_t task, state, group;

	uint32_t row; /* one that is there */
	size_t latest; /* its last cell + 1, counted over all paths */
};

/* The weight is spread evenly over a run of buckets. */
struct cell {
	uint64_t weight;
	uint32_t place;
	uint16_t first, count;
};

/* Where a row's cells go. */
struct row_target {
	uint32_t path, place; /* the place is PROFILE_NONE if no mode shows the row */
};

struct cell_maker {
	struct packer *k;
	const struct profile *p;
	struct row_target *targets;
	uint64_t start, step; /* of the first bucket, and of each */
	uint32_t buckets;

	uint32_t path, written_path;
	uint64_t written_weight;
	size_t nr_written;

	TABLE(struct place) places;
	ARRAY(struct cell) cells; /* of the path, not yet written */
};

static void find_targets(struct cell_maker *m)
{
	struct profile_groups groups = { 0 };
	const struct profile *p = m->p;
	bool modes[PROFILE_MODE_WALL + 1];

	for_each_dimension(d)
		if (page_has_dimension(p, d) && d->scope != PROFILE_SCOPE_TASK)
			profile_groups_add(&groups, d);
	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		modes[mode] = profile_has_mode(p, mode);

	for (size_t i = 0; i < p->nr_rows; i++)
		m->targets[i] = (struct row_target){ m->k->path_ids[p->rows[i].path],
						     PROFILE_NONE };
	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];
		struct place place = { row->task, row->state, .row = i };
		bool shown = false;

		for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
			shown = shown || (modes[mode] && profile_weight(p, row, mode));
		if (!shown)
			continue;
		place.group = profile_group_of(&groups, p, row);
		m->targets[i].place = table_add_keyed(&m->places, place,
						      offsetof(struct place, row));
	}
	profile_groups_free(&groups);
}

static void pack_places(struct cell_maker *m)
{
	packer_begin_table(m->k, "places");
	for (const struct place *at = m->places.v; at != m->places.v + m->places.n; at++) {
		struct profile_subject subject = profile_subject(m->p, &m->p->rows[at->row]);

		packer_number(m->k, at->task);
		packer_number(m->k, at->state);
		packer_values(m->k, &subject, false);
	}
	packer_end_table(m->k);
}

/* A round length, so that a range can be given to --time, and long enough for two samples. */
static uint64_t bucket_length(const struct profile *p)
{
	uint64_t least = (p->end - p->start) / MAX_BUCKETS + 1;
	const struct profile_event *event = p->event == PROFILE_NONE ? NULL : &p->events[p->event];

	if (event && event->time && event->samples)
		least = MAX(least, MIN(event->weight / event->samples, NSEC_PER_SEC) * 19 / 10);
	for (uint64_t power = NSEC_PER_MSEC;; power *= 10) {
		if (power >= least)
			return power;
		if (2 * power >= least)
			return 2 * power;
		if (5 * power >= least)
			return 5 * power;
	}
}

/* Returns what the buckets stand for. */
static json_t *divide_time(struct cell_maker *m)
{
	const struct profile *p = m->p;
	uint64_t origin = MIN(p->origin, p->start), first;

	if (!p->nr_moments || p->end <= p->start)
		return json_null();
	m->step = bucket_length(p);
	first = (p->start - origin) / m->step;
	m->start = origin + first * m->step;
	m->buckets = (p->end - m->start - 1) / m->step + 1;
	return json_pack("{sfsfsfsfsi}", "start", (double)(p->start - origin), "end",
			 (double)(p->end - origin), "step", (double)m->step, "first", (double)first,
			 "buckets", m->buckets);
}

static uint32_t bucket_at(const struct cell_maker *m, uint64_t time)
{
	return MIN((time - MIN(time, m->start)) / m->step, m->buckets - 1);
}

/* Samples come roughly in time order, so one that can join a cell joins its place's last. */
static void add_cell(struct cell_maker *m, uint32_t place, uint64_t weight, uint32_t first,
		     uint32_t count)
{
	size_t *latest = &m->places.v[place].latest;
	struct cell *last = *latest > m->nr_written ? &m->cells.v[*latest - 1 - m->nr_written] :
						      NULL;

	if (last && last->first == first && last->count == count) {
		last->weight += weight;
	} else if (weight) {
		array_add(&m->cells, ((struct cell){ weight, place, first, count }));
		*latest = m->nr_written + m->cells.n;
	}
}

/* The part of a moment's weight that precedes a bucket which starts within it. */
static uint64_t weight_before(const struct cell_maker *m, const struct profile_moment *moment,
			      uint32_t bucket)
{
	uint64_t length = m->start + bucket * m->step - moment->time;

	return (long double)moment->weight * length / moment->length;
}

/* However long a wait is, it takes three cells: its first bucket, its last, and those between. */
static void add_moment(struct cell_maker *m, uint32_t place, const struct profile_moment *moment)
{
	uint32_t first = bucket_at(m, moment->time);
	uint32_t last = bucket_at(m, moment->time + MAX(moment->length, 1) - 1);
	uint64_t head, body;

	if (last <= first) {
		add_cell(m, place, moment->weight, first, 1);
		return;
	}
	head = weight_before(m, moment, first + 1);
	body = weight_before(m, moment, last) - head;
	add_cell(m, place, head, first, 1);
	add_cell(m, place, body, first + 1, last - first - 1);
	add_cell(m, place, moment->weight - head - body, last, 1);
}

static void write_cells(struct cell_maker *m)
{
	for (const struct cell *cell = m->cells.v; cell != m->cells.v + m->cells.n; cell++) {
		unsigned int flags = (cell->count == 1 ? 0 : CELL_COUNT) |
				     (cell->weight == m->written_weight ? 0 : CELL_WEIGHT);

		packer_number(m->k, (uint64_t)(m->path - m->written_path) * CELL_STEP | flags);
		packer_number(m->k, cell->place);
		packer_number(m->k, cell->first);
		if (flags & CELL_COUNT)
			packer_number(m->k, cell->count);
		if (flags & CELL_WEIGHT)
			packer_number(m->k, cell->weight);
		m->written_path = m->path;
		m->written_weight = cell->weight;
	}
	m->nr_written += m->cells.n;
	m->cells.n = 0;
}

/* Cells are in order of path, so that the page can add up a stack's without a hash table. */
static void pack_cells(struct cell_maker *m)
{
	const struct profile_moment *moments = m->buckets ? m->p->moments : NULL;
	size_t count = moments ? m->p->nr_moments : m->p->nr_rows;
	uint32_t *paths = xcalloc(count, sizeof(*paths)), *order;

	packer_begin_table(m->k, "cells");
	for (size_t i = 0; i < count; i++)
		paths[i] = m->targets[moments ? moments[i].row : i].path;
	order = order_by_key(paths, count, m->p->nr_paths);
	free(paths);

	for (const uint32_t *at = order; at != order + count; at++) {
		struct row_target target = m->targets[moments ? moments[*at].row : *at];

		if (moments) {
			__builtin_prefetch(&moments[at[ORDER_LOOKAHEAD]]);
			__builtin_prefetch(&moments[at[ORDER_LOOKAHEAD]].row);
			__builtin_prefetch(&m->targets[moments[at[ORDER_LOOKAHEAD / 2]].row]);
		}
		if (target.place == PROFILE_NONE)
			continue;
		if (target.path != m->path)
			write_cells(m);
		m->path = target.path;
		if (moments)
			add_moment(m, target.place, &moments[*at]);
		else
			add_cell(m, target.place, m->p->rows[*at].weight, 0, 1);
	}
	write_cells(m);
	free(order);
	packer_end_table(m->k);
}

void packer_add_cells(struct packer *k, json_t *object)
{
	struct cell_maker m = { k, k->p, .targets = xcalloc(k->p->nr_rows, sizeof(*m.targets)) };

	find_targets(&m);
	json_object_set_new(object, "timeline", divide_time(&m));
	pack_places(&m);
	pack_cells(&m);
	json_object_set_new(object, "cellCount", json_integer(m.nr_written));
	free(m.targets);
	table_free(&m.places);
	array_free(&m.cells);
}
