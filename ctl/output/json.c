// SPDX-License-Identifier: GPL-2.0-only
/* Totals for scripts. Long lists are written an element at a time. */
#include <inttypes.h>
#include <jansson.h>

#include "explain/deadlock.h"
#include "explain/findings.h"
#include "output/output.h"
#include "profile/changes.h"
#include "profile/tree.h"
#include "util/alloc.h"
#include "util/log.h"

#define LONGEST_WAITS 100

static void set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		die("out of memory");
}

static void set_number(json_t *object, const char *key, uint64_t value)
{
	set(object, key, json_integer(MIN(value, INT64_MAX)));
}

static void set_label(json_t *object, const char *key, const char *value)
{
	if (*value)
		set(object, key, json_string(value));
}

static void put(FILE *out, json_t *value, size_t flags)
{
	json_dumpf(value, out, flags);
	json_decref(value);
}

struct list {
	FILE *out;
	size_t count;
};

static struct list list_begin(FILE *out, const char *key)
{
	fprintf(out, ",\n\"%s\": [", key);
	return (struct list){ out, 0 };
}

static void list_add(struct list *list, json_t *element)
{
	fputs(list->count++ ? ",\n  " : "\n  ", list->out);
	put(list->out, element, 0);
}

static void list_end(const struct list *list)
{
	fputs(list->count ? "\n]" : "]", list->out);
}

static void set_times(json_t *object, const uint64_t *ns)
{
	set_number(object, "wall_ns", profile_wall(ns));
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		char key[32];

		if (state == KPROF_STATE_SLEEP)
			set_number(object, "blocked_ns", profile_blocked(ns));
		snprintf(key, sizeof(key), "%s_ns", profile_state_name(state));
		set_number(object, key, ns[state]);
	}
}

/* Off CPU, and only those that have time. */
static void set_causes(json_t *object, const uint64_t *cause_ns, uint64_t reclaim_ns)
{
	json_t *causes = json_object();

	for (int cause = PROFILE_CAUSE_RUNNING + 1; cause < PROFILE_NR_CAUSES; cause++)
		if (cause_ns[cause])
			set_number(causes, profile_cause_name(cause), cause_ns[cause]);
	set(object, "cause_ns", causes);
	set_number(object, "reclaim_ns", reclaim_ns);
}

static void set_cgroup(json_t *object, const struct profile_cgroup *cgroup)
{
	set(object, "cgroup", json_string(cgroup->path));
	set_label(object, "container_id", cgroup->container);
	set_label(object, "pod_uid", cgroup->pod);
	set_label(object, "unit", cgroup->unit);
	set_label(object, "namespace", cgroup->namespace);
	set_label(object, "pod", cgroup->pod_name);
	set_label(object, "container", cgroup->container_name);
}

static json_t *summary(const struct profile *p)
{
	json_t *object = json_object(), *events = json_array(), *notes = json_array();
	uint64_t off_cpu = 0;

	for (size_t i = 0; i < p->nr_rows; i++)
		off_cpu += profile_weight(p, &p->rows[i], PROFILE_MODE_OFFCPU);
	for (size_t i = 0; i < p->nr_events; i++) {
		json_t *event = json_object();

		set(event, "name", json_string(p->events[i].name));
		set(event, "unit", json_string(p->events[i].time ? "nanoseconds" : "count"));
		set_number(event, "samples", p->events[i].samples);
		set_number(event, "total", p->events[i].weight);
		json_array_append_new(events, event);
	}
	for (size_t i = 0; i < p->nr_notes; i++)
		json_array_append_new(notes, json_string(p->notes[i].text));

	set_number(object, "duration_ns", p->duration);
	set_number(object, "samples", p->samples + p->waits);
	set_number(object, "cpu_samples", p->samples);
	set_number(object, "offcpu_samples", p->waits);
	set_number(object, "lost_samples", p->lost_records);
	set_number(object, "lost_ns", p->lost_ns);
	set_number(object, "threads_missed", p->threads_missed);
	if (p->cost.cpu_ns) {
		set_number(object, "module_cpu_ns", p->cost.module_ns);
		set_number(object, "recorder_cpu_ns", p->cost.recorder_ns);
		set(object, "overhead_percent", json_real(profile_cost_percent(&p->cost)));
	}
	set_number(object, "user_stacks", p->user_stacks);
	set_number(object, "whole_stacks", p->whole_stacks);
	set(object, "cut", json_boolean(p->cut));
	set_times(object, p->ns);
	set_causes(object, p->cause_ns, p->reclaim_ns);
	set_number(object, "interrupt_ns", p->interrupt_ns);
	set_number(object, "offcpu_stacks_ns", off_cpu);
	set_number(object, "start_unix_ns", p->start);
	set_label(object, "hostname", p->hostname);
	set_label(object, "kernel", p->release);
	set_label(object, "command", p->command);
	set(object, "events", events);
	set(object, "notes", notes);
	return object;
}

