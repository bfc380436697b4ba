// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: mkrecording SEED SAMPLES STACKS THREADS >FILE
 *
 * Writes a made-up, uncompressed recording: SAMPLES records, a quarter of them waits, over STACKS
 * distinct stacks. Each thread's stacks add up to its totals. The sums go to standard error as
 * JSON, so that tests have an answer that profctl had no part in.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/kprof_recording.h"

#define COUNT(array)	    (sizeof(array) / sizeof((array)[0]))
#define START		    1000000000000ULL
#define PERIOD		    10000000ULL
#define NR_CPUS		    4
#define NR_USER_FRAMES	    4096
#define NR_KERNEL_FRAMES    512
#define MAX_DEPTH	    40
#define THREADS_PER_PROCESS 4
#define TASK_ID(thread)	    (1000 + (thread))

static const char *const cgroups[] = {
	"/web/api",
	"/web/static",
	"/system.slice/postgresql.service",
	"/system.slice/docker-3f9c1be2a7d04c6e8b5a1f0d2c4e6a8b0d1f3a5c7e9b2d4f6a8c0e1b3d5f7a9c.scope",
};

static const char *const processes[] = { "api", "nginx", "postgres", "worker" };
static const char *const verbs[] = { "parse", "send", "find", "lock", "copy", "hash", "read" };
static const char *const nouns[] = { "request", "row", "index", "page", "header", "queue" };

struct node {
	unsigned int depth;
	bool kernel;
};

static unsigned long long seed;

static unsigned int draw(unsigned int n)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (seed >> 33) % n;
}

/* Writes a record's fixed part, then the string if there is one. */
static void put(void *record, unsigned int type, size_t size, const char *text)
{
	static const char zeroes[8];
	size_t len = text ? strlen(text) + 1 : 0, pad = -len % 8;
	struct kprof_record *rec = record;

	rec->type = type;
	rec->size = size + len + pad;
	fwrite(record, 1, size, stdout);
	fwrite(text ?: "", 1, len, stdout);
	fwrite(zeroes, 1, pad, stdout);
}

static void put_header(void)
{
	struct kprof_header header = {
		.version = KPROF_ABI_VERSION,
		.max_record = KPROF_MAX_RECORD,
		.capture_id = 1,
		.start = START,
		.window_start = START,
		.realtime_offset = 1700000000000000000,
		.thresh_ns = KPROF_DEFAULT_THRESH_NS,
		.nr_cpus = NR_CPUS,
		.max_depth = KPROF_DEFAULT_DEPTH,
		.nr_events = 1,
		.name = "default",
		.release = "6.1.0",
		.hostname = "example",
		.events = { { 1, KPROF_EVENT_FREQ | KPROF_EVENT_TIME, 0, 100 } },
	};
	struct kprof_info info = { .version = KPROF_RECORDING_VERSION,
				   .command_offset = sizeof(info) };

	memcpy(header.magic, KPROF_MAGIC, sizeof(header.magic));
	put(&header, KPROF_RECORD_HEADER, sizeof(header), NULL);
	put(&info, KPROF_RECORD_INFO, sizeof(info), "mkrecording");
}

static void put_tasks(unsigned int nr_threads)
{
	for (unsigned int i = 0; i < COUNT(cgroups); i++) {
		struct kprof_cgroup cgroup = { .id = i + 1, .path_offset = sizeof(cgroup) };

		put(&cgroup, KPROF_RECORD_CGROUP, sizeof(cgroup), cgroups[i]);
	}
	for (unsigned int i = 0; i < nr_threads; i++) {
		unsigned int nth = i % THREADS_PER_PROCESS;
		unsigned int kind = i / THREADS_PER_PROCESS % COUNT(processes);
		struct kprof_task task = {
			.id = TASK_ID(i),
			.cgroup = kind + 1,
			.pid = 100 + i - nth,
			.tid = 100 + i,
		};

		snprintf(task.process, sizeof(task.process), "%s", processes[kind]);
		snprintf(task.comm, sizeof(task.comm), "%s-%u", processes[kind], nth);
		put(&task, KPROF_RECORD_TASK, sizeof(task), NULL);
	}
}

static void put_frames(void)
{
	struct kprof_object object = { .id = 1, .path_offset = sizeof(object) };

	put(&object, KPROF_RECORD_OBJECT, sizeof(object), "/usr/bin/server");
	object.id = 2;
	object.kind = KPROF_OBJECT_KERNEL;
	put(&object, KPROF_RECORD_OBJECT, sizeof(object), "kernel");

	for (unsigned int id = 1; id <= NR_USER_FRAMES + NR_KERNEL_FRAMES; id++) {
		bool kernel = id > NR_USER_FRAMES;
		struct kprof_frame frame = {
			.id = id,
			.object = kernel ? 2 : 1,
			.offset = (kernel ? 0xffffffff81000000 : 0x1000) + 64ULL * id,
		};
		struct {
			struct kprof_name name;
			struct kprof_function function;
		} named = {
			.name = { .frame = id,
				  .nr_functions = 1,
				  .start = frame.offset,
				  .functions_offset = sizeof(named.name),
				  .function_size = sizeof(named.function) },
			.function = { .name_offset = sizeof(named) },
		};
		char text[64] = "main";

		if (id > 1)
			snprintf(text, sizeof(text), "%s%s_%s_%u", kernel ? "k_" : "",
				 verbs[id % COUNT(verbs)], nouns[id % COUNT(nouns)], id);
		put(&frame, KPROF_RECORD_FRAME, sizeof(frame), NULL);
		put(&named, KPROF_RECORD_NAME, sizeof(named), text);
	}
}

