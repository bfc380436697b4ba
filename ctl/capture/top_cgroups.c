// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "lib/libkprof.h"
#include "cgroup/ranking.h"
#include "capture/top_cgroups.h"
#include "util/array.h"
#include "util/log.h"
#include "util/thread.h"

#define FIRST_LOOK_US 250000
#define MIN_PERIOD_NS NSEC_PER_SEC
#define MAX_PERIOD_NS (30 * NSEC_PER_SEC)
/* Wait this many times the CPU time of a ranking, so that ranking takes 0.5% of a CPU. */
#define COST_RATIO 200

struct top_cgroups {
	struct ranking *ranking;
	uint64_t *best;
	size_t nr_best, wanted;
	struct map targets; /* the IDs that are targets because of their rank */
	struct map kept;

	struct kprof_control *control;
	char *capture;
	pthread_t thread;
	sem_t stop;
	bool following, warned;
};

static void choose(struct top_cgroups *top)
{
	ranking_update(top->ranking);
	top->nr_best = ranking_best(top->ranking, &top->targets, top->best, top->wanted);
}

struct top_cgroups *top_cgroups_new(const char *mount, unsigned int n)
{
	struct ranking *ranking = ranking_new(mount);
	struct top_cgroups *top;

	if (!ranking) {
		log_error("--top-cgroups cannot read %s: %m", mount);
		return NULL;
	}
	top = xcalloc(1, sizeof(*top));
	top->ranking = ranking;
	top->wanted = n;
	top->best = xcalloc(n, sizeof(*top->best));
	sem_init(&top->stop, 0, 0);

	usleep(FIRST_LOOK_US);
	choose(top);
	if (!top->nr_best) {
		log_error("--top-cgroups found no cgroup to rank under %s; use --all", mount);
		top_cgroups_free(top);
		return NULL;
	}
	for (size_t i = 0; i < top->nr_best; i++)
		map_at(&top->targets, top->best[i]);
	return top;
}

size_t top_cgroups_chosen(const struct top_cgroups *top, const uint64_t **ids)
{
	*ids = top->best;
	return top->nr_best;
}

void top_cgroups_keep(struct top_cgroups *top, uint64_t id)
{
	map_at(&top->kept, id);
}

/* Returns whether the target is now as it was asked to be. */
static bool set_target(struct top_cgroups *top, uint64_t id, bool add)
{
	const struct kprof_target target = { .kind = KPROF_TARGET_CGROUP, .id = id };
	struct kprof_error err;

	if (map_find(&top->kept, id) ||
	    !(add ? kprof_add_targets : kprof_remove_targets)(top->control, top->capture, &target,
							      1, &err))
		return true;
	/* The cgroup has gone since it was ranked, or the capture has. */
	if (err.code == ENOENT || err.code == ESHUTDOWN)
		return !add;
	if (!top->warned)
		log_warning("--top-cgroups cannot change the targets: %s", err.text);
	top->warned = true;
	return false;
}

/* Adds first, so that a subtree that passes from a parent to its child is never left out. */
static void retarget(struct top_cgroups *top)
{
	struct map next = { 0 };

	for (size_t i = 0; i < top->nr_best; i++)
		if (map_remove(&top->targets, top->best[i]) || set_target(top, top->best[i], true))
			map_at(&next, top->best[i]);
	for (struct map_entry *e = NULL; (e = map_next(&top->targets, e));)
		if (!set_target(top, e->key, false))
			map_at(&next, e->key);
	map_free(&top->targets);
	top->targets = next;
}

static uint64_t thread_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NSEC_PER_SEC + used.tv_nsec;
}

static void *follow(void *arg)
{
	struct top_cgroups *top = arg;
	uint64_t period = MIN_PERIOD_NS;

	for (;;) {
		struct timespec until = timespec_of(now_ns() + period);
		uint64_t before = thread_cpu_ns();

		if (!sem_clockwait(&top->stop, CLOCK_MONOTONIC, &until))
			return NULL;
		choose(top);
		period = (thread_cpu_ns() - before) * COST_RATIO;
		period = MIN(MAX(period, MIN_PERIOD_NS), MAX_PERIOD_NS);
		retarget(top);
	}
}

int top_cgroups_follow(struct top_cgroups *top, const char *capture)
{
	struct kprof_error err;

	top->control = kprof_control_open(&err);
	if (!top->control)
		return log_error("%s", err.text);
	top->capture = xstrdup(capture);
	top->thread = thread_spawn(follow, top);
	top->following = true;
	return 0;
}

void top_cgroups_free(struct top_cgroups *top)
{
	if (!top)
		return;
	if (top->following) {
		sem_post(&top->stop);
		pthread_join(top->thread, NULL);
	}
	kprof_control_close(top->control);
	sem_destroy(&top->stop);
	ranking_free(top->ranking);
	map_free(&top->targets);
	map_free(&top->kept);
	free(top->capture);
	free(top->best);
	free(top);
}
