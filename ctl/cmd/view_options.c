// SPDX-License-Identifier: GPL-2.0-only
/* The command line of report, diff and why. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/view.h"
#include "profile/dimension.h"
#include "util/event.h"
#include "util/log.h"

#define DEFAULT_LIMIT 10

static const char *format_at(size_t index)
{
	const struct output_format *format = output_format_at(index);

	return format ? format->name : NULL;
}

static const char *diff_format_at(size_t index)
{
	const struct output_format *format;

	for (size_t i = 0; (format = output_format_at(i)); i++)
		if (format->diff && !index--)
			return format->name;
	return NULL;
}

static const char *mode_at(size_t index)
{
	index += PROFILE_MODE_CPU;
	return index <= PROFILE_MODE_WALL ? profile_mode_name(index) : NULL;
}

static void set_format(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	req->format = output_format_named(text);
	if (!req->format)
		option_die_word(row, text);
}

static void set_output(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	req->output = strcmp(text, "-") ? text : NULL;
}

static void add_input(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	array_add(&req->files, text);
}

static void set_mode(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	if (!strcasecmp(text, "off-cpu") || !strcasecmp(text, "off_cpu"))
		text = "offcpu";
	req->view.mode = PROFILE_MODE_CPU + option_word(row, text);
}

static void add_by(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	req->by_given = true;
	profile_view_group(&req->view, row->name, text);
}

static void add_debug_dir(void *to, const struct option_row *row, const char *dir)
{
	struct request *req = to;
	struct stat st;

	if (stat(dir, &st))
		die("%s %s: %m", row->name, dir);
	if (!S_ISDIR(st.st_mode))
		die("%s %s is not a directory: give the one that holds it", row->name, dir);
	array_add(&req->debug_dirs, dir);
}

/* An empty filter is usually an unset shell variable, and would let everything pass. */
static void refuse_empty(const struct option_row *row, const char *text)
{
	if (!*text)
		die_usage("%s needs a value", row->name);
}

static void set_event(void *to, const struct option_row *row, const char *text)
{
	struct profile_view *view = &((struct request *)to)->view;

	refuse_empty(row, text);
	if (view->event && strcmp(view->event, text))
		die_usage("%s takes one event: make a report for each", row->name);
	view->event = text;
}

static void set_time(void *to, const struct option_row *row, const char *text)
{
	char *copy = xstrdup(text), *list = copy;
	const char *start = list_next(&list), *end = list_next(&list);
	struct request *req = to;
	struct profile_view *view = &req->view;
	int err;

	if (!end || list || (!*start && !*end))
		die_usage(
			"%s takes a start and an end, as in 1.5,3 or ,2m or 14:03:10,14:03:12, not '%s'",
			row->name, text);
	view->clock = daytime_is_meant(start) || daytime_is_meant(end);
	if (view->clock) {
		err = daytime_parse_range(start, end, &req->clock_times);
	} else {
		view->from = *start ? option_time(row->name, start, NSEC_PER_SEC, 0, INT64_MAX) : 0;
		view->to = *end ? option_time(row->name, end, NSEC_PER_SEC, 0, INT64_MAX) : 0;
		err = *end && view->to <= view->from ? -ERANGE : 0;
	}
	if (err == -ERANGE)
		die_usage("%s must end after it starts, and '%s' does not", row->name, text);
	if (err)
		die_usage(
			"%s takes two clock times on a 24-hour clock, such as 14:03, 14:03:10.5 or 2025-03-01T14:03:10, or two times from the start; not '%s'",
			row->name, text);
	free(copy);
}

static void set_min_wait(void *to, const struct option_row *row, const char *text)
{
	struct request *req = to;

	/* With 0 it still leaves out the samples. */
	req->view.min_wait = option_time(row->name, text, NSEC_PER_MSEC, 0, INT64_MAX) ?: 1;
}

static void add_pattern(void *to, const struct option_row *row, const char *text)
{
	struct profile_patterns *list = to;
	char cause[128];
	regex_t *pattern;
	int err;

	refuse_empty(row, text);
	list->patterns = xreallocarray(list->patterns, list->nr + 1, sizeof(*pattern));
	pattern = &list->patterns[list->nr++];
	err = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
	if (!err)
		return;
	regerror(err, pattern, cause, sizeof(cause));
	die_usage("%s takes an extended regular expression, not '%s': %s", row->name, text, cause);
}

#define FORMAT_ROW(formats)                                                                       \
	{                                                                                         \
		"--format", 'f', "FORMAT", "%s; by default what -o's extension implies, or text", \
			.set = set_format, .word_at = (formats)                                   \
	}

static const struct option_row report_format[] = {
	FORMAT_ROW(format_at),
	{ "--all-frames", 0, NULL,
	  "in the text format, also show the scheduler, system-call entry, libc's start-up and interpreters",
	  OPTION_TRUE(struct request, options.all_frames) },
	{ 0 },
};

static const struct option_row diff_format[] = { FORMAT_ROW(diff_format_at), { 0 } };

static const struct option_row why_options[] = {
	{ "--critical-path", 0, NULL, "show what a recorded command's duration was made of",
	  OPTION_TRUE(struct request, options.critical_path) },
	{ 0 },
};

