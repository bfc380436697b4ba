// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Firefox Profiler's processed format, in a version that it upgrades when it opens the file.
 * A thread's samples are those of one mode, and its waits are also markers.
 */
#include <jansson.h>

#include "output/output.h"
#include "profile/order.h"
#include "profile/table.h"
#include "util/map.h"

#define FORMAT_VERSION 55
#define GECKO_VERSION  31
#define PHASE_INTERVAL 1
/* A long wait is cut into samples, so that a selected range gets its share; up to about so many. */
#define MAX_SLICES 200000
#define MIN_SLICE  (10 * NSEC_PER_MSEC)

/* In the order of enum profile_frame_kind. */
static const char *const categories[][2] = {
	{ "Other", "grey" },   { "User", "yellow" }, { "Kernel", "green" },
	{ "Waiting", "blue" }, { "Missing", "red" }, { "Waker", "purple" },
};

/* The runtimes follow those, if the profile has any. */
static uint32_t category_of(const struct profile_frame *frame)
{
	return frame->runtime ? ARRAY_SIZE(categories) + frame->runtime - 1 : frame->kind;
}

struct slice {
	uint64_t time, weight;
	uint32_t stack;
	bool running;
};

/* One thread, in whose tables a frame, its function and its name have the same index. */
struct track {
	TABLE(uint32_t) frames;
	ARRAY(struct profile_path) stacks; /* parent is an index + 1 */
	ARRAY(uint32_t) trail;
	ARRAY(struct profile_moment) moments;
	ARRAY(struct slice) slices;
	ARRAY(const struct profile_moment *) waits;
	struct map known; /* stacks, by the stack of the --by frames and the path */
	const struct profile *p;
};

/* A column of a table, as "name": [a value for each i below count, which the statement prints]. */
#define COLUMN(out, name, count, statement)              \
	do {                                             \
		fprintf(out, ",\"%s\":[", name);         \
		for (size_t i = 0; i < (count); i++) {   \
			if (i)                           \
				putc_unlocked(',', out); \
			statement;                       \
		}                                        \
		fputc(']', out);                         \
	} while (0)

/* Prints number / 10^decimals. printf() would take most of the time of the whole report. */
static void put_fixed(FILE *out, uint64_t number, int decimals)
{
	char text[32], *at = text + sizeof(text);

	for (int digit = 0; number || digit <= decimals; digit++, number /= 10) {
		if (decimals && digit == decimals)
			*--at = '.';
		*--at = '0' + number % 10;
	}
	for (; at < text + sizeof(text); at++)
		putc_unlocked(*at, out);
}

static void put_integer(FILE *out, uint64_t number)
{
	put_fixed(out, number, 0);
}

/* In milliseconds, to the nearest microsecond. */
static void put_time(FILE *out, const struct profile *p, uint64_t time)
{
	put_fixed(out, (time - MIN(time, p->origin) + NSEC_PER_USEC / 2) / NSEC_PER_USEC, 3);
}

static void put_prefix(FILE *out, uint32_t parent)
{
	if (parent)
		put_integer(out, parent - 1);
	else
		fputs("null", out);
}

static void put_constants(FILE *out, const char *names, size_t count, const char *value)
{
	char *copy = xstrdup(names), *rest = copy, *name;

	while ((name = strsep(&rest, " ")))
		COLUMN(out, name, count, fputs_unlocked(value, out));
	free(copy);
}

