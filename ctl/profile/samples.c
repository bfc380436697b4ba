// SPDX-License-Identifier: GPL-2.0-only
/* Samples, waits, their wakers and lost time become rows and moments. */
#include "profile/builder.h"

/* Finding a row costs two cache misses. Batching overlaps them; otherwise they dominate a load. */
static void flush_batch(struct builder *b)
{
	const size_t key_size = offsetof(struct profile_row, root);

	table_prefetch(&b->rows.index, b->rows.v, b->batch, b->nr_batched, sizeof(*b->batch),
		       key_size);
	for (size_t i = 0; i < b->nr_batched; i++) {
		const struct profile_row *part = &b->batch[i];
		size_t known = b->rows.n;
		uint32_t row = table_add_keyed(&b->rows, *part, key_size);

		if (row < known) {
			b->rows.v[row].weight += part->weight;
			b->rows.v[row].sampled += part->sampled;
			b->rows.v[row].count += part->count;
		}
		if (b->batch_pieces[i] != PROFILE_NONE)
			b->pieces.v[b->batch_pieces[i]].row = row;
		if (b->moments.n)
			b->moments.v[b->moments.n - b->nr_batched + i].row = row;
	}
	b->nr_batched = 0;
}

/* Adds part's weights to the row with its key. wait is a single wait, or PROFILE_NONE. */
static void add_to_row(struct builder *b, const struct profile_row *part, struct span span,
		       uint32_t wait)
{
	struct profile_moment moment = {
		.time = span.start + b->stream.to_realtime,
		.length = span.end - span.start,
		.weight = part->weight,
	};

	b->batch_pieces[b->nr_batched] = wait == PROFILE_NONE ? PROFILE_NONE : b->pieces.n;
	b->batch[b->nr_batched++] = *part;
	if (wait != PROFILE_NONE)
		array_add(&b->pieces, ((struct wait_piece){ .ns = part->weight, .wait = wait }));
	if (b->profile.keep & PROFILE_KEEP_TIMELINE)
		array_add(&b->moments, moment);
	if (b->nr_batched == TABLE_BATCH)
		flush_batch(b);
}

static struct profile_row blank_row(uint32_t task, uint32_t stack)
{
	return (struct profile_row){
		.task = task,
		.stack = stack,
		.cpu = PROFILE_NONE,
		.waker = PROFILE_NONE,
		.access = PROFILE_NONE,
		.policy = PROFILE_NO_POLICY,
	};
}

/* Fills in the row's key. Returns the sample's task, or PROFILE_NONE if it is filtered out. */
static uint32_t site_row(struct builder *b, const struct kprof_site *site, struct profile_row *row)
{
	const struct stream_task *task = tasks_find(b, site->task, site->tid);

	if (!task->shown ||
	    (b->profile.view->nr_filters && !filter_cpu(b, site->cpu, site->policy)))
		return PROFILE_NONE;
	*row = blank_row(task->row_task, code_stack(b, site->stack));
	if (b->profile.keep & PROFILE_KEEP_CPU)
		row->cpu = site->cpu;
	if (b->profile.keep & PROFILE_KEEP_POLICY)
		row->policy = site->policy;
	if (site->flags & KPROF_SITE_USER)
		row->flags = PROFILE_ROW_USER |
			     (site->flags & KPROF_SITE_WHOLE ? PROFILE_ROW_WHOLE : 0) |
			     (site->flags & KPROF_SITE_COPIED ? PROFILE_ROW_COPIED : 0) |
			     (site->flags & KPROF_SITE_NO_MAPS ? PROFILE_ROW_NO_MAPS : 0);
	return task->task;
}

void samples_add_sample(struct builder *b, const struct kprof_resolved_sample *rec)
{
	const struct kprof_site *site = &rec->site;
	struct span span = { site->time, site->time };
	const struct stream *s = &b->stream;
	struct profile_row row;
	uint32_t task;

	if (site->event >= s->header.nr_events) {
		b->undescribed++;
		return;
	}
	if (b->profile.view->min_wait || !stream_clip(s, &span, 1))
		return;
	task = site_row(b, site, &row);
	if (task == PROFILE_NONE)
		return;
	row.event = s->events[site->event];
	if (b->profile.keep & PROFILE_KEEP_ACCESS && site->rec.size >= sizeof(*rec)) {
		struct profile_access access = { rec->addr, rec->data_src, rec->code_page_size };

		if (access.addr || access.data_src || access.code_page_size)
			row.access = table_add(&b->accesses, access);
	}
	if (site->rec.flags & KPROF_SAMPLE_MEMSTALL)
		row.flags |= PROFILE_ROW_RECLAIM;
	row.weight = rec->period;
	row.count = 1;
	add_to_row(b, &row, span, PROFILE_NONE);
	totals_add_sample(b, task, span, KPROF_STATE_RUNNING,
			  site->event == s->clock ? rec->period : 0);
}

