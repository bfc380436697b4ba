// SPDX-License-Identifier: GPL-2.0-only
/* Notes on code without names: how much of the time is in it, and why. */
#include "profile/builder.h"

#define WARNING_SHARE 0.05
#define MAX_CAUSES    5

struct unnamed_cause {
	const char *text;
	const struct profile_object *object; /* one of those that it explains, or NULL */
	uint64_t weights[2]; /* on CPU and off */
	double share;
	bool is_off_cpu;
};

struct unnamed {
	ARRAY(struct unnamed_cause) causes;
	struct map by_text;
	uint64_t totals[2];
};

const char *unnamed_add_note(struct builder *b, const struct kprof_note *rec)
{
	if (rec->object > b->objects.n - b->stream.object_base)
		return "a note is on an object that it lacks";
	b->objects.v[b->stream.object_base + rec->object - 1].why_unnamed =
		builder_string(b, record_string(&rec->rec, rec->text_offset));
	return NULL;
}

/* NULL for a frame that has a name, or at least an offset in a file that was read. */
static const char *explain(const struct profile *p, const struct profile_location *location)
{
	bool is_unknown = !strcmp(p->lines[location->lines].function, "[unknown]");
	const struct profile_object *object;

	if (location->object == PROFILE_NONE)
		return is_unknown ? "code at addresses that are in no known mapping" : NULL;
	object = &p->objects[location->object];
	if (object->why_unnamed && (is_unknown || location->is_nameless))
		return object->why_unnamed;
	if (!is_unknown)
		return NULL;
	if (object->kind == KPROF_OBJECT_KERNEL)
		return "kernel code that was unloaded before it was named, or that was recorded raw before a reboot";
	return "JIT code that neither its runtime nor a perf map named";
}

/* An index into the causes + 1, or 0. */
static uint32_t cause_of(struct unnamed *all, const struct profile *p,
			 const struct profile_location *location)
{
	const char *text = explain(p, location);
	uint32_t number = text ? map_number(&all->by_text, (uintptr_t)text) : 0;

	if (number > all->causes.n)
		*array_push(&all->causes) = (struct unnamed_cause){
			.text = text,
			.object = location->object == PROFILE_NONE ? NULL :
								     &p->objects[location->object],
		};
	return number;
}

/* A stack counts for its innermost frame without a name. */
static void add_up(struct unnamed *all, const struct builder *b)
{
	const struct profile *p = &b->profile;
	uint32_t *of_location = xcalloc(b->locations.n, sizeof(*of_location));
	uint32_t *of_stack = xcalloc(b->stacks.n, sizeof(*of_stack));

	/* The first stands for a stack that is missing, which has a note of its own. */
	for (size_t i = 1; i < b->locations.n; i++)
		of_location[i] = cause_of(all, p, &p->locations[i]);
	for (size_t i = 1; i < b->stacks.n && all->causes.n; i++)
		of_stack[i] = of_location[p->stacks[i].location] ?: of_stack[p->stacks[i].caller];
	for (const struct profile_row *row = p->rows; row < p->rows + p->nr_rows && all->causes.n;
	     row++) {
		bool waits = row->state != KPROF_STATE_RUNNING;

		if (!row_is_in_view(p, row))
			continue;
		all->totals[waits] += row->weight;
		if (of_stack[row->stack])
			all->causes.v[of_stack[row->stack] - 1].weights[waits] += row->weight;
	}
	free(of_location);
	free(of_stack);
}

static int compare_shares(const void *a, const void *b)
{
	const struct unnamed_cause *x = a, *y = b;

	return (x->share < y->share) - (x->share > y->share) ?: strcmp(x->text, y->text);
}

static const char *advice_for(struct builder *b, const struct profile_object *object)
{
	const char *const *dirs = b->profile.view->debug_dirs;

	if (!object || !object->why_unnamed || !*object->build_id)
		return "";
	return dirs && *dirs ? builder_format(b, "; no --debug-dir has its build ID, %s",
					      object->build_id) :
			       ": give it to report --debug-dir";
}

void unnamed_make_notes(struct builder *b)
{
	struct unnamed all = { 0 };
	double sum = 0;

	add_up(&all, b);
	for (struct unnamed_cause *c = all.causes.v; c < all.causes.v + all.causes.n; c++) {
		double on = (double)c->weights[0] / MAX(all.totals[0], 1);
		double off = (double)c->weights[1] / MAX(all.totals[1], 1);

		c->is_off_cpu = off > on;
		c->share = MAX(on, off);
		sum += c->share;
	}
	if (all.causes.n)
		qsort(all.causes.v, all.causes.n, sizeof(*all.causes.v), compare_shares);
	for (size_t i = 0; i < MIN(all.causes.n, MAX_CAUSES) && all.causes.v[i].share; i++) {
		const struct unnamed_cause *c = &all.causes.v[i];
		bool warns = c->share >= WARNING_SHARE || (!i && sum >= WARNING_SHARE);

		if (warns || (c->object && c->object->why_unnamed))
			builder_note(b, warns,
				     "%s of the time %s CPU has frames without names, in %s%s.",
				     c->share < 0.01 ? "Under 1%" :
						       builder_format(b, "%.0f%%", 100 * c->share),
				     c->is_off_cpu ? "off" : "on", c->text,
				     advice_for(b, c->object));
	}
	array_free(&all.causes);
	map_free(&all.by_text);
}
