// SPDX-License-Identifier: GPL-2.0-only
#include <glob.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>

#include "recorder/copiers.h"
#include "util/file.h"
#include "util/intern.h"
#include "util/parse.h"
#include "util/thread.h"

struct piece {
	void *to;
	const void *from;
	size_t size;
};

struct copier {
	struct copiers *all;
	pthread_t thread;
	sem_t go;

	ARRAY(struct piece) pieces; /* a thread that is woken with none exits */
};

struct copiers {
	const struct copier_plan *plan;
	sem_t done;
	struct copier each[];
};

/* Text that is the same for the CPUs of one group. An offline CPU has none, and so group 0. */
static void group_of(char *text, size_t size, const char *spec, const char *sysfs, size_t cpu)
{
	char pattern[PATH_MAX];
	glob_t nodes;

	*text = '\0';
	if (!strcmp(spec, "core")) {
		file_read(text, size, "%s/cpu/cpu%zu/topology/thread_siblings_list", sysfs, cpu);
	} else if (!strcmp(spec, "package") || !strcmp(spec, "socket")) {
		file_read(text, size, "%s/cpu/cpu%zu/topology/physical_package_id", sysfs, cpu);
	} else if (!strcmp(spec, "numa")) {
		snprintf(pattern, sizeof(pattern), "%s/cpu/cpu%zu/node[0-9]*", sysfs, cpu);
		if (!glob(pattern, 0, NULL, &nodes))
			snprintf(text, size, "%s", basename(nodes.gl_pathv[0]));
		globfree(&nodes);
	} else {
		snprintf(text, size, "%zu", cpu);
	}
}

int copier_plan_init(struct copier_plan *plan, const char *spec, const char *sysfs)
{
	static const char *const specs[] = { "cpu", "core", "package", "socket", "numa" };
	bool present[PARSE_MAX_CPUS] = { true }, named = false;
	struct interner groups = { 0 };
	size_t nr_cpus = PARSE_MAX_CPUS;
	uint64_t count = 0;
	char text[4096];

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		named |= !strcmp(spec, specs[i]);
	if (!named && (parse_number(spec, &count) || !count || count > PARSE_MAX_CPUS))
		return -1;

	file_read(text, sizeof(text), "%s/cpu/present", sysfs);
	parse_cpus(text, present);
	while (!present[nr_cpus - 1])
		nr_cpus--;

	*plan = (struct copier_plan){ 0 };
	for (size_t cpu = 0; cpu < nr_cpus; cpu++) {
		unsigned int thread = cpu * MIN(count, nr_cpus) / nr_cpus;

		if (named) {
			group_of(text, sizeof(text), spec, sysfs, cpu);
			thread = (intern(&groups, text) ?: 1) - 1;
		}
		array_add(&plan->thread_of_cpu, thread);
		plan->nr_threads = MAX(plan->nr_threads, thread + 1);
	}
	intern_free(&groups);
	return 0;
}

/* Keeps to the affinity that profctl was given: a ring's own CPU may be an isolated one. */
static void move_near_rings(const struct copier_plan *plan, unsigned int thread)
{
	cpu_set_t cpus[PARSE_MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(cpus), cpus))
		return;
	for (size_t cpu = 0; cpu < PARSE_MAX_CPUS; cpu++)
		if (cpu >= plan->thread_of_cpu.n || plan->thread_of_cpu.v[cpu] != thread)
			CPU_CLR_S(cpu, sizeof(cpus), cpus);
	sched_setaffinity(0, sizeof(cpus), cpus);
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *run_copier(void *arg)
{
	struct copier *copier = arg;

	pthread_setname_np(pthread_self(), "profctl-copy");
	move_near_rings(copier->all->plan, copier - copier->all->each);
	for (wait_for(&copier->go); copier->pieces.n; wait_for(&copier->go)) {
		for (size_t i = 0; i < copier->pieces.n; i++)
			memcpy(copier->pieces.v[i].to, copier->pieces.v[i].from,
			       copier->pieces.v[i].size);
		sem_post(&copier->all->done);
	}
	return NULL;
}

struct copiers *copiers_new(const struct copier_plan *plan)
{
	struct copiers *all = xcalloc(1, sizeof(*all) + plan->nr_threads * sizeof(*all->each));

	all->plan = plan;
	sem_init(&all->done, 0, 0);
	for (size_t i = 0; i < plan->nr_threads; i++) {
		all->each[i].all = all;
		sem_init(&all->each[i].go, 0, 0);
		all->each[i].thread = thread_spawn(run_copier, &all->each[i]);
	}
	return all;
}

void copiers_free(struct copiers *all)
{
	for (size_t i = 0; all && i < all->plan->nr_threads; i++) {
		sem_post(&all->each[i].go);
		pthread_join(all->each[i].thread, NULL);
		array_free(&all->each[i].pieces);
	}
	free(all);
}

/* How many bytes of whole records to take: about a fair share, and no more than room. */
static size_t portion(const struct kprof_span *span, size_t share, size_t room)
{
	size_t size = 0;

	if (span->size <= share)
		return span->size;
	while (size <= share && size < span->size) {
		const struct kprof_record *rec = span->data + size;

		if (rec->size > room - size)
			break;
		size += rec->size;
	}
	return size;
}

size_t copiers_copy(struct copiers *all, struct kprof_span *spans, size_t nr_spans, char *buffer,
		    size_t size)
{
	const struct copier_plan *plan = all->plan;
	size_t used = 0, waiting = 0, busy = 0;

	for (size_t i = 0; i < nr_spans; i++)
		waiting += !!spans[i].size;

	for (struct kprof_span *span = spans; waiting; span++) {
		struct piece piece = { buffer + used, span->data, 0 };
		unsigned int thread = plan->thread_of_cpu.v[span->cpu % plan->thread_of_cpu.n];

		if (!span->size)
			continue;
		piece.size = portion(span, (size - used) / waiting--, size - used);
		array_add(&all->each[thread].pieces, piece);
		span->data += piece.size;
		span->size -= piece.size;
		used += piece.size;
	}

	for (size_t i = 0; i < plan->nr_threads; i++) {
		if (all->each[i].pieces.n) {
			sem_post(&all->each[i].go);
			busy++;
		}
	}
	while (busy--)
		wait_for(&all->done);
	for (size_t i = 0; i < plan->nr_threads; i++)
		all->each[i].pieces.n = 0;
	return used;
}
