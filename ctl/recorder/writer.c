// SPDX-License-Identifier: GPL-2.0-only
/* The recorder's resolving thread: turns the queue's records into windows. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cgroup/throttle.h"
#include "lib/internal.h"
#include "recorder/internal.h"
#include "recorder/pods.h"
#include "recorder/raw.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/cpu_time.h"
#include "util/log.h"
#include "util/parse.h"

#define POLL_NS	      (200 * NSEC_PER_MSEC)
#define FLUSH_NS      NSEC_PER_SEC
#define MAX_TEXT      4096
#define TYPICAL_RATIO 3 /* of compression */

struct writer {
	struct recorder *recorder;
	struct raw raw;
	struct pod_writer pods;
	const char *pod_trouble; /* the last that was printed */
	struct recorder_totals totals;
	uint64_t poll_due, flush_due;
	struct kprof_checkpoint last_checkpoint;
	uint64_t cpu_seen, cpu_charged; /* of cpu_time_sum(); a delay's part is not charged */

	/* The open window. */
	uint64_t number;
	int fd; /* its memfd, or -1 */
	struct kprof_output *out;
	struct kprof_header header;
	uint64_t bytes_before;
	uint64_t unflushed; /* bytes, before compression */
};

static int put(void *ctx, const struct kprof_record *rec);

struct writer *writer_new(struct recorder *recorder)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));

	writer->recorder = recorder;
	writer->pods = (struct pod_writer){ .put = put, .ctx = writer };
	writer->fd = -1;
	return writer;
}

/* What the functions below return once they have printed an error. */
#define REPORTED (-ECANCELED)

static int write_failed(const struct kprof_error *err)
{
	if (err->code != ECANCELED)
		log_error("cannot keep a window in memory: %s", strerror(err->code));
	return REPORTED;
}

static void end_window_soon(struct writer *writer)
{
	writer->recorder->window_to_end = writer->number;
	recorder_wake(writer->recorder);
}

static int on_frame(void *ctx, const void *frame, size_t size)
{
	struct writer *writer = ctx;
	const struct recorder_options *opts = &writer->recorder->opts;
	int ret = opts->on_data ? opts->on_data(opts->ctx, frame, size) : 0;

	if (ret < 0)
		return ECANCELED;
	if (ret == RECORDER_END_WINDOW)
		end_window_soon(writer);
	for (size_t done = 0; writer->fd >= 0 && done < size;) {
		ssize_t written = write(writer->fd, (const char *)frame + done, size - done);

		if (written < 0)
			return errno;
		done += written;
	}
	return 0;
}

static int name_if_pod(struct writer *writer, const struct kprof_record *rec)
{
	uint32_t offset = 0;

	if (rec->type == KPROF_RECORD_CGROUP)
		offset = ((const struct kprof_cgroup *)rec)->path_offset;
	else if (rec->type == KPROF_RECORD_THROTTLE)
		offset = ((const struct kprof_throttle *)rec)->path_offset;
	return offset ? pod_writer_see(&writer->pods, (const char *)rec + offset) : 0;
}

static int put(void *ctx, const struct kprof_record *rec)
{
	struct writer *writer = ctx;
	int ret = name_if_pod(writer, rec);
	struct kprof_error err;

	if (ret)
		return ret;
	writer->unflushed += rec->size;
	return kprof_output_write(writer->out, rec, &err) ? write_failed(&err) : 0;
}

static int flush(struct writer *writer)
{
	struct kprof_error err;

	writer->unflushed = 0;
	return kprof_output_flush(writer->out, &err) ? write_failed(&err) : 0;
}

/* Writes a record of fixed_size bytes, and a string right after it. */
static int put_with_text(struct writer *writer, struct kprof_record *rec, size_t fixed_size,
			 const char *text)
{
	size_t length = strnlen(text, MAX_TEXT);
	char *whole;
	int ret;

	rec->size = ALIGN8(fixed_size + length + 1);
	whole = xcalloc(1, rec->size);
	memcpy(mempcpy(whole, rec, fixed_size), text, length);
	ret = put(writer, (void *)whole);
	free(whole);
	return ret;
}

