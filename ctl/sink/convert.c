// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pyroscope files a profile by the names of its sample types: under process_cpu if any contains
 * "cpu", under wall if one is "wall". So each type is sent by itself, and only CPU time says "cpu".
 */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "recorder/load.h"
#include "output/pprof.h"
#include "sink/convert.h"
#include "util/event.h"

struct conversion {
	const struct profile *profile;
	struct server_request request;
	convert_sink sink;
	void *ctx;
};

static int emit_part(void *ctx, const void *data, size_t size)
{
	struct conversion *c = ctx;

	c->request.body = data;
	c->request.size = size;
	c->sink(c->ctx, &c->request);
	return 0;
}

static int emit_type(struct conversion *c, const char *name, enum profile_mode mode, uint32_t event)
{
	const struct pprof_options opts = {
		.types = { { name, mode, event } },
		.nr_types = 1,
		.labels = PROFILE_USE_PUSH |
			  (mode == PROFILE_MODE_CPU ? 0 : PROFILE_USE_PUSH_WAITS),
		.max_samples = SERVER_MAX_SAMPLES,
		.max_bytes = SERVER_MAX_BYTES,
		.emit = emit_part,
		.ctx = c,
	};

	return pprof_encode(c->profile, &opts);
}

static int emit_event(struct conversion *c, uint32_t index)
{
	const struct profile_event *event = &c->profile->events[index];
	char name[EVENT_NAME_SIZE];

	if (index == c->profile->event && event->time)
		return emit_type(c, "cpu", PROFILE_MODE_CPU, index);

	snprintf(name, sizeof(name), "%s", event->name + (strncmp(event->name, "cpu-", 4) ? 0 : 4));
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return emit_type(c, name, PROFILE_MODE_CPU, index);
}

static bool has_event(const struct profile *p, uint32_t event)
{
	for (size_t i = 0; i < p->nr_rows; i++)
		if (p->rows[i].state == KPROF_STATE_RUNNING && p->rows[i].event == event)
			return true;
	return false;
}

static bool has_time(const struct profile *p, enum profile_mode mode)
{
	if (!profile_has_mode(p, mode))
		return false;
	for (size_t i = 0; i < p->nr_rows; i++)
		if (profile_weight(p, &p->rows[i], mode))
			return true;
	return false;
}

static int emit_profile(struct conversion *c)
{
	const struct profile *p = c->profile;

	for (uint32_t i = 0; i < p->nr_events; i++)
		if (has_event(p, i) && emit_event(c, i))
			return -1;
	if (has_time(p, PROFILE_MODE_WALL))
		return emit_type(c, "wall", PROFILE_MODE_WALL, p->event);
	if (has_time(p, PROFILE_MODE_OFFCPU))
		return emit_type(c, "waiting", PROFILE_MODE_OFFCPU, p->event);
	return 0;
}

int convert_window(int fd, const struct profile_view *grouping, convert_sink sink, void *ctx,
		   struct kprof_error *err)
{
	struct conversion c = { .sink = sink, .ctx = ctx };
	struct profile_view view = *grouping;
	struct profile *p;
	int ret = -1;

	view.uses = PROFILE_USE_PUSH | PROFILE_USE_PUSH_WAITS;
	profile_view_group(&view, "--push-by", "process");
	p = profile_new(&view);
	c.profile = p;
	lseek(fd, 0, SEEK_SET);
	if (profile_load_window(p, fd, "a window", err) || profile_finish(p, err))
		goto out;

	/*
	 * The server takes a profile's age from its start, and would refuse a long window as too
	 * old.
	 */
	c.request.from = p->start;
	c.request.until = p->end;
	if (p->end - p->start > SERVER_MAX_AGE_NS / 4)
		p->start = p->end - SERVER_MAX_AGE_NS / 4;
	c.request.dated = p->start;

	ret = emit_profile(&c);
	if (ret) {
		err->code = errno;
		snprintf(err->text, sizeof(err->text), "encoding a window: %m");
	}
out:
	profile_free(p);
	return ret;
}