static void write_cgroups(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "cgroups");

	for (const struct profile_cgroup *c = p->cgroups; c < p->cgroups + p->nr_cgroups; c++) {
		json_t *object;

		if (!c->listed)
			continue;
		object = json_object();
		set_cgroup(object, c);
		set_number(object, "threads", c->nr_threads);
		set_times(object, c->ns);
		set_number(object, "throttled_ns", c->throttled_ns);
		set_number(object, "nr_throttled", c->nr_throttled);
		for (int i = 0; i < KPROF_NR_COUNTERS; i++)
			set_number(object, profile_counter_name(i), c->counters[i]);
		set_causes(object, c->cause_ns, c->reclaim_ns);
		list_add(&list, object);
	}
	list_end(&list);
}

static void write_threads(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "threads");

	for (const struct profile_thread *t = p->threads; t < p->threads + p->nr_threads; t++) {
		json_t *object = json_object();

		set_number(object, "pid", t->pid);
		set_number(object, "tid", t->tid);
		set(object, "comm", json_string(t->comm));
		set(object, "process", json_string(t->process));
		set_cgroup(object, &p->cgroups[t->cgroup]);
		set_times(object, t->ns);
		set_causes(object, t->cause_ns, t->reclaim_ns);
		set_number(object, "lost_ns", t->lost_ns);
		set_number(object, "switches", t->switches);
		set(object, "exited", json_boolean(t->exited));
		set(object, "estimated", json_boolean(t->estimated));
		list_add(&list, object);
	}
	list_end(&list);
}

static json_t *describe_pauses(const struct profile_pauses *pauses)
{
	json_t *object = json_object();

	set_number(object, "safepoints", pauses->safepoints);
	set_number(object, "safepoint_ns", pauses->safepoint_ns);
	set_number(object, "time_to_safepoint_ns", pauses->sync_ns);
	set_number(object, "gc_pauses", pauses->collections);
	set_number(object, "gc_pause_ns", pauses->collection_ns);
	return object;
}

static void write_processes(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "processes");

	for (size_t i = 0; i < p->nr_processes; i++) {
		const struct profile_process *process = &p->processes[i];
		json_t *object;

		if (!process->listed)
			continue;
		object = json_object();
		set_number(object, "pid", process->pid);
		set(object, "process", json_string(process->name));
		set_label(object, "command", process->command);
		if (process->start) {
			set_number(object, "ppid", process->ppid);
			set_number(object, "start_unix_ns", process->start);
		}
		if (process->end)
			set_number(object, "end_unix_ns", process->end);
		if (process->pauses.safepoints)
			set(object, "jvm", describe_pauses(&process->pauses));
		list_add(&list, object);
	}
	list_end(&list);
}

static void write_causes(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "causes");

	for (size_t i = 0; i < p->nr_cause_totals; i++) {
		const struct profile_cause_total *total = &p->cause_totals[i];
		json_t *object;

		if (p->view->causes && !(p->view->causes & 1U << total->cause))
			continue;
		object = json_object();
		set(object, "cgroup", json_string(p->cgroups[total->cgroup].path));
		set(object, "cause", json_string(profile_cause_name(total->cause)));
		set(object, "object", json_string(total->object));
		set_number(object, "ns", total->ns);
		list_add(&list, object);
	}
	list_end(&list);
}

