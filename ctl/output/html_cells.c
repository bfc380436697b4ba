// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page filters and groups by itself, so it is given no tree. It is given cells: how much one
 * stack weighs in one place at one time. A place is a task, a state and a value in each dimension.
 * Time is divided into the buckets of the timeline.
 */
#include "output/html_pack.h"
#include "output/html_thin.h"
#include "profile/groups.h"
#include "profile/order.h"

#define MAX_BUCKETS 500

/*
 * Cells are sorted by path in two steps, since one would miss the cache on every cell: into about
 * this many bins as they are made, then within each bin.
 */
#define NR_BINS	     256
#define MAX_BIN_BITS 14

/* A cell's first number. Most cells have one bucket and weigh what the last did, and omit both. */
#define CELL_COUNT  1
#define CELL_WEIGHT 2
#define CELL_STEP   4 /* times the distance from the last cell's path */

struct place {
	uint32_t task, state, idle, group;

	uint32_t row; /* one that is there */
};

/* The weight is spread evenly over a run of buckets. */
struct cell {
	uint64_t weight;
	uint32_t place;
	uint32_t path : MAX_BIN_BITS; /* less the first of its bin */
	uint32_t first : 9, count : 9;
};

struct cell_list {
	struct cell *v;
	size_t n, cap;
};

/* Where a row's cells go. */
struct row_target {
	uint32_t path, place;
};

struct cell_maker {
	struct packer *k;
	const struct profile *p;
	uint32_t *place_of_row; /* PROFILE_NONE if no mode shows the row */
	uint32_t *path_ids; /* in the page */
	const struct profile_moment *moments; /* the profile's, or those that stand for them */
	size_t nr_moments;
	uint64_t start, step; /* of the first bucket, and of each */
	uint32_t buckets;

	struct cell_list *bins;
	unsigned int bin_bits; /* a bin has the cells of 1 << bin_bits paths */

	struct cell_list cells; /* of one path, merged and not yet written */
	uint32_t path, written_path;
	uint64_t written_weight;
	size_t nr_written;
	size_t *latest; /* for each place, its last cell + 1, counted over all paths */

	TABLE(struct place) places;
};

static void find_places(struct cell_maker *m)
{
	struct profile_groups groups = { 0 };
	const struct profile *p = m->p;
	bool modes[PROFILE_MODE_WALL + 1];

	for_each_dimension(d)
		if (page_has_dimension(p, d) && d->scope != PROFILE_SCOPE_TASK)
			profile_groups_add(&groups, d);
	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		modes[mode] = profile_has_mode(p, mode);

	for (size_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];
		struct place place = { row->task, row->state, m->k->idle[i], .row = i };
		bool shown = false;

		for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
			shown = shown || (modes[mode] && profile_weight(p, row, mode));
		m->place_of_row[i] = PROFILE_NONE;
		if (!shown)
			continue;
		place.group = profile_group_of(&groups, p, row);
		m->place_of_row[i] = table_add_keyed(&m->places, place,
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
		packer_number(m->k, at->idle);
		packer_values(m->k, &subject, false);
	}
	packer_end_table(m->k);
}

static void thin(struct cell_maker *m, struct thin_moments *kept)
{
	enum thin_kind *kinds = xcalloc(m->places.n, sizeof(*kinds));

	for (size_t i = 0; i < m->places.n; i++)
		if (m->places.v[i].state != KPROF_STATE_RUNNING)
			kinds[i] = m->places.v[i].idle ? THIN_IDLE : THIN_WORKING;
	thin_moments(m->p, m->place_of_row, kinds, m->places.n, kept);
	m->moments = kept->v;
	m->nr_moments = kept->n;
	free(kinds);
}

