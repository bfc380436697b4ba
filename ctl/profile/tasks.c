// SPDX-License-Identifier: GPL-2.0-only
/* The cgroups and tasks that records refer to. */
#include <stdio.h>

#include "profile/builder.h"
#include "cgroup/labels.h"

#define UNKNOWN	 "[unknown]"
#define SHORT_ID 12

uint32_t tasks_cgroup(struct builder *b, const char *path)
{
	struct profile_cgroup cgroup = { .path = builder_string(b, *path ? path : UNKNOWN) };
	uint32_t index = table_add_keyed(&b->cgroups, cgroup, sizeof(cgroup.path));
	struct profile_cgroup *entry = &b->cgroups.v[index];
	struct cgroup_labels labels;

	if (!entry->unit) {
		cgroup_labels(path, &labels);
		entry->container = builder_string(b, labels.container);
		entry->pod = builder_string(b, labels.pod);
		entry->unit = builder_string(b, labels.unit);
		entry->namespace = builder_string(b, "");
		entry->pod_name = entry->namespace;
		entry->container_name = entry->namespace;
		entry->title = entry->path;
	}
	return index;
}

/* A filter has judged these tasks without their pod's name. */
static void admit_late_tasks(struct builder *b, uint32_t cgroup)
{
	for (size_t i = 0; i < b->stream.tasks.n; i++) {
		struct stream_task *entry = &b->stream.tasks.v[i];

		if (entry->task == PROFILE_NONE || entry->shown ||
		    b->tasks.v[entry->task].cgroup != cgroup ||
		    !filter_task(b, &b->tasks.v[entry->task]))
			continue;
		entry->task = PROFILE_NONE;
		builder_note(
			b, true,
			"Pod %s was recorded for a while before its name was known, and that part is left out: use --cgroup %s to see all.",
			b->cgroups.v[cgroup].pod_name, b->cgroups.v[cgroup].path);
	}
}

void tasks_add_pod(struct builder *b, const struct kprof_pod *rec)
{
	uint32_t index = tasks_cgroup(b, record_string(&rec->rec, rec->path_offset));
	const char *container = record_string(&rec->rec, rec->container_offset);
	struct profile_cgroup *cgroup = &b->cgroups.v[index];
	bool is_new = !*cgroup->pod_name;
	char *title;

	cgroup->namespace = builder_string(b, record_string(&rec->rec, rec->namespace_offset));
	cgroup->pod_name = builder_string(b, record_string(&rec->rec, rec->name_offset));
	b->profile.has_pods = true;
	if (*container)
		cgroup->container_name = builder_string(b, container);

	title = xasprintf("%s/%s%s%.*s", cgroup->namespace, cgroup->pod_name,
			  *cgroup->container || *cgroup->container_name ? "/" : "",
			  *cgroup->container_name ? INT_MAX : SHORT_ID,
			  *cgroup->container_name ? cgroup->container_name : cgroup->container);
	cgroup->title = builder_string(b, title);
	free(title);
	if (is_new && filter_picks_tasks(b->profile.view))
		admit_late_tasks(b, index);
}

void tasks_add_name(struct builder *b, const struct kprof_thread_name *rec)
{
	if (rec->task && rec->name_offset)
		map_at(&b->stream.thread_names, rec->task)->ptr =
			(void *)builder_string(b, record_string(&rec->rec, rec->name_offset));
}

void tasks_add(struct builder *b, const struct kprof_task *rec)
{
	struct stream *s = &b->stream;

	array_add(&s->tasks, ((struct stream_task){ .raw = *rec, .task = PROFILE_NONE }));
	map_at(&s->task_ids, rec->id)->value = s->tasks.n;
	b->has_facts |= rec->started || rec->ppid;
	processes_add_task(b, &s->tasks.v[s->tasks.n - 1]);
}

