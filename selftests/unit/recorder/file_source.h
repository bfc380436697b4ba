/* SPDX-License-Identifier: GPL-2.0-only */
/* A record source that plays a raw recording, such as a copy of /dev/kprof, as a live capture. */
#ifndef FILE_SOURCE_H
#define FILE_SOURCE_H

#include "recorder/source.h"
#include "util/util.h"

struct playback {
	/* Each record comes when its time has, as if the capture had started this long ago. */
	int64_t skip_ns;
	bool at_once; /* or all come in the first read */
	/* What a time namespace adds to CLOCK_MONOTONIC. Like the module, we leave it out. */
	int64_t clock_offset;
};

struct source *file_source_open(const char *path, const struct playback *playback);

#endif /* FILE_SOURCE_H */
