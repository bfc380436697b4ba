// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "stream.h"

struct description {
	uint64_t id;
	const struct kprof_record *rec;
	bool forgotten;
};

static int compare_ids(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static struct description *lookup(const struct stream *s, uint64_t id)
{
	struct description **found = tfind(&id, &s->ids, compare_ids);

	return found ? *found : NULL;
}

const void *stream_find(const struct stream *s, int type, uint64_t id)
{
	const struct description *desc = lookup(s, id);

	if (!desc || desc->rec->type != type)
		die("there is no description of type %d with the ID %#lx", type, id);
	return desc->rec;
}

bool stream_knows(const struct stream *s, int type, uint64_t id)
{
	const struct description *desc = lookup(s, id);

	return desc && !desc->forgotten && desc->rec->type == type;
}

static void index_record(struct stream *s, const struct kprof_record *rec)
{
	/* Each description has its ID where a FORGET has. */
	uint64_t id = ((const struct kprof_forget *)rec)->id;
	struct description *desc = lookup(s, id);

	if (rec->type == KPROF_RECORD_FORGET) {
		if (desc)
			desc->forgotten = true;
		return;
	}
	if (!id || desc)
		die("a description of type %u has the ID %#lx, which is not new", rec->type, id);
	desc = zalloc(sizeof(*desc));
	desc->id = id;
	desc->rec = rec;
	if (!tsearch(desc, &s->ids, compare_ids))
		die("no memory for descriptions");
}

static void keep(struct stream *s, const struct kprof_record *from)
{
	const struct kprof_record *rec = memcpy(zalloc(from->size), from, from->size);

	check_record(s, rec);
	if (!(s->nr_records & (s->nr_records + 1)))
		s->records = reallocarray(s->records, 2 * s->nr_records + 1, sizeof(rec));
	if (!s->records)
		die("no memory for records");
	s->records[s->nr_records++] = rec;

	if (rec->type == KPROF_RECORD_HEADER)
		s->header = (const void *)rec;
	else if (rec->type == KPROF_RECORD_CHECKPOINT)
		s->checkpoint = (const void *)rec;
	else if (rec->type >= KPROF_RECORD_TASK)
		index_record(s, rec);
}

void stream_add(struct stream *s, const void *data, size_t size)
{
	while (size) {
		const struct kprof_record *rec = data;

		if (size < sizeof(*rec) || !rec->size || rec->size % 8 || rec->size > size)
			die("a record of type %u claims %u of %zu bytes", rec->type, rec->size,
			    size);
		keep(s, rec);
		data += rec->size;
		size -= rec->size;
	}
}

const void *stream_next(const struct stream *s, int type, void *cursor)
{
	const void **at;

	memcpy(&at, cursor, sizeof(at));
	for (at = at ? at + 1 : s->records; at < s->records + s->nr_records; at++) {
		if (((const struct kprof_record *)*at)->type == type) {
			memcpy(cursor, &at, sizeof(at));
			return *at;
		}
	}
	return NULL;
}

size_t stream_count(const struct stream *s, int type)
{
	const void *cursor = NULL;
	size_t count = 0;

	while (stream_next(s, type, &cursor))
		count++;
	return count;
}

struct stream *stream_open(void)
{
	struct stream *s = zalloc(sizeof(*s));

	s->fd = MUST(open(KPROF_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC));
	return s;
}

int device_attach(int fd, const char *name, uint32_t flags)
{
	struct kprof_attach attach = { .flags = flags };

	snprintf(attach.name, sizeof(attach.name), "%s", name);
	return ioctl(fd, KPROF_IOC_ATTACH, &attach) ? -errno : 0;
}

struct stream *stream_attach(const char *name, uint32_t flags)
{
	struct stream *s = stream_open();

	MUST(device_attach(s->fd, name, flags));
	stream_read(s);
	return s;
}

struct stream *stream_start_attrs(const struct attr *attrs)
{
	static int serial;
	struct stream *s = stream_open();
	uint32_t flags = KPROF_CAPTURE_PRIVATE;
	struct attr all[32] = {
		A_STR(NAME, format(CAPTURE "-%d-%d", getpid(), serial++)),
		A_U32(READER_FD, s->fd),
		{ KPROF_A_FLAGS, sizeof(flags), &flags },
	};

	for (size_t n = 3; attrs->data; attrs++) {
		if (attrs->type == KPROF_A_FLAGS)
			flags |= *(const uint32_t *)attrs->data;
		else
			all[n++] = *attrs;
	}
	nl_must(nl_request(KPROF_CMD_START, 0, all), __FILE__, __LINE__);
	stream_read(s);
	return s;
}

void stream_close(struct stream *s)
{
	close(s->fd);
	tdestroy(s->ids, free);
	for (size_t i = 0; i < s->nr_records; i++)
		free((void *)s->records[i]);
	free(s->records);
	free(s);
}

int stream_try_read(struct stream *s)
{
	static __thread uint64_t buf[KPROF_MAX_RECORD / 8];
	ssize_t size;

	/* A reader that is slower than the writers must still get to stop them. */
	for (int i = 0; i < 16; i++) {
		size = read(s->fd, buf, sizeof(buf));
		if (size < 0)
			return errno == EAGAIN ? 0 : -errno;
		s->ended = !size;
		if (s->ended)
			break;
		stream_add(s, buf, size);
	}
	return 0;
}

void stream_read(struct stream *s)
{
	int err = stream_try_read(s);

	if (err)
		die("reading the device: %s", strerror(-err));
}

static void wait_and_read(struct stream *s, int timeout_ms)
{
	MUST(poll(&(struct pollfd){ s->fd, POLLIN }, 1, timeout_ms));
	stream_read(s);
}

void stream_read_for(struct stream *s, int64_t ns)
{
	/* poll() would return for each record, and the reader would load the machine. */
	for (int64_t end = now_ns() + ns; ns > 0; ns = end - now_ns()) {
		sleep_ns(ns < 50 * MS ? ns : 50 * MS);
		stream_read(s);
	}
}

void stream_read_to_end(struct stream *s)
{
	while (!s->ended)
		wait_and_read(s, -1);
}

void stream_checkpoint(struct stream *s)
{
	const struct kprof_checkpoint *last = s->checkpoint;

	MUST(ioctl(s->fd, KPROF_IOC_CHECKPOINT));
	while (s->checkpoint == last && !s->ended)
		wait_and_read(s, -1);
}

void stream_finish(struct stream *s)
{
	NL(STOP, A_STR(NAME, s->header->name));
	stream_read_to_end(s);
	if (!s->checkpoint || !(s->checkpoint->rec.flags & KPROF_CHECKPOINT_FINAL))
		die("the stream ended without a final checkpoint");
}

void stream_save(const struct stream *s, const char *path)
{
	FILE *file = fopen(path, "we");

	for (size_t i = 0; file && i < s->nr_records; i++)
		fwrite(s->records[i], ((const struct kprof_record *)s->records[i])->size, 1, file);
	if (!file || fclose(file))
		die("%s: %m", path);
}

const struct kprof_task *stream_task(const struct stream *s, uint64_t id)
{
	const struct description *desc = lookup(s, id);
	bool party = desc && desc->rec->type == KPROF_RECORD_PARTY;

	return stream_find(s, party ? KPROF_RECORD_PARTY : KPROF_RECORD_TASK, id);
}

const char *stream_cgroup_path(const struct stream *s, const struct kprof_task *task)
{
	const struct kprof_cgroup *cgroup = stream_find(s, KPROF_RECORD_CGROUP, task->cgroup);

	return (const char *)cgroup + cgroup->path_offset;
}

static void add_thread(struct totals *sum, const struct kprof_thread *thread)
{
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		sum->ns[state] += thread->ns[state];
		if (state >= KPROF_STATE_SLEEP)
			sum->blocked += thread->ns[state];
		if (state != KPROF_STATE_RUNNING)
			sum->lost_wait += thread->lost_ns[state];
	}
	sum->lost_cpu += thread->lost_ns[KPROF_STATE_RUNNING];
	sum->wall += thread->end - thread->start;
	sum->switches += thread->switches;
	sum->exited |= thread->rec.flags & KPROF_THREAD_EXITED;
	if (!sum->start || thread->start < sum->start)
		sum->start = thread->start;
	if (thread->end > sum->end)
		sum->end = thread->end;
}