static uint32_t find_sums(struct builder *b, const struct kprof_task *raw,
			  const struct profile_task *task)
{
	struct thread_sums sums = {
		.born = raw->born,
		.pid = task->pid,
		.tid = task->tid,
		.cgroup = task->cgroup,
		.boot = b->stream.boot,
		.thread = { .pid = task->pid,
			    .tid = task->tid,
			    .cgroup = task->cgroup,
			    .proc = task->proc,
			    .kernel = task->kernel,
			    .start = UINT64_MAX },
	};

	return table_add_keyed(&b->sums, sums, offsetof(struct thread_sums, thread));
}

/* A pool's threads have the same stacks. If nothing tells them apart, let them share rows. */
static uint32_t find_row_task(struct builder *b, uint32_t index)
{
	const struct profile_view *view = b->profile.view;
	struct profile_task task = b->tasks.v[index];

	/* Under these filters, a thread's totals come from its rows. */
	if (filter_picks_samples(view) || view->from || view->to)
		return index;
	if (!task.tid || b->profile.keep & PROFILE_KEEP_TID)
		return index;

	task.thread = PROFILE_NONE;
	task.tid = PROFILE_NONE;
	task.proc = PROFILE_NONE;
	if (!(b->profile.keep & PROFILE_KEEP_COMMAND))
		task.program = 0;
	if (!(b->profile.keep & PROFILE_KEEP_PID))
		task.pid = PROFILE_NONE;
	if (!(b->profile.keep & PROFILE_KEEP_COMM))
		task.comm = task.process;
	return table_add(&b->tasks, task);
}

static void resolve(struct builder *b, struct stream_task *entry, bool is_thread)
{
	const struct kprof_task *raw = &entry->raw;
	uint32_t cgroup = map_get(&b->stream.cgroups, raw->cgroup);
	struct profile_task task = {
		.comm = map_get_ptr(&b->stream.thread_names, raw->id) ?:
				builder_string(b, raw->tid ? raw->comm : "[interrupts]"),
		.process = builder_string(b, raw->tid ? raw->process : "[interrupts]"),
		.command = builder_string(b, ""),
		.pid = raw->pid,
		.tid = raw->tid == PROFILE_NONE ? 0 : raw->tid,
		.cgroup = cgroup ? cgroup - 1 : tasks_cgroup(b, raw->tid ? UNKNOWN : "/"),
		.thread = PROFILE_NONE,
		.proc = entry->proc,
		.kernel = raw->rec.flags & KPROF_TASK_KERNEL,
		.program = entry->program,
	};

	entry->shown = filter_task(b, &task);
	if (entry->shown && is_thread)
		task.thread = find_sums(b, raw, &task);
	entry->task = table_add(&b->tasks, task);
	entry->row_task = find_row_task(b, entry->task);
}

const struct stream_task *tasks_find(struct builder *b, uint64_t id, uint32_t tid)
{
	struct stream *s = &b->stream;
	size_t index = id ? map_get(&s->task_ids, id) : 0;
	struct stream_task *entry;

	if (index) {
		entry = &s->tasks.v[index - 1];
		if (entry->task == PROFILE_NONE)
			resolve(b, entry, entry->raw.tid);
		return entry;
	}

	/* A sample does not create a thread here: its time may be in a known thread's totals. */
	b->undescribed += !!tid;
	s->unknown_task.raw =
		(struct kprof_task){ .tid = tid, .comm = UNKNOWN, .process = UNKNOWN };
	s->unknown_task.proc = PROFILE_NONE;
	resolve(b, &s->unknown_task, tid == PROFILE_NONE);
	return &s->unknown_task;
}

uint32_t tasks_party(struct builder *b, uint64_t id)
{
	return id && map_find(&b->stream.task_ids, id) ? tasks_find(b, id, 0)->task + 1 : 0;
}

uint32_t tasks_unowned(struct builder *b)
{
	struct profile_task task = {
		.comm = builder_string(b, "[lost]"),
		.process = builder_string(b, "[lost]"),
		.command = builder_string(b, ""),
		.cgroup = tasks_cgroup(b, UNKNOWN),
		.thread = PROFILE_NONE,
		.proc = PROFILE_NONE,
	};

	return table_add(&b->tasks, task);
}
