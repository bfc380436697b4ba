// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "capture/targets.h"
#include "capture/top_cgroups.h"
#include "util/file.h"
#include "util/log.h"

void targets_add(struct targets *targets, enum kprof_target_kind kind, uint64_t id)
{
	*array_push(&targets->list) = (struct kprof_target){ .kind = kind, .id = id };
}

/* Blanks and newlines also separate IDs, so that the output of pidof or pgrep can be given. */
static void add_tasks(struct targets *targets, enum kprof_target_kind kind, const char *option,
		      const char *arg)
{
	char *copy = xstrdup(arg), *rest = copy, *id;
	size_t before = targets->list.n;

	while ((id = strsep(&rest, ", \t\r\n")))
		if (*id)
			targets_add(targets, kind, option_number(option, id, 1, INT_MAX));
	if (targets->list.n == before)
		die_usage("%s was given no ID: is the process running?", option);
	free(copy);
}

static void add_word(struct targets *targets, enum target_word_kind kind, const char *name,
		     const char *arg)
{
	if (!arg[strspn(arg, ", \t\r\n")])
		die_usage("%s was given an empty value", name);
	*array_push(&targets->words) = (struct target_word){ kind, arg };
}

/* Adds to the list, and spells it as the kernel does. */
static void add_cpus(void *to, const struct option_row *row, const char *text)
{
	struct targets *targets = to;
	bool cpus[PARSE_MAX_CPUS + 1] = { 0 };
	size_t size;
	FILE *list;

	option_cpus(row->name, text, cpus);
	if (targets->cpus)
		parse_cpus(targets->cpus, cpus);
	free(targets->cpus);

	list = open_memstream(&targets->cpus, &size);
	if (!list)
		die("out of memory");
	for (int cpu = 0; cpu < PARSE_MAX_CPUS; cpu++) {
		if (cpus[cpu] && (!cpu || !cpus[cpu - 1]))
			fprintf(list, "%s%d", ftell(list) ? "," : "", cpu);
		else if (cpus[cpu] && !cpus[cpu + 1])
			fprintf(list, "-%d", cpu);
	}
	fclose(list);
}

static void add_all(void *targets, const struct option_row *row, const char *text)
{
	targets_add(targets, KPROF_TARGET_ALL, 0);
}

static void add_pids(void *targets, const struct option_row *row, const char *text)
{
	add_tasks(targets, KPROF_TARGET_PID, row->name, text);
}

static void add_tids(void *targets, const struct option_row *row, const char *text)
{
	add_tasks(targets, KPROF_TARGET_TID, row->name, text);
}

static void add_cgroups(void *targets, const struct option_row *row, const char *text)
{
	add_word(targets, TARGET_WORD_CGROUP, row->name, text);
}

static void add_units(void *targets, const struct option_row *row, const char *text)
{
	add_word(targets, TARGET_WORD_UNIT, row->name, text);
}

static void add_containers(void *targets, const struct option_row *row, const char *text)
{
	add_word(targets, TARGET_WORD_CONTAINER, row->name, text);
}

static void add_pods(void *targets, const struct option_row *row, const char *text)
{
	add_word(targets, TARGET_WORD_POD, row->name, text);
}

static void add_named(struct targets *targets, enum kprof_target_kind kind, uint64_t id, char *name)
{
	*array_push(&targets->list) = (struct kprof_target){ kind, id, name };
}

static void add_comm(struct targets *targets, const char *typed)
{
	/* A program's path stands for its name. A kernel thread's name may hold a slash too. */
	const char *name = *typed == '/' || !strncmp(typed, "./", 2) ? basename(typed) : typed;

	if (strlen(name) >= KPROF_COMM_SIZE)
		log_info(
			"note: the kernel keeps %d bytes of a name, so --comm takes each process whose name starts with '%.*s'",
			KPROF_COMM_SIZE - 1, KPROF_COMM_SIZE - 1, name);
	if (*name)
		add_named(targets, KPROF_TARGET_COMM, 0, xstrndup(name, KPROF_COMM_SIZE - 1));
}

static void add_comms(void *to, const struct option_row *row, const char *text)
{
	char *copy = xstrdup(text), *rest = copy, *item;
	struct targets *targets = to;
	size_t before = targets->list.n;

	while ((item = list_next(&rest)))
		add_comm(targets, item);
	if (targets->list.n == before)
		die_usage("%s was given an empty value", row->name);
	free(copy);
}

const struct option_row target_options[] = {
	{ "--all", 'a', NULL, "the whole machine", .set = add_all },
	{ "--cgroup", 'G', "PATH[,PATH]", "a cgroup and all below it, now or later",
	  .set = add_cgroups, .complete = "cgroup", .list = true },
	{ "--pid", 'p', "PID[,PID]", "a process, with children made from now on", .set = add_pids,
	  .complete = "pid", .list = true },
	{ "--tid", 't', "TID[,TID]", "one thread", .set = add_tids, .complete = "tid",
	  .list = true },
	{ "--comm", 0, "NAME", "each process of that name, now or later", .set = add_comms },
	{ "--unit", 0, "NAME", "a systemd unit, also after it restarts", .set = add_units,
	  .complete = "unit" },
	{ "--container", 0, "ID", "a Docker, containerd, CRI-O or Podman container",
	  .set = add_containers },
	{ "--pod", 0, "NAME", "a Kubernetes pod on this node; also NAMESPACE/NAME",
	  .set = add_pods },
	{ 0 },
};

const struct option_row target_start_options[] = {
	{ "--top-cgroups", 0, "N", "the N busiest cgroups, ranked again as it runs",
	  OPTION_NUMBER(struct targets, top_cgroups, 1, TOP_CGROUPS_MAX) },
	{ "--cpu", 'C', "LIST", "only these CPUs, as in 0-3,8; alone, implies --all",
	  .set = add_cpus },
	{ 0 },
};

