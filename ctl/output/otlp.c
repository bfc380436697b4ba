// SPDX-License-Identifier: GPL-2.0-only
/*
 * OTLP: a request holds a resource for each container or unit, a resource holds a profile for each
 * sample type, and a profile holds samples. Rows are sorted into that order and written in one
 * pass, so a request can end after any of them.
 */
#include <errno.h>

#include "output/otlp.h"
#include "output/otlp_dictionary.h"
#include "output/output.h"
#include "profile/groups.h"
#include "util/event.h"
#include "util/intern.h"

/* Bounds on the packed sizes of a sample without its attributes, and of an index. */
#define SAMPLE_SIZE 24
#define INDEX_SIZE  3
#define KEY_SIZE    64

/* Another event's type is TYPE_OTHER + its index. */
enum {
	TYPE_EVENT,
	TYPE_OFF_CPU,
	TYPE_OTHER
};

/* The dimensions that the semantic conventions have a key for. The others are "kprof.NAME". */
static const struct convention {
	const char *dimension, *key;
	enum {
		ON_SAMPLE,
		ON_EVERY_SAMPLE,
		ON_RESOURCE
	} place;
} conventions[] = {
	{ "namespace", "k8s.namespace.name", ON_RESOURCE },
	{ "pod", "k8s.pod.name", ON_RESOURCE },
	{ "pod_uid", "k8s.pod.uid", ON_RESOURCE },
	{ "container", "k8s.container.name", ON_RESOURCE },
	{ "container_id", "container.id", ON_RESOURCE },
	{ "unit", "systemd.unit.name", ON_RESOURCE },
	{ "process", "process.executable.name", ON_EVERY_SAMPLE },
	{ "pid", "process.pid", ON_EVERY_SAMPLE },
	{ "thread", "thread.name", ON_EVERY_SAMPLE },
	{ "tid", "thread.id", ON_EVERY_SAMPLE },
	{ "cgroup", "process.linux.cgroup", ON_SAMPLE },
	{ "command", "process.command_line", ON_SAMPLE },
	{ "cpu", "cpu.logical_number", ON_SAMPLE },
};

struct otlp_column {
	const struct profile_dimension *dimension;
	char key[KEY_SIZE];
};

/* The attributes of a resource or of a sample, and a number for each set of their values. */
struct otlp_columns {
	ARRAY(struct otlp_column) all;
	struct profile_groups groups;
};

struct otlp_item {
	uint32_t resource, type, row;
};

struct otlp_sample {
	int32_t stack;
	uint32_t attributes; /* in attribute_lists */

	int64_t value;
};

struct packed_list {
	ProtobufCBinaryData *v;
	size_t n, cap;
};

struct otlp_writer {
	const struct profile *p;
	const struct otlp_options *opts;
	struct otlp_columns of_resource, of_sample;

	/* The request that is being made. */
	struct otlp_dictionary *dict;
	struct interner attribute_lists;
	struct map list_of_group; /* an attribute list + 1 */
	struct packed_list resources;
	size_t nr_samples, size; /* the size is without the dictionary's */

	struct packed_list profiles; /* of its last resource */
	unsigned int earlier_parts; /* the requests that hold the start of its last profile */

	TABLE(struct otlp_sample) samples; /* of that profile */
};

static struct convention convention_of(const struct profile_dimension *d)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (!strcmp(conventions[i].dimension, d->name))
			return conventions[i];
	return (struct convention){ .place = ON_SAMPLE };
}

static struct otlp_column column_of(const struct profile_dimension *d)
{
	const char *key = convention_of(d).key;
	struct otlp_column column = { .dimension = d };

	snprintf(column.key, sizeof(column.key), "%s%s", key ? "" : "kprof.", key ?: d->name);
	return column;
}

bool otlp_is_dimension(const char *key)
{
	for_each_dimension(d)
		if (!strcmp(column_of(d).key, key))
			return true;
	return false;
}

