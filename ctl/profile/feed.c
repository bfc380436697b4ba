// SPDX-License-Identifier: GPL-2.0-only
/* Streams of resolved records: begins and ends them, and passes each record to its handler. */
#include <errno.h>

#include "profile/builder.h"
#include "util/event.h"

#define MAX_EVENTS UINT8_MAX
#define MAX_NOTES  100

/* Of an end of --time. */
static uint64_t stream_time_of(const struct stream *s, const struct profile_view *view, uint64_t ns)
{
	if (view->clock)
		return MAX((int64_t)(ns - s->to_realtime), 0);
	return s->header.start + MIN(ns, UINT64_MAX - s->header.start);
}

uint64_t stream_clip(const struct stream *s, struct span *span, uint64_t weight)
{
	uint64_t length = span->end - span->start;

	if (!length)
		return span->start >= s->view.start && span->start < s->view.end ? weight : 0;
	span->start = MAX(span->start, s->view.start);
	span->end = MAX(span->start, MIN(span->end, s->view.end));
	return share_of(weight, span->end - span->start, length);
}

static const char *begin_events(struct builder *b)
{
	struct stream *s = &b->stream;

	s->clock = PROFILE_NONE;
	for (uint32_t i = 0; i < s->header.nr_events; i++) {
		struct profile_event event = {
			.name = builder_string(b, EVENT_NAME(&s->header.events[i])),
			.time = s->header.events[i].flags & KPROF_EVENT_TIME,
		};

		if (b->events.n == MAX_EVENTS)
			return "it has too many different events";
		s->events[i] = table_add_keyed(&b->events, event, sizeof(event.name));
		if (event.time && s->clock == PROFILE_NONE)
			s->clock = i;
	}
	return NULL;
}

static const char *stream_begin(struct builder *b, const struct kprof_header *header)
{
	struct boot boot = { builder_string(b, header->boot_id), header->realtime_offset };
	struct recorded_capture capture = { .id = header->capture_id, .header = *header };
	struct profile *p = &b->profile;
	struct stream *s = &b->stream;

	stream_end(b);
	s->open = true;
	s->header = *header;
	s->first_round = ++b->round;
	s->object_base = b->objects.n;
	s->location_base = b->locations.n;
	s->stack_base = b->stacks.n;

	/* One offset serves a whole boot, so that rotated files neither overlap nor leave gaps. */
	s->boot = table_add_keyed(&b->boots, boot, sizeof(boot.id));
	s->to_realtime = *boot.id ? b->boots.v[s->boot].to_realtime : boot.to_realtime;
	s->view.start = p->view->from ? stream_time_of(s, p->view, p->view->from) : 0;
	s->view.end = p->view->to ? stream_time_of(s, p->view, p->view->to) : UINT64_MAX;
	capture.boot = s->boot;
	s->capture = table_add_keyed(&b->captures, capture,
				     offsetof(struct recorded_capture, header));

	if (s->first_round == 1) {
		p->hostname = builder_string(b, header->hostname);
		p->release = builder_string(b, header->release);
		p->origin = UINT64_MAX;
		p->first = UINT64_MAX;
	}
	p->several_hosts |= p->hostname != builder_string(b, header->hostname);
	p->origin = MIN(p->origin, header->start + s->to_realtime);
	b->off_cpu |= !(header->flags & KPROF_CAPTURE_NO_OFF_CPU);
	return begin_events(b);
}

void stream_end(struct builder *b)
{
	struct stream *s = &b->stream;
	struct span window = { s->header.window_start, s->checkpoint };

	if (!s->open)
		return;
	samples_end_stream(b);
	totals_end_round(b, false);

	if (s->latest || !s->checkpoint) {
		b->profile.cut = true;
		if (!b->file_cut)
			builder_note(
				b, true,
				"%s is cut short: its recorder was killed, or is still writing it. All that precedes the cut is shown.",
				b->file);
	}
	window.end = MAX(window.start, MAX(window.end, s->latest));
	b->profile.first = MIN(b->profile.first, window.start + s->to_realtime);
	b->profile.last = MAX(b->profile.last, window.end + s->to_realtime);
	stream_clip(s, &window, 0);
	window.start += s->to_realtime;
	window.end += s->to_realtime;
	array_add(&b->windows, window);

	map_free(&s->cgroups);
	map_free(&s->task_ids);
	map_free(&s->waker_ids);
	map_free(&s->thread_names);
	map_free(&s->resources);
	array_free(&s->tasks);
	array_free(&s->facts);
	array_free(&s->early_waits);
	array_free(&s->pending_threads);
	array_free(&s->thread_losses);
	memset(s, 0, sizeof(*s));
}

static void add_checkpoint(struct builder *b, const struct kprof_checkpoint *rec)
{
	struct stream *s = &b->stream;
	struct recorded_capture *capture = &b->captures.v[s->capture];

	if (rec->time >= capture->checkpoint.time)
		capture->checkpoint = *rec;
	s->checkpoint = MAX(s->checkpoint, rec->time);
	s->latest = 0;
	totals_end_round(b, true);
}

static void add_cgroup(struct builder *b, const struct kprof_cgroup *rec)
{
	uint32_t cgroup = tasks_cgroup(b, record_string(&rec->rec, rec->path_offset));

	map_at(&b->stream.cgroups, rec->id)->value = cgroup + 1;
}

