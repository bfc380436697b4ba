// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/state.h"
#include "cmd/session.h"
#include "recorder/source.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#define TICK_NS (200 * NSEC_PER_MSEC)
/* A second signal ends us at once, but not before this: timeout(1) sends two together. */
#define SECOND_SIGNAL_NS (10 * NSEC_PER_SEC)
/* After a signal, how long an output that is slow may go on writing. */
#define OUTPUT_LIMIT_NS	 (10 * NSEC_PER_SEC)
#define MAX_COMMAND_LINE 1024

static char *join_arguments(int argc, char **argv)
{
	ARRAY(char) line = { 0 };

	array_append(&line, "profctl", strlen("profctl"));
	for (int i = 0; i < argc && line.n < MAX_COMMAND_LINE; i++) {
		/* A URL may hold a password or a token, and recordings are passed around. */
		bool secret = strstr(argv[i], "://") && strpbrk(argv[i], "@?");
		const char *word = secret ? "URL" : argv[i];

		array_add(&line, ' ');
		array_append(&line, word, strlen(word));
	}
	array_add(&line, '\0');
	return line.v;
}

/* Those of the command that record runs. Its name stays. */
static void drop_arguments(char *line)
{
	char *command = strstr(line, " -- ");

	if (command)
		*strchrnul(command + strlen(" -- "), ' ') = '\0';
}

static int on_data(void *ctx, const void *data, size_t size)
{
	struct session *session = ctx;

	return destination_write(&session->dest, data, size);
}

static int on_window(void *ctx, const struct window *window)
{
	struct session *session = ctx;
	struct recorder_totals totals = recorder_totals(session->recorder);
	char *gap = destination_describe_gap(&session->dest);

	if (gap)
		recorder_note(session->recorder, gap);
	free(gap);
	session->end = window->checkpoint ? window->checkpoint->time : host_now_ns();
	session->final = !window->checkpoint ||
			 window->checkpoint->rec.flags & KPROF_CHECKPOINT_FINAL;
	warnings_print(&session->warnings, window, &totals);
	return destination_take(&session->dest, window);
}

int session_prepare(struct session *session)
{
	const struct reading *reading = &session->reading;
	struct recorder_options opts = {
		.on_window = on_window,
		.on_data = on_data,
		.ctx = session,
		.command = session->command_line,
		.raw = reading->post_unwind,
		.no_runtimes = reading->no_runtimes,
	};
	int status = destination_init(&session->dest, reading, session->capture.settings.ring_size,
				      &opts);

	if (status)
		return status;
	if (session->capture.settings.flags & KPROF_CAPTURE_REDACT)
		drop_arguments(session->command_line);
	opts.source = session->source;
	if (!opts.source && !capture_connect(&session->capture))
		opts.source = source_open_device(reading->copiers.nr_threads ? &reading->copiers :
									       NULL);
	if (!opts.source)
		return EXIT_FAILURE;
	session->throttle = throttle_new(cgroup_mount());
	opts.throttle = session->throttle;
	session->recorder = recorder_new(&opts);
	return session->recorder ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Not with the options: drain learns how the capture was started only from its header. */
static int check_waits_are_recorded(const struct session *session)
{
	const struct kprof_header *header = recorder_header(session->recorder);
	uint64_t wanted = session->reading.dump_on_wait.min_ns;

	if (wanted && header->flags & KPROF_CAPTURE_NO_OFF_CPU)
		return log_error("--dump-on-wait needs the waits that --no-off-cpu turns off");
	if (wanted && wanted < header->thresh_ns)
		log_warning(
			"waits under %s are sampled, so --dump-on-wait will miss some: lower --off-cpu-thresh",
			TEXT_TIME(header->thresh_ns));
	return 0;
}

int session_open_output(struct session *session)
{
	if (recorder_bind(session->recorder) || check_waits_are_recorded(session) ||
	    destination_open(&session->dest))
		return -1;
	if (session->reading.post_unwind &&
	    recorder_header(session->recorder)->call_graph != KPROF_CALL_GRAPH_FP)
		log_warning(
			"with --post-unwind the recording holds process memory from the stacks, perhaps with secrets: share it with care");
	return 0;
}

int session_start_capture(struct session *session)
{
	if (capture_start(&session->capture, recorder_reader(session->recorder)))
		return -1;
	if (!session_open_output(session))
		return 0;
	capture_stop(&session->capture, true);
	return -1;
}

int session_attach(struct session *session, bool *busy)
{
	const struct kprof_header *header = recorder_header(session->recorder);
	struct kprof_error err;

	if (kprof_reader_attach(recorder_reader(session->recorder), session->capture.name, &err)) {
		if (!busy || err.code != EBUSY)
			return log_error("%s", err.text);
		*busy = true;
		return -1;
	}
	if (recorder_bind(session->recorder))
		return -1;
	if (!state_load_throttle(header, session->throttle) &&
	    host_now_ns() > header->window_start + NSEC_PER_SEC)
		recorder_note(
			session->recorder,
			"time throttled by cpu.max, memory events and pressure are known only from when profctl attached to the capture");
	return session_open_output(session);
}

static int catch_signals(struct session *session)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGUSR2);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	/* A blocked signal arrives even if it is ignored, as under nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	session->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return session->signals < 0 ? log_error("cannot catch signals: %m") : 0;
}

static void announce(struct session *session)
{
	const struct kprof_header *header = recorder_header(session->recorder);
	uint64_t duration = session->reading.duration_ns;
	char *targets = targets_describe(&session->capture.targets);
	char *events = capture_describe_events(header);

	if (duration)
		log_info("recording %s (%s) for %s", targets, events, TEXT_TIME(duration));
	else
		log_info("recording %s (%s) until %s", targets, events,
			 session->command.pid ? "the command ends" : "Ctrl-C");
	free(targets);
	free(events);
}

static bool is_delayed(const struct session *session)
{
	return session->capture.settings.delay_ns;
}

static void on_restart(void *recorder, bool is_gap, const char *text)
{
	if (is_gap) {
		log_warning("%s", text);
		recorder_warn(recorder, text);
	} else {
		log_info("%s", text);
	}
}

int session_begin(struct session *session)
{
	if (catch_signals(session))
		return -1;
	if (session->owns_capture && !is_delayed(session))
		announce(session);
	if (!recorder_start(session->recorder) &&
	    !capture_follow(&session->capture, on_restart, session->recorder)) {
		/* Only now, so that the files of a short command are opened before it is gone. */
		command_release(&session->command);
		return 0;
	}
	command_end(&session->command, 0);
	return -1;
}

