/* SPDX-License-Identifier: GPL-2.0-only */
/* The HTTP side of --push: one server's URL, credentials and connection. */
#ifndef SINK_SERVER_H
#define SINK_SERVER_H

#include "sink/push.h"
#include "util/util.h"

#define SERVER_TEXT_SIZE 440

struct server_request {
	uint64_t from, until; /* CLOCK_REALTIME */
	uint64_t dated; /* the time in the profile, which its age counts from */
	const char *series; /* Pyroscope's "SERVICE{LABELS}", which goes in the query; or NULL */
	const void *body;
	size_t size;
};

enum server_verdict {
	SERVER_STORED,
	SERVER_LATER, /* the same request may yet succeed */
	SERVER_NEVER,
	SERVER_CANCELLED,
};

struct server_answer {
	enum server_verdict verdict;
	uint64_t retry_after_ns;
	char text[SERVER_TEXT_SIZE]; /* the cause and any cure; for STORED, any warning */
};

struct server;

/* As push_open(). A request asks cancelled() at least once a second whether to give up. */
struct server *server_open(const struct push_options *opts, bool (*cancelled)(void *ctx), void *ctx,
			   int *status);
void server_close(struct server *server);

/* Its URL, without any password. */
const char *server_name(const struct server *server);
void server_post(struct server *server, const struct server_request *request,
		 struct server_answer *answer);

#endif /* SINK_SERVER_H */
