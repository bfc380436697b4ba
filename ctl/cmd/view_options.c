// SPDX-License-Identifier: GPL-2.0-only
/* The command line of report and diff. */
#include <sys/stat.h>

#include "cmd/view.h"
#include "util/log.h"
#include "util/parse.h"

#define DEFAULT_LIMIT 10
#define FORMATS	      "text, threads, json, folded, html, svg, pprof, firefox or perf-script"

static const char help[] =
	"\nOutput:\n"
	"  -f, --format F       text, threads, json, folded, html, svg, pprof, firefox or\n"
	"                       perf-script; by default what -o's extension implies, or text\n"
	"  -o, --output FILE    instead of standard output\n"
	"  -n, --limit N        entries in each list of the text format (10); 0 for all\n"
	"\nView:\n"
	"      --mode MODE      cpu, offcpu or wall; by default cpu where a format holds one\n"
	"      --by LIST        root frames: cgroup, process, thread, pid, tid, cpu, sched, or\n"
	"                       none (process)\n"
	"      --lines          name source files and lines\n"
	"      --no-wakers      leave out who ended each wait, where that was recorded\n"
	"      --debug-dir DIR  look there too for binaries and debug files\n"
	"\nFilters (all must hold; repeat one, or give it a list, for any of several):\n"
	"  -G, --cgroup PATH    that subtree\n"
	"  -p, --pid PID\n"
	"  -t, --tid TID\n"
	"      --comm NAME      of the thread or its process\n"
	"  -C, --cpu LIST       as in 0-3,8\n"
	"      --state STATE    running, runnable, sleep, io, uninterruptible, stopped or blocked\n"
	"  -e, --event NAME     which event counts on CPU; by default the first that is time\n"
	"      --time A,B       seconds from the capture's start; A or B may be left out\n"
	"      --include RE     stacks with a frame that matches this extended regular expression\n"
	"      --exclude RE     stacks without one\n"
	"\nExamples:\n";

enum {
	OPT_MODE = 256,
	OPT_BY,
	OPT_LINES,
	OPT_WAKERS,
	OPT_NO_WAKERS,
	OPT_DEBUG_DIR,
	OPT_COMM,
	OPT_STATE,
	OPT_TIME,
	OPT_INCLUDE,
	OPT_EXCLUDE,
};

