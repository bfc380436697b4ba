// SPDX-License-Identifier: GPL-2.0-only
#include "lib/internal.h"
#include "sink/job.h"
#include "util/log.h"
#include "util/text.h"

/* A quiet reader's messages pile up in /run until it is stopped. */
#define MAX_QUIET_REASONS 100
#define MAX_NOTE	  2048

static struct job *job_new(enum job_kind kind, size_t size)
{
	struct job *job = xcalloc(1, sizeof(*job) + size);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	job->kind = kind;
	job->time = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
	job->size = size;
	return job;
}

struct job *job_write(const void *data, size_t size)
{
	struct job *job = job_new(JOB_WRITE, size);

	memcpy(job->data, data, size);
	return job;
}

struct job *job_rotate(uint64_t ns)
{
	struct job *job = job_new(JOB_ROTATE, 0);

	job->ns = ns;
	return job;
}

static int extend_dump(void *dump, const void *frame, size_t size)
{
	flight_extend(dump, frame, size);
	return 0;
}

/* Whoever finds the file may not have the recorder's messages. */
static void note_reason(struct flight *dump, const char *reason)
{
	struct kprof_output *out = kprof_output_open_fn(extend_dump, dump, NULL);
	struct {
		struct kprof_note note;
		char text[MAX_NOTE];
	} whole = { .note = { .rec = { KPROF_RECORD_NOTE, KPROF_NOTE_INFO },
			      .text_offset = sizeof(whole.note) } };

	snprintf(whole.text, sizeof(whole.text), "This was dumped because %s.", reason);
	whole.note.rec.size = ALIGN8(sizeof(whole.note) + strlen(whole.text) + 1);
	if (!out || kprof_output_write(out, &whole.note.rec, NULL) || kprof_output_close(out, NULL))
		die("out of memory");
}

struct job *job_dump(const struct flight *flight, unsigned int where, const char *reason)
{
	struct job *job = job_new(JOB_DUMP, reason ? strlen(reason) + 1 : 0);

	job->dump = flight_snapshot(flight);
	job->where = where;
	if (reason) {
		memcpy(job->data, reason, job->size);
		note_reason(&job->dump, reason);
	}
	return job;
}

void job_free(struct job *job)
{
	flight_clear(&job->dump);
	free(job);
}

static int request(struct job_context *context, const struct job *job, enum disk_op op)
{
	return disk_call(&context->disk, (struct disk_request){ .op = op, .time = job->time });
}

static int write_some(struct job_context *context, struct job *job, const void *data, size_t size)
{
	int ret = disk_call(&context->disk,
			    (struct disk_request){ .op = DISK_WRITE, .data = data, .size = size });

	job->done += context->disk.reply.written;
	context->file_size += context->disk.reply.written;
	return ret;
}

static void announce(struct job_context *context, const char *suffix, uint64_t ns, uint64_t bytes,
		     const char *reason)
{
	context->nr_files++;
	if (!context->quiet || (reason && context->nr_files <= MAX_QUIET_REASONS))
		log_info("wrote %s%s: %s, %s%s%s", context->disk.name, suffix, TEXT_TIME(ns),
			 TEXT_SIZE(bytes), reason ? ", because " : "", reason ?: "");
}

static int run_write(struct job_context *context, struct job *job)
{
	if (context->skipping)
		return 0;
	context->open = context->open || !request(context, job, DISK_OPEN);
	job->retry_any_error = !context->open;
	if (!context->open)
		return -1;
	while (job->done < job->size)
		if (write_some(context, job, job->data + job->done,
			       MIN(job->size - job->done, DISK_MAX_WRITE)))
			return -1;
	return 0;
}

static int run_rotation(struct job_context *context, struct job *job)
{
	if (context->open)
		job->file_size = context->file_size;
	context->file_size = 0;
	context->open = false;
	context->skipping = false;

	/* If the disk takes no data, empty files must not push the good ones out of the series. */
	if (!job->file_size)
		return request(context, job, DISK_DISCARD);
	if (request(context, job, DISK_STAMP))
		return -1;
	announce(context, context->disk.reply.suffix, job->ns, job->file_size, NULL);
	return 0;
}

static int write_dump(struct job_context *context, struct job *job)
{
	char buffer[DISK_MAX_WRITE];

	while (job->done < job->dump.bytes) {
		size_t got = flight_read(&job->dump, buffer, sizeof(buffer), job->done);

		if (write_some(context, job, buffer, got))
			return -1;
	}
	return 0;
}

/* The file appears whole. After a failure nothing is left of it, and the last dump is intact. */
static int dump_to_file(struct job_context *context, struct job *job, enum disk_op naming)
{
	struct kprof_error cause;

	job->done = 0;
	job->retry_any_error = true;
	if (!request(context, job, DISK_OPEN_DUMP) && !write_dump(context, job) &&
	    !request(context, job, naming))
		return 0;
	cause = context->disk.reply.err;
	request(context, job, DISK_DISCARD);
	context->disk.reply.err = cause;
	return -1;
}

static int run_dump(struct job_context *context, struct job *job)
{
	if (!job->where && write_dump(context, job))
		return -1;
	if (job->where & DUMP_STAMPED) {
		if (dump_to_file(context, job, DISK_STAMP))
			return -1;
		job->where &= ~DUMP_STAMPED;
		strcpy(job->suffix, context->disk.reply.suffix);
	}
	if (job->where & DUMP_LATEST && dump_to_file(context, job, DISK_REPLACE))
		return -1;
	announce(context, job->suffix, job->dump.ns, job->dump.bytes, job->size ? job->data : NULL);
	return 0;
}

int job_run(struct job_context *context, struct job *job)
{
	if (job->kind == JOB_WRITE)
		return run_write(context, job);
	return job->kind == JOB_ROTATE ? run_rotation(context, job) : run_dump(context, job);
}
