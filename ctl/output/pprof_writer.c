// SPDX-License-Identifier: GPL-2.0-only
/*
 * Protocol buffers that follow each other merge, so each string, function, location and sample is
 * packed as a profile of its own when it is first needed. A part can thus end after any sample,
 * and holds only what its samples use.
 *
 * There may be millions of samples, so each is joined from pieces that were packed before. ISA-L
 * compresses them: with zlib that step alone takes longer than reading the recording.
 */
#include <errno.h>
#include <isa-l/igzip_lib.h>

#include "output/pprof.pb-c.h"
#include "output/pprof_writer.h"
#include "util/intern.h"

#define CHUNK 262144
/* Files have no load address in a profile, so each is given a range of its own. */
#define FILE_RANGE (1ULL << 40)

/* As in pprof.proto. */
#define PROFILE_SAMPLE	   2
#define SAMPLE_LOCATION_ID 1
#define SAMPLE_VALUE	   2
#define MAX_VARINT	   10

struct packed {
	uint8_t *v;
	size_t n, cap;
};

/* Bytes in part.pieces. It is empty until they are packed. */
struct packed_piece {
	uint32_t start, size;
};

/* What has been written to one part, and under which IDs. */
struct part {
	size_t nr_samples;
	struct interner strings;
	struct map functions, mappings;
	uint32_t *location_ids; /* for each location, then each frame; 0 until it is written */
	uint32_t nr_locations;
	uint32_t state_ids[KPROF_NR_STATES];

	struct packed pieces;
	struct packed_piece *stacks; /* the IDs of each stack's locations */

	size_t compressed; /* the bytes that have left plain */
	struct packed plain;
	struct packed gzip;

	ARRAY(struct packed_piece) labels; /* by the caller's number */
};

struct pprof_writer {
	const struct profile *p;
	const struct pprof_options *opts;
	uint32_t binary;
	unsigned int nr_parts;
	struct part part;
	struct packed ids; /* of the sample's locations */
	struct isal_zstream z;

	_Alignas(16) uint8_t z_memory[ISAL_DEF_LVL1_DEFAULT];
};

static uint8_t *put_varint(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = number | 0x80;
	*at++ = number;
	return at;
}

/* Starts a field that has a length. */
static uint8_t *put_field(uint8_t *at, unsigned int field, size_t size)
{
	*at++ = field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	return put_varint(at, size);
}

static size_t field_size(size_t size)
{
	uint8_t head[1 + MAX_VARINT];

	return put_field(head, 0, size) - head + size;
}

static void pack(struct packed *to, const ProtobufCMessage *message)
{
	array_reserve(to, to->n + protobuf_c_message_get_packed_size(message) + 1);
	to->n += protobuf_c_message_pack(message, to->v + to->n);
}

/* Adds one element to a repeated field of the profile. */
#define PACK_ONE(w, field, element)                         \
	do {                                                \
		Pb__Profile piece_ = PB__PROFILE__INIT;     \
		__typeof__(*piece_.field) one_ = (element); \
		piece_.n_##field = 1;                       \
		piece_.field = &one_;                       \
		pack(&(w)->part.plain, &piece_.base);       \
	} while (0)

static uint32_t string_id(struct pprof_writer *w, const char *text)
{
	uint32_t count = intern_count(&w->part.strings), id = intern(&w->part.strings, text);

	if (id == count)
		PACK_ONE(w, string_table, (char *)text);
	return id;
}

static uint64_t function_id(struct pprof_writer *w, const struct profile_line *line)
{
	Pb__Function function = PB__FUNCTION__INIT;
	struct map_entry *known;

	function.name = string_id(w, line->function);
	function.filename = string_id(w, line->file);
	known = map_at(&w->part.functions, (uint64_t)function.name << 32 | function.filename);
	if (!known->value) {
		known->value = w->part.functions.count;
		function.id = known->value;
		PACK_ONE(w, function, &function);
	}
	return known->value;
}

/* The format has no type for a frame but its mapping. Go's is a real file, which pprof may open. */
static const char *mapping_name(const struct profile_object *object)
{
	if (object->runtime == KPROF_RUNTIME_PYTHON)
		return "[python]";
	return object->runtime == KPROF_RUNTIME_JAVA ? "[java]" : object->path;
}

