// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/load.h"
#include "resolve/resolver.h"
#include "util/log.h"
#include "util/text.h"

#define RECORDS_PER_UPDATE 4096

static void show_progress(const char *name, uint64_t position, uint64_t size)
{
	if (size)
		progress_show("reading %s: %.0f%%", name, 100.0 * position / size);
	else
		progress_show("reading %s: %s", name, TEXT_SIZE(position));
}

/* Returns 0 at the end of the input, or -1. */
static int pump(const char *name, int fd, struct resolver *resolver, struct kprof_error *err)
{
	struct kprof_input *in = kprof_input_open(fd, err);
	const struct kprof_record *rec;
	uint64_t count = 0;
	int ret, refused = 0;
	struct stat st;

	if (!in)
		return -1;
	if (fstat(fd, &st) || !S_ISREG(st.st_mode))
		st.st_size = 0;

	while ((ret = kprof_input_next(in, &rec, err)) > 0) {
		/* A header makes the resolver forget the names that it still owes. */
		if (rec->type == KPROF_RECORD_HEADER && count)
			refused = resolver_flush(resolver, true);
		refused = refused ?: resolver_feed(resolver, rec);
		if (refused)
			break;
		if (!(++count % RECORDS_PER_UPDATE))
			show_progress(name, kprof_input_position(in), st.st_size);
	}
	/* If the cause is damage in a long zstd frame, what was loaded may be wrong too. */
	while (refused && ret > 0)
		ret = kprof_input_next(in, &rec, err);
	kprof_input_close(in);
	if (ret < 0 && err->code == ENOTRECOVERABLE)
		return -1;

	if (!refused && count > RECORDS_PER_UPDATE)
		progress_show("reading %s: naming functions", name);
	refused = refused ?: resolver_flush(resolver, true);
	if (!refused)
		return ret;
	err->code = -refused;
	snprintf(err->text, sizeof(err->text), "the recording is damaged: %s", strerror(-refused));
	return -1;
}

static int load(struct profile *p, int fd, const char *name, bool is_window,
		struct kprof_error *err)
{
	struct resolver_options options = {
		.device = -1,
		.debug_dirs = p->view->debug_dirs,
		.lines = p->view->lines,
		.no_runtimes = p->view->no_runtimes,
		.sink = profile_feed,
		.ctx = p,
		.live = is_window,
		.no_server = is_window,
	};
	struct resolver *resolver = resolver_new(&options);
	struct kprof_error cause;
	int ret;

	profile_begin_file(p, name);
	ret = pump(name, fd, resolver, &cause);
	resolver_free(resolver);
	return profile_end_file(p, ret ? &cause : NULL, err);
}

int profile_load(struct profile *p, int fd, const char *name, struct kprof_error *err)
{
	return load(p, fd, name, false, err);
}

int profile_load_window(struct profile *p, int fd, const char *name, struct kprof_error *err)
{
	return load(p, fd, name, true, err);
}

/* Traces count too, since a file that was cut has no last checkpoint. Returns 0 for no time. */
static uint64_t time_of(const struct kprof_record *rec)
{
	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		return ((const struct kprof_header *)rec)->window_start;
	case KPROF_RECORD_CHECKPOINT:
		return ((const struct kprof_checkpoint *)rec)->time;
	case KPROF_RECORD_SAMPLE:
	case KPROF_RECORD_WAIT:
		return ((const struct kprof_trace *)rec)->time;
	case KPROF_RECORD_RESOLVED_SAMPLE:
	case KPROF_RECORD_RESOLVED_WAIT:
		return ((const struct kprof_site *)rec)->time;
	default:
		return 0;
	}
}

void recording_span(int fd, uint64_t *first, uint64_t *last)
{
	off_t position = lseek(fd, 0, SEEK_CUR);
	struct kprof_input *in = kprof_input_open(fd, NULL);
	const struct kprof_record *rec;
	uint64_t to_realtime = 0;

	while (in && kprof_input_next(in, &rec, NULL) > 0) {
		uint64_t time = time_of(rec);

		if (rec->type == KPROF_RECORD_HEADER) {
			to_realtime = ((const struct kprof_header *)rec)->realtime_offset;
			*first = MIN(*first, time + to_realtime);
		}
		if (time)
			*last = MAX(*last, time + to_realtime);
	}
	kprof_input_close(in);
	lseek(fd, position, SEEK_SET);
}
