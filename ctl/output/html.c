// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page: the sources in html/, around one JSON object that html/data.js unpacks. The page
 * filters and groups by itself, so it gets no tree but cells: how much one stack weighs in one
 * place (a task, CPU, policy and state) at one time. Its long tables are strings of numbers, which
 * are smaller and sooner read than JSON arrays.
 */
#include <jansson.h>

#include "output/output.h"
#include "util/intern.h"

#define DATA_MARK   "@DATA@"
#define MAX_BUCKETS 500

/* A cell's first number. Most cells have one bucket and weigh what the last did, and omit both. */
#define CELL_COUNT  1
#define CELL_WEIGHT 2
#define CELL_STEP   4 /* times the distance from the last cell's path */

static const unsigned char page[] = {
#include "page.inc"
	0
};

struct place {
	uint32_t task, cpu, policy, state;
};

/* The weight is spread evenly over a run of the timeline's buckets. */
struct cell {
	uint64_t weight;
	uint32_t path, place;
	uint16_t first, count;
};

struct packer {
	ARRAY(char) numbers; /* the table that is being made */
	ARRAY(struct cell) cells;
	const struct profile *p;
	json_t *strings;
	struct map string_ids; /* by address, + 1 */
	struct interner places;
	uint32_t *path_ids; /* in the page */
	size_t *latest; /* for each row, its last cell + 1 */
	uint64_t start, step; /* of the first bucket, and of each */
	uint32_t buckets;
};

/* Five bits a character, the lowest first. The sixth says that more follow. */
static void put_number(struct packer *k, uint64_t number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (; number >= 32; number /= 32)
		array_add(&k->numbers, digits[32 + number % 32]);
	array_add(&k->numbers, digits[number]);
}

static void put_string(struct packer *k, const char *text)
{
	struct map_entry *known = map_at(&k->string_ids, (uintptr_t)text);

	if (!known->value) {
		json_array_append_new(k->strings, json_string(*text ? text : "[unnamed]"));
		known->value = json_array_size(k->strings);
	}
	put_number(k, known->value - 1);
}

static json_t *take_numbers(struct packer *k)
{
	json_t *table = json_stringn_nocheck(k->numbers.v ?: "", k->numbers.n);

	k->numbers.n = 0;
	return table;
}

static json_t *pack_frames(struct packer *k)
{
	for (size_t i = 0; i < k->p->nr_frames; i++) {
		put_string(k, k->p->frames[i].name);
		put_number(k, k->p->frames[i].kind);
	}
	return take_numbers(k);
}

/*
 * Renumbers the paths depth first. A path is then told by its depth and its last frame, and the
 * stacks below a frame lie side by side in the page's memory.
 */
static json_t *pack_paths(struct packer *k)
{
	const struct profile_path *paths = k->p->paths;
	size_t count = k->p->nr_paths;
	uint32_t *below = xcalloc(count, sizeof(*below)), *placed = xcalloc(count, sizeof(*placed));
	struct {
		uint32_t depth, frame;
	} *ordered = xcalloc(count, sizeof(*ordered));

	for (size_t i = count - 1; i; i--)
		below[paths[i].parent] += 1 + below[i];
	for (size_t i = 1; i < count; i++) {
		uint32_t parent = paths[i].parent, id = k->path_ids[parent] + 1 + placed[parent];

		placed[parent] += 1 + below[i];
		k->path_ids[i] = id;
		ordered[id].depth = ordered[k->path_ids[parent]].depth + 1;
		ordered[id].frame = paths[i].frame;
	}
	for (size_t id = 1; id < count; id++) {
		put_number(k, ordered[id].depth);
		put_number(k, ordered[id].frame);
	}
	free(ordered);
	free(placed);
	free(below);
	return take_numbers(k);
}

static void put_identity(struct packer *k, const struct profile_task *task)
{
	put_string(k, task->comm);
	put_string(k, task->process);
	put_string(k, k->p->cgroups[task->cgroup].path);
	put_number(k, task->pid);
	put_number(k, task->tid);
}

static json_t *pack_tasks(struct packer *k)
{
	for (size_t i = 0; i < k->p->nr_tasks; i++) {
		put_identity(k, &k->p->tasks[i]);
		put_number(k, (uint32_t)(k->p->tasks[i].thread + 1));
	}
	return take_numbers(k);
}

static json_t *pack_threads(struct packer *k)
{
	for (size_t i = 0; i < k->p->nr_threads; i++) {
		const struct profile_thread *t = &k->p->threads[i];

		put_identity(k, &(struct profile_task){ .comm = t->comm,
							.process = t->process,
							.pid = t->pid,
							.tid = t->tid,
							.cgroup = t->cgroup });
		for (int state = 0; state < KPROF_NR_STATES; state++)
			put_number(k, t->ns[state]);
	}
	return take_numbers(k);
}

