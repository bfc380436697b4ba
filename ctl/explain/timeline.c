// SPDX-License-Identifier: GPL-2.0-only
#include "explain/explain.h"
#include "profile/order.h"
#include "util/map.h"

/* Orders the indexes of keys[] by lane, and says where each starts. Lane nr_lanes is left out. */
static uint32_t *order_by_lane(const struct timeline *t, const uint32_t *keys, size_t count,
			       uint32_t **first)
{
	*first = xcalloc(t->nr_lanes + 2, sizeof(**first));
	for (size_t i = 0; i < count; i++)
		(*first)[keys[i] + 1]++;
	for (size_t lane = 0; lane < t->nr_lanes; lane++)
		(*first)[lane + 1] += (*first)[lane];
	return order_by_key(keys, count, t->nr_lanes + 1);
}

struct timed_sample {
	uint64_t time;
	uint32_t moment;
};

static int compare_samples(const void *left, const void *right)
{
	const struct timed_sample *l = left, *r = right;

	return (l->time > r->time) - (l->time < r->time);
}

/* The times are copied out first, or every comparison would miss the cache. */
static void sort_samples(const struct profile *p, uint32_t *samples, size_t count)
{
	struct timed_sample *timed = xcalloc(count, sizeof(*timed));
	bool sorted = true;

	for (size_t i = 0; i < count; i++) {
		timed[i] = (struct timed_sample){ p->moments[samples[i]].time, samples[i] };
		sorted &= !i || timed[i - 1].time <= timed[i].time;
	}
	if (!sorted)
		qsort(timed, count, sizeof(*timed), compare_samples);
	for (size_t i = 0; i < count; i++)
		samples[i] = timed[i].moment;
	free(timed);
}

void timeline_build(struct timeline *t, const struct profile *p)
{
	uint32_t *keys = xcalloc(MAX(p->nr_moments, p->nr_single_waits), sizeof(*keys));
	struct map lanes = { 0 };

	*t = (struct timeline){ .p = p };
	t->lane_of_task = xcalloc(p->nr_tasks, sizeof(*t->lane_of_task));
	for (size_t i = 0; i < p->nr_tasks; i++)
		t->lane_of_task[i] = map_number(&lanes, p->tasks[i].tid) - 1;
	t->nr_lanes = lanes.count;

	for (size_t i = 0; i < p->nr_moments; i++) {
		const struct profile_row *row = &p->rows[p->moments[i].row];

		keys[i] = explain_is_cpu_time(p, row) && !(row->flags & PROFILE_ROW_LOST) ?
				  t->lane_of_task[row->task] :
				  t->nr_lanes;
	}
	t->samples = order_by_lane(t, keys, p->nr_moments, &t->first_sample);
	for (size_t lane = 0; lane < t->nr_lanes; lane++)
		sort_samples(p, t->samples + t->first_sample[lane],
			     t->first_sample[lane + 1] - t->first_sample[lane]);

	for (size_t i = 0; i < p->nr_single_waits; i++)
		keys[i] = t->lane_of_task[p->single_waits[i].task];
	t->waits = order_by_lane(t, keys, p->nr_single_waits, &t->first_wait);
	map_free(&lanes);
	free(keys);
}

void timeline_free(struct timeline *t)
{
	free(t->lane_of_task);
	free(t->samples);
	free(t->waits);
	free(t->first_sample);
	free(t->first_wait);
}

static uint64_t sample_time(const struct profile *p, uint32_t index)
{
	return p->moments[index].time;
}

static uint64_t wait_start(const struct profile *p, uint32_t index)
{
	return p->single_waits[index].start;
}

/* The first from v up to end whose time is not before this one. */
static const uint32_t *first_from(const struct profile *p, const uint32_t *v, const uint32_t *end,
				  uint64_t (*time_of)(const struct profile *, uint32_t),
				  uint64_t time)
{
	while (v < end) {
		const uint32_t *middle = v + (end - v) / 2;

		if (time_of(p, *middle) < time)
			v = middle + 1;
		else
			end = middle;
	}
	return v;
}

struct timeline_slice timeline_samples(const struct timeline *t, uint32_t task, uint64_t start,
				       uint64_t end)
{
	const uint32_t *lane = &t->first_sample[t->lane_of_task[task]];
	const uint32_t *last = t->samples + lane[1];
	const uint32_t *from = first_from(t->p, t->samples + lane[0], last, sample_time, start);

	return (struct timeline_slice){ from,
					first_from(t->p, from, last, sample_time, end) - from };
}

struct timeline_slice timeline_waits(const struct timeline *t, uint32_t task, uint64_t start,
				     uint64_t end)
{
	const uint32_t *lane = &t->first_wait[t->lane_of_task[task]];
	const uint32_t *first = t->waits + lane[0], *last = t->waits + lane[1];
	const uint32_t *from = first_from(t->p, first, last, wait_start, start);
	const uint32_t *to = first_from(t->p, from, last, wait_start, end);

	/* A thread's waits do not overlap, so only one can reach into the time. */
	if (from > first && t->p->single_waits[from[-1]].end > start)
		from--;
	return (struct timeline_slice){ from, to - from };
}
