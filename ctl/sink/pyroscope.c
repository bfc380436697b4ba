// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pyroscope's POST /ingest. A request is of one service, which no label of a sample can change.
 * The server files it by the names of its sample types: under process_cpu if any contains "cpu",
 * under wall if one is "wall". So each type is sent by itself, and only CPU time says "cpu".
 */
#include <stdio.h>
#include <sys/utsname.h>

#include "output/pprof.h"
#include "profile/order.h"
#include "sink/protocol.h"
#include "util/event.h"
#include "util/intern.h"
#include "util/text.h"

#define MAX_AGE_NS (3600 * NSEC_PER_SEC)

/* The indexes of one service's rows. */
struct service_rows {
	const uint32_t *v;
	size_t n;
};

/* On the server a request's label overrides a sample's label of the same name. */
static bool is_sample_label(const char *name)
{
	return !strcmp(name, "cgroup") || !strcmp(name, "container_id") ||
	       !strcmp(name, "pod_uid") || !strcmp(name, "unit") || !strcmp(name, "state");
}

static const char *check_label(struct service_label *label)
{
	if (!identity_is_name(label->name, "_"))
		return "a name is letters, digits and _, and starts with no digit";
	if (!strncmp(label->name, "__", 2))
		return "the server keeps names that start with __ for itself";
	if (is_sample_label(label->name))
		return "kprof gives each sample a label of that name; choose another";
	if (strpbrk(label->value, ",}"))
		return "the server takes no , or } in a value; give each label its own --label";
	if (!strcmp(label->name, "service_name") && *label->value &&
	    !identity_is_word(label->value, "_.-/"))
		return "a service's name is letters, digits and _ . - /";
	return NULL;
}

/* "SERVICE{KEY=VALUE,...}", for the caller to free. */
static char *series_of(const struct identity *identity, const char *service)
{
	const char *hostname = identity_label(identity, "hostname");
	struct utsname system;
	char *series = NULL;

	if (!hostname && !uname(&system) && identity_is_word(system.nodename, "_.-"))
		hostname = system.nodename;
	text_append(&series, "%s{hostname=%s", service, hostname ?: "unknown");
	for (size_t i = 0; i < identity->nr_labels; i++) {
		const struct service_label *label = &identity->labels[i];

		if (strcmp(label->name, "service_name") != 0 &&
		    strcmp(label->name, "hostname") != 0)
			text_append(&series, ",%s=%s", label->name, label->value);
	}
	text_append(&series, "}");
	return series;
}

static int emit_part(void *ctx, const void *data, size_t size)
{
	struct conversion *c = ctx;

	c->request.body = data;
	c->request.size = size;
	c->sink(c->ctx, &c->request);
	return 0;
}

static int emit_type(struct conversion *c, struct service_rows rows, struct pprof_type type)
{
	const struct pprof_options opts = {
		.types = { type },
		.nr_types = 1,
		.labels = PROFILE_USE_PUSH |
			  (type.mode == PROFILE_MODE_CPU ? 0 : PROFILE_USE_PUSH_WAITS),
		.rows = rows.v,
		.nr_rows = rows.n,
		.max_samples = PROTOCOL_MAX_SAMPLES,
		.max_bytes = PROTOCOL_MAX_BYTES,
		.emit = emit_part,
		.ctx = c,
	};

	return pprof_encode(c->profile, &opts);
}

static int emit_event(struct conversion *c, struct service_rows rows, uint32_t index)
{
	const struct profile_event *event = &c->profile->events[index];
	char name[EVENT_NAME_SIZE] = "cpu";

	if (index != c->profile->event || !event->time)
		event_identifier(name, event->name + (strncmp(event->name, "cpu-", 4) ? 0 : 4));
	return emit_type(c, rows, (struct pprof_type){ name, PROFILE_MODE_CPU, index });
}

static bool has_event(const struct profile *p, struct service_rows rows, uint32_t event)
{
	for (size_t i = 0; i < rows.n; i++)
		if (p->rows[rows.v[i]].state == KPROF_STATE_RUNNING &&
		    p->rows[rows.v[i]].event == event)
			return true;
	return false;
}