static bool is_file(const struct profile_object *object)
{
	return object->kind == KPROF_OBJECT_FILE || object->kind == KPROF_OBJECT_VDSO;
}

static uint64_t mapping_id(struct pprof_writer *w, uint32_t index)
{
	const struct profile_object *object = &w->p->objects[index];
	struct map_entry *known = map_at(&w->part.mappings, index);
	Pb__Mapping mapping = PB__MAPPING__INIT;

	if (known->value)
		return known->value;
	known->value = w->part.mappings.count;
	mapping.id = known->value;
	mapping.memory_start = is_file(object) ? mapping.id * FILE_RANGE : 0;
	mapping.memory_limit = is_file(object) ? mapping.memory_start + FILE_RANGE - 1 : UINT64_MAX;
	mapping.filename = string_id(w, mapping_name(object));
	mapping.build_id = string_id(w, object->build_id);
	mapping.has_functions = true;
	mapping.has_filenames = true;
	mapping.has_line_numbers = true;
	mapping.has_inline_frames = true;
	PACK_ONE(w, mapping, &mapping);
	return mapping.id;
}

static uint32_t write_location(struct pprof_writer *w, const struct profile_location *from,
			       const struct profile_line *from_lines)
{
	Pb__Line *lines = xcalloc(from->nr_lines, sizeof(*lines));
	Pb__Location location = PB__LOCATION__INIT;

	location.id = ++w->part.nr_locations;
	location.n_line = from->nr_lines;
	location.line = xcalloc(location.n_line, sizeof(*location.line));
	for (size_t i = 0; i < location.n_line; i++) {
		pb__line__init(&lines[i]);
		lines[i].function_id = function_id(w, &from_lines[i]);
		lines[i].line = from_lines[i].line;
		location.line[i] = &lines[i];
	}
	if (from->object != PROFILE_NONE) {
		location.mapping_id = mapping_id(w, from->object);
		location.address = from->offset;
		if (is_file(&w->p->objects[from->object]))
			location.address += location.mapping_id * FILE_RANGE;
	}
	PACK_ONE(w, location, &location);
	free(location.line);
	free(lines);
	return location.id;
}

static void push(struct packed *ids, uint32_t id)
{
	array_reserve(ids, ids->n + MAX_VARINT);
	ids->n = put_varint(ids->v + ids->n, id) - ids->v;
}

static struct packed_piece keep_piece(struct part *part, const void *bytes, size_t size)
{
	array_append(&part->pieces, bytes, size);
	return (struct packed_piece){ part->pieces.n - size, size };
}

static void push_stack(struct pprof_writer *w, uint32_t leaf)
{
	const struct profile *p = w->p;
	struct part *part = &w->part;
	size_t start = w->ids.n;
	uint32_t stack = leaf;

	for (; stack && !part->stacks[stack].size; stack = p->stacks[stack].caller) {
		const struct profile_location *location = &p->locations[p->stacks[stack].location];
		uint32_t *id = &part->location_ids[p->stacks[stack].location];

		if (!*id)
			*id = write_location(w, location, &p->lines[location->lines]);
		push(&w->ids, *id);
	}
	array_append(&w->ids, part->pieces.v + part->stacks[stack].start, part->stacks[stack].size);
	if (stack != leaf)
		part->stacks[leaf] = keep_piece(part, w->ids.v + start, w->ids.n - start);
}

/* A marker is a frame that is not code, such as [sleep]. It has no address. */
static uint32_t marker_id(struct pprof_writer *w, uint32_t frame)
{
	const struct profile_location nowhere = { .object = PROFILE_NONE, .nr_lines = 1 };
	uint32_t *id = &w->part.location_ids[w->p->nr_locations + frame];

	if (!*id)
		*id = write_location(w, &nowhere,
				     &(struct profile_line){ w->p->frames[frame].name, "", 0 });
	return *id;
}

static void push_markers(struct pprof_writer *w, uint32_t path, enum profile_frame_kind kind)
{
	for (; path; path = w->p->paths[path].parent)
		if (w->p->frames[w->p->paths[path].frame].kind == kind)
			push(&w->ids, marker_id(w, w->p->paths[path].frame));
}