static void choose_columns(struct otlp_writer *w)
{
	const struct profile_view *view = w->p->view;

	for_each_dimension(d) {
		struct convention convention = convention_of(d);
		struct otlp_columns *to = convention.place == ON_RESOURCE ? &w->of_resource :
									    &w->of_sample;
		bool wanted = d->uses & w->opts->uses || convention.place != ON_SAMPLE;

		for (unsigned int i = 0; i < view->nr_by; i++)
			wanted |= view->by[i] == d;
		if (!wanted)
			continue;
		array_add(&to->all, column_of(d));
		profile_groups_add(&to->groups, d);
	}
}

/* Wall time is the sum of two profiles, and has none of its own. */
static bool is_shown(const struct profile *p, const struct profile_row *row)
{
	bool wall = profile_has_mode(p, PROFILE_MODE_WALL) &&
		    profile_weight(p, row, PROFILE_MODE_WALL);

	if (row->state != KPROF_STATE_RUNNING)
		return wall || profile_has_mode(p, PROFILE_MODE_OFFCPU);
	return wall || (profile_has_mode(p, PROFILE_MODE_CPU) &&
			(row->event == p->event || !p->view->event));
}

static uint32_t type_of(const struct profile *p, const struct profile_row *row)
{
	if (row->state != KPROF_STATE_RUNNING)
		return TYPE_OFF_CPU;
	return row->event == p->event ? TYPE_EVENT : TYPE_OTHER + row->event;
}

static int by_place(const void *left, const void *right)
{
	const struct otlp_item *a = left, *b = right;

	if (a->resource != b->resource)
		return a->resource < b->resource ? -1 : 1;
	if (a->type != b->type)
		return a->type < b->type ? -1 : 1;
	return a->row < b->row ? -1 : a->row > b->row;
}

static Otlp__Value value_of(struct profile_value from)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	if (from.text)
		return otlp_text(from.text);
	value.kind_case = OTLP__VALUE__KIND_NUMBER;
	value.number = from.number;
	return value;
}

static uint32_t attribute_list(struct otlp_writer *w, const struct profile_row *row)
{
	uint32_t group = profile_group_of(&w->of_sample.groups, w->p, row);
	struct map_entry *known = map_at(&w->list_of_group, group);
	int32_t list[PROFILE_MAX_DIMENSIONS];
	size_t count = 0;

	if (known->value)
		return known->value - 1;
	for (size_t i = 0; i < w->of_sample.all.n; i++) {
		const struct otlp_column *column = &w->of_sample.all.v[i];
		struct profile_value value = profile_value(w->p, column->dimension, row);

		/* The sample type says already that it was running. */
		if (row->state == KPROF_STATE_RUNNING &&
		    column->dimension->uses & PROFILE_USE_PUSH_WAITS)
			continue;
		if (!value.absent)
			list[count++] = otlp_attribute(w->dict, column->key, value_of(value));
	}
	known->value = intern_bytes(&w->attribute_lists, list, count * sizeof(*list)) + 1;
	return known->value - 1;
}

static void add_row(struct otlp_writer *w, const struct profile_row *row)
{
	struct otlp_sample sample = { .stack = otlp_stack(w->dict, row) };
	size_t before = w->samples.n, place;

	sample.attributes = attribute_list(w, row);
	place = table_add_keyed(&w->samples, sample, offsetof(struct otlp_sample, value));
	w->samples.v[place].value += row->weight;
	if (place == before) {
		w->nr_samples++;
		w->size += SAMPLE_SIZE + INDEX_SIZE * w->of_sample.all.n;
	}
}

/* Pyroscope takes no "-" in a type, and knows off_cpu only if it has no period. */
static void describe_type(struct otlp_writer *w, const struct profile_row *row,
			  Otlp__Profile *profile)
{
	char name[EVENT_NAME_SIZE] = "off_cpu";
	bool time = true;

	if (row->state == KPROF_STATE_RUNNING) {
		const struct profile_event *event = &w->p->events[row->event];

		time = event->time;
		event_identifier(name, time && row->event == w->p->event ? "cpu" : event->name);
		profile->period_type = profile->sample_type;
		profile->period = MAX(event->weight / MAX(event->samples, 1), 1);
	}
	profile->sample_type->type_index = otlp_string(w->dict, name);
	profile->sample_type->unit_index = otlp_string(w->dict, time ? "nanoseconds" : "count");
}