static bool has_time(const struct profile *p, struct service_rows rows, enum profile_mode mode)
{
	if (!profile_has_mode(p, mode))
		return false;
	for (size_t i = 0; i < rows.n; i++)
		if (profile_weight(p, &p->rows[rows.v[i]], mode))
			return true;
	return false;
}

static int emit_types(struct conversion *c, struct service_rows rows)
{
	const struct profile *p = c->profile;

	for (uint32_t i = 0; i < p->nr_events; i++)
		if (has_event(p, rows, i) && emit_event(c, rows, i))
			return -1;
	if (has_time(p, rows, PROFILE_MODE_WALL))
		return emit_type(c, rows,
				 (struct pprof_type){ "wall", PROFILE_MODE_WALL, p->event });
	if (has_time(p, rows, PROFILE_MODE_OFFCPU))
		return emit_type(c, rows,
				 (struct pprof_type){ "waiting", PROFILE_MODE_OFFCPU, p->event });
	return 0;
}

/* Each row's service, as a number in names. The caller frees the result. */
static uint32_t *find_services(const struct conversion *c, struct interner *names)
{
	const char *chosen = identity_label(c->identity, "service_name");
	const struct profile *p = c->profile;
	uint32_t *of_cgroup = xcalloc(p->nr_cgroups + 1, sizeof(*of_cgroup));
	uint32_t *of_row = xcalloc(p->nr_rows + 1, sizeof(*of_row));

	for (size_t i = 0; i < p->nr_cgroups; i++) {
		char *name = profile_service_name(&p->cgroups[i]);

		of_cgroup[i] = intern(names, chosen ?: name);
		free(name);
	}
	for (size_t i = 0; i < p->nr_rows; i++)
		of_row[i] = of_cgroup[p->tasks[p->rows[i].task].cgroup];
	free(of_cgroup);
	return of_row;
}

static int convert(struct conversion *c)
{
	struct profile *p = c->profile;
	struct interner names = { 0 };
	uint32_t *services = find_services(c, &names);
	uint32_t *order = order_by_key(services, p->nr_rows, intern_count(&names));
	int ret = 0;

	/* The server takes a profile's age from its start, and would refuse a long window. */
	if (p->end - p->start > MAX_AGE_NS / 4)
		p->start = p->end - MAX_AGE_NS / 4;
	c->request.dated = p->start;

	for (size_t first = 0, end = 0; first < p->nr_rows && !ret; first = end) {
		uint32_t service = services[order[first]];
		char *series = series_of(c->identity, intern_get(&names, service));

		while (end < p->nr_rows && services[order[end]] == service)
			end++;
		c->request.series = series;
		ret = emit_types(c, (struct service_rows){ order + first, end - first });
		free(series);
	}
	free(order);
	free(services);
	intern_free(&names);
	return ret;
}

static enum server_verdict verdict_of(long code, const char *body)
{
	if (code / 100 == 2)
		return SERVER_STORED;
	/* Retry 401 and 403 too, since the token file may be corrected meanwhile. */
	if (code >= 500 || code == 429 || code == 408 || code == 401 || code == 403)
		return SERVER_LATER;
	/* Pyroscope answers 422 to a bad profile, but also when it is overloaded or restarting. */
	if (code == 422 && strstr(body, "pushing ") && !strstr(body, "invalid_argument"))
		return SERVER_LATER;
	return SERVER_NEVER;
}

static void judge(const struct server_reply *reply, struct server_answer *answer)
{
	answer->verdict = verdict_of(reply->code, reply->body);
	if (answer->verdict != SERVER_STORED)
		snprintf(answer->text, sizeof(answer->text), "%s", reply->body);
}

const struct push_protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/ingest",
	.port = 4040,
	.headers = { "Content-Type: application/octet-stream" },
	.max_age_ns = MAX_AGE_NS,
	.not_found = ", or add --push-protocol otlp if it is an OpenTelemetry Collector",
	.check_label = check_label,
	.convert = convert,
	.judge = judge,
};