static const struct option options[] = {
	{ "format", required_argument, NULL, 'f' },
	{ "output", required_argument, NULL, 'o' },
	{ "input", required_argument, NULL, 'i' },
	{ "limit", required_argument, NULL, 'n' },
	{ "mode", required_argument, NULL, OPT_MODE },
	{ "by", required_argument, NULL, OPT_BY },
	{ "lines", no_argument, NULL, OPT_LINES },
	{ "wakers", no_argument, NULL, OPT_WAKERS },
	{ "no-wakers", no_argument, NULL, OPT_NO_WAKERS },
	{ "debug-dir", required_argument, NULL, OPT_DEBUG_DIR },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{ "comm", required_argument, NULL, OPT_COMM },
	{ "cpu", required_argument, NULL, 'C' },
	{ "state", required_argument, NULL, OPT_STATE },
	{ "event", required_argument, NULL, 'e' },
	{ "time", required_argument, NULL, OPT_TIME },
	{ "include", required_argument, NULL, OPT_INCLUDE },
	{ "exclude", required_argument, NULL, OPT_EXCLUDE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

/* Makes room for one more in a view's list, and gives its address. */
#define APPEND(elements, count)                                                         \
	({                                                                              \
		(elements) = xreallocarray(elements, (count) + 1, sizeof(*(elements))); \
		&(elements)[(count)++];                                                 \
	})

static enum profile_mode parse_mode(const char *text)
{
	if (!strcasecmp(text, "off-cpu") || !strcasecmp(text, "off_cpu"))
		return PROFILE_MODE_OFFCPU;
	for (int mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (!strcasecmp(text, profile_mode_name(mode)))
			return mode;
	die_usage("--mode takes cpu, offcpu or wall, not '%s'", text);
}

/* An unset shell variable must not widen the view. */
static __noreturn void die_empty(int option)
{
	const struct option *entry = options;

	while (entry->val != option)
		entry++;
	die_usage("--%s needs a value", entry->name);
}

static void add_filter(struct profile_view *view, int option, const char *text)
{
	const struct option *entry = options;

	while (entry->val != option)
		entry++;
	for_each_dimension(d)
		if (d->filter.option && !strcmp(d->filter.option, entry->name))
			profile_view_filter(view, d, text);
}

static void add_pattern(struct profile_patterns *patterns, const char *option, const char *text)
{
	regex_t *pattern = APPEND(patterns->patterns, patterns->nr);
	int err = regcomp(pattern, text, REG_EXTENDED | REG_NOSUB);
	char cause[128];

	if (!err)
		return;
	regerror(err, pattern, cause, sizeof(cause));
	die_usage("%s takes an extended regular expression, not '%s': %s", option, text, cause);
}

static void parse_range(struct profile_view *view, const char *text)
{
	char *copy = xstrdup(text), *list = copy;
	const char *from = list_next(&list), *to = list_next(&list);

	if (!to || list || (!*from && !*to))
		die_usage("--time takes a start and an end, as in 1.5,3 or 500ms, or ,2m, not '%s'",
			  text);
	view->from = *from ? option_time("--time", from, NSEC_PER_SEC, 0, INT64_MAX) : 0;
	view->to = *to ? option_time("--time", to, NSEC_PER_SEC, 0, INT64_MAX) : 0;
	if (*to && view->to <= view->from)
		die_usage("--time must end after it starts, and '%s' does not", text);
	free(copy);
}

static void add_debug_dir(struct request *req, const char *dir)
{
	struct stat st;

	if (stat(dir, &st))
		die("--debug-dir %s: %m", dir);
	if (!S_ISDIR(st.st_mode))
		die("--debug-dir %s is not a directory: give the one that holds it", dir);
	array_add(&req->debug_dirs, dir);
}

static void take_option(struct request *req, int option, const char *arg)
{
	struct profile_view *view = &req->view;

	if ((option == OPT_INCLUDE || option == OPT_EXCLUDE || option == 'e') && !*arg)
		die_empty(option);

	switch (option) {
	case 'f':
		req->format = output_format_named(arg);
		if (!req->format)
			die_usage("--format takes " FORMATS ", not '%s'", arg);
		break;
	case 'o':
		req->output = strcmp(arg, "-") ? arg : NULL;
		break;
	case 'i':
		array_add(&req->files, arg);
		break;
	case 'n':
		req->options.limit = option_number("--limit", arg, 0, INT32_MAX) ?: SIZE_MAX;
		break;
	case 'e':
		if (view->event && strcmp(view->event, arg))
			die_usage("--event takes one event: make a report for each");
		view->event = arg;
		break;
	case OPT_MODE:
		view->mode = parse_mode(arg);
		break;
	case OPT_LINES:
		view->lines = true;
		break;
	case OPT_WAKERS:
	case OPT_NO_WAKERS:
		view->no_wakers = option == OPT_NO_WAKERS;
		break;
	case OPT_DEBUG_DIR:
		add_debug_dir(req, arg);
		break;
	case OPT_TIME:
		parse_range(view, arg);
		break;
	case OPT_INCLUDE:
		add_pattern(&view->include, "--include", arg);
		break;
	case OPT_EXCLUDE:
		add_pattern(&view->exclude, "--exclude", arg);
		break;
	case OPT_BY:
		profile_view_group(view, arg);
		break;
	default:
		add_filter(view, option, arg);
	}
}

void request_parse(struct request *req, int argc, char **argv, const char *usage,
		   const char *examples)
{
	bool grouped = false;
	int option;

	*req = (struct request){ .options.limit = DEFAULT_LIMIT };
	while ((option = option_next(argc, argv, options)) != -1) {
		if (option == 'h') {
			printf("%s%s%s", usage, help, examples);
			exit(EXIT_SUCCESS);
		}
		grouped |= option == OPT_BY;
		take_option(req, option, optarg);
	}
	array_append(&req->files, argv + optind, argc - optind);
	array_add(&req->debug_dirs, NULL);

	if (!grouped)
		profile_view_group(&req->view, "process");
	if (req->debug_dirs.n > 1)
		req->view.debug_dirs = req->debug_dirs.v;
	if (!req->format && req->output)
		req->format = output_format_of_file(req->output);
	if (!req->format)
		req->format = output_format_named("text");
	req->view.roots_only = req->format->roots_only;
}

void request_free(struct request *req)
{
	profile_view_free(&req->view);
	array_free(&req->files);
	array_free(&req->debug_dirs);
}
