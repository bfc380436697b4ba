// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "cmd/cmd.h"
#include "cmd/session.h"
#include "util/log.h"
#include "util/parse.h"

static const struct option options[] = {
	READER_OPTIONS, DURATION_OPTION, NAME_OPTION, HELP_OPTION, { 0 },
};

static int help(void)
{
	printf("Usage: profctl drain [READER...] [-d TIME] [-o FILE] [--name NAME]\n\n"
	       "Reads a capture until TIME is up, Ctrl-C, or the capture's end. It does not stop\n"
	       "the capture: the next reader goes on from where this one left off.\n\n"
	       "  -d, --duration TIME        seconds, or with a unit: 250ms, 2m\n"
	       "%s\n%s\n"
	       "Examples:\n"
	       "  profctl drain -d 10 -o web.kprof\n"
	       "  profctl drain --name db -d 5 -o - | profctl report -\n",
	       NAME_HELP, reading_help);
	return EXIT_SUCCESS;
}

static int run(struct session *session, int argc, char **argv)
{
	int option, status;

	capture_set_name(&session->capture, NULL);
	while ((option = option_next(argc, argv, options)) != -1) {
		if (option == 'h')
			return help();
		if (option == OPT_NAME)
			capture_set_name(&session->capture, optarg);
		else
			reading_option(&session->reading, option, argc, argv);
	}
	if (optind < argc)
		die_usage("unexpected '%s': a file goes after -o, and a capture after --name",
			  argv[optind]);
	reading_check(&session->reading);

	status = session_prepare(session);
	if (status)
		return status;
	if (session_attach(session, NULL) || session_begin(session))
		return EXIT_FAILURE;
	log_info("draining capture '%s'", session->capture.name);
	return session_run(session);
}

int cmd_drain(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