static void pack_paths(struct cell_maker *m)
{
	uint32_t *row_of_path = xcalloc(m->p->nr_paths, sizeof(*row_of_path));

	for (size_t i = 0; i < (m->buckets ? m->nr_moments : m->p->nr_rows); i++) {
		uint32_t row = m->buckets ? m->moments[i].row : i;

		if (m->place_of_row[row] != PROFILE_NONE)
			row_of_path[m->p->rows[row].path] = row + 1;
	}
	m->path_ids = packer_add_paths(m->k, row_of_path);
	free(row_of_path);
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

static void add_cell(struct cell_maker *m, struct row_target target, uint64_t weight,
		     uint32_t first, uint32_t count)
{
	struct cell cell = { weight, target.place, target.path & ((1U << m->bin_bits) - 1), first,
			     count };
	struct cell_list *bin = &m->bins[target.path >> m->bin_bits];

	if (!weight || target.place == PROFILE_NONE)
		return;
	array_add(bin, cell);
	__builtin_prefetch((char *)(bin->v + bin->n) + 64, 1);
}

/* The part of a moment's weight that precedes a bucket which starts within it. */
static uint64_t weight_before(const struct cell_maker *m, const struct profile_moment *moment,
			      uint32_t bucket)
{
	uint64_t length = m->start + bucket * m->step - moment->time;

	return (long double)moment->weight * length / moment->length;
}

/* However long a wait is, it takes three cells: its first bucket, its last, and those between. */
static void add_moment(struct cell_maker *m, struct row_target target,
		       const struct profile_moment *moment)
{
	uint32_t first = bucket_at(m, moment->time);
	uint32_t last = bucket_at(m, moment->time + MAX(moment->length, 1) - 1);
	uint64_t head, body;

	if (last <= first) {
		add_cell(m, target, moment->weight, first, 1);
		return;
	}
	head = weight_before(m, moment, first + 1);
	body = weight_before(m, moment, last) - head;
	add_cell(m, target, head, first, 1);
	add_cell(m, target, body, first + 1, last - first - 1);
	add_cell(m, target, moment->weight - head - body, last, 1);
}

static struct row_target target_of(const struct cell_maker *m, uint32_t row)
{
	return (struct row_target){ m->path_ids[m->p->rows[row].path], m->place_of_row[row] };
}

static void make_cells(struct cell_maker *m)
{
	for (size_t i = 0; i < m->p->nr_rows && !m->buckets; i++)
		add_cell(m, target_of(m, i), m->p->rows[i].weight, 0, 1);
	for (size_t i = 0; i < m->nr_moments && m->buckets; i++)
		add_moment(m, target_of(m, m->moments[i].row), &m->moments[i]);
}

/* Samples come roughly in time order, so a cell need only be compared with its place's last. */
static void merge_cell(struct cell_maker *m, const struct cell *cell)
{
	size_t *latest = &m->latest[cell->place];
	struct cell *last = *latest > m->nr_written ? &m->cells.v[*latest - 1 - m->nr_written] :
						      NULL;

	if (last && last->first == cell->first && last->count == cell->count) {
		last->weight += cell->weight;
	} else {
		array_add(&m->cells, *cell);
		*latest = m->nr_written + m->cells.n;
	}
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

static void write_bin(struct cell_maker *m, uint32_t index)
{
	struct cell_list *bin = &m->bins[index];
	uint32_t *paths = xcalloc(bin->n, sizeof(*paths)), *order;

	for (size_t i = 0; i < bin->n; i++)
		paths[i] = bin->v[i].path;
	order = order_by_key(paths, bin->n, 1U << m->bin_bits);
	for (size_t i = 0; i < bin->n; i++) {
		const struct cell *cell = &bin->v[order[i]];
		uint32_t path = index << m->bin_bits | cell->path;

		__builtin_prefetch(&bin->v[order[i + ORDER_LOOKAHEAD]]);
		if (path != m->path)
			write_cells(m);
		m->path = path;
		merge_cell(m, cell);
	}
	free(order);
	free(paths);
	array_free(bin);
}

/* Cells are in order of path, so that the page can add up a stack's without a hash table. */
static void pack_cells(struct cell_maker *m)
{
	size_t nr_bins;

	while (m->bin_bits < MAX_BIN_BITS && m->p->nr_paths >> m->bin_bits > NR_BINS)
		m->bin_bits++;
	nr_bins = (m->p->nr_paths >> m->bin_bits) + 1;
	m->bins = xcalloc(nr_bins, sizeof(*m->bins));
	m->latest = xcalloc(m->places.n, sizeof(*m->latest));
	make_cells(m);

	packer_begin_table(m->k, "cells");
	for (size_t i = 0; i < nr_bins; i++)
		write_bin(m, i);
	write_cells(m);
	packer_end_table(m->k);
	free(m->latest);
	free(m->bins);
}

void packer_add_cells(struct packer *k, json_t *object)
{
	struct cell_maker m = {
		.k = k,
		.p = k->p,
		.place_of_row = xcalloc(k->p->nr_rows, sizeof(*m.place_of_row)),
		.moments = k->p->moments,
		.nr_moments = k->p->nr_moments,
	};
	struct thin_moments kept = { 0 };

	find_places(&m);
	json_object_set_new(object, "timeline", divide_time(&m));
	if (m.nr_moments > THIN_ABOVE)
		thin(&m, &kept);
	pack_places(&m);
	pack_paths(&m);
	pack_cells(&m);
	json_object_set_new(object, "cellCount", json_integer(m.nr_written));
	json_object_set_new(object, "kept", json_integer(kept.n));
	array_free(&kept);
	free(m.place_of_row);
	free(m.path_ids);
	table_free(&m.places);
	array_free(&m.cells);
}