/* From the leaf: the state, the waker's stack, who that was, the stack, and the --by frames. */
static void push_locations(struct pprof_writer *w, const struct profile_row *row)
{
	struct part *part = &w->part;

	w->ids.n = 0;
	if (row->state != KPROF_STATE_RUNNING && row->state != PROFILE_STATE_WAITING) {
		if (!part->state_ids[row->state])
			part->state_ids[row->state] = marker_id(w, w->p->paths[row->path].frame);
		push(&w->ids, part->state_ids[row->state]);
	}
	if (row->waker != PROFILE_NONE) {
		push_stack(w, w->p->wakers[row->waker].stack);
		push_markers(w, row->path, PROFILE_FRAME_WAKER);
	}
	push_stack(w, row->stack);
	push_markers(w, row->root, PROFILE_FRAME_GROUP);
}

static void pack_label(struct pprof_writer *w, const struct profile_dimension *d,
		       struct profile_value value)
{
	Pb__Label label = PB__LABEL__INIT, *one = &label;
	Pb__Sample sample = PB__SAMPLE__INIT;

	if (value.absent)
		return;
	label.key = string_id(w, d->name);
	if (d->unit) {
		/* Without its unit, a 0 would vanish. */
		label.num = value.number;
		label.num_unit = string_id(w, d->unit);
	} else {
		label.str = string_id(w, value.text);
	}
	sample.n_label = 1;
	sample.label = &one;
	pack(&w->part.pieces, &sample.base);
}

static struct packed_piece labels_of(struct pprof_writer *w, const struct profile_row *row,
				     uint32_t number)
{
	struct part *part = &w->part;
	size_t start = part->pieces.n;

	if (number >= part->labels.n)
		array_resize(&part->labels, number + 1);
	if (part->labels.v[number].size)
		return part->labels.v[number];

	/* Text first, then numbers. */
	for (int numbers = 0; numbers < 2; numbers++)
		for_each_dimension(d)
			if (d->uses & w->opts->labels && !!d->unit == numbers)
				pack_label(w, d, profile_value(w->p, d, row));
	part->labels.v[number] = (struct packed_piece){ start, part->pieces.n - start };
	return part->labels.v[number];
}

static void pack_sample(struct pprof_writer *w, const struct profile_row *row, uint32_t labels,
			const uint64_t *values)
{
	uint8_t numbers[PPROF_MAX_TYPES * MAX_VARINT], *end = numbers, *at;
	struct packed *plain = &w->part.plain;
	struct packed_piece piece;
	size_t size;

	push_locations(w, row);
	piece = labels_of(w, row, labels);
	for (unsigned int i = 0; i < w->opts->nr_types; i++)
		end = put_varint(end, values[i]);

	size = field_size(w->ids.n) + field_size(end - numbers) + piece.size;
	array_reserve(plain, plain->n + field_size(size));
	at = put_field(plain->v + plain->n, PROFILE_SAMPLE, size);
	at = mempcpy(put_field(at, SAMPLE_LOCATION_ID, w->ids.n), w->ids.v, w->ids.n);
	at = mempcpy(put_field(at, SAMPLE_VALUE, end - numbers), numbers, end - numbers);
	at = mempcpy(at, w->part.pieces.v + piece.start, piece.size);
	plain->n = at - plain->v;
}

static Pb__ValueType value_type(struct pprof_writer *w, const struct pprof_type *type)
{
	bool time = type->mode != PROFILE_MODE_CPU || type->event == PROFILE_NONE ||
		    w->p->events[type->event].time;
	Pb__ValueType result = PB__VALUE_TYPE__INIT;

	result.type = string_id(w, type->name);
	result.unit = string_id(w, time ? "nanoseconds" : "count");
	return result;
}

