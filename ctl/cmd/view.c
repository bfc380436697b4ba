// SPDX-License-Identifier: GPL-2.0-only
/* The files that report and diff read and write. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/load.h"
#include "cmd/view.h"
#include "util/log.h"

static int load_file(struct profile *p, const char *path)
{
	bool piped = !strcmp(path, "-");
	int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	struct kprof_error err;
	int ret;

	if (fd < 0)
		return log_error("cannot open %s: %m%s", path,
				 errno == ENOENT ?
					 "; name a recording, or make one with 'profctl record'" :
				 errno == EACCES ? "; a recording is private to whoever made it" :
						   "");
	if (isatty(fd))
		ret = log_error("%s is a terminal: name a recording, or pipe one in", path);
	else if (profile_load(p, fd, piped ? "standard input" : path, &err))
		ret = log_error("%s", err.text);
	else
		ret = 0;
	if (!piped)
		close(fd);
	return ret;
}

struct profile *request_load(const struct request *req, size_t first, size_t count)
{
	struct profile *p = profile_new(&req->view);
	struct kprof_error err;

	for (size_t i = first; i < first + count; i++)
		if (load_file(p, req->files.v[i]))
			goto fail;
	if (!profile_finish(p, &err))
		return p;
	log_error("%s", err.text);
fail:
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
