// SPDX-License-Identifier: GPL-2.0-only
/* What changed between two profiles, as tables. */
#include "output/terminal.h"
#include "profile/changes.h"
#include "util/text.h"

static uint64_t distance(uint64_t before, uint64_t after)
{
	return MAX(before, after) - MIN(before, after);
}

static void put_change(FILE *out, uint64_t before, uint64_t after, bool time)
{
	char change[40] = "0", percent[32] = "";

	if (before != after)
		snprintf(change, sizeof(change), "%c%s", after > before ? '+' : '-',
			 output_amount(distance(before, after), time).text);
	if (before)
		snprintf(percent, sizeof(percent), "%+.1f%%", output_percent(after, before) - 100);
	fprintf(out, "%10s %10s %11s %8s", before ? output_amount(before, time).text : "-",
		after ? output_amount(after, time).text : "-", change,
		!before && after ? "new" : percent);
}

static void put_heading(FILE *out)
{
	fprintf(out, "%10s %10s %11s", "before", "after", "change");
}

static void put_title(FILE *out, const char *title)
{
	fprintf(out, "\n%s\n", title);
	put_heading(out);
	fputc('\n', out);
}

static void write_states(FILE *out, const struct profile *before, const struct profile *after)
{
	put_title(out, "Time of all threads");
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		if (!before->ns[state] && !after->ns[state])
			continue;
		put_change(out, profile_diff_scale(before, after, before->ns[state]),
			   after->ns[state], true);
		fprintf(out, "  %s\n", profile_state_name(state));
	}
}

/* Lists those of one cause that have a name and changed the most. */
static void write_named(FILE *out, const struct profile_change *list, size_t count,
			unsigned int cause, const char *indent, size_t limit)
{
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 0; i < count; i++)
		if (list[i].cause == cause && *list[i].name)
			top_list_add(&ranking, distance(list[i].before, list[i].after) + 1, i);
	shown = top_list_sort(&ranking, limit);
	for (size_t i = 0; i < shown; i++) {
		const struct profile_change *change = &list[ranking.v[i].index];

		put_change(out, change->before, change->after, true);
		fprintf(out, "  %s%s\n", indent, change->name);
	}
	if (shown < ranking.n)
		fprintf(out, "%44s%sand %zu more\n", "", indent, ranking.n - shown);
	array_free(&ranking);
}

static void write_causes(FILE *out, const struct profile *before, const struct profile *after,
			 size_t limit)
{
	struct profile_changes changes;

	profile_changes_find(&changes, before, after);
	if (changes.causes.n)
		put_title(out, "Waits by cause, with what grew first");
	for (size_t i = 0; i < changes.causes.n; i++) {
		const struct profile_change *change = &changes.causes.v[i];

		put_change(out, change->before, change->after, true);
		fprintf(out, "  [%s]\n", change->name);
		write_named(out, changes.objects.v, changes.objects.n, change->cause, "  ",
			    MAX(limit / 3, 1));
	}
	if (changes.throttled.n)
		put_title(out, "Throttled by cpu.max, as cpu.stat counts it");
	write_named(out, changes.throttled.v, changes.throttled.n, PROFILE_CAUSE_QUOTA, "", limit);
	profile_changes_free(&changes);
}

static void write_functions(FILE *out, const struct profile_tree *tree, enum profile_mode mode,
			    bool time, size_t limit)
{
	struct profile_function *functions = profile_tree_functions(tree);
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 0; i < tree->nr_frames; i++)
		if (functions[i].self || functions[i].base_self)
			top_list_add(&ranking,
				     distance(functions[i].base_self, functions[i].self) + 1, i);
	shown = top_list_sort(&ranking, limit);

	fprintf(out, "\nFunctions %s, without their callees\n", output_mode_title(mode));
	put_heading(out);
	fputc('\n', out);
	put_change(out, tree->nodes[0].base_total, tree->nodes[0].total, time);
	fputs("  (all)\n", out);
	for (size_t i = 0; i < shown; i++) {
		const struct profile_function *f = &functions[ranking.v[i].index];

		put_change(out, f->base_self, f->self, time);
		terminal_function(out, f->frame);
	}
	array_free(&ranking);
	free(functions);
}

static void write_stacks(FILE *out, const struct profile_tree *tree, enum profile_mode mode,
			 bool time, size_t limit)
{
	struct top_list ranking = { 0 };
	size_t shown;

	for (size_t i = 1; i < tree->nr_nodes; i++)
		top_list_add(&ranking, distance(tree->nodes[i].base_self, tree->nodes[i].self), i);
	shown = top_list_sort(&ranking, limit);

	if (shown)
		fprintf(out, "\nStacks %s that changed the most\n", output_mode_title(mode));
	for (size_t i = 0; i < shown; i++) {
		const struct profile_node *node = &tree->nodes[ranking.v[i].index];

		put_change(out, node->base_self, node->self, time);
		terminal_stack(out, tree, ranking.v[i].index);
	}
	array_free(&ranking);
}

int output_text_diff(FILE *out, const struct profile *before, const struct profile *after,
		     const struct output_options *opts)
{
	fprintf(out, "Before  %s, %s\n", before->name, TEXT_TIME(before->duration));
	fprintf(out, "After   %s, %s\n", after->name, TEXT_TIME(after->duration));
	fprintf(out, "All that is shown for before is scaled to %s.\n", TEXT_TIME(after->duration));
	terminal_notes(out, before, "before");
	terminal_notes(out, after, "after");
	write_states(out, before, after);
	write_causes(out, before, after, opts->limit);

	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++) {
		bool time = profile_is_time(after, mode);
		struct profile_tree tree;

		/* Wall time would only repeat the other two modes. */
		if (!profile_has_mode(before, mode) || !profile_has_mode(after, mode) ||
		    (mode == PROFILE_MODE_WALL && after->view->mode != mode))
			continue;
		profile_tree_diff(&tree, before, after, mode);
		if (tree.nr_nodes > 1) {
			write_functions(out, &tree, mode, time, opts->limit);
			write_stacks(out, &tree, mode, time, opts->limit - opts->limit / 2);
		}
		profile_tree_free(&tree);
	}
	return 0;
}
