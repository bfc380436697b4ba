// SPDX-License-Identifier: GPL-2.0-only
#include "profile/changes.h"
#include "profile/tree.h"

struct comparison {
	struct profile_changes *changes;
	const struct profile *before, *after;
	unsigned int unnamed; /* a bit for each cause that one side has with no object at all */
	struct map objects, cgroups; /* by name and cause, the index + 1 */
};

/* Without its waits, a side knows no causes. */
static bool is_compared(const struct comparison *c, unsigned int cause)
{
	unsigned int wanted = c->after->view->causes;

	return (!wanted || wanted & 1U << cause) &&
	       profile_has_mode(c->before, PROFILE_MODE_OFFCPU) &&
	       profile_has_mode(c->after, PROFILE_MODE_OFFCPU);
}

static unsigned int unnamed_causes(const struct profile *p)
{
	unsigned int seen = 0, named = 0;

	for (size_t i = 0; i < p->nr_cause_totals; i++) {
		seen |= 1U << p->cause_totals[i].cause;
		named |= (unsigned int)!!*p->cause_totals[i].object << p->cause_totals[i].cause;
	}
	return seen & ~named;
}

/* How much of an object's name another run would have too: not an address, an inode or a port. */
static size_t lasting_length(const char *object, bool is_client)
{
	const char *port = strrchr(object, ':');

	if (!strncmp(object, "0x", strlen("0x")) || !strncmp(object, "pipe:[", strlen("pipe:[")))
		return 0;
	return is_client && port && !strncmp(object, "tcp ", strlen("tcp ")) ?
		       (size_t)(port - object) :
		       strlen(object);
}

static void add_time(struct profile_change *change, bool is_after, uint64_t ns)
{
	*(is_after ? &change->after : &change->before) += ns;
}

static void add_objects(struct comparison *c, const struct profile *p, bool is_after)
{
	struct profile_changes *to = c->changes;
	struct map clients = { 0 };

	for (const struct profile_reason *r = p->reasons; r < p->reasons + p->nr_reasons; r++)
		if (r->inbound && r->call != KPROF_CALL_ACCEPT)
			map_at(&clients, (uintptr_t)r->object);

	for (size_t i = 0; i < p->nr_cause_totals; i++) {
		const struct profile_cause_total *total = &p->cause_totals[i];
		size_t length = lasting_length(total->object,
					       map_find(&clients, (uintptr_t)total->object));
		uint64_t name = intern_bytes(&to->names, total->object,
					     c->unnamed & 1U << total->cause ? 0 : length);
		size_t number;

		if (!is_compared(c, total->cause))
			continue;
		number = map_number(&c->objects, name << 8 | total->cause);
		if (number > to->objects.n)
			*array_push(&to->objects) = (struct profile_change){
				intern_get(&to->names, name), .cause = total->cause
			};
		add_time(&to->objects.v[number - 1], is_after, total->ns);
	}
	map_free(&clients);
}

static void add_throttled(struct comparison *c, const struct profile *p, bool is_after)
{
	struct profile_changes *to = c->changes;

	for (const struct profile_cgroup *g = p->cgroups; g < p->cgroups + p->nr_cgroups; g++) {
		size_t number;

		if (!g->listed || !g->throttled_ns)
			continue;
		number = map_number(&c->cgroups, intern(&to->names, g->path));
		if (number > to->throttled.n)
			*array_push(&to->throttled) =
				(struct profile_change){ g->path, .cause = PROFILE_CAUSE_QUOTA };
		add_time(&to->throttled.v[number - 1], is_after, g->throttled_ns);
	}
}

static int compare_growth(const void *left, const void *right)
{
	const struct profile_change *l = left, *r = right;
	int64_t x = l->after - l->before, y = r->after - r->before;

	return (x < y) - (x > y) ?: (int)l->cause - (int)r->cause ?: strcmp(l->name, r->name);
}

static void scale_and_sort(const struct comparison *c, struct profile_change *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		list[i].before = profile_diff_scale(c->before, c->after, list[i].before);
	if (count)
		qsort(list, count, sizeof(*list), compare_growth);
}

void profile_changes_find(struct profile_changes *changes, const struct profile *before,
			  const struct profile *after)
{
	struct comparison c = { changes, before, after,
				.unnamed = unnamed_causes(before) | unnamed_causes(after) };

	memset(changes, 0, sizeof(*changes));
	for (unsigned int cause = PROFILE_CAUSE_RUNNING + 1; cause < PROFILE_NR_CAUSES; cause++)
		if (is_compared(&c, cause) && (before->cause_ns[cause] || after->cause_ns[cause]))
			*array_push(&changes->causes) =
				(struct profile_change){ profile_cause_name(cause), cause,
							 before->cause_ns[cause],
							 after->cause_ns[cause] };
	add_objects(&c, before, false);
	add_objects(&c, after, true);
	add_throttled(&c, before, false);
	add_throttled(&c, after, true);

	scale_and_sort(&c, changes->causes.v, changes->causes.n);
	scale_and_sort(&c, changes->objects.v, changes->objects.n);
	scale_and_sort(&c, changes->throttled.v, changes->throttled.n);
	map_free(&c.objects);
	map_free(&c.cgroups);
}

void profile_changes_free(struct profile_changes *changes)
{
	array_free(&changes->causes);
	array_free(&changes->objects);
	array_free(&changes->throttled);
	intern_free(&changes->names);
}
