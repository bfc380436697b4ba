// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "cmd/cmd.h"
#include "cmd/background.h"
#include "sink/outfile.h"
#include "cmd/session.h"
#include "capture/state.h"
#include "util/log.h"
#include "util/parse.h"

static const struct option options[] = {
	TARGET_OPTIONS, CAPTURE_OPTIONS, READER_OPTIONS, NAME_OPTION, HELP_OPTION, { 0 },
};

static int help(void)
{
	printf("Usage: profctl start TARGET... [OPTION...] [--name NAME] [-o FILE [READER...]]\n\n"
	       "Starts a capture and returns at once. With -o, a reader in the background writes\n"
	       "FILE until 'profctl stop'. Without, the data waits in the rings for 'profctl drain',\n"
	       "'profctl stop -o' or a program that reads " KPROF_DEVICE ".\n\n"
	       "%s\n%s%s\n%s\n%s\n"
	       "Examples:\n"
	       "  profctl start --cgroup /web -o web.kprof; sleep 60; profctl stop\n"
	       "  profctl start --cgroup /web; sleep 5; profctl stop -o web.kprof\n"
	       "  profctl start -a --name always -o /var/tmp/host.kprof --overwrite=5m\n",
	       NAME_HELP, target_help, target_start_help, capture_help, reading_help);
	return EXIT_SUCCESS;
}

static void announce(const struct capture *capture, const struct kprof_header *header)
{
	char *targets = targets_describe(&capture->targets);
	char *events = capture_describe_events(header);

	log_info("started capture '%s' of %s (%s)", capture->name, targets, events);
	free(targets);
	free(events);
}

static int start_plain(struct capture *capture)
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
	struct background reader;
	int option;

	capture_set_name(capture, NULL);
	while ((option = option_next(argc, argv, options)) != -1) {
		if (option == 'h')
			return help();
		if (option == OPT_NAME)
			capture_set_name(capture, optarg);
		else if (!capture_option(capture, option, optarg))
			reading_option(reading, option, argc, argv);
	}
	if (optind < argc)
		die_usage("unexpected '%s': to profile a command, use 'profctl record -- COMMAND'",
			  argv[optind]);
	capture_check(capture);
	if (!reading->path && !reading->any)
		return start_plain(capture);
	if (!reading->path && !reading->any_for_push)
		die_usage(
			"reader options need a reader: add -o FILE, or give them to 'profctl drain'");
	reading_check(reading);
	return start_with_reader(session, &reader);
}

int cmd_start(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
