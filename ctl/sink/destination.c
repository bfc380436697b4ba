// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <unistd.h>

#include "sink/destination.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#define FLIGHT_DEFAULT_NS    (30 * NSEC_PER_SEC)
#define FLIGHT_DEFAULT_BYTES (16ULL << 20)
#define DEFAULT_MAX_BACKLOG  (64ULL << 20)
/* Each keeps its windows in memory until it is written. */
#define MAX_WAITING_DUMPS   4
#define MIN_DUMP_SPACING_NS NSEC_PER_SEC
#define MAX_DUMP_SPACING_NS (10 * NSEC_PER_SEC)
/* A window for the server is built in memory, so it must end even if no signal comes. */
#define MAX_PUSHED_WINDOW (64ULL << 20)

static void plan_flight(struct destination *dest, uint32_t ring_size, struct recorder_options *opts)
{
	const struct extent *keep = &dest->reading->keep;
	struct flight *flight = &dest->flight;
	/* In perf the rings are the memory, so their size is what people expect to bound it. */
	uint64_t rings = (uint64_t)ring_size * sysconf(_SC_NPROCESSORS_ONLN);

	flight->max_bytes = keep->bytes ?: rings ?: FLIGHT_DEFAULT_BYTES;
	flight->keep_ns = keep->bytes ? 0 : keep->ns ?: FLIGHT_DEFAULT_NS;
	opts->window_bytes = flight->max_bytes / FLIGHT_PARTS;
	if (flight->keep_ns &&
	    (!opts->window_ns || opts->window_ns > flight->keep_ns / FLIGHT_PARTS))
		opts->window_ns = flight->keep_ns / FLIGHT_PARTS;
}

static void plan_trigger(struct destination *dest, struct recorder_options *opts)
{
	struct trigger *trigger = &dest->trigger;
	uint64_t keep_ns = dest->flight.keep_ns ?: UINT64_MAX;

	trigger->opts = dest->reading->dump_on_wait;
	/* A wait whose dump is put off must still be in memory when its turn comes. */
	trigger->spacing_ns = MIN(MAX(keep_ns / 3, MIN_DUMP_SPACING_NS), MAX_DUMP_SPACING_NS);
	opts->window_ns = MIN(opts->window_ns ?: UINT64_MAX, trigger_window_ns(&trigger->opts));
	if (trigger->opts.min_ns >= keep_ns)
		log_warning(
			"--overwrite keeps only %s, so a dump will not show how a wait of %s began",
			TEXT_TIME(keep_ns), TEXT_TIME(trigger->opts.min_ns));
}

static void plan_windows(struct destination *dest, uint32_t ring_size,
			 struct recorder_options *opts)
{
	const struct reading *reading = dest->reading;

	opts->no_memfd = !dest->push && !reading->overwrite;
	if (dest->push)
		opts->window_ns = reading->push_interval_ns ?: PUSH_DEFAULT_INTERVAL_NS;
	if (reading->overwrite) {
		plan_flight(dest, ring_size, opts);
		if (reading->dump_on_wait.min_ns)
			plan_trigger(dest, opts);
	} else if (reading->rotate) {
		opts->window_ns = reading->rotate_after.ns;
		opts->window_bytes = reading->rotate_after.bytes;
		if (dest->push && !opts->window_bytes)
			opts->window_bytes = MAX_PUSHED_WINDOW;
	}
}

int destination_init(struct destination *dest, const struct reading *reading, uint32_t ring_size,
		     struct recorder_options *opts)
{
	const struct backlog_options output = {
		.path = reading->path,
		.max_files = reading->max_files,
		/* These are left on. Someone who waits for one file would rather know at once. */
		.waits_for_room = reading->rotate || reading->overwrite || reading->push.url,
		.rotates = reading->rotate,
	};
	int status = EXIT_SUCCESS;

	dest->reading = reading;
	dest->max_backlog = dest->max_backlog ?: DEFAULT_MAX_BACKLOG;
	if (reading->push.url) {
		dest->push = push_open(&reading->push, &status);
		if (!dest->push)
			return status;
	}
	plan_windows(dest, ring_size, opts);
	if (!reading->path)
		return EXIT_SUCCESS;

	dest->backlog = backlog_new(&output, &dest->stream);
	if (reading->rotate && dest->stream)
		die_usage("--switch-output makes files, and %s is not one", reading->path);
	return dest->backlog ? EXIT_SUCCESS : EXIT_FAILURE;
}

int destination_open(struct destination *dest)
{
	if (dest->trigger.opts.min_ns)
		log_info("dumping after waits of %s or more, at most once in %s",
			 TEXT_TIME(dest->trigger.opts.min_ns), TEXT_TIME(dest->trigger.spacing_ns));
	if (!dest->backlog || (dest->reading->overwrite && !dest->stream))
		return 0;
	return backlog_open(dest->backlog);
}

static const char *name_of(const struct destination *dest)
{
	return file_display_name(dest->reading->path);
}

