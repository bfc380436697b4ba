// SPDX-License-Identifier: GPL-2.0-only
#include "cmd/cmd.h"
#include "cmd/session.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl drain [READER...] [-d TIME] [-o FILE] [--name NAME]\n\n"
	"Reads a capture until TIME is up, Ctrl-C, or the capture's end. It does not stop\n"
	"the capture: the next reader continues where this one left off.\n",

	"  profctl drain -d 10 -o web.kprof\n"
	"  profctl drain --name db -d 5 -o - | profctl report -\n",
};

static int run(struct session *session, int argc, char **argv)
{
	const struct option_group groups[] = {
		{ duration_options, .to = &session->reading },
		{ duration_abbreviations, &session->reading, .hidden = true },
		{ capture_name_options, .to = &session->capture },
		READER_GROUPS(&session->reading),
		{ 0 },
	};
	int first, status;

	strcpy(session->capture.name, KPROF_DEFAULT_NAME);
	first = options_parse(argc, argv, &usage, groups);
	if (first < argc)
		die_usage("unexpected '%s': a file goes after -o, and a capture after --name",
			  argv[first]);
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
