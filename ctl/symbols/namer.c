// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>
#include <stdio.h>

#include "symbols/binary_copy.h"
#include "symbols/namer.h"

#define SERVER_REST_NS (300 * NSEC_PER_SEC)
#define SERVER_GROUP   UINT64_MAX

static atomic_ullong server_rests_until, last_session;

bool namer_has_server(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";

	return urls[strspn(urls, " ")];
}

void namer_rest_server(void)
{
	server_rests_until = now_ns() + SERVER_REST_NS;
}

bool namer_server_is_resting(void)
{
	return now_ns() < server_rests_until;
}

uint64_t namer_new_session(void)
{
	return ++last_session;
}

static int compare_queries(const void *a, const void *b)
{
	const struct name_query *x = a, *y = b;

	return (x->addr > y->addr) - (x->addr < y->addr);
}

/* A debug directory that hangs must not hold up binaries that have their own DWARF. */
static uint64_t group_of(const struct name_job *job)
{
	return job->from_server ? SERVER_GROUP :
				  file_system_of(&job->wanted->file) << 1 | job->binary->has_dwarf;
}

struct helper_job *namer_submit(struct helpers *pool, const struct name_job *job,
				struct name_queries *queries)
{
	size_t size = sizeof(struct name_request) + queries->n * sizeof(*queries->v);
	struct name_request *request = xcalloc(1, size);
	const struct binary *binary = job->binary;
	bool reads_binary = !job->from_server && (binary->has_dwarf || binary->has_more_symbols);
	struct helper_job *submitted;

	request->wanted = *job->wanted;
	request->build_id = binary->build_id;
	snprintf(request->debug_link, sizeof(request->debug_link), "%s", binary->debug_link ?: "");
	request->debug_link_crc = binary->debug_link_crc;
	request->was_loaded = binary->nr_segments;
	request->has_dwarf = binary->has_dwarf;
	request->has_more_symbols = binary->has_more_symbols;
	request->is_copy = job->copy >= 0;
	request->from_server = job->from_server;
	request->lines = job->lines;
	request->live = job->live;
	if (queries->n) {
		qsort(queries->v, queries->n, sizeof(*queries->v), compare_queries);
		memcpy(request->queries, queries->v, queries->n * sizeof(*queries->v));
	}
	submitted = helper_submit(pool, &(struct helper_request){
						.run = namer_serve,
						.data = request,
						.size = size,
						.group = group_of(job),
						.session = job->session,
						.file = reads_binary ? job->wanted->file.id : 0,
						.fd = reads_binary ? job->copy : -1,
					});
	free(request);
	return submitted;
}

static const struct name_reply *reply_of(const struct helper_result *result)
{
	static const struct name_reply crashed = { .outcome = NAMES_CRASHED, .parsed_anew = true };
	const struct name_reply *reply = (const void *)result->data;

	return result->size >= sizeof(*reply) && reply->outcome < NAMES_CRASHED ? reply : &crashed;
}

enum name_outcome namer_outcome(const struct helper_result *result)
{
	return result->outcome == HELPER_TIMED_OUT ? NAMES_TIMED_OUT : reply_of(result)->outcome;
}

const char *namer_lacks(const struct helper_result *result)
{
	const struct name_reply *reply = reply_of(result);

	return *reply->lacks && !reply->lacks[NAME_MAX] ? reply->lacks : NULL;
}

bool namer_parsed_anew(const struct helper_result *result)
{
	return reply_of(result)->parsed_anew;
}

struct kprof_name *namer_next(const struct helper_result *result, size_t nr_queries, size_t *at)
{
	size_t offset = sizeof(struct name_reply) + *at;
	struct kprof_name *name;

	if (offset >= result->size)
		return NULL;
	name = (struct kprof_name *)(result->data + offset);
	if (!name_is_sound(name, result->size - offset) || name->frame >= nr_queries)
		return NULL;
	*at += name->rec.size;
	return name;
}