static void put_stacks(struct node *nodes, unsigned int nr_stacks)
{
	for (unsigned int id = 1; id <= nr_stacks; id++) {
		struct kprof_stack stack = { .id = id, .frame = 1 };

		/* Recent stacks are the likelier callers, which makes the tree deep. */
		if (id > 1) {
			stack.caller = id - 1 - draw(1 + draw(id - 1));
			while (nodes[stack.caller].depth == MAX_DEPTH)
				stack.caller = 1 + draw(id - 1);
			nodes[id].kernel = nodes[stack.caller].kernel || (id > 16 && !draw(24));
			stack.frame = nodes[id].kernel ?
					      NR_USER_FRAMES + 1 + id % NR_KERNEL_FRAMES :
					      2 + id % (NR_USER_FRAMES - 1);
		}
		nodes[id].depth = nodes[stack.caller].depth + 1;
		put(&stack, KPROF_RECORD_STACK, sizeof(stack), NULL);
	}
}

static void put_sample(struct kprof_thread *thread, unsigned int index, unsigned int stack)
{
	struct kprof_site site = {
		.task = TASK_ID(index),
		.stack = stack,
		.cpu = (index + draw(2)) % NR_CPUS,
		.flags = KPROF_SITE_USER | KPROF_SITE_WHOLE,
		.tid = 100 + index,
	};

	if (draw(4)) {
		struct kprof_resolved_sample hit = { .site = site, .period = PERIOD };

		thread->ns[KPROF_STATE_RUNNING] += PERIOD;
		hit.site.time = thread->end + PERIOD / 2;
		thread->end += PERIOD;
		put(&hit, KPROF_RECORD_RESOLVED_SAMPLE,
		    offsetof(struct kprof_resolved_sample, addr), NULL);
	} else {
		struct kprof_resolved_wait stall = { .site = site };

		stall.site.state = stack % 5 ? KPROF_STATE_SLEEP : KPROF_STATE_IO + stack % 3;
		stall.blocked_ns = draw(4) ? PERIOD + draw(4 * PERIOD) : 0;
		stall.runnable_ns = 1 + draw(PERIOD);
		stall.delay = stall.runnable_ns;
		stall.length = stall.blocked_ns + stall.runnable_ns;
		thread->ns[stall.site.state] += stall.blocked_ns;
		thread->ns[KPROF_STATE_RUNNABLE] += stall.runnable_ns;
		thread->switches++;
		thread->end += stall.length;
		stall.site.time = thread->end;
		put(&stall, KPROF_RECORD_RESOLVED_WAIT, sizeof(stall), NULL);
	}
}

static void put_totals(struct kprof_thread *threads, unsigned int nr_threads)
{
	struct kprof_checkpoint checkpoint = { .rec.flags = KPROF_CHECKPOINT_FINAL };
	unsigned long long running = 0, runnable = 0, wall = 0;

	for (struct kprof_thread *t = threads; t < threads + nr_threads; t++) {
		running += t->ns[KPROF_STATE_RUNNING];
		runnable += t->ns[KPROF_STATE_RUNNABLE];
		wall += t->end - t->start;
		if (t->end > checkpoint.time)
			checkpoint.time = t->end;
		put(t, KPROF_RECORD_THREAD, sizeof(*t), NULL);
	}
	checkpoint.stats.events[0].overflows = running / PERIOD;
	put(&checkpoint, KPROF_RECORD_CHECKPOINT, sizeof(checkpoint), NULL);
	fprintf(stderr, "{\"duration_ns\": %llu, \"running_ns\": %llu, ", checkpoint.time - START,
		running);
	fprintf(stderr, "\"runnable_ns\": %llu, \"blocked_ns\": %llu}\n", runnable,
		wall - running - runnable);
}

int main(int argc, char **argv)
{
	unsigned long nr_samples, nr_stacks, nr_threads;
	struct kprof_thread *threads;
	struct node *nodes;

	if (argc != 5) {
		fputs("usage: mkrecording SEED SAMPLES STACKS THREADS >FILE\n", stderr);
		return 2;
	}
	seed = strtoull(argv[1], NULL, 0);
	nr_samples = strtoul(argv[2], NULL, 0);
	nr_stacks = strtoul(argv[3], NULL, 0) ?: 1;
	nr_threads = strtoul(argv[4], NULL, 0) ?: 1;
	nodes = calloc(nr_stacks + 1, sizeof(*nodes));
	threads = calloc(nr_threads, sizeof(*threads));
	if (!nodes || !threads)
		abort();
	for (unsigned int i = 0; i < nr_threads; i++)
		threads[i] =
			(struct kprof_thread){ .task = TASK_ID(i), .start = START, .end = START };

	put_header();
	put_tasks(nr_threads);
	put_frames();
	put_stacks(nodes, nr_stacks);
	/* Every stack once, then a few hot ones and a long tail. Each belongs to one process. */
	for (unsigned long i = 0; i < nr_samples; i++) {
		unsigned int stack = i < nr_stacks ? i : draw(1 + draw(1 + draw(nr_stacks)));
		unsigned int index = stack * THREADS_PER_PROCESS + draw(THREADS_PER_PROCESS);

		put_sample(&threads[index % nr_threads], index % nr_threads, stack + 1);
	}
	put_totals(threads, nr_threads);
	free(nodes);
	free(threads);
	return fflush(stdout) != 0;
}
