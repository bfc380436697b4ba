// SPDX-License-Identifier: GPL-2.0-only
/*
 * A wait that counts, and is long enough, is part of a stall. All waits for one object are one
 * stall for as long as one of them is unfinished, so threads that pile up behind a deadlock add no
 * dumps. A stall asks for a dump in the window where it is first seen, and in that where it ends.
 */
#include "explain/work.h"
#include "sink/trigger.h"
#include "util/daytime.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/text.h"

#define FIRST_CAUSE (PROFILE_CAUSE_RUNNING + 1)
#define MAX_WAIT_NS (86400 * NSEC_PER_SEC)
/* Each window repeats its names, and has a stack for each waiting thread: shorter ones cost. */
#define MIN_WINDOW_NS NSEC_PER_SEC
#define MAX_WINDOW_NS (5 * NSEC_PER_SEC)
#define SHOWN_CALLS   2

struct open_wait {
	uint64_t start;
	uint64_t counted_ns;
	bool blocked_counts;
	uint64_t stall; /* its key, or 0 while it is too short */
};

/* A wait of a stall. */
struct long_wait {
	const struct profile_wait *wait;
	struct open_wait sum;
	uint32_t row; /* of the largest part that counts */
};

struct scan {
	const struct profile *p;
	struct code_tree code;
	bool *idle;
	struct map open_waits, open_stalls;

	ARRAY(struct long_wait) long_waits;
};

const char *trigger_cause_at(size_t index)
{
	return profile_cause_names[FIRST_CAUSE + index];
}

/* Also as reports print it, in brackets. */
static unsigned int parse_cause(const struct option_row *row, char *word)
{
	size_t length = strlen(word);

	if (*word == '[' && word[length - 1] == ']') {
		word[length - 1] = '\0';
		word++;
	}
	return FIRST_CAUSE + option_word(row, word);
}

void trigger_parse(void *options, const struct option_row *row, const char *text)
{
	struct trigger_options *opts = options;
	char *copy = xstrdup(text), *list = copy, *word = list_next(&list);

	opts->min_ns = option_time(row->name, word, NSEC_PER_MSEC, NSEC_PER_MSEC, MAX_WAIT_NS);
	opts->causes = 0;
	while ((word = list_next(&list)))
		opts->causes |= 1U << parse_cause(row, word);
	free(copy);
}

uint64_t trigger_window_ns(const struct trigger_options *opts)
{
	return MIN(MAX(opts->min_ns, MIN_WINDOW_NS), MAX_WINDOW_NS);
}

/* Writing a dump makes these wait, and must not ask for the next. */
static bool is_recorder(const struct profile_task *task)
{
	return !strncmp(task->process, "profctl", strlen("profctl")) ||
	       !strcmp(task->process, "kprof-output");
}

static bool counts(const struct trigger *trigger, const struct scan *scan, uint32_t row)
{
	unsigned int cause = scan->p->reasons[scan->p->rows[row].reason].cause;

	if (!trigger->opts.causes)
		return !scan->idle[row];
	/* No work arrives by a timer or a child, so whoever names one means all such waits. */
	return trigger->opts.causes & 1U << cause &&
	       (!scan->idle[row] || cause == PROFILE_CAUSE_TIMER || cause == PROFILE_CAUSE_CHILD);
}

/*
 * Adds up the parts that count. A thread that slept for an hour and was runnable as a window ended
 * has an old wait whose next part is only runnable, so that part adds to the sum and not to its age.
 */
static void add_parts(const struct trigger *trigger, const struct scan *scan, struct long_wait *to)
{
	const struct profile_wait *wait = to->wait;
	const struct profile *p = scan->p;
	uint64_t runnable = wait->end - MIN(MAX(wait->woken, p->start), wait->end), largest = 0;

	/* A thread that is stuck for a whole window looks idle in it, so an earlier verdict stands. */
	if (p->rows[wait->row].state != KPROF_STATE_RUNNABLE &&
	    (to->sum.blocked_counts || counts(trigger, scan, wait->row))) {
		to->sum.blocked_counts = true;
		largest = wait->woken - wait->start;
		to->sum.counted_ns = largest;
	}
	for (uint32_t i = 0; i < wait->nr_shares; i++) {
		const struct profile_share *share = &p->shares[wait->shares + i];
		uint64_t ns = (__uint128_t)runnable * share->ns / (wait->runnable_ns ?: 1);

		if (!counts(trigger, scan, share->row))
			continue;
		to->sum.counted_ns += ns;
		if (ns > largest) {
			largest = ns;
			to->row = share->row;
		}
	}
}

/* Keys outlast the profile, so they are hashes. Without an object, a wait is a stall by itself. */
static uint64_t stall_key(const struct profile *p, const struct long_wait *found)
{
	const struct profile_reason *reason = &p->reasons[p->rows[found->row].reason];
	const struct profile_task *task = &p->tasks[found->wait->task];
	uint64_t key = *reason->object ? reason->cause : found->wait->start ^ task->tid;

	/* Two processes may each have a lock of one name. */
	if (reason->resource == PROFILE_NO_RESOURCE && reason->cause >= PROFILE_CAUSE_LOCK)
		key ^= (uint64_t)task->pid << 32;
	for (const char *c = reason->object; *c; c++)
		key = (key ^ (unsigned char)*c) * 0x100000001b3ULL;
	return key ?: 1;
}