static int put_throttle(void *writer, const char *path, const struct throttle_figures *gain)
{
	struct kprof_throttle throttle = {
		.rec.type = KPROF_RECORD_THROTTLE,
		.throttled_ns = gain->ns,
		.nr_throttled = gain->times,
		.path_offset = sizeof(throttle),
	};

	memcpy(throttle.counters, gain->counters, sizeof(throttle.counters));
	return put_with_text(writer, &throttle.rec, sizeof(throttle), path);
}

static int put_text(struct writer *writer, uint16_t flags, const char *text)
{
	struct kprof_note note = { { .type = KPROF_RECORD_NOTE, .flags = flags },
				   .text_offset = sizeof(note) };

	return put_with_text(writer, &note.rec, sizeof(note), text);
}

static int put_warnings(struct writer *writer)
{
	struct recorder *recorder = writer->recorder;
	__typeof__(recorder->warnings) taken;
	int ret = 0;

	pthread_mutex_lock(&recorder->totals_lock);
	taken = recorder->warnings;
	memset(&recorder->warnings, 0, sizeof(taken));
	pthread_mutex_unlock(&recorder->totals_lock);
	for (size_t i = 0; i < taken.n; i++) {
		ret = ret ?: put_text(writer, 0, taken.v[i]);
		free(taken.v[i]);
	}
	array_free(&taken);
	return ret;
}

static int put_last_pods(struct writer *writer)
{
	const char *trouble;
	int ret = pod_writer_end_window(&writer->pods, &trouble);

	if (ret || !trouble)
		return ret;
	/* The one caller that does not wait for debug files has a screen. */
	if (trouble != writer->pod_trouble && !writer->recorder->opts.no_debug_wait)
		log_info("note: %s", trouble);
	writer->pod_trouble = trouble;
	return put_text(writer, KPROF_NOTE_INFO, trouble);
}

static int put_note(struct writer *writer)
{
	char *text = writer->recorder->note;
	int ret = text ? put_text(writer, 0, text) : 0;

	free(text);
	writer->recorder->note = NULL;
	return ret;
}

int writer_take_resolved(void *writer, const struct kprof_record *rec)
{
	/* We write these ourselves, at the start and the end of each window. */
	if (rec->type == KPROF_RECORD_HEADER || rec->type == KPROF_RECORD_CHECKPOINT)
		return 0;
	return put(writer, rec);
}

static int open_window(struct writer *writer)
{
	struct kprof_error err;

	if (!writer->recorder->opts.no_memfd) {
		writer->fd = memfd_create("kprof-window", MFD_CLOEXEC);
		if (writer->fd < 0) {
			log_error("cannot make a file in memory: %m");
			return REPORTED;
		}
	}
	writer->out = kprof_output_open_fn(on_frame, writer, &err);
	return writer->out ? 0 : write_failed(&err);
}

static int begin_window(struct writer *writer)
{
	const struct recorder_options *opts = &writer->recorder->opts;
	struct kprof_info info = {
		.rec.type = KPROF_RECORD_INFO,
		.version = KPROF_RECORDING_VERSION,
		.command_offset = sizeof(info),
	};
	int ret;

	writer->number++;
	ret = open_window(writer) ?: put(writer, &writer->header.rec);
	ret = ret ?: put_with_text(writer, &info.rec, sizeof(info), opts->command ?: "");
	ret = ret ?: put_note(writer);
	/* Flush the header at once, so that the file can be read even if we are killed. */
	return ret ?: flush(writer) ?: raw_repeat(&writer->raw, put, writer);
}

static void publish_totals(struct writer *writer)
{
	struct recorder *recorder = writer->recorder;

	writer->totals.bytes = writer->bytes_before + kprof_output_position(writer->out);
	pthread_mutex_lock(&recorder->totals_lock);
	recorder->totals = writer->totals;
	pthread_mutex_unlock(&recorder->totals_lock);
}

/* Tells the module what we cost, for --max-overhead and status. */
static void charge_cpu_time(struct writer *writer)
{
	const struct source *source = writer->recorder->source;
	__u64 ns = cpu_time_sum() - writer->cpu_seen;

	writer->cpu_seen += ns;
	if (source->reader && host_now_ns() >= writer->header.start &&
	    !ioctl(source->fd, KPROF_IOC_CHARGE, &ns))
		writer->cpu_charged += ns;
}

