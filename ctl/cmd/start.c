// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "cmd/cmd.h"
#include "cmd/background.h"
#include "cmd/session.h"
#include "capture/state.h"
#include "util/file.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl start TARGET... [OPTION...] [--name NAME] [-o FILE [READER...]]\n\n"
	"Starts a capture and returns at once. With -o, a reader in the background writes\n"
	"FILE until 'profctl stop'. Without it, the data waits in the kernel for\n"
	"'profctl drain', 'profctl stop -o' or a program that reads /dev/kprof.\n",

	"  profctl start --cgroup /web -o web.kprof; sleep 60; profctl stop\n"
	"  profctl start --cgroup /web; sleep 5; profctl stop -o web.kprof\n"
	"  profctl start -a --name always -o /var/tmp/host.kprof --overwrite=5m\n",
};

static void announce(const struct capture *capture, const struct kprof_header *header)
{
	char *targets = targets_describe(&capture->targets);
	char *events = capture_describe_events(header);

	log_info("started capture '%s' of %s (%s)", capture->name, targets, events);
	free(targets);
	free(events);
}

static int start_without_reader(struct capture *capture)
{
	const char *flag = capture_name_flag(capture);
	struct capture_status status;
	struct kprof_error err;

	if (capture_start(capture, NULL))
		return EXIT_FAILURE;
	if (capture_status(capture, &status, &err))
		die("%s", err.text);
	state_remove(capture->name, STATE_READER);
	state_save_throttle(&status.header, STATE_BEGIN, NULL);

	announce(capture, &status.header);
	log_info("read it with 'profctl drain%s -o FILE' or 'profctl stop%s -o FILE'%s", flag, flag,
		 *flag ? "" : ", or from " KPROF_DEVICE);
	if (capture->top)
		log_info("note: without -o the busiest cgroups are chosen only this once");
	restarts_note_unwatched(&capture->targets);
	return EXIT_SUCCESS;
}

static int start_with_reader(struct session *session, struct background *reader)
{
	struct capture *capture = &session->capture;
	const char *output = session->reading.path ?: "the server";
	int status = session_prepare(session);
	pid_t pid;

	if (status)
		return status;
	if (session_start_capture(session))
		return EXIT_FAILURE;

	pid = background_fork(reader, recorder_header(session->recorder),
			      file_display_name(output));
	if (pid < 0) {
		capture_stop(capture, true);
		return EXIT_FAILURE;
	}
	if (pid) {
		announce(capture, recorder_header(session->recorder));
		log_info("process %d writes it to %s until 'profctl stop%s'", pid,
			 file_display_name(output), capture_name_flag(capture));
		return EXIT_SUCCESS;
	}

	/* The module takes whoever last read for the reader, and our parent is about to exit. */
	(void)!read(kprof_reader_fd(recorder_reader(session->recorder)), &status, 0);
	session->dest.quiet = true;
	if (session_begin(session))
		exit(EXIT_FAILURE);
	background_detach(reader);
	status = session_close(session, session_run(session));
	background_exit(reader, status);
	exit(status);
}

static int run(struct session *session, int argc, char **argv)
{
	struct reading *reading = &session->reading;
	struct capture *capture = &session->capture;
	const struct option_group groups[] = {
		{ capture_name_options, .to = capture },
		CAPTURE_GROUPS(capture),
		READER_GROUPS(reading),
		{ 0 },
	};
	struct background reader;
	int first;

	strcpy(capture->name, KPROF_DEFAULT_NAME);
	first = options_parse(argc, argv, &usage, groups);
	if (first < argc)
		die_usage("unexpected '%s': to profile a command, use 'profctl record -- COMMAND'",
			  argv[first]);
	capture_check(capture);
	if (!reading->path && !reading->any_for_push) {
		if (reading->any)
			die_usage(
				"reader options need a reader: add -o FILE, or give them to 'profctl drain'");
		return start_without_reader(capture);
	}
	reading_check(reading);
	return start_with_reader(session, &reader);
}

int cmd_start(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
