// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the mappings that hold a copy of a binary's text, and changes them in their mapset into
 * mappings of that binary. From then on they are named and unwound like any other.
 */
#include "resolve/object.h"
#include "symbols/moved_text.h"
#include "util/clock.h"

/* The module's IDs count up from 1. */
#define OWN_ID	      (1ULL << 63)
#define MAX_PROCESSES 4096

/* What a process's own list of mappings has shown. */
struct moved_process {
	uint64_t image;
	uint64_t asked, interval;
	struct helper_job *job; /* one that hangs */

	ARRAY(struct moved_text) texts;
};

static bool is_program(const struct binary *binary)
{
	for (size_t i = 0; i < binary->nr_segments; i++)
		if (binary->segments[i].p_type == PT_INTERP)
			return true;
	return false;
}

/*
 * A mapset may list what is left of a library that was unloaded, with a JIT's memory next to it.
 * A program is never unloaded, so the part of its text that stayed is proof enough.
 */
static bool adopt_by_neighbour(struct objects *all, const struct walk *walk,
			       struct kprof_mapping *mapping, const struct kprof_mapping *neighbour)
{
	struct object *object = neighbour ? map_get_ptr(&all->by_id, neighbour->file) : NULL;
	uint64_t origin;

	if (!object)
		return false;
	if (!object->binary.nr_segments && !object->is_late && !object->is_not_elf &&
	    object->retry <= all->env->now) {
		object->pid = walk->trace->pid;
		object_load(all, object);
	}
	origin = neighbour->start - neighbour->offset;
	for (size_t i = 0; is_program(&object->binary) && i < object->binary.nr_segments; i++) {
		const Elf64_Phdr *p = &object->binary.segments[i];
		uint64_t start = origin + p->p_offset;

		if (p->p_type != PT_LOAD || !(p->p_flags & PF_X) ||
		    !moved_text_fits(start, start + p->p_filesz, mapping))
			continue;
		mapping->kind = KPROF_MAPPING_FILE;
		mapping->file = neighbour->file;
		mapping->offset = mapping->start - origin;
		return true;
	}
	return false;
}

static void free_process(struct moved_process *process)
{
	helper_job_free(process->job);
	array_free(&process->texts);
	free(process);
}

void moved_clear(struct objects *all)
{
	for (struct map_entry *e = NULL; (e = map_next(&all->moved, e));)
		free_process(e->ptr);
	map_free(&all->moved);
}

static struct moved_process *process_of(struct objects *all, const struct kprof_task *task)
{
	struct moved_process *process = map_get_ptr(&all->moved, task->pid);

	if (process && process->image == task->image)
		return process;
	if (process)
		free_process(process);
	else if (all->moved.count >= MAX_PROCESSES)
		moved_clear(all);
	process = xcalloc(1, sizeof(*process));
	process->image = task->image;
	map_at(&all->moved, task->pid)->ptr = process;
	return process;
}

/* Text is moved once and early, while a JIT goes on mapping: so it asks ever more seldom. */
static void ask_process(struct objects *all, struct moved_process *process, uint32_t pid)
{
	const struct helper_result *result;

	if (!process->job) {
		process->asked = now_ns();
		process->interval = 4 * process->interval ?: NSEC_PER_SEC / 4;
		process->job = moved_text_submit(all->env->helpers, pid);
	}
	result = helper_await(process->job);
	if (!result)
		return;
	process->texts.n = 0;
	array_append(&process->texts, result->data, result->size / sizeof(*process->texts.v));
	helper_job_free(process->job);
	process->job = NULL;
}

static uint64_t own_id(struct objects *all, struct moved_text *text)
{
	struct object *object;

	text->path[sizeof(text->path) - 8] = 0;
	text->file.build_id_size = MIN(text->file.build_id_size, KPROF_BUILD_ID_SIZE);
	text->file.path_offset = sizeof(text->file);
	text->file.rec.size = ALIGN8(sizeof(text->file) + strlen(text->path) + 1);
	object = object_get(all, &text->file);
	if (!map_find(&all->by_id, object->key | OWN_ID)) {
		map_insert(&all->by_id, object->key | OWN_ID)->ptr = object;
		object->nr_ids++;
	}
	return object->key | OWN_ID;
}

static bool adopt_by_process(struct objects *all, struct moved_process *process,
			     struct kprof_mapping *mapping)
{
	for (size_t i = 0; i < process->texts.n; i++) {
		struct moved_text *text = &process->texts.v[i];

		if (!moved_text_fits(text->start, text->end, mapping))
			continue;
		mapping->kind = KPROF_MAPPING_FILE;
		mapping->file = own_id(all, text);
		mapping->offset = mapping->start - text->start + text->offset;
		return true;
	}
	return false;
}

void moved_check(struct objects *all, const struct walk *walk, uint64_t addr)
{
	struct kprof_mapping *mapping = (struct kprof_mapping *)mapset_find(walk->mapset, addr);
	const struct kprof_task *task = descriptions_find(all->env->descriptions, walk->trace->task,
							  KPROF_RECORD_TASK);
	struct moved_process *process;

	mapping->reserved = MAPPING_CHECKED;
	if (adopt_by_neighbour(all, walk, mapping, mapset_find(walk->mapset, mapping->start - 1)) ||
	    adopt_by_neighbour(all, walk, mapping, mapset_find(walk->mapset, mapping->end)) ||
	    !task || all->env->opts.device < 0)
		return;
	process = process_of(all, task);
	if (adopt_by_process(all, process, mapping) ||
	    (!process->job && (local_time_of(walk->trace->time) < process->asked ||
			       now_ns() < process->asked + process->interval)))
		return;
	ask_process(all, process, task->pid);
	adopt_by_process(all, process, mapping);
}