static int end_window(struct writer *writer, struct kprof_checkpoint *checkpoint, bool last)
{
	struct recorder *recorder = writer->recorder;
	struct window window = {
		.fd = writer->fd,
		.last = last,
		.requested = checkpoint && checkpoint->rec.flags & MARK_REQUESTED,
		.header = &writer->header,
		.checkpoint = checkpoint,
	};
	int ret = throttle_collect(recorder->throttle, put_throttle, writer);

	if (!ret && recorder->resolver)
		ret = window.last ? resolver_finish(recorder->resolver) :
				    resolver_flush(recorder->resolver, true);
	ret = ret ?: put_last_pods(writer) ?: put_warnings(writer);
	if (!ret && checkpoint) {
		/* Naming what came before a checkpoint goes on after the module has made it. */
		charge_cpu_time(writer);
		checkpoint->stats.reader_ns = MAX(checkpoint->stats.reader_ns, writer->cpu_charged);
		checkpoint->rec.flags &= ~(MARK_REQUESTED | MARK_LAST);
		ret = put(writer, &checkpoint->rec);
	}
	ret = ret ?: flush(writer);
	if (ret)
		return ret;

	publish_totals(writer);
	window.size = kprof_output_position(writer->out);
	writer->bytes_before += window.size;
	kprof_output_close(writer->out, NULL);
	writer->out = NULL;
	writer->fd = -1;
	if (window.fd >= 0)
		lseek(window.fd, 0, SEEK_SET);
	return recorder->opts.on_window(recorder->opts.ctx, &window) ? REPORTED : 0;
}

static int take_checkpoint(struct writer *writer, struct kprof_checkpoint *checkpoint)
{
	int ret;

	/* Records that were read after the last one have no next window, so it is written last. */
	if (checkpoint->rec.flags & MARK_LAST) {
		writer->last_checkpoint = *checkpoint;
		writer->last_checkpoint.rec.size = sizeof(*checkpoint);
		return 0;
	}
	ret = end_window(writer, checkpoint, false);
	if (ret)
		return ret;
	if (writer->recorder->resolver)
		resolver_restart(writer->recorder->resolver);
	writer->header.window_start = checkpoint->time;
	return begin_window(writer);
}

static void add_to_totals(struct writer *writer, const struct kprof_record *rec)
{
	const struct kprof_cgroup *cgroup = (const void *)rec;
	const struct kprof_thread *thread = (const void *)rec;
	const struct kprof_lost *lost = (const void *)rec;

	switch (rec->type) {
	case KPROF_RECORD_SAMPLE:
		writer->totals.samples++;
		break;
	case KPROF_RECORD_WAIT:
		writer->totals.waits++;
		break;
	case KPROF_RECORD_THREAD:
		writer->totals.running_ns += thread->ns[KPROF_STATE_RUNNING];
		for (int state = KPROF_STATE_RUNNABLE; state < KPROF_NR_STATES; state++)
			writer->totals.waiting_ns += thread->ns[state];
		writer->totals.had_threads = true;
		break;
	case KPROF_RECORD_LOST:
		writer->totals.lost_records += lost->records;
		writer->totals.lost_ns += lost->cpu_ns + lost->wait_ns;
		break;
	case KPROF_RECORD_CGROUP:
		if (cgroup->path_offset)
			throttle_watch(writer->recorder->throttle,
				       (const char *)rec + cgroup->path_offset, cgroup->cgroup_id);
		break;
	}
}

static int take(struct writer *writer, struct kprof_record *rec)
{
	struct resolver *resolver = writer->recorder->resolver;

	if (rec->type == KPROF_RECORD_PAD)
		return 0;
	if (rec->type == KPROF_RECORD_CHECKPOINT)
		return take_checkpoint(writer, (void *)rec);
	add_to_totals(writer, rec);
	/* At once, while the kubelet still has its name: the resolver may not use it for minutes. */
	if (resolver)
		return name_if_pod(writer, rec) ?: resolver_feed(resolver, rec);
	raw_note(&writer->raw, rec);
	return writer_take_resolved(writer, rec);
}

