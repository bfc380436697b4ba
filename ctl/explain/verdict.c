// SPDX-License-Identifier: GPL-2.0-only

#include "explain/spread.h"
#include "explain/verdict.h"
#include "explain/words.h"
#include "util/daytime.h"
#include "util/text.h"

#define CODE_CALLS 5
/* A longer cycle is told by its start. */
#define MAX_DEADLOCK_STEPS 4

static const struct {
	const char *kind, *title;
} names[NR_SUSPECT_KINDS] = {
	[SUSPECT_QUOTA] = { "quota", "CPU quota" },
	[SUSPECT_NEIGHBOUR] = { "neighbour", "Busy neighbour" },
	[SUSPECT_MEMORY] = { "memory", "Memory pressure" },
	[SUSPECT_STOPPED] = { "stopped", "Stopped process" },
	[SUSPECT_SATURATION] = { "saturation", "Too few CPUs" },
	[SUSPECT_WAKEUP] = { "wakeup", "Slow wake-ups" },
	[SUSPECT_LOCK] = { "lock", "Contended lock" },
	[SUSPECT_THREAD] = { "thread", "Waiting for another thread" },
	[SUSPECT_PEER] = { "peer", "Slow peer" },
	[SUSPECT_POLL] = { "poll", "Poll in the middle of work" },
	[SUSPECT_FULL] = { "reader", "Slow reader" },
	[SUSPECT_STORAGE] = { "storage", "Slow storage" },
	[SUSPECT_SLEEP] = { "sleep", "Sleep in the middle of work" },
	[SUSPECT_CHILD] = { "child", "Slow child process" },
	[SUSPECT_KERNEL] = { "kernel", "Blocked in the kernel" },
	[SUSPECT_HOT] = { "hot", "Hot function" },
	[SUSPECT_BURST] = { "stall", "Stall" },
	[SUSPECT_STEP] = { "step", "Slow step" },
};

static double percent(uint64_t part, uint64_t whole)
{
	return whole > part ? 100.0 * (double)part / (double)whole : 100;
}

static void start_command(const struct profile *p, struct finding *f, const char *subcommand)
{
	f->command = xasprintf("profctl %s %s", subcommand, *p->name == '-' ? "./" : "");
	if (p->nr_files > 1 || !strcmp(p->name, "standard input"))
		text_append(&f->command, "FILE...");
	else
		words_add(&f->command, words_quote(p->name));
}

static void add_time_option(struct finding *f)
{
	text_append(&f->command, " --tid %u --time %s,%s", f->view.tid, TEXT_CLOCK(f->view.start),
		    TEXT_CLOCK(f->view.end + NSEC_PER_MSEC));
}

static void show_wait(const struct profile *p, struct finding *f, uint32_t index)
{
	const struct profile_wait *wait = &p->single_waits[index];
	struct finding_view whole = f->view;

	f->view.tid = p->tasks[wait->task].tid;
	f->view.start = wait->start;
	f->view.end = wait->end;
	start_command(p, f, "why");
	add_time_option(f);
	if (strcmp(f->kind, "stall"))
		f->view = whole;
	f->view.wait = index;
}

void verdict_of_deadlock(struct explainer *e, const uint32_t *waits, size_t count,
			 struct finding *f)
{
	const struct profile *p = e->p;
	uint64_t since = 0;

	*f = (struct finding){ "deadlock", "Deadlock", .view = { PROFILE_MODE_OFFCPU, "lock" } };
	f->text = words_task(p, p->single_waits[waits[0]].task);
	for (size_t i = 0; i < count; i++) {
		const struct profile_wait *wait = &p->single_waits[waits[i]];

		since = MAX(since, wait->start);
		f->ns += wait->blocked_ns;
		if (i >= MAX_DEADLOCK_STEPS)
			continue;
		text_append(&f->text, i ? ", which " : " ");
		words_add(&f->text, words_activity(e, wait->row, 0));
		text_append(&f->text, ", held by ");
		words_add(&f->text, words_task(p, p->single_waits[waits[(i + 1) % count]].task));
	}
	if (count > MAX_DEADLOCK_STEPS)
		text_append(&f->text, ", and so on around %zu threads", count);
	text_append(&f->text, ". It has lasted since %s%s, for %s.", TEXT_CLOCK(since),
		    since <= p->first + 100 * NSEC_PER_MSEC ? " or before" : "",
		    TEXT_TIME(p->single_waits[waits[0]].end - since));
	f->code = code_text(&e->code, p->rows[p->single_waits[waits[0]].row].stack, CODE_CALLS);
	f->view.process = p->tasks[p->single_waits[waits[0]].task].process;
	show_wait(p, f, waits[0]);
}