static int32_t notes_attribute(struct otlp_writer *w)
{
	Otlp__Value *texts = xcalloc(w->p->nr_notes, sizeof(*texts)), value = OTLP__VALUE__INIT;
	Otlp__ValueList list = OTLP__VALUE_LIST__INIT;
	int32_t index;

	list.n_values = w->p->nr_notes;
	list.values = xcalloc(list.n_values, sizeof(*list.values));
	for (size_t i = 0; i < list.n_values; i++) {
		texts[i] = otlp_text(w->p->notes[i].text);
		list.values[i] = &texts[i];
	}
	value.kind_case = OTLP__VALUE__KIND_LIST;
	value.list = &list;
	index = otlp_attribute(w->dict, "pprof.profile.comment", value);
	free(list.values);
	free(texts);
	return index;
}

/* row is any of the profile's. */
static void end_profile(struct otlp_writer *w, const struct profile_row *row)
{
	Otlp__Sample *samples = xcalloc(w->samples.n, sizeof(*samples));
	int32_t notes = w->p->nr_notes ? notes_attribute(w) : 0;
	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;
	Otlp__Profile profile = OTLP__PROFILE__INIT;

	profile.sample_type = &type;
	describe_type(w, row, &profile);
	/* Pyroscope takes two profiles of the same millisecond for one that was sent twice. */
	profile.time_unix_nano = w->p->start + w->earlier_parts * NSEC_PER_MSEC;
	profile.duration_nano = w->p->duration;
	profile.n_attribute_indices = !!notes;
	profile.attribute_indices = &notes;
	profile.n_samples = w->samples.n;
	profile.samples = xcalloc(profile.n_samples, sizeof(*profile.samples));
	for (size_t i = 0; i < profile.n_samples; i++) {
		struct otlp_sample *from = &w->samples.v[i];
		Otlp__Sample *to = &samples[i];

		otlp__sample__init(to);
		to->stack_index = from->stack;
		to->n_attribute_indices = intern_size(&w->attribute_lists, from->attributes) /
					  sizeof(int32_t);
		to->attribute_indices = (void *)intern_get(&w->attribute_lists, from->attributes);
		to->n_values = 1;
		to->values = &from->value;
		profile.samples[i] = to;
	}
	array_add(&w->profiles, otlp_pack(&profile.base));
	free(profile.samples);
	free(samples);
	table_free(&w->samples);
}

static void free_list(struct packed_list *list)
{
	for (size_t i = 0; i < list->n; i++)
		free(list->v[i].data);
	array_free(list);
}

static void add_pair(struct otlp_writer *w, struct packed_list *list, const char *key,
		     const char *text)
{
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
	Otlp__Value value = otlp_text(text);

	pair.key = (char *)key;
	pair.value = &value;
	array_add(list, otlp_pack(&pair.base));
	w->size += list->v[list->n - 1].len + INDEX_SIZE;
}

static void add_default(struct otlp_writer *w, struct packed_list *list, const char *key,
			const char *text)
{
	for (size_t i = 0; i < w->opts->nr_labels; i++)
		if (!strcmp(w->opts->labels[i].name, key))
			return;
	if (*text)
		add_pair(w, list, key, text);
}

static struct packed_list describe_resource(struct otlp_writer *w, const struct profile_row *row)
{
	char *service = profile_service_name(profile_subject(w->p, row).cgroup);
	struct packed_list list = { 0 };

