// SPDX-License-Identifier: GPL-2.0-only
/* Reads --by and the filters, as people type them, into a view. */
#include <stdio.h>

#include "profile/dimension.h"
#include "util/array.h"
#include "util/log.h"
#include "util/parse.h"

static __noreturn void die_choices(const char *option, const char *const *words, const char *item)
{
	char list[512] = "";

	for (const char *const *word = words; *word; word++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%s", *word,
			 !word[1] ? "" : (word[2] ? ", " : " or "));
	die_usage("--%s takes %s, not '%s'", option, list, item);
}

const char *profile_group_name_at(size_t index)
{
	for_each_dimension(d)
		if (d->uses & PROFILE_USE_BY && !index--)
			return d->name;
	return index ? NULL : "none";
}

static void add_group(struct profile_view *view, const struct profile_dimension *list, char *item)
{
	const char *names[PROFILE_MAX_DIMENSIONS + 1] = { 0 };

	for (unsigned int i = 0; i < view->nr_by; i++)
		if (!strcasecmp(item, view->by[i]->name))
			return;
	for_each_dimension(d) {
		if (d->uses & PROFILE_USE_BY && !strcasecmp(item, d->name)) {
			view->by[view->nr_by++] = d;
			return;
		}
	}
	for (size_t i = 0; i < PROFILE_MAX_DIMENSIONS; i++)
		names[i] = profile_group_name_at(i);
	if (strcasecmp(item, "none"))
		die_choices(list->filter.option, names, item);
}

/* A word may be pasted from a report, with its brackets. */
static const char *choose(const struct profile_filter_option *filter, char *item)
{
	item += *item == '[';
	item[strcspn(item, "]")] = '\0';
	for (const char *const *choice = filter->choices; *choice; choice++)
		if (!strcasecmp(item, *choice))
			return *choice;
	die_choices(filter->option, filter->choices, item);
}

static struct profile_range parse_range(const char *name, char *item)
{
	char *dash = strchr(item + 1, '-'), option[32];
	struct profile_range range;

	snprintf(option, sizeof(option), "--%s", name);
	if (dash)
		*dash = '\0';
	range.first = option_number(option, item, 0, INT32_MAX);
	range.last = dash ? option_number(option, dash + 1, range.first, INT32_MAX) : range.first;
	return range;
}

static struct profile_filter *filter_of(struct profile_view *view,
					const struct profile_dimension *d)
{
	for (unsigned int i = 0; i < view->nr_filters; i++)
		if (view->filters[i].dimension == d)
			return &view->filters[i];
	view->filters[view->nr_filters].dimension = d;
	return &view->filters[view->nr_filters++];
}

static void add_value(struct profile_view *view, const struct profile_dimension *d, char *item)
{
	struct profile_filter *filter = filter_of(view, d);
	const char *name = d->filter.choices ? choose(&d->filter, item) : item;

	if (d->unit)
		array_add(&filter->ranges, parse_range(d->filter.option, item));
	else
		array_add(&filter->names,
			  d->filter.parse ? d->filter.parse(view, name) : xstrdup(name));
}

static void add_list(struct profile_view *view, const struct profile_dimension *d, const char *text,
		     void (*add)(struct profile_view *, const struct profile_dimension *, char *))
{
	char *copy = xstrdup(text), *list = copy, *item;
	bool empty = true;

	while ((item = list_next(&list))) {
		if (*item) {
			add(view, d, item);
			empty = false;
		}
	}
	free(copy);
	/* An unset shell variable must not widen the view. */
	if (empty)
		die_usage("--%s needs a value", d->filter.option);
}

void profile_view_group(struct profile_view *view, const char *option, const char *text)
{
	struct profile_dimension list = { .filter.option = option + strlen("--") };

	add_list(view, &list, text, add_group);
}

void profile_view_filter(struct profile_view *view, const struct profile_dimension *d,
			 const char *text)
{
	struct profile_filter *filter = filter_of(view, d);

	if (d->filter.free_text)
		array_add(&filter->names, xstrdup(text));
	if (*text || !d->filter.free_text)
		add_list(view, d, text, add_value);
}

static void free_patterns(struct profile_patterns *list)
{
	for (size_t i = 0; i < list->nr; i++)
		regfree(&list->patterns[i]);
	free(list->patterns);
}

void profile_view_free(struct profile_view *view)
{
	for (struct profile_filter *f = view->filters; f < view->filters + view->nr_filters; f++) {
		for (size_t i = 0; i < f->names.n; i++)
			free(f->names.v[i]);
		array_free(&f->names);
		array_free(&f->ranges);
	}
	free_patterns(&view->include);
	free_patterns(&view->exclude);
}
