/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sends each window where the READER options say: to a file, a series of files, the flight
 * recorder, a server. None of them makes the recorder wait.
 */
#ifndef SINK_DESTINATION_H
#define SINK_DESTINATION_H

#include "recorder/recorder.h"
#include "sink/backlog.h"
#include "sink/reading.h"

struct destination {
	/* The caller may set these two, from all zeros. */
	bool quiet; /* does not announce each file */
	uint64_t max_backlog; /* bytes that may wait for the output; 0 for the default */

	const struct reading *reading;
	struct push *push;
	struct backlog *backlog; /* NULL if no file is written */
	bool stream; /* the path is "-", a FIFO or a device */

	struct flight flight;
	struct trigger trigger;
	bool dump_postponed;

	bool window_begun, window_written; /* of the open window: offered data, and took some */
	uint64_t written_at; /* when the backlog last took data */
	bool dropping; /* it was full, and takes none until a new window begins */
	uint64_t dropped_ns;
};

/*
 * Checks what can be checked before a capture starts, and sets up the windows in opts.
 * ring_size is what --buffer-size asked for, or 0. Returns 0, or an exit status.
 */
int destination_init(struct destination *dest, const struct reading *reading, uint32_t ring_size,
		     struct recorder_options *opts);

/* The rest return -1 after printing an error. */

/* Creates the file, and keeps the one before as FILE.old. The caller may still fork. */
int destination_open(struct destination *dest);

/* The recorder's on_data and on_window. The first write starts the output thread. */
int destination_write(struct destination *dest, const void *data, size_t size);
int destination_take(struct destination *dest, const struct window *window);
/* After a window: a warning for the next to carry if data is being dropped, or NULL. Allocated. */
char *destination_describe_gap(const struct destination *dest);

/* Waits a little for the server, and frees everything. Fails if anything was given up. */
int destination_close(struct destination *dest);

#endif /* SINK_DESTINATION_H */
