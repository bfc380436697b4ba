// SPDX-License-Identifier: GPL-2.0-only
/*
 * OTLP wants no entry twice in a table, and the empty one at index 0. An interner of packed
 * messages does both.
 */
#include "output/otlp_dictionary.h"
#include "util/intern.h"

/* A field's tag and length. */
#define ENTRY_OVERHEAD 4
/* Files have no load address in a profile, so each is mapped at 0 and addresses are offsets. */
#define FILE_RANGE (1ULL << 40)

enum {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
	NR_TABLES
};

struct otlp_dictionary {
	const struct profile *p;
	struct interner tables[NR_TABLES];
	size_t size;
	int32_t *locations; /* for each of the profile's locations, then each frame; 0 if unknown */

	ARRAY(int32_t) stack;
	ARRAY(uint8_t) packed;
};

struct otlp_dictionary *otlp_dictionary_new(const struct profile *p)
{
	struct otlp_dictionary *dict = xcalloc(1, sizeof(*dict));

	dict->p = p;
	dict->locations = xcalloc(p->nr_locations + p->nr_frames, sizeof(*dict->locations));
	return dict;
}

void otlp_dictionary_free(struct otlp_dictionary *dict)
{
	for (int i = 0; i < NR_TABLES; i++)
		intern_free(&dict->tables[i]);
	free(dict->locations);
	array_free(&dict->stack);
	array_free(&dict->packed);
	free(dict);
}

static int32_t add_bytes(struct otlp_dictionary *dict, int table, const void *data, size_t size)
{
	uint32_t count = intern_count(&dict->tables[table]);
	uint32_t index = intern_bytes(&dict->tables[table], data, size);

	if (index == count)
		dict->size += size + ENTRY_OVERHEAD;
	return index;
}

static int32_t add(struct otlp_dictionary *dict, int table, const ProtobufCMessage *message)
{
	array_reserve(&dict->packed, protobuf_c_message_get_packed_size(message) + 1);
	dict->packed.n = protobuf_c_message_pack(message, dict->packed.v);
	return add_bytes(dict, table, dict->packed.v, dict->packed.n);
}

int32_t otlp_string(struct otlp_dictionary *dict, const char *text)
{
	return add_bytes(dict, STRINGS, text, strlen(text));
}

Otlp__Value otlp_text(const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = (char *)text;
	return value;
}

int32_t otlp_attribute(struct otlp_dictionary *dict, const char *key, Otlp__Value value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;

	attribute.key_index = otlp_string(dict, key);
	attribute.value = &value;
	return add(dict, ATTRIBUTES, &attribute.base);
}

static int32_t add_function(struct otlp_dictionary *dict, const struct profile_line *line)
{
	Otlp__Function function = OTLP__FUNCTION__INIT;

	function.name_index = otlp_string(dict, line->function);
	function.filename_index = otlp_string(dict, line->file);
	return add(dict, FUNCTIONS, &function.base);
}

static int32_t add_mapping(struct otlp_dictionary *dict, const struct profile_object *object)
{
	int32_t build_id = otlp_attribute(dict, "process.executable.build_id.gnu",
					  otlp_text(object->build_id));
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;

	mapping.memory_limit = FILE_RANGE;
	mapping.filename_index = otlp_string(dict, object->path);
	mapping.n_attribute_indices = 1;
	mapping.attribute_indices = &build_id;
	return add(dict, MAPPINGS, &mapping.base);
}

/* The conventions have no type for a marker such as [sleep], and some servers need one. */
static const char *frame_type(const struct profile_location *location)
{
	if (location->kind == PROFILE_FRAME_KERNEL || location->kind == PROFILE_FRAME_STATE)
		return "kernel";
	switch (location->runtime) {
	case KPROF_RUNTIME_PYTHON:
		return "cpython";
	case KPROF_RUNTIME_JAVA:
		return "jvm";
	case KPROF_RUNTIME_GO:
		return "go";
	default:
		return "native";
	}
}

/* OTLP allows no mapping without a build ID, and an address means nothing without a mapping. */
static bool has_mapping(const struct profile *p, const struct profile_location *location)
{
	const struct profile_object *object;

	if (location->object == PROFILE_NONE)
		return false;
	object = &p->objects[location->object];
	return *object->build_id &&
	       (object->kind == KPROF_OBJECT_FILE || object->kind == KPROF_OBJECT_VDSO);
}

static int32_t add_location(struct otlp_dictionary *dict, const struct profile_location *from,
			    const struct profile_line *from_lines)
{
	int32_t type = otlp_attribute(dict, "profile.frame.type", otlp_text(frame_type(from)));
	Otlp__Line *lines = xcalloc(from->nr_lines, sizeof(*lines));
	Otlp__Location location = OTLP__LOCATION__INIT;
	int32_t index;

	location.n_attribute_indices = 1;
	location.attribute_indices = &type;
	location.n_lines = from->nr_lines;
	location.lines = xcalloc(location.n_lines, sizeof(*location.lines));
	for (size_t i = 0; i < location.n_lines; i++) {
		otlp__line__init(&lines[i]);
		lines[i].function_index = add_function(dict, &from_lines[i]);
		lines[i].line = from_lines[i].line;
		location.lines[i] = &lines[i];
	}
	if (has_mapping(dict->p, from)) {
		location.mapping_index = add_mapping(dict, &dict->p->objects[from->object]);
		location.address = from->offset;
	}
	index = add(dict, LOCATIONS, &location.base);
	free(location.lines);
	free(lines);
	return index;
}

