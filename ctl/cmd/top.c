// SPDX-License-Identifier: GPL-2.0-only
/* Each interval is a recording of its own, which the resolving thread hands to this one. */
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
#include "util/parse.h"

#define MIN_INTERVAL (100 * NSEC_PER_MSEC)
#define MAX_INTERVAL (3600 * NSEC_PER_SEC)

enum {
	OPT_BY = 256,
	OPT_LIMIT
};

static const struct option options[] = {
	TARGET_OPTIONS,
	CAPTURE_OPTIONS,
	{ "batch", no_argument, NULL, 'b' },
	{ "interval", required_argument, NULL, 'd' },
	{ "iterations", required_argument, NULL, 'n' },
	{ "by", required_argument, NULL, OPT_BY },
	{ "sort", required_argument, NULL, 's' },
	{ "kernel", no_argument, NULL, 'k' },
	{ "limit", required_argument, NULL, OPT_LIMIT },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char help[] =
	"Usage: profctl top [TARGET...] [CAPTURE] [OPTION...]\n\n"
	"Lists cgroups or threads by running, runnable and blocked time, with the hot stacks\n"
	"of the selected one. 100% is one thread all the time. IO is the part of the blocked\n"
	"time that is I/O or uninterruptible. Without a target it shows the whole machine.\n\n"
	"  -b, --batch              print each interval, as it also does in a pipe\n"
	"  -d, --interval TIME      time between updates (1s; at least 100ms)\n"
	"  -n, --iterations N       end after N updates\n"
	"      --by cgroup|thread   what to list (cgroup; in batch, both)\n"
	"  -s, --sort COLUMN        running (default), runnable, blocked or io\n"
	"  -k, --kernel             show all kernel frames, and not only the innermost\n"
	"      --limit N            lines in each list of --batch (20; 0 for all)\n"
	"  -h, --help               show this help\n\n"
	"Keys: up and down select; left and right pan the stacks; Tab switches between cgroups\n"
	"and threads; Enter opens a cgroup and Esc leaves it; s sorts; k shows kernel frames;\n"
	"Space pauses; q quits.\n";

static const char examples[] = "Examples:\n"
			       "  profctl top\n"
			       "  profctl top --unit nginx --by thread --sort runnable\n"
			       "  profctl top --cgroup /web --batch -d 5 -n 12 >web.log\n";

struct top {
	struct capture capture;
	struct recorder *recorder;
	bool batch, kernel;
	uint64_t interval, iterations, limit;
	enum board_by by; /* BOARD_NR_BY if it was not given */
	enum board_sort sort;

	int windows[2]; /* a pipe of descriptors */
	sem_t room; /* for one, so that a stalled terminal does not pile them up */
	uint64_t shown;
};

/* A plural will do. */
static size_t option_word(const char *option, const char *text, const char *const *words,
			  size_t count, const char *choices)
{
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(words[i]);

		if (!strncasecmp(text, words[i], length) &&
		    (!text[length] || !strcasecmp(text + length, "s")))
			return i;
	}
	die_usage("%s takes %s, not '%s'", option, choices, text);
}

/* Returns false after printing the help. */
static bool parse_options(struct top *top, int argc, char **argv)
{
	static const char *const lists[] = { "cgroup", "thread" };
	int option;

	while ((option = option_next(argc, argv, options)) != -1) {
		if (capture_option(&top->capture, option, optarg))
			continue;
		switch (option) {
		case 'b':
			top->batch = true;
			break;
		case 'd':
			top->interval = option_time("--interval", optarg, NSEC_PER_SEC,
						    MIN_INTERVAL, MAX_INTERVAL);
			break;
		case 'n':
			top->iterations = option_number("--iterations", optarg, 1, UINT32_MAX);
			break;
		case OPT_BY:
			top->by = option_word("--by", optarg, lists, BOARD_NR_BY,
					      "cgroup or thread");
			break;
		case 's':
			top->sort = option_word("--sort", optarg, board_sort_names, BOARD_NR_SORTS,
						"running, runnable, blocked or io");
			break;
		case 'k':
			top->kernel = true;
			break;
		case OPT_LIMIT:
			top->limit = option_number("--limit", optarg, 0, UINT32_MAX) ?: UINT64_MAX;
			break;
		default:
			printf("%s\n%s%s\n%s\n%s", help, target_help, target_start_help,
			       capture_help, examples);
			return false;
		}
	}
	if (optind < argc)
		die_usage("'%s' is not an option: name a target with --cgroup, --unit or --pid",
			  argv[optind]);
	if (targets_empty(&top->capture.targets))
		capture_option(&top->capture, 'a', NULL);
	capture_check(&top->capture);
	top->batch |= !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);
	return true;
}

static void print_rest(size_t count, uint64_t limit)
{
	if (count > limit)
		printf("  and %zu more\n", count - (size_t)limit);
}

static int print_batch(const struct top *top, const struct profile *p)
{
	struct board board = { .profile = p, .sort = top->sort, .kernel = top->kernel };
	char *text = board_summary(p);

	printf("%s%s\n", top->shown ? "\n" : "", text);
	free(text);
	for (size_t i = 0; i < p->nr_notes; i++)
		printf("%s: %s\n", p->notes[i].warning ? "warning" : "note", p->notes[i].text);

	for (board.by = 0; board.by < BOARD_NR_BY; board.by++) {
		if (top->by != BOARD_NR_BY && top->by != board.by)
			continue;
		board_find_rows(&board);
		printf("\n%s\n", board_heading(&board));
		for (size_t i = 0; i < MIN(board.rows.n, top->limit); i++) {
			text = board_row_text(&board, &board.rows.v[i]);
			puts(text);
			free(text);
		}
		print_rest(board.rows.n, top->limit);
	}

	board_find_stacks(&board, NULL);
	puts("\n    SHARE STATE    PROCESS         STACK, LEAF FIRST");
	for (size_t i = 0; i < MIN(board.stacks.n, top->limit); i++)
		puts(board.stacks.v[i].text);
	print_rest(board.stacks.n, top->limit);
	board_clear(&board);
	return fflush(stdout) ? log_error("cannot write to standard output: %m") : 0;
}

static int hand_over(void *ctx, const struct window *window)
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
	ret = profile_load(p, fd, "the interval", &err) ?: profile_finish(p, &err);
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
		/* A change of the terminal's size interrupts this, and then reads as a key. */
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

static int run(struct top *top, int signals)
{
	struct recorder_options reading = {
		.on_window = hand_over,
		.ctx = top,
		.window_ns = top->interval,
		.no_debug_wait = true,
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
	ret = capture_follow(&top->capture);
	if (!ret && !top->batch)
		ret = screen_open(title, top->by == BOARD_THREADS ? BOARD_THREADS : BOARD_CGROUPS,
				  top->sort, top->kernel);
	ret = ret ?: watch(top, signals);
	screen_close();
	free(title);
	return capture_stop(&top->capture, true) ?: ret;
}

/* Even from a write that blocks: there is no terminal to restore, and the capture is private. */
static void leave_at_once(int signal)
{
	_exit(EXIT_SUCCESS);
}

int cmd_top(int argc, char **argv)
{
	struct top top = {
		.interval = NSEC_PER_SEC,
		.iterations = UINT64_MAX,
		.limit = 20,
		.by = BOARD_NR_BY,
	};
	sigset_t ending;
	int signals;

	if (!parse_options(&top, argc, argv)) {
		capture_free(&top.capture);
		return EXIT_SUCCESS;
	}
	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	if (top.batch) {
		signal(SIGINT, leave_at_once);
		signal(SIGTERM, leave_at_once);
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