static void see_wait(const struct trigger *trigger, struct scan *scan,
		     const struct profile_wait *wait)
{
	const struct profile_task *task = &scan->p->tasks[wait->task];
	const struct open_wait *earlier = map_get_ptr(&trigger->open_waits, task->tid);
	struct long_wait found = { wait, { .start = wait->start }, wait->row };

	if (is_recorder(task))
		return;
	if (earlier && earlier->start == wait->start)
		found.sum = *earlier;
	add_parts(trigger, scan, &found);
	if (!found.sum.stall && found.sum.counted_ns >= trigger->opts.min_ns)
		found.sum.stall = stall_key(scan->p, &found);
	if (found.sum.stall)
		array_add(&scan->long_waits, found);

	if (!(wait->flags & PROFILE_WAIT_OPEN) || !found.sum.counted_ns)
		return;
	free(map_get_ptr(&scan->open_waits, task->tid));
	map_at(&scan->open_waits, task->tid)->ptr = xmemdup(&found.sum, sizeof(found.sum));
	if (found.sum.stall)
		map_at(&scan->open_stalls, found.sum.stall);
}

static char *describe(struct scan *scan, const struct long_wait *found)
{
	const struct profile_wait *wait = found->wait;
	const struct profile_task *task = &scan->p->tasks[wait->task];
	const struct profile_row *row = &scan->p->rows[found->row];
	const struct profile_reason *reason = &scan->p->reasons[row->reason];
	char *code = code_text(&scan->code, row->stack, SHOWN_CALLS);
	uint64_t since = row->state == KPROF_STATE_RUNNABLE ? wait->end - found->sum.counted_ns :
							      wait->start;
	bool open = wait->flags & PROFILE_WAIT_OPEN;
	char *text = xasprintf("%s (%u) %s %s for [%s]%s%s%s%s, %s %s", task->comm, task->tid,
			       open ? "has so far waited" : "waited",
			       TEXT_TIME(found->sum.counted_ns), profile_cause_name(reason->cause),
			       *reason->object ? " " : "", reason->object, *code ? " in " : "",
			       code, open ? "since" : "from", TEXT_CLOCK(since));

	free(code);
	return text;
}

static void note_changes(struct trigger *trigger, struct scan *scan)
{
	const struct long_wait *longest = NULL;

	for (size_t i = 0; i < scan->long_waits.n; i++) {
		const struct long_wait *found = &scan->long_waits.v[i];

		if (map_find(&trigger->open_stalls, found->sum.stall) &&
		    map_find(&scan->open_stalls, found->sum.stall))
			continue;
		trigger->nr_waits++;
		if (found->sum.counted_ns > trigger->longest_ns) {
			trigger->longest_ns = found->sum.counted_ns;
			longest = found;
		}
	}
	if (longest) {
		free(trigger->reason);
		trigger->reason = describe(scan, longest);
	}
	/* The last part of a wait may be too short to have a record. */
	for (struct map_entry *e = NULL; (e = map_next(&trigger->open_stalls, e));)
		if (!trigger->reason && !map_find(&scan->open_stalls, e->key))
			trigger->reason =
				xasprintf("the stall of an earlier dump ended at about %s",
					  TEXT_CLOCK(scan->p->start));
}

/* Not profile_load(): the names are there, and the recorder must not wait for any file. */
static int load_window(struct profile *p, int fd, struct kprof_error *err)
{
	struct kprof_input *in = kprof_input_open(fd, err);
	const struct kprof_record *rec;
	int got = -1;

	profile_begin_file(p, "a window");
	while (in && (got = kprof_input_next(in, &rec, err)) > 0 && !profile_feed(p, rec))
		;
	kprof_input_close(in);
	return got < 0 ? -1 : profile_end_file(p, NULL, err) ?: profile_finish(p, err);
}

void trigger_scan(struct trigger *trigger, int fd)
{
	static const struct profile_view view = { .keep = PROFILE_KEEP_WAITS, .no_wakers = true };
	struct profile *p = profile_new(&view);
	struct scan scan = { .p = p, .code.p = p };
	struct kprof_error err;

	if (load_window(p, fd, &err)) {
		log_warning("cannot look for long waits: %s", err.text);
		profile_free(p);
		return;
	}
	scan.idle = work_find_idle(&scan.code);
	for (size_t i = 0; i < p->nr_single_waits; i++)
		see_wait(trigger, &scan, &p->single_waits[i]);
	note_changes(trigger, &scan);

	map_free_all(&trigger->open_waits);
	map_free(&trigger->open_stalls);
	trigger->open_waits = scan.open_waits;
	trigger->open_stalls = scan.open_stalls;
	array_free(&scan.long_waits);
	free(scan.idle);
	code_tree_free(&scan.code);
	profile_free(p);
}

char *trigger_take_reason(struct trigger *trigger, uint64_t time)
{
	char *reason = trigger->reason;

	if (!reason)
		return NULL;
	if (trigger->nr_waits > 1) {
		reason = xasprintf("%s (the longest of %zu)", trigger->reason, trigger->nr_waits);
		free(trigger->reason);
	}
	trigger->reason = NULL;
	trigger->longest_ns = 0;
	trigger->nr_waits = 0;
	trigger->quiet_until = time + trigger->spacing_ns;
	return reason;
}

void trigger_free(struct trigger *trigger)
{
	map_free_all(&trigger->open_waits);
	map_free(&trigger->open_stalls);
	free(trigger->reason);
}
