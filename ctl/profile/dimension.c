// SPDX-License-Identifier: GPL-2.0-only
/* The table of dimensions. A new one is a row, and a function that gives its value. */
#include <stdio.h>
#include <string.h>

#include "cgroup/labels.h"
#include "profile/dimension.h"
#include "util/alloc.h"
#include "util/text.h"

static struct profile_value text(const char *value)
{
	return (struct profile_value){ .text = value, .absent = !*value };
}

/* Where --by would otherwise show [unnamed]. */
static struct profile_value text_or_none(const char *value)
{
	return (struct profile_value){ .text = *value ? value : "[none]", .absent = !*value };
}

static struct profile_value nonzero(uint64_t value)
{
	return (struct profile_value){ .number = value, .absent = !value };
}

static struct profile_value namespace_value(const struct profile_subject *s)
{
	return text_or_none(s->cgroup->namespace);
}

static struct profile_value pod_name_value(const struct profile_subject *s)
{
	return text_or_none(s->cgroup->pod_name);
}

static bool pod_matches(const struct profile_subject *s, const char *word)
{
	return pod_is_named(word, s->cgroup->namespace, s->cgroup->pod_name, s->cgroup->pod);
}

static struct profile_value container_name_value(const struct profile_subject *s)
{
	return text_or_none(s->cgroup->container_name);
}

static struct profile_value cgroup_value(const struct profile_subject *s)
{
	return text(s->cgroup->path);
}

/* The recording may be from another machine, so this one's mounts are not consulted. */
static char *cgroup_parse(struct profile_view *view, const char *item)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };
	char *path = xcalloc(strlen(item) + 2, 1), *end = path, *name;
	char *copy = xstrdup(item), *rest = copy;
	size_t skip = 0;

	while ((name = strsep(&rest, "/")))
		if (*name && strcmp(name, "."))
			end += sprintf(end, "/%s", name);
	for (size_t i = 0; i < ARRAY_SIZE(mounts) && !skip; i++)
		if (!strncmp(path, mounts[i], strlen(mounts[i])) &&
		    strchr("/", path[strlen(mounts[i])]))
			skip = strlen(mounts[i]);
	name = text_safe_dup(path + skip);
	free(copy);
	free(path);
	return name;
}

/* The top of a subtree is "/a/b", or "" for the root. */
static bool cgroup_matches(const struct profile_subject *s, const char *top)
{
	const char *path = s->cgroup->path;
	size_t length = strlen(top);

	return !strncmp(path, top, length) && (!path[length] || path[length] == '/');
}

static struct profile_value container_value(const struct profile_subject *s)
{
	return text(s->cgroup->container);
}

static struct profile_value pod_value(const struct profile_subject *s)
{
	return text(s->cgroup->pod);
}

static struct profile_value unit_value(const struct profile_subject *s)
{
	return text(s->cgroup->unit);
}

static struct profile_value process_value(const struct profile_subject *s)
{
	return text(s->task->process);
}

static struct profile_value pid_value(const struct profile_subject *s)
{
	return nonzero(s->task->pid);
}

static struct profile_value thread_value(const struct profile_subject *s)
{
	return text(s->task->comm);
}

/* A name may be given whole, or as the kernel cuts it, whichever of the two reports show. */
static bool is_named(const char *comm, const char *name)
{
	char cut[KPROF_COMM_SIZE], safe[4 * KPROF_COMM_SIZE];

	snprintf(cut, sizeof(cut), "%s", name);
	return !strcmp(*comm ? comm : "[unnamed]", name) ||
	       !strcmp(comm, text_safe(safe, sizeof(safe), cut)) ||
	       (strlen(name) == sizeof(cut) - 1 && !strncmp(comm, name, sizeof(cut) - 1));
}

static bool thread_matches(const struct profile_subject *s, const char *name)
{
	return is_named(s->task->comm, name) || is_named(s->task->process, name);
}

static struct profile_value command_value(const struct profile_subject *s)
{
	return text_or_none(s->task->command);
}

static struct profile_value tid_value(const struct profile_subject *s)
{
	return nonzero(s->task->tid);
}

