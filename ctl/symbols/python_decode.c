// SPDX-License-Identifier: GPL-2.0-only
/* From what the walker kept to functions and lines. All of it is the target's, and may be junk. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbols/python.h"
#include "symbols/unwind.h"

#define MAX_INDEX 4096

/* The places of a trace's code objects and the objects that they point to, by address. */
struct object_index {
	const struct kprof_trace *trace;
	uint16_t *places;
	size_t size, count;
};

static const struct kprof_extra *extra_at(const struct kprof_trace *trace, uint16_t place)
{
	return (const struct kprof_extra *)((const uint64_t *)trace + place);
}

static const void *bytes_at(const struct kprof_trace *trace, uint16_t place)
{
	return extra_at(trace, place) + 1;
}

static bool is_words(const struct kprof_extra *extra, enum python_tag tag, size_t size)
{
	return extra->kind == KPROF_EXTRA_WORDS && extra->tag == tag && extra->size == size;
}

static uint64_t address_of(const struct kprof_extra *extra)
{
	return extra->tag == PYTHON_CODE ? *(const uint64_t *)(extra + 1) : extra->addr;
}

/* The object's slot, or a free one. */
static uint16_t *look_up(struct object_index *index, enum python_tag tag, uint64_t addr)
{
	for (size_t i = addr * 0x9e3779b97f4a7c15ULL >> 48;; i++) {
		uint16_t *place = &index->places[i & (index->size - 1)];
		const struct kprof_extra *extra = extra_at(index->trace, *place);

		if (!*place || (extra->tag == tag && address_of(extra) == addr))
			return place;
	}
}

/*
 * A call that is entering may have linked a _PyCFrame that still holds junk. Its frames are then
 * dropped. Its link to the one before is good if it points to the same place in that one's call.
 */
static bool join_outer(struct python_stack *stack, const struct python_outer_words *words,
		       const struct python_calls *calls)
{
	if (!calls->is_entering || (calls->outer && words->cframe >= calls->outer))
		return !words->apart;
	stack->frames.n = 0;
	return calls->inner && calls->outer &&
	       words->previous - calls->outer == words->cframe - calls->inner;
}

static enum python_end read_extras(struct python_stack *stack, struct object_index *index,
				   const struct python_calls *calls)
{
	const struct kprof_trace *trace = index->trace;
	bool is_checked = !calls->is_entering;

	for (const struct kprof_extra *e = NULL; (e = trace_extra(trace, e));) {
		size_t place = (const uint64_t *)e - (const uint64_t *)trace;

		if (place > UINT16_MAX || index->count == index->size - 1)
			break;
		if (is_words(e, PYTHON_START, 8)) {
			stack->version = *(const uint64_t *)(e + 1);
		} else if (is_words(e, PYTHON_GENERATOR, 8)) {
			stack->generator = *(const uint64_t *)(e + 1);
		} else if (is_words(e, PYTHON_FRAME, sizeof(struct python_frame_words))) {
			array_add(&stack->frames, (struct python_frame){ .frame = place });
		} else if (is_words(e, PYTHON_CODE, sizeof(struct python_code_words)) ||
			   (e->kind == KPROF_EXTRA_BYTES && e->tag == PYTHON_OBJECT)) {
			*look_up(index, e->tag, address_of(e)) = place;
			index->count++;
		} else if (is_words(e, PYTHON_OUTER, sizeof(struct python_outer_words))) {
			if (!join_outer(stack, (const void *)(e + 1), calls))
				return PYTHON_TORN;
			is_checked = true;
		} else if (is_words(e, PYTHON_END, 8)) {
			return PYTHON_WHOLE;
		}
	}
	return is_checked ? PYTHON_CUT : PYTHON_TORN;
}

/* Sets all but is_entry. Returns the code object's type, or 0 if it has none. */
static uint64_t find_code(struct object_index *index, struct python_frame *frame, uint64_t addr)
{
	const struct python_code_words *code;

	frame->code = *look_up(index, PYTHON_CODE, addr);
	if (!frame->code)
		return 0;
	code = bytes_at(index->trace, frame->code);
	frame->name = *look_up(index, PYTHON_OBJECT, code->name);
	frame->file = *look_up(index, PYTHON_OBJECT, code->file);
	frame->lines = *look_up(index, PYTHON_OBJECT, code->lines);
	/* 3.13 returns from __init__() through a frame that stands for no code of the author's. */
	if (code->name == code->file)
		frame->code = 0;
	return code->type;
}