static const struct option_row file_options[] = {
	{ "--output", 'o', "FILE", "write there, and not to standard output", .set = set_output,
	  .complete = "file" },
	{ "--input", 'i', "FILE", "another way to name a recording, as in perf", .set = add_input,
	  .complete = "file" },
	{ "--limit", 'n', "N", "entries in each list of the text format (10); 0 for all",
	  OPTION_NUMBER(struct request, options.limit, 0, INT32_MAX) },
	{ 0 },
};

static const struct option_row view_options[] = {
	{ "--mode", 0, "MODE", "%s; a format that can show only one shows cpu by default",
	  .set = set_mode, .word_at = mode_at },
	{ "--by", 0, "LIST", "group stacks under root frames for %s (process)", .set = add_by,
	  .word_at = profile_group_name_at, .list = true },
	{ "--lines", 0, NULL, "name source files and lines",
	  OPTION_TRUE(struct request, view.lines) },
	{ "--wakers", 0, NULL, "show who ended each wait, where that was recorded (the default)",
	  OPTION_FALSE(struct request, view.no_wakers) },
	{ "--no-wakers", 0, NULL, "leave that out", OPTION_TRUE(struct request, view.no_wakers) },
	{ "--no-runtimes", 0, NULL, "show only native code, without Python's and Java's frames",
	  OPTION_TRUE(struct request, view.no_runtimes) },
	{ "--debug-dir", 0, "DIR", "also look there for binaries and debug files",
	  .set = add_debug_dir, .complete = "dir" },
	{ 0 },
};

/* The filters that are not those of a dimension. */
static const struct option_row sample_filters[] = {
	{ "--event", 'e', "NAME",
	  "the event to show on CPU; by default the first that measures time", .set = set_event,
	  .word_at = event_name_at },
	{ "--time", 0, "A,B",
	  "seconds from the capture's start, or clock times with or without a date, as in "
	  "14:03:10,14:03:12.5; A or B may be left out",
	  .set = set_time },
	{ "--min-wait", 0, "TIME", "only waits of this length or more, as in 50ms",
	  .set = set_min_wait },
	{ "--include", 0, "RE", "stacks with a frame that matches this extended regular expression",
	  OPTION_FIELD(struct request, view.include, add_pattern) },
	{ "--exclude", 0, "RE", "stacks without one",
	  OPTION_FIELD(struct request, view.exclude, add_pattern) },
	{ 0 },
};

/* Those that scripts may use, and that a later option made ambiguous. */
static const struct option_row abbreviations[] = {
	{ "--m", 0, "MODE", "", .set = set_mode, .word_at = mode_at },
	{ "--n", 0, NULL, "", OPTION_TRUE(struct request, view.no_wakers) },
	{ "--no", 0, NULL, "", OPTION_TRUE(struct request, view.no_wakers) },
	{ "--no-", 0, NULL, "", OPTION_TRUE(struct request, view.no_wakers) },
	{ 0 },
};

static void add_filter(void *view, const struct option_row *row, const char *text)
{
	for_each_dimension(d)
		if (d->filter.option && !strcmp(d->filter.option, row->name + strlen("--")))
			profile_view_filter(view, d, text);
}

/* A row for each dimension that has a filter. */
static const struct option_row *dimension_filters(void)
{
	static struct option_row rows[PROFILE_MAX_DIMENSIONS + 1];
	static char names[PROFILE_MAX_DIMENSIONS][32];
	size_t count = 0;

	for_each_dimension(d) {
		if (!d->filter.option)
			continue;
		snprintf(names[count], sizeof(names[count]), "--%s", d->filter.option);
		rows[count] = (struct option_row){
			.name = names[count],
			.letter = d->filter.letter,
			.value = d->filter.argument,
			.help = d->filter.help,
			.set = add_filter,
			.words = d->filter.choices,
			.complete = d->name,
			.list = true,
		};
		count++;
	}
	return rows;
}

void request_parse(struct request *req, int argc, char **argv, const struct usage *usage,
		   enum request_kind kind)
{
	const struct option_row *const own[] = { report_format, diff_format, why_options };
	const struct option_group groups[] = {
		{ own[kind], req, .title = "Output" },
		{ file_options, .to = req },
		{ view_options, req, .title = "View" },
		{ dimension_filters(), &req->view,
		  .title =
			  "Filters (all must hold; for any of several values, repeat one or give a list)" },
		{ sample_filters, .to = req },
		{ abbreviations, req, .hidden = true },
		{ 0 },
	};
	int first;

	*req = (struct request){ .options.limit = DEFAULT_LIMIT };
	first = options_parse(argc, argv, usage, groups);
	array_append(&req->files, argv + first, argc - first);
	array_add(&req->debug_dirs, NULL);

	req->options.limit = req->options.limit ?: SIZE_MAX;
	if (!req->by_given)
		profile_view_group(&req->view, "--by", "process");
	if (req->debug_dirs.n > 1)
		req->view.debug_dirs = req->debug_dirs.v;
	if (!req->format && req->output)
		req->format = output_format_of_file(req->output);
	if (!req->format)
		req->format = output_format_named("text");
	if (kind == REQUEST_DIFF && !req->format->diff)
		die_usage("a diff is %s, not %s", option_word_list(diff_format).text,
			  req->format->name);
	req->view.roots_only = req->format->roots_only;
}

void request_free(struct request *req)
{
	profile_view_free(&req->view);
	for (size_t i = 0; i < req->copies.n; i++)
		if (req->copies.v[i] >= 0)
			close(req->copies.v[i]);
	array_free(&req->copies);
	array_free(&req->files);
	array_free(&req->debug_dirs);
}
