// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "cmd/cmd.h"
#include "cmd/session.h"
#include "util/log.h"
#include "util/parse.h"

static const struct option options[] = {
	TARGET_OPTIONS,
	CAPTURE_OPTIONS,
	READER_OPTIONS,
	DURATION_OPTION,
	{ "with-stacks", no_argument, NULL, 'g' }, /* a habit from perf; stacks are always on */
	HELP_OPTION,
	{ 0 },
};

static int help(void)
{
	printf("Usage: profctl record TARGET... [OPTION...] [-d TIME] [-o FILE] [-- COMMAND...]\n\n"
	       "Profiles until TIME is up, COMMAND or the named processes end, or Ctrl-C.\n"
	       "With no other target, COMMAND and its descendants are the target.\n\n"
	       "  -d, --duration TIME        seconds, or with a unit: 250ms, 2m\n\n"
	       "%s%s\n%s\n%s\n"
	       "Examples:\n"
	       "  profctl record -- make -j8\n"
	       "  profctl record --unit nginx -d 10 -o nginx.kprof\n"
	       "  profctl record -p $(pidof -s redis-server) --wakers --off-cpu-thresh 1\n"
	       "  profctl record -a --switch-output=10m --switch-max-files 144\n",
	       target_help, target_start_help, capture_help, reading_help);
	return EXIT_SUCCESS;
}

/* Returns how many arguments come before "--". */
static int count_own(int argc, char **argv)
{
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	return own;
}

static int run(struct session *session, int argc, char **argv)
{
	struct capture *capture = &session->capture;
	int own = count_own(argc, argv), option, status;
	char **command = own + 1 < argc ? &argv[own + 1] : NULL;
	bool follows_command;

	while ((option = option_next(own, argv, options)) != -1) {
		if (option == 'h')
			return help();
		if (!capture_option(capture, option, optarg))
			reading_option(&session->reading, option, own, argv);
	}
	if (optind < own)
		die_usage("unexpected '%s': a command goes after --, as in 'profctl record -- %s'",
			  argv[optind], argv[optind]);
	if (own + 1 == argc)
		die_usage("no command follows --");

	follows_command = command && targets_empty(&capture->targets);
	if (follows_command)
		targets_add(&capture->targets, KPROF_TARGET_EXEC_PID, 0);
	capture_check(capture);
	reading_check(&session->reading);

	if (command) {
		const char *path = session->reading.path ?: "";

		status = command_fork(&session->command, command,
				      !strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
		if (status)
			return status;
	}
	if (follows_command)
		capture->targets.list.v[0].id = session->command.pid;

	session->owns_capture = true;
	status = session_prepare(session);
	if (status)
		return status;
	if (session_start_capture(session) || session_begin(session))
		return EXIT_FAILURE;
	return session_run(session);
}

int cmd_record(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