static enum python_end link_frames(struct python_stack *stack, struct object_index *index,
				   bool is_whole)
{
	bool has_shims = stack->version >= PYTHON_VERSION(12);
	uint64_t code_type = 0;

	for (size_t i = 0; i < stack->frames.n; i++) {
		struct python_frame *frame = &stack->frames.v[i];
		const struct python_frame_words *words = bytes_at(index->trace, frame->frame);
		uint64_t type;

		frame->is_entry = has_shims ? words->mark >= PYTHON_ENTRY_OWNER : words->mark;
		if (has_shims && frame->is_entry)
			continue;
		type = find_code(index, frame, words->code);
		if (!is_whole && i + 1 == stack->frames.n && !frame->file) {
			stack->frames.n--;
			break;
		}
		code_type = code_type ?: type;
		if (!type || type != code_type)
			return PYTHON_TORN;
	}
	if (!is_whole)
		return PYTHON_CUT;
	return !stack->frames.n || stack->frames.v[stack->frames.n - 1].is_entry ? PYTHON_WHOLE :
										   PYTHON_TORN;
}

/* In bytes from the first instruction. Negative before that has run. */
static int64_t position_of(const struct kprof_trace *trace, const struct python_frame *frame,
			   uint16_t version)
{
	const struct python_frame_words *words = bytes_at(trace, frame->frame);

	if (version >= PYTHON_VERSION(11))
		return words->position - words->code - python_layout(version)->instructions;
	return (int64_t)(int32_t)words->position * (version == PYTHON_VERSION(10) ? 2 : 1);
}

/*
 * A compiler may make a new frame the current one before it sets its caller. Until then it has the
 * caller of the last frame in its place, which differs only if a generator has started since.
 */
static bool skips_generator(struct python_stack *stack, const struct kprof_trace *trace)
{
	stack->is_calling = stack->version >= PYTHON_VERSION(11) && stack->frames.n &&
			    stack->frames.v->code &&
			    position_of(trace, stack->frames.v, stack->version) <= 0;
	if (!stack->is_calling || !stack->generator)
		return false;
	for (size_t i = 0; i < stack->frames.n; i++) {
		const struct python_frame_words *words = bytes_at(trace, stack->frames.v[i].frame);

		if (words->position == stack->generator)
			return false;
	}
	return true;
}

void python_decode(struct python_stack *stack, const struct kprof_trace *trace,
		   const struct python_calls *calls)
{
	uint16_t places[MAX_INDEX];
	struct object_index index = { .trace = trace, .places = places, .size = 2 };

	while (index.size < MAX_INDEX &&
	       index.size <= trace->extras_size / sizeof(struct kprof_extra))
		index.size *= 2;
	memset(places, 0, index.size * sizeof(*places));
	*stack = (struct python_stack){ 0 };
	stack->end = read_extras(stack, &index, calls);
	if (!python_layout(stack->version))
		stack->version = 0;
	else if (stack->end != PYTHON_TORN)
		stack->end = link_frames(stack, &index, stack->end == PYTHON_WHOLE);
	if (stack->version && stack->end == PYTHON_WHOLE && skips_generator(stack, trace))
		stack->end = PYTHON_TORN;
}

/* Not the object's header, which has a count of references and a cached hash. */
static uint64_t hash_object(const struct kprof_trace *trace, uint16_t place, size_t header,
			    uint64_t seed)
{
	size_t size = place ? extra_at(trace, place)->size : 0;

	if (size < header)
		return seed * 3;
	return XXH3_64bits_withSeed(bytes_at(trace, place) + header, size - header, seed);
}

uint64_t python_frame_hash(const struct kprof_trace *trace, const struct python_frame *frame,
			   uint16_t version)
{
	const struct python_code_words *code = bytes_at(trace, frame->code);
	uint64_t where[] = { position_of(trace, frame, version), (uint32_t)code->first_line,
			     version };
	size_t ascii = python_layout(version)->ascii;
	uint64_t hash = XXH3_64bits(where, sizeof(where));

	hash = hash_object(trace, frame->name, ascii, hash);
	hash = hash_object(trace, frame->file, ascii, hash);
	return hash_object(trace, frame->lines, PYTHON_BYTES, hash);
}

/* Returns the length. A lone surrogate stands for a byte of a path that was not UTF-8. */
static size_t put_utf8(char *out, uint32_t c)
{
	size_t more;

	if ((c && c < 0x80) || c - 0xdc80 < 0x80) {
		*out = (char)c;
		return 1;
	}
	if (!c || c > 0x10ffff || c - 0xd800 < 0x800)
		c = 0xfffd;
	more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
	*out++ = (char)(0xff80 >> more | c >> 6 * more);
	for (size_t i = more; i--;)
		*out++ = (char)(0x80 | (c >> 6 * i & 0x3f));
	return more + 1;
}

