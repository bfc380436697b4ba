// SPDX-License-Identifier: GPL-2.0-only
/* A wait's facts become clues as they are read, and reasons once the stacks have names. */
#include <inttypes.h>
#include <limits.h>

#include "profile/builder.h"

/* Where glibc has the futexes of an rwlock. A condition's two also share eight bytes. */
#define RWLOCK_FUTEXES 8

static uint32_t add_reason(struct builder *b, struct profile_reason reason)
{
	return table_add_keyed(&b->reasons, reason,
			       offsetof(struct profile_reason, timed) + sizeof(reason.timed));
}

static struct profile_reason bare_reason(struct builder *b, enum profile_cause cause)
{
	return (struct profile_reason){ .object = builder_string(b, ""),
					.culprit = PROFILE_NONE,
					.cause = cause,
					.resource = PROFILE_NO_RESOURCE };
}

void reasons_init(struct builder *b)
{
	table_add(&b->clues, (struct clue){ 0 });
	add_reason(b, bare_reason(b, PROFILE_CAUSE_RUNNING));
}

void reasons_add_resource(struct builder *b, const struct kprof_resource *rec)
{
	struct clue clue = { .resource = MIN(rec->kind, KPROF_RESOURCE_ANON) + 1,
			     .inbound = rec->rec.flags & KPROF_RESOURCE_INBOUND };
	uint32_t index;

	if (rec->name_offset && b->profile.keep & PROFILE_KEEP_OBJECT)
		clue.name = builder_string(b, record_string(&rec->rec, rec->name_offset));
	index = table_add(&b->clues, clue);
	map_at(&b->stream.resources, rec->id)->value = index;
}

static void set_symbol(struct builder *b, struct clue *clue, const char *text)
{
	const char *plus = strrchr(text, '+');
	bool has_offset = plus && !strncmp(plus, "+0x", 3);

	clue->symbol = builder_format(b, "%.*s", (int)(has_offset ? plus - text : INT_MAX), text);
	clue->offset = has_offset ? strtoul(plus + 1, NULL, 16) : 0;
}

const char *reasons_add_facts(struct builder *b, const struct kprof_facts *rec)
{
	struct stream *s = &b->stream;
	struct clue clue = b->clues.v[map_get(&s->resources, rec->resource)];

	if (rec->id != s->facts.n + 1)
		return "the facts of a wait are out of sequence";
	clue.call = rec->call;
	clue.lock_kind = rec->lock_kind;
	if (b->profile.keep & PROFILE_KEEP_OBJECT) {
		clue.lock = rec->lock;
		if (rec->symbol_offset)
			set_symbol(b, &clue, record_string(&rec->rec, rec->symbol_offset));
	}
	if (b->profile.keep & PROFILE_KEEP_CULPRIT) {
		clue.owner = tasks_party(b, rec->owner);
		clue.woken_by = tasks_party(b, rec->woken_by);
	}
	array_add(&s->facts, clue);
	return NULL;
}

struct clue reasons_blocked_clue(struct builder *b, const struct kprof_resolved_wait *rec)
{
	struct clue clue = { 0 };

	if (rec->facts > b->stream.facts.n)
		b->undescribed++;
	else if (rec->facts)
		clue = b->stream.facts.v[rec->facts - 1];
	clue.memstall = rec->site.rec.flags & (KPROF_WAIT_MEMSTALL | KPROF_WAIT_REFAULT);
	clue.by_irq = rec->site.rec.flags & KPROF_WAIT_BY_IRQ;
	return clue;
}

/* The first components of a path, or NULL if it has too few. */
static const char *ancestor_of(struct builder *b, const char *path, unsigned int level)
{
	const char *end = path;

	for (; level; level--) {
		if (*end != '/' || !end[1])
			return NULL;
		end = strchrnul(end + 1, '/');
	}
	return *end ? builder_format(b, "%.*s", (int)(end - path), path) : path;
}

struct clue reasons_share_clue(struct builder *b, uint32_t task,
			       const struct kprof_resolved_share *share)
{
	struct clue clue = { .share = share->kind <= KPROF_SHARE_WAKEUP ? share->kind : 0 };
	uint32_t holder = share->kind == KPROF_SHARE_CPU ? tasks_party(b, share->task) : 0;

	if (b->profile.keep & PROFILE_KEEP_CULPRIT)
		clue.owner = holder;
	if (!(b->profile.keep & PROFILE_KEEP_OBJECT))
		return clue;
	if (holder)
		clue.name = b->cgroups.v[b->tasks.v[holder - 1].cgroup].path;
	else if (share->kind == KPROF_SHARE_QUOTA && share->level)
		clue.name = ancestor_of(b, b->cgroups.v[b->tasks.v[task].cgroup].path,
					share->level);
	if (clue.name && *clue.name != '/')
		clue.name = NULL;
	return clue;
}

static void blame(struct profile_reason *reason, uint32_t party, enum profile_role role)
{
	if (party && !reason->role) {
		reason->culprit = party - 1;
		reason->role = role;
	}
}

static struct profile_reason share_reason(struct builder *b, const struct clue *clue)
{
	struct profile_reason reason = bare_reason(b, PROFILE_CAUSE_CPU);

