// SPDX-License-Identifier: GPL-2.0-only
/* A tree of ranges that do not overlap, each with its history. Ranges that were split share one. */
#include <search.h>

#include "symbols/jit_code.h"

/* The allocator's share, and for a range the tree's node too. */
#define OVERHEAD       16
#define RANGE_OVERHEAD 48
/* A lookup that has to go further back is unsure. */
#define MAX_HISTORY 4096

struct listing {
	struct listing *older;
	struct jit_function *function;
	uint64_t start, version;
	struct jit_span span;
	size_t refs;
};

struct jit_range {
	uint64_t first, last;
	struct listing *newest;
};

struct jit_function *jit_function_new(const char *name, struct jit_details *details)
{
	struct jit_function *function = xmalloc(sizeof(*function) + strlen(name) + 1);

	*function = (struct jit_function){ .details = details };
	memcpy(function->name, name, strlen(name) + 1);
	return function;
}

void jit_details_free(struct jit_details *details)
{
	if (!details)
		return;
	blob_free(&details->lines);
	cfi_free(&details->unwind);
	free(details);
}

static size_t function_bytes(const struct jit_function *function)
{
	const struct jit_details *more = function->details;

	return sizeof(*function) + strlen(function->name) + OVERHEAD +
	       (more ? sizeof(*more) + more->lines.size + cfi_bytes(&more->unwind) : 0);
}

static struct listing *hold(struct listing *listing)
{
	if (listing)
		listing->refs++;
	return listing;
}

static void release(struct jit_code *code, struct listing *listing)
{
	while (listing && !--listing->refs) {
		struct jit_function *function = listing->function;
		struct listing *older = listing->older;

		if (function && !--function->refs) {
			code->bytes -= function_bytes(function);
			jit_details_free(function->details);
			free(function);
		}
		code->bytes -= sizeof(*listing) + OVERHEAD;
		free(listing);
		listing = older;
	}
}

static bool differ(const struct jit_function *a, const struct jit_function *b)
{
	return a && b && a != b && strcmp(a->name, b->name);
}

/* A copy of the model on top of a history. Listings with one span have no order, and merge. */
static struct listing *push(struct jit_code *code, const struct listing *model,
			    struct listing *older)
{
	struct listing *listing = xmemdup(model, sizeof(*model));

	code->has_reuse |= older && differ(model->function, older->function);
	if (older && older->span.earliest == model->span.earliest &&
	    older->span.latest == model->span.latest) {
		listing->span.is_blind |= older->span.is_blind ||
					  differ(model->function, older->function);
		older = older->older;
	}
	listing->older = hold(older);
	listing->refs = 1;
	code->bytes += sizeof(*listing) + OVERHEAD;
	if (model->function && !model->function->refs++)
		code->bytes += function_bytes(model->function);
	return listing;
}

/* A search finds a range that overlaps the key. */
static int compare_ranges(const void *a, const void *b)
{
	const struct jit_range *x = a, *y = b;

	return (x->first > y->last) - (x->last < y->first);
}

static struct jit_range *find_overlap(const struct jit_code *code, uint64_t first, uint64_t last)
{
	struct jit_range key = { first, last, NULL };
	struct jit_range **node = tfind(&key, &code->tree, compare_ranges);

	return node ? *node : NULL;
}

/* Takes over the reference. */
static void insert(struct jit_code *code, uint64_t first, uint64_t last, struct listing *newest)
{
	struct jit_range *range = xmemdup(&(struct jit_range){ first, last, newest },
					  sizeof(*range));

	if (!tsearch(range, &code->tree, compare_ranges))
		abort();
	code->bytes += sizeof(*range) + RANGE_OVERHEAD;
}

/* Sees that no range holds both this address and the one before. */
static void split_at(struct jit_code *code, uint64_t addr)
{
	struct jit_range *range = find_overlap(code, addr, addr);
	uint64_t last;

	if (!range || range->first == addr)
		return;
	last = range->last;
	range->last = addr - 1;
	insert(code, addr, last, hold(range->newest));
}

static void update(struct jit_code *code, struct jit_range *range, const struct listing *model)
{
	struct listing *older = range->newest;

	range->newest = push(code, model, older);
	release(code, older);
}

void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size,
		  struct jit_function *function, struct jit_span span)
{
	struct listing model = { NULL, function, start, ++code->version, span, 0 };
	struct jit_range part = { start, start + (size - 1), NULL };
	ARRAY(struct jit_range) left = { 0 };