/* Returns false if it is cut short. It is empty if the object is no plain string. */
static bool read_string(const struct kprof_trace *trace, uint16_t place,
			const struct python_layout *layout, char out[NAME_MAX_TEXT])
{
	size_t size = place ? extra_at(trace, place)->size : 0, width, header, used = 0;
	const uint8_t *object = bytes_at(trace, place);
	uint64_t length, i;

	*out = '\0';
	if (size < (size_t)layout->ascii || !(object[PYTHON_STATE] & PYTHON_COMPACT))
		return false;
	length = load_le(object + PYTHON_LENGTH, 8);
	width = object[PYTHON_STATE] >> 2 & 7;
	header = object[PYTHON_STATE] & PYTHON_ASCII ? layout->ascii : layout->compact;
	if ((width != 1 && width != 2 && width != 4) ||
	    size != header + MIN(length, NAME_MAX_TEXT) * width)
		return false;
	for (i = 0; i < length && used + 4 < NAME_MAX_TEXT; i++)
		used += put_utf8(out + used, load_le(object + header + i * width, width));
	out[used] = '\0';
	return i == length;
}

/* These three give the line less the function's first, or NO_LINE. */
#define NO_LINE INT64_MIN

/* 3.9: pairs of how far the position and the line go on. */
static int64_t line_in_lnotab(const uint8_t *p, const uint8_t *end, bool is_whole, int64_t position)
{
	int64_t line = 0;

	for (; end - p >= 2; p += 2) {
		position -= p[0];
		if (position < 0)
			return line;
		line += (int8_t)p[1];
	}
	return is_whole ? line : NO_LINE;
}

/* 3.10: pairs of a range's length and how far its line goes on. */
static int64_t line_in_ranges(const uint8_t *p, const uint8_t *end, int64_t position)
{
	for (int64_t line = 0; end - p >= 2; p += 2) {
		bool has_line = (int8_t)p[1] != INT8_MIN;

		line += has_line ? (int8_t)p[1] : 0;
		position -= p[0];
		if (position < 0)
			return has_line ? line : NO_LINE;
	}
	return NO_LINE;
}

/* From 3.11: only an entry's first byte has its top bit set, with a form and a length below it. */
static int64_t line_in_locations(const uint8_t *p, const uint8_t *end, int64_t position)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		LONG = 14,
		NONE = 15
	};

	for (int64_t line = 0; p < end; p++) {
		unsigned int form = *p >> 3 & 15;
		uint64_t change = 0;

		if (!(*p & 0x80))
			continue;
		position -= 2 * ((*p & 7) + 1);
		for (int shift = 0; (form == NO_COLUMNS || form == LONG); shift += 6) {
			if (++p == end || shift > 30)
				return NO_LINE;
			change |= (uint64_t)(*p & 0x3f) << shift;
			if (!(*p & 0x40))
				break;
		}
		line += change & 1 ? -(int64_t)(change >> 1) : (int64_t)(change >> 1);
		line += form > ONE_LINE && form < NO_COLUMNS ? form - ONE_LINE : 0;
		if (position < 0)
			return form == NONE ? NO_LINE : line;
	}
	return NO_LINE;
}

static int64_t find_line(const struct kprof_trace *trace, const struct python_frame *frame,
			 uint16_t version)
{
	size_t size = frame->lines ? extra_at(trace, frame->lines)->size : 0;
	int64_t position = position_of(trace, frame, version);
	const uint8_t *object = bytes_at(trace, frame->lines);

	if (position < 0)
		return position >= -2 ? 0 : NO_LINE;
	if (size < PYTHON_BYTES)
		return NO_LINE;
	if (version >= PYTHON_VERSION(11))
		return line_in_locations(object + PYTHON_BYTES, object + size, position);
	if (version == PYTHON_VERSION(10))
		return line_in_ranges(object + PYTHON_BYTES, object + size, position);
	return line_in_lnotab(object + PYTHON_BYTES, object + size,
			      load_le(object + PYTHON_LENGTH, 8) == size - PYTHON_BYTES, position);
}

void python_frame_function(const struct kprof_trace *trace, const struct python_frame *frame,
			   uint16_t version, struct python_function *function)
{
	const struct python_code_words *code = bytes_at(trace, frame->code);
	const struct python_layout *layout = python_layout(version);
	int64_t line = find_line(trace, frame, version);

	read_string(trace, frame->name, layout, function->name);
	if (!read_string(trace, frame->file, layout, function->file))
		*function->file = '\0';
	function->first_line = code->first_line;
	line = line == NO_LINE ? 0 : line + function->first_line;
	function->line = line > 0 && line <= INT32_MAX ? line : 0;
}
