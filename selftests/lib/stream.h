/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A reader of /dev/kprof that keeps every record, and dies at the first that breaks a rule of
 * uapi/kprof.h. So each test that reads also tests the layout, the padding and the order.
 */
#ifndef SELFTESTS_STREAM_H
#define SELFTESTS_STREAM_H

#include "netlink.h"

struct stream {
	int fd;
	bool ended;
	const struct kprof_header *header;
	const struct kprof_checkpoint *checkpoint; /* the last */
	const void **records;
	size_t nr_records;
	void *ids;
};

/* Declares @var, which points to each record of a type, such as (SAMPLE, sample), in turn. */
#define for_each_record(s, TYPE, type, var)                 \
	for (const struct kprof_##type *var, **at__ = NULL; \
	     (var = stream_next(s, KPROF_RECORD_##TYPE, &at__));)

const void *stream_next(const struct stream *s, int type, void *cursor);

/* An unbound, non-blocking file. */
struct stream *stream_open(void);
/* Returns 0 or -errno. */
int device_attach(int fd, const char *name, uint32_t flags);
struct stream *stream_attach(const char *name, uint32_t flags);
/* Starts a capture that has this stream as its reader, and ends with it. */
#define stream_start(...) stream_start_attrs(ATTRS(__VA_ARGS__))
struct stream *stream_start_attrs(const struct attr *attrs);
/* Closes the file and frees the records. */
void stream_close(struct stream *s);

/* Checks and keeps a copy of whole records. */
void stream_add(struct stream *s, const void *data, size_t size);
/* Reads what is there. Returns 0 at EAGAIN or the end, else -errno. */
int stream_try_read(struct stream *s);
void stream_read(struct stream *s);
void stream_read_for(struct stream *s, int64_t ns);
void stream_read_to_end(struct stream *s);
/* Asks for a checkpoint and reads up to it. */
void stream_checkpoint(struct stream *s);
/* Stops the capture and reads to the end. */
void stream_finish(struct stream *s);

/* Writes the records to a file, as "cat" would have. */
void stream_save(const struct stream *s, const char *path);

/* The description of that type and ID; dies if there is none. */
const void *stream_find(const struct stream *s, int type, uint64_t id);
/* Whether it has been given, and not forgotten. */
bool stream_knows(const struct stream *s, int type, uint64_t id);
const struct kprof_task *stream_task(const struct stream *s, uint64_t id);
const char *stream_cgroup_path(const struct stream *s, const struct kprof_task *task);
size_t stream_count(const struct stream *s, int type);

/* What the stream says of one thread, or with a @tid of -1 of all. Times are in nanoseconds. */
struct totals {
	int64_t ns[KPROF_NR_STATES], blocked, wall; /* from THREAD records */
	int64_t start, end, switches, lost_cpu, lost_wait;
	int64_t samples, sample_ns;
	int64_t waits, wait_blocked, wait_runnable;
	bool exited;
};

struct totals stream_totals(const struct stream *s, pid_t tid);

const __u64 *trace_kernel(const struct kprof_trace *trace);
const __u64 *trace_user(const struct kprof_trace *trace);
const struct kprof_mapping *maps_entry(const struct kprof_maps *maps, size_t index);
/* The mapping that holds @addr, or NULL. */
const struct kprof_mapping *trace_mapping(const struct stream *s, const struct kprof_trace *trace,
					  uint64_t addr);
/* Whether the name of a kernel frame contains @text. */
bool trace_in_kernel(const struct stream *s, const struct kprof_trace *trace, const char *text);

/* Defines a function in a section of its own, so that the linker tells where it starts and ends. */
#define TRACED(name)                                               \
	extern const char __start_fn_##name[], __stop_fn_##name[]; \
	static __attribute__((noipa, section("fn_" #name))) void name

/* Whether the user stack has a TRACED function of this program. */
#define trace_in(trace, name) trace_in_range(trace, __start_fn_##name, __stop_fn_##name)
bool trace_in_range(const struct kprof_trace *trace, const void *start, const void *end);

/* In rules.c. */
void check_record(const struct stream *s, const struct kprof_record *rec);

#endif
