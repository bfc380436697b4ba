// SPDX-License-Identifier: GPL-2.0-only
/* From a file, through the cooker, into a profile. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/builder.h"
#include "record/cook.h"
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
static int pump(struct builder *b, int fd, struct cook *cook, struct kprof_error *err)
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
		/* A header makes the cooker forget the names that it still owes. */
		if (rec->type == KPROF_RECORD_HEADER && count)
			refused = cook_flush(cook, true);
		refused = refused ?: cook_feed(cook, rec);
		if (refused)
			break;
		if (!(++count % RECORDS_PER_UPDATE))
			show_progress(b->file, kprof_input_position(in), st.st_size);
	}
	kprof_input_close(in);

	if (!refused && count > RECORDS_PER_UPDATE)
		progress_show("reading %s: naming functions", b->file);
	refused = refused ?: cook_flush(cook, true);
	if (refused)
		return builder_fail(err, -refused, "the recording is damaged: %s",
				    b->fault ?: strerror(-refused));
	return ret;
}

int profile_load(struct profile *p, int fd, const char *name, struct kprof_error *err)
{
	struct builder *b = builder_of(p);
	struct cook_options options = {
		.device = -1,
		.debug_dirs = p->view->debug_dirs,
		.lines = p->view->lines,
		.sink = profile_feed,
		.ctx = p,
	};
	struct cook *cook = cook_new(&options);
	struct kprof_error cause;
	int ret;

	stream_end(b);
	b->file = builder_string(b, name);
	b->fault = NULL;
	if (!p->nr_files++)
		p->name = b->file;

	ret = pump(b, fd, cook, &cause);
	cook_free(cook);
	if (ret && b->stream.open && (cause.code == EPIPE || cause.code == EBADMSG)) {
		builder_note(b, true, "%s: %s. All that precedes the fault is shown.", name,
			     cause.text);
		b->file_cut = true;
		p->cut = true;
		ret = 0;
	}
	stream_end(b);
	b->file_cut = false;
	return ret ? builder_fail(err, cause.code, "%s: %s", name, cause.text) : 0;
}
