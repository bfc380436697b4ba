// SPDX-License-Identifier: GPL-2.0-only
/* The report for a terminal: where the time went, what is missing, then the top stacks. */
#include <inttypes.h>

#include "output/terminal.h"
#include "util/text.h"

#define SHORT_ID 12
/* A thread counts as idle if it was running or runnable for less than this share of its time. */
#define BUSY_SHARE 0.01

static void put_time(FILE *out, uint64_t ns)
{
	fprintf(out, " %10s", ns ? TEXT_TIME(ns) : "-");
}

static void put_cgroup(FILE *out, const struct profile_cgroup *c)
{
	fprintf(out, "%8u", c->nr_threads);
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		put_time(out, c->ns[state]);
		if (state == KPROF_STATE_RUNNABLE)
			put_time(out, c->throttled_ns);
	}
	fprintf(out, "  %s\n", c->path);

	if (!*c->container && !*c->pod && (!*c->unit || !strcmp(c->unit, basename(c->path))))
		return;
	fprintf(out, "%87s", "");
	if (*c->container)
		fprintf(out, "  container %.*s", SHORT_ID, c->container);
	if (*c->pod)
		fprintf(out, "  pod %s", c->pod);
	if (!*c->container && !*c->pod)
		fprintf(out, "  unit %s", c->unit);
	fputc('\n', out);
}

static void add_cgroup(struct profile_cgroup *sum, const struct profile_cgroup *c)
{
	sum->nr_threads += c->nr_threads;
	sum->throttled_ns += c->throttled_ns;
	for (int state = 0; state < KPROF_NR_STATES; state++)
		sum->ns[state] += c->ns[state];
}

static void write_cgroups(FILE *out, const struct profile *p, size_t limit)
{
	struct profile_cgroup total = { .path = "total", .container = "", .pod = "", .unit = "" };
	struct profile_cgroup rest = total, interrupts = total;
	struct top_list ranking = { 0 };
	size_t shown;
	char name[64];

	for (const struct profile_cgroup *c = p->cgroups; c < p->cgroups + p->nr_cgroups; c++)
		if (c->listed)
			top_list_add(&ranking,
				     profile_wall(c->ns) - c->ns[KPROF_STATE_SLEEP] +
					     c->throttled_ns + 1,
				     c - p->cgroups);
	shown = top_list_sort(&ranking, limit);

	fprintf(out, "Where the time went, in %s\n", TEXT_TIME(p->duration));
	fprintf(out, "%8s %10s %10s %10s %10s %10s %10s %10s  %s\n", "threads", "running",
		"runnable", "throttled", "sleep", "io", "uninterr.", "stopped", "cgroup");
	for (size_t i = 0; i < ranking.n; i++) {
		const struct profile_cgroup *c = &p->cgroups[ranking.v[i].index];

		add_cgroup(&total, c);
		if (i < shown)
			put_cgroup(out, c);
		else
			add_cgroup(&rest, c);
	}
	snprintf(name, sizeof(name), "%zu more (--limit)", ranking.n - shown);
	rest.path = name;
	if (ranking.n > shown)
		put_cgroup(out, &rest);

	interrupts.path = "[interrupts] on idle CPUs";
	interrupts.ns[KPROF_STATE_RUNNING] = p->interrupt_ns;
	add_cgroup(&total, &interrupts);
	if (p->interrupt_ns)
		put_cgroup(out, &interrupts);
	if (ranking.n + !!p->interrupt_ns != 1)
		put_cgroup(out, &total);
	array_free(&ranking);
}

static void write_recording(FILE *out, const struct profile *p)
{
	time_t start = p->start / NSEC_PER_SEC;
	char date[64] = "";
	struct tm tm;

	if (localtime_r(&start, &tm))
		strftime(date, sizeof(date), "%F %T %Z", &tm);
	fprintf(out, "\nRecording  %s", p->name);
	if (p->nr_files > 1)
		fprintf(out, " and %u more", p->nr_files - 1);
	fprintf(out, ", %s, on %s (Linux %s)\n", date, p->hostname, p->release);

	fprintf(out, "Samples    %" PRIu64 " on CPU", p->samples);
	if (p->event != PROFILE_NONE)
		fprintf(out, " (%s)", p->events[p->event].name);
	fprintf(out, ", %" PRIu64 " off CPU, %" PRIu64 " lost", p->waits, p->lost_records);
	/* Rounded down, so that 100% means all. */
	if (p->user_stacks)
		fprintf(out, "; %.1f%% of user stacks are whole",
			(double)(uint64_t)output_percent(10 * p->whole_stacks, p->user_stacks) /
				10);
	fputc('\n', out);

	for (size_t i = 0; i < p->nr_events; i++)
		if (i != p->event)
			fprintf(out, "           %" PRIu64 " more, of %s in all, with --event %s\n",
				p->events[i].samples,
				output_amount(p->events[i].weight, p->events[i].time).text,
				p->events[i].name);
}

