/* SPDX-License-Identifier: GPL-2.0-only */
/* What the resolver asks a helper about a JVM, and what comes back. */
#ifndef SYMBOLS_HOTSPOT_JOB_H
#define SYMBOLS_HOTSPOT_JOB_H

#include "symbols/helper.h"
#include "symbols/hotspot.h"

/* As the result's data. Its descriptor is the JVM's memory. */
struct hotspot_attached {
	int error; /* from process_open() */
	enum hotspot_state state;
	struct hotspot vm;
};

/* addr is in the JVM's library. */
struct helper_job *hotspot_submit_attach(struct helpers *pool, const struct kprof_task *task,
					 uint64_t addr);

/* The arguments of hotspot_read_code(). */
struct hotspot_query {
	uint64_t addr, identity;
};

struct hotspot_request {
	struct hotspot vm;
	uint32_t pid;
	uint32_t sweeper; /* the TID of the thread that frees code before JDK 20, or 0 */
	bool finds_sweeper;
	bool surveys;
	uint32_t only_tid; /* the survey is of this thread's name alone */
	uint32_t tid; /* of a thread whose TID in its own namespace is wanted, or 0 */
	uint32_t nr_queries;
	struct hotspot_query queries[];
};

/*
 * Then come nr_threads of struct hotspot_thread, nr_addrs addresses, and for each query that there
 * was time for its new identity and, if that is neither the old one nor 0, its struct hotspot_code.
 */
struct hotspot_reply {
	bool gone;
	uint32_t inner_tid;
	uint32_t sweeper;
	uint64_t sweeper_ns; /* how long that has run */
	uint64_t survey_ns; /* of the helper's CPU time */
	struct hotspot_counters counters; /* as they were after all the rest was read */
	uint32_t nr_threads, nr_addrs;
};

struct helper_job *hotspot_submit(struct helpers *pool, const struct hotspot_request *request,
				  int memory);

#endif /* SYMBOLS_HOTSPOT_JOB_H */
