// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <stdio.h>

#include "cgroup/counters.h"
#include "cgroup/cpu_stat.h"
#include "cgroup/tree.h"
#include "cgroup/throttle.h"
#include "util/clock.h"
#include "util/map.h"

/* One poll reads this many "hot" cgroups, which were throttled lately, and this many others. */
#define POLL_HOT 24
#define POLL_ANY 8
/* And it reads the counters of this many, which takes five more files for each. */
#define POLL_COUNTERS 2
/* A cgroup stays hot for this many readings after it was last throttled. */
#define HEAT 10
/* A cgroup with no more quota periods than this is new: about a second old, by default. */
#define FEW_PERIODS 10

struct throttle_reading {
	uint64_t id, periods;
	struct throttle_figures figures;
};

/* A saved snapshot is this, followed by its readings. */
struct snapshot_head {
	uint64_t capture_id;
	uint64_t time; /* 0 until it is taken */
	uint64_t reading_size; /* another version of profctl may have saved it */
};

struct snapshot {
	struct snapshot_head head;
	struct map readings;
};

struct group {
	char *path;
	struct throttle_reading reported, last;
	uint64_t counted_usage; /* its CPU time when its counters were last read */
	unsigned int heat;
	bool gone;
};

struct throttle {
	const char *mount;
	struct snapshot begin;
	pthread_mutex_t end_lock; /* the end does not change once it is taken */
	struct snapshot end;

	ARRAY(struct group) groups;
	struct map watched; /* their IDs */
	size_t next_hot, next_any, next_counted;
	bool collected;
};

struct throttle *throttle_new(const char *mount)
{
	struct throttle *throttle = xcalloc(1, sizeof(*throttle));

	throttle->mount = mount;
	pthread_mutex_init(&throttle->end_lock, NULL);
	return throttle;
}

void throttle_free(struct throttle *throttle)
{
	if (!throttle)
		return;
	for (size_t i = 0; i < throttle->groups.n; i++)
		free(throttle->groups.v[i].path);
	array_free(&throttle->groups);
	map_free(&throttle->watched);
	map_free_all(&throttle->begin.readings);
	map_free_all(&throttle->end.readings);
	free(throttle);
}

/* Returns the cgroup's CPU time. What cannot be read is left as it is. */
static uint64_t read_stat(const char *mount, const char *path, struct throttle_reading *reading)
{
	struct cpu_stat stat;

	if (!cpu_stat_read(mount, path, &stat) && stat.has_controller) {
		reading->figures.ns = stat.throttled_ns;
		reading->figures.times = stat.nr_throttled;
		reading->periods = stat.nr_periods;
	}
	return stat.usage_ns;
}

static void add_reading(struct snapshot *snapshot, const struct throttle_reading *reading)
{
	struct map_entry *entry = map_at(&snapshot->readings, reading->id);

	free(entry->ptr);
	entry->ptr = xmemdup(reading, sizeof(*reading));
}

struct survey {
	const char *mount;
	struct snapshot *snapshot;
};

static bool survey_one(void *ctx, const char *path, uint64_t id)
{
	const struct survey *survey = ctx;
	struct throttle_reading reading = { .id = id };

	if (!path[1])
		return true;
	read_stat(survey->mount, path, &reading);
	counters_read(survey->mount, path, reading.figures.counters);
	add_reading(survey->snapshot, &reading);
	return true;
}

static void take(const char *mount, struct snapshot *snapshot)
{
	if (snapshot->head.time)
		return;
	snapshot->head.time = host_now_ns();
	if (mount)
		cgroup_walk(mount, survey_one, &(struct survey){ mount, snapshot });
}

void throttle_begin(struct throttle *throttle)
{
	take(throttle->mount, &throttle->begin);
}

void throttle_end(struct throttle *throttle)
{
	pthread_mutex_lock(&throttle->end_lock);
	take(throttle->mount, &throttle->end);
	pthread_mutex_unlock(&throttle->end_lock);
}

static bool has_ended(struct throttle *throttle)
{
	bool ended;

	pthread_mutex_lock(&throttle->end_lock);
	ended = throttle->end.head.time;
	pthread_mutex_unlock(&throttle->end_lock);
	return ended;
}

void throttle_save(struct throttle *throttle, const char *path, uint64_t capture_id)
{
	FILE *file = fopen(path, "we");
	bool failed;

	if (!file)
		return;
	throttle_end(throttle);
	throttle->end.head.capture_id = capture_id;
	throttle->end.head.reading_size = sizeof(struct throttle_reading);
	fwrite(&throttle->end.head, sizeof(throttle->end.head), 1, file);
	for (struct map_entry *e = NULL; (e = map_next(&throttle->end.readings, e));)
		fwrite(e->ptr, sizeof(struct throttle_reading), 1, file);
	/* Remove a partial file, since a missing reading would count as zero. */
	failed = ferror(file);
	if (fclose(file) || failed)
		remove(path);
}

static bool load(struct snapshot *snapshot, const char *path, uint64_t capture_id,
		 uint64_t not_before)
{
	FILE *file = fopen(path, "re");
	struct snapshot_head head;
	struct throttle_reading reading;

	if (!file)
		return false;
	if (fread(&head, sizeof(head), 1, file) && head.capture_id == capture_id &&
	    head.time >= not_before && head.reading_size == sizeof(reading)) {
		snapshot->head = head;
		while (fread(&reading, sizeof(reading), 1, file))
			add_reading(snapshot, &reading);
	}
	fclose(file);
	return snapshot->head.time;
}

