/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the protocols of --push: the requests, and what the answers mean. */
#ifndef SINK_PROTOCOL_H
#define SINK_PROTOCOL_H

#include "profile/dimension.h"
#include "sink/identity.h"
#include "sink/server.h"

/* Pyroscope's limit. It holds for OTLP too, since a Collector may pass requests on to one. */
#define PROTOCOL_MAX_SAMPLES 16000
/*
 * Before compression. Pyroscope's limit is 4 MiB, but what exceeds its rate limiter's burst
 * of 2 MiB is turned away however often it is sent, and a proxy such as nginx stops at 1 MiB.
 */
#define PROTOCOL_MAX_BYTES 1000000

struct conversion {
	struct profile *profile; /* of one window */
	const struct identity *identity;
	struct server_request request; /* the times are filled in */
	/* Takes each request, which lasts only for the call. */
	void (*sink)(void *ctx, const struct server_request *request);
	void *ctx;
};

struct server_reply {
	long code;
	const char *body; /* followed by a NUL */
	size_t size;
	bool is_protobuf;
};

struct push_protocol {
	const char *name;
	const char *path; /* what a URL ends in */
	int port; /* the usual one */
	const char *headers[3]; /* up to a NULL */
	uint64_t max_age_ns; /* of what the server takes; 0 for no limit */
	const char *not_found; /* the cure for a 404, after "check the URL" */

	/* Returns NULL, or why the server would not take it. May respell the name. */
	const char *(*check_label)(struct service_label *label);
	/* An idle window makes no request. Returns 0, or -1 with errno set. */
	int (*convert)(struct conversion *c);
	/* Sets the verdict, and the text to the server's own words. */
	void (*judge)(const struct server_reply *reply, struct server_answer *answer);
};

extern const struct push_protocol pyroscope_protocol, otlp_protocol;

#endif /* SINK_PROTOCOL_H */
