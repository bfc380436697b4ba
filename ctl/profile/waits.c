// SPDX-License-Identifier: GPL-2.0-only
/* Single waits: joins the parts that checkpoints split, and lists each wait with its shares. */
#include "profile/builder.h"
#include "profile/order.h"

static uint64_t start_of(const struct kprof_resolved_wait *rec)
{
	return rec->site.time - MIN(rec->length, rec->site.time);
}

static uint64_t woken_of(const struct kprof_resolved_wait *rec)
{
	return MAX(start_of(rec), rec->site.time - MIN(rec->delay, rec->site.time));
}

/* Format 1 does not say when a wait began, but a part starts where the open one before it ended. */
static uint64_t began_of(const struct builder *b, const struct kprof_resolved_wait *rec)
{
	uint32_t open = rec->age ? 0 : map_get(&b->open_waits, rec->site.tid);
	const struct split_wait *before = open ? &b->splits.v[open - 1] : NULL;

	if (before && before->open && before->end == start_of(rec) &&
	    before->capture == b->stream.capture)
		return before->began;
	return start_of(rec) - MIN(rec->age, start_of(rec));
}

uint32_t waits_join(struct builder *b, const struct kprof_resolved_wait *rec)
{
	struct split_wait key = { began_of(b, rec), rec->site.tid, .capture = b->stream.capture };
	struct split_wait *split;
	bool open = rec->site.rec.flags & KPROF_WAIT_OPEN;
	struct clue clue;
	uint32_t index;

	if (!open && key.began == start_of(rec))
		return 0;
	key.woken = key.began;
	index = table_add_keyed(&b->splits, key, offsetof(struct split_wait, woken));
	split = &b->splits.v[index];
	if (open)
		map_at(&b->open_waits, key.tid)->value = index + 1;
	if (rec->site.time >= split->end) {
		split->end = rec->site.time;
		split->open = open;
	}
	if (woken_of(rec) > start_of(rec))
		split->woken = MAX(split->woken, woken_of(rec));
	clue = reasons_blocked_clue(b, rec);
	split->woken_by = split->woken_by ?: clue.woken_by;
	split->by_irq |= clue.by_irq;
	return index + 1;
}

uint32_t waits_add(struct builder *b, const struct kprof_resolved_wait *rec, uint32_t index,
		   uint32_t task, bool blocked)
{
	struct split_wait *split = index ? &b->splits.v[index - 1] : NULL;
	uint64_t to_realtime = b->stream.to_realtime;
	struct profile_wait wait = {
		.start = (split ? split->began : start_of(rec)) + to_realtime,
		.woken = woken_of(rec) + to_realtime,
		.end = rec->site.time + to_realtime,
		.task = task,
		.row = blocked ? b->pieces.n : PROFILE_NONE,
		.flags = rec->site.rec.flags & KPROF_WAIT_SAMPLED ? PROFILE_WAIT_SAMPLED : 0,
	};

	if (!split || !split->single)
		array_add(&b->single_waits, wait);
	if (!split)
		return b->single_waits.n - 1;
	split->single = split->single ?: b->single_waits.n;
	b->single_waits.v[split->single - 1].flags &= wait.flags;
	/* The latest part has the latest owner. */
	if (blocked && rec->site.time >= split->row_end) {
		split->row_end = rec->site.time;
		b->single_waits.v[split->single - 1].row = wait.row;
	}
	return split->single - 1;
}

/* From all of their parts, those that --time leaves out too. */
static void set_split_times(struct builder *b)
{
	for (const struct split_wait *s = b->splits.v; s < b->splits.v + b->splits.n; s++) {
		struct profile_wait *wait;

		if (!s->single)
			continue;
		wait = &b->single_waits.v[s->single - 1];
		wait->woken = wait->start + (s->woken - s->began);
		wait->end = wait->start + (s->end - s->began);
		wait->flags |= s->open ? PROFILE_WAIT_OPEN : 0;
	}
}

