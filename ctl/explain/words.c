// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>

#include "explain/words.h"
#include "util/text.h"

#define COMMAND_HEAD 40
#define COMMAND_TAIL 20

static const struct profile_reason *reason_of(const struct profile *p, uint32_t row)
{
	return &p->reasons[p->rows[row].reason];
}

void words_add(char **text, char *more)
{
	text_append(text, "%s", more);
	free(more);
}

char *words_task(const struct profile *p, uint32_t task)
{
	return xasprintf("%s (%u)", *p->tasks[task].comm ? p->tasks[task].comm : "[unnamed]",
			 p->tasks[task].tid);
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

char *words_process(const struct profile *p, uint32_t index)
{
	const struct profile_process *process = &p->processes[index];
	const char *command = *process->command ? process->command : process->name;
	const char *program = memrchr(command, '/', strcspn(command, " ")), *tail;
	int head = COMMAND_HEAD;

	command = program ? program + 1 : command;
	if (strlen(command) <= COMMAND_HEAD + COMMAND_TAIL + strlen("..."))
		return xasprintf("%s (%u)", command, process->pid);
	for (tail = strchr(command, 0) - COMMAND_TAIL; is_continuation(*tail);)
		tail++;
	while (is_continuation(command[head]))
		head--;
	return xasprintf("%.*s...%s (%u)", head, command, tail, process->pid);
}

char *words_quote(const char *word)
{
	const char *end = word;
	char *quoted;

	while (isalnum((unsigned char)*end) || (*end && strchr("_-+=.,:/@%", *end)))
		end++;
	if (*word && !*end)
		return xstrdup(word);
	quoted = xstrdup("'");
	for (; *word; word++)
		text_append(&quoted, *word == '\'' ? "'\\''" : "%c", *word);
	text_append(&quoted, "'");
	return quoted;
}

/* What follows "waited 2 s": where the wait has no object, and before its object. */
static const struct phrase {
	const char *bare, *before;
} phrases[PROFILE_NR_CAUSES] = {
	[PROFILE_CAUSE_CPU] = { "for a CPU", NULL },
	[PROFILE_CAUSE_QUOTA] = { "for CPU quota", "for the CPU quota of " },
	[PROFILE_CAUSE_WAKEUP] = { "for an idle CPU to wake up", NULL },
	[PROFILE_CAUSE_LOCK] = { "for a lock", "for the lock " },
	[PROFILE_CAUSE_EVENT] = { "for an event", "for the event " },
	[PROFILE_CAUSE_POLL] = { "in a poll", NULL },
	[PROFILE_CAUSE_SOCKET] = { "on a socket", NULL },
	[PROFILE_CAUSE_PIPE] = { "on a pipe", NULL },
	[PROFILE_CAUSE_STORAGE] = { "for storage", "for storage under " },
	[PROFILE_CAUSE_MEMORY] = { "for memory", NULL },
	[PROFILE_CAUSE_CHILD] = { "for a child process", NULL },
	[PROFILE_CAUSE_OTHER] = { "in the kernel", NULL },
};

static struct phrase phrase_of(const struct profile_reason *r)
{
	if (r->call == KPROF_CALL_SYNC && r->cause == PROFILE_CAUSE_STORAGE)
		return (struct phrase){ "for a sync to storage", "for fsync of " };
	if (r->call == KPROF_CALL_FILE_LOCK && r->cause == PROFILE_CAUSE_LOCK)
		return (struct phrase){ "for a file lock", "for a file lock on " };
	if (r->call == KPROF_CALL_SIGNAL && r->cause == PROFILE_CAUSE_EVENT)
		return (struct phrase){ "for a signal", NULL };
	if (r->cause != PROFILE_CAUSE_SOCKET && r->cause != PROFILE_CAUSE_PIPE)
		return phrases[r->cause];
	if (r->call == KPROF_CALL_WRITE)
		return (struct phrase){ "for room to write", "for room in " };
	if (r->call == KPROF_CALL_CONNECT)
		return (struct phrase){ "to connect", "to connect to " };
	return phrases[r->cause];
}

/* The object of a wait for a CPU or a quota is a cgroup, which may have a pod's name. */
static const char *object_of(const struct profile *p, const struct profile_reason *r)
{
	if (p->has_pods && (r->cause == PROFILE_CAUSE_CPU || r->cause == PROFILE_CAUSE_QUOTA))
		for (size_t i = 0; i < p->nr_cgroups; i++)
			if (!strcmp(p->cgroups[i].path, r->object))
				return p->cgroups[i].title;
	return r->object;
}

char *words_doing(struct explainer *e, uint32_t row, uint64_t ns)
{
	const struct profile_reason *r = reason_of(e->p, row);
	struct phrase phrase = phrase_of(r);
	char time[sizeof(struct scratch) + 1] = "";

	if (ns)
		snprintf(time, sizeof(time), " %s", TEXT_TIME(ns));
	if (r->cause == PROFILE_CAUSE_RUNNING)
		return xasprintf(e->p->rows[row].flags & PROFILE_ROW_RECLAIM ?
					 "reclaimed memory%s%s" :
					 "ran%s%s",
				 ns ? " for" : "", time);
	if (r->cause == PROFILE_CAUSE_TIMER)
		return xasprintf("slept%s", time);
	if (r->cause == PROFILE_CAUSE_STOPPED)
		return xasprintf("stood still%s, stopped by a signal or a debugger", time);
	if (r->role == PROFILE_ROLE_CPU)
		return xasprintf("waited%s for a CPU, taken by %s in %s", time,
				 e->p->tasks[r->culprit].process, object_of(e->p, r));
	if (!*r->object || r->cause == PROFILE_CAUSE_CPU)
		return xasprintf("waited%s %s", time, phrase.bare);
	return xasprintf("waited%s %s%s", time, phrase.before ?: "for ", object_of(e->p, r));
}

/* The innermost function may be a mere wrapper, so its caller can be named too. */
static char *describe(struct explainer *e, uint32_t row, uint64_t ns, bool with_caller)
{
	enum profile_cause cause = reason_of(e->p, row)->cause;
	const char *function = explain_function(e, row);
	uint32_t stack = e->p->rows[row].stack;
	char *text = words_doing(e, row, ns);

	/* Where a thread happened to be when it lost its CPU is no part of the cause. */
	if (*function && *function != '[' && e->p->rows[row].state != KPROF_STATE_RUNNABLE &&
	    cause != PROFILE_CAUSE_STOPPED) {
		text_append(&text, " in ");
		words_add(&text, with_caller && function == code_function(&e->code, stack) ?
					 code_text(&e->code, stack, 2) :
					 xstrdup(function));
	}
	if (e->idle[row] && cause != PROFILE_CAUSE_TIMER && cause != PROFILE_CAUSE_CHILD)
		text_append(&text, ", with nothing to do");
	return text;
}

char *words_activity(struct explainer *e, uint32_t row, uint64_t ns)
{
	return describe(e, row, ns, false);
}

static const char *link_of(const struct profile_reason *r)
{
	if (r->cause == PROFILE_CAUSE_LOCK)
		return "held by";
	if (r->cause == PROFILE_CAUSE_SOCKET || r->cause == PROFILE_CAUSE_PIPE)
		return r->call == KPROF_CALL_WRITE ? "read by" : "answered by";
	return "woken by";
}

char *words_culprits(struct explainer *e, const struct chain *chain)
{
	char *text = xstrdup("");

	for (size_t i = 1; i < chain->nr_steps; i++) {
		const struct chain_step *step = &chain->steps[i];

		text_append(&text, ", %s ", link_of(reason_of(e->p, step[-1].activities[0].row)));
		words_add(&text, words_task(e->p, step->task));
		if (step->nr_activities) {
			text_append(&text, ", which ");
			words_add(&text, describe(e, step->activities[0].row, 0,
						  i + 1 == chain->nr_steps));
		} else if (chain->end == CHAIN_OUTSIDE) {
			text_append(&text, ", which is outside the capture");
		}
	}
	return text;
}

static char *words_waiter(struct explainer *e, const struct chain_step *step)
{
	char *text = words_task(e->p, step->task);

	text_append(&text, " ");
	words_add(&text, words_activity(e, step->activities[0].row, step->activities[0].ns));
	return text;
}

char *words_chain(struct explainer *e, const struct chain *chain)
{
	char *text = words_waiter(e, chain->steps);

	words_add(&text, words_culprits(e, chain));
	text_append(&text, ".");
	return text;
}

char *words_step(struct explainer *e, const struct chain *chain, size_t index)
{
	const struct chain_step *step = &chain->steps[index];
	char *text = step->nr_activities ? words_waiter(e, step) : words_task(e->p, step->task);

	text_append(&text, ".");
	return text;
}

static const char *end_without_culprit(struct explainer *e, const struct activity *last)
{
	if (e->p->single_waits[last->wait].flags & PROFILE_WAIT_OPEN)
		return "The evidence ends here: the wait had not ended when the recording did.";
	if (reason_of(e->p, last->row)->role == PROFILE_ROLE_INTERRUPT)
		return "The chain leaves the capture here: an interrupt ended the wait, for a timer, a device or another machine.";
	return "The evidence ends here: the recording does not say who ended the wait.";
}

char *words_end(struct explainer *e, const struct chain *chain)
{
	char *name = words_task(e->p, chain->steps[chain->nr_steps - 1].task), *text;

	if (chain->end == CHAIN_ROOT)
		text = xasprintf("That is the root: %s waited for no other thread.", name);
	else if (chain->end == CHAIN_OUTSIDE)
		text = xasprintf(
			"The chain leaves the capture at %s: record that too, to see what it did.",
			name);
	else if (chain->end == CHAIN_NO_RECORD)
		text = xasprintf("The evidence ends here: %s has no sample or wait in that time.",
				 name);
	else if (chain->end == CHAIN_CYCLE)
		text = xasprintf("The chain comes back to %s: these threads wait for each other.",
				 name);
	else if (chain->end == CHAIN_TOO_LONG)
		text = xasprintf("The chain goes on beyond %s.", name);
	else
		text = xstrdup(end_without_culprit(e, chain_root(chain)));
	free(name);
	return text;
}