static json_t *describe_wait(const struct profile *p, const struct profile_wait *wait)
{
	const struct profile_reason *reason = profile_wait_reason(p, wait);
	const struct profile_task *task = &p->tasks[wait->task];
	const struct profile_task *culprit = reason->culprit == PROFILE_NONE ?
						     NULL :
						     &p->tasks[reason->culprit];
	json_t *object = json_object();

	set_number(object, "start_unix_ns", wait->start);
	set_number(object, "duration_ns", wait->end - wait->start);
	set_number(object, "runnable_ns", wait->end - wait->woken);
	set(object, "open", json_boolean(wait->flags & PROFILE_WAIT_OPEN));
	set_number(object, "pid", task->pid);
	set_number(object, "tid", task->tid);
	set(object, "comm", json_string(task->comm));
	set(object, "cause", json_string(profile_cause_name(reason->cause)));
	set(object, "object", json_string(reason->object));
	set_number(object, "culprit_tid", culprit ? culprit->tid : 0);
	if (culprit) {
		set_number(object, "culprit_pid", culprit->pid);
		set(object, "culprit", json_string(culprit->comm));
	} else if (reason->role == PROFILE_ROLE_INTERRUPT) {
		set(object, "culprit", json_string("[interrupt]"));
	}
	return object;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct profile_wait *l = *(void *const *)left, *r = *(void *const *)right;

	if (l->end - l->start != r->end - r->start)
		return l->end - l->start < r->end - r->start ? 1 : -1;
	return (l > r) - (l < r);
}

static void write_longest_waits(FILE *out, const struct profile *p)
{
	const struct profile_wait **exact = xcalloc(p->nr_single_waits, sizeof(*exact));
	struct list list = list_begin(out, "longest_waits");
	size_t count = 0;

	for (size_t i = 0; i < p->nr_single_waits; i++)
		if (!(p->single_waits[i].flags & PROFILE_WAIT_SAMPLED))
			exact[count++] = &p->single_waits[i];
	qsort(exact, count, sizeof(*exact), compare_lengths);
	for (size_t i = 0; i < MIN(count, LONGEST_WAITS); i++)
		list_add(&list, describe_wait(p, exact[i]));
	list_end(&list);
	free(exact);
}

static void write_deadlocks(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "deadlocks");
	struct deadlocks all;

	deadlocks_find(p, &all);
	for (const struct deadlock *cycle = all.v; cycle < all.v + all.n; cycle++) {
		json_t *tids = json_array();

		for (size_t i = 0; i < cycle->nr_waits; i++) {
			uint32_t task = p->single_waits[cycle->waits[i]].task;

			json_array_append_new(tids, json_integer(p->tasks[task].tid));
		}
		list_add(&list, tids);
	}
	list_end(&list);
	deadlocks_free(&all);
}

static void write_findings(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "findings");
	struct explainer *e = explainer_new(p);
	struct findings all;

	findings_find(e, &all);
	for (const struct finding *f = all.v; f < all.v + all.n; f++) {
		json_t *object = json_pack("{s:s, s:s, s:s, s:s, s:s}", "kind", f->kind, "title",
					   f->title, "text", f->text, "code", f->code, "command",
					   f->command);

		set_number(object, "ns", f->ns);
		list_add(&list, object);
	}
	list_end(&list);
	findings_free(&all);
	explainer_free(e);
}