static void add_throttle(struct builder *b, const struct kprof_throttle *rec)
{
	uint32_t cgroup = tasks_cgroup(b, record_string(&rec->rec, rec->path_offset));

	b->cgroups.v[cgroup].throttled_ns += rec->throttled_ns;
	b->cgroups.v[cgroup].nr_throttled += rec->nr_throttled;
	for (int i = 0; i < KPROF_NR_COUNTERS; i++)
		b->cgroups.v[cgroup].counters[i] += rec->counters[i];
}

static void add_note(struct builder *b, const struct kprof_note *rec)
{
	const char *const *dirs = b->profile.view->debug_dirs;

	/* The frames are named again, with a new note if need be. */
	if (rec->rec.flags & KPROF_NOTE_DEBUG_DIR && dirs && *dirs)
		return;
	if (b->notes.n >= MAX_NOTES)
		builder_note(b, true, "The recording holds more warnings than these.");
	else if (rec->text_offset)
		builder_note(b, !(rec->rec.flags & KPROF_NOTE_INFO), "%s",
			     record_string(&rec->rec, rec->text_offset));
}

/* Tracks how far the stream goes past its last checkpoint. */
static void advance(struct stream *s, uint64_t time)
{
	if (time > s->checkpoint && time > s->latest)
		s->latest = time;
}

static const char *dispatch(struct builder *b, const struct kprof_record *rec)
{
	switch (rec->type) {
	case KPROF_RECORD_RESOLVED_SAMPLE:
		advance(&b->stream, AS(site, rec)->time);
		samples_add_sample(b, AS(resolved_sample, rec));
		break;
	case KPROF_RECORD_RESOLVED_WAIT:
		advance(&b->stream, AS(site, rec)->time);
		samples_add_wait(b, AS(resolved_wait, rec));
		break;
	case KPROF_RECORD_RESOLVED_WAKER:
		samples_add_waker(b, AS(resolved_waker, rec));
		break;
	case KPROF_RECORD_LOST:
		samples_add_lost(b, AS(lost, rec));
		break;
	case KPROF_RECORD_THREAD:
		advance(&b->stream, AS(thread, rec)->end);
		totals_add_thread(b, AS(thread, rec));
		break;
	case KPROF_RECORD_CHECKPOINT:
		add_checkpoint(b, AS(checkpoint, rec));
		break;
	case KPROF_RECORD_TASK:
		tasks_add(b, AS(task, rec));
		break;
	case KPROF_RECORD_CGROUP:
		add_cgroup(b, AS(cgroup, rec));
		break;
	case KPROF_RECORD_THREAD_NAME:
		tasks_add_name(b, AS(thread_name, rec));
		break;
	case KPROF_RECORD_PAUSES:
		processes_add_pauses(b, AS(pauses, rec));
		break;
	case KPROF_RECORD_POD:
		tasks_add_pod(b, AS(pod, rec));
		break;
	case KPROF_RECORD_COMMAND:
		processes_add_command(b, AS(command, rec));
		break;
	case KPROF_RECORD_RESOURCE:
		reasons_add_resource(b, AS(resource, rec));
		break;
	case KPROF_RECORD_FACTS:
		return reasons_add_facts(b, AS(facts, rec));
	case KPROF_RECORD_THROTTLE:
		add_throttle(b, AS(throttle, rec));
		break;
	case KPROF_RECORD_NOTE:
		if (AS(note, rec)->object)
			return unnamed_add_note(b, AS(note, rec));
		add_note(b, AS(note, rec));
		break;
	case KPROF_RECORD_INFO:
		if (!*b->profile.command)
			b->profile.command =
				builder_string(b,
					       record_string(rec, AS(info, rec)->command_offset));
		break;
	case KPROF_RECORD_OBJECT:
		return code_add_object(b, AS(object, rec));
	case KPROF_RECORD_FRAME:
		return code_add_frame(b, AS(frame, rec));
	case KPROF_RECORD_NAME:
		return code_add_name(b, AS(name, rec));
	case KPROF_RECORD_STACK:
		return code_add_stack(b, AS(stack, rec));
	}
	return NULL;
}

int profile_feed(void *profile, const struct kprof_record *rec)
{
	struct builder *b = builder_of(profile);

	if (b->fault)
		return -EBADMSG;
	if (rec->type == KPROF_RECORD_HEADER)
		b->fault = stream_begin(b, AS(header, rec));
	else
		b->fault = b->stream.open ? dispatch(b, rec) : "it has no header";
	return b->fault ? -EBADMSG : 0;
}

void profile_begin_file(struct profile *p, const char *name)
{
	struct builder *b = builder_of(p);

	stream_end(b);
	b->file = builder_string(b, name);
	b->fault = NULL;
	if (!p->nr_files++)
		p->name = b->file;
}

int profile_end_file(struct profile *p, const struct kprof_error *cause, struct kprof_error *err)
{
	struct builder *b = builder_of(p);
	struct kprof_error damage;

	if (b->fault && !(cause && cause->code == ENOTRECOVERABLE)) {
		builder_fail(&damage, EBADMSG, "the recording is damaged: %s", b->fault);
		cause = &damage;
	}
	if (cause && b->stream.open && (cause->code == EPIPE || cause->code == EBADMSG)) {
		builder_note(b, true, "%s: %s. All that precedes the fault is shown.", b->file,
			     cause->text);
		b->file_cut = true;
		p->cut = true;
		cause = NULL;
	}
	stream_end(b);
	b->file_cut = false;
	return cause ? builder_fail(err, cause->code, "%s: %s", b->file, cause->text) : 0;
}
