// SPDX-License-Identifier: GPL-2.0-only
/*
 * pprof. Protocol buffers that follow each other merge, so each string, function, location and
 * sample is packed as a profile of its own when it is first needed. A part can thus end after
 * any sample, and holds only what its samples use.
 */
#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "output/output.h"
#include "output/pprof.h"
#include "output/pprof.pb-c.h"
#include "profile/groups.h"
#include "util/intern.h"

#define GZIP_WINDOW (16 + MAX_WBITS)
#define CHUNK	    65536
/* Files have no load address in a profile, so each is given a range of its own. */
#define FILE_RANGE (1ULL << 40)

struct sample {
	uint32_t root, path, stack, waker_stack, labels;
};

struct encoder {
	ARRAY(const struct profile_dimension *) labels;
	struct profile_groups groups;
	ARRAY(const struct profile_row *) examples;
	TABLE(struct sample) samples;
	ARRAY(int64_t) values; /* nr_types for each sample */
	const struct profile *p;
	const struct pprof_options *opts;
	unsigned int nr_parts;

	/* Of the part being written. The maps give IDs. */
	ARRAY(uint8_t) bytes;
	ARRAY(uint64_t) stack;
	struct interner strings;
	struct map functions, mappings, locations;
};

static uint32_t labels_of(struct encoder *e, const struct profile_row *row)
{
	uint32_t group = profile_group_of(&e->groups, e->p, row);

	if (group >= e->examples.n)
		array_resize(&e->examples, group + 1);
	e->examples.v[group] = row;
	return group;
}

static uint64_t weight_in(const struct profile *p, const struct profile_row *row,
			  const struct pprof_type *type)
{
	if (type->mode != PROFILE_MODE_CPU)
		return profile_weight(p, row, type->mode);
	return row->state == KPROF_STATE_RUNNING && row->event == type->event ? row->weight : 0;
}

static void gather(struct encoder *e, const struct profile_row *row)
{
	struct sample sample = { .root = row->root, .path = row->path, .stack = row->stack };
	unsigned int nr_types = e->opts->nr_types;
	size_t index = SIZE_MAX;

	if (row->waker != PROFILE_NONE)
		sample.waker_stack = e->p->wakers[row->waker].stack;
	for (unsigned int i = 0; i < nr_types; i++) {
		uint64_t weight = weight_in(e->p, row, &e->opts->types[i]);

		if (!weight)
			continue;
		if (index == SIZE_MAX) {
			sample.labels = labels_of(e, row);
			index = table_add(&e->samples, sample);
			array_resize(&e->values, e->samples.n * nr_types);
		}
		e->values.v[index * nr_types + i] += weight;
	}
}

static void pack(struct encoder *e, const Pb__Profile *piece)
{
	array_reserve(&e->bytes, e->bytes.n + pb__profile__get_packed_size(piece));
	e->bytes.n += pb__profile__pack(piece, e->bytes.v + e->bytes.n);
}

/* Adds one element to a repeated field of the profile. */
#define PACK_ONE(e, field, element)                         \
	do {                                                \
		Pb__Profile piece_ = PB__PROFILE__INIT;     \
		__typeof__(*piece_.field) one_ = (element); \
		piece_.n_##field = 1;                       \
		piece_.field = &one_;                       \
		pack(e, &piece_);                           \
	} while (0)

static uint32_t string_id(struct encoder *e, const char *text)
{
	uint32_t count = intern_count(&e->strings), id = intern(&e->strings, text);

	if (id == count)
		PACK_ONE(e, string_table, (char *)text);
	return id;
}

static uint64_t function_id(struct encoder *e, const struct profile_line *line)
{
	Pb__Function function = PB__FUNCTION__INIT;
	struct map_entry *known;

	function.name = string_id(e, line->function);
	function.filename = string_id(e, line->file);
	known = map_at(&e->functions, (uint64_t)function.name << 32 | function.filename);
	if (!known->value) {
		known->value = e->functions.count;
		function.id = known->value;
		PACK_ONE(e, function, &function);
	}
	return known->value;
}