/* Returns whether one of them asks for the end. */
static bool take_signals(struct session *session)
{
	struct signalfd_siginfo info;

	while (read(session->signals, &info, sizeof(info)) > 0) {
		if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGPIPE ||
		    info.ssi_signo == SIGXFSZ)
			continue;
		if (info.ssi_signo != SIGUSR2 && !session->interrupted_at) {
			session->interrupted_at = host_now_ns();
			session->from_terminal = info.ssi_code == SI_KERNEL;
		} else if (info.ssi_signo != SIGUSR2) {
			if (host_now_ns() < session->interrupted_at + SECOND_SIGNAL_NS)
				continue;
			log_error("interrupted again: the recording is cut short");
			_exit(EXIT_FAILURE);
		} else if (session->reading.rotate || session->reading.overwrite) {
			recorder_checkpoint(session->recorder);
		} else {
			log_warning("SIGUSR2 does nothing without --switch-output or --overwrite");
		}
	}
	return session->interrupted_at;
}

static bool only_follows_tasks(const struct session *session)
{
	const struct targets *targets = &session->capture.targets;

	for (size_t i = 0; i < targets->list.n; i++)
		if (targets->list.v[i].kind != KPROF_TARGET_PID &&
		    targets->list.v[i].kind != KPROF_TARGET_TID)
			return false;
	return session->owns_capture && !session->command.pid;
}

/* The module's count includes the children, and leaves out zombies. */
static bool tasks_are_gone(struct session *session)
{
	struct capture_status status;
	struct kprof_error err;

	if (capture_status(&session->capture, &status, &err) || status.stats.threads ||
	    status.now < status.header.start)
		return false;
	log_info("the targets have exited");
	return true;
}

static void show_progress(struct session *session, uint64_t elapsed, bool ending)
{
	struct recorder_totals totals = recorder_totals(session->recorder);

	progress_show("%s%.1f s, %" PRIu64 " samples, %" PRIu64 " waits, %" PRIu64 " lost, %s",
		      ending ? "finishing: " : "", elapsed / 1e9, totals.samples, totals.waits,
		      totals.lost_records, TEXT_SIZE(totals.bytes));
}

static int output_done_fd(const struct session *session)
{
	return session->dest.backlog ? backlog_done_fd(session->dest.backlog) : -1;
}

/* Returns true once either descriptor is readable; else false, on a signal or at the deadline. */
static bool sleep_until(struct session *session, uint64_t deadline, int done, int also_done)
{
	struct pollfd fds[] = {
		{ .fd = done, .events = POLLIN },
		{ .fd = also_done, .events = POLLIN },
		{ .fd = session->signals, .events = POLLIN },
	};
	uint64_t now = host_now_ns();
	struct timespec timeout = timespec_of(MAX(deadline, now) - now);

	ppoll(fds, ARRAY_SIZE(fds), deadline == UINT64_MAX ? NULL : &timeout, NULL);
	return fds[0].revents || fds[1].revents;
}

static uint64_t after(uint64_t time, uint64_t length)
{
	return length ? time + length : UINT64_MAX;
}

