// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/cmd.h"
#include "cmd/session.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl record TARGET... [OPTION...] [-d TIME] [-o FILE] [-- COMMAND...]\n\n"
	"Profiles until TIME is up, COMMAND or the named processes end, or Ctrl-C.\n"
	"With no other target, COMMAND and its descendants are the target.\n",

	"  profctl record -- make -j8\n"
	"  profctl record --unit nginx -d 10 -o nginx.kprof\n"
	"  profctl record -p $(pidof -s redis-server) --wakers --off-cpu-thresh 1\n"
	"  profctl record -a --switch-output=10m --switch-max-files 144\n"
	"  profctl record --unit nginx --overwrite --dump-on-wait 200ms,lock,storage\n",
};

static void ignore(void *to, const struct option_row *row, const char *text)
{
}

static const struct option_row record_options[] = {
	{ "--with-stacks", 'g', NULL, "ignored: unlike in perf, stacks are always recorded",
	  .set = ignore },
	{ 0 },
};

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
	const struct option_group groups[] = {
		{ duration_options, .to = &session->reading },
		{ duration_abbreviations, &session->reading, .hidden = true },
		{ record_options, .to = session },
		CAPTURE_GROUPS(capture),
		READER_GROUPS(&session->reading),
		{ 0 },
	};
	int own = count_own(argc, argv), first = options_parse(own, argv, &usage, groups), status;
	char **command = own + 1 < argc ? &argv[own + 1] : NULL;
	bool follows_command;

	if (first < own)
		die_usage("unexpected '%s': a command goes after --, as in 'profctl record -- %s'",
			  argv[first], argv[first]);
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