bool throttle_load_begin(struct throttle *throttle, const char *path, uint64_t capture_id,
			 uint64_t not_before)
{
	return load(&throttle->begin, path, capture_id, not_before);
}

bool throttle_load_end(struct throttle *throttle, const char *path, uint64_t capture_id)
{
	return load(&throttle->end, path, capture_id, 0);
}

/* A figure starts again if its controller is turned off and on. */
static void advance(uint64_t *last, uint64_t *reported, uint64_t now)
{
	if (now < *last)
		*reported -= *last;
	*last = now;
}

static void update(struct throttle *throttle, struct group *group, bool with_counters)
{
	struct throttle_figures *last = &group->last.figures, *reported = &group->reported.figures;
	struct throttle_reading now = group->last;

	if (has_ended(throttle)) {
		const struct throttle_reading *end = map_get_ptr(&throttle->end.readings, now.id);

		now = end ? *end : now;
	} else if (!group->gone) {
		uint64_t usage = read_stat(throttle->mount, group->path, &now);

		/* Most cgroups are idle. What one gains without running is counted once it does. */
		if (with_counters && usage != group->counted_usage) {
			counters_read(throttle->mount, group->path, now.figures.counters);
			group->counted_usage = usage;
		}
		/* Check after the read: a new cgroup may have been made at the same path. */
		group->gone = cgroup_id_at(throttle->mount, group->path) != now.id;
	}
	if (group->heat)
		group->heat--;
	if (group->gone)
		return;

	if (now.figures.ns != last->ns)
		group->heat = HEAT;
	group->last.periods = now.periods;
	advance(&last->ns, &reported->ns, now.figures.ns);
	advance(&last->times, &reported->times, now.figures.times);
	for (int i = 0; i < KPROF_NR_COUNTERS; i++)
		advance(&last->counters[i], &reported->counters[i], now.figures.counters[i]);
}

static bool has_gained(const struct group *group)
{
	return memcmp(&group->last.figures, &group->reported.figures, sizeof(group->last.figures));
}

static void add_group(struct throttle *throttle, const char *path, uint64_t id)
{
	const struct throttle_reading *begin = map_get_ptr(&throttle->begin.readings, id);
	struct group *group = array_push(&throttle->groups);

	map_insert(&throttle->watched, id);
	group->path = xstrdup(path);
	group->last = begin ? *begin : (struct throttle_reading){ .id = id };
	group->reported = group->last;
	group->heat = begin && begin->periods ? HEAT : 0;

	/* An old cgroup's earlier throttling may belong to earlier windows, so count from now. */
	if (throttle->collected) {
		update(throttle, group, true);
		if (begin || group->last.periods > FEW_PERIODS)
			group->reported = group->last;
	}
}

void throttle_watch(struct throttle *throttle, const char *path, uint64_t id)
{
	char ancestor[PATH_MAX];

	if (!throttle->mount || *path != '/' || !path[1] || strlen(path) >= sizeof(ancestor))
		return;
	throttle_begin(throttle);
	strcpy(ancestor, path);
	while (*ancestor && !map_find(&throttle->watched, id)) {
		if (id)
			add_group(throttle, ancestor, id);
		*strrchr(ancestor, '/') = '\0';
		id = cgroup_id_at(throttle->mount, ancestor);
	}
}

static void drop_if_gone(struct throttle *throttle, struct group *group)
{
	if (!group->gone || has_gained(group))
		return;
	map_remove(&throttle->watched, group->last.id);
	free(group->path);
	*group = throttle->groups.v[--throttle->groups.n];
}

void throttle_poll(struct throttle *throttle)
{
	size_t nr = throttle->groups.n, budget = POLL_HOT;

	for (size_t i = 0; nr > POLL_ANY && i < nr && budget; i++) {
		struct group *group = &throttle->groups.v[throttle->next_hot++ % nr];

		if (group->heat) {
			update(throttle, group, false);
			budget--;
		}
	}
	for (size_t i = 0; i < POLL_COUNTERS && i < nr; i++)
		update(throttle, &throttle->groups.v[throttle->next_counted++ % nr], true);
	for (size_t i = 0; i < POLL_ANY && i < throttle->groups.n; i++) {
		struct group *group =
			&throttle->groups.v[throttle->next_any++ % throttle->groups.n];

		update(throttle, group, false);
		drop_if_gone(throttle, group);
	}
}

static struct throttle_figures gain_of(const struct group *group)
{
	const struct throttle_figures *reported = &group->reported.figures;
	struct throttle_figures gain = group->last.figures;

	gain.ns -= reported->ns;
	gain.times -= reported->times;
	for (int i = 0; i < KPROF_NR_COUNTERS; i++)
		gain.counters[i] -= reported->counters[i];
	return gain;
}

int throttle_collect(struct throttle *throttle, throttle_sink sink, void *ctx)
{
	int ret = 0;

	throttle->collected = true;
	for (size_t i = throttle->groups.n; !ret && i--;) {
		struct group *group = &throttle->groups.v[i];
		struct throttle_figures gain;

		update(throttle, group, true);
		gain = gain_of(group);
		if (has_gained(group))
			ret = sink(ctx, group->path, &gain);
		group->reported = group->last;
		drop_if_gone(throttle, group);
	}
	return ret;
}