static struct profile_value cpu_value(const struct profile_subject *s)
{
	bool absent = s->row->cpu == PROFILE_NONE;

	return (struct profile_value){ absent ? "?" : NULL, s->row->cpu, absent };
}

static struct profile_value state_value(const struct profile_subject *s)
{
	return text(profile_state_name(s->row->state));
}

static const char *const state_choices[] = {
	"running", "runnable", "sleep", "io", "uninterruptible", "stopped", "blocked", NULL,
};

/* The states also choose the default mode and the threads to list, so the view has them as bits. */
static char *state_parse(struct profile_view *view, const char *item)
{
	const unsigned int waits = (1U << KPROF_NR_STATES) - (1U << KPROF_STATE_RUNNABLE);

	for (int state = 0; state < KPROF_NR_STATES; state++)
		if (!strcmp(item, profile_state_name(state)) ||
		    (!strcmp(item, "blocked") && state >= KPROF_STATE_SLEEP))
			view->states |= 1U << state;
	if ((view->states & waits) == waits)
		view->states |= 1U << PROFILE_STATE_WAITING;
	return xstrdup(item);
}

static bool state_matches(const struct profile_subject *s, const char *name)
{
	return s->p->view->states & 1U << s->row->state;
}

static const struct profile_reason *reason_of(const struct profile_subject *s)
{
	return &s->p->reasons[s->row->reason];
}

static struct profile_value cause_value(const struct profile_subject *s)
{
	return text(profile_cause_name(reason_of(s)->cause));
}

static char *cause_parse(struct profile_view *view, const char *item)
{
	for (int cause = 0; cause < PROFILE_NR_CAUSES; cause++)
		if (!strcmp(item, profile_cause_name(cause)))
			view->causes |= 1U << cause;
	return xstrdup(item);
}

static struct profile_value object_value(const struct profile_subject *s)
{
	return text_or_none(reason_of(s)->object);
}

static struct profile_value culprit_value(const struct profile_subject *s)
{
	const struct profile_reason *reason = reason_of(s);

	if (reason->culprit != PROFILE_NONE)
		return text(*s->p->tasks[reason->culprit].comm ? s->p->tasks[reason->culprit].comm :
								 "[unnamed]");
	return text_or_none(reason->role == PROFILE_ROLE_INTERRUPT ? "[interrupt]" : "");
}

static struct profile_value sched_value(const struct profile_subject *s)
{
	return (struct profile_value){ .text = profile_policy_name(s->row->policy),
				       .absent = s->row->policy == PROFILE_NO_POLICY };
}

static struct profile_value waker_value(const struct profile_subject *s)
{
	uint32_t task;

	if (s->row->waker == PROFILE_NONE)
		return text("");
	task = s->p->wakers[s->row->waker].task;
	return text(task == PROFILE_NONE ? "[interrupt]" : s->p->tasks[task].process);
}

static const struct profile_access *access_of(const struct profile_subject *s)
{
	static const struct profile_access none;

	return s->row->access == PROFILE_NONE ? &none : &s->p->accesses[s->row->access];
}

static struct profile_value addr_value(const struct profile_subject *s)
{
	return nonzero(access_of(s)->addr);
}

static struct profile_value data_src_value(const struct profile_subject *s)
{
	return nonzero(access_of(s)->data_src);
}

static struct profile_value page_size_value(const struct profile_subject *s)
{
	return nonzero(access_of(s)->code_page_size);
}

#define BY	   PROFILE_USE_BY
#define MENU	   PROFILE_USE_MENU
#define LABEL	   PROFILE_USE_LABEL
#define PUSH	   PROFILE_USE_PUSH
#define PUSH_WAITS PROFILE_USE_PUSH_WAITS
#define PODS	   PROFILE_USE_PODS

