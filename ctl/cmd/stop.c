// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "cmd/cmd.h"
#include "cmd/background.h"
#include "cmd/session.h"
#include "capture/state.h"
#include "util/file.h"
#include "util/log.h"
#include "util/options.h"

static const struct usage usage = {
	"Usage: profctl stop [-o FILE | --discard] [--name NAME]\n\n"
	"Ends sampling at once. After 'profctl start -o' it waits until that file is\n"
	"complete. Otherwise, unread records are kept for 'profctl drain'.\n",

	"  profctl stop -o web.kprof\n"
	"  profctl stop --name db --discard\n",
};

struct stop_settings {
	const char *path;
	bool discard;
};

static const struct option_row stop_options[] = {
	{ "--output", 'o', "FILE", "also write the unread records to FILE",
	  OPTION_FIELD(struct stop_settings, path, reading_set_path), .complete = "file" },
	{ "--discard", 0, NULL, "drop the unread records",
	  OPTION_TRUE(struct stop_settings, discard) },
	{ 0 },
};

static int discard(struct capture *capture)
{
	if (capture_stop(capture, true))
		return EXIT_FAILURE;
	state_remove(capture->name, STATE_BEGIN);
	state_remove(capture->name, STATE_END);
	log_info("stopped capture '%s', and dropped what was unread", capture->name);
	return EXIT_SUCCESS;
}

static int leave_to_reader(struct session *session, pid_t reader)
{
	char comm[KPROF_COMM_SIZE + 1];

	if (file_read(comm, sizeof(comm), "/proc/%d/comm", reader))
		strcpy(comm, "or a child of it");
	if (capture_stop(&session->capture, false))
		return EXIT_FAILURE;
	log_info("stopped capture '%s'; its reader, process %d (%s), has the data",
		 session->capture.name, reader, comm);
	if (session->reading.path)
		log_warning("%s was not written: a capture has one reader", session->reading.path);
	return EXIT_SUCCESS;
}

static int leave_unread(struct capture *capture, const struct capture_status *status)
{
	const char *flag = capture_name_flag(capture);

	if (capture_stop(capture, false))
		return EXIT_FAILURE;
	if (!status->stopped_at)
		state_save_throttle(&status->header, STATE_END, NULL);
	log_info(
		"stopped capture '%s'; keep its data with 'profctl drain%s -o FILE', or drop it with 'profctl stop --discard%s'",
		capture->name, flag, flag);
	return EXIT_SUCCESS;
}

/*
 * Attach before stopping: the module copies stacks only while a reader is attached, and threads
 * that are asleep at the stop need those copies for whole stacks.
 */
static int stop_and_drain(struct session *session, struct capture_status *status)
{
	int ret = session_prepare(session);
	struct kprof_error err;
	bool busy = false;

	if (ret)
		return ret;
	if (session_attach(session, &busy)) {
		if (!busy)
			return EXIT_FAILURE;
		capture_status(&session->capture, status, &err);
		return leave_to_reader(session, status->reader_pid);
	}
	if (capture_stop(&session->capture, false) || session_begin(session))
		return EXIT_FAILURE;
	return session_run(session);
}

static int stop(struct session *session, bool discarding)
{
	struct capture *capture = &session->capture;
	struct capture_status status = { 0 };
	int earlier = EXIT_SUCCESS;
	struct background reader;
	struct kprof_error err;
	bool gone;

	gone = capture_status(capture, &status, &err);
	if (gone && err.code != ENOENT)
		die("%s", err.text);

	if (background_find(&reader, capture->name, status.header.capture_id)) {
		bool has_data = gone || background_is_running(&reader);

		if (has_data && (discarding ? discard(capture) : capture_stop(capture, false)))
			return EXIT_FAILURE;
		earlier = background_wait(&reader, capture->name);
		if (has_data && session->reading.path)
			log_warning(
				"%s was not written: the reader from 'profctl start', process %d, has put the data in %s",
				session->reading.path, reader.head.pid, reader.head.output);
		if (has_data)
			return earlier;
	}
	if (gone)
		die("there is no capture named '%s': see 'profctl status'", capture->name);

	if (discarding)
		return discard(capture);
	if (status.reader_pid)
		return leave_to_reader(session, status.reader_pid) ?: earlier;
	if (session->reading.path)
		return stop_and_drain(session, &status) ?: earlier;
	return leave_unread(capture, &status) ?: earlier;
}

static int run(struct session *session, int argc, char **argv)
{
	struct stop_settings settings = { 0 };
	const struct option_group groups[] = {
		{ stop_options, .to = &settings },
		{ capture_name_options, .to = &session->capture },
		{ 0 },
	};
	int first;

	strcpy(session->capture.name, KPROF_DEFAULT_NAME);
	first = options_parse(argc, argv, &usage, groups);
	if (first < argc)
		die_usage("unexpected '%s': a file goes after -o, and a capture after --name",
			  argv[first]);
	if (settings.discard && settings.path)
		die_usage("-o keeps the data and --discard drops it: give one of them");
	session->reading.path = settings.path;
	return capture_connect(&session->capture) ? EXIT_FAILURE : stop(session, settings.discard);
}

int cmd_stop(int argc, char **argv)
{
	return session_main(argc, argv, run);
}
