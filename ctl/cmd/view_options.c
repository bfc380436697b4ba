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

static void add_by(struct profile_view *view, const char *item)
{
	static const char *const names[PROFILE_NR_BY] = { "cgroup", "process", "thread", "pid",
							  "tid",    "cpu",     "sched" };
	unsigned int by = 0;

	if (!strcasecmp(item, "none"))
		return;
	while (by < PROFILE_NR_BY && strcasecmp(item, names[by]))
		by++;
	if (by == PROFILE_NR_BY)
		die_usage(
			"--by takes cgroup, process, thread, pid, tid, cpu, sched or none, not '%s'",
			item);
	for (unsigned int i = 0; i < view->nr_by; i++)
		if (view->by[i] == by)
			return;
	view->by[view->nr_by++] = by;
}

static void add_state(struct profile_view *view, char *item)
{
	unsigned int states = 0;

	item += *item == '[';
	item[strcspn(item, "]")] = '\0';
	for (int state = 0; state < KPROF_NR_STATES; state++)
		if (!strcasecmp(item, profile_state_name(state)) ||
		    (!strcasecmp(item, "blocked") && state >= KPROF_STATE_SLEEP))
			states |= 1U << state;
	if (!states)
		die_usage(
			"--state takes running, runnable, sleep, io, uninterruptible, stopped or blocked, not '%s'",
			item);
	view->states |= states;
}

/* The recording may be from another machine, so this one's mounts have no say. */
static void add_cgroup(struct profile_view *view, char *item)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup" };
	char *path = xcalloc(strlen(item) + 2, 1), *end = path, *name;
	size_t skip = 0;

	while ((name = strsep(&item, "/")))
		if (*name && strcmp(name, "."))
			end += sprintf(end, "/%s", name);
	for (size_t i = 0; i < ARRAY_SIZE(mounts) && !skip; i++)
		if (!strncmp(path, mounts[i], strlen(mounts[i])) &&
		    strchr("/", path[strlen(mounts[i])]))
			skip = strlen(mounts[i]);
	*APPEND(view->cgroups.names, view->cgroups.nr) = xstrdup(path + skip);
	free(path);
}

static void add_range(struct profile_set *set, const char *option, char *item)
{
	char *dash = *item ? strchr(item + 1, '-') : NULL;
	struct profile_range range;

	if (dash)
		*dash = '\0';
	range.first = option_number(option, item, 0, INT32_MAX);
	range.last = dash ? option_number(option, dash + 1, range.first, INT32_MAX) : range.first;
	*APPEND(set->ranges, set->nr) = range;
}

static void add_item(struct profile_view *view, int option, char *item)
{
	switch (option) {
	case OPT_BY:
		return add_by(view, item);
	case OPT_STATE:
		return add_state(view, item);
	case 'G':
		return add_cgroup(view, item);
	case 'p':
		return add_range(&view->pids, "--pid", item);
	case 't':
		return add_range(&view->tids, "--tid", item);
	case 'C':
		return add_range(&view->cpus, "--cpu", item);
	default:
		*APPEND(view->comms.names, view->comms.nr) = xstrdup(item);
	}
}

/* An unset shell variable must not widen the view. */
static __noreturn void die_empty(int option)
{
	const struct option *entry = options;

	while (entry->val != option)
		entry++;
	die_usage("--%s needs a value", entry->name);
}

static void add_list(struct profile_view *view, int option, const char *text)
{
	char *copy = xstrdup(text), *list = copy, *item;
	bool empty = true;

	while ((item = list_next(&list))) {
		if (*item) {
			add_item(view, option, item);
			empty = false;
		}
	}
	free(copy);
	if (empty)
		die_empty(option);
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
	case OPT_COMM:
		/* A name may itself hold commas and blanks. */
		*APPEND(view->comms.names, view->comms.nr) = xstrdup(arg);
		if (*arg)
			add_list(view, option, arg);
		break;
	default:
		add_list(view, option, arg);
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
		req->view.by[req->view.nr_by++] = PROFILE_BY_PROCESS;
	if (req->debug_dirs.n > 1)
		req->view.debug_dirs = req->debug_dirs.v;
	if (!req->format && req->output)
		req->format = output_format_of_file(req->output);
	if (!req->format)
		req->format = output_format_named("text");
	req->view.roots_only = req->format->roots_only;
}

static void free_names(struct profile_names *list)
{
	for (size_t i = 0; i < list->nr; i++)
		free(list->names[i]);
	free(list->names);
}

static void free_patterns(struct profile_patterns *list)
{
	for (size_t i = 0; i < list->nr; i++)
		regfree(&list->patterns[i]);
	free(list->patterns);
}

void request_free(struct request *req)
{
	free_names(&req->view.cgroups);
	free_names(&req->view.comms);
	free_patterns(&req->view.include);
	free_patterns(&req->view.exclude);
	free(req->view.pids.ranges);
	free(req->view.tids.ranges);
	free(req->view.cpus.ranges);
	array_free(&req->files);
	array_free(&req->debug_dirs);
}