struct totals stream_totals(const struct stream *s, pid_t tid)
{
	struct totals sum = {};

	for_each_record(s, THREAD, thread, thread)
		if (tid < 0 || stream_task(s, thread->task)->tid == tid)
			add_thread(&sum, thread);
	for_each_record(s, SAMPLE, sample, sample) {
		if (tid < 0 || sample->trace.tid == tid) {
			sum.samples++;
			sum.sample_ns += sample->period;
		}
	}
	for_each_record(s, WAIT, wait, wait) {
		if (tid < 0 || wait->trace.tid == tid) {
			sum.waits++;
			sum.wait_blocked += wait->blocked_ns;
			sum.wait_runnable += wait->runnable_ns;
		}
	}
	return sum;
}

const __u64 *trace_kernel(const struct kprof_trace *trace)
{
	return (const void *)trace + trace->data_offset;
}

const __u64 *trace_user(const struct kprof_trace *trace)
{
	return trace_kernel(trace) + trace->nr_kernel;
}

const struct kprof_mapping *maps_entry(const struct kprof_maps *maps, size_t index)
{
	return (const void *)maps + maps->mappings_offset + index * maps->mapping_size;
}

const struct kprof_mapping *trace_mapping(const struct stream *s, const struct kprof_trace *trace,
					  uint64_t addr)
{
	const struct kprof_maps *maps = stream_find(s, KPROF_RECORD_MAPS, trace->maps);

	for (size_t i = 0; i < maps->nr_mappings; i++)
		if (addr >= maps_entry(maps, i)->start && addr < maps_entry(maps, i)->end)
			return maps_entry(maps, i);
	return NULL;
}

static const char *kernel_name(int fd, uint64_t addr)
{
	static void *cache;
	struct kprof_symbol **found = tfind(&addr, &cache, compare_ids), *symbol;

	if (found)
		return (*found)->name;
	symbol = zalloc(sizeof(*symbol));
	symbol->addr = addr;
	if (ioctl(fd, KPROF_IOC_SYMBOL, symbol) && errno != ENOENT)
		die("naming a kernel address: %m");
	tsearch(symbol, &cache, compare_ids);
	return symbol->name;
}

bool trace_in_kernel(const struct stream *s, const struct kprof_trace *trace, const char *text)
{
	for (size_t i = 0; i < trace->nr_kernel; i++)
		if (strstr(kernel_name(s->fd, trace_kernel(trace)[i] - !!i), text))
			return true;
	return false;
}

bool trace_in_range(const struct kprof_trace *trace, const void *start, const void *end)
{
	for (size_t i = 0; i < trace->nr_user; i++) {
		uintptr_t addr = trace_user(trace)[i] - !!i;

		if (addr >= (uintptr_t)start && addr < (uintptr_t)end)
			return true;
	}
	return false;
}