/* Addresses are strings, since many readers hold a number in a double. */
static void write_accesses(FILE *out, const struct profile *p)
{
	struct list list = list_begin(out, "accesses");

	for (const struct profile_row *row = p->rows; row < p->rows + p->nr_rows; row++) {
		const struct profile_access *access;
		json_t *object;

		if (row->access == PROFILE_NONE)
			continue;
		access = &p->accesses[row->access];
		object = json_object();
		set_number(object, "pid", p->tasks[row->task].pid);
		set_number(object, "tid", p->tasks[row->task].tid);
		set(object, "event", json_string(p->events[row->event].name));
		set(object, "function", json_string(p->frames[p->paths[row->path].frame].name));
		if (access->addr)
			set(object, "addr", json_sprintf("0x%" PRIx64, access->addr));
		if (access->data_src)
			set(object, "data_src", json_sprintf("0x%" PRIx64, access->data_src));
		if (access->code_page_size)
			set_number(object, "code_page_size", access->code_page_size);
		set_number(object, "samples", row->count);
		set_number(object, "total", row->weight);
		list_add(&list, object);
	}
	list_end(&list);
}

int output_json(FILE *out, const struct profile *p, const struct output_options *opts)
{
	fputc('{', out);
	put(out, summary(p), JSON_EMBED);
	write_cgroups(out, p);
	write_threads(out, p);
	write_processes(out, p);
	write_causes(out, p);
	write_longest_waits(out, p);
	write_deadlocks(out, p);
	write_findings(out, p);
	if (p->nr_accesses)
		write_accesses(out, p);
	fputs("}\n", out);
	return 0;
}

static void write_changes(FILE *out, const struct profile *before, const struct profile *after,
			  enum profile_mode mode)
{
	struct list list = list_begin(out, profile_mode_name(mode));
	struct profile_function *functions;
	struct profile_tree tree;

	profile_tree_diff(&tree, before, after, mode);
	functions = profile_tree_functions(&tree);
	for (size_t i = 0; i < tree.nr_frames; i++) {
		const struct profile_function *f = &functions[i];
		json_t *object;

		if (!f->total && !f->base_total)
			continue;
		object = json_object();
		set(object, "name", json_string(f->frame->name));
		set(object, "kernel", json_boolean(f->frame->kind == PROFILE_FRAME_KERNEL));
		if (f->frame->runtime)
			set(object, "runtime",
			    json_string(profile_runtime_name(f->frame->runtime)));
		set_number(object, "self_before", f->base_self);
		set_number(object, "self_after", f->self);
		set_number(object, "total_before", f->base_total);
		set_number(object, "total_after", f->total);
		list_add(&list, object);
	}
	list_end(&list);
	free(functions);
	profile_tree_free(&tree);
}

static void add_change(struct list *list, json_t *object, const struct profile_change *change)
{
	set_number(object, "ns_before", change->before);
	set_number(object, "ns_after", change->after);
	list_add(list, object);
}

static void write_cause_changes(FILE *out, const struct profile *before,
				const struct profile *after)
{
	struct list list = list_begin(out, "causes");
	struct profile_changes changes;

	profile_changes_find(&changes, before, after);
	for (size_t i = 0; i < changes.objects.n; i++) {
		const struct profile_change *change = &changes.objects.v[i];
		json_t *object = json_object();

		set(object, "cause", json_string(profile_cause_name(change->cause)));
		set(object, "object", json_string(change->name));
		add_change(&list, object, change);
	}
	list_end(&list);
	list = list_begin(out, "throttled");
	for (size_t i = 0; i < changes.throttled.n; i++)
		add_change(&list, json_pack("{ss}", "cgroup", changes.throttled.v[i].name),
			   &changes.throttled.v[i]);
	list_end(&list);
	profile_changes_free(&changes);
}

int output_json_diff(FILE *out, const struct profile *before, const struct profile *after,
		     const struct output_options *opts)
{
	json_t *object = json_object();

	set(object, "before", summary(before));
	set(object, "after", summary(after));
	set(object, "scale", json_real((double)after->duration / (before->duration ?: 1)));
	fputc('{', out);
	put(out, object, JSON_EMBED);
	write_cause_changes(out, before, after);
	for (int mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (profile_has_mode(before, mode) && profile_has_mode(after, mode))
			write_changes(out, before, after, mode);
	fputs("}\n", out);
	return 0;
}