static void begin_part(struct pprof_writer *w)
{
	Pb__Profile head = PB__PROFILE__INIT;
	const struct profile *p = w->p;
	Pb__ValueType type;

	w->part.location_ids = xcalloc(p->nr_locations + p->nr_frames, sizeof(uint32_t));
	w->part.stacks = xcalloc(p->nr_stacks, sizeof(*w->part.stacks));
	array_reserve(&w->part.pieces, 1);
	isal_deflate_init(&w->z);
	w->z.gzip_flag = IGZIP_GZIP;
	w->z.level = 1;
	w->z.level_buf = w->z_memory;
	w->z.level_buf_size = sizeof(w->z_memory);

	PACK_ONE(w, string_table, "");
	for (unsigned int i = 0; i < w->opts->nr_types; i++) {
		type = value_type(w, &w->opts->types[i]);
		PACK_ONE(w, sample_type, &type);
	}
	for (size_t i = 0; i < p->nr_notes; i++)
		PACK_ONE(w, comment, string_id(w, p->notes[i].text));

	type = value_type(w, &w->opts->types[0]);
	head.default_sample_type = type.type;
	head.period_type = &type;
	head.period = 1; /* each sample has its own, and its values include it */
	/* A server takes two profiles of the same millisecond for one that was sent twice. */
	head.time_nanos = p->start + w->nr_parts++ * NSEC_PER_MSEC;
	head.duration_nanos = p->duration;
	pack(&w->part.plain, &head.base);
	if (w->binary != PROFILE_NONE)
		mapping_id(w, w->binary);
}

static int compress_plain(struct pprof_writer *w, bool last)
{
	struct part *part = &w->part;

	/* A protocol buffer holds less than 2 GiB, which also bounds the pieces. */
	part->compressed += part->plain.n;
	if (part->compressed > INT32_MAX) {
		errno = EFBIG;
		return -1;
	}
	w->z.next_in = part->plain.v;
	w->z.avail_in = part->plain.n;
	w->z.end_of_stream = last;
	do {
		array_reserve(&part->gzip, part->gzip.n + CHUNK);
		w->z.next_out = part->gzip.v + part->gzip.n;
		w->z.avail_out = CHUNK;
		if (isal_deflate(&w->z) != COMP_OK) {
			errno = EINVAL;
			return -1;
		}
		part->gzip.n += CHUNK - w->z.avail_out;
	} while (last ? w->z.internal_state.state != ZSTATE_END : w->z.avail_in);
	part->plain.n = 0;
	return 0;
}

static int emit_part(struct pprof_writer *w)
{
	return compress_plain(w, true) ?:
					 w->opts->emit(w->opts->ctx, w->part.gzip.v, w->part.gzip.n);
}

static void free_part(struct part *part)
{
	intern_free(&part->strings);
	map_free(&part->functions);
	map_free(&part->mappings);
	free(part->location_ids);
	array_free(&part->labels);
	array_free(&part->pieces);
	free(part->stacks);
	array_free(&part->plain);
	array_free(&part->gzip);
	memset(part, 0, sizeof(*part));
}

struct pprof_writer *pprof_writer_new(const struct profile *p, const struct pprof_options *opts,
				      uint32_t binary)
{
	struct pprof_writer *w = xcalloc(1, sizeof(*w));

	w->p = p;
	w->opts = opts;
	w->binary = binary;
	begin_part(w);
	return w;
}

int pprof_writer_add(struct pprof_writer *w, const struct profile_row *row, uint32_t labels,
		     const uint64_t *values)
{
	size_t most_bytes = w->opts->max_bytes ?: SIZE_MAX, before;
	struct part *part = &w->part;
	int ret;

	if (part->plain.n >= CHUNK && compress_plain(w, false))
		return -1;
	before = part->plain.n;
	pack_sample(w, row, labels, values);
	if (!part->nr_samples++ || (part->nr_samples <= (w->opts->max_samples ?: SIZE_MAX) &&
				    part->compressed + part->plain.n <= most_bytes))
		return 0;

	/* It does not fit: take it back, and start the next part with it. */
	part->plain.n = before;
	ret = emit_part(w);
	free_part(part);
	begin_part(w);
	pack_sample(w, row, labels, values);
	part->nr_samples = 1;
	return ret;
}

int pprof_writer_close(struct pprof_writer *w, int ret)
{
	ret = ret ?: emit_part(w);
	free_part(&w->part);
	array_free(&w->ids);
	free(w);
	return ret;
}
