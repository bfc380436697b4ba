/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the READER options send windows: a file, a series of files, memory, a server. */
#ifndef SINK_DESTINATION_H
#define SINK_DESTINATION_H

#include "sink/flight.h"
#include "sink/reading.h"
#include "recorder/recorder.h"

struct destination {
	const struct reading *reading;
	bool quiet; /* says nothing of each file in a series */
	struct push *push;
	int fd; /* of reading->path, or -1 */
	struct flight flight;

	ARRAY(char *) series; /* the stamped files that --switch-max-files has yet to remove */
	size_t nr_files;
};

/*
 * Checks what can be checked before a capture starts, and sets the length of windows in
 * opts. ring_size is what --buffer-size asked for, or 0. Returns 0, or an exit status.
 */
int destination_init(struct destination *dest, const struct reading *reading, uint32_t ring_size,
		     struct recorder_options *opts);

/* The rest return -1 after printing an error. */

/* Makes the file, and keeps the one before as FILE.old. */
int destination_open(struct destination *dest);

/* Whether windows go straight to a file: then this is the recorder's open_window. */
bool destination_is_direct(const struct destination *dest);
int destination_open_window(struct destination *dest);

int destination_take(struct destination *dest, const struct window *window);

/* Waits a little for the server, and frees everything. */
int destination_close(struct destination *dest);

#endif /* SINK_DESTINATION_H */