	if (!find_overlap(code, part.first, part.last)) {
		insert(code, part.first, part.last, push(code, &model, NULL));
		return;
	}
	split_at(code, part.first);
	split_at(code, part.last + 1);
	array_add(&left, part);
	while (left.n) {
		struct jit_range *range;

		part = left.v[--left.n];
		range = find_overlap(code, part.first, part.last);
		if (!range) {
			insert(code, part.first, part.last, push(code, &model, NULL));
			continue;
		}
		update(code, range, &model);
		if (range->first > part.first)
			array_add(&left,
				  ((struct jit_range){ part.first, range->first - 1, NULL }));
		if (range->last < part.last)
			array_add(&left, ((struct jit_range){ range->last + 1, part.last, NULL }));
	}
	array_free(&left);
}

void jit_code_move(struct jit_code *code, uint64_t from, uint64_t to, uint64_t size,
		   struct jit_span span)
{
	struct jit_range *range = find_overlap(code, from, from);
	struct listing *moved = range && range->newest->start == from ? hold(range->newest) : NULL;

	jit_code_add(code, from, size, NULL, span);
	jit_code_add(code, to, size, moved ? moved->function : NULL, span);
	release(code, moved);
}

struct visit {
	struct jit_code *code;
	void (*fn)(struct visit *visit, struct jit_range *range);
	struct listing model;
};

static void visit_node(const void *node, VISIT order, void *ctx)
{
	struct visit *visit = ctx;

	if (order == postorder || order == leaf)
		visit->fn(visit, *(struct jit_range *const *)node);
}

static void end_range(struct visit *visit, struct jit_range *range)
{
	if (range->newest->function || visit->model.span.is_blind)
		update(visit->code, range, &visit->model);
}

void jit_code_end_all(struct jit_code *code, struct jit_span span)
{
	struct visit visit = { code, end_range, { .version = ++code->version, .span = span } };

	twalk_r(code->tree, visit_node, &visit);
}

static void shorten_history(struct visit *visit, struct jit_range *range)
{
	struct listing *listing = range->newest;

	while (listing && listing->span.latest > visit->model.span.latest)
		listing = listing->older;
	if (!listing || !listing->older)
		return;
	release(visit->code, listing->older);
	listing->older = NULL;
	listing->span.earliest = 0;
	listing->span.is_blind = true;
}

void jit_code_forget(struct jit_code *code, uint64_t time)
{
	struct visit visit = { code, shorten_history, { .span.latest = time } };

	twalk_r(code->tree, visit_node, &visit);
}

static void release_range(struct visit *visit, struct jit_range *range)
{
	release(visit->code, range->newest);
}

void jit_code_free(struct jit_code *code)
{
	twalk_r(code->tree, visit_node, &(struct visit){ .code = code, .fn = release_range });
	tdestroy(code->tree, free);
	*code = (struct jit_code){ .version = code->version + 1 };
}

struct jit_match jit_code_find(const struct jit_code *code, uint64_t addr, uint64_t first,
			       uint64_t last)
{
	const struct jit_range *range = find_overlap(code, addr, addr);
	const struct listing *at = range ? range->newest : NULL, *found = NULL, *next = NULL;
	struct jit_match match = { JIT_UNSURE, .is_settled = !at || at->span.latest <= first };
	bool next_is_unsure = false;

	for (size_t depth = 0; at; at = at->older) {
		bool was_listed = at->span.latest <= first;

		if (++depth > MAX_HISTORY)
			return match;
		if (!was_listed && at->span.earliest >= last) {
			if (!at->function)
				continue;
			next_is_unsure = at->span.is_blind ||
					 (next && next->span.latest == at->span.latest &&
					  differ(next->function, at->function));
			next = at;
			continue;
		}
		if ((!was_listed && (at->span.is_blind || !at->function)) ||
		    (found && differ(found->function, at->function)))
			return match;
		if (!found && at->function)
			found = at;
		if (was_listed)
			break;
	}
	/* A map may be written long after the code first ran. */
	if (!found && next && !next->span.is_exact) {
		if (next_is_unsure)
			return match;
		found = next;
	}
	match.verdict = found ? JIT_NAMED : JIT_UNLISTED;
	match.function = found ? found->function : NULL;
	match.start = found ? found->start : addr;
	return match;
}

bool jit_code_was_revised(const struct jit_code *code, uint64_t addr, uint64_t version,
			  uint64_t time)
{
	const struct jit_range *range = find_overlap(code, addr, addr);

	for (const struct listing *at = range ? range->newest : NULL; at && at->version > version;
	     at = at->older)
		if (at->span.earliest < time)
			return true;
	return false;
}