/* Prints a member that is not an object's first. */
static void put_member(FILE *out, const char *name, json_t *value)
{
	fprintf(out, ",\"%s\":", name);
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

static double milliseconds(const struct profile *p, uint64_t time)
{
	return (time - MIN(time, p->origin)) / 1e6;
}

/* Hangs a path below a stack. Both the argument and the result are an index + 1. */
static uint32_t add_path(struct track *t, uint32_t top, uint32_t path)
{
	const struct profile_path *paths = t->p->paths;
	uint32_t stack = 0;

	for (; path && !(stack = map_get(&t->known, (uint64_t)top << 32 | path));
	     path = paths[path].parent)
		array_add(&t->trail, path);
	stack = stack ?: top;
	while (t->trail.n) {
		struct profile_path entry = { .parent = stack };

		path = t->trail.v[--t->trail.n];
		entry.frame = table_add(&t->frames, paths[path].frame);
		array_add(&t->stacks, entry);
		stack = t->stacks.n;
		map_insert(&t->known, (uint64_t)top << 32 | path)->value = stack;
	}
	return stack;
}

static void add_moment(struct track *t, const struct profile_moment *m, uint64_t slice_ns)
{
	const struct profile_row *row = &t->p->rows[m->row];
	uint64_t count = MAX(MIN(m->length / slice_ns, m->weight), 1);
	struct slice slice = { .running = row->state == KPROF_STATE_RUNNING };

	if (!slice.running && !(row->flags & PROFILE_ROW_LOST) &&
	    t->p->view->mode != PROFILE_MODE_CPU)
		array_add(&t->waits, m);
	if (!profile_weight(t->p, row, t->p->mode))
		return;
	slice.stack = add_path(t, add_path(t, 0, row->root), row->path) - 1;
	for (uint64_t i = 0; i < count; i++) {
		slice.time = m->time + m->length / count * i;
		slice.weight = m->weight / count + (i < m->weight % count);
		array_add(&t->slices, slice);
	}
}

/* Of moments and of slices, which both start with their time. */
static int compare_times(const void *left, const void *right)
{
	uint64_t l = *(const uint64_t *)left, r = *(const uint64_t *)right;

	return (l > r) - (l < r);
}

/* One thread's records are often in order already. */
static void sort_by_time(void *elements, size_t count, size_t size)
{
	for (size_t i = 1; i < count; i++) {
		if (compare_times(elements + (i - 1) * size, elements + i * size) > 0) {
			qsort(elements, count, size, compare_times);
			return;
		}
	}
}

static void put_samples(FILE *out, struct track *t)
{
	bool time = profile_is_time(t->p, t->p->mode);
	const struct slice *slices = t->slices.v;
	size_t count = t->slices.n;

	sort_by_time(t->slices.v, count, sizeof(*slices));
	fprintf(out, ",\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", count,
		time ? "tracing-ms" : "samples");
	COLUMN(out, "stack", count, put_integer(out, slices[i].stack));
	COLUMN(out, "time", count, put_time(out, t->p, slices[i].time));
	COLUMN(out, "weight", count, put_fixed(out, slices[i].weight, time ? 6 : 0));
	if (time)
		COLUMN(out, "threadCPUDelta", count,
		       put_integer(out, slices[i].running ? slices[i].weight : 0));
	fputc('}', out);
}

/* The names of the states follow those of the frames among the strings. */
static void put_markers(FILE *out, const struct track *t)
{
	const struct profile_moment **waits = t->waits.v;
	const struct profile *p = t->p;
	size_t count = t->waits.n;

	fprintf(out, ",\"markers\":{\"length\":%zu", count);
	COLUMN(out, "name", count, put_integer(out, t->frames.n + p->rows[waits[i]->row].state));
	COLUMN(out, "startTime", count, put_time(out, p, waits[i]->time));
	COLUMN(out, "endTime", count, put_time(out, p, waits[i]->time + waits[i]->length));
	COLUMN(out, "phase", count, put_integer(out, PHASE_INTERVAL));
	COLUMN(out, "category", count, put_integer(out, PROFILE_FRAME_STATE));
	put_constants(out, "data", count, "{\"type\":\"wait\"}");
	fputc('}', out);
}

static void put_tables(FILE *out, const struct track *t)
{
	const struct profile_frame *frames = t->p->frames;
	json_t *strings = json_array();
	size_t count = t->frames.n;

	fprintf(out, ",\"stackTable\":{\"length\":%zu", t->stacks.n);
	COLUMN(out, "frame", t->stacks.n, put_integer(out, t->stacks.v[i].frame));
	COLUMN(out, "prefix", t->stacks.n, put_prefix(out, t->stacks.v[i].parent));

	fprintf(out, "},\"frameTable\":{\"length\":%zu", count);
	COLUMN(out, "func", count, put_integer(out, i));
	COLUMN(out, "category", count, put_integer(out, category_of(&frames[t->frames.v[i]])));
	put_constants(out, "address", count, "-1");
	put_constants(out, "inlineDepth subcategory innerWindowID", count, "0");
	put_constants(out, "nativeSymbol line column", count, "null");

	fprintf(out, "},\"funcTable\":{\"length\":%zu", count);
	COLUMN(out, "name", count, put_integer(out, i));
	/* The profiler's word for what is not native code, by which it can filter stacks. */
	COLUMN(out, "isJS", count,
	       fputs(profile_runtime_is_hosted(frames[t->frames.v[i]].runtime) ? "true" : "false",
		     out));
	put_constants(out, "relevantForJS", count, "false");
	put_constants(out, "resource", count, "-1");
	put_constants(out, "fileName lineNumber columnNumber", count, "null");

	fputs("},\"resourceTable\":{\"length\":0", out);
	put_constants(out, "lib name host type", 0, "");
	fputs("},\"nativeSymbols\":{\"length\":0", out);
	put_constants(out, "libIndex address name functionSize", 0, "");

	for (size_t i = 0; i < count; i++)
		json_array_append_new(strings, json_string(frames[t->frames.v[i]].name));
	for (int state = 0; state < KPROF_NR_STATES; state++)
		json_array_append_new(strings, json_string(profile_state_name(state)));
	fputc('}', out);
	put_member(out, "stringArray", strings);
}

static void put_thread(FILE *out, struct track *t, const struct profile_task *task)
{
	const struct profile *p = t->p;
	struct profile_thread thread = { task->comm, task->process, .start = p->start };

	if (task->thread != PROFILE_NONE)
		thread = p->threads[task->thread];
	fputs("{\"processType\":\"default\"", out);
	put_member(out, "name", json_string(thread.comm));
	put_member(out, "processName", json_string(thread.process));
	put_member(out, "pid", json_sprintf("%u", task->pid));
	put_member(out, "tid", json_integer(task->tid));
	put_member(out, "isMainThread", json_boolean(task->pid == task->tid));
	put_member(out, "processStartupTime", json_integer(0));
	put_member(out, "processShutdownTime", json_null());
	put_member(out, "registerTime", json_real(milliseconds(p, thread.start)));
	put_member(out, "unregisterTime",
		   thread.exited ? json_real(milliseconds(p, thread.end)) : json_null());
	put_member(out, "pausedRanges", json_array());
	put_samples(out, t);
	put_markers(out, t);
	put_tables(out, t);
	fputc('}', out);
}

static double interval_ms(const struct profile *p)
{
	const struct profile_event *event = p->event == PROFILE_NONE ? NULL : &p->events[p->event];

	if (!event || !event->time || !event->samples || !event->weight)
		return MIN_SLICE / 1e6;
	return event->weight / 1e6 / event->samples;
}

static void add_category(json_t *list, const char *name, const char *colour)
{
	json_array_append_new(list, json_pack("{s:s, s:s, s:[s]}", "name", name, "color", colour,
					      "subcategories", "Other"));
}

static void put_meta(FILE *out, const struct profile *p)
{
	json_t *kinds = json_array(), *notes = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		add_category(kinds, categories[i][0], categories[i][1]);
	for (unsigned int i = 1; i < PROFILE_NR_RUNTIMES && profile_has_runtimes(p); i++)
		add_category(kinds, profile_runtime_name(i), "orange");
	for (size_t i = 0; i < p->nr_notes; i++)
		json_array_append_new(notes, json_pack("{s:s, s:s, s:s}", "label", "Note", "format",
						       "string", "value", p->notes[i].text));

	fputs("{\"meta\":{\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
	      "\"usesOnlyOneStackType\":",
	      out);
	fputs(profile_has_runtimes(p) ? "false" : "true", out);
	fputs(",\"sourceCodeIsNotOnSearchfox\":true,"
	      "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
	      "\"markerSchema\":[{\"name\":\"wait\",\"fields\":[],"
	      "\"display\":[\"marker-chart\",\"marker-table\"]}]",
	      out);
	put_member(out, "preprocessedProfileVersion", json_integer(FORMAT_VERSION));
	put_member(out, "version", json_integer(GECKO_VERSION));
	put_member(out, "product", json_sprintf("%s, %s", p->name, output_mode_title(p->mode)));
	put_member(out, "arguments", json_string(p->command));
	put_member(out, "oscpu", json_sprintf("Linux %s", p->release));
	put_member(out, "startTime", json_real(p->origin / 1e6));
	put_member(out, "profilingStartTime", json_real(milliseconds(p, p->start)));
	put_member(out, "profilingEndTime", json_real(milliseconds(p, p->end)));
	put_member(out, "interval", json_real(interval_ms(p)));
	put_member(out, "categories", kinds);
	put_member(out, "extra", json_pack("[{s:s, s:o}]", "label", "kprof", "entries", notes));
	fputs("},\"libs\":[],\"pages\":[],\"threads\":[", out);
}

/* The tracks are the threads in their order, then the tasks that have none. */
static uint32_t *find_tracks(const struct profile *p)
{
	uint32_t *tracks = xcalloc(p->nr_moments, sizeof(*tracks));

	for (size_t i = 0; i < p->nr_moments; i++) {
		uint32_t task = p->rows[p->moments[i].row].task, thread = p->tasks[task].thread;

		tracks[i] = thread == PROFILE_NONE ? p->nr_threads + task : thread;
	}
	return tracks;
}

static void free_track(struct track *t)
{
	table_free(&t->frames);
	array_free(&t->stacks);
	array_free(&t->moments);
	map_free(&t->known);
	array_free(&t->trail);
	array_free(&t->slices);
	array_free(&t->waits);
}

int output_firefox(FILE *out, const struct profile *p, const struct output_options *opts)
{
	uint32_t *tracks = find_tracks(p);
	uint32_t *order = order_by_key(tracks, p->nr_moments, p->nr_threads + p->nr_tasks);
	uint64_t slice_ns = 0;
	size_t written = 0;

	for (size_t i = 0; i < p->nr_moments; i++)
		slice_ns += p->moments[i].length / MAX_SLICES;

	put_meta(out, p);
	for (size_t next = 0; next < p->nr_moments;) {
		uint32_t track = tracks[order[next]];
		struct track t = { .p = p };

		do {
			array_add(&t.moments, p->moments[order[next]]);
		} while (++next < p->nr_moments && tracks[order[next]] == track);
		sort_by_time(t.moments.v, t.moments.n, sizeof(*t.moments.v));
		for (size_t i = 0; i < t.moments.n; i++) {
			if (i + ORDER_LOOKAHEAD < t.moments.n)
				__builtin_prefetch(&p->rows[t.moments.v[i + ORDER_LOOKAHEAD].row]
							    .root);
			add_moment(&t, &t.moments.v[i], MAX(slice_ns, MIN_SLICE));
		}
		if (t.slices.n || t.waits.n) {
			fputs(written++ ? ",\n" : "\n", out);
			put_thread(out, &t, &p->tasks[p->rows[t.moments.v[0].row].task]);
		}
		free_track(&t);
	}
	/* The profiler refuses a file without a thread. */
	if (!written)
		put_thread(out, &(struct track){ .p = p },
			   &(struct profile_task){ "no samples", "", .thread = PROFILE_NONE });
	fputs("]}\n", out);
	free(tracks);
	free(order);
	return 0;
}