static void place(struct encoder *e, Pb__Location *location, const struct profile_location *from)
{
	const struct profile_object *object = &e->p->objects[from->object];
	bool file = object->kind == KPROF_OBJECT_FILE || object->kind == KPROF_OBJECT_VDSO;
	struct map_entry *known = map_at(&e->mappings, from->object);
	Pb__Mapping mapping = PB__MAPPING__INIT;

	mapping.id = known->value ?: e->mappings.count;
	mapping.memory_start = file ? mapping.id * FILE_RANGE : 0;
	mapping.memory_limit = file ? mapping.memory_start + FILE_RANGE - 1 : UINT64_MAX;
	location->mapping_id = mapping.id;
	location->address = mapping.memory_start + from->offset;
	if (known->value)
		return;

	known->value = mapping.id;
	mapping.filename = string_id(e, object->path);
	mapping.build_id = string_id(e, object->build_id);
	mapping.has_functions = true;
	mapping.has_filenames = true;
	mapping.has_line_numbers = true;
	mapping.has_inline_frames = true;
	PACK_ONE(e, mapping, &mapping);
}

/* Pushes a location on the sample's stack. The key tells it from all others. */
static void push(struct encoder *e, uint64_t key, const struct profile_location *from,
		 const struct profile_line *from_lines)
{
	struct map_entry *known = map_at(&e->locations, key);
	Pb__Location location = PB__LOCATION__INIT;
	Pb__Line *lines;

	if (!known->value) {
		known->value = e->locations.count;
		location.id = known->value;
		location.n_line = from->nr_lines;
		location.line = xcalloc(location.n_line, sizeof(*location.line));
		lines = xcalloc(location.n_line, sizeof(*lines));
		for (size_t i = 0; i < location.n_line; i++) {
			pb__line__init(&lines[i]);
			lines[i].function_id = function_id(e, &from_lines[i]);
			lines[i].line = from_lines[i].line;
			location.line[i] = &lines[i];
		}
		if (from->object != PROFILE_NONE)
			place(e, &location, from);
		PACK_ONE(e, location, &location);
		free(location.line);
		free(lines);
	}
	array_add(&e->stack, known->value);
}

static void push_stack(struct encoder *e, uint32_t stack)
{
	const struct profile *p = e->p;

	for (; stack; stack = p->stacks[stack].caller) {
		const struct profile_location *location = &p->locations[p->stacks[stack].location];

		push(e, p->stacks[stack].location, location, &p->lines[location->lines]);
	}
}

/* Pushes the frames of one kind that a path has. They are not code, and have no address. */
static void push_markers(struct encoder *e, uint32_t path, enum profile_frame_kind kind)
{
	const struct profile_location nowhere = { .object = PROFILE_NONE, .nr_lines = 1 };
	const struct profile *p = e->p;

	for (; path; path = p->paths[path].parent) {
		uint32_t frame = p->paths[path].frame;

		if (p->frames[frame].kind == kind)
			push(e, 1ULL << 32 | frame, &nowhere,
			     &(struct profile_line){ p->frames[frame].name, "", 0 });
	}
}

static void pack_sample(struct encoder *e, size_t index)
{
	const struct sample *from = &e->samples.v[index];
	Pb__Label storage[PROFILE_MAX_DIMENSIONS], *pointers[PROFILE_MAX_DIMENSIONS];
	Pb__Sample sample = PB__SAMPLE__INIT;

	e->stack.n = 0;
	push_markers(e, from->path, PROFILE_FRAME_STATE);
	push_stack(e, from->waker_stack);
	push_markers(e, from->path, PROFILE_FRAME_WAKER);
	push_stack(e, from->stack);
	push_markers(e, from->root, PROFILE_FRAME_GROUP);

	for (size_t i = 0; i < e->labels.n; i++) {
		const struct profile_dimension *d = e->labels.v[i];
		struct profile_value value = profile_value(e->p, d, e->examples.v[from->labels]);

		if (value.absent)
			continue;
		pb__label__init(&storage[i]);
		storage[i].key = string_id(e, d->name);
		if (d->unit) {
			storage[i].num = value.number;
			storage[i].num_unit = string_id(e, d->unit);
		} else {
			storage[i].str = string_id(e, value.text);
		}
		pointers[sample.n_label++] = &storage[i];
	}
	sample.label = pointers;
	sample.n_location_id = e->stack.n;
	sample.location_id = e->stack.v;
	sample.n_value = e->opts->nr_types;
	sample.value = &e->values.v[index * sample.n_value];
	PACK_ONE(e, sample, &sample);
}

static Pb__ValueType value_type(struct encoder *e, const struct pprof_type *type)
{
	bool time = type->mode != PROFILE_MODE_CPU || type->event == PROFILE_NONE ||
		    e->p->events[type->event].time;
	Pb__ValueType result = PB__VALUE_TYPE__INIT;

	result.type = string_id(e, type->name);
	result.unit = string_id(e, time ? "nanoseconds" : "count");
	return result;
}

