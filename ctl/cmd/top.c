// SPDX-License-Identifier: GPL-2.0-only
/* The recorder makes a recording of each interval, and passes it to the main thread to show. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "recorder/load.h"
#include "cmd/cmd.h"
#include "cmd/top/screen.h"
#include "capture/capture.h"
#include "recorder/recorder.h"
#include "util/log.h"
#include "util/options.h"

#define MIN_INTERVAL (100 * NSEC_PER_MSEC)
#define MAX_INTERVAL (3600 * NSEC_PER_SEC)

static const struct usage usage = {
	"Usage: profctl top [TARGET...] [CAPTURE] [OPTION...]\n\n"
	"Lists cgroups or threads by running, runnable and blocked time, with the hot\n"
	"stacks of the selected one. 100% is one thread all the time. IO is the part of\n"
	"the blocked time that is I/O or uninterruptible. WAITS FOR is the main cause of\n"
	"waits in the middle of work. Without a target it shows the whole machine.\n\n"
	"Keys: up and down select; left and right pan the stacks; Tab switches between\n"
	"cgroups and threads; Enter opens a cgroup and Esc leaves it; / searches; s sorts;\n"
	"k shows kernel frames; Space pauses; q quits.\n",

	"  profctl top\n"
	"  profctl top --unit nginx --by thread --sort runnable\n"
	"  profctl top --cgroup /web --batch -d 5 -n 12 >web.log\n",
};

struct top {
	struct capture capture;
	struct recorder *recorder;
	bool batch, no_runtimes;
	uint64_t interval, iterations, limit;
	struct board board; /* by is BOARD_NR_BY if it was not given */

	int windows[2]; /* a pipe that carries each window's file descriptor */
	sem_t room; /* lets one window wait, so that they do not pile up if the terminal stalls */
	uint64_t shown;
};

/* Also takes a plural, as in "--by threads". */
static size_t find_word(const struct option_row *row, const char *text)
{
	for (size_t i = 0; row->words[i]; i++) {
		size_t length = strlen(row->words[i]);

		if (!strncasecmp(text, row->words[i], length) && !strcasecmp(text + length, "s"))
			return i;
	}
	return option_word(row, text);
}

static void set_by(void *top, const struct option_row *row, const char *text)
{
	((struct top *)top)->board.by = find_word(row, text);
}

static void set_sort(void *top, const struct option_row *row, const char *text)
{
	((struct top *)top)->board.sort = find_word(row, text);
}

static void set_search(void *top, const struct option_row *row, const char *text)
{
	((struct top *)top)->board.search = text;
}

static const struct option_row top_options[] = {
	{ "--batch", 'b', NULL, "print each interval; the default in a pipe",
	  OPTION_TRUE(struct top, batch) },
	{ "--interval", 'd', "TIME", "time between updates (1s; at least 100ms)",
	  OPTION_TIME(struct top, interval, NSEC_PER_SEC, MIN_INTERVAL, MAX_INTERVAL) },
	{ "--iterations", 'n', "N", "end after N updates",
	  OPTION_NUMBER(struct top, iterations, 1, UINT32_MAX) },
	{ "--by", 0, "WHAT", "list by %s (cgroup; in batch, both)", .set = set_by,
	  OPTION_WORDS("cgroup", "thread") },
	{ "--sort", 's', "COLUMN", "%s (running)", .set = set_sort, .words = board_sort_names },
	{ "--kernel", 'k', NULL, "show all kernel frames, and not only the innermost",
	  OPTION_TRUE(struct top, board.kernel) },
	{ "--no-runtimes", 0, NULL, "show only native code, without Python's and Java's frames",
	  OPTION_TRUE(struct top, no_runtimes) },
	{ "--search", 0, "TEXT", "list only what has this in its name, cgroup or pod, or as its ID",
	  .set = set_search },
	{ "--limit", 0, "N", "lines in each list of --batch (20; 0 for all)",
	  OPTION_NUMBER(struct top, limit, 0, UINT32_MAX) },
	{ 0 },
};

static void parse_options(struct top *top, int argc, char **argv)
{
	const struct option_group groups[] = {
		{ top_options, .to = top },
		CAPTURE_GROUPS(&top->capture),
		{ 0 },
	};
	int first = options_parse(argc, argv, &usage, groups);

	if (first < argc)
		die_usage("'%s' is not an option: name a target with --cgroup, --unit or --pid",
			  argv[first]);
	if (targets_empty(&top->capture.targets))
		targets_add(&top->capture.targets, KPROF_TARGET_ALL, 0);
	capture_check(&top->capture);
	top->limit = top->limit ?: UINT64_MAX;
	top->batch |= !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);
}

