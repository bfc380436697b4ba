// SPDX-License-Identifier: GPL-2.0-only
/* The report for a terminal: what stands out, what is missing, where the time went, the top stacks. */
#include <inttypes.h>

#include "output/text.h"
#include "util/text.h"

#define SHORT_ID 12

static void put_cgroup(FILE *out, const struct profile_cgroup *c)
{
	fprintf(out, "%8u", c->nr_threads);
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		terminal_time(out, c->ns[state]);
		if (state == KPROF_STATE_RUNNABLE)
			terminal_time(out, c->throttled_ns);
	}
	fprintf(out, "  %s\n", c->path);

	if (!*c->container && !*c->pod && (!*c->unit || !strcmp(c->unit, basename(c->path))))
		return;
	fprintf(out, "%87s", "");
	if (*c->container_name)
		fprintf(out, "  container %s (%.*s)", c->container_name, SHORT_ID, c->container);
	else if (*c->container)
		fprintf(out, "  container %.*s", SHORT_ID, c->container);
	if (*c->pod_name)
		fprintf(out, "  pod %s/%s", c->namespace, c->pod_name);
	else if (*c->pod)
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

	fprintf(out, "\nTime by cgroup and state, in %s\n", TEXT_TIME(p->duration));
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
	if (p->cost.cpu_ns) {
		char *cost = profile_cost_text(&p->cost);

		fprintf(out, "Cost       %s\n", cost);
		free(cost);
	}
}

int output_text(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct explainer *e = explainer_new(p);

	text_findings(out, e, opts->limit);
	terminal_notes(out, p, NULL);
	if (!explain_is_partial(p->view)) {
		text_causes(out, e);
		text_processes(out, e, opts->limit);
	}
	text_pauses(out, p, opts->limit);
	if (p->view->mode != PROFILE_MODE_CPU)
		text_longest_waits(out, e, opts->limit - opts->limit / 2);
	write_cgroups(out, p, MIN(opts->limit, SIZE_MAX / 2) * 2);
	write_recording(out, p);
	text_stacks(out, e, opts);
	explainer_free(e);
	return 0;
}