	add_default(w, &list, "service.name", service);
	add_default(w, &list, "host.name", w->p->several_hosts ? "" : w->p->hostname);
	add_default(w, &list, "os.type", "linux");
	for (size_t i = 0; i < w->of_resource.all.n; i++) {
		const struct otlp_column *column = &w->of_resource.all.v[i];
		struct profile_value value = profile_value(w->p, column->dimension, row);

		if (!value.absent)
			add_pair(w, &list, column->key, value.text);
	}
	for (size_t i = 0; i < w->opts->nr_labels; i++)
		add_pair(w, &list, w->opts->labels[i].name, w->opts->labels[i].value);
	free(service);
	return list;
}

static void end_resource(struct otlp_writer *w, const struct profile_row *row)
{
	struct packed_list attributes = describe_resource(w, row);
	Otlp__ResourceProfiles whole = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	resource.n_attributes = attributes.n;
	resource.attributes = attributes.v;
	scope.name = "kprof";
	scope.version = KPROF_VERSION;
	scoped.scope = &scope;
	scoped.n_profiles = w->profiles.n;
	scoped.profiles = w->profiles.v;
	whole.resource = &resource;
	whole.scope_profiles = &scoped;
	array_add(&w->resources, otlp_pack(&whole.base));
	free_list(&attributes);
	free_list(&w->profiles);
}

static int end_request(struct otlp_writer *w)
{
	ProtobufCBinaryData request = otlp_pack_request(w->dict, w->resources.v, w->resources.n);
	int ret = -1;

	free_list(&w->resources);
	otlp_dictionary_free(w->dict);
	w->dict = NULL;
	intern_free(&w->attribute_lists);
	map_free(&w->list_of_group);
	w->nr_samples = 0;
	w->size = 0;

	errno = EFBIG;
	if (request.data)
		ret = w->opts->emit(w->opts->ctx, request.data, request.len);
	free(request.data);
	return ret;
}

static bool is_full(const struct otlp_writer *w)
{
	return w->nr_samples >= (w->opts->max_samples ?: SIZE_MAX) ||
	       w->size + otlp_dictionary_size(w->dict) >= (w->opts->max_bytes ?: SIZE_MAX);
}

/* next is NULL after the last. */
static int write_item(struct otlp_writer *w, const struct otlp_item *item,
		      const struct otlp_item *next)
{
	const struct profile_row *row = &w->p->rows[item->row];
	bool same_resource = next && next->resource == item->resource;
	bool same_profile = same_resource && next->type == item->type;
	bool last;

	w->dict = w->dict ?: otlp_dictionary_new(w->p);
	add_row(w, row);
	last = !next || is_full(w);
	if (last || !same_profile) {
		end_profile(w, row);
		w->earlier_parts = same_profile ? w->earlier_parts + 1 : 0;
	}
	if (last || !same_resource)
		end_resource(w, row);
	return last ? end_request(w) : 0;
}

static void free_columns(struct otlp_columns *columns)
{
	array_free(&columns->all);
	profile_groups_free(&columns->groups);
}

int otlp_encode(const struct profile *p, const struct otlp_options *opts)
{
	struct otlp_item *items = xcalloc(p->nr_rows + 1, sizeof(*items));
	struct otlp_writer w = { .p = p, .opts = opts };
	size_t count = 0;
	int ret = 0;

	choose_columns(&w);
	for (uint32_t i = 0; i < p->nr_rows; i++) {
		const struct profile_row *row = &p->rows[i];

		if (row->weight && is_shown(p, row))
			items[count++] = (struct otlp_item){
				profile_group_of(&w.of_resource.groups, p, row), type_of(p, row), i
			};
	}
	qsort(items, count, sizeof(*items), by_place);
	for (size_t i = 0; i < count && !ret; i++)
		ret = write_item(&w, &items[i], i + 1 < count ? &items[i + 1] : NULL);

	free_columns(&w.of_resource);
	free_columns(&w.of_sample);
	free(items);
	return ret;
}

int output_otlp(FILE *out, const struct profile *p, const struct output_options *opts)
{
	return otlp_encode(p, &(struct otlp_options){ .uses = PROFILE_USE_LABEL,
						      .emit = output_emit,
						      .ctx = out });
}
