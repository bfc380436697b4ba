// SPDX-License-Identifier: GPL-2.0-only
/* The files that report, diff and why read and write. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/load.h"
#include "cmd/view.h"
#include "util/log.h"

/* Returns a descriptor of the caller's, or -1. */
static int open_input(const char *path)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) :
				     fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return log_error("cannot open %s: %m%s", path,
				 errno == ENOENT ?
					 "; name a recording, or make one with 'profctl record'" :
				 errno == EACCES ? "; a recording is private to whoever made it" :
						   "");
	if (!isatty(fd))
		return fd;
	close(fd);
	return log_error("%s is a terminal: name a recording, or pipe one in", path);
}

/* Takes over the pipe. Returns a memfd, or -1. */
static int copy_pipe(int pipe, const char *path)
{
	int fd = memfd_create("kprof-input", MFD_CLOEXEC);
	char buffer[1 << 16];
	ssize_t got;

	do {
		got = read(pipe, buffer, sizeof(buffer));
	} while (got > 0 && write(fd, buffer, got) == got);
	if (got || lseek(fd, 0, SEEK_SET)) {
		log_error("cannot read %s into memory: %m", path);
		close(fd);
		fd = -1;
	}
	close(pipe);
	return fd;
}

int request_keep_pipes(struct request *req)
{
	while (req->copies.n < req->files.n) {
		const char *path = req->files.v[req->copies.n];
		int fd = open_input(path);

		if (fd < 0)
			return -1;
		if (strcmp(path, "-") && !lseek(fd, 0, SEEK_CUR)) {
			close(fd);
			array_add(&req->copies, -1);
			continue;
		}
		fd = copy_pipe(fd, path);
		if (fd < 0)
			return -1;
		array_add(&req->copies, fd);
	}
	return 0;
}

static int open_file(const struct request *req, size_t index)
{
	int fd;

	if (index >= req->copies.n || req->copies.v[index] < 0)
		return open_input(req->files.v[index]);
	lseek(req->copies.v[index], 0, SEEK_SET);
	fd = fcntl(req->copies.v[index], F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? log_error("cannot read %s again: %m", req->files.v[index]) : fd;
}

static int load_file(struct profile *p, const struct request *req, size_t index)
{
	const char *path = req->files.v[index];
	int fd = open_file(req, index), ret;
	struct kprof_error err;

	if (fd < 0)
		return -1;
	ret = profile_load(p, fd, strcmp(path, "-") ? path : "standard input", &err);
	close(fd);
	return ret ? log_error("%s", err.text) : 0;
}

/* Which day a clock time means depends on when the recordings end, so they are read twice. */
static int place_clock_times(struct request *req, size_t first_file, size_t count)
{
	struct profile_view *view = &req->view;
	uint64_t first = UINT64_MAX, last = 0;
	unsigned int times;

	if (request_keep_pipes(req))
		return -1;
	for (size_t i = first_file; i < first_file + count; i++) {
		int fd = open_file(req, i);

		if (fd < 0)
			return -1;
		recording_span(fd, &first, &last);
		close(fd);
	}
	times = daytime_place(&req->clock_times, first, last, &view->from, &view->to);
	if (times > 1)
		log_warning(
			"--time occurs %u times in the recording, and this is the first, at %s: add a date or a zone to choose another",
			times, TEXT_DATE_CLOCK(view->from ?: view->to));
	return 0;
}

struct profile *request_load(struct request *req, size_t first, size_t count)
{
	int ret = req->view.clock ? place_clock_times(req, first, count) : 0;

	return ret ? NULL : request_load_view(req, &req->view, first, count);
}

struct profile *request_load_view(struct request *req, const struct profile_view *view,
				  size_t first, size_t count)
{
	struct profile *p = profile_new(view);
	struct kprof_error err;
	int ret = 0;

	for (size_t i = first; i < first + count && !ret; i++)
		ret = load_file(p, req, i);
	if (!ret && !profile_finish(p, &err))
		return p;
	if (!ret)
		log_error("%s", err.text);
	profile_free(p);
	return NULL;
}

/* In record, -o names the recording. Someone who repeats that with report must not lose it. */
static bool is_recording(const char *path)
{
	const struct kprof_record *rec;
	struct kprof_error err = { 0 };
	struct kprof_input *in;
	struct stat st;
	bool found;
	int fd;

	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	in = kprof_input_open(fd, &err);
	found = in && (kprof_input_next(in, &rec, &err) > 0 || err.code == EPROTONOSUPPORT);
	kprof_input_close(in);
	close(fd);
	return found;
}

static FILE *open_output(const struct request *req)
{
	FILE *out;

	if (!req->output && req->format->binary && isatty(STDOUT_FILENO)) {
		log_error("the %s format is not text: write it to a file with -o",
			  req->format->name);
		return NULL;
	}
	if (!req->output)
		return stdout;
	if (is_recording(req->output)) {
		log_error(
			"%s is a recording, and -o would replace it: give the report another name",
			req->output);
		return NULL;
	}
	out = fopen(req->output, "we");
	if (!out)
		log_error("cannot create %s: %m", req->output);
	return out;
}

static bool shares_stderr(FILE *out)
{
	struct stat ours, errors;

	return !fstat(fileno(out), &ours) && !fstat(STDERR_FILENO, &errors) &&
	       ours.st_dev == errors.st_dev && ours.st_ino == errors.st_ino;
}

static void repeat_warnings(const struct profile *p, const char *label)
{
	for (size_t i = 0; i < p->nr_notes; i++)
		if (p->notes[i].warning)
			log_warning("%s%s", label, p->notes[i].text);
}

int request_write(const struct request *req, const struct profile *before,
		  const struct profile *after)
{
	FILE *out = open_output(req);
	int failed;

	if (!out)
		return EXIT_FAILURE;
	progress_clear();
	if (!req->format->shows_notes || !shares_stderr(out)) {
		if (before)
			repeat_warnings(before, "before: ");
		repeat_warnings(after, before ? "after: " : "");
	}

	failed = before ? req->format->diff(out, before, after, &req->options) :
			  req->format->write(out, after, &req->options);
	failed |= ferror(out);
	failed |= out == stdout ? fflush(out) : fclose(out);
	if (failed)
		log_error("cannot write to %s: %m", req->output ?: "standard output");
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
