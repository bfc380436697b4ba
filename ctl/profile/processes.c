// SPDX-License-Identifier: GPL-2.0-only
/* Processes: their parents, their lives and their command lines. */
#include <stdio.h>

#include "profile/builder.h"

/* Returns the program + 1. */
static uint32_t find_program(struct builder *b, uint64_t id)
{
	struct program program = { .id = id, .capture = b->stream.capture };

	return table_add_keyed(&b->programs, program, offsetof(struct program, command)) + 1;
}

void processes_add_task(struct builder *b, struct stream_task *task)
{
	const struct kprof_task *raw = &task->raw;
	struct process_entry key = { raw->started, raw->pid, .boot = b->stream.boot }, *entry;

	task->program = raw->command ? find_program(b, raw->command) : 0;
	task->proc = PROFILE_NONE;
	if (!raw->tid)
		return;
	task->proc = table_add_keyed(&b->process_entries, key,
				     offsetof(struct process_entry, process));
	entry = &b->process_entries.v[task->proc];
	entry->process.pid = raw->pid;
	entry->process.start = raw->started ? raw->started + b->stream.to_realtime : 0;
	/* The first: an orphan is given another parent. */
	entry->process.ppid = entry->process.ppid ?: raw->ppid;
	if (raw->id >= entry->named_by) {
		entry->named_by = raw->id;
		entry->process.name = builder_string(b, raw->process);
		entry->program = task->program ?: entry->program;
	}
	entry->program = entry->program ?: task->program;
}

void processes_add_pauses(struct builder *b, const struct kprof_pauses *rec)
{
	struct process_entry key = { rec->started, rec->pid, .boot = b->stream.boot };
	struct profile_pauses *sum;
	uint32_t index;

	if (rec->time < b->stream.view.start || rec->time > b->stream.view.end)
		return;
	key.process.name = builder_string(b, "");
	index = table_add_keyed(&b->process_entries, key, offsetof(struct process_entry, process));
	sum = &b->process_entries.v[index].process.pauses;
	sum->safepoints += rec->safepoints;
	sum->safepoint_ns += rec->safepoint_ns;
	sum->sync_ns += rec->sync_ns;
	sum->collections += rec->collections;
	sum->collection_ns += rec->collection_ns;
}

/* As a shell would take it. */
static void print_argument(FILE *out, const char *arg)
{
	if (*arg && !arg[strcspn(arg, " \t\n'\"\\$`&|;<>()*?[]#~!{}")]) {
		fputs(arg, out);
		return;
	}
	fputc('\'', out);
	for (; *arg; arg++)
		if (*arg == '\'')
			fputs("'\\''", out);
		else
			fputc(*arg, out);
	fputc('\'', out);
}

void processes_add_command(struct builder *b, const struct kprof_command *rec)
{
	const char *args = (const char *)rec + rec->args_offset, *end = args + rec->args_size;
	uint32_t program = find_program(b, rec->id);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	/* A server that sets its title leaves one string, and padding. */
	while (end - args > 1 && !end[-2])
		end--;
	for (const char *arg = args; arg < end; arg += strlen(arg) + 1) {
		if (arg == args) {
			fputs(arg, out);
		} else {
			fputc(' ', out);
			print_argument(out, arg);
		}
	}
	if (rec->rec.flags & KPROF_COMMAND_CUT)
		fputs(" ...", out);
	fclose(out);
	b->programs.v[program - 1].command = builder_string(b, text);
	free(text);
}

/* A process has ended if the last that was seen of it is a thread's exit. */
void processes_add_thread(struct builder *b, const struct stream_task *task,
			  const struct kprof_thread *rec)
{
	struct process_entry *entry;

	if (task->proc == PROFILE_NONE)
		return;
	entry = &b->process_entries.v[task->proc];
	if (rec->end < entry->seen)
		return;
	entry->seen = rec->end;
	/* A culprit's TASK may be newer, and yet have the name from before an exec. */
	entry->named_by = UINT64_MAX;
	entry->process.name = builder_string(b, task->raw.process);
	entry->program = task->program ?: entry->program;
	entry->process.end = rec->rec.flags & KPROF_THREAD_EXITED ?
				     rec->end + b->stream.to_realtime :
				     0;
}

static const char *command_of(struct builder *b, uint32_t program)
{
	return (program ? b->programs.v[program - 1].command : NULL) ?: builder_string(b, "");
}

/* PIDs are reused, so a parent is the youngest process with that PID that is older. */
static void find_parents(struct builder *b)
{
	const struct process_entry *all = b->process_entries.v;
	uint32_t *next = xcalloc(b->processes.n, sizeof(*next));
	struct map first = { 0 }; /* with next[], a list of processes + 1 for each boot and PID */

	for (size_t i = 0; i < b->processes.n; i++) {
		struct map_entry *head = map_at(&first, (uint64_t)all[i].boot << 32 | all[i].pid);

		next[i] = head->value;
		head->value = i + 1;
	}
	for (size_t i = 0; i < b->processes.n; i++) {
		struct profile_process *process = &b->processes.v[i];
		uint32_t at = map_get(&first, (uint64_t)all[i].boot << 32 | process->ppid);

		process->parent = PROFILE_NONE;
		for (; at && process->ppid; at = next[at - 1])
			if (all[at - 1].started < all[i].started &&
			    (process->parent == PROFILE_NONE ||
			     all[at - 1].started > all[process->parent].started))
				process->parent = at - 1;
	}
	map_free(&first);
	free(next);
}

void processes_finish(struct builder *b)
{
	table_seal(&b->tasks);
	for (size_t i = 0; i < b->tasks.n; i++)
		if (b->tasks.v[i].program)
			b->tasks.v[i].command = command_of(b, b->tasks.v[i].program);
	for (size_t i = 0; i < b->process_entries.n; i++) {
		struct process_entry *entry = &b->process_entries.v[i];

		entry->process.command = command_of(b, entry->program);
		array_add(&b->processes, entry->process);
	}
	find_parents(b);
	table_free(&b->process_entries);
}
