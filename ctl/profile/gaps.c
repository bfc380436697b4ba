// SPDX-License-Identifier: GPL-2.0-only
/* The notes about user stacks that are not whole: where they end, why, and what would help. */
#include <inttypes.h>

#include "profile/builder.h"

#define LOW_WHOLE_SHARE 0.9
/* A cause is told if it is the most common, or has one in this many of the stacks with a gap. */
#define MINOR_CAUSE 5

/* Past enum kprof_gap: what the kind of mark or the row's flags tell. */
enum {
	GAP_SWAPPED = KPROF_NR_GAPS,
	GAP_NO_MAPS,
	GAP_LARGE_JAVA_STACK,
	GAP_TRUNCATED, /* in a recording that has no reasons */
};

struct cause {
	unsigned int gap;
	const char *where; /* the file, or for generated code the process */
	uint64_t count;
};

static const char *function_at(const struct profile *p, const struct profile_location *location)
{
	return p->lines[location->lines].function;
}

/* The innermost gap counts: those further out may only follow from it. */
static struct cause cause_of(const struct profile *p, const struct profile_row *row)
{
	struct cause cause = { KPROF_GAP_UNKNOWN, p->tasks[row->task].process, row->count };
	const struct profile_location *location = &p->locations[0];
	const char *file = NULL;
	bool in_java = false;

	for (uint32_t at = row->stack; at; at = p->stacks[at].caller) {
		location = &p->locations[p->stacks[at].location];
		if (!cause.gap)
			cause.gap = location->gap;
		if (!cause.gap)
			in_java = location->runtime == KPROF_RUNTIME_JAVA;
		if (cause.gap || location->kind != PROFILE_FRAME_USER ||
		    profile_runtime_is_hosted(location->runtime))
			continue;
		file = location->object != PROFILE_NONE &&
				       p->objects[location->object].kind == KPROF_OBJECT_FILE ?
			       p->objects[location->object].path :
			       NULL;
	}
	if (!strcmp(function_at(p, location), "[swapped]"))
		cause.gap = GAP_SWAPPED;
	else if (row->flags & PROFILE_ROW_NO_MAPS)
		cause.gap = GAP_NO_MAPS;
	else if (!cause.gap && !strcmp(function_at(p, location), "[truncated]"))
		cause.gap = GAP_TRUNCATED;
	else if (!cause.gap && !(row->flags & PROFILE_ROW_COPIED))
		cause.gap = KPROF_GAP_NO_COPY;
	else if (in_java &&
		 (cause.gap == KPROF_GAP_LARGE_STACK || cause.gap == KPROF_GAP_SHORT_COPY))
		return (struct cause){ GAP_LARGE_JAVA_STACK, cause.where, cause.count };
	if (file && cause.gap != KPROF_GAP_GENERATED && cause.gap != KPROF_GAP_DEPTH)
		cause.where = file;
	return cause;
}

static const char *cure_for_no_copy(const struct kprof_header *header, bool has_copies)
{
	if (header->call_graph == KPROF_CALL_GRAPH_COPY)
		return "raise --buffer-size, since a buffer was nearly full";
	if (header->call_graph == KPROF_CALL_GRAPH_FP)
		return "record with --call-graph dwarf";
	if (has_copies)
		return "raise --buffer-size, and have a reader from the start (start -o)";
	return "record with --call-graph dwarf, or with a reader from the start (record, start -o)";
}