static void push_code(struct otlp_dictionary *dict, uint32_t stack)
{
	const struct profile *p = dict->p;

	for (; stack; stack = p->stacks[stack].caller) {
		const struct profile_location *location = &p->locations[p->stacks[stack].location];
		int32_t *index = &dict->locations[p->stacks[stack].location];

		if (!*index)
			*index = add_location(dict, location, &p->lines[location->lines]);
		array_add(&dict->stack, *index);
	}
}

static void push_marker(struct otlp_dictionary *dict, uint32_t frame)
{
	const struct profile *p = dict->p;
	const struct profile_location nowhere = { .object = PROFILE_NONE,
						  .nr_lines = 1,
						  .kind = p->frames[frame].kind };
	int32_t *index = &dict->locations[p->nr_locations + frame];

	if (!*index)
		*index = add_location(dict, &nowhere,
				      &(struct profile_line){ p->frames[frame].name, "", 0 });
	array_add(&dict->stack, *index);
}

static void push_markers(struct otlp_dictionary *dict, uint32_t path, enum profile_frame_kind kind)
{
	const struct profile *p = dict->p;

	for (; path; path = p->paths[path].parent)
		if (p->frames[p->paths[path].frame].kind == kind)
			push_marker(dict, p->paths[path].frame);
}

/* The frames are those of the other formats, from the leaf. */
int32_t otlp_stack(struct otlp_dictionary *dict, const struct profile_row *row)
{
	const struct profile *p = dict->p;
	Otlp__Stack stack = OTLP__STACK__INIT;

	dict->stack.n = 0;
	if (row->state != KPROF_STATE_RUNNING && row->state != PROFILE_STATE_WAITING)
		push_marker(dict, p->paths[row->path].frame);
	if (row->waker != PROFILE_NONE) {
		push_code(dict, p->wakers[row->waker].stack);
		push_markers(dict, row->path, PROFILE_FRAME_WAKER);
	}
	push_code(dict, row->stack);
	push_markers(dict, row->root, PROFILE_FRAME_GROUP);

	stack.n_location_indices = dict->stack.n;
	stack.location_indices = dict->stack.v;
	return add(dict, STACKS, &stack.base);
}

size_t otlp_dictionary_size(const struct otlp_dictionary *dict)
{
	return dict->size;
}

ProtobufCBinaryData otlp_pack(const ProtobufCMessage *message)
{
	uint8_t *data = xmalloc(protobuf_c_message_get_packed_size(message) + 1);

	return (ProtobufCBinaryData){ protobuf_c_message_pack(message, data), data };
}

static ProtobufCBinaryData *list_entries(const struct interner *table, size_t *count)
{
	ProtobufCBinaryData *entries = xcalloc(intern_count(table), sizeof(*entries));

	*count = intern_count(table);
	for (size_t i = 0; i < *count; i++)
		entries[i] = (ProtobufCBinaryData){ intern_size(table, i),
						    (uint8_t *)intern_get(table, i) };
	return entries;
}

ProtobufCBinaryData otlp_pack_request(const struct otlp_dictionary *dict,
				      ProtobufCBinaryData *resources, size_t nr_resources)
{
	Otlp__Link link = OTLP__LINK__INIT, *links = &link;
	Otlp__Dictionary all = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	ProtobufCBinaryData packed = { 0 };
	uint8_t zeros[16] = { 0 };

	link.trace_id = (ProtobufCBinaryData){ 16, zeros };
	link.span_id = (ProtobufCBinaryData){ 8, zeros };
	all.n_links = 1;
	all.links = &links;
	all.mappings = list_entries(&dict->tables[MAPPINGS], &all.n_mappings);
	all.locations = list_entries(&dict->tables[LOCATIONS], &all.n_locations);
	all.functions = list_entries(&dict->tables[FUNCTIONS], &all.n_functions);
	all.strings = list_entries(&dict->tables[STRINGS], &all.n_strings);
	all.attributes = list_entries(&dict->tables[ATTRIBUTES], &all.n_attributes);
	all.stacks = list_entries(&dict->tables[STACKS], &all.n_stacks);
	request.dictionary = &all;
	request.n_resource_profiles = nr_resources;
	request.resource_profiles = resources;

	/* A protocol buffer holds less than 2 GiB. */
	if (otlp__request__get_packed_size(&request) <= INT32_MAX)
		packed = otlp_pack(&request.base);
	free(all.mappings);
	free(all.locations);
	free(all.functions);
	free(all.strings);
	free(all.attributes);
	free(all.stacks);
	return packed;
}
