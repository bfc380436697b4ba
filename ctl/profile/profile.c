// SPDX-License-Identifier: GPL-2.0-only
/* A profile's lifetime, its strings, and the names of modes, states and policies. */
#include <stdarg.h>

#include "profile/builder.h"
#include "util/text.h"

static unsigned int detail_to_keep(const struct profile_view *view)
{
	unsigned int keep = view->keep;

	if (!view->roots_only || keep & PROFILE_KEEP_WAITS)
		keep |= PROFILE_KEEP_PID | PROFILE_KEEP_TID | PROFILE_KEEP_COMM |
			PROFILE_KEEP_OBJECT | PROFILE_KEEP_CULPRIT | PROFILE_KEEP_COMMAND;
	for_each_dimension(d)
		keep |= d->uses & view->uses ? d->keep : 0;
	for (unsigned int i = 0; i < view->nr_by; i++)
		keep |= view->by[i]->keep;
	/* The other filters run while loading, before any detail is dropped. */
	for (unsigned int i = 0; i < view->nr_filters; i++)
		if (view->filters[i].dimension->scope == PROFILE_SCOPE_ROW)
			keep |= view->filters[i].dimension->keep;
	return keep;
}

struct profile *profile_new(const struct profile_view *view)
{
	struct builder *b = xcalloc(1, sizeof(*b));
	struct profile *p = &b->profile;

	p->view = view;
	p->name = builder_string(b, "");
	p->hostname = p->name;
	p->release = p->name;
	p->command = p->name;
	b->file = "the recording";
	p->keep = detail_to_keep(view);
	code_init(b);
	reasons_init(b);
	return p;
}

void profile_free(struct profile *p)
{
	struct builder *b = builder_of(p);

	if (!p)
		return;
	stream_end(b);
	intern_free(&b->strings);
	array_free(&b->windows);
	table_free(&b->boots);
	table_free(&b->captures);
	table_free(&b->sums);
	array_free(&b->depths);
	map_free(&b->noted);
	table_free(&b->rows);
	array_free(&b->moments);
	table_free(&b->paths);
	table_free(&b->frames);
	array_free(&b->stacks);
	array_free(&b->locations);
	array_free(&b->lines);
	array_free(&b->objects);
	table_free(&b->tasks);
	array_free(&b->threads);
	table_free(&b->cgroups);
	table_free(&b->wakers);
	table_free(&b->accesses);
	table_free(&b->events);
	array_free(&b->notes);
	table_free(&b->clues);
	table_free(&b->process_entries);
	table_free(&b->programs);
	table_free(&b->splits);
	map_free(&b->open_waits);
	array_free(&b->pieces);
	table_free(&b->reasons);
	array_free(&b->processes);
	table_free(&b->cause_totals);
	array_free(&b->single_waits);
	array_free(&b->shares);
	free(b);
}

/* Every string enters here, so that no format has to deal with controls or broken UTF-8. */
const char *builder_string(struct builder *b, const char *text)
{
	char *safe = text_safe_dup(text);
	uint32_t id = intern(&b->strings, safe);

	free(safe);
	return intern_get(&b->strings, id);
}

static const char *format_string(struct builder *b, const char *format, va_list args)
{
	const char *result;
	char *text;

	if (vasprintf(&text, format, args) < 0)
		abort();
	result = builder_string(b, text);
	free(text);
	return result;
}

const char *builder_format(struct builder *b, const char *format, ...)
{
	const char *text;
	va_list args;

	va_start(args, format);
	text = format_string(b, format, args);
	va_end(args);
	return text;
}

void builder_note(struct builder *b, bool warning, const char *format, ...)
{
	struct profile_note note = { .warning = warning };
	va_list args;

	va_start(args, format);
	note.text = format_string(b, format, args);
	va_end(args);
	if (!map_at(&b->noted, (uintptr_t)note.text)->value++)
		array_add(&b->notes, note);
}

int builder_fail(struct kprof_error *err, int code, const char *format, ...)
{
	va_list args;

	err->code = code;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	return -1;
}

uint32_t builder_clock(const struct builder *b)
{
	for (size_t i = 0; i < b->events.n; i++)
		if (b->events.v[i].time)
			return i;
	return PROFILE_NONE;
}

bool profile_has_mode(const struct profile *p, enum profile_mode mode)
{
	bool off_cpu = ((const struct builder *)p)->off_cpu;

	if (p->view->mode != PROFILE_MODE_ALL)
		return mode == p->view->mode;
	if (mode == p->mode)
		return true;
	if (mode == PROFILE_MODE_CPU)
		return p->event != PROFILE_NONE;
	if (mode == PROFILE_MODE_OFFCPU)
		return off_cpu;
	return off_cpu && p->event != PROFILE_NONE && p->events[p->event].time;
}

bool profile_is_time(const struct profile *p, enum profile_mode mode)
{
	return mode != PROFILE_MODE_CPU || p->event == PROFILE_NONE || p->events[p->event].time;
}

uint64_t profile_weight(const struct profile *p, const struct profile_row *row,
			enum profile_mode mode)
{
	if (row->state != KPROF_STATE_RUNNING)
		return mode == PROFILE_MODE_CPU ? 0 : row->weight;
	if (mode == PROFILE_MODE_OFFCPU || row->event != p->event)
		return 0;
	return mode == PROFILE_MODE_CPU || p->events[p->event].time ? row->weight : 0;
}

uint64_t profile_blocked(const uint64_t *ns)
{
	uint64_t sum = 0;

	for (int state = KPROF_STATE_SLEEP; state < KPROF_NR_STATES; state++)
		sum += ns[state];
	return sum;
}

uint64_t profile_wall(const uint64_t *ns)
{
	return ns[KPROF_STATE_RUNNING] + ns[KPROF_STATE_RUNNABLE] + profile_blocked(ns);
}

const char *profile_mode_name(enum profile_mode mode)
{
	static const char *const names[] = { "all", "cpu", "offcpu", "wall" };

	return names[mode];
}

const char *profile_state_name(unsigned int state)
{
	static const char *const names[KPROF_NR_STATES] = {
		"running", "runnable", "sleep", "io", "uninterruptible", "stopped",
	};

	return state < KPROF_NR_STATES ? names[state] : "waiting";
}

const char *const profile_cause_names[PROFILE_NR_CAUSES + 1] = {
	"running", "cpu",     "quota",	"wakeup", "lock",  "event",   "poll",  "socket",
	"pipe",	   "storage", "memory", "child",  "timer", "stopped", "other",
};

const char *profile_cause_name(unsigned int cause)
{
	return profile_cause_names[cause];
}

const char *profile_counter_name(unsigned int counter)
{
	static const char *const names[KPROF_NR_COUNTERS] = {
		"memory_high",	  "memory_max",	 "oom",		"oom_kill",
		"refaults",	  "cpu_some_ns", "cpu_full_ns", "memory_some_ns",
		"memory_full_ns", "io_some_ns",	 "io_full_ns",
	};

	return names[counter];
}

const char *profile_policy_name(unsigned int policy)
{
	static const char *const names[] = {
		"SCHED_OTHER", "SCHED_FIFO", "SCHED_RR",       "SCHED_BATCH",
		NULL,	       "SCHED_IDLE", "SCHED_DEADLINE", "SCHED_EXT",
	};

	return policy < ARRAY_SIZE(names) && names[policy] ? names[policy] : "SCHED_?";
}