static void add_waiters(const struct profile *p, const struct suspect *s, char **text)
{
	const struct profile_task *task = &p->tasks[p->rows[s->row].task];
	const char *cgroup = p->cgroups[task->cgroup].title;

	if (s->nr_threads == 1)
		words_add(text, words_task(p, p->rows[s->row].task));
	else if (s->kind > SUSPECT_WAKEUP || s->kind == SUSPECT_STOPPED)
		text_append(text, "%u threads of %s", s->nr_threads, task->process);
	else
		text_append(text, "%u threads, chiefly of %s in %s,", s->nr_threads, task->process,
			    cgroup);
	text_append(text, " ");
}

static bool is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}

/* A cgroup's counters hold its children's, so the limit is that of the deepest that has any. */
static void add_memory_limit(const struct profile *p, uint32_t cgroup, char **text)
{
	const struct profile_cgroup *limited = NULL;
	bool high;

	for (const struct profile_cgroup *c = p->cgroups; c < p->cgroups + p->nr_cgroups; c++)
		if ((c->counters[KPROF_COUNTER_MEMORY_HIGH] ||
		     c->counters[KPROF_COUNTER_MEMORY_MAX]) &&
		    is_within(p->cgroups[cgroup].path, c->path) &&
		    (!limited || strlen(c->path) > strlen(limited->path)))
			limited = c;
	if (!limited)
		return;
	high = limited->counters[KPROF_COUNTER_MEMORY_HIGH];
	text_append(text, ", while %s was at its memory.%s", limited->title, high ? "high" : "max");
}

static void add_what(struct explainer *e, const struct suspect *s, char **text)
{
	const struct profile *p = e->p;
	const struct profile_reason *r = &p->reasons[p->rows[s->row].reason];

	if (s->kind == SUSPECT_MEMORY) {
		text_append(text, "lost %s to reclaim and paging", TEXT_TIME(s->ns));
		add_memory_limit(p, p->tasks[p->rows[s->row].task].cgroup, text);
	} else if (r->role == PROFILE_ROLE_CPU) {
		text_append(text, "waited %s for a CPU, taken %sby %s in %s", TEXT_TIME(s->ns),
			    s->nr_objects > 1 ? "chiefly " : "", p->tasks[r->culprit].process,
			    p->cgroups[p->tasks[r->culprit].cgroup].title);
	} else {
		words_add(text, words_activity(e, s->row, s->ns));
		if (s->kind == SUSPECT_QUOTA)
			text_append(text, " (cpu.max)");
		else if (s->nr_objects > 1 && s->kind > SUSPECT_WAKEUP)
			text_append(text, " (and for %u more like it)", s->nr_objects - 1);
	}
}

static void add_figures(const struct profile *p, const struct suspect *s, char **text)
{
	struct spread spread = spread_of(p, s->waits.v, s->waits.n,
					 p->rows[s->row].state == KPROF_STATE_RUNNABLE);

	text_append(text, " That is %.0f%% of %s working time", percent(s->ns, s->work_ns),
		    s->nr_threads == 1 ? "its" : "their");
	if (s->waits.n > 1)
		text_append(text, ", in %s%.0f waits: median %s, longest %s",
			    spread.estimated ? "about " : "", spread.count,
			    TEXT_TIME(spread.median), TEXT_TIME(spread.max));
	text_append(text, ".");
}

static void tell_steady(struct explainer *e, const struct suspect *s, const struct chain *chain,
			struct finding *f)
{
	add_waiters(e->p, s, &f->text);
	add_what(e, s, &f->text);
	words_add(&f->text, words_culprits(e, chain));
	text_append(&f->text, ".");
	if (s->stall)
		text_append(&f->text, " The longest wait began at %s.",
			    TEXT_CLOCK(e->p->single_waits[s->longest].start));
	else
		add_figures(e->p, s, &f->text);
}

static void tell_stall(struct explainer *e, const struct suspect *s, const struct chain *chain,
		       struct finding *f)
{
	const struct profile_wait *wait = &e->p->single_waits[s->longest];

	f->kind = "stall";
	f->title = "Stall";
	f->text = xasprintf("At %s, ", TEXT_CLOCK(wait->start));
	words_add(&f->text, words_task(e->p, wait->task));
	text_append(&f->text, " ");
	words_add(&f->text, words_activity(e, wait->row, wait_length(wait)));
	words_add(&f->text, words_culprits(e, chain));
	text_append(&f->text, ".");
	if (wait->flags & PROFILE_WAIT_OPEN)
		text_append(&f->text, " It was still waiting at the end.");
	if (s->waits.n > 1)
		text_append(&f->text, " %zu such waits took %s in all.", s->waits.n,
			    TEXT_TIME(s->ns));
}

static void tell_waits(struct explainer *e, const struct suspect *s, const struct chain *chain,
		       struct finding *f)
{
	const struct profile *p = e->p;
	const struct profile_reason *r = &p->reasons[p->rows[s->row].reason];

	f->view.mode = PROFILE_MODE_OFFCPU;
	f->view.cause = profile_cause_name(s->kind == SUSPECT_MEMORY ? PROFILE_CAUSE_MEMORY :
								       r->cause);
	if (s->nr_objects == 1 && *r->object)
		f->view.object = r->object;
	if (s->kind <= SUSPECT_WAKEUP)
		f->view.process = NULL;