static bool is_shown(const struct profile *p, const struct profile_row *row)
{
	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (profile_has_mode(p, mode) && profile_weight(p, row, mode))
			return true;
	return false;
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

static uint32_t bucket_at(const struct packer *k, uint64_t time)
{
	return MIN((time - MIN(time, k->start)) / k->step, k->buckets - 1);
}

static void add_cell(struct packer *k, uint32_t index, uint64_t weight, uint32_t first,
		     uint32_t count)
{
	const struct profile_row *row = &k->p->rows[index];
	struct cell *last = k->latest[index] ? &k->cells.v[k->latest[index] - 1] : NULL;
	struct place place = { row->task, row->cpu, row->policy, row->state };
	struct cell cell = { .weight = weight, .first = first, .count = count };

	if (last && last->first == first && last->count == count) {
		last->weight += weight;
	} else if (weight && is_shown(k->p, row)) {
		cell.path = k->path_ids[row->path];
		cell.place = intern_bytes(&k->places, &place, sizeof(place)) - 1;
		array_add(&k->cells, cell);
		k->latest[index] = k->cells.n;
	}
}

/* The part of a moment's weight that precedes a bucket which starts within it. */
static uint64_t weight_before(const struct packer *k, const struct profile_moment *moment,
			      uint32_t bucket)
{
	uint64_t length = k->start + bucket * k->step - moment->time;

	return (long double)moment->weight * length / moment->length;
}

/* However long a wait is, it takes three cells: its first bucket, its last, and those between. */
static void add_moment(struct packer *k, const struct profile_moment *moment)
{
	uint32_t first = bucket_at(k, moment->time);
	uint32_t last = bucket_at(k, moment->time + MAX(moment->length, 1) - 1);
	uint64_t head, body;

	if (last <= first) {
		add_cell(k, moment->row, moment->weight, first, 1);
		return;
	}
	head = weight_before(k, moment, first + 1);
	body = weight_before(k, moment, last) - head;
	add_cell(k, moment->row, head, first, 1);
	add_cell(k, moment->row, body, first + 1, last - first - 1);
	add_cell(k, moment->row, moment->weight - head - body, last, 1);
}

/* Makes the cells, and returns what their buckets stand for. */
static json_t *divide_time(struct packer *k)
{
	const struct profile *p = k->p;
	uint64_t origin = MIN(p->origin, p->start), first;

	if (!p->nr_moments || p->end <= p->start) {
		for (size_t i = 0; i < p->nr_rows; i++)
			add_cell(k, i, p->rows[i].weight, 0, 1);
		return json_null();
	}
	k->step = bucket_length(p);
	first = (p->start - origin) / k->step;
	k->start = origin + first * k->step;
	k->buckets = (p->end - k->start - 1) / k->step + 1;
	for (size_t i = 0; i < p->nr_moments; i++)
		add_moment(k, &p->moments[i]);
	return json_pack("{sfsfsfsfsi}", "start", (double)(p->start - origin), "end",
			 (double)(p->end - origin), "step", (double)k->step, "first", (double)first,
			 "buckets", k->buckets);
}

static json_t *pack_places(struct packer *k)
{
	for (uint32_t id = 1; id < intern_count(&k->places); id++) {
		const struct place *place = (const void *)intern_get(&k->places, id);

		put_number(k, place->task);
		put_number(k, (uint32_t)(place->cpu + 1));
		put_string(k, profile_policy_name(place->policy));
		put_number(k, place->state);
	}
	return take_numbers(k);
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *l = left, *r = right;

	return (l->path > r->path) - (l->path < r->path);
}

/* With a stack's cells side by side, the page adds them up without a hash table. */
static json_t *pack_cells(struct packer *k)
{
	struct cell last = { 0 };

	if (k->cells.n)
		qsort(k->cells.v, k->cells.n, sizeof(*k->cells.v), compare_cells);
	for (size_t i = 0; i < k->cells.n; last = k->cells.v[i++]) {
		const struct cell *cell = &k->cells.v[i];
		unsigned int flags = (cell->count == 1 ? 0 : CELL_COUNT) |
				     (cell->weight == last.weight ? 0 : CELL_WEIGHT);

		put_number(k, (uint64_t)(cell->path - last.path) * CELL_STEP | flags);
		put_number(k, cell->place);
		put_number(k, cell->first);
		if (flags & CELL_COUNT)
			put_number(k, cell->count);
		if (flags & CELL_WEIGHT)
			put_number(k, cell->weight);
	}
	return take_numbers(k);
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_real(number));
}