bool targets_empty(const struct targets *targets)
{
	return !targets->words.n && !targets->list.n && !targets->top_cgroups;
}

static int resolve_pod(struct targets *targets, struct cgroup_tree *tree, const char *word)
{
	struct cgroup_tree found = { 0 };
	int ret = cgroups_by_pod(tree, &targets->kubelet, word, &found);

	for (size_t i = 0; !ret && i < found.known.n; i++)
		add_named(targets, KPROF_TARGET_CGROUP_AT, found.known.v[i].id,
			  xstrdup(found.known.v[i].path));
	cgroup_tree_free(&found);
	return ret;
}

static int resolve_item(struct targets *targets, struct cgroup_tree *tree,
			enum target_word_kind kind, const char *item)
{
	struct cgroup found;
	int ret;

	if (kind == TARGET_WORD_POD)
		return resolve_pod(targets, tree, item);
	if (kind == TARGET_WORD_CGROUP)
		ret = cgroup_by_path(tree, item, &found);
	else if (kind == TARGET_WORD_UNIT)
		ret = cgroup_by_unit(tree, item, &found);
	else
		ret = cgroup_by_container(tree, item, &found);
	if (!ret)
		add_named(targets,
			  kind == TARGET_WORD_CGROUP ? KPROF_TARGET_CGROUP : KPROF_TARGET_CGROUP_AT,
			  found.id, found.path);
	return ret;
}

static int resolve_word(struct targets *targets, struct cgroup_tree *tree,
			const struct target_word *word)
{
	char *copy, *rest, *item;
	int ret = 0;

	/* A cgroup's name may hold a comma. */
	if (word->kind == TARGET_WORD_CGROUP && strchr(word->text, ',') &&
	    cgroup_exists(tree, word->text))
		return resolve_item(targets, tree, word->kind, word->text);

	copy = xstrdup(word->text);
	for (char *newline = copy; (newline = strchr(newline, '\n'));)
		*newline = ',';
	for (rest = copy; !ret && (item = list_next(&rest));)
		if (*item)
			ret = resolve_item(targets, tree, word->kind, item);
	free(copy);
	return ret;
}

int targets_resolve(struct targets *targets, struct cgroup_tree *tree)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < targets->words.n; i++)
		ret = resolve_word(targets, tree, &targets->words.v[i]);
	array_free(&targets->words);
	/* It has a thread, and "start -o" is yet to fork. */
	kubelet_free(&targets->kubelet);
	return ret;
}

static void note_if_nobody_is_named(const char *name)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	char comm[KPROF_COMM_SIZE];

	if (!proc)
		return;
	while ((entry = readdir(proc)))
		if (!file_read(comm, sizeof(comm), "/proc/%d/comm",
			       (int)strtol(entry->d_name, NULL, 10)) &&
		    !strcmp(comm, name))
			break;
	if (!entry)
		log_info("note: no process is named '%s' yet; 'ps -e' lists the names", name);
	closedir(proc);
}

int targets_check_tasks(const struct targets *targets)
{
	for (size_t i = 0; i < targets->list.n; i++) {
		const struct kprof_target *target = &targets->list.v[i];
		bool process = target->kind == KPROF_TARGET_PID;
		char status[512];
		const char *tgid;

		if (target->kind == KPROF_TARGET_COMM)
			note_if_nobody_is_named(target->path);
		if (!process && target->kind != KPROF_TARGET_TID)
			continue;
		if (kill(target->id, 0) && errno == ESRCH)
			return log_error("%s %llu does not exist: it may have exited",
					 process ? "process" : "thread", target->id);
		if (!process || file_read(status, sizeof(status), "/proc/%llu/status", target->id))
			continue;
		tgid = strstr(status, "\nTgid:");
		if (tgid && strtoull(tgid + 6, NULL, 10) != target->id)
			return log_error(
				"%llu is a thread, not a process: use --tid %llu, or --pid %llu",
				target->id, target->id, strtoull(tgid + 6, NULL, 10));
	}
	return 0;
}

char *target_describe(const struct kprof_target *target)
{
	switch (target->kind) {
	case KPROF_TARGET_ALL:
		return xstrdup("the whole machine");
	case KPROF_TARGET_COMM:
		return xasprintf("processes named %s", target->path);
	case KPROF_TARGET_CGROUP:
	case KPROF_TARGET_CGROUP_AT:
		return target->path ? xasprintf("cgroup %s", target->path) :
				      xasprintf("cgroup number %llu", target->id);
	case KPROF_TARGET_TID:
		return xasprintf("thread %llu", target->id);
	default:
		return xasprintf("process %llu", target->id);
	}
}

char *targets_describe(const struct targets *targets)
{
	size_t more = targets->list.n - 1;
	char *first, *text, rest[64] = "";

	if (targets->top_cgroups) {
		first = xasprintf("the busiest cgroups (up to %u)", targets->top_cgroups);
		more = 0;
		for (size_t i = 0; i < targets->list.n; i++)
			more += targets->list.v[i].kind != KPROF_TARGET_CGROUP ||
				targets->list.v[i].path;
	} else {
		first = target_describe(&targets->list.v[0]);
	}
	if (more)
		snprintf(rest, sizeof(rest), " and %zu more", more);
	text = xasprintf("%s%s%s%s", first, rest, targets->cpus ? " on CPU " : "",
			 targets->cpus ?: "");
	free(first);
	return text;
}

void targets_free(struct targets *targets)
{
	for (size_t i = 0; i < targets->list.n; i++)
		free((char *)targets->list.v[i].path);
	array_free(&targets->list);
	array_free(&targets->words);
	free(targets->cpus);
	targets->cpus = NULL;
}
