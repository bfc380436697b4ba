// SPDX-License-Identifier: GPL-2.0-only
/*
 * "profctl drain" with a file in the module's place: the same recorder, sinks and signals.
 *
 *	player [READER...] [-d TIME] FILE
 *
 * The environment sets struct playback, and the limit on bytes that wait for the output.
 */
#include "cmd/session.h"
#include "file_source.h"
#include "util/log.h"

static int64_t number_in(const char *variable)
{
	return strtoll(getenv(variable) ?: "0", NULL, 10);
}

static int run(struct session *session, int argc, char **argv)
{
	const struct option_group groups[] = {
		{ duration_options, .to = &session->reading },
		READER_GROUPS(&session->reading),
		{ 0 },
	};
	const struct playback playback = {
		.skip_ns = number_in("PLAYER_SKIP_NS"),
		.at_once = number_in("PLAYER_AT_ONCE"),
		.clock_offset = number_in("PLAYER_CLOCK_OFFSET"),
	};
	int first = options_parse(argc, argv, &(struct usage){ "Usage: player FILE\n", "" },
				  groups);
	int status;

	if (first + 1 != argc)
		die_usage("name one file");
	reading_check(&session->reading);
	session->dest.max_backlog = number_in("PLAYER_MAX_BACKLOG");
	session->source = file_source_open(argv[first], &playback);
	status = session_prepare(session);
	if (status)
		return status;
	if (session_open_output(session) || session_begin(session))
		return EXIT_FAILURE;
	log_info("playing");
	return session_run(session);
}

int main(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