static int print_batch(struct top *top, const struct profile *p)
{
	if (top->shown)
		putchar('\n');
	board_load(&top->board, p);
	board_print(&top->board, stdout, SIZE_MAX, top->limit);
	board_load(&top->board, NULL);
	return fflush(stdout) ? log_error("cannot write to standard output: %m") : 0;
}

static int queue_window(void *ctx, const struct window *window)
{
	struct top *top = ctx;

	if (window->checkpoint) {
		sem_wait(&top->room);
		if (write(top->windows[1], &window->fd, sizeof(window->fd)) > 0)
			return 0;
		log_error("cannot pass an interval on: %m");
	}
	close(window->fd);
	return window->checkpoint ? -1 : 0;
}

static int show_window(struct top *top)
{
	static const struct profile_view view = { .no_wakers = true };
	struct kprof_error err;
	struct profile *p;
	int fd, ret;

	if (read(top->windows[0], &fd, sizeof(fd)) != sizeof(fd))
		return log_error("cannot take an interval: %m");
	sem_post(&top->room);
	p = profile_new(&view);
	ret = profile_load_window(p, fd, "the interval", &err) ?: profile_finish(p, &err);
	close(fd);
	progress_clear();
	if (ret) {
		log_error("%s", err.text);
	} else if (top->batch) {
		ret = print_batch(top, p);
	} else {
		screen_show(p);
		p = NULL;
	}
	top->shown++;
	profile_free(p);
	return ret;
}

static int watch(struct top *top, int signals)
{
	enum {
		WINDOW,
		DONE,
		SIGNAL,
		KEYS
	};
	struct pollfd fds[] = {
		[WINDOW] = { .fd = top->windows[0], .events = POLLIN },
		[DONE] = { .fd = recorder_done_fd(top->recorder), .events = POLLIN },
		[SIGNAL] = { .fd = signals, .events = POLLIN },
		[KEYS] = { .fd = top->batch ? -1 : STDIN_FILENO, .events = POLLIN },
	};

	while (top->shown < top->iterations) {
		/* Resizing the terminal interrupts this; ncurses then reports it as a key. */
		int ready = poll(fds, ARRAY_SIZE(fds), -1);

		if (ready < 0 && errno != EINTR)
			return log_error("poll: %m");
		if (!top->batch && !screen_read_keys())
			break;
		if (ready < 0)
			continue;
		if (fds[SIGNAL].revents || fds[KEYS].revents & ~POLLIN)
			break;
		if (fds[WINDOW].revents && show_window(top))
			return -1;
		if (fds[DONE].revents && !fds[WINDOW].revents)
			return recorder_wait(top->recorder);
	}
	return 0;
}

/* The screen shows the notes of each interval. */
static void on_restart(void *recorder, bool is_gap, const char *text)
{
	if (is_gap)
		recorder_warn(recorder, text);
}

static int run(struct top *top, int signals)
{
	struct recorder_options reading = {
		.on_window = queue_window,
		.ctx = top,
		.window_ns = top->interval,
		.no_debug_wait = true,
		.no_runtimes = top->no_runtimes,
	};
	char *title;
	int ret;

	if (capture_connect(&top->capture))
		return -1;
	top->recorder = recorder_new(&reading);
	if (!top->recorder || capture_start(&top->capture, recorder_reader(top->recorder)) ||
	    recorder_start(top->recorder))
		return -1;

	title = targets_describe(&top->capture.targets);
	ret = capture_follow(&top->capture, on_restart, top->recorder);
	if (!ret && !top->batch)
		ret = screen_open(title, &top->board);
	ret = ret ?: watch(top, signals);
	screen_close();
	free(title);
	return capture_stop(&top->capture, true) ?: ret;
}

/*
 * Ends --batch even while a write blocks. No cleanup is needed: there is no terminal to restore,
 * and a private capture ends with the process.
 */
static void exit_at_once(int signal)
{
	_exit(EXIT_SUCCESS);
}

int cmd_top(int argc, char **argv)
{
	struct top top = {
		.interval = NSEC_PER_SEC,
		.iterations = UINT64_MAX,
		.limit = 20,
		.board.by = BOARD_NR_BY,
	};
	sigset_t ending;
	int signals;

	parse_options(&top, argc, argv);
	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	if (top.batch) {
		signal(SIGINT, exit_at_once);
		signal(SIGTERM, exit_at_once);
	} else {
		sigprocmask(SIG_BLOCK, &ending, NULL);
	}
	signals = signalfd(-1, &ending, SFD_CLOEXEC);
	if (signals < 0 || pipe2(top.windows, O_CLOEXEC))
		die("cannot make a descriptor: %m");
	sem_init(&top.room, 0, 1);

	/* The recorder may be busy naming an interval that nobody will see: do not wait for it. */
	_exit(run(&top, signals) ? EXIT_FAILURE : EXIT_SUCCESS);
}
