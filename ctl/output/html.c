// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page: the sources in html/, around one JSON object that html/data.js unpacks. The page
 * filters and groups by itself, so it gets rows and not a tree. Its long tables are strings of
 * numbers, which are a third of the size of JSON arrays.
 */
#include <jansson.h>

#include "output/output.h"
#include "util/array.h"
#include "util/map.h"

#define DATA_MARK   "@DATA@"
#define MAX_BUCKETS 500

static const unsigned char page[] = {
#include "page.inc"
	0
};

struct packer {
	const struct profile *p;
	ARRAY(char) numbers; /* the table that is being made */
	json_t *strings;
	struct map string_ids; /* by address, + 1 */
	uint32_t *row_ids; /* for each of the profile's rows, its number in the page + 1, or 0 */
};

/* Some of a row's weight, spread evenly over a run of the timeline's buckets. */
struct span {
	uint64_t weight;
	uint32_t row;
	uint16_t first, count;
};

struct timeline {
	uint64_t start, step; /* of the first bucket, and of each */
	uint32_t buckets;
	ARRAY(struct span) spans;
	size_t *latest; /* for each row, its last span + 1 */
};

/* Five bits a character, the lowest first: from ' ' up in the last one, else from '@' up. */
static void put_number(struct packer *k, uint64_t number)
{
	for (; number >= 32; number /= 32)
		array_add(&k->numbers, '@' + number % 32);
	array_add(&k->numbers, ' ' + number);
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

static json_t *pack_paths(struct packer *k)
{
	for (size_t i = 0; i < k->p->nr_paths; i++) {
		put_number(k, i - k->p->paths[i].parent);
		put_number(k, k->p->paths[i].frame);
	}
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

static json_t *pack_rows(struct packer *k)
{
	uint32_t count = 0;

	for (size_t i = 0; i < k->p->nr_rows; i++) {
		const struct profile_row *row = &k->p->rows[i];

		if (!is_shown(k->p, row))
			continue;
		k->row_ids[i] = ++count;
		put_number(k, row->task);
		put_number(k, (uint32_t)(row->cpu + 1));
		put_string(k, profile_policy_name(row->policy));
		put_number(k, row->state);
		put_number(k, row->path);
		put_number(k, row->weight);
	}
	return take_numbers(k);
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

static uint32_t bucket_at(const struct timeline *t, uint64_t time)
{
	return MIN((time - MIN(time, t->start)) / t->step, t->buckets - 1);
}

static void add_span(struct timeline *t, struct span span)
{
	size_t *latest = &t->latest[span.row];
	struct span *last = *latest ? &t->spans.v[*latest - 1] : NULL;

	if (last && last->first == span.first && last->count == span.count) {
		last->weight += span.weight;
	} else if (span.weight) {
		array_add(&t->spans, span);
		*latest = t->spans.n;
	}
}

/* The part of a moment's weight that precedes a bucket which starts within it. */
static uint64_t weight_before(const struct timeline *t, const struct profile_moment *moment,
			      uint32_t bucket)
{
	uint64_t length = t->start + bucket * t->step - moment->time;

	return (long double)moment->weight * length / moment->length;
}

/* However long a wait is, it takes three spans: its first bucket, its last, and those between. */
static void add_moment(struct timeline *t, const struct profile_moment *moment, uint32_t row)
{
	uint32_t first = bucket_at(t, moment->time);
	uint32_t last = bucket_at(t, moment->time + MAX(moment->length, 1) - 1);
	uint64_t head, body;

	if (last <= first) {
		add_span(t, (struct span){ moment->weight, row, first, 1 });
		return;
	}
	head = weight_before(t, moment, first + 1);
	body = weight_before(t, moment, last) - head;
	add_span(t, (struct span){ head, row, first, 1 });
	add_span(t, (struct span){ body, row, first + 1, last - first - 1 });
	add_span(t, (struct span){ moment->weight - head - body, row, last, 1 });
}

static json_t *pack_timeline(struct packer *k)
{
	const struct profile *p = k->p;
	struct timeline t = { .step = bucket_length(p) };
	uint64_t origin = MIN(p->origin, p->start), first = (p->start - origin) / t.step;

	if (!p->nr_moments || p->end <= p->start)
		return json_null();
	t.start = origin + first * t.step;
	t.buckets = (p->end - t.start - 1) / t.step + 1;
	t.latest = xcalloc(p->nr_rows, sizeof(*t.latest));

	for (size_t i = 0; i < p->nr_moments; i++)
		if (k->row_ids[p->moments[i].row])
			add_moment(&t, &p->moments[i], k->row_ids[p->moments[i].row] - 1);
	for (size_t i = 0; i < t.spans.n; i++) {
		const struct span *span = &t.spans.v[i];

		put_number(k, span->row);
		put_number(k, span->first);
		put_number(k, span->count);
		put_number(k, i && span->weight == span[-1].weight ? 0 : span->weight);
	}
	array_free(&t.spans);
	free(t.latest);
	return json_pack("{sf sf sf sf si so}", "start", (double)(p->start - origin), "end",
			 (double)(p->end - origin), "step", (double)t.step, "first", (double)first,
			 "buckets", t.buckets, "spans", take_numbers(k));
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

	object = json_pack("{ss ss ss ss so so sb}", "name", p->name, "hostname", p->hostname,
			   "release", p->release, "command", p->command, "notes", notes,
			   "throttled", throttled, "estimated", estimated);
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
		.row_ids = xcalloc(p->nr_rows, sizeof(*k.row_ids)),
	};
	json_t *object = describe(p);

	json_object_set_new(object, "frames", pack_frames(&k));
	json_object_set_new(object, "paths", pack_paths(&k));
	json_object_set_new(object, "tasks", pack_tasks(&k));
	json_object_set_new(object, "threads", pack_threads(&k));
	json_object_set_new(object, "rows", pack_rows(&k));
	json_object_set_new(object, "timeline", pack_timeline(&k));
	json_object_set_new(object, "strings", k.strings);
	array_free(&k.numbers);
	map_free(&k.string_ids);
	free(k.row_ids);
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
	static const char *const groups[] = {
		[PROFILE_BY_CGROUP] = "cgroup", [PROFILE_BY_PROCESS] = "process",
		[PROFILE_BY_THREAD] = "thread", [PROFILE_BY_PID] = "pid",
		[PROFILE_BY_TID] = "tid",	[PROFILE_BY_CPU] = "cpu",
		[PROFILE_BY_SCHED] = "sched",
	};
	const char *text = (const char *)page, *mark = strstr(text, DATA_MARK);
	json_t *modes = json_array(), *by = json_array(), *profiles = json_array(), *data;
	int ret;

	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (mode == p->mode || shares_mode(before ?: p, p, mode))
			json_array_append_new(modes, json_string(profile_mode_name(mode)));
	for (unsigned int i = 0; i < p->view->nr_by; i++)
		json_array_append_new(by, json_string(groups[p->view->by[i]]));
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