static int compare_reasons(const void *left, const void *right)
{
	const struct profile_share *l = left, *r = right;

	if (l->reason != r->reason)
		return l->reason < r->reason ? -1 : 1;
	return (l->row > r->row) - (l->row < r->row);
}

static int compare_shares(const void *left, const void *right)
{
	const struct profile_share *l = left, *r = right;

	return l->ns != r->ns ? (l->ns < r->ns ? 1 : -1) : compare_reasons(left, right);
}

/* The wait's shares are the last. Leaves one for each reason. */
static void merge_shares(struct builder *b, struct profile_wait *wait)
{
	struct profile_share *shares = b->shares.v + wait->shares;
	size_t count = b->shares.n - wait->shares, kept = 0;

	wait->nr_shares = count;
	if (count < 2)
		return;
	qsort(shares, count, sizeof(*shares), compare_reasons);
	for (size_t i = 0; i < count; i++) {
		if (kept && shares[kept - 1].reason == shares[i].reason)
			shares[kept - 1].ns += shares[i].ns;
		else
			shares[kept++] = shares[i];
	}
	qsort(shares, kept, sizeof(*shares), compare_shares);
	wait->nr_shares = kept;
	b->shares.n = wait->shares + kept;
}

static void add_piece(struct builder *b, struct profile_wait *wait, const struct wait_piece *piece)
{
	const struct profile_row *row = &b->rows.v[piece->row];

	if (row->state == KPROF_STATE_RUNNABLE) {
		wait->runnable_ns += piece->ns;
		array_add(&b->shares,
			  ((struct profile_share){ piece->ns, piece->row, row->reason }));
	} else {
		wait->blocked_ns += piece->ns;
		wait->row = wait->row == PROFILE_NONE ? piece->row : wait->row;
	}
}

/* Returns whether the filters have left any of it. */
static bool finish_wait(struct builder *b, struct profile_wait *wait)
{
	merge_shares(b, wait);
	if (!wait->blocked_ns && !wait->nr_shares)
		return false;
	if (!wait->blocked_ns)
		wait->row = b->shares.v[wait->shares].row;
	wait->reason = b->rows.v[wait->row].reason;
	wait->flags |= b->reasons.v[wait->reason].timed ? PROFILE_WAIT_TIMED : 0;
	return true;
}

static int compare_starts(const void *left, const void *right)
{
	const struct profile_wait *l = left, *r = right;

	if (l->start != r->start)
		return l->start < r->start ? -1 : 1;
	return (l->task > r->task) - (l->task < r->task);
}

void waits_finish(struct builder *b)
{
	uint32_t *keys, *order;
	size_t next = 0, kept = 0;

	if (!b->pieces.n)
		return;
	set_split_times(b);
	keys = xcalloc(b->pieces.n, sizeof(*keys));
	for (size_t i = 0; i < b->pieces.n; i++)
		keys[i] = b->pieces.v[i].wait;
	order = order_by_key(keys, b->pieces.n, b->single_waits.n);
	free(keys);

	for (size_t i = 0; i < b->single_waits.n; i++) {
		struct profile_wait wait = b->single_waits.v[i];

		wait.row = wait.row == PROFILE_NONE ? PROFILE_NONE : b->pieces.v[wait.row].row;
		wait.shares = b->shares.n;
		for (; next < b->pieces.n && b->pieces.v[order[next]].wait == i; next++)
			if (b->pieces.v[order[next]].row != PROFILE_NONE)
				add_piece(b, &wait, &b->pieces.v[order[next]]);
		if (finish_wait(b, &wait))
			b->single_waits.v[kept++] = wait;
	}
	free(order);
	array_free(&b->pieces);
	b->single_waits.n = kept;
	qsort(b->single_waits.v, kept, sizeof(*b->single_waits.v), compare_starts);
}

const struct profile_reason *profile_wait_reason(const struct profile *p,
						 const struct profile_wait *wait)
{
	const struct profile_share *share = wait->nr_shares ? &p->shares[wait->shares] : NULL;

	return &p->reasons[share && share->ns > wait->blocked_ns ? share->reason : wait->reason];
}