static const char *explain(struct builder *b, const struct cause *cause, bool has_copies)
{
	const struct kprof_header *header = &b->captures.v[0].header;
	const char *where = cause->where;

	switch (cause->gap) {
	case KPROF_GAP_DEPTH:
		return builder_format(b, "are [truncated] in %s, at %u frames: %s", where,
				      header->max_depth,
				      header->max_depth < KPROF_MAX_DEPTH ?
					      "raise --max-depth" :
					      "kprof keeps no more than that");
	case KPROF_GAP_SHORT_COPY:
		if (header->stack_copy < KPROF_MAX_STACK_COPY)
			return builder_format(
				b,
				"are [truncated] in %s, where the copy of the stack ends: record with --call-graph dwarf,%u",
				where, KPROF_MAX_STACK_COPY);
		__attribute__((fallthrough));
	case KPROF_GAP_LARGE_STACK:
		return builder_format(
			b,
			"are [truncated] in %s, on a stack that is larger than any copy: build it and its callers with -fno-omit-frame-pointer",
			where);
	case GAP_LARGE_JAVA_STACK:
		return builder_format(
			b,
			"are [truncated] in the Java frames of %s, where the copy of the stack ends: %s",
			where,
			header->stack_copy < KPROF_MAX_STACK_COPY ?
				"record with --call-graph dwarf,65536, which holds some 600 of them" :
				"kprof copies no more than that");
	case KPROF_GAP_NO_COPY:
		return builder_format(b, "had only frame pointers to go by, which end in %s: %s",
				      where, cure_for_no_copy(header, has_copies));
	case KPROF_GAP_NO_RULE:
		return builder_format(
			b,
			"are [broken] in %s, which has no unwind table there, and whose instructions do not show the caller: give its assembly .cfi directives, or compile it with -fasynchronous-unwind-tables",
			where);
	case KPROF_GAP_BAD_RULE:
		return builder_format(
			b,
			"are [broken] in %s, whose unwind table leads to no caller: it is wrong there, or the code changes stacks",
			where);
	case KPROF_GAP_NO_FILE:
		return builder_format(
			b,
			"are [broken] in %s, which was gone, changed or unreadable when they were unwound",
			where);
	case KPROF_GAP_GENERATED:
		return builder_format(
			b,
			"are [broken] in code that %s generated, where the frame pointer leads to no caller",
			where);
	case KPROF_GAP_MISSED:
		return builder_format(b, "are of threads of %s whose memory was out of reach",
				      where);
	case GAP_SWAPPED:
		return builder_format(b, "were in swap, in %s", where);
	case GAP_NO_MAPS:
		return "are in mappings that were not known yet";
	case GAP_TRUNCATED:
		return builder_format(b,
				      "are [truncated] in %s, by --max-depth or by the copy's size",
				      where);
	}
	return builder_format(b, "are [broken] in %s, where no caller was found", where);
}

/* These two are no fault of the program's, and are told however few they are. */
static void note_unread_stacks(struct builder *b, uint64_t swapped, uint64_t no_maps)
{
	if (swapped)
		builder_note(
			b, false,
			"%" PRIu64
			" stack%s [swapped]: the outer frames were in swap, and kprof brings no page back in. The time is kept.",
			swapped, swapped == 1 ? " is" : "s are");
	if (no_maps)
		builder_note(
			b, false,
			"%" PRIu64
			" stack%s early because the process's mappings were not known yet: it had just become a target, its mmap_lock was stuck, or kprobes are off. The time is kept.",
			no_maps, no_maps == 1 ? " ends" : "s end");
}

static int compare_causes(const void *a, const void *b)
{
	const struct cause *x = a, *y = b;

	return (x->count < y->count) - (x->count > y->count) ?:
		       (int)(x->gap - y->gap)		     ?:
							       strcmp(x->where, y->where);
}

static void note_causes(struct builder *b, struct cause *causes, size_t count, bool has_copies)
{
	const struct profile *p = &b->profile;
	const char *text = builder_format(b, "Only %" PRIu64 "%% of user stacks are whole.",
					  100 * p->whole_stacks / p->user_stacks);

	qsort(causes, count, sizeof(*causes), compare_causes);
	for (size_t i = 0; i < count; i++) {
		if (i && causes[i].count * MINOR_CAUSE < p->user_stacks - p->whole_stacks)
			break;
		text = builder_format(b, "%s %.0f%% %s.", text,
				      100.0 * causes[i].count / p->user_stacks,
				      explain(b, &causes[i], has_copies));
	}
	builder_note(b, true, "%s", text);
}

void gaps_note(struct builder *b)
{
	const struct profile *p = &b->profile;
	uint64_t swapped = 0, no_maps = 0;
	ARRAY(struct cause) causes = { 0 };
	struct map places = { 0 };
	bool has_copies = false;

	for (const struct profile_row *row = p->rows; row < p->rows + p->nr_rows; row++) {
		struct cause cause;
		size_t index;

		has_copies |= row->flags & PROFILE_ROW_COPIED;
		if ((row->flags & (PROFILE_ROW_USER | PROFILE_ROW_WHOLE)) != PROFILE_ROW_USER)
			continue;
		cause = cause_of(p, row);
		swapped += cause.gap == GAP_SWAPPED ? cause.count : 0;
		no_maps += cause.gap == GAP_NO_MAPS ? cause.count : 0;
		if (!row_is_in_view(p, row))
			continue;
		/* Equal strings are one pointer. */
		index = map_number(&places, (uint64_t)(uintptr_t)cause.where << 4 | cause.gap) - 1;
		if (index < causes.n)
			causes.v[index].count += cause.count;
		else
			array_add(&causes, cause);
	}
	note_unread_stacks(b, swapped, no_maps);
	if (causes.n && p->whole_stacks < LOW_WHOLE_SHARE * p->user_stacks)
		note_causes(b, causes.v, causes.n, has_copies);
	array_free(&causes);
	map_free(&places);
}