/* A wait's record on its way into rows. Index 0 is the blocked part, and 1 the runnable one. */
struct wait_parts {
	const struct kprof_resolved_wait *rec;
	struct span span[2];
	uint64_t ns[2];
	uint8_t state[2];
	uint32_t task;
	uint32_t split, single;
	struct profile_row row;
};

/* Returns whether the view has any of it. */
static bool clip_wait(struct builder *b, struct wait_parts *w)
{
	const struct kprof_resolved_wait *rec = w->rec;
	uint64_t end = rec->site.time, length = MIN(rec->length, end);
	uint64_t woken = end - MIN(rec->delay, length);

	if (!w->split && length < b->profile.view->min_wait)
		return false;
	w->span[0] = (struct span){ end - length, woken };
	w->span[1] = (struct span){ woken, end };
	w->ns[0] = stream_clip(&b->stream, &w->span[0], rec->blocked_ns);
	w->ns[1] = stream_clip(&b->stream, &w->span[1], rec->runnable_ns);
	w->state[0] = MAX(rec->site.state, KPROF_STATE_RUNNABLE);
	w->state[1] = KPROF_STATE_RUNNABLE;
	w->task = w->ns[0] || w->ns[1] ? site_row(b, &rec->site, &w->row) : PROFILE_NONE;
	return w->task != PROFILE_NONE;
}

static void add_piece(struct builder *b, struct wait_parts *w, struct clue clue, struct span span,
		      uint64_t ns)
{
	static const struct clue none;

	if (b->profile.view->min_wait)
		clue.split = w->split;
	w->row.reason = memcmp(&clue, &none, sizeof(clue)) ? table_add(&b->clues, clue) : 0;
	w->row.weight = ns;
	w->row.sampled = w->rec->site.rec.flags & KPROF_WAIT_SAMPLED ? ns : 0;
	add_to_row(b, &w->row, span, w->single);
	w->row.count = 0;
}

/* When each share had its turn is not known, so they are laid end to end. */
static void add_shares(struct builder *b, struct wait_parts *w)
{
	const struct kprof_resolved_wait *rec = w->rec;
	uint64_t length = w->span[1].end - w->span[1].start, parts = 0, done = 0;
	struct span span = { .end = w->span[1].start };

	w->row.state = KPROF_STATE_RUNNABLE;
	w->row.waker = PROFILE_NONE;
	for (size_t i = 0; done < w->ns[1]; i++) {
		const struct kprof_resolved_share *share = (const void *)rec + rec->shares_offset +
							   i * rec->share_size;
		bool known = i < rec->nr_shares;
		uint64_t ns;

		parts = known ? MIN(parts + share->part, KPROF_SHARE_WHOLE) : KPROF_SHARE_WHOLE;
		ns = share_of(w->ns[1], parts, KPROF_SHARE_WHOLE) - done;
		if (!ns)
			continue;
		span.start = span.end;
		span.end = w->span[1].start + share_of(length, parts, KPROF_SHARE_WHOLE);
		add_piece(b, w, known ? reasons_share_clue(b, w->task, share) : (struct clue){ 0 },
			  span, ns);
		done += ns;
	}
}

static void add_wait(struct builder *b, struct wait_parts *w)
{
	const struct profile_view *view = b->profile.view;
	const unsigned int runnable = 1U << PROFILE_CAUSE_CPU | 1U << PROFILE_CAUSE_QUOTA |
				      1U << PROFILE_CAUSE_WAKEUP;
	/* A wait counts once, so count it in a part that --state and --cause may keep. */
	bool counts_blocked = w->ns[0] && (view->states ?: ~0U) & 1U << w->state[0] &&
			      (view->causes ?: ~0U) & ~runnable;

	w->single = PROFILE_NONE;
	if (b->profile.keep & PROFILE_KEEP_WAITS)
		w->single = waits_add(b, w->rec, w->split, w->task, w->ns[0]);
	if (w->ns[0]) {
		struct clue clue = reasons_blocked_clue(b, w->rec);

		/* Who ended it is in a later part. */
		if (w->rec->site.rec.flags & KPROF_WAIT_OPEN && w->rec->facts &&
		    b->profile.keep & PROFILE_KEEP_CULPRIT)
			clue.split = w->split;
		w->row.state = w->state[0];
		w->row.waker = map_get(&b->stream.waker_ids, w->rec->waker) - 1;
		w->row.count = counts_blocked;
		add_piece(b, w, clue, w->span[0], w->ns[0]);
	}
	w->row.count = !counts_blocked;
	add_shares(b, w);
}

