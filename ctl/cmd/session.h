/* SPDX-License-Identifier: GPL-2.0-only */
/* One run of the recorder from the command line: what record, start -o, drain and stop -o share. */
#ifndef CMD_SESSION_H
#define CMD_SESSION_H

#include "capture/capture.h"
#include "capture/command.h"
#include "recorder/warnings.h"
#include "sink/destination.h"

struct session {
	/* The caller's to fill in, from all zeros. */
	struct capture capture;
	struct reading reading;
	struct command command;
	bool owns_capture; /* the session's end stops it */
	struct source *source; /* NULL for the device */

	struct destination dest;
	struct recorder *recorder;
	struct throttle *throttle;
	struct printed_warnings warnings;
	char *command_line;
	int signals;
	uint64_t interrupted_at; /* when the first signal asked for the end */
	bool from_terminal; /* that signal came from it, so the command got it too */

	/* Of the last window. */
	uint64_t end;
	bool final;
};

/* Calls run with a new session, and closes that. Returns the exit status. */
int session_main(int argc, char **argv, int (*run)(struct session *session, int argc, char **argv));

/* Reaches the module, checks the output and opens the device. Returns 0, or an exit status. */
int session_prepare(struct session *session);

/* Then one of these, which also make the file. They return 0, or -1 after printing an error. */
int session_start_capture(struct session *session);
/* Fails silently with *busy set if there is a reader; busy may be NULL. */
int session_attach(struct session *session, bool *busy);
/* For a source of the caller's. */
int session_open_output(struct session *session);

/* Starts the threads and the command. Signals are handled from here on. Returns 0 or -1. */
int session_begin(struct session *session);
/* Waits for the end, and reports how it went. Returns the exit status. */
int session_run(struct session *session);

/* Frees everything. Returns status, or a failure if that was 0 and some data was given up. */
int session_close(struct session *session, int status);

#endif /* CMD_SESSION_H */