	if (s->stall && chain->nr_steps)
		tell_stall(e, s, chain, f);
	else
		tell_steady(e, s, chain, f);

	if (chain->nr_steps > 1 || (s->stall && chain->nr_steps)) {
		show_wait(p, f, s->longest);
		return;
	}
	f->view.wait = s->longest;
	start_command(p, f, "report");
	text_append(&f->command, " --cause %s%s --by process,%s", f->view.cause,
		    r->cause == PROFILE_CAUSE_RUNNING ? ",running" : "",
		    r->role == PROFILE_ROLE_CPU ? "culprit" : "object");
}

static void add_include_option(struct finding *f)
{
	char *pattern = xstrdup("^");

	for (const char *c = f->view.function; *c; c++)
		text_append(&pattern, strchr(".[\\(){*+?|^$", *c) ? "\\%c" : "%c", *c);
	text_append(&pattern, "$");
	text_append(&f->command, " --include ");
	words_add(&f->command, words_quote(pattern));
	free(pattern);
}

static void tell_running(const struct profile *p, const struct suspect *s, struct finding *f)
{
	uint32_t task = p->rows[s->row].task;

	f->view.mode = PROFILE_MODE_CPU;
	f->view.function = s->function;
	start_command(p, f, "report");
	text_append(&f->command, " --mode cpu");
	if (s->kind == SUSPECT_HOT) {
		f->text = xasprintf(
			"%s ran for %s in %s. That is %.0f%% of its CPU time, and %.1f CPUs.",
			p->tasks[task].process, TEXT_TIME(s->ns), s->function,
			percent(s->ns, s->work_ns), (double)s->ns / (double)p->duration);
		add_include_option(f);
		return;
	}
	f->text = xasprintf("At %s, ", TEXT_CLOCK(s->start));
	words_add(&f->text, words_task(p, task));
	text_append(&f->text, " took no request for %s, of which it ran for %s in %s.",
		    TEXT_TIME(s->end - s->start), TEXT_TIME(MIN(s->ns, s->end - s->start)),
		    s->function);
	f->view.tid = p->tasks[task].tid;
	f->view.start = s->start;
	f->view.end = s->end;
	add_time_option(f);
}

static void tell_step(struct explainer *e, const struct suspect *s, struct finding *f)
{
	const struct profile_task *task = &e->p->tasks[e->p->rows[s->row].task];

	f->text = xasprintf("The command waited %s of its %s for ", TEXT_TIME(s->ns),
			    TEXT_TIME(s->work_ns));
	words_add(&f->text, words_process(e->p, task->proc));
	text_append(&f->text, ", which ");
	words_add(&f->text, words_activity(e, s->row, 0));
	text_append(&f->text, ".");
	f->view.mode = e->p->rows[s->row].state == KPROF_STATE_RUNNING ? PROFILE_MODE_CPU :
									 PROFILE_MODE_OFFCPU;
	f->view.start = s->start;
	f->view.end = s->end;
	start_command(e->p, f, "why");
	text_append(&f->command, " --critical-path");
}

void verdict_of_suspect(struct explainer *e, const struct suspect *s, const struct chain *chain,
			struct finding *f)
{
	bool single = s->stall && chain->nr_steps;
	const struct profile_row *row =
		&e->p->rows[single ? e->p->single_waits[s->longest].row : s->row];

	*f = (struct finding){
		.kind = names[s->kind].kind,
		.title = names[s->kind].title,
		.code = code_text(&e->code, row->stack, CODE_CALLS),
		.ns = s->ns,
		.view = { .process = e->p->tasks[row->task].process, .wait = PROFILE_NONE },
	};
	if (s->kind == SUSPECT_STEP)
		tell_step(e, s, f);
	else if (s->kind >= SUSPECT_HOT)
		tell_running(e->p, s, f);
	else
		tell_waits(e, s, chain, f);
}

char *verdict_all_clear(struct explainer *e)
{
	const struct profile *p = e->p;
	uint64_t held_up = 0, idle = 0;

	for (size_t i = 0; i < p->nr_rows; i++)
		if (p->rows[i].state != KPROF_STATE_RUNNING &&
		    !(p->rows[i].flags & PROFILE_ROW_LOST))
			*(e->idle[i] ? &idle : &held_up) += p->rows[i].weight;
	if (!held_up && !idle)
		return xasprintf(
			"Nothing stands out. Threads ran for %s, and no wait was recorded.",
			TEXT_TIME(p->ns[KPROF_STATE_RUNNING]));
	return xasprintf(
		"Nothing stands out. Threads ran for %s, waited %s in the middle of work, and waited %s for work.",
		TEXT_TIME(p->ns[KPROF_STATE_RUNNING]), TEXT_TIME(held_up), TEXT_TIME(idle));
}