static void write_functions(FILE *out, const struct profile_tree *tree, bool time, size_t limit)
{
	struct profile_function *functions = profile_tree_functions(tree);
	uint64_t all = tree->nodes[0].total;
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 0; i < tree->nr_frames; i++)
		top_list_add(&ranking, functions[i].self, i);
	shown = top_list_sort(&ranking, limit);

	fprintf(out, "\nTop functions on CPU\n%19s %19s\n", "self", "with callees");
	for (size_t i = 0; i < shown; i++) {
		const struct profile_function *f = &functions[ranking.v[i].index];

		fprintf(out, "%7.1f%% %10s %7.1f%% %10s", output_percent(f->self, all),
			output_amount(f->self, time).text, output_percent(f->total, all),
			output_amount(f->total, time).text);
		terminal_function(out, f->frame);
	}
	array_free(&ranking);
	free(functions);
}

static void write_stacks(FILE *out, const struct profile_tree *tree, const char *title, bool time,
			 size_t limit)
{
	uint64_t all = tree->nodes[0].total, rest = all;
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 1; i < tree->nr_nodes; i++)
		top_list_add(&ranking, tree->nodes[i].self, i);
	shown = top_list_sort(&ranking, limit);

	if (shown)
		fprintf(out, "\n%s: %s\n", title, output_amount(all, time).text);
	for (size_t i = 0; i < shown; i++) {
		fprintf(out, "%7.1f%% %10s", output_percent(ranking.v[i].weight, all),
			output_amount(ranking.v[i].weight, time).text);
		terminal_stack(out, tree, ranking.v[i].index);
		rest -= ranking.v[i].weight;
	}
	if (ranking.n > shown)
		fprintf(out, "%7.1f%% %10s  in %zu more stack%s\n", output_percent(rest, all),
			output_amount(rest, time).text, ranking.n - shown,
			text_plural(ranking.n - shown));
	array_free(&ranking);
}

static void write_on_cpu(FILE *out, const struct profile *p, size_t limit)
{
	bool time = profile_is_time(p, PROFILE_MODE_CPU);
	struct profile_tree tree;
	char *title;

	profile_tree_build(&tree, p, PROFILE_MODE_CPU, NULL, NULL);
	if (tree.nodes[0].total) {
		title = xasprintf("Top stacks on CPU, by %s", p->events[p->event].name);
		write_functions(out, &tree, time, limit);
		write_stacks(out, &tree, title, time, limit);
		free(title);
	}
	profile_tree_free(&tree);
}

/* Idle threads wait more than any other, so they are ranked apart. */
enum activity {
	BUSY,
	SELDOM_RAN,
	NEVER_RAN,
	IDLE_KERNEL,
	NR_ACTIVITIES
};

static enum activity activity_of(const struct profile_thread *t)
{
	uint64_t wall = profile_wall(t->ns);
	uint64_t active = wall - t->ns[KPROF_STATE_SLEEP] - t->ns[KPROF_STATE_STOPPED];

	if (t->kernel && active < BUSY_SHARE * wall)
		return IDLE_KERNEL;
	if (!t->ns[KPROF_STATE_RUNNING] && !t->ns[KPROF_STATE_RUNNABLE])
		return NEVER_RAN;
	return active < BUSY_SHARE * wall ? SELDOM_RAN : BUSY;
}

static bool has_activity(const struct profile *p, const struct profile_row *row, const void *ctx)
{
	uint32_t thread = p->tasks[row->task].thread;

	return *(const int *)ctx ==
	       (int)(thread == PROFILE_NONE ? BUSY : activity_of(&p->threads[thread]));
}

static void write_off_cpu(FILE *out, const struct profile *p, size_t limit)
{
	static const char *const kinds[] = {
		[BUSY] = "busy thread",
		[SELDOM_RAN] = "mostly idle thread",
		[NEVER_RAN] = "thread",
		[IDLE_KERNEL] = "idle kernel thread",
	};
	size_t counts[NR_ACTIVITIES] = { 0 }, share = limit;

	for (size_t i = 0; i < p->nr_threads; i++)
		counts[activity_of(&p->threads[i])]++;

	for (int activity = 0; activity < NR_ACTIVITIES; activity++) {
		char *title = xasprintf("Top stacks off CPU, of %zu %s%s%s", counts[activity],
					kinds[activity], text_plural(counts[activity]),
					activity == NEVER_RAN ? " that never ran" : "");
		struct profile_tree tree;

		profile_tree_build(&tree, p, PROFILE_MODE_OFFCPU, has_activity, &activity);
		write_stacks(out, &tree, title, true,
			     activity == IDLE_KERNEL ? share / 2 + 1 : share);
		if (tree.nodes[0].total)
			share = limit - limit / 2;
		profile_tree_free(&tree);
		free(title);
	}
}

int output_text(FILE *out, const struct profile *p, const struct output_options *opts)
{
	write_cgroups(out, p, MIN(opts->limit, SIZE_MAX / 2) * 2);
	write_recording(out, p);
	terminal_notes(out, p, NULL);
	if (p->view->mode != PROFILE_MODE_OFFCPU)
		write_on_cpu(out, p, opts->limit);
	if (p->view->mode != PROFILE_MODE_CPU)
		write_off_cpu(out, p, opts->limit);
	return 0;
}