/* The compressed size is known only after a flush, so flush when the limit may be reached. */
static int check_size(struct writer *writer)
{
	struct recorder *recorder = writer->recorder;
	uint64_t limit = recorder->opts.window_bytes;
	int ret = 0;

	if (!limit || recorder->window_to_end == writer->number)
		return 0;
	if (kprof_output_position(writer->out) + writer->unflushed / TYPICAL_RATIO >= limit)
		ret = flush(writer);
	if (kprof_output_position(writer->out) >= limit)
		end_window_soon(writer);
	return ret;
}

/* One more for each chunk that waits, so a recorder that keeps up has only the one. */
static unsigned int threads_wanted(struct recorder *recorder)
{
	size_t backlog = queue_length(&recorder->queue);
	cpu_set_t cpus[PARSE_MAX_CPUS / CPU_SETSIZE];

	if (!backlog || sched_getaffinity(0, sizeof(cpus), cpus))
		return 1;
	return MIN(1 + backlog, (size_t)CPU_COUNT_S(sizeof(cpus), cpus));
}

static int take_chunk(struct writer *writer, struct chunk *chunk)
{
	struct recorder *recorder = writer->recorder;
	int ret = 0;

	if (recorder->resolver)
		resolver_look_ahead(recorder->resolver, chunk->data + chunk->used,
				    threads_wanted(recorder));
	for (size_t at = 0; !ret && at < chunk->used;) {
		struct kprof_record *rec = (void *)(chunk->data + at);

		at += rec->size;
		ret = take(writer, rec) ?: check_size(writer);
	}
	queue_give_back(&recorder->queue, chunk);
	return ret;
}

static int do_periodic_work(struct writer *writer)
{
	struct recorder *recorder = writer->recorder;
	uint64_t now = now_ns();
	int ret = 0;

	if (now >= writer->poll_due) {
		writer->poll_due = now + POLL_NS;
		if (host_now_ns() >= writer->header.start)
			throttle_begin(recorder->throttle);
		throttle_poll(recorder->throttle);
		charge_cpu_time(writer);
	}
	if (now >= writer->flush_due) {
		writer->flush_due = now + FLUSH_NS;
		ret = recorder->resolver ? resolver_flush(recorder->resolver, false) : 0;
		ret = ret				     ?:
			      pod_writer_poll(&writer->pods) ?:
			      put_warnings(writer)	     ?:
							       flush(writer);
	}
	publish_totals(writer);
	return ret;
}

static void release(struct writer *writer)
{
	kprof_output_close(writer->out, NULL);
	if (writer->fd >= 0)
		close(writer->fd);
	raw_free(&writer->raw);
	pod_writer_free(&writer->pods);
}

int writer_begin(struct writer *writer)
{
	writer->header = writer->recorder->header;
	writer->flush_due = now_ns() + FLUSH_NS;
	if (!begin_window(writer))
		return 0;
	release(writer);
	return -1;
}

static int write_windows(struct writer *writer)
{
	struct kprof_checkpoint *last = &writer->last_checkpoint;
	struct recorder *recorder = writer->recorder;
	struct chunk *chunk;
	int ret;

	ret = do_periodic_work(writer);
	while (!ret && queue_pop(&recorder->queue, writer->poll_due, &chunk))
		ret = (chunk ? take_chunk(writer, chunk) : 0) ?: do_periodic_work(writer);
	return ret ?: end_window(writer, last->rec.size ? last : NULL, true);
}

void *writer_run(void *arg)
{
	struct writer *writer = arg;
	struct recorder *recorder = writer->recorder;
	int ret;

	pthread_setname_np(pthread_self(), "profctl-resolve");
	ret = write_windows(writer);
	if (ret && ret != REPORTED)
		log_error("cannot turn the capture into a recording: %s", strerror(-ret));
	if (ret) {
		recorder->failed = true;
		queue_close(&recorder->queue);
		recorder_wake(recorder);
	}
	release(writer);
	eventfd_write(recorder->done_fd, 1);
	return NULL;
}