void samples_add_wait(struct builder *b, const struct kprof_resolved_wait *rec)
{
	struct wait_parts w = { .rec = rec, .split = waits_join(b, rec) };
	struct stream *s = &b->stream;

	if (!clip_wait(b, &w))
		return;
	for (int i = 0; i < 2; i++)
		if (w.ns[i])
			totals_add_sample(b, w.task, w.span[i], w.state[i], w.ns[i]);

	if (rec->waker && !b->profile.view->no_wakers && !map_find(&s->waker_ids, rec->waker))
		array_add(&s->early_waits,
			  ((struct early_wait){ xmemdup(rec, rec->site.rec.size), w.split }));
	else
		add_wait(b, &w);
}

void samples_add_waker(struct builder *b, const struct kprof_resolved_waker *rec)
{
	const struct kprof_site *site = &rec->site;
	struct profile_waker waker = { PROFILE_NONE, STACK_EMPTY };
	uint32_t index;

	if (!rec->id || b->profile.view->no_wakers)
		return;
	if (!(site->flags & KPROF_SITE_IN_IRQ))
		waker.task = tasks_find(b, site->task, site->tid)->task;
	if (site->stack)
		waker.stack = code_stack(b, site->stack);
	index = table_add(&b->wakers, waker);
	map_at(&b->stream.waker_ids, rec->id)->value = index + 1;
}

void samples_add_lost(struct builder *b, const struct kprof_lost *rec)
{
	const uint64_t ns[2] = { rec->cpu_ns, rec->wait_ns };
	struct span span = { rec->time, rec->time };
	struct stream *s = &b->stream;
	bool in_view = stream_clip(s, &span, 1) && filter_cpu(b, rec->cpu, PROFILE_NO_POLICY);

	b->profile.lost_records += rec->records;
	for (int off = 0; off < 2; off++) {
		s->losses.reported[off] += ns[off];
		s->losses.in_view[off] += in_view ? ns[off] : 0;
	}
}

static void add_loss(struct builder *b, uint32_t task, unsigned int state, uint32_t event,
		     struct span span, uint64_t ns)
{
	struct profile_row row = blank_row(task, STACK_LOST);

	if (!ns || (state == KPROF_STATE_RUNNING && event == PROFILE_NONE))
		return;
	row.flags = PROFILE_ROW_LOST;
	row.state = state;
	row.event = state == KPROF_STATE_RUNNING ? event : 0;
	row.weight = ns;
	add_to_row(b, &row, span, PROFILE_NONE);
}

/* A THREAD says whose time was lost; only the LOST records say when, and on which CPU. */
static void add_thread_losses(struct builder *b)
{
	const struct stream *s = &b->stream;
	uint32_t event = s->clock == PROFILE_NONE ? PROFILE_NONE : s->events[s->clock];

	for (size_t i = 0; i < s->thread_losses.n; i++) {
		const struct thread_loss *loss = &s->thread_losses.v[i];
		bool off = loss->state != KPROF_STATE_RUNNING;
		uint64_t ns = loss->ns_in_view;

		if (ns && s->losses.reported[off])
			ns = share_of(loss->ns,
				      MIN(s->losses.in_view[off], s->losses.reported[off]),
				      s->losses.reported[off]);
		b->thread_losses.reported[off] += loss->ns;
		b->thread_losses.in_view[off] += ns;
		if (loss->task != PROFILE_NONE)
			add_loss(b, loss->task, loss->state, event, loss->span, ns);
	}
}

void samples_end_stream(struct builder *b)
{
	const struct stream *s = &b->stream;

	for (size_t i = 0; i < s->early_waits.n; i++) {
		const struct early_wait *early = &s->early_waits.v[i];
		struct wait_parts w = { .rec = early->rec, .split = early->split };

		if (clip_wait(b, &w))
			add_wait(b, &w);
		free(early->rec);
	}
	add_thread_losses(b);
	flush_batch(b);
	for (int off = 0; off < 2; off++) {
		b->losses.reported[off] += s->losses.reported[off];
		b->losses.in_view[off] += s->losses.in_view[off];
	}
}

/* Done over all streams: rotation can put a LOST and its THREAD records in different files. */
void samples_add_unowned_losses(struct builder *b)
{
	struct profile *p = &b->profile;
	uint32_t clock = builder_clock(b);

	for (int off = 0; off < 2; off++) {
		uint64_t reported = b->losses.in_view[off], owned = b->thread_losses.in_view[off];

		p->lost_ns += MAX(b->losses.reported[off], b->thread_losses.reported[off]);
		if (reported > owned && !filter_picks_tasks(p->view))
			add_loss(b, tasks_unowned(b),
				 off ? PROFILE_STATE_WAITING : KPROF_STATE_RUNNING, clock,
				 (struct span){ p->start, p->end }, reported - owned);
	}
	flush_batch(b);
}