static json_t *describe(const struct profile *p)
{
	json_t *notes = json_array(), *throttled = json_array(), *object;
	bool estimated = false;

	for (const struct profile_note *note = p->notes; note != p->notes + p->nr_notes; note++)
		json_array_append_new(notes, json_pack("{ss sb}", "text", note->text, "warning",
						       note->warning));
	for (size_t i = 0; i < p->nr_cgroups; i++) {
		const struct profile_cgroup *cgroup = &p->cgroups[i];

		if (cgroup->listed && cgroup->throttled_ns)
			json_array_append_new(throttled,
					      json_pack("{ss sf}", "path", cgroup->path, "ns",
							1.0 * cgroup->throttled_ns));
	}
	for (size_t i = 0; i < p->nr_threads; i++)
		estimated |= p->threads[i].estimated;

	object = json_pack("{sssssssssososb}", "name", p->name, "hostname", p->hostname, "release",
			   p->release, "command", p->command, "notes", notes, "throttled",
			   throttled, "estimated", estimated);
	set_number(object, "files", p->nr_files);
	set_number(object, "date", p->start / NSEC_PER_MSEC);
	set_number(object, "duration", p->duration);
	set_number(object, "samples", p->samples);
	set_number(object, "waits", p->waits);
	set_number(object, "userStacks", p->user_stacks);
	set_number(object, "wholeStacks", p->whole_stacks);
	set_number(object, "lostRecords", p->lost_records);
	set_number(object, "lostNs", p->lost_ns);
	return object;
}

static json_t *pack_profile(const struct profile *p)
{
	struct packer k = {
		.p = p,
		.strings = json_array(),
		.path_ids = xcalloc(p->nr_paths, sizeof(*k.path_ids)),
		.latest = xcalloc(p->nr_rows, sizeof(*k.latest)),
	};
	json_t *object = describe(p);

	json_object_set_new(object, "frames", pack_frames(&k));
	json_object_set_new(object, "paths", pack_paths(&k));
	json_object_set_new(object, "tasks", pack_tasks(&k));
	json_object_set_new(object, "threads", pack_threads(&k));
	json_object_set_new(object, "timeline", divide_time(&k));
	json_object_set_new(object, "places", pack_places(&k));
	json_object_set_new(object, "cells", pack_cells(&k));
	set_number(object, "cellCount", k.cells.n);
	json_object_set_new(object, "strings", k.strings);
	array_free(&k.numbers);
	map_free(&k.string_ids);
	intern_free(&k.places);
	array_free(&k.cells);
	free(k.path_ids);
	free(k.latest);
	return object;
}

/* Whether the mode means the same in both. That of the diff itself always does. */
static bool shares_mode(const struct profile *before, const struct profile *after,
			enum profile_mode mode)
{
	if (!profile_has_mode(before, mode) || !profile_has_mode(after, mode))
		return false;
	return mode != PROFILE_MODE_CPU ||
	       (profile_is_time(before, mode) && profile_is_time(after, mode)) ||
	       !strcmp(before->events[before->event].name, after->events[after->event].name);
}

/* Only strings hold a '<'. Without one, nothing can end the script element or start a comment. */
static int put_json(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	}
	return 0;
}

/* before may be NULL. */
static int write_page(FILE *out, const struct profile *before, const struct profile *p)
{
	const char *text = (const char *)page, *mark = strstr(text, DATA_MARK);
	json_t *modes = json_array(), *by = json_array(), *profiles = json_array(), *data;
	int ret;

	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (mode == p->mode || shares_mode(before ?: p, p, mode))
			json_array_append_new(modes, json_string(profile_mode_name(mode)));
	for (unsigned int i = 0; i < p->view->nr_by; i++)
		json_array_append_new(by, json_string(p->view->by[i]->name));
	if (before)
		json_array_append_new(profiles, pack_profile(before));
	json_array_append_new(profiles, pack_profile(p));
	data = json_pack("{so ss so ss sb so}", "modes", modes, "mode", profile_mode_name(p->mode),
			 "by", by, "event",
			 p->event == PROFILE_NONE ? "" : p->events[p->event].name, "time",
			 profile_is_time(p, PROFILE_MODE_CPU), "profiles", profiles);

	fwrite(text, 1, mark - text, out);
	ret = json_dump_callback(data, put_json, out, JSON_COMPACT);
	fputs(mark + strlen(DATA_MARK), out);
	json_decref(data);
	return ret;
}

int output_html(FILE *out, const struct profile *p, const struct output_options *opts)
{
	return write_page(out, NULL, p);
}

int output_html_diff(FILE *out, const struct profile *before, const struct profile *after,
		     const struct output_options *opts)
{
	return write_page(out, before, after);
}