/* Returns when it is time to end, the recorder is done, or the output has failed. */
static void supervise(struct session *session, uint64_t start)
{
	const struct reading *reading = &session->reading;
	uint64_t dump_period = reading->overwrite ? reading->rotate_after.ns : 0;
	uint64_t deadline = after(start, reading->duration_ns),
		 dump_due = after(start, dump_period);
	bool unannounced = session->owns_capture && is_delayed(session);
	bool follows_tasks = only_follows_tasks(session);
	uint64_t tick = follows_tasks || isatty(STDERR_FILENO) ? TICK_NS : 0;

	for (;;) {
		uint64_t now = host_now_ns(), next;

		if (unannounced && now >= start) {
			announce(session);
			unannounced = false;
		}
		if (take_signals(session) || now >= deadline || command_reap(&session->command) ||
		    (follows_tasks && tasks_are_gone(session)))
			return;
		if (now >= dump_due) {
			recorder_checkpoint(session->recorder);
			dump_due = now + dump_period;
		}
		/* The command may be drawing on the terminal itself. */
		if (now >= start && !session->command.pid)
			show_progress(session, now - start, false);

		next = MIN(MIN(deadline, dump_due), after(now, tick));
		if (sleep_until(session, unannounced ? MIN(next, start) : next,
				recorder_done_fd(session->recorder), output_done_fd(session)))
			return;
	}
}

static void summarise(struct session *session, size_t nr_files)
{
	struct recorder_totals totals = recorder_totals(session->recorder);
	uint64_t start = recorder_header(session->recorder)->window_start;
	const struct reading *reading = &session->reading;
	char *counts = xasprintf("%s, %" PRIu64 " sample%s, %" PRIu64 " wait%s",
				 TEXT_TIME(MAX(session->end, start) - start), totals.samples,
				 text_plural(totals.samples), totals.waits,
				 text_plural(totals.waits));

	if (reading->rotate || reading->overwrite)
		log_info("recorded %s; wrote %zu file%s", counts, nr_files, text_plural(nr_files));
	else if (reading->path && !session->dest.dropping && !session->dest.dropped_ns)
		log_info("wrote %s: %s, %s", file_display_name(reading->path), counts,
			 TEXT_SIZE(totals.bytes));
	else
		log_info("recorded %s", counts);
	free(counts);
}

static void save_for_next_reader(struct session *session)
{
	const struct kprof_header *header = recorder_header(session->recorder);

	if (header->flags & KPROF_CAPTURE_PRIVATE)
		return;
	if (!session->final) {
		state_save_throttle(header, STATE_BEGIN, session->throttle);
		log_info("capture '%s' is still there: 'profctl stop' ends it", header->name);
	} else {
		state_remove(header->name, STATE_BEGIN);
		state_remove(header->name, STATE_END);
	}
}

static int finish_recorder(struct session *session, uint64_t elapsed)
{
	int done = recorder_done_fd(session->recorder);

	while (!sleep_until(session, host_now_ns() + TICK_NS, done, -1)) {
		take_signals(session);
		show_progress(session, elapsed, true);
	}
	return recorder_wait(session->recorder);
}

static struct backlog_state finish_output(struct session *session, uint64_t elapsed)
{
	struct backlog *backlog = session->dest.backlog;

	if (!backlog)
		return (struct backlog_state){ 0 };
	for (;;) {
		backlog_finish(backlog,
			       take_signals(session) ? now_ns() + OUTPUT_LIMIT_NS : UINT64_MAX);
		if (sleep_until(session, host_now_ns() + TICK_NS, backlog_done_fd(backlog), -1))
			return backlog_state(backlog);
		show_progress(session, elapsed, true);
	}
}

int session_run(struct session *session)
{
	uint64_t start = recorder_header(session->recorder)->start, elapsed;
	struct command *command = &session->command;
	struct backlog_state output;
	bool failed = false;

	if (!session->owns_capture)
		start = MAX(start, host_now_ns());
	supervise(session, start);
	elapsed = MAX(host_now_ns(), start) - start;

	if (session->owns_capture)
		failed = capture_stop(&session->capture, false);
	if (!session->owns_capture || failed)
		recorder_leave(session->recorder);
	failed |= finish_recorder(session, elapsed) != 0;
	output = finish_output(session, elapsed);
	failed |= output.failed;
	if (!failed) {
		summarise(session, output.files);
		save_for_next_reader(session);
	}

	command_end(command, session->from_terminal ? NSEC_PER_SEC : 0);
	/* The command did not fail if we ended it, at -d or after an error of ours. */
	if (command->terminated && !session->interrupted_at && command->status == 128 + SIGTERM)
		return failed;
	return command->status ?: failed;
}

int session_close(struct session *session, int status)
{
	capture_unfollow(&session->capture);
	recorder_free(session->recorder);
	if (destination_close(&session->dest) && !status)
		status = EXIT_FAILURE;
	throttle_free(session->throttle);
	warnings_free(&session->warnings);
	capture_free(&session->capture);
	reading_free(&session->reading);
	free(session->command_line);
	if (session->signals >= 0)
		close(session->signals);
	return status;
}

int session_main(int argc, char **argv, int (*run)(struct session *session, int argc, char **argv))
{
	struct session session = {
		.command_line = join_arguments(argc, argv),
		.signals = -1,
	};

	return session_close(&session, run(&session, argc, argv));
}
