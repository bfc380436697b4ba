// SPDX-License-Identifier: GPL-2.0-only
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

const struct option_row target_options[] = {
	{ "--all", 'a', NULL, "the whole machine", .set = add_all },
	{ "--cgroup", 'G', "PATH[,PATH]", "a cgroup and all below it, now or later",
	  .set = add_cgroups, .complete = "cgroup", .list = true },
	{ "--pid", 'p', "PID[,PID]", "a process, with children made from now on", .set = add_pids,
	  .complete = "pid", .list = true },
	{ "--tid", 't', "TID[,TID]", "one thread", .set = add_tids, .complete = "tid",
	  .list = true },
	{ "--unit", 0, "NAME", "a systemd unit", .set = add_units, .complete = "unit" },
	{ "--container", 0, "ID", "a Docker, containerd, CRI-O or Podman container",
	  .set = add_containers },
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

static int resolve_item(struct targets *targets, struct cgroup_tree *tree,
			enum target_word_kind kind, const char *item)
{
	struct cgroup found;
	int ret;

	if (kind == TARGET_WORD_CGROUP)
		ret = cgroup_by_path(tree, item, &found);
	else if (kind == TARGET_WORD_UNIT)
		ret = cgroup_by_unit(tree, item, &found);
	else
		ret = cgroup_by_container(tree, item, &found);
	if (!ret)
		*array_push(&targets->list) = (struct kprof_target){ KPROF_TARGET_CGROUP, found.id,
								     found.path };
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
	for (size_t i = 0; i < targets->words.n; i++)
		if (resolve_word(targets, tree, &targets->words.v[i]))
			return -1;
	array_free(&targets->words);
	return 0;
}

int targets_check_tasks(const struct targets *targets)
{
	for (size_t i = 0; i < targets->list.n; i++) {
		const struct kprof_target *target = &targets->list.v[i];
		bool process = target->kind == KPROF_TARGET_PID;
		char status[512];
		const char *tgid;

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
	case KPROF_TARGET_CGROUP:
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
