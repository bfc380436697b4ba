// SPDX-License-Identifier: GPL-2.0-only
/* What uapi/kprof.h promises of every record. */
#include <string.h>

#include "stream.h"

#define RULE(cond)                                    \
	do {                                          \
		if (!(cond))                          \
			broken(rec, #cond, __LINE__); \
	} while (0)

static void broken(const void *record, const char *rule, int line)
{
	const struct kprof_record *rec = record;
	const unsigned long *word = record;

	for (size_t i = 0; i < rec->size / 8 && i < 20; i++)
		note("%3zu: %016lx %ld", i * 8, word[i], word[i]);
	die("rules.c:%d: this record of type %u breaks the rule %s", line, rec->type, rule);
}

static bool is_zero(const void *data, size_t size)
{
	const char *byte = data;

	return !size || (!byte[0] && !memcmp(byte, byte + 1, size - 1));
}

/* A string, with nothing but zeros after it. */
static bool is_padded(const char *text, size_t size)
{
	size_t length = strnlen(text, size);

	return length < size && is_zero(text + length, size - length);
}

static bool ends_in_string(const struct kprof_record *rec, size_t offset)
{
	return offset < rec->size && is_padded((const char *)rec + offset, rec->size - offset);
}

static void check_header(const struct kprof_header *rec)
{
	RULE(rec->rec.size == sizeof(*rec));
	RULE(!memcmp(rec->magic, KPROF_MAGIC, sizeof(rec->magic)));
	RULE(rec->version == KPROF_ABI_VERSION);
	RULE(rec->max_record <= KPROF_MAX_RECORD);
	RULE(rec->window_start >= rec->start);
	RULE(is_padded(rec->name, sizeof(rec->name)));
	RULE(is_padded(rec->boot_id, sizeof(rec->boot_id)));
	RULE(is_padded(rec->release, sizeof(rec->release)));
	RULE(is_padded(rec->hostname, sizeof(rec->hostname)));
	RULE(rec->nr_events <= KPROF_MAX_EVENTS);
	RULE(is_zero(rec->events + rec->nr_events,
		     (KPROF_MAX_EVENTS - rec->nr_events) * sizeof(*rec->events)));
}

static void check_extras(const struct kprof_trace *rec)
{
	const char *end = (const char *)rec + rec->rec.size, *at = end - rec->extras_size;

	while (at < end) {
		const struct kprof_extra *extra = (const void *)at;
		size_t padding = -extra->size % 8;

		at += sizeof(*extra) + extra->size + padding;
		RULE(at <= end && is_zero(at - padding, padding));
		if (extra->kind != KPROF_EXTRA_STACK)
			continue;
		RULE(extra->size && !extra->tag && (int64_t)extra->addr > 0);
		RULE(rec->nr_regs && !(rec->stack_flags & KPROF_STACK_SCRUBBED));
	}
}

static void check_trace(const struct stream *s, const struct kprof_trace *rec, size_t size)
{
	size_t words = rec->nr_kernel + rec->nr_user + rec->nr_regs;
	const struct kprof_maps *maps;

	RULE(rec->data_offset == size);
	RULE(rec->rec.size == size + 8 * words + rec->copy_size + rec->extras_size);
	check_extras(rec);
	RULE(rec->stack_flags < 2 * KPROF_STACK_SWAPPED);
	RULE(rec->rec.type == KPROF_RECORD_SAMPLE || !rec->event);
	RULE(rec->rec.type == KPROF_RECORD_WAIT || !rec->state);
	RULE(rec->rec.type != KPROF_RECORD_WAKER || !rec->rec.flags);
	RULE(rec->cpu < s->header->nr_cpus);
	RULE(rec->nr_kernel <= KPROF_MAX_KERNEL_DEPTH);
	RULE(rec->nr_user <= s->header->max_depth);
	RULE(!rec->nr_kernel || !(s->header->flags & KPROF_CAPTURE_NO_KERNEL));
	RULE(!rec->task || stream_knows(s, KPROF_RECORD_TASK, rec->task));
	RULE(!rec->maps || stream_knows(s, KPROF_RECORD_MAPS, rec->maps));

	/* Nothing but executable memory is given as a frame. A MAPS that is cut may lack some. */
	maps = rec->maps ? stream_find(s, KPROF_RECORD_MAPS, rec->maps) : NULL;
	if (maps && !(maps->rec.flags & KPROF_MAPS_CUT))
		for (size_t i = 1; i < rec->nr_user; i++)
			RULE(trace_mapping(s, rec, trace_user(rec)[i]) ||
			     trace_mapping(s, rec, trace_user(rec)[i] - 1));
	for (size_t i = 0; i < rec->nr_user; i++)
		RULE((int64_t)trace_user(rec)[i] >= 0);
}

static void check_sample(const struct stream *s, const struct kprof_sample *rec)
{
	check_trace(s, &rec->trace, sizeof(*rec));
	RULE(rec->trace.event < s->header->nr_events);
	RULE(rec->trace.time >= s->header->start);
	RULE(rec->period);
	RULE(rec->trace.rec.flags <= KPROF_SAMPLE_MEMSTALL);
	RULE((s->header->flags & KPROF_CAPTURE_MEM_INFO) || (!rec->addr && !rec->data_src));
	RULE((s->header->flags & KPROF_CAPTURE_CODE_PAGE_SIZE) || !rec->code_page_size);
}

static bool knows_thread(const struct stream *s, uint64_t id)
{
	return stream_knows(s, KPROF_RECORD_TASK, id) || stream_knows(s, KPROF_RECORD_PARTY, id);
}

static void check_facts(const struct stream *s, const struct kprof_wait *rec)
{
	const struct kprof_share *share = (const void *)(rec + 1);
	uint64_t shared = 0;

	RULE(s->header->start <= rec->began && rec->began <= rec->start);
	RULE(!rec->woken_by || knows_thread(s, rec->woken_by));
	RULE(!rec->woken_by || !(rec->trace.rec.flags & KPROF_WAIT_BY_IRQ));
	RULE(!rec->owner || knows_thread(s, rec->owner));
	RULE(!rec->owner || rec->lock_kind > KPROF_LOCK_FUTEX);
	RULE(!rec->resource || stream_knows(s, KPROF_RECORD_RESOURCE, rec->resource));
	RULE(rec->call <= KPROF_CALL_IPC && rec->lock_kind <= KPROF_LOCK_RUNTIME && !rec->reserved);
	RULE((int64_t)rec->lock >= 0 || !(s->header->flags & KPROF_CAPTURE_NO_KERNEL));
	RULE(rec->nr_shares <= KPROF_MAX_SHARES);
	RULE(rec->shares_offset == (rec->nr_shares ? sizeof(*rec) : 0));
	RULE(rec->share_size == (rec->nr_shares ? sizeof(*share) : 0));
	for (size_t i = 0; i < rec->nr_shares; i++, share++) {
		RULE(share->ns && share->kind && share->kind <= KPROF_SHARE_WAKEUP);
		RULE(!share->task || knows_thread(s, share->task));
		RULE(!share->task || share->kind == KPROF_SHARE_CPU);
		RULE(!share->level || share->kind == KPROF_SHARE_QUOTA);
		shared += share->ns;
	}
	RULE(shared <= rec->runnable_ns);
}

static void check_wait(const struct stream *s, const struct kprof_wait *rec)
{
	check_trace(s, &rec->trace, sizeof(*rec) + rec->nr_shares * sizeof(struct kprof_share));
	check_facts(s, rec);
	RULE(!(s->header->flags & KPROF_CAPTURE_NO_OFF_CPU));
	RULE(rec->trace.rec.flags < 2 * KPROF_WAIT_REFAULT);
	RULE(s->header->start <= rec->start);
	RULE(rec->start <= rec->woken && rec->woken <= rec->trace.time);
	RULE(rec->trace.state < KPROF_NR_STATES);
	RULE(!rec->blocked_ns || rec->trace.state >= KPROF_STATE_SLEEP);
	RULE(!rec->waker || (s->header->flags & KPROF_CAPTURE_WAKERS));
	if (!(rec->trace.rec.flags & KPROF_WAIT_SAMPLED)) {
		RULE(rec->blocked_ns == rec->woken - rec->start);
		RULE(rec->runnable_ns == rec->trace.time - rec->woken);
	}
}

static void check_thread(const struct stream *s, const struct kprof_thread *rec)
{
	uint64_t sum = 0;

	RULE(rec->rec.size == sizeof(*rec));
	RULE(rec->rec.flags <= KPROF_THREAD_EXITED);
	RULE(!rec->task || stream_knows(s, KPROF_RECORD_TASK, rec->task));
	RULE(s->header->start <= rec->start && rec->start <= rec->end);
	for (int state = 0; state < KPROF_NR_STATES; state++) {
		RULE(rec->ns[state] <= rec->end - rec->start);
		sum += rec->ns[state];
	}
	RULE(sum == rec->end - rec->start || (s->header->flags & KPROF_CAPTURE_SOME_CPUS));
}

static void check_checkpoint(const struct stream *s, const struct kprof_checkpoint *rec)
{
	size_t used = s->header->nr_events;

	RULE(rec->rec.size == sizeof(*rec));
	RULE(rec->rec.flags <= KPROF_CHECKPOINT_FINAL);
	RULE(!s->checkpoint || rec->time >= s->checkpoint->time);
	RULE(is_zero(rec->stats.reserved, sizeof(rec->stats.reserved)));
	RULE(is_zero(rec->stats.events + used,
		     (KPROF_MAX_EVENTS - used) * sizeof(*rec->stats.events)));
}

static void check_task(const struct stream *s, const struct kprof_task *rec)
{
	RULE(rec->rec.size == sizeof(*rec));
	RULE(rec->rec.flags <= KPROF_TASK_KERNEL);
	RULE(is_padded(rec->comm, sizeof(rec->comm)));
	RULE(is_padded(rec->process, sizeof(rec->process)));
	RULE(!rec->cgroup || stream_knows(s, KPROF_RECORD_CGROUP, rec->cgroup));
}

static void check_command(const struct stream *s, const struct kprof_command *rec)
{
	size_t end = rec->args_offset + rec->args_size;

	RULE(!(s->header->flags & KPROF_CAPTURE_REDACT));
	RULE(rec->rec.flags <= KPROF_COMMAND_CUT && rec->args_offset == sizeof(*rec));
	RULE(rec->args_size && rec->args_size <= KPROF_MAX_COMMAND && end <= rec->rec.size);
	RULE(is_zero((const char *)rec + end - 1, rec->rec.size - end + 1));
}

static void check_resource(const struct stream *s, const struct kprof_resource *rec)
{
	RULE(rec->rec.flags <= KPROF_RESOURCE_INBOUND && rec->kind <= KPROF_RESOURCE_ANON);
	RULE(rec->name_offset ? ends_in_string(&rec->rec, sizeof(*rec)) :
				rec->rec.size == sizeof(*rec));
	RULE(!rec->name_offset || rec->kind == KPROF_RESOURCE_ANON ||
	     !(s->header->flags & KPROF_CAPTURE_REDACT));
}

static void check_cgroup(const struct kprof_cgroup *rec)
{
	RULE(!rec->rec.flags && !rec->reserved);
	RULE(rec->path_offset == sizeof(*rec));
	RULE(ends_in_string(&rec->rec, rec->path_offset));
}

static void check_maps(const struct kprof_maps *rec)
{
	uint64_t end = 0;

	RULE(rec->rec.flags <= KPROF_MAPS_CUT);
	RULE(rec->mappings_offset == sizeof(*rec));
	RULE(rec->mapping_size == sizeof(struct kprof_mapping));
	RULE(rec->nr_mappings <= KPROF_MAX_MAPPINGS);
	RULE(rec->rec.size == sizeof(*rec) + rec->nr_mappings * rec->mapping_size);
	for (size_t i = 0; i < rec->nr_mappings; i++) {
		const struct kprof_mapping *map = maps_entry(rec, i);

		RULE(end <= map->start && map->start < map->end);
		RULE(map->kind <= KPROF_MAPPING_SPECIAL && !map->reserved);
		RULE(map->kind == KPROF_MAPPING_FILE || !map->file);
		end = map->end;
	}
}

static void check_file(const struct kprof_file *rec)
{
	RULE(rec->rec.flags <= KPROF_FILE_DELETED);
	RULE(rec->path_offset == sizeof(*rec));
	RULE(ends_in_string(&rec->rec, rec->path_offset));
	RULE(rec->build_id_size <= sizeof(rec->build_id));
	RULE(is_zero(rec->build_id + rec->build_id_size,
		     sizeof(rec->build_id) - rec->build_id_size));
}

static void check_lost(const struct stream *s, const struct kprof_lost *rec)
{
	RULE(rec->rec.size == sizeof(*rec));
	RULE(!rec->rec.flags && !rec->reserved);
	RULE(rec->cpu < s->header->nr_cpus);
}

void check_record(const struct stream *s, const struct kprof_record *rec)
{
	const void *any = rec;

	RULE(!s->header == (rec->type == KPROF_RECORD_HEADER));
	RULE(!s->header || rec->size <= s->header->max_record);

	switch (rec->type) {
	case KPROF_RECORD_HEADER:
		return check_header(any);
	case KPROF_RECORD_PAD:
		RULE(is_zero(rec + 1, rec->size - sizeof(*rec)));
		return;
	case KPROF_RECORD_SAMPLE:
		return check_sample(s, any);
	case KPROF_RECORD_WAIT:
		return check_wait(s, any);
	case KPROF_RECORD_WAKER:
		RULE(s->header->flags & KPROF_CAPTURE_WAKERS);
		return check_trace(s, any, sizeof(struct kprof_waker));
	case KPROF_RECORD_LOST:
		return check_lost(s, any);
	case KPROF_RECORD_THREAD:
		return check_thread(s, any);
	case KPROF_RECORD_CHECKPOINT:
		return check_checkpoint(s, any);
	case KPROF_RECORD_TASK:
	case KPROF_RECORD_PARTY:
		return check_task(s, any);
	case KPROF_RECORD_CGROUP:
		return check_cgroup(any);
	case KPROF_RECORD_COMMAND:
		return check_command(s, any);
	case KPROF_RECORD_RESOURCE:
		return check_resource(s, any);
	case KPROF_RECORD_MAPS:
		return check_maps(any);
	case KPROF_RECORD_FILE:
		return check_file(any);
	default:
		RULE(rec->type == KPROF_RECORD_FORGET);
		RULE(rec->size == sizeof(struct kprof_forget) && !rec->flags);
	}
}