static void end_gap(struct destination *dest)
{
	if (dest->dropping)
		dest->dropped_ns += now_ns() - dest->written_at;
	dest->dropping = false;
}

/*
 * A window's records refer to its earlier ones. So once some are dropped the rest are of no use,
 * and writing can resume only with a new window.
 */
int destination_write(struct destination *dest, const void *data, size_t size)
{
	struct backlog_state state;
	bool has_room;

	/* Not earlier: "start -o" and the resolver both fork, which is safest with no threads. */
	if (dest->backlog)
		backlog_start(dest->backlog, dest->quiet);
	if (!dest->backlog || dest->reading->overwrite)
		return 0;
	state = backlog_state(dest->backlog);
	if (state.failed)
		return -1;

	has_room = state.bytes <= dest->max_backlog / 2;
	if (!dest->window_begun && has_room)
		end_gap(dest);
	dest->window_begun = true;
	if (!dest->dropping && state.bytes > dest->max_backlog) {
		log_warning("%s waits to be written to %s. More is dropped until that catches up",
			    TEXT_SIZE(state.bytes), name_of(dest));
		dest->dropping = true;
	}
	if (dest->dropping)
		return has_room ? RECORDER_END_WINDOW : 0;

	backlog_add(dest->backlog, job_write(data, size));
	/* The first comes before anything is read: a failure now costs a named capture nothing. */
	if (!dest->written_at)
		backlog_settle(dest->backlog);
	dest->written_at = now_ns();
	dest->window_written = true;
	return backlog_state(dest->backlog).failed ? -1 : 0;
}

char *destination_describe_gap(const struct destination *dest)
{
	if (!dest->dropping)
		return NULL;
	return xasprintf(
		"about %s of the recording was dropped, because %s was full or too slow: choose another place with -o",
		TEXT_TIME(now_ns() - dest->written_at), name_of(dest));
}

static uint64_t end_of(const struct window *window)
{
	uint64_t start = window->header->window_start;

	return window->checkpoint ? MAX(window->checkpoint->time, start) : start;
}

static uint64_t length_of(const struct window *window)
{
	return end_of(window) - window->header->window_start;
}

static void push_copy(struct destination *dest, const struct window *window)
{
	int fd = fcntl(window->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		log_warning("a window cannot be sent: %m");
	else
		push_window(dest->push, fd);
}

/* Without --switch-output FILE is the latest dump, and those of signals and waits are also stamped. */
static void dump(struct destination *dest, const struct window *window)
{
	bool rotates = dest->reading->rotate, last = window->last;
	bool stamped = rotates || !last || dest->trigger.reason;
	unsigned int where = (stamped ? DUMP_STAMPED : 0) | (rotates ? 0 : DUMP_LATEST);
	char *reason;

	if (!last && backlog_state(dest->backlog).dumps >= MAX_WAITING_DUMPS) {
		if (!dest->dump_postponed)
			log_warning("%d dumps wait to be written to %s, so the next is postponed",
				    MAX_WAITING_DUMPS, name_of(dest));
		dest->dump_postponed = true;
		return;
	}
	dest->dump_postponed = false;
	reason = trigger_take_reason(&dest->trigger, end_of(window));
	backlog_add(dest->backlog, job_dump(&dest->flight, dest->stream ? 0 : where, reason));
	free(reason);
	/* These are read together, so no time may be in two of them. */
	if (dest->stream || rotates)
		flight_clear(&dest->flight);
}

int destination_take(struct destination *dest, const struct window *window)
{
	/* Before the push, which shares the descriptor's position. */
	if (dest->trigger.opts.min_ns && window->checkpoint)
		trigger_scan(&dest->trigger, window->fd);
	if (dest->push && window->checkpoint)
		push_copy(dest, window);

	if (dest->reading->overwrite) {
		flight_add(&dest->flight, window->fd, window->size, length_of(window));
		if (window->requested || window->last || dest->dump_postponed ||
		    trigger_is_due(&dest->trigger, end_of(window)))
			dump(dest, window);
	}
	if (window->fd >= 0)
		close(window->fd);

	if (dest->reading->rotate && dest->window_written)
		backlog_add(dest->backlog, job_rotate(length_of(window)));
	dest->window_begun = false;
	dest->window_written = false;
	return dest->backlog && backlog_state(dest->backlog).failed ? -1 : 0;
}

int destination_close(struct destination *dest)
{
	struct backlog_state state = { 0 };
	int ret;

	if (dest->backlog)
		state = backlog_state(dest->backlog);
	ret = state.failed ? -1 : 0;
	end_gap(dest);
	if (dest->dropped_ns)
		ret = log_error(
			"about %s of the recording did not reach %s, which was full or too slow",
			TEXT_TIME(dest->dropped_ns), name_of(dest));
	else if (state.incomplete && !state.failed)
		ret = log_error("some of the recording did not reach %s: see the errors above",
				name_of(dest));
	backlog_free(dest->backlog);
	flight_clear(&dest->flight);
	trigger_free(&dest->trigger);
	return push_close(dest->push) ?: ret;
}
