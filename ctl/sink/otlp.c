// SPDX-License-Identifier: GPL-2.0-only
/* OTLP/HTTP, with binary protocol buffers, as its specification has it. */
#include <errno.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <stdio.h>

#include "output/otlp.h"
#include "output/otlp.pb-c.h"
#include "sink/protocol.h"

static const char *check_label(struct service_label *label)
{
	/* As for Pyroscope, so that one command line serves both. */
	if (!strcmp(label->name, "service_name") || !strcmp(label->name, "hostname")) {
		const char *name = *label->name == 's' ? "service.name" : "host.name";

		free(label->name);
		label->name = xstrdup(name);
	}
	if (!identity_is_name(label->name, "_.-/"))
		return "a name is letters, digits and _ . - /, and starts with no digit";
	if (otlp_is_dimension(label->name))
		return "kprof sets that attribute itself; choose another name";
	if (strchr(label->value, ','))
		return "a value has no comma; give each label its own --label";
	return NULL;
}

static int emit_part(void *ctx, const void *data, size_t size)
{
	/* Data that does not shrink is stored, at 5 bytes more for each 64 KiB. */
	size_t room = size + size / 1024 + 1024;
	struct isal_zstream *z = xmalloc(sizeof(*z));
	uint8_t *gzip = xmalloc(room);
	struct conversion *c = ctx;
	int ret = 0;

	isal_deflate_stateless_init(z);
	z->gzip_flag = IGZIP_GZIP;
	z->level = 1;
	z->end_of_stream = 1;
	z->next_in = (uint8_t *)data;
	z->avail_in = size;
	z->next_out = gzip;
	z->avail_out = room;
	if (isal_deflate_stateless(z) == COMP_OK) {
		c->request.body = gzip;
		c->request.size = z->total_out;
		c->sink(c->ctx, &c->request);
	} else {
		errno = EINVAL;
		ret = -1;
	}
	free(gzip);
	free(z);
	return ret;
}

static int convert(struct conversion *c)
{
	const struct otlp_options opts = {
		.uses = PROFILE_USE_PUSH | PROFILE_USE_PUSH_WAITS,
		.labels = c->identity->labels,
		.nr_labels = c->identity->nr_labels,
		.max_samples = PROTOCOL_MAX_SAMPLES,
		.max_bytes = PROTOCOL_MAX_BYTES,
		.emit = emit_part,
		.ctx = c,
	};

	return otlp_encode(c->profile, &opts);
}

/* A success may still reject some profiles, or carry a warning. Neither is sent again. */
static void judge_success(const struct server_reply *reply, struct server_answer *answer)
{
	Otlp__Response *response = otlp__response__unpack(NULL, reply->size, (void *)reply->body);
	const Otlp__PartialSuccess *part = response ? response->partial_success : NULL;

	answer->verdict = response && !(part && part->rejected_profiles) ? SERVER_STORED :
									   SERVER_NEVER;
	if (!response) {
		snprintf(answer->text, sizeof(answer->text),
			 "the answer is not OTLP; check the URL");
		return;
	}
	if (answer->verdict == SERVER_NEVER)
		snprintf(answer->text, sizeof(answer->text),
			 "it rejected %" PRId64 " of the profiles%s%s", part->rejected_profiles,
			 *part->error_message ? ": " : "", part->error_message);
	else if (part)
		snprintf(answer->text, sizeof(answer->text), "%s", part->error_message);
	otlp__response__free_unpacked(response, NULL);
}

static void judge(const struct server_reply *reply, struct server_answer *answer)
{
	long code = reply->code;
	Otlp__Status *status;

	if (code / 100 == 2) {
		judge_success(reply, answer);
		return;
	}
	answer->verdict = code == 429 || (code >= 502 && code <= 504) ? SERVER_LATER : SERVER_NEVER;
	/* Proxies, and the Collector for a path that it lacks, answer in plain text. */
	status = reply->is_protobuf ? otlp__status__unpack(NULL, reply->size, (void *)reply->body) :
				      NULL;
	snprintf(answer->text, sizeof(answer->text), "%s", status ? status->message : reply->body);
	if (status)
		otlp__status__free_unpacked(status, NULL);
}

const struct push_protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.port = 4318,
	.headers = { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" },
	.not_found = ", and that the Collector has a pipeline for profiles",
	.check_label = check_label,
	.convert = convert,
	.judge = judge,
};