	if (clue->share == KPROF_SHARE_QUOTA)
		reason.cause = PROFILE_CAUSE_QUOTA;
	else if (clue->share == KPROF_SHARE_WAKEUP)
		reason.cause = PROFILE_CAUSE_WAKEUP;
	if (clue->share) {
		reason.object = clue->name ?: reason.object;
		blame(&reason, clue->owner, PROFILE_ROLE_CPU);
	}
	return reason;
}

/* An rwlock and a condition have two futexes each, and must have one name. */
static const char *lock_name(struct builder *b, const struct clue *clue, enum primitive primitive)
{
	uint64_t back = 0;

	if (primitive == PRIMITIVE_RWLOCK || primitive == PRIMITIVE_TIMED_RWLOCK)
		back = clue->lock % 8 + RWLOCK_FUTEXES;
	else if (primitive == PRIMITIVE_CONDITION || primitive == PRIMITIVE_CONDITION_LOCK)
		back = clue->lock % 8;
	if (!clue->symbol)
		return builder_format(b, "0x%" PRIx64, clue->lock - back);
	if (clue->offset <= back)
		return clue->symbol;
	return builder_format(b, "%s+0x%" PRIx64, clue->symbol, clue->offset - back);
}

/* A read of a socket can wait for a disk, if its buffer faults. The socket is no object then. */
static bool resource_fits(const struct clue *clue, enum profile_cause cause)
{
	if (cause == PROFILE_CAUSE_STORAGE)
		return clue->resource - 1 == KPROF_RESOURCE_FILE ||
		       clue->resource - 1 == KPROF_RESOURCE_DISK;
	if (cause == PROFILE_CAUSE_LOCK)
		return clue->resource && clue->call == KPROF_CALL_FILE_LOCK &&
		       clue->lock_kind != KPROF_LOCK_KERNEL;
	return clue->resource && cause != PROFILE_CAUSE_MEMORY && cause != PROFILE_CAUSE_STOPPED;
}

static struct profile_reason blocked_reason(struct builder *b, const struct clue *clue,
					    struct cause_verdict v)
{
	const struct split_wait *split = clue->split ? &b->splits.v[clue->split - 1] : NULL;
	struct profile_reason reason = bare_reason(b, v.cause);
	bool is_lock = v.cause == PROFILE_CAUSE_LOCK;

	reason.call = v.call;
	reason.timed = is_lock &&
		       (v.primitive == PRIMITIVE_TIMED_MUTEX ||
			v.primitive == PRIMITIVE_TIMED_RWLOCK || v.primitive == PRIMITIVE_UNNAMED);
	if (resource_fits(clue, v.cause)) {
		reason.object = clue->name ?: reason.object;
		reason.resource = clue->resource - 1;
		reason.inbound = clue->inbound;
	} else if (clue->lock && (is_lock || v.cause == PROFILE_CAUSE_EVENT)) {
		reason.object = lock_name(b, clue, v.primitive);
	}

	blame(&reason, is_lock && v.owned ? clue->owner : 0, PROFILE_ROLE_OWNER);
	blame(&reason, clue->woken_by, PROFILE_ROLE_WAKER);
	blame(&reason, split ? split->woken_by : 0, PROFILE_ROLE_WAKER);
	if (!reason.role && (clue->by_irq || (split && split->by_irq)))
		reason.role = PROFILE_ROLE_INTERRUPT;
	return reason;
}

/* Format 1 has no facts, but with --wakers it tells who ended a wait. */
static uint32_t with_waker(struct builder *b, uint32_t index, const struct profile_waker *waker)
{
	struct profile_reason reason = b->reasons.v[index];

	if (reason.role)
		return index;
	reason.culprit = waker->task;
	reason.role = waker->task == PROFILE_NONE ? PROFILE_ROLE_INTERRUPT : PROFILE_ROLE_WAKER;
	return add_reason(b, reason);
}

static uint32_t reason_of_wait(struct builder *b, struct cause_finder *finder, struct map *known,
			       const struct profile_row *row)
{
	const struct clue *clue = &b->clues.v[row->reason];
	bool blocked = row->state != KPROF_STATE_RUNNABLE;
	union {
		struct cause_verdict v;
		uint32_t packed;
	} found = { .packed = 0 };
	struct map_entry *entry;

	if (row->flags & PROFILE_ROW_LOST)
		return add_reason(b, bare_reason(b, cause_of_state(row->state)));
	if (blocked)
		found.v = cause_find(finder, clue, row->stack, row->state);
	entry = map_at(known, (uint64_t)row->reason << 32 | found.packed);
	if (!entry->value)
		entry->value = add_reason(b, blocked ? blocked_reason(b, clue, found.v) :
						       share_reason(b, clue));
	if (row->waker != PROFILE_NONE && b->profile.keep & PROFILE_KEEP_CULPRIT)
		return with_waker(b, entry->value, &b->wakers.v[row->waker]);
	return entry->value;
}

void reasons_make(struct builder *b)
{
	struct map known = { 0 }; /* a clue and a verdict, to their reason */
	struct cause_finder finder;

	cause_finder_init(&finder, &b->profile);
	for (struct profile_row *row = b->rows.v; row < b->rows.v + b->rows.n; row++) {
		if (row->state != KPROF_STATE_RUNNING)
			row->reason = reason_of_wait(b, &finder, &known, row);
		else if (cause_is_reclaim(&finder, row->stack))
			row->flags |= PROFILE_ROW_RECLAIM;
	}
	cause_finder_free(&finder);
	map_free(&known);
	table_free(&b->clues);
	table_seal(&b->reasons);
}