/* clang-format off */
const struct profile_dimension profile_dimensions[] = {
	{ "namespace", namespace_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL | PUSH | PODS,
	  .menu = "All namespaces",
	  .filter = { "namespace", 0, "NAME", .help = "that Kubernetes namespace" } },
	{ "pod", pod_name_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL | PUSH | PODS,
	  .menu = "All pods",
	  .filter = { "pod", 0, "NAME", "that pod; also NAMESPACE/NAME", .matches = pod_matches } },
	{ "container", container_name_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL | PUSH | PODS,
	  .menu = "All containers" },
	{ "cgroup", cgroup_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL | PUSH,
	  .menu = "All cgroups",
	  .filter = { "cgroup", 'G', "PATH", "that subtree",
		      .parse = cgroup_parse, .matches = cgroup_matches } },
	{ "container_id", container_value, PROFILE_SCOPE_TASK, .uses = LABEL | PUSH },
	{ "pod_uid", pod_value, PROFILE_SCOPE_TASK, .uses = LABEL | PUSH },
	{ "unit", unit_value, PROFILE_SCOPE_TASK, .uses = LABEL | PUSH },
	{ "process", process_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL,
	  .menu = "All processes" },
	{ "command", command_value, PROFILE_SCOPE_TASK, BY, .keep = PROFILE_KEEP_COMMAND },
	{ "pid", pid_value, PROFILE_SCOPE_TASK, BY | LABEL, PROFILE_KEEP_PID,
	  .unit = "id", .prefix = "PID-",
	  .filter = { "pid", 'p', "PID", .help = "that process" } },
	{ "thread", thread_value, PROFILE_SCOPE_TASK, BY | MENU | LABEL, PROFILE_KEEP_COMM,
	  .menu = "All threads",
	  .filter = { "comm", 0, "NAME", "of the thread or its process",
		      .free_text = true, .matches = thread_matches } },
	{ "tid", tid_value, PROFILE_SCOPE_TASK, BY | LABEL, PROFILE_KEEP_TID,
	  .unit = "id", .prefix = "TID-",
	  .filter = { "tid", 't', "TID", .help = "that thread" } },
	{ "cpu", cpu_value, PROFILE_SCOPE_CPU, BY | MENU | LABEL, PROFILE_KEEP_CPU,
	  .unit = "id", .prefix = "CPU-", .menu = "All CPUs",
	  .filter = { "cpu", 'C', "LIST", .help = "as in 0-3,8" } },
	{ "state", state_value, PROFILE_SCOPE_ROW, MENU | LABEL | PUSH_WAITS,
	  .menu = "All states",
	  .filter = { "state", 0, "STATE",
		      "running, runnable, sleep, io, uninterruptible, stopped or blocked",
		      state_choices, .parse = state_parse, .matches = state_matches } },
	{ "sched", sched_value, PROFILE_SCOPE_CPU, BY | LABEL, PROFILE_KEEP_POLICY,
	  .prefix = "" },
	{ "cause", cause_value, PROFILE_SCOPE_ROW, BY | MENU | LABEL | PUSH_WAITS,
	  .prefix = "", .menu = "All causes",
	  .filter = { "cause", 0, "LIST",
		      "cpu, quota, wakeup, lock, event, poll, socket, pipe, storage, memory, child, "
		      "timer, stopped, other or running",
		      profile_cause_names, .parse = cause_parse } },
	{ "object", object_value, PROFILE_SCOPE_ROW, BY | MENU | LABEL, PROFILE_KEEP_OBJECT,
	  .menu = "All objects" },
	{ "culprit", culprit_value, PROFILE_SCOPE_ROW, BY | MENU | LABEL, PROFILE_KEEP_CULPRIT,
	  .menu = "All culprits" },
	{ "waker", waker_value, PROFILE_SCOPE_ROW, .uses = LABEL },
	{ "addr", addr_value, PROFILE_SCOPE_ROW, LABEL, PROFILE_KEEP_ACCESS,
	  .unit = "address" },
	{ "data_src", data_src_value, PROFILE_SCOPE_ROW, LABEL, PROFILE_KEEP_ACCESS,
	  .unit = "bits" },
	{ "code_page_size", page_size_value, PROFILE_SCOPE_ROW, LABEL, PROFILE_KEEP_ACCESS,
	  .unit = "bytes" },
	{ 0 },
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(profile_dimensions) <= PROFILE_MAX_DIMENSIONS, "too many dimensions");

const struct profile_dimension *profile_dimension_named(const char *name)
{
	for_each_dimension(d)
		if (!strcmp(d->name, name))
			return d;
	return NULL;
}