static void begin_part(struct encoder *e)
{
	Pb__Profile head = PB__PROFILE__INIT;
	const struct profile *p = e->p;
	Pb__ValueType type;

	PACK_ONE(e, string_table, "");
	for (unsigned int i = 0; i < e->opts->nr_types; i++) {
		type = value_type(e, &e->opts->types[i]);
		PACK_ONE(e, sample_type, &type);
	}
	for (size_t i = 0; i < p->nr_notes; i++)
		PACK_ONE(e, comment, string_id(e, p->notes[i].text));

	type = value_type(e, &e->opts->types[0]);
	head.default_sample_type = type.type;
	head.period_type = &type;
	head.period = 1; /* each sample has its own, and its values include it */
	/* A server takes two profiles of the same millisecond for one that was sent twice. */
	head.time_nanos = p->start + e->nr_parts++ * NSEC_PER_MSEC;
	head.duration_nanos = p->duration;
	pack(e, &head);
}

static int emit_gzip(struct encoder *e)
{
	ARRAY(uint8_t) gzip = { 0 };
	z_stream z = { .next_in = e->bytes.v, .avail_in = e->bytes.n };
	int ret;

	if (e->bytes.n > INT32_MAX) {
		errno = EFBIG;
		return -1;
	}
	if (deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY)) {
		errno = ENOMEM;
		return -1;
	}
	do {
		array_reserve(&gzip, z.total_out + CHUNK);
		z.next_out = gzip.v + z.total_out;
		z.avail_out = CHUNK;
	} while (deflate(&z, Z_FINISH) == Z_OK);
	ret = e->opts->emit(e->opts->ctx, gzip.v, z.total_out);
	deflateEnd(&z);
	array_free(&gzip);
	return ret;
}

/* Encodes a part that starts at sample *next, and moves that past it. */
static int encode_part(struct encoder *e, size_t *next)
{
	size_t first = *next, most = e->opts->max_samples ?: SIZE_MAX;
	int ret;

	begin_part(e);
	for (; *next < e->samples.n && *next - first < most; ++*next) {
		size_t size = e->bytes.n;

		pack_sample(e, *next);
		if (e->opts->max_bytes && e->bytes.n > e->opts->max_bytes && *next > first) {
			e->bytes.n = size;
			break;
		}
	}
	ret = emit_gzip(e);

	e->bytes.n = 0;
	intern_free(&e->strings);
	map_free(&e->functions);
	map_free(&e->mappings);
	map_free(&e->locations);
	return ret;
}

int pprof_encode(const struct profile *p, const struct pprof_options *opts)
{
	struct encoder e = { .p = p, .opts = opts };
	size_t next = 0;
	int ret;

	/* Text, then numbers. */
	for (int numbers = 0; numbers < 2; numbers++) {
		for_each_dimension(d) {
			if (d->uses & opts->labels && !!d->unit == numbers) {
				array_add(&e.labels, d);
				profile_groups_add(&e.groups, d);
			}
		}
	}
	for (size_t i = 0; i < p->nr_rows; i++)
		gather(&e, &p->rows[i]);
	do {
		ret = encode_part(&e, &next);
	} while (!ret && next < e.samples.n);

	array_free(&e.labels);
	profile_groups_free(&e.groups);
	array_free(&e.examples);
	table_free(&e.samples);
	array_free(&e.values);
	array_free(&e.bytes);
	array_free(&e.stack);
	return ret;
}

static int emit_to_file(void *out, const void *data, size_t size)
{
	fwrite(data, 1, size, out);
	return 0;
}

static struct pprof_type type_of(const struct profile *p, enum profile_mode mode)
{
	struct pprof_type type = { profile_mode_name(mode), mode, p->event };

	if (mode == PROFILE_MODE_OFFCPU)
		type.name = "off_cpu";
	else if (!profile_is_time(p, mode))
		type.name = p->events[p->event].name;
	return type;
}

int output_pprof(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct pprof_options options = { .labels = PROFILE_USE_LABEL,
					 .emit = emit_to_file,
					 .ctx = out };

	options.types[options.nr_types++] = type_of(p, p->mode);
	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (mode != p->mode && profile_has_mode(p, mode))
			options.types[options.nr_types++] = type_of(p, mode);
	for (size_t i = 0; i < p->nr_events && options.nr_types < PPROF_MAX_TYPES; i++)
		if (i != p->event && !p->view->event && profile_has_mode(p, PROFILE_MODE_CPU))
			options.types[options.nr_types++] =
				(struct pprof_type){ p->events[i].name, PROFILE_MODE_CPU, i };
	return pprof_encode(p, &options);
}
