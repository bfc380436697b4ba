// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "symbols/hotspot_job.h"
#include "util/file.h"

/* About a second of reading. */
#define BUDGET	  (128 << 20)
#define MAX_REPLY (16 << 20)
/* The JVM starts its own threads first. */
#define MAX_OWN_THREADS 512

struct attach_request {
	struct kprof_task task;
	uint64_t addr;
};

static void attach(struct helper_call *call)
{
	const struct attach_request *request = call->request;
	struct hotspot_attached reply = { 0 };
	struct map pages = { 0 };
	struct memory m = { .budget = BUDGET, .pages = &pages };
	uint64_t base;

	m.fd = process_open(&request->task, request->addr, HOTSPOT_LIBRARY, &base);
	if (m.fd >= 0) {
		call->reply_fd = m.fd;
		reply.state = hotspot_attach(&reply.vm, &m, base);
	}
	map_free_all(&pages);
	reply.error = m.gone ? ESRCH : -MIN(m.fd, 0);
	array_append(&call->reply, &reply, sizeof(reply));
}

struct helper_job *hotspot_submit_attach(struct helpers *pool, const struct kprof_task *task,
					 uint64_t addr)
{
	struct attach_request request = { *task, addr };

	return helper_submit(pool, &(struct helper_request){ .run = attach,
							     .data = &request,
							     .size = sizeof(request),
							     .group = task->cgroup,
							     .is_urgent = true,
							     .fd = -1 });
}

static uint32_t find_sweeper(uint32_t pid)
{
	struct dirent *entry;
	uint32_t found = 0;
	char text[32];
	DIR *dir;

	snprintf(text, sizeof(text), "/proc/%u/task", pid);
	dir = opendir(text);
	if (!dir)
		return 0;
	for (int i = 0; i < MAX_OWN_THREADS && !found && (entry = readdir(dir)); i++)
		if (!file_read(text, sizeof(text), "/proc/%u/task/%s/comm", pid, entry->d_name) &&
		    !strcmp(text, "Sweeper thread"))
			found = strtoul(entry->d_name, NULL, 10);
	closedir(dir);
	return found;
}

/* If the kernel does not say, it may have run. */
static uint64_t time_run(uint32_t pid, uint32_t tid)
{
	char text[80];

	if (file_read(text, sizeof(text), "/proc/%u/task/%u/schedstat", pid, tid))
		return now_ns();
	return strtoull(text, NULL, 10);
}

static uint64_t own_cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static void survey(struct helper_call *call, struct memory *m, struct hotspot_reply *reply)
{
	const struct hotspot_request *request = call->request;
	uint64_t began = own_cpu_ns();
	struct hotspot_survey found = { 0 };

	hotspot_survey(&request->vm, m, request->only_tid, &found);
	reply->nr_threads = found.threads.n;
	reply->nr_addrs = found.code.n;
	array_append(&call->reply, found.threads.v, found.threads.n * sizeof(*found.threads.v));
	array_resize(&call->reply, ALIGN8(call->reply.n));
	array_append(&call->reply, found.code.v, found.code.n * sizeof(*found.code.v));
	array_free(&found.threads);
	array_free(&found.code);
	reply->survey_ns = own_cpu_ns() - began;
}

static void answer(struct helper_call *call)
{
	const struct hotspot_request *request = call->request;
	struct memory m = { .fd = call->fd, .budget = BUDGET };
	struct hotspot_reply reply = { .sweeper = request->sweeper };

	array_resize(&call->reply, sizeof(reply));
	if (request->surveys)
		survey(call, &m, &reply);
	for (size_t i = 0; i < request->nr_queries && m.budget > 0 && call->reply.n < MAX_REPLY;
	     i++) {
		uint64_t identity = request->queries[i].identity;
		struct hotspot_code *code = hotspot_read_code(&request->vm, &m,
							      request->queries[i].addr, &identity);

		array_append(&call->reply, &identity, sizeof(identity));
		if (code)
			array_append(&call->reply, code, code->size);
		free(code);
	}
	if (request->tid)
		reply.inner_tid = process_inner_tid(request->pid, request->tid);
	if (request->finds_sweeper)
		reply.sweeper = find_sweeper(request->pid);
	reply.sweeper_ns = reply.sweeper ? time_run(request->pid, reply.sweeper) : 0;
	m.budget = BUDGET;
	hotspot_read_counters(&request->vm, &m, &reply.counters);
	reply.gone = m.gone;
	memcpy(call->reply.v, &reply, sizeof(reply));
}

struct helper_job *hotspot_submit(struct helpers *pool, const struct hotspot_request *request,
				  int memory)
{
	return helper_submit(pool, &(struct helper_request){
					   .run = answer,
					   .data = request,
					   .size = sizeof(*request) +
						   request->nr_queries * sizeof(*request->queries),
					   .group = request->pid,
					   .is_urgent = true,
					   .fd = memory,
				   });
}
